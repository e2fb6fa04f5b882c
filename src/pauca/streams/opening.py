"""Find the shards of a path, memory map or Dask collection, and check that they fit together."""

import logging
import mmap
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np

from pauca._core.errors import naming
from pauca.streams.shards import Chunk, Held, Shard, Sparse, Stored, is_dask

SUFFIXES = (".npy", ".parquet")
_SPARSE = ".npz"
_OTHER_ROWS = (".pq", ".parq", ".csv", ".tsv", ".xlsx", ".feather", ".arrow", ".gz")
_OF_SO_MANY = re.compile(r"\d-of-(\d+)\.")


def as_paths(X: Any) -> list[Path]:
    """None, unless `X` is a path or a list of them."""
    each = X if isinstance(X, list | tuple) else [X]
    return list(map(Path, each)) if all(isinstance(p, str | os.PathLike) for p in each) else []


def shards_of(X: Any) -> list[Shard]:
    if paths := as_paths(X):
        return _files(
            [file for path in paths for file in (_listed(path) if path.is_dir() else [path])]
        )
    if is_dask(X):
        return _chunks(X)
    rows = X if hasattr(X, "shape") else np.asarray(X)
    if len(rows.shape) != 2:
        raise ValueError(f"X must have 2 dimensions, but has shape {rows.shape}")
    return [mapped_file(X) or Held("X", _all(rows.shape[0]), rows)]


def mapped_file(X: Any) -> Stored | None:
    """The file behind a memory map, if it holds just the same rows, one after another."""
    whole = X
    while isinstance(whole, np.memmap) and not isinstance(whole.base, mmap.mmap):
        whole = whole.base
    if not isinstance(whole, np.memmap) or whole.mode == "c" or not whole.filename:
        return None
    if X.ndim != 2 or X.size == 0 or not X.flags.forc or X.dtype.kind not in "biuf":
        return None
    path, offset = Path(whole.filename), whole.offset + X.ctypes.data - whole.ctypes.data
    stored = Stored(str(path), _all(len(X)), path, offset, X.shape, X.dtype, X.flags.fnc)
    try:  # the file may have been removed or replaced since it was mapped
        ends = stored.only(np.array([[0, 1], [len(X) - 1, len(X)]]))
        return stored if next(ends.blocks(2)).tobytes() == X[[0, -1]].tobytes() else None
    except (OSError, ValueError):
        return None


def _listed(folder: Path) -> list[Path]:
    """By their numbers, so part-10 follows part-9. Not hidden ones, nor such as `_metadata`."""
    by_suffix = defaultdict(list)
    for path in folder.rglob("*"):
        if not path.is_dir() and not any(
            part[0] in "._" for part in path.relative_to(folder).parts
        ):
            by_suffix[path.suffix.lower()].append(path)
    files = [path for suffix in SUFFIXES for path in by_suffix[suffix]] or by_suffix[_SPARSE]
    if not files:
        raise ValueError(f"{folder} holds no .npy or .parquet files")
    if others := [path for suffix in _OTHER_ROWS for path in by_suffix[suffix]]:
        logging.getLogger("pauca").warning(
            f"Passed over {len(others):,} file(s) such as {str(min(others))!r}: shards must end "
            "in .npy or .parquet"
        )
    if any("=" in str(path.parent.relative_to(folder)) for path in files):
        raise ValueError(
            f"{folder} keeps columns in the names of its folders; open it with "
            "dask.dataframe.read_parquet, or give the list of files to do without those"
        )
    files.sort(key=lambda path: _in_order(str(path)))
    for each in dict.fromkeys(path.parent for path in files):
        _require_unbroken([path for path in files if path.parent == each])
    return files


def _in_order(name: str) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name)]


def _require_unbroken(files: list[Path]) -> None:
    """Names that count up from 0 or 1 must skip no number, and reach the total that they state."""
    names = [re.split(r"(\d+)", path.name) for path in files]
    if len(set(map(len, names))) > 1:
        return
    varying = [i for i, parts in enumerate(zip(*names, strict=True)) if len(set(parts)) > 1]
    stated = _OF_SO_MANY.search(files[0].name)
    if not varying and stated:
        varying = [len(names[0]) - 4]
    if len(varying) != 1 or varying[0] % 2 == 0:
        return
    place = varying[0]
    numbers = {int(name[place]) for name in names}
    first = min(*numbers, 1)
    if not stated and min(numbers) > 1:
        return
    expected = range(first, first + int(stated[1]) if stated else max(numbers))
    if (absent := next((n for n in expected if n not in numbers), None)) is not None:
        names[0][place] = str(absent).zfill(len(names[0][place]))
        raise ValueError(
            f"{files[0].with_name(''.join(names[0]))} is missing. If that is as it should be, "
            "give the list of files in place of their folder"
        )


def _files(paths: Sequence[Path]) -> list[Shard]:
    for path in paths:
        path.stat()
        if path.suffix.lower() not in (*SUFFIXES, _SPARSE):
            raise ValueError(f"{path} is no .npy or .parquet file, nor a folder of those")
        if path.suffix.lower() != paths[0].suffix.lower():
            raise ValueError(f"{path} is not of the same kind as {paths[0].name}")
    if paths[0].suffix.lower() == ".parquet":
        from pauca.streams.parquet import parquet_shards

        return parquet_shards(paths)
    if paths[0].suffix.lower() == _SPARSE:
        return list(map(_sparse, paths))
    arrays = list(map(_npy, paths))
    for each in arrays:
        if each.shape[1] != arrays[0].shape[1]:
            raise ValueError(
                f"{each.name} has {each.shape[1]:,} columns, but {arrays[0].name} has "
                f"{arrays[0].shape[1]:,}"
            )
    common = np.result_type(*{each.dtype for each in arrays})
    widened = methodcaller("astype", common)
    return [each if each.dtype == common else replace(each, prepare=widened) for each in arrays]


def _npy(path: Path) -> Stored:
    with naming(path):
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except OSError:
            raise
        except Exception as error:  # a damaged header fails in many ways
            raise ValueError(
                f"it is cut short, or is not an .npy file of numbers ({error})"
            ) from error
        if array.ndim != 2 or array.shape[1] == 0:
            raise ValueError(f"it must hold one signal a row, but its shape is {array.shape}")
        if array.dtype.kind not in "biuf":
            raise ValueError(f"it must hold real numbers, but has dtype {array.dtype}")
    layout = array.offset, array.shape, array.dtype, array.flags.fnc
    return Stored(str(path), _all(len(array)), path.absolute(), *layout)


def _sparse(path: Path) -> Shard:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            n_rows, _ = archive["shape"]
    except Exception as error:  # a damaged archive fails in many ways
        raise ValueError(f"{path} is no sparse matrix that SciPy saved ({error})") from error
    return Sparse(str(path), _all(n_rows), int(n_rows), path.absolute())


def _chunks(X: Any) -> list[Shard]:
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but has {X.ndim}")
    if hasattr(X, "map_partitions"):
        chunks, lengths = X.to_delayed(), X.map_partitions(len).compute()
    else:
        X = X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X
        X = X.rechunk({1: -1})
        chunks, lengths = X.to_delayed().ravel(), X.chunks[0]
    pairs = enumerate(zip(chunks, lengths, strict=True))
    return [Chunk(f"Chunk {i} of X", _all(n), int(n), chunk) for i, (chunk, n) in pairs]


def _all(n_rows: int) -> np.ndarray:
    return np.array([[0, n_rows]])
