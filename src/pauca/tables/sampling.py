"""One pass over a long table, for a sample that misses nothing about its columns.

Each row has a key between 0 and 1, and is kept if that is below its chance. The chance is the same
for most rows, and higher for those that show a seldom filled column, a rare level or an extreme.
Keys follow from row numbers, so the sample does not depend on how the table is cut into shards.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pauca._core.summaries import extreme_rows
from pauca.streams.runners import Runner
from pauca.streams.shards import joined, take
from pauca.streams.source import BLOCK_CELLS, Source
from pauca.tables.cells import Cells, read_cells
from pauca.tables.describing import most_distinct

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio spreads the keys evenly
_ROWS_A_LEVEL = 10


class Sample(NamedTuple):
    rows: Any  # an array or frame
    numbers: np.ndarray  # of those rows
    weights: np.ndarray  # how many rows each stands for
    typical: np.ndarray  # False for a row that is there only for an extreme value


def survey(
    source: Source, size: int, declared: Mapping[Any, Any] | None, most_levels: int, runner: Runner
) -> Sample:
    """About `size` rows, in their order."""
    sieve = _Sieve(min(1, size / len(source)), size // 20, declared, most_levels)
    kept: list[tuple[Any, np.ndarray]] = []
    held, room = 0, 2 * size
    for found in runner.blocks(sieve, source, source.rows_in(BLOCK_CELLS)):
        kept.append(found)
        if (held := held + len(found[1])) > room:
            kept = [sieve.sifted(*joined(kept))]
            room = 2 * max(size, held := len(kept[0][1]))
    rows, numbers = sieve.sifted(*joined(kept))
    chances, extreme = sieve.chances(read_cells(rows), keys := _keys(numbers))
    weights = np.where(extreme, 1, 1 / chances)
    return Sample(rows, numbers, weights * len(source) / weights.sum(), keys <= chances)


@dataclass
class _Sieve:
    """Sifting blocks, and then what is left of them, keeps the rows that one sifting would."""

    share: float
    known_cells: int  # to keep of each column
    declared: Mapping[Any, Any] | None
    most_levels: int

    def __call__(self, rows: Any, start: int) -> tuple[Any, np.ndarray]:
        return self.sifted(rows, np.arange(start, start + rows.shape[0]))

    def sifted(self, rows: Any, numbers: np.ndarray) -> tuple[Any, np.ndarray]:
        chances, extreme = self.chances(read_cells(rows), keys := _keys(numbers))
        kept = np.flatnonzero((keys <= chances) | extreme)
        return take(rows, kept), numbers[kept]

    def chances(self, cells: Cells, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also returns whether each row has a column's least or greatest value."""
        order, chances = np.argsort(keys), np.full(len(keys), self.share)
        head = cells.rows(order[: 2 * self.known_cells])
        for place in range(len(cells.names)):
            most = most_distinct(cells, place, self.declared, self.most_levels)
            first = _codes(head, place)
            if first.max() >= most and (first >= 0).sum() >= self.known_cells:  # as most columns do
                some, codes = order[: len(first)], first
            else:
                some, codes = order, _codes(cells, place)[order]
            some, codes = some[codes >= 0], codes[codes >= 0]
            _keep_first(chances, keys, some, self.known_cells)
            codes = pd.factorize(codes)[0]
            if codes.max(initial=0) >= most:  # enough rows to prove that these are no levels
                _keep_first(chances, keys, some[np.unique(codes, return_index=True)[1]], most + 1)
                continue
            by_level = some[np.argsort(codes.astype(np.int16), kind="stable")]
            for level in np.split(by_level, np.bincount(codes).cumsum()[:-1]):
                _keep_first(chances, keys, level, _ROWS_A_LEVEL)
        return chances, _extreme(cells.numbers)


def _keys(numbers: np.ndarray) -> np.ndarray:
    return (numbers.astype(np.uint64) + np.uint64(1)) * _GOLDEN / 2.0**64


def _codes(cells: Cells, place: int) -> np.ndarray:
    return pd.factorize(cells.labels.get(place, cells.numbers[:, place]))[0]


def _keep_first(chances: np.ndarray, keys: np.ndarray, group: np.ndarray, count: int) -> None:
    """Raise the chances of a group of rows, in the order of their keys, until so many are kept."""
    first = group[:count]
    least = keys[first[-1]] if len(group) >= count else 1.0
    chances[first] = np.maximum(chances[first], least)


def _extreme(numbers: np.ndarray) -> np.ndarray:
    extreme = np.zeros(len(numbers), bool)
    extreme[extreme_rows(numbers)] = True
    return extreme
