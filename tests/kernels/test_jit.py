import os
import subprocess
import sys

PROGRAM = """
from pauca.kernels.jit import kernel

@kernel
def twice(x):
    return 2 * x

print(twice(21))
"""


def run(folder, **environment):
    script = folder / "program.py"
    if not script.exists():
        script.write_text(PROGRAM)
    return subprocess.run(
        [sys.executable, script], env=os.environ | environment, capture_output=True, text=True
    )


def test_compiling_is_announced_and_done_once(tmp_path):
    first, second = (run(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")) for _ in range(2))
    assert (first.stdout, second.stdout) == ("42\n", "42\n")
    assert "compiling" in first.stderr
    assert second.stderr == ""


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    assert run(tmp_path, **places).stdout == "42\n"
    assert not list(tmp_path.rglob("*.nbi"))
