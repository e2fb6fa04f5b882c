"""Write a file whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_MARK = ".pauca"


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that `replacing` would raise after the work is done."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", str(path))
    if target.exists() and not target.is_file():
        raise FileExistsError(errno.EEXIST, "it is a folder or device, not a file", str(path))
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise PermissionError(errno.EACCES, "it may not be written", str(path))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only if the `with` block succeeds."""
    require_writable(path)
    target = Path(os.path.realpath(path))
    draft = _draft_for(target)
    try:
        with draft.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # such as a full disk
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Likewise for a folder. An old one may hold only what this function put there."""
    target = Path(os.path.realpath(path))
    require_replaceable(path)
    draft, old = _draft_for(target), _draft_for(target)
    draft.mkdir()
    try:
        yield draft
        names = sorted(each.name for each in draft.iterdir())
        (draft / _MARK).write_text("\n".join(names))
        require_replaceable(path)
        if target.exists():
            shutil.copymode(target, draft)
            target.rename(old)
        draft.rename(target)
    except OSError as error:
        if error.errno and str(error.filename or draft).startswith(str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        for leftover in draft, old:
            shutil.rmtree(leftover, ignore_errors=True)


def require_replaceable(folder: Path) -> None:
    if not folder.exists():
        require_writable(folder)
        return
    ours = (folder / _MARK).read_text().splitlines() if (folder / _MARK).exists() else []
    if others := {each.name for each in folder.iterdir()} - {_MARK, *ours}:
        message = f"it holds {min(others)}, which pauca did not write; name a new folder"
        raise FileExistsError(errno.EEXIST, message, str(folder))


def _draft_for(target: Path) -> Path:
    return target.with_name(f".pauca-{secrets.token_hex(8)}.tmp")
