"""All the rows of a data set, wherever they are, to go through in order or to draw from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from pauca.streams.opening import as_paths, mapped_file, shards_of
from pauca.streams.shards import Shard, clipped, is_dask, joined

BLOCK_CELLS = 2**22
SMALL_CELLS = 2**24
"""A memory map of no more than this is taken as an array. Joblib, for one, hands over such maps."""

_RUNS = 2048
_LEAST_UNITS, _READ_PER_DRAWN = 32, 64  # what a draw may read of whole row groups or chunks


def is_streamed(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return X.size > SMALL_CELLS and mapped_file(X) is not None
    return isinstance(X, Source) or bool(as_paths(X)) or is_dask(X)


@dataclass(frozen=True)
class Part:
    """Consecutive rows of one shard: what a worker gets at a time."""

    start: int  # among all the rows
    shard: Shard


class Source:
    def __init__(self, shards: Iterable[Shard], given: Any = None) -> None:
        self._shards, self._given = [shard for shard in shards if len(shard)], given
        if not self._shards:
            raise ValueError("X has no rows")
        self._edges = np.cumsum([0, *map(len, self._shards)])
        self.head = read(self._between(np.array([[0, 1]])), 1)
        """The first row."""
        self.shape = int(self._edges[-1]), int(self.head.shape[1])

    @classmethod
    def of(cls, X: Any) -> "Source":
        return X if isinstance(X, Source) else cls(shards_of(X), X)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def on_dask(self) -> bool:
        return is_dask(self._given)

    @property
    def folders(self) -> list[Path]:
        return [path for path in as_paths(self._given) if path.is_dir()]

    @property
    def files(self) -> list[Path]:
        return [shard.path for shard in self._shards if hasattr(shard, "path")]

    def through(self, change: Callable[[Any], Any]) -> "Source":
        """The same rows, with `change` made to each block as it is read."""
        changed = (replace(s, prepare=partial(_both, s.prepare, change)) for s in self._shards)
        return Source(changed, self._given)

    def as_stored(self) -> "Source":
        """Return the same rows in their files' own types, which for parquet are Arrow tables."""
        return Source((replace(shard, prepare=None) for shard in self._shards), self._given)

    def read(self) -> Any:
        """Return all the rows at once."""
        return read(self._shards, len(self))

    def rows_in(self, cells: int) -> int:
        return max(1, cells // self.shape[1])

    def parts(self, part_rows: int) -> Iterator[Part]:
        """Of about that many rows, as far as a shard can be cut."""
        for first, shard in zip(self._edges.tolist(), self._shards, strict=False):
            cuts = np.r_[0 : len(shard) : part_rows, len(shard)]
            if shard.units is not None:
                cuts = np.unique(shard.units[shard.units.searchsorted(cuts)])
            for start, stop in pairwise(cuts.tolist()):
                yield Part(first + start, shard.only(np.array([[start, stop]])))

    def draw(self, count: int, random: np.random.RandomState, dear: bool = False) -> list[Shard]:
        """Up to `count` rows, as a run from each of many equal stretches, so sorting does no harm.

        Where rows can only be read in large units, the runs are few unless it may be `dear`.
        """
        if count >= len(self):
            return self._shards
        n_units = sum(len(each.units) - 1 for each in self._shards if each.units is not None)
        affordable = max(_LEAST_UNITS, _READ_PER_DRAWN * count * n_units // len(self))
        n_runs = min(count, _RUNS, _RUNS if dear or n_units <= affordable else affordable)
        edges = np.arange(n_runs + 1) * len(self) // n_runs
        starts, stops = edges[:-1], edges[1:]
        sizes = np.minimum(np.diff(np.arange(n_runs + 1) * count // n_runs), stops - starts)
        firsts = random.randint(starts, stops, dtype=np.int64)
        wrapped = starts + np.maximum(firsts + sizes - stops, 0)  # or ends would be drawn less
        runs = np.column_stack([starts, wrapped, firsts, np.minimum(firsts + sizes, stops)])
        runs = runs.reshape(-1, 2)
        return self._between(runs[runs[:, 1] > runs[:, 0]])

    def _between(self, runs: np.ndarray) -> list[Shard]:
        pairs = zip(self._shards, pairwise(self._edges), strict=True)
        owned = ((shard, clipped(runs, *ends) - ends[0]) for shard, ends in pairs)
        return [shard.only(own) for shard, own in owned if len(own)]


def read(shards: Iterable[Shard], block_rows: int) -> Any:
    return joined([block for shard in shards for block in shard.blocks(block_rows)])


def _both(first: Callable[[Any], Any] | None, second: Callable[[Any], Any], rows: Any) -> Any:
    return second(first(rows) if first else rows)
