"""Data that are known only to lie in an interval: grades, counts, and values at a limit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pauca.blocks.block import Reply
from pauca.blocks.gaussian import require_exp
from pauca.blocks.logistic import logistic_moments
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.observations import Observation

_NODES = 8  # enough, as a cell narrows its own mean to less than the noise
_STEEPNESS = 1.702  # the logistic function of this times x is within 0.01 of the normal integral


class _Cells(NamedTuple):
    cost: np.ndarray
    by_mean: np.ndarray
    by_var: np.ndarray
    by_log_slope: np.ndarray


class Censored(Observation):
    """Of `mean` plus noise, only that it lies between `low` and `high` is known (ordered logit).

    Either limit may be infinite, and NaN is missing. The noise is logistic, and close to a
    Gaussian of precision exp(log_precision). With slope k, a cell's probability is the product
    sigmoid(k (mean - low)) sigmoid(k (high - mean)) (1 - exp(-k (high - low))).
    """

    def __init__(self, low: ArrayLike, high: ArrayLike, mean: Any, log_precision: Any) -> None:
        low, high = np.broadcast_arrays(np.asarray(low, float), np.asarray(high, float))
        if (low >= high).any():
            raise ValueError("Each low must be below its high")
        super().__init__(np.where(low < high, 0, np.nan), 1.0, mean, log_precision)
        self._ends = [
            (sign, np.where(finite, end, 0), finite * self.weight)
            for sign, end, finite in ((-1, low, np.isfinite(low)), (1, high, np.isfinite(high)))
        ]
        self._closed = self._ends[0][2] * self._ends[1][2]
        self._width = np.where(self._closed > 0, high - low, 1)
        self._last: tuple[Any, Any, Any] = None, None, None

    def check(self) -> None:
        super().check()
        require_exp(self, self.parents[1])

    def cost(self, *parents: Moments) -> np.ndarray:
        mean, log_precision = parents
        # The slope is taken at the mean precision, and its uncertainty is charged as by `Normal`.
        doubt = (np.log(log_precision.exp) - log_precision.mean) / 2
        return (self._cells(mean, log_precision).cost + self.weight * doubt).sum(-1)

    def slopes(self, *parents: Moments) -> Reply:
        cells, precision = self._cells(*parents), parents[1].exp
        by_exp = (cells.by_log_slope + self.weight) / (2 * precision)
        return Slopes(cells.by_mean, cells.by_var), Slopes(mean=self.weight * -0.5, exp=by_exp)

    def _cells(self, mean: Moments, log_precision: Moments) -> _Cells:
        """A cost is mostly followed by slopes at the same moments, so the last result is kept."""
        if self._last[0] is not mean or self._last[1] is not log_precision:
            slope = _STEEPNESS * np.sqrt(log_precision.exp)
            gap, var = slope * self._width, slope**2 * mean.var
            inside = -np.expm1(-gap)
            cost, by_log_slope = (
                -self._closed * np.log(inside),
                self._closed * gap * (1 - 1 / inside),
            )
            by_mean = by_var = 0.0
            for sign, end, weight in self._ends:
                beyond = sign * slope * (mean.mean - end)
                softplus, chance, steepness = (
                    logistic_moments(Moments(beyond, var), _NODES) * weight
                )
                cost = cost + softplus
                by_mean, by_var = by_mean + sign * chance, by_var + steepness
                by_log_slope = by_log_slope + beyond * chance + var * steepness
            self._last = (
                mean,
                log_precision,
                _Cells(cost, slope * by_mean, slope**2 * by_var / 2, by_log_slope),
            )
        return self._last[2]
