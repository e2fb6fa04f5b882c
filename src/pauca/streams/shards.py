"""Recipes for reading rows. They are small, so a cluster's workers can fetch their own data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy.sparse

from pauca._core.errors import naming


@dataclass(frozen=True)
class Shard:
    """Some runs of consecutive rows from one file or chunk."""

    name: str
    runs: np.ndarray  # in order, each from a start to a stop
    prepare: Callable[[Any], Any] | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return int(np.diff(self.runs).sum())

    @property
    def units(self) -> np.ndarray | None:
        """The edges of the stretches that can only be read whole, if there are such."""
        return None

    def only(self, runs: np.ndarray) -> Self:
        return replace(self, runs=runs)

    def blocks(self, block_rows: int) -> Iterator[Any]:
        """Arrays or frames, of no more rows than that."""
        with naming(self.name):
            yield from map(self.prepare or (lambda rows: rows), self._blocks(block_rows))

    def _blocks(self, block_rows: int) -> Iterator[Any]:
        raise NotImplementedError


@dataclass(frozen=True)
class Stored(Shard):
    """An array in a file. It is read and not mapped, so that it takes no memory once used."""

    path: Path
    offset: int
    shape: tuple[int, int]
    dtype: np.dtype
    fortran: bool

    def _blocks(self, block_rows: int) -> Iterator[np.ndarray]:
        with self.path.open("rb", buffering=0) as file:
            for runs in _in_blocks(self.runs, block_rows):
                size = (np.diff(runs).sum(), self.shape[1])
                block = np.empty(size, self.dtype, "F" if self.fortran else "C")
                for column, cells in enumerate(block.T if self.fortran else [block]):
                    room, stride = cells.reshape(-1).view(np.uint8).data, cells[:1].nbytes
                    for start, stop in runs.tolist():
                        file.seek(self.offset + (column * self.shape[0] + start) * stride)
                        if file.readinto(room[: (wanted := (stop - start) * stride)]) != wanted:
                            raise ValueError("it is cut short")
                        room = room[wanted:]
                yield block


@dataclass(frozen=True)
class Held(Shard):
    """An array or frame in memory, whose first row has the number `first`."""

    rows: Any
    first: int = 0

    def only(self, runs: np.ndarray) -> Self:
        """It keeps no other rows, as it may be sent to a worker."""
        kept = picked(self.rows, runs - self.first)
        start = int(runs[0, 0])
        return replace(self, runs=np.array([[start, start + len(kept)]]), rows=kept, first=start)

    def _blocks(self, block_rows: int) -> Iterator[Any]:
        return (picked(self.rows, runs - self.first) for runs in _in_blocks(self.runs, block_rows))


@dataclass(frozen=True)
class _Whole(Shard):
    """Rows that can only be read all at once."""

    n_rows: int

    @property
    def units(self) -> np.ndarray:
        return np.array([0, self.n_rows])

    def _blocks(self, block_rows: int) -> Iterator[Any]:
        rows = self._read()
        return (picked(rows, runs) for runs in _in_blocks(self.runs, block_rows))

    def _read(self) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Sparse(_Whole):
    """A sparse matrix in a file, such as codes that were streamed."""

    path: Path

    def _read(self) -> Any:
        rows = scipy.sparse.csr_array(scipy.sparse.load_npz(self.path))
        rows.check_format()
        return rows


@dataclass(frozen=True)
class Chunk(_Whole):
    """A chunk of a Dask collection. On a worker, Dask has already put its rows in place."""

    rows: Any

    def _read(self) -> Any:
        return self.rows.compute() if is_dask(self.rows) else self.rows


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def numbers_in(runs: np.ndarray) -> np.ndarray:
    """The number of each row in the runs."""
    lengths = np.diff(runs).ravel()
    return np.arange(lengths.sum()) + np.repeat(runs[:, 1] - lengths.cumsum(), lengths)


def clipped(runs: np.ndarray, start: int, stop: int) -> np.ndarray:
    """What lies between these two rows."""
    first, last = runs[:, 1].searchsorted(start, "right"), runs[:, 0].searchsorted(stop)
    return runs[first:last].clip(start, stop)


def picked(rows: Any, runs: np.ndarray) -> Any:
    return take(rows, slice(*runs[0].tolist()) if len(runs) == 1 else numbers_in(runs))


def take(rows: Any, chosen: Any) -> Any:
    return getattr(rows, "iloc", rows)[chosen]


def joined(blocks: Sequence[Any]) -> Any:
    """Arrays, sparse arrays, frames or tuples of those, one below another."""
    if len(blocks) == 1:
        return blocks[0]
    if isinstance(blocks[0], tuple):
        return tuple(map(joined, zip(*blocks, strict=True)))
    if isinstance(blocks[0], np.ndarray):
        return np.concatenate(blocks)
    if scipy.sparse.issparse(blocks[0]):
        return scipy.sparse.vstack(blocks, "csr")
    if hasattr(blocks[0], "iloc"):
        import pandas as pd

        return pd.concat(blocks)
    import narwhals as nw

    return nw.concat([nw.from_native(block) for block in blocks]).to_native()


def _in_blocks(runs: np.ndarray, block_rows: int) -> Iterator[np.ndarray]:
    ends = np.diff(runs).ravel().cumsum()
    places = np.column_stack([np.r_[0, ends[:-1]], ends])
    for start in range(0, ends[-1], block_rows):
        own = clipped(places, start, start + block_rows)
        yield own + (runs - places)[ends.searchsorted(start, "right") :][: len(own)]
