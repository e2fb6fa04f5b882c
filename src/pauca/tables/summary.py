"""What is known of a column before it has a type."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pauca.tables.cells import Cells, Dtype, Label
from pauca.tables.codes import kind_of_code

MOST_ORDINAL_LEVELS = 10  # more whole numbers than this are better taken as a continuous scale
_LEAST_ROWS = 20  # in fewer, a few distinct values may well be chance
_ROWS_A_LEVEL = 4  # so they may with fewer rows for each
_TELLING_TEXTS = 1000  # more labels would change no verdict, and take longer


@dataclass
class ColumnSummary:
    """A column's distinct values and how often they occur. Each is found when first needed."""

    cells: Cells
    index: int
    weights: np.ndarray
    """Of shape (rows,), and all above zero."""
    most_levels: int
    """The most levels that the model takes in a column."""
    may_transform: bool
    """Whether numbers may be inferred to be skewed, counted or ordinal."""

    @property
    def name(self) -> Hashable:
        return self.cells.names[self.index]

    @property
    def dtype(self) -> Dtype:
        return self.cells.dtypes.get(self.index)

    @property
    def holds_labels(self) -> bool:
        return self.index in self.cells.labels

    @property
    def values(self) -> np.ndarray:
        """The distinct values in order: floats, or objects if the column holds labels."""
        return self._tally[0]

    @property
    def counts(self) -> np.ndarray:
        """The weight of the rows that hold each of `values`."""
        return self._tally[1]

    @cached_property
    def levels(self) -> list[Label]:
        return self.values.tolist()

    @cached_property
    def is_empty(self) -> bool:
        return bool(self.cells.gaps(self.index).all())

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers only."""
        return not self.holds_labels and not (self.values % 1).any()

    @property
    def has_enough_rows(self) -> bool:
        """Whether the rows are enough to show that the column has few values, or is skewed."""
        n_levels = min(len(self.values), MOST_ORDINAL_LEVELS)
        return bool(self.counts.sum() >= max(_LEAST_ROWS, _ROWS_A_LEVEL * n_levels))

    @cached_property
    def code(self) -> str | None:
        """For numbers that measure nothing, "date" or "identifier", and otherwise None."""
        if self.holds_labels:
            return None
        n_cells = int(np.count_nonzero(~self.cells.gaps(self.index)))
        return kind_of_code(self.name, self.values, self.counts.sum(), n_cells > len(self.values))

    @cached_property
    def texts(self) -> list[str]:
        """A sample of the distinct labels that are text, without the spaces around them."""
        sample = self.levels[:: 1 + len(self.levels) // _TELLING_TEXTS] if self.holds_labels else []
        return [level.strip() for level in sample if isinstance(level, str)]

    @cached_property
    def _tally(self) -> tuple[np.ndarray, np.ndarray]:
        is_known = ~self.cells.gaps(self.index)
        weights = self.weights[is_known]
        if not self.holds_labels:
            values, inverse = np.unique(
                self.cells.numbers[is_known, self.index], return_inverse=True
            )
            return values, np.bincount(inverse, weights)

        totals: dict[Label, float] = defaultdict(float)
        for label, weight in zip(
            self.cells.labels[self.index][is_known], weights.tolist(), strict=True
        ):
            totals[label] += weight
        levels = sorted(totals, key=lambda level: (isinstance(level, str), level))
        return np.array(levels, object), np.array([totals[level] for level in levels])
