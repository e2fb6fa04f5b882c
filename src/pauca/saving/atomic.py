"""Write files and folders atomically: a draft is written beside its target, and then renamed."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

_MANIFEST = ".pauca"  # lists what pauca wrote in a folder, and so may replace


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that `replacing` would raise after the work is done."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", str(path))
    if target.exists() and not target.is_file():
        raise FileExistsError(errno.EEXIST, "it is a folder or device, not a file", str(path))
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise PermissionError(errno.EACCES, "it may not be written", str(path))


def require_replaceable(folder: Path) -> None:
    """Refuse a folder that holds anything but what `replacing_folder` put there."""
    if not folder.exists():
        require_writable(folder)
        return

    manifest = folder / _MANIFEST
    ours = manifest.read_text().splitlines() if manifest.exists() else []
    others = {each.name for each in folder.iterdir()} - {_MANIFEST, *ours}
    if others:
        message = f"it holds {min(others)}, which pauca did not write; name a new folder"
        raise FileExistsError(errno.EEXIST, message, str(folder))


@contextmanager
def replacing_all(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield names for drafts, which take the places of `paths` only if the `with` block succeeds.

    A draft has the name of its path, in a hidden folder beside it, and may be a file or a folder.
    """
    targets = [Path(os.path.realpath(path)) for path in paths]
    with ExitStack() as stack:
        drafts = []
        for path, target in zip(paths, targets, strict=True):
            scratch = tempfile.mkdtemp(".tmp", ".pauca-", target.parent)
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            drafts.append(Path(scratch, path.name))

        try:
            yield drafts
            for path, draft in zip(paths, drafts, strict=True):
                if draft.is_dir():
                    require_replaceable(path)
                else:
                    require_writable(path)
            for draft, target in zip(drafts, targets, strict=True):
                _move(draft, target)
        except OSError as error:
            # An error such as a full disk should name the user's path, and not its draft.
            for path, draft in zip(paths, drafts, strict=True):
                if error.errno and str(error.filename or draft).startswith(str(draft)):
                    raise OSError(error.errno, error.strerror, str(path)) from error
            raise


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` only if the `with` block succeeds."""
    require_writable(path)
    with replacing_all([Path(path)]) as (draft,), draft.open("x+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a new folder that takes the place of `path` only if the `with` block succeeds."""
    require_replaceable(path)
    with replacing_all([path]) as (draft,):
        draft.mkdir()
        yield draft
        names = sorted(each.name for each in draft.iterdir())
        (draft / _MANIFEST).write_text("\n".join(names))


def _move(draft: Path, target: Path) -> None:
    """Rename a draft to its target, which keeps its permissions and survives a failure."""
    if target.exists():
        shutil.copymode(target, draft)

    backup = draft.with_name(f"{draft.name}.old")
    try:
        if target.is_dir():  # which, unlike a file, cannot be replaced in one step
            target.rename(backup)
        draft.replace(target)
    finally:
        if backup.exists() and not target.exists():
            backup.rename(target)
