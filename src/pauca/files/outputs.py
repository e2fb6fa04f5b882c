"""A command's outputs, which appear together or not at all, and harm no other file."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pauca.saving.atomic import replacing, replacing_all, require_writable


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, outputs that cannot be written or that would replace an input."""
    taken = set(map(_identity, inputs))
    for path in outputs:
        require_writable(path)
        if _identity(path) in taken:
            raise ValueError(f"{path} is named twice; writing it would replace the other file")
        taken.add(_identity(path))


@contextmanager
def replacing_results(
    outputs: Sequence[Path],
    related: Iterable[Path],
    inputs: Iterable[Path],
    say: Callable[[str], None],
) -> Iterator[list[Path]]:
    """Yield drafts as `replacing_all` does, and afterwards clear away an earlier run's results.

    `related` are the other files that the command writes with other options. One is removed only
    if a hidden record beside the first output shows that pauca wrote it, and it has not changed.
    """
    record = outputs[0].with_name(f".{outputs[0].name}.pauca")
    earlier = {}
    with suppress(OSError, ValueError):
        earlier = json.loads(record.read_bytes())
    with replacing_all(outputs) as drafts:
        yield drafts

    needed = [Path(os.path.realpath(path)) for path in (*outputs, *inputs)]
    for path in sorted(related):
        if not path.exists() or any(each.is_relative_to(path.resolve()) for each in needed):
            continue
        if earlier.get(path.name) == _fingerprint(path) and not path.is_symlink():
            (shutil.rmtree if path.is_dir() else os.remove)(path)
            say(f"Removed {path}, which belonged to the results that were there")
        else:
            say(f"{path} is not among these results; it was left as it is")

    record.unlink(missing_ok=True)
    if others := {path.name: _fingerprint(path) for path in outputs[1:]}:
        with replacing(record) as file:
            file.write(json.dumps(others).encode())


def _identity(path: Path) -> object:
    """Return what is equal for two names of one file, even through `..` or a link."""
    target = Path(os.path.realpath(path))
    return (target.stat().st_dev, target.stat().st_ino) if target.exists() else target


def _fingerprint(path: Path) -> list[list[int]]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [[each.stat().st_size, each.stat().st_mtime_ns] for each in files]
