import sys

import pytest

from pauca.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in a fresh folder, and return its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pauca", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
