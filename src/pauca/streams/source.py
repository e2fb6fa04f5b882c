"""All the rows of a data set, wherever they are, to go through in order or to draw from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from pauca._core.aliases import RowBlock, SourceLike
from pauca.streams.opening import as_paths, memory_map_shard, shards_of
from pauca.streams.shards import BlockFunction, Shard, clip_runs, concatenate_rows, is_dask, one_run

BLOCK_CELLS = 2**22
"""The cells in a block, 32 MiB in float64. Larger blocks trade memory for fewer calls."""

SMALL_CELLS = 2**24
"""The most cells that are held in memory as a matter of course, 128 MiB in float64.

A memory map of no more than this is taken as an array. Joblib, for one, hands over such maps.
"""

# More runs make a draw more like a simple random sample, but each costs a seek.
_MAX_RUNS = 2048
# Row groups and chunks are read whole. To be representative a draw may always read this many,
_MIN_ROW_GROUPS = 32
# and beyond that it may read this many rows for each that it keeps.
_ROWS_READ_PER_DRAWN = 64


def is_streamed(X: SourceLike) -> bool:
    """Return whether `X` is to be read a block at a time, as it is on disk or in Dask."""
    if isinstance(X, np.ndarray):
        return X.size > SMALL_CELLS and memory_map_shard(X) is not None
    return isinstance(X, Source) or bool(as_paths(X)) or is_dask(X)


@dataclass(frozen=True)
class Part:
    """One run of one shard, which is what a worker gets at a time."""

    start: int  # the index of its first row in the whole source
    shard: Shard


class Source:
    """A data set as a sequence of shards. `origin` is what the user gave, such as a folder.

    Attributes
    ----------
    shape : tuple of int
        The numbers of rows and columns.
    head : array or frame of shape (1, columns)
        The first row.
    """

    def __init__(self, shards: Iterable[Shard], origin: SourceLike = None) -> None:
        self._origin = origin
        self._shards = [shard for shard in shards if len(shard)]
        if not self._shards:
            raise ValueError("X has no rows")

        self._edges = np.cumsum([0, *map(len, self._shards)])
        self.head = read(self._select(one_run(0, 1)), 1)
        self.shape = int(self._edges[-1]), int(self.head.shape[1])

    @classmethod
    def of(cls, X: SourceLike) -> "Source":
        """Return the rows of `X` as a source, which it may be already."""
        return X if isinstance(X, Source) else cls(shards_of(X), X)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def on_dask(self) -> bool:
        """Return whether the rows are those of a Dask collection."""
        return is_dask(self._origin)

    @property
    def folders(self) -> list[Path]:
        """Return the folders that the user named."""
        return [path for path in as_paths(self._origin) if path.is_dir()]

    @property
    def files(self) -> list[Path]:
        """Return the files that hold the rows."""
        return [shard.path for shard in self._shards if hasattr(shard, "path")]

    def map_blocks(self, function: BlockFunction) -> "Source":
        """Return the same rows, with `function` applied to each block as it is read."""
        shards = (
            replace(shard, prepare=partial(_compose, shard.prepare, function))
            for shard in self._shards
        )
        return Source(shards, self._origin)

    def as_stored(self) -> "Source":
        """Return the same rows in their files' own types, which for parquet are Arrow tables."""
        return Source((replace(shard, prepare=None) for shard in self._shards), self._origin)

    def read(self) -> RowBlock:
        """Return all the rows at once."""
        return read(self._shards, len(self))

    def rows_in(self, cells: int) -> int:
        """Return how many rows fit in this many cells, and at least 1."""
        return max(1, cells // self.shape[1])

    def parts(self, part_rows: int) -> Iterator[Part]:
        """Yield all the rows in parts of about `part_rows` rows, cutting no row group in two."""
        for first_row, shard in zip(self._edges.tolist(), self._shards, strict=False):
            cuts = np.r_[0 : len(shard) : part_rows, len(shard)]
            if shard.row_group_edges is not None:
                cuts = np.unique(shard.row_group_edges[shard.row_group_edges.searchsorted(cuts)])
            for start, stop in pairwise(cuts.tolist()):
                yield Part(first_row + start, shard.select(one_run(start, stop)))

    def draw(
        self, count: int, random: np.random.RandomState, read_all_groups: bool = False
    ) -> list[Shard]:
        """Return shards that hold a stratified sample of up to `count` rows.

        The strata are equal stretches of the source, so sorted data does no harm. Each gives one
        run of rows, from a random start. Where rows can only be read in whole row groups there are
        few strata, unless `read_all_groups` allows the cost of reading every group.
        """
        if count >= len(self):
            return self._shards

        n_strata = min(count, _MAX_RUNS if read_all_groups else self._affordable_runs(count))
        edges = np.arange(n_strata + 1) * len(self) // n_strata
        starts, stops = edges[:-1], edges[1:]
        quotas = np.diff(np.arange(n_strata + 1) * count // n_strata)
        lengths = np.minimum(quotas, stops - starts)

        # A run that overshoots its stratum wraps round, or rows near the edges would be drawn less.
        run_starts = random.randint(starts, stops, dtype=np.int64)
        run_stops = np.minimum(run_starts + lengths, stops)
        wrapped_stops = starts + np.maximum(run_starts + lengths - stops, 0)
        runs = np.column_stack([starts, wrapped_stops, run_starts, run_stops]).reshape(-1, 2)
        return self._select(runs[runs[:, 1] > runs[:, 0]])

    def _affordable_runs(self, count: int) -> int:
        """Return the most runs in which `count` rows can be drawn without reading too many more."""
        n_groups = sum(
            len(shard.row_group_edges) - 1
            for shard in self._shards
            if shard.row_group_edges is not None
        )
        affordable = max(_MIN_ROW_GROUPS, _ROWS_READ_PER_DRAWN * count * n_groups // len(self))
        return _MAX_RUNS if n_groups <= affordable else min(_MAX_RUNS, affordable)

    def _select(self, runs: np.ndarray) -> list[Shard]:
        """Return shards of these runs, whose indices count through the whole source."""
        selected = []
        for shard, (start, stop) in zip(self._shards, pairwise(self._edges), strict=True):
            own_runs = clip_runs(runs, start, stop) - start
            if len(own_runs):
                selected.append(shard.select(own_runs))
        return selected


def read(shards: Iterable[Shard], block_rows: int) -> RowBlock:
    """Return all the rows of the shards as one block, reading `block_rows` rows at a time."""
    return concatenate_rows([block for shard in shards for block in shard.blocks(block_rows)])


def _compose(first: BlockFunction | None, second: BlockFunction, rows: RowBlock) -> RowBlock:
    """Return `second(first(rows))`, or `second(rows)` if there is no first function."""
    return second(first(rows) if first else rows)
