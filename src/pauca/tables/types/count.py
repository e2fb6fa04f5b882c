"""Columns that count events."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from pauca.tables.cells import Cells
from pauca.tables.summary import ColumnSummary
from pauca.tables.types.column import Column, Likelihood
from pauca.tables.types.skewed import Positive, has_long_tail

_LARGEST_LEAST_COUNT = 5  # where all values are larger, being whole hardly matters


@dataclass
class Count(Positive):
    """A skewed value that is known only to the nearest whole number."""

    kind = "count"
    precedence = 70
    likelihood = Likelihood.CENSORED

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        is_small = summary.values[0] <= _LARGEST_LEAST_COUNT
        return bool(is_small and summary.is_whole and has_long_tail(summary))

    @classmethod
    def learn_numbers(cls, summary: ColumnSummary, is_declared: bool) -> Column:
        column = cast(Count, super().learn_numbers(summary, is_declared))
        if not summary.is_whole:
            fraction = summary.values[summary.values % 1 > 0][0]
            raise ValueError(f"Column {summary.name!r} is declared count, but holds {fraction:g}")
        return replace(column, is_discrete=is_declared)

    def latent_intervals(self, cells: Cells) -> np.ndarray:
        """A zero stands for everything below a half."""
        edges = np.maximum(self.numbers(cells), 0)[:, None] + [-0.5, 0.5]
        ends = np.arcsinh(edges / self.asinh_scale)
        return np.where(ends < 0, -np.inf, ends)

    def log_jacobian(self, cells: Cells) -> None:
        """A count has a probability and no density, so the transform changes nothing."""
        return

    def as_drawn(self, values: np.ndarray) -> np.ndarray:
        return values.round()
