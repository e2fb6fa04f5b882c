import os
import subprocess
import sys

import pytest

PROGRAM = """
import os
from pauca._kernels.jit import kernel

@kernel
def twice(x):
    return 2 * x

exec(os.environ.get("BEFORE", ""))
print(twice(eval(os.environ.get("NUMBER", "21"))))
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


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share_kept", [0, 0.5])
def test_a_truncated_file_is_compiled_afresh_and_mended(tmp_path, suffix, share_kept):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    run(tmp_path, **cache)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    os.truncate(path, int(share_kept * path.stat().st_size))
    second, third = (run(tmp_path, **cache) for _ in range(2))
    assert (second.stdout, "Traceback" in second.stderr) == ("42\n", False)
    assert (third.stdout, third.stderr) == ("42\n", "")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
def test_kernels_run_when_the_disk_is_full(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run(tmp_path, BEFORE=full, **cache).stdout == "42\n"
    assert not list(tmp_path.rglob("*.nbc"))
    assert run(tmp_path, **cache).stdout == "42\n"


def test_dtypes_and_processors_never_claim_the_same_file(tmp_path):
    """Each process starts from an empty cache, as those that compile at once do."""
    names = []
    for index, way in enumerate([{}, {"NUMBER": "21.0"}, {"NUMBA_CPU_NAME": "generic"}]):
        run(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / str(index)), **way)
        names += [path.name for path in (tmp_path / str(index)).rglob("*.nb?")]
    assert len(set(names)) == len(names) == 6
