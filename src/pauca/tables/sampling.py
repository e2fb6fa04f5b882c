"""A sample of a long table's rows that misses nothing about its columns.

Each row has a key between 0 and 1, and is kept if that is below its inclusion probability. That is
the same for most rows, and higher for those that show a seldom filled column or a rare level. A
row then stands for the inverse of its probability, as in the Horvitz-Thompson estimator.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pauca._core.summaries import extreme_rows
from pauca.streams.runners import Runner
from pauca.streams.shards import concatenate_rows, take
from pauca.streams.source import BLOCK_CELLS, Source
from pauca.tables.cells import Cells, TableLike, read_cells
from pauca.tables.codes import names_a_code
from pauca.tables.describing import Declarations
from pauca.tables.summary import MOST_ORDINAL_LEVELS

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio spaces the keys evenly
_ROWS_A_LEVEL = 10  # enough to give a rare level an effect of its own
_ROWS_A_KNOWN_CELL = 20  # every column is known in at least a twentieth of the sample


class Sample(NamedTuple):
    """Some rows of a source, in their order."""

    rows: TableLike
    row_numbers: np.ndarray
    weights: np.ndarray
    """How many rows of the source each stands for."""
    is_typical: np.ndarray
    """False for a row that is there only for an extreme value."""


def sample_source(
    source: Source, size: int, declared: Declarations | None, most_levels: int, runner: Runner
) -> Sample:
    """Return about `size` rows, with each column's extremes, from one pass over the source.

    Keys follow from row numbers, so the sample does not depend on how the rows are sharded.
    """
    design = _Design(len(source), size, declared, most_levels)
    kept: list[tuple[TableLike, np.ndarray]] = []
    n_held, room = 0, 2 * size
    for rows, row_numbers in runner.blocks(design, source, source.rows_in(BLOCK_CELLS)):
        kept.append((rows, row_numbers))
        n_held += len(row_numbers)
        if n_held > room:
            kept = [design.sampled(*concatenate_rows(kept))]
            n_held = len(kept[0][1])
            room = 2 * max(size, n_held)

    rows, row_numbers = design.sampled(*concatenate_rows(kept))
    cells, keys = read_cells(rows), _keys(row_numbers)
    probabilities = design.probabilities(cells, keys)
    weights = np.where(_is_extreme(cells), 1, 1 / probabilities)
    return Sample(rows, row_numbers, weights * len(source) / weights.sum(), keys <= probabilities)


def sample_cells(
    cells: Cells,
    size: int,
    declared: Declarations | None,
    most_levels: int,
    random: np.random.RandomState,
) -> np.ndarray:
    """Return the positions of about `size` rows of a table in memory, in random order."""
    n_rows = len(cells.numbers)
    order = random.permutation(n_rows)
    if size >= n_rows:
        return order
    keys = np.empty(n_rows)
    keys[order] = np.arange(1, n_rows + 1) / n_rows
    probabilities = _Design(n_rows, size, declared, most_levels).probabilities(cells, keys)
    return order[(keys <= probabilities)[order]]


@dataclass
class _Design:
    """Sampling blocks, and then what is left of them, keeps the rows that one sampling would."""

    n_rows: int
    size: int
    declared: Declarations | None
    most_levels: int

    def __call__(self, rows: TableLike, start: int) -> tuple[TableLike, np.ndarray]:
        return self.sampled(rows, np.arange(start, start + rows.shape[0]))

    def sampled(self, rows: TableLike, row_numbers: np.ndarray) -> tuple[TableLike, np.ndarray]:
        """Return the rows that are kept, with their numbers."""
        cells, keys = read_cells(rows), _keys(row_numbers)
        kept = np.flatnonzero((keys <= self.probabilities(cells, keys)) | _is_extreme(cells))
        return take(rows, kept), row_numbers[kept]

    def probabilities(self, cells: Cells, keys: np.ndarray) -> np.ndarray:
        """Return each row's inclusion probability."""
        order = np.argsort(keys)
        probabilities = np.full(len(keys), min(1, self.size / self.n_rows))
        n_known = self.size // _ROWS_A_KNOWN_CELL
        head = cells.rows(order[: 2 * n_known])
        for index in range(len(cells.names)):
            most = self._most_levels_in(cells, index)
            rows, codes = order[: len(head.numbers)], _codes(head, index)
            if codes.max() < most or (codes >= 0).sum() < n_known:  # else the first rows will do
                rows, codes = order, _codes(cells, index)[order]
            rows, codes = rows[codes >= 0], pd.factorize(codes[codes >= 0])[0]
            _keep_first(probabilities, keys, rows, n_known)

            if codes.max(initial=0) >= most:  # keep enough rows to prove that these are no levels
                _keep_first(
                    probabilities, keys, rows[np.unique(codes, return_index=True)[1]], most + 1
                )
                continue
            by_level = rows[np.argsort(codes.astype(np.int16), kind="stable")]
            for level in np.split(by_level, np.bincount(codes).cumsum()[:-1]):
                _keep_first(probabilities, keys, level, _ROWS_A_LEVEL)
        return probabilities

    def _most_levels_in(self, cells: Cells, index: int) -> int:
        """Return how many different values a column may have, and still be taken as levels."""
        name = cells.names[index]
        is_declared = isinstance(self.declared, Mapping) and name in self.declared
        may_name_groups = is_declared or index in cells.labels or names_a_code(name)
        return self.most_levels if may_name_groups else MOST_ORDINAL_LEVELS


def _keys(row_numbers: np.ndarray) -> np.ndarray:
    return (row_numbers.astype(np.uint64) + np.uint64(1)) * _GOLDEN / 2.0**64


def _codes(cells: Cells, index: int) -> np.ndarray:
    return pd.factorize(cells.labels.get(index, cells.numbers[:, index]))[0]


def _keep_first(probabilities: np.ndarray, keys: np.ndarray, rows: np.ndarray, count: int) -> None:
    """Raise the probabilities of some rows, in the order of their keys, until so many are kept."""
    first = rows[:count]
    least = keys[first[-1]] if len(rows) >= count else 1.0
    probabilities[first] = np.maximum(probabilities[first], least)


def _is_extreme(cells: Cells) -> np.ndarray:
    is_extreme = np.zeros(len(cells.numbers), bool)
    is_extreme[extreme_rows(cells.numbers)] = True
    return is_extreme
