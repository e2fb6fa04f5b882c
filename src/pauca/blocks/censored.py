"""Data that are known only to lie in an interval: grades, counts, and values at a limit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pauca._kernels.jit import kernel
from pauca._kernels.lanes import WIDTH
from pauca._kernels.quadrature import as_lines, from_lines, gauss_hermite, softplus_moments
from pauca._kernels.simd import load, store, zeros
from pauca.blocks.block import Reply
from pauca.blocks.gaussian import draw_normal, require_exp
from pauca.blocks.matrices import row_sums
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.observations import Observation

_NODES = 8  # enough, as a cell narrows its own mean to less than the noise
_STEEPNESS = 1.702  # the logistic function of this times x is within 0.01 of the normal integral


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
        ends = np.where(low < high, [low, high], np.nan)
        self._ends = as_lines(
            self.shape, *np.nan_to_num(ends, posinf=0, neginf=0), *np.isfinite(ends)
        )
        self._closed = np.isfinite(high - low)
        self._width = np.where(self._closed, high - low, 1)

    def check(self) -> None:
        super().check()
        require_exp(self, self.parents[1])

    def cost(self, *parents: Moments) -> np.ndarray:
        ends, width = self.recall(self._at_ends, *parents), self.recall(self._within, parents[1])
        return row_sums(ends[0]) + width[0]

    def slopes(self, *parents: Moments) -> Reply:
        _, by_mean, by_var, by_log_slope = self.recall(self._at_ends, *parents)
        by_exp = (by_log_slope + self.recall(self._within, parents[1])[1]) / (2 * parents[1].exp)
        return Slopes(by_mean, by_var), Slopes(mean=self.weight * -0.5, exp=by_exp)

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return each cell's value before censoring, with Gaussian noise."""
        return draw_normal(random, self.shape, *parents)

    def _at_ends(self, mean: Moments, log_precision: Moments) -> np.ndarray:
        given = as_lines(self.shape, mean.mean, mean.var, _STEEPNESS * np.sqrt(log_precision.exp))
        return from_lines(self.shape, _both_ends(given, self._ends, gauss_hermite(_NODES)))

    def _within(self, log_precision: Moments) -> tuple[np.ndarray, np.ndarray]:
        """The rest of each row's cost, and of each cell's derivative by the log of the slope."""
        gap = _STEEPNESS * np.sqrt(log_precision.exp) * self._width
        inside = -np.expm1(-gap)
        # The slope is taken at the mean precision, and its uncertainty is charged as by `Normal`.
        doubt = (np.log(log_precision.exp) - log_precision.mean) / 2
        cost = self.weight * doubt - self._closed * np.log(inside)
        return row_sums(cost), self._closed * gap * (1 - 1 / inside) + self.weight


@kernel
def _both_ends(given: np.ndarray, ends: np.ndarray, rule: np.ndarray) -> np.ndarray:
    """The cost of each cell's ends, and its derivatives by mean, variance and log-slope."""
    out = np.empty((4, given.shape[1]))
    for first in range(0, given.shape[1], WIDTH):
        mean, slope = load(given, (0, first), WIDTH), load(given, (2, first), WIDTH)
        var = slope * slope * load(given, (1, first), WIDTH)
        cost = by_mean = by_var = by_log_slope = zeros(given, WIDTH)
        for side in range(2):
            sign, counts = 2.0 * side - 1, load(ends, (2 + side, first), WIDTH)
            beyond = sign * slope * (mean - load(ends, (side, first), WIDTH))
            softplus, chance, steepness = softplus_moments(beyond, var, rule)
            cost += counts * softplus
            by_mean += counts * sign * slope * chance
            by_var += counts * slope * slope * steepness / 2
            by_log_slope += counts * (beyond * chance + var * steepness)
        for line, values in enumerate((cost, by_mean, by_var, by_log_slope)):
            store(out, (line, first), values)
    return out
