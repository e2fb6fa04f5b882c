"""Recipes for reading rows. They are small, so a cluster's workers can fetch their own data.

A run is a stretch of consecutive rows. An array of runs has shape (runs, 2), with the start and
the stop of each, in ascending order.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from io import RawIOBase
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse

from pauca._core.aliases import RowBlock
from pauca._core.errors import naming

BlockFunction: TypeAlias = Callable[[RowBlock], RowBlock]
"""A function that gives a row of results for each row of a block."""


@dataclass(frozen=True)
class Shard:
    """Some runs of rows from one file or chunk.

    `name` is what errors call it, and `prepare` is applied to each block as it is read.
    """

    name: str
    runs: np.ndarray
    prepare: BlockFunction | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return int(np.diff(self.runs).sum())

    @property
    def row_group_edges(self) -> np.ndarray | None:
        """Return the edges of the row groups, which can only be read whole, or None if none."""
        return None

    def select(self, runs: np.ndarray) -> Self:
        """Return a shard of just these runs of the same file or chunk."""
        return replace(self, runs=runs)

    def blocks(self, block_rows: int) -> Iterator[RowBlock]:
        """Yield the rows in order, in blocks of at most `block_rows` rows."""
        with naming(self.name):
            blocks = self._blocks(block_rows)
            yield from blocks if self.prepare is None else map(self.prepare, blocks)

    def _blocks(self, block_rows: int) -> Iterator[RowBlock]:
        """Yield the blocks as they are stored, before `prepare`."""
        raise NotImplementedError


@dataclass(frozen=True)
class ArrayFileShard(Shard):
    """An array that starts `offset` bytes into a file, such as an .npy file.

    It is read and not mapped, so that its rows take no memory once they have been used.
    """

    path: Path
    offset: int
    shape: tuple[int, int]
    dtype: np.dtype
    fortran_order: bool

    def _blocks(self, block_rows: int) -> Iterator[np.ndarray]:
        with self.path.open("rb", buffering=0) as file:
            for runs in _split_runs(self.runs, block_rows):
                shape = (np.diff(runs).sum(), self.shape[1])
                block = np.empty(shape, self.dtype, "F" if self.fortran_order else "C")
                if self.fortran_order:
                    column_bytes = self.shape[0] * self.dtype.itemsize
                    for index, column in enumerate(block.T):
                        _read_runs(file, self.offset + index * column_bytes, runs, column)
                else:
                    _read_runs(file, self.offset, runs, block)
                yield block


@dataclass(frozen=True)
class MemoryShard(Shard):
    """An array or frame in memory. In `runs`, its first row has the index `first_row`."""

    rows: RowBlock
    first_row: int = 0

    def select(self, runs: np.ndarray) -> Self:
        """Return a shard that holds just these runs, as it may be sent to a worker."""
        kept = _take_runs(self.rows, runs - self.first_row)
        start = int(runs[0, 0])
        return replace(self, runs=one_run(start, start + len(kept)), rows=kept, first_row=start)

    def _blocks(self, block_rows: int) -> Iterator[RowBlock]:
        for runs in _split_runs(self.runs, block_rows):
            yield _take_runs(self.rows, runs - self.first_row)


@dataclass(frozen=True)
class _IndivisibleShard(Shard):
    """A file or chunk whose rows can only be read all at once."""

    n_rows: int

    @property
    def row_group_edges(self) -> np.ndarray:
        return np.array([0, self.n_rows])

    def _blocks(self, block_rows: int) -> Iterator[RowBlock]:
        rows = self._read()
        for runs in _split_runs(self.runs, block_rows):
            yield _take_runs(rows, runs)

    def _read(self) -> RowBlock:
        """Return all the rows of the file or chunk."""
        raise NotImplementedError


@dataclass(frozen=True)
class SparseFileShard(_IndivisibleShard):
    """A sparse matrix in an .npz file, such as codes that were streamed."""

    path: Path

    def _read(self) -> scipy.sparse.csr_array:
        rows = scipy.sparse.csr_array(scipy.sparse.load_npz(self.path))
        rows.check_format()
        return rows


@dataclass(frozen=True)
class DaskShard(_IndivisibleShard):
    """A chunk of a Dask collection. On a worker, Dask has already computed its `rows`."""

    rows: RowBlock

    def _read(self) -> RowBlock:
        return self.rows.compute() if is_dask(self.rows) else self.rows


def is_dask(X: object) -> bool:
    """Return whether `X` is a Dask collection, without importing Dask."""
    return hasattr(type(X), "__dask_graph__")


def is_dask_frame(X: object) -> bool:
    """Return whether a Dask collection is a data frame, and not an array."""
    return hasattr(X, "map_partitions")


def one_run(start: int, stop: int) -> np.ndarray:
    """Return the (1, 2) array of runs that holds the rows from `start` to `stop`."""
    return np.array([[start, stop]])


def row_indices(runs: np.ndarray) -> np.ndarray:
    """Return the index of each row in the runs."""
    lengths = np.diff(runs).ravel()
    return np.arange(lengths.sum()) + np.repeat(runs[:, 1] - lengths.cumsum(), lengths)


def clip_runs(runs: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Return the parts of the runs that lie between rows `start` and `stop`."""
    first = runs[:, 1].searchsorted(start, "right")
    last = runs[:, 0].searchsorted(stop)
    return runs[first:last].clip(start, stop)


