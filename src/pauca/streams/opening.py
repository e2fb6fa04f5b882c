"""Find the shards of a path, memory map or Dask collection, and check that they fit together."""

import mmap
import os
from collections.abc import Sequence
from dataclasses import replace
from operator import methodcaller
from pathlib import Path

import numpy as np

from pauca._core.aliases import DaskCollection, SourceLike
from pauca._core.errors import naming
from pauca.streams.folders import SPARSE_SUFFIX, SUFFIXES, shard_files
from pauca.streams.shards import (
    ArrayFileShard,
    DaskShard,
    MemoryShard,
    Shard,
    SparseFileShard,
    is_dask,
    is_dask_frame,
    one_run,
)


def as_paths(X: SourceLike) -> list[Path]:
    """Return a path or a list of paths as a list, and an empty list for any other `X`."""
    items = X if isinstance(X, list | tuple) else [X]
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    return list(map(Path, items)) if are_paths else []


def shards_of(X: SourceLike) -> list[Shard]:
    """Return the shards that hold the rows of `X`, in order."""
    if paths := as_paths(X):
        files = []
        for path in paths:
            files += shard_files(path) if path.is_dir() else [path]
        return _file_shards(files)
    if is_dask(X):
        return _dask_shards(X)

    rows = X if hasattr(X, "shape") else np.asarray(X)
    if len(rows.shape) != 2:
        raise ValueError(f"X must have 2 dimensions, but has shape {rows.shape}")
    return [memory_map_shard(X) or MemoryShard("X", one_run(0, rows.shape[0]), rows)]


def memory_map_shard(X: SourceLike) -> ArrayFileShard | None:
    """Return the file behind a memory map, or None unless it holds the same rows contiguously."""
    whole = X
    while isinstance(whole, np.memmap) and not isinstance(whole.base, mmap.mmap):
        whole = whole.base
    # A copy-on-write map, of mode "c", may differ from its file.
    if not isinstance(whole, np.memmap) or whole.mode == "c" or not whole.filename:
        return None
    if X.ndim != 2 or X.size == 0 or not X.flags.forc or X.dtype.kind not in "biuf":
        return None

    path = Path(whole.filename)
    offset = whole.offset + X.ctypes.data - whole.ctypes.data
    runs = one_run(0, len(X))
    shard = ArrayFileShard(str(path), runs, path, offset, X.shape, X.dtype, X.flags.fnc)

    try:  # the file may have been removed or replaced since it was mapped
        first_and_last = shard.select(np.array([[0, 1], [len(X) - 1, len(X)]]))
        is_same = next(first_and_last.blocks(2)).tobytes() == X[[0, -1]].tobytes()
    except (OSError, ValueError):
        return None
    return shard if is_same else None


def _file_shards(paths: Sequence[Path]) -> list[Shard]:
    """Return a shard for each file, all of which must be in one format."""
    suffix = paths[0].suffix.lower()
    for path in paths:
        path.stat()  # a missing file is reported before a wrong suffix
        if path.suffix.lower() not in (*SUFFIXES, SPARSE_SUFFIX):
            raise ValueError(f"{path} is no .npy or .parquet file, nor a folder of those")
        if path.suffix.lower() != suffix:
            raise ValueError(f"{path} is not of the same kind as {paths[0].name}")

    if suffix == ".parquet":
        from pauca.streams.parquet import parquet_shards

        return parquet_shards(paths)
    if suffix == SPARSE_SUFFIX:
        return list(map(_sparse_shard, paths))
    return _npy_shards(paths)


def _npy_shards(paths: Sequence[Path]) -> list[Shard]:
    """Return shards of .npy files of one width, whose blocks come in a dtype that holds all."""
    shards = list(map(_npy_shard, paths))
    for shard in shards:
        if shard.shape[1] != shards[0].shape[1]:
            raise ValueError(
                f"{shard.name} has {shard.shape[1]:,} columns, but {shards[0].name} has "
                f"{shards[0].shape[1]:,}"
            )

    dtype = np.result_type(*{shard.dtype for shard in shards})
    widen = methodcaller("astype", dtype)
    return [shard if shard.dtype == dtype else replace(shard, prepare=widen) for shard in shards]


def _npy_shard(path: Path) -> ArrayFileShard:
    """Return the shard of an .npy file, of which only the header is read."""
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

    return ArrayFileShard(
        name=str(path),
        runs=one_run(0, len(array)),
        path=path.absolute(),
        offset=array.offset,
        shape=array.shape,
        dtype=array.dtype,
        fortran_order=array.flags.fnc,
    )


def _sparse_shard(path: Path) -> Shard:
    """Return the shard of a sparse matrix's file, of which only the shape is read."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            n_rows, _ = archive["shape"]
    except Exception as error:  # a damaged archive fails in many ways
        raise ValueError(f"{path} is no sparse matrix that SciPy saved ({error})") from error
    return SparseFileShard(str(path), one_run(0, n_rows), int(n_rows), path.absolute())


def _dask_shards(X: DaskCollection) -> list[Shard]:
    """Return a shard for each partition of a frame, or each chunk of an array's whole rows."""
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but has {X.ndim}")

    if is_dask_frame(X):
        chunks = X.to_delayed()
        lengths = X.map_partitions(len).compute()
    else:
        if np.isnan(X.shape).any():
            X = X.copy().compute_chunk_sizes()
        X = X.rechunk({1: -1})
        chunks = X.to_delayed().ravel()
        lengths = X.chunks[0]

    return [
        DaskShard(f"Chunk {index} of X", one_run(0, n_rows), int(n_rows), chunk)
        for index, (chunk, n_rows) in enumerate(zip(chunks, lengths, strict=True))
    ]
