"""Columns of numbers with a long upper tail, such as incomes and concentrations."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pauca.tables.cells import Cells, Dtype
from pauca.tables.summary import ColumnSummary
from pauca.tables.types.column import Column
from pauca.tables.types.continuous import Numeric

_LEAST_SKEWNESS = 1.0  # the usual rule of thumb for a strong skew
_SCALES = 2.0 ** np.arange(-8, 5)  # times the median: from nearly a logarithm to nearly a line


@dataclass
class Skewed(Numeric):
    """Gaussian in asinh(x / asinh_scale), which is a logarithm that also takes zeros.

    This is the inverse hyperbolic sine transform of Burbidge, Magee and Robb (1988).
    """

    asinh_scale: float = 1.0
    is_discrete: bool = False
    """Whether its gaps get whole numbers even where its dtype could hold means."""

    kind = "skewed"
    precedence: ClassVar[int | None] = 80

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        """The transform must at least halve the skewness."""
        if not has_long_tail(summary):
            return False
        transformed = np.arcsinh(summary.values / _best_scale(summary))
        before, after = (_skewness(each, summary.counts) for each in (summary.values, transformed))
        return bool(abs(after) < before / 2)

    @classmethod
    def learn_numbers(cls, summary: ColumnSummary, is_declared: bool) -> Column:
        lower = 0.0 if summary.values[0] >= 0 else -np.inf
        return cls(summary.index, summary.name, lower, _best_scale(summary))

    def latent_values(self, cells: Cells) -> np.ndarray:
        return np.arcsinh(self.numbers(cells) / self.asinh_scale)

    def log_jacobian(self, cells: Cells) -> np.ndarray | None:
        return np.log(np.hypot(self.numbers(cells), self.asinh_scale))

    def prediction(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """For a Gaussian z, the mean of sinh(z) is sinh(mean) exp(variance / 2)."""
        return self.asinh_scale * np.sinh(means[:, 0]) * np.exp(variances[:, 0] / 2)

    def from_outputs(self, outputs: np.ndarray, cells: Cells) -> np.ndarray:
        return self.as_drawn(np.maximum(self.asinh_scale * np.sinh(outputs[:, 0]), self.lower))

    @property
    def log_origin(self) -> float | None:
        return -self.asinh_scale / 2 if self.lower >= 0 else None

    def bound_by_observed(self, cells: Cells) -> None:
        """With a bound of 0, the noise of large values would give small ones 0."""
        if self.lower == 0:
            self.lower = float(np.nanmin(self.numbers(cells)))

    def needs_valid_values(self, dtype: Dtype) -> bool:
        return self.is_discrete or dtype is not None


@dataclass
class Positive(Skewed):
    """A skewed column that is declared to hold no negative number."""

    kind = "positive"
    precedence: ClassVar[int | None] = None

    @classmethod
    def learn_numbers(cls, summary: ColumnSummary, is_declared: bool) -> Column:
        if (least := summary.values[0]) < 0:
            raise ValueError(f"Column {summary.name!r} is declared {cls.kind}, but holds {least:g}")
        return super().learn_numbers(summary, is_declared)


def has_long_tail(summary: ColumnSummary) -> bool:
    """Return whether the numbers are not negative, and are clearly skewed upwards."""
    if not summary.may_transform or len(summary.values) < 3 or summary.values[0] < 0:
        return False
    is_skewed = _skewness(summary.values, summary.counts) >= _LEAST_SKEWNESS
    return bool(is_skewed) and summary.has_enough_rows


def _skewness(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the skewness along the last axis of distinct values with these counts."""
    shares = counts / counts.sum()
    values = values / abs(values).max()  # unscaled cubes could leave float64's range
    deviations = values - (values @ shares)[..., None]
    squares = deviations * deviations
    return (squares * deviations) @ shares / (squares @ shares) ** 1.5


def _best_scale(summary: ColumnSummary) -> float:
    """Return the scale at which asinh leaves least skew. Zeros must not fall far from the rest."""
    values = summary.values
    sizes = abs(values[values != 0])
    scales = np.maximum(np.median(sizes) * _SCALES, sizes.min() if (values == 0).any() else 0)
    skewnesses = _skewness(np.arcsinh(values / scales[:, None]), summary.counts)
    return float(scales[abs(skewnesses).argmin()])
