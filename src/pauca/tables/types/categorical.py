"""Columns of labels that have no order."""

from dataclasses import dataclass

import numpy as np

from pauca.tables.cells import Cells, Dtype
from pauca.tables.summary import ColumnSummary
from pauca.tables.types.binary import Binary
from pauca.tables.types.column import Column, Likelihood, Measurement
from pauca.tables.types.levels import Constant, Discrete, require_few_levels


@dataclass
class Categorical(Discrete):
    """A soft-max model, with one output for each level."""

    kind = "categorical"
    precedence = 40
    likelihood = Likelihood.SOFTMAX
    measurement = Measurement.NOMINAL

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        """Labels and codes that come this far repeat often enough to name groups."""
        return summary.holds_labels or summary.code is not None

    @classmethod
    def learn(cls, summary: ColumnSummary, declaration: object) -> Column:
        require_few_levels(summary, summary.most_levels, f"the limit is {summary.most_levels:,}")
        fitting = Binary if len(summary.levels) == 2 else cls
        is_declared = declaration is not None
        return Constant.of(summary) or fitting(
            summary.index, summary.name, summary.levels, is_declared
        )

    @property
    def n_outputs(self) -> int:
        return self.n_levels

    def output_names(self) -> list[str]:
        return self._named_by_level(self.levels)

    def outputs(self, cells: Cells) -> np.ndarray:
        return self.one_hot(cells)

    def values(self, cells: Cells) -> np.ndarray:
        """Return the number of each cell's level."""
        return np.append(np.arange(self.n_levels), np.nan)[self.codes(cells)]

    def regressor(self, cells: Cells, shrinkage: list[float]) -> np.ndarray:
        return np.append(self.points, np.nan)[self.codes(cells)]

    def prediction(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return means

    def from_outputs(self, outputs: np.ndarray, cells: Cells) -> np.ndarray:
        return self.labels(outputs.argmax(axis=1))

    def fill_values(self, prediction: np.ndarray, dtype: Dtype) -> np.ndarray:
        return self.labels(prediction.argmax(axis=1))

    def fill_limits(
        self, ends: np.ndarray, prediction: np.ndarray, best: np.ndarray, dtype: Dtype
    ) -> None:
        return None
