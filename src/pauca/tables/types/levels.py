"""What the types that are limited to a list of levels share, and the one with a single level."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from pauca.tables.cells import Cells, Dtype, Label
from pauca.tables.summary import ColumnSummary
from pauca.tables.types.column import Column

_PLAUSIBLE = 1 / 3  # of the likeliest level's probability; a rarer level is no best guess


@dataclass
class Discrete(Column):
    """A column whose levels are in order, unless a subclass says otherwise."""

    levels: list[Label]
    is_discrete: bool = False
    """Whether it was declared, so that its gaps get levels even if its dtype could hold means."""

    is_standardised = False

    @property
    def n_levels(self) -> int:
        return len(self.levels)

    @property
    def is_numeric(self) -> bool:
        return all(isinstance(level, float) for level in self.levels)

    @property
    def points(self) -> np.ndarray:
        """The levels as numbers: their values, or for labels their ranks."""
        return np.array(self.levels if self.is_numeric else range(self.n_levels), float)

    def labels(self, codes: np.ndarray) -> np.ndarray:
        """Return the levels with these numbers: floats if they all are, and otherwise objects."""
        return np.array(self.levels, float if self.is_numeric else object)[codes]

    def level_names(self) -> list[Hashable]:
        """Return the levels as the names of columns, with whole numbers as integers."""
        if not self.is_numeric:
            return list(self.levels)
        return [int(point) if point.is_integer() else point for point in self.points.tolist()]

    def codes(self, cells: Cells) -> np.ndarray:
        codes = {level: code for code, level in enumerate(self.levels)}
        return np.array([codes.get(cell, -1) for cell in cells.column(self.index).tolist()], int)

    def known_codes(self, cells: Cells) -> np.ndarray:
        """Return `codes`, and refuse a cell that is none of the levels."""
        codes = self.codes(cells)
        if (is_unseen := (codes < 0) & ~cells.gaps(self.index)).any():
            raise ValueError(
                f"Column {self.name!r} holds {cells.column(self.index)[is_unseen][0]!r}, which is "
                f"not among its levels {self.levels[:10]}. Make it missing, or fit with another "
                "type in columns=."
            )
        return codes

    def one_hot(self, cells: Cells) -> np.ndarray:
        """Return indicators of shape (rows, levels). Zeros and ones may have shares between."""
        shares = cells.numbers[:, [self.index]]
        is_share = not ((shares < 0) | (shares > 1)).any()
        if self._holds_numbers(cells) and self.levels == [0, 1] and is_share:
            return np.hstack([1 - shares, shares])
        indicators = np.vstack([np.eye(self.n_levels), np.full(self.n_levels, np.nan)])
        return indicators[self.known_codes(cells)]

    def values(self, cells: Cells) -> np.ndarray:
        if self._holds_numbers(cells):
            return self.numbers(cells)
        return np.append(self.points, np.nan)[self.known_codes(cells)]

    def regressor(self, cells: Cells, shrinkage: list[float]) -> np.ndarray:
        """A label that was not seen in fitting counts as a gap."""
        if self._holds_numbers(cells):
            return self.numbers(cells)
        return np.append(self.points, np.nan)[self.codes(cells)]

    def needs_valid_values(self, dtype: Dtype) -> bool:
        return self.is_discrete or dtype is not None or not self.is_numeric

    def fill_values(self, prediction: np.ndarray, dtype: Dtype) -> np.ndarray:
        """Return the mean, or if that will not do, the plausible level that is nearest to it."""
        means = prediction @ self.points
        if not self.needs_valid_values(dtype):
            return means
        is_plausible = prediction >= _PLAUSIBLE * prediction.max(axis=1, keepdims=True)
        distances = np.where(is_plausible, abs(self.points - means[:, None]), np.inf)
        return self.labels(distances.argmin(axis=1))

    def fill_limits(
        self, ends: np.ndarray, prediction: np.ndarray, best: np.ndarray, dtype: Dtype
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the outermost levels within the ends. The best and the nearest always count."""
        points = self.points
        is_inside = (points >= ends[0][:, None]) & (points <= ends[1][:, None])
        is_inside |= best[:, None] == self.labels(np.arange(self.n_levels))
        nearest = abs(points - (prediction @ points)[:, None]).argmin(axis=1)
        is_inside[range(len(best)), nearest] = True

        low = self.labels(np.where(is_inside, points, np.inf).argmin(axis=1))
        high = self.labels(np.where(is_inside, points, -np.inf).argmax(axis=1))
        return (np.minimum(low, best), np.maximum(high, best)) if self.is_numeric else (low, high)

    def _holds_numbers(self, cells: Cells) -> bool:
        return self.is_numeric and self.index not in cells.labels

    def _named_by_level(self, levels: list[Label]) -> list[str]:
        return [f"{self.name}: {str(level).removesuffix('.0')}" for level in levels]


@dataclass
class Constant(Discrete):
    """A column with one value. No model needs it, and its gaps get that value."""

    kind = "constant"
    is_declarable = False
    likelihood = None
    measurement = None

    @classmethod
    def of(cls, summary: ColumnSummary) -> "Constant | None":
        """Return the column as a constant if it has one value, whatever type it was to have."""
        return (
            cls(summary.index, summary.name, summary.levels) if len(summary.values) == 1 else None
        )

    def prediction(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return np.ones((len(means), 1))

    def from_outputs(self, outputs: np.ndarray, cells: Cells) -> np.ndarray:
        return self.labels(np.zeros(len(outputs), int))

    def fill_values(self, prediction: np.ndarray, dtype: Dtype) -> np.ndarray:
        return self.labels(np.zeros(len(prediction), int))

    def fill_limits(
        self, ends: np.ndarray, prediction: np.ndarray, best: np.ndarray, dtype: Dtype
    ) -> tuple[np.ndarray, np.ndarray]:
        return best, best


def require_few_levels(summary: ColumnSummary, most: int, limit: str) -> None:
    """Refuse a column with over `most` levels. `limit` says so in words."""
    if len(summary.values) > most:
        raise ValueError(
            f"Column {summary.name!r} has {len(summary.values):,} different values, but {limit}"
        )
