"""Data that are known only to lie in an interval: grades, counts, and values at a limit.

This is the cumulative logit model (McCullagh, 1980) with known thresholds. Minus the logarithm of a
cell's probability is a softplus for each finite limit, plus a part that depends only on the
interval's width, so the quadrature of `Binary` serves here too.
"""

import numpy as np
from numpy.typing import ArrayLike

from pauca._kernels.jit import kernel
from pauca._kernels.lanes import ROWS_PER_VECTOR
from pauca._kernels.quadrature import flatten_padded, gauss_hermite, softplus_moments, unflatten
from pauca._kernels.simd import load, store, zeros
from pauca.blocks.block import BlockLike, ParentSlopes
from pauca.blocks.matrices import row_sums
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.normal_density import draw_normal, require_log_precision
from pauca.blocks.observations import Observation

_N_NODES = 8  # enough for the quadrature, as a cell narrows its own mean to less than the noise
_PROBIT_TO_LOGIT = 1.702  # sigmoid(1.702 x) is within 0.01 of the normal distribution function


class Censored(Observation):
    """An interval-censored likelihood: `mean` plus noise lies between `low` and `high`.

    The noise is logistic, and close to a Gaussian of precision exp(log_precision), so this is the
    ordered logit model. With k = 1.702 exp(log_precision / 2), a cell's probability is the product
    sigmoid(k (mean - low)) sigmoid(k (high - mean)) (1 - exp(-k (high - low))).

    Parameters
    ----------
    low, high : arrays of shape (rows, columns)
        Each cell's limits. Either may be infinite, and NaN is missing.
    mean, log_precision : blocks, numbers or arrays
        They broadcast to the limits.
    """

    def __init__(
        self, low: ArrayLike, high: ArrayLike, mean: BlockLike, log_precision: BlockLike
    ) -> None:
        low, high = np.broadcast_arrays(np.asarray(low, float), np.asarray(high, float))
        if (low >= high).any():
            raise ValueError("Each low must be below its high")
        is_observed = low < high
        super().__init__(np.where(is_observed, 0, np.nan), 1.0, mean, log_precision)

        limits = np.where(is_observed, [low, high], np.nan)
        finite_limits = np.nan_to_num(limits, posinf=0, neginf=0)
        self._limits = flatten_padded(self.shape, *finite_limits, *np.isfinite(limits))
        self._is_bounded = np.isfinite(high - low)
        self._widths = np.where(self._is_bounded, high - low, 1)

    def check(self) -> None:
        super().check()
        require_log_precision(self, self.parents[1])

    def cost(self, *parents: Moments) -> np.ndarray:
        limit_costs = self.cached(self._limit_terms, *parents)[0]
        width_costs, _ = self.cached(self._width_terms, parents[1])
        return row_sums(limit_costs) + width_costs

    def slopes(self, *parents: Moments) -> ParentSlopes:
        _, by_mean, by_var, limits_by_log_k = self.cached(self._limit_terms, *parents)
        _, widths_by_log_k = self.cached(self._width_terms, parents[1])
        by_exp = (limits_by_log_k + widths_by_log_k) / (2 * parents[1].exp)
        return Slopes(by_mean, by_var), Slopes(mean=self.weight * -0.5, exp=by_exp)

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return each cell's value before censoring, with Gaussian noise."""
        return draw_normal(random, self.shape, *parents)

    def _limit_terms(self, mean: Moments, log_precision: Moments) -> np.ndarray:
        """Return the cost of each cell's two sigmoids, and its slopes by mean, variance and ln k.

        The four are stacked along a new first axis.
        """
        k = _PROBIT_TO_LOGIT * np.sqrt(log_precision.exp)
        cells = flatten_padded(self.shape, mean.mean, mean.var, k)
        terms = _integrate_limits(cells, self._limits, gauss_hermite(_N_NODES))
        return unflatten(self.shape, terms)

    def _width_terms(self, log_precision: Moments) -> tuple[np.ndarray, np.ndarray]:
        """Return the rest of each row's cost, and of each cell's slope by ln k."""
        scaled_widths = _PROBIT_TO_LOGIT * np.sqrt(log_precision.exp) * self._widths
        width_factors = -np.expm1(-scaled_widths)
        # k is taken at the mean precision, and its uncertainty is charged as by `Normal`.
        jensen_gap = (np.log(log_precision.exp) - log_precision.mean) / 2
        cost = self.weight * jensen_gap - self._is_bounded * np.log(width_factors)
        by_log_k = self._is_bounded * scaled_widths * (1 - 1 / width_factors) + self.weight
        return row_sums(cost), by_log_k


@kernel
def _integrate_limits(cells: np.ndarray, limits: np.ndarray, rule: np.ndarray) -> np.ndarray:
    """Return `Censored._limit_terms` for flattened cells, of shape (4, cells).

    The rows of `cells` are the means, the variances and k. Those of `limits` are the low limits,
    the high ones, and for each of the two whether it is finite.
    """
    out = np.empty((4, cells.shape[1]))
    for first in range(0, cells.shape[1], ROWS_PER_VECTOR):
        mean = load(cells, (0, first), ROWS_PER_VECTOR)
        k = load(cells, (2, first), ROWS_PER_VECTOR)
        logit_var = k * k * load(cells, (1, first), ROWS_PER_VECTOR)

        cost = by_mean = by_var = by_log_k = zeros(cells, ROWS_PER_VECTOR)
        for side in range(2):
            sign = 2.0 * side - 1  # so that the logit is positive outside the interval
            is_finite = load(limits, (2 + side, first), ROWS_PER_VECTOR)
            logit = sign * k * (mean - load(limits, (side, first), ROWS_PER_VECTOR))
            softplus, sigmoid, sigmoid_derivative = softplus_moments(logit, logit_var, rule)
            cost += is_finite * softplus
            by_mean += is_finite * sign * k * sigmoid
            by_var += is_finite * k * k * sigmoid_derivative / 2
            by_log_k += is_finite * (logit * sigmoid + logit_var * sigmoid_derivative)

        for row, values in enumerate((cost, by_mean, by_var, by_log_k)):
            store(out, (row, first), values)
    return out
