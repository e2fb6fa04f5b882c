"""Wall time of the commands, from a cold kernel cache and a warm one."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.measuring import header, row


def start_up():
    header("command", "wall time")
    with tempfile.TemporaryDirectory() as folder:
        for label, arguments in [
            ("`pauca demo`, first run", ["demo"]),
            ("`pauca demo`", ["demo"]),
            ("`pauca --help`", ["--help"]),
        ]:
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "pauca", *arguments],
                cwd=folder,
                env=os.environ | {"NUMBA_CACHE_DIR": folder},
                capture_output=True,
                check=True,
            )
            row(label, f"{time.perf_counter() - start:.2f} s")