def take(rows: RowBlock, indices: slice | np.ndarray) -> RowBlock:
    """Return some rows of an array or frame, by position."""
    return rows.iloc[indices] if hasattr(rows, "iloc") else rows[indices]


def concatenate_rows(blocks: Sequence[RowBlock]) -> RowBlock:
    """Return arrays, sparse arrays, frames or tuples of those, stacked one below another."""
    if len(blocks) == 1:
        return blocks[0]
    if isinstance(blocks[0], tuple):
        return tuple(map(concatenate_rows, zip(*blocks, strict=True)))
    if isinstance(blocks[0], np.ndarray):
        return np.concatenate(blocks)
    if scipy.sparse.issparse(blocks[0]):
        return scipy.sparse.vstack(blocks, "csr")
    if hasattr(blocks[0], "iloc"):
        import pandas as pd

        return pd.concat(blocks)
    import narwhals as nw

    return nw.concat([nw.from_native(block) for block in blocks]).to_native()


def _take_runs(rows: RowBlock, runs: np.ndarray) -> RowBlock:
    """Return the rows in the runs. A single run is sliced, which copies nothing."""
    return take(rows, slice(*runs[0].tolist()) if len(runs) == 1 else row_indices(runs))


def _split_runs(runs: np.ndarray, block_rows: int) -> Iterator[np.ndarray]:
    """Yield the runs that make up each block of `block_rows` rows."""
    # Lay the runs end to end, cut them there, and shift the pieces back.
    ends = np.diff(runs).ravel().cumsum()
    packed = np.column_stack([np.r_[0, ends[:-1]], ends])
    shifts = runs - packed
    for start in range(0, ends[-1], block_rows):
        pieces = clip_runs(packed, start, start + block_rows)
        first = ends.searchsorted(start, "right")
        yield pieces + shifts[first : first + len(pieces)]


def _read_runs(file: RawIOBase, offset: int, runs: np.ndarray, out: np.ndarray) -> None:
    """Fill the contiguous array `out` with runs of the rows that start at byte `offset`."""
    unfilled = out.reshape(-1).view(np.uint8).data
    row_bytes = out[:1].nbytes
    for start, stop in runs.tolist():
        n_bytes = (stop - start) * row_bytes
        file.seek(offset + start * row_bytes)
        if file.readinto(unfilled[:n_bytes]) != n_bytes:
            raise ValueError("it is cut short")
        unfilled = unfilled[n_bytes:]
