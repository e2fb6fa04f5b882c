"""List the shard files in a folder, in the order of their rows, and notice any that is missing."""

import logging
import re
from collections import defaultdict
from pathlib import Path

SUFFIXES = (".npy", ".parquet")
SPARSE_SUFFIX = ".npz"

# Files like these probably hold rows too, so passing over them deserves a warning.
_UNREAD_SUFFIXES = (".pq", ".parq", ".csv", ".tsv", ".xlsx", ".feather", ".arrow", ".gz")
_STATED_TOTAL = re.compile(r"\d-of-(\d+)\.")  # as in part-00001-of-00012.npy


def shard_files(folder: Path) -> list[Path]:
    """Return the shard files in and below a folder, by number, so that part-10 follows part-9."""
    by_suffix = defaultdict(list)
    for path in folder.rglob("*"):
        if not path.is_dir() and not _is_hidden(path.relative_to(folder)):
            by_suffix[path.suffix.lower()].append(path)

    files = [path for suffix in SUFFIXES for path in by_suffix[suffix]] or by_suffix[SPARSE_SUFFIX]
    if not files:
        raise ValueError(f"{folder} holds no .npy or .parquet files")
    unread = [path for suffix in _UNREAD_SUFFIXES for path in by_suffix[suffix]]
    if unread:
        logging.getLogger("pauca").warning(
            f"Passed over {len(unread):,} file(s) such as {str(min(unread))!r}: shards must end "
            "in .npy or .parquet"
        )
    if any("=" in str(path.parent.relative_to(folder)) for path in files):  # Hive partitions
        raise ValueError(
            f"{folder} keeps columns in the names of its folders; open it with "
            "dask.dataframe.read_parquet, or give the list of files to do without those"
        )

    files.sort(key=_natural_sort_key)
    for parent in dict.fromkeys(path.parent for path in files):
        _require_consecutive([path for path in files if path.parent == parent])
    return files


def _is_hidden(path: Path) -> bool:
    """Return whether any part of a path starts with a dot, or an underscore as `_metadata` does."""
    return any(part[0] in "._" for part in path.parts)


def _natural_sort_key(path: Path) -> list[tuple[str, int]]:
    """Return a key that sorts the digits in a path as numbers."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", str(path))]


def _require_consecutive(files: list[Path]) -> None:
    """Raise a ValueError if names that count up from 0 or 1 skip a number or miss their total."""
    names = [re.split(r"(\d+)", path.name) for path in files]
    total = _STATED_TOTAL.search(files[0].name)
    counter = _counter_index(names, states_total=total is not None)
    if counter is None:
        return
    numbers = {int(name[counter]) for name in names}
    if not total and min(numbers) > 1:  # such as years, which need not be consecutive
        return

    first = min(*numbers, 1)
    stop = first + int(total[1]) if total else max(numbers)
    missing = next((number for number in range(first, stop) if number not in numbers), None)
    if missing is not None:
        name = names[0]
        name[counter] = str(missing).zfill(len(name[counter]))
        raise ValueError(
            f"{files[0].with_name(''.join(name))} is missing. If that is as it should be, "
            "give the list of files in place of their folder"
        )


def _counter_index(names: list[list[str]], states_total: bool) -> int | None:
    """Return the index of the one number in which the names differ, or None if there is no such.

    Each name is split into pieces, with its text at even indices and its numbers at odd ones.
    """
    if len(set(map(len, names))) > 1:
        return None
    pieces = enumerate(zip(*names, strict=True))
    varying = [index for index, alternatives in pieces if len(set(alternatives)) > 1]
    if not varying and states_total:
        varying = [len(names[0]) - 4]  # a lone name ends in: counter, "-of-", total, suffix
    return varying[0] if len(varying) == 1 and varying[0] % 2 == 1 else None
