"""Columns with two levels."""

from dataclasses import dataclass

import numpy as np

from pauca.tables.cells import Cells, Dtype
from pauca.tables.summary import ColumnSummary
from pauca.tables.types.column import Column, Likelihood, Measurement
from pauca.tables.types.levels import Constant, Discrete, require_few_levels


@dataclass
class Binary(Discrete):
    """A logistic model of the second level. A column of zeros and ones may also hold shares."""

    kind = "binary"
    precedence = 50
    likelihood = Likelihood.BERNOULLI
    measurement = Measurement.BINARY

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        if len(summary.values) != 2:
            return False
        return summary.levels == [0, 1] or (summary.is_whole and summary.has_enough_rows)

    @classmethod
    def learn(cls, summary: ColumnSummary, declaration: object) -> Column:
        levels, is_declared = summary.levels, declaration is not None
        if all(isinstance(level, float) and 0 <= level <= 1 for level in levels):
            return cls(summary.index, summary.name, [0.0, 1.0], is_declared)
        require_few_levels(summary, 2, "a binary column has 2")
        return Constant.of(summary) or cls(summary.index, summary.name, levels, is_declared)

    def output_names(self) -> list[str]:
        return super().output_names() if self.is_numeric else self._named_by_level(self.levels[1:])

    def outputs(self, cells: Cells) -> np.ndarray:
        return self.one_hot(cells)[:, 1:]

    def prediction(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return np.hstack([1 - means, means])

    def from_outputs(self, outputs: np.ndarray, cells: Cells) -> np.ndarray:
        return self.labels(outputs[:, 0].astype(int))

    def fill_limits(
        self, ends: np.ndarray, prediction: np.ndarray, best: np.ndarray, dtype: Dtype
    ) -> tuple[np.ndarray, np.ndarray] | None:
        return super().fill_limits(ends, prediction, best, dtype) if self.is_numeric else None
