"""Spike-and-slab variables, which are exactly zero most of the time.

The posterior keeps each unit's switch and value together, and takes different units as independent
(Titsias and Lazaro-Gredilla, 2011; Carbonetto and Stephens, 2012).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, xlogy

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.elementary import exp_neg
from pauca._kernels.jit import kernel
from pauca.blocks.block import BlockLike, ParentSlopes, as_block
from pauca.blocks.estimate import START_VARIANCE
from pauca.blocks.logistic import logistic_moments
from pauca.blocks.matrices import diagonal
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.normal_density import (
    draw_normal,
    expected_deviance,
    normal_slopes,
    require_log_precision,
)
from pauca.blocks.term import Step, Variable, variable_shape

_ZERO = Moments(np.zeros(()))  # the slab's prior mean


class SlabPosterior(NamedTuple):
    """Each unit is on with this inclusion probability, and then has this mean and variance."""

    inclusion: np.ndarray
    mean: np.ndarray
    var: np.ndarray


class SpikeAndSlab(Variable):
    """Units that are each N(0, exp(-log_precision)) with probability sigmoid(log_odds), or else 0.

    The posterior has the same form, for each unit apart.

    Parameters
    ----------
    size : int
        The number of units.
    log_odds, log_precision : blocks, numbers or arrays
        The parameters of the prior, which broadcast to the variable's shape.
    rows, clusters : int, optional
        Give each row of data, or each cluster of a mixture, a copy of its own. With both, the
        shape is (clusters, rows, size).
    start : number or array
        The first values, of which the zeros start as off.

    Attributes
    ----------
    mean, var : arrays of the variable's shape
        The posterior means and variances, over both the spike and the slab.

    Examples
    --------
    >>> from pauca.blocks import Model, Normal, SpikeAndSlab
    >>> causes = SpikeAndSlab(2, log_odds=-2, log_precision=-5, rows=1)
    >>> model = Model(Normal([[1.0, 6.0]], causes, 0)).fit()
    >>> causes.mean.round(1)
    array([[0., 6.]])

    A small value is put down to noise, and a large one is hardly shrunk.
    """

    def __init__(
        self,
        size: int,
        log_odds: BlockLike = 0.0,
        log_precision: BlockLike = 0.0,
        *,
        rows: int | None = None,
        clusters: int | None = None,
        start: ArrayLike = 0.0,
    ) -> None:
        parents = [as_block(log_odds), as_block(log_precision)]
        super().__init__(variable_shape(size, rows, clusters), parents, per_row=rows is not None)
        self.check()
        values = np.full(self.shape, start, np.float64)
        is_on = (values != 0).astype(np.float64)
        self.posterior = SlabPosterior(is_on, values, np.full(self.shape, START_VARIANCE))

    def check(self) -> None:
        super().check()
        require_log_precision(self, self.parents[1])

    def moments(self) -> Moments:
        inclusion, mean, var = self.posterior
        return Moments(inclusion * mean, inclusion * (var + (1 - inclusion) * mean**2))

    def cost(self, *parents: Moments) -> np.ndarray:
        """Return the expected KL divergences of the switches, and of the slabs that are on."""
        inclusion, mean, var = self.posterior
        log_odds, log_precision = parents
        switch = xlogy(inclusion, inclusion) + xlogy(1 - inclusion, 1 - inclusion)
        switch += logistic_moments(log_odds)[0] - inclusion * log_odds.mean
        slab = expected_deviance(Moments(mean, var), _ZERO, log_precision) - 1 - np.log(var)
        return (switch + inclusion * slab / 2).sum(-1)

    def slopes(self, *parents: Moments) -> ParentSlopes:
        inclusion, mean, var = self.posterior
        log_odds, log_precision = parents
        _, prior_inclusion, sigmoid_derivative = logistic_moments(log_odds)
        for_log_odds = Slopes(prior_inclusion - inclusion, sigmoid_derivative / 2)
        _, for_log_precision = normal_slopes(inclusion, Moments(mean, var), _ZERO, log_precision)
        return for_log_odds, for_log_precision

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        """Return a step that updates the units in turn, as each changes what the others explain."""
        old = self.posterior
        log_odds, log_precision = parents
        size = self.shape[-1]
        zeros = np.zeros(self.shape)

        data_precision = zeros + (0.0 if slopes.var is None else 2 * slopes.var)
        data_precision += 0.0 if slopes.cov is None else 2 * diagonal(slopes.cov)
        data_precision = np.maximum(data_precision, 0)
        var = 1 / (data_precision + log_precision.exp)
        base_log_odds = log_odds.mean + (log_precision.mean + np.log(var)) / 2

        by_cov = np.zeros((size, size)) if slopes.cov is None else slopes.cov
        if by_cov.size > size * size:
            by_cov = np.broadcast_to(by_cov, (*self.shape, size))
        given = slopes.mean, self.mean, data_precision, var, base_log_odds
        units = np.array([zeros + each for each in given]).reshape(len(given), -1, size)
        updated = _update_units(units, as_kernel_array(by_cov.reshape(-1, size, size)))
        inclusion, mean = updated.reshape(2, *self.shape)

        def step(sizes: np.ndarray) -> SlabPosterior:
            fields = zip(old, (inclusion, mean, var), strict=True)
            return SlabPosterior(
                *((1 - sizes[..., None]) * a + sizes[..., None] * b for a, b in fields)
            )

        return step

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return a draw from the prior."""
        log_odds, log_precision = parents
        is_on = random.random(self.shape) < expit(log_odds)
        return is_on * draw_normal(random, self.shape, _ZERO.mean, log_precision)


@kernel
def _update_units(units: np.ndarray, by_covs: np.ndarray) -> np.ndarray:
    """Return the inclusion probabilities and slab means, after one pass of coordinate ascent.

    `units` has the shape (5, rows, size), `by_covs` (rows or 1, size, size), and the result
    (2, rows, size). The base log-odds are those of a unit whose slab mean is zero.
    """
    gradients, old_means, data_precisions, variances, base_log_odds = units
    result = np.empty((2, *old_means.shape))
    for row in range(len(old_means)):
        gradient = gradients[row]
        by_cov = by_covs[min(row, len(by_covs) - 1)]
        for unit in range(len(gradient)):
            var = variances[row, unit]
            mean = var * (data_precisions[row, unit] * old_means[row, unit] - gradient[unit])
            log_odds = base_log_odds[row, unit] + mean * mean / (2 * var)
            odds = exp_neg(abs(log_odds))
            inclusion = (1.0 if log_odds > 0 else odds) / (1 + odds)
            result[0, row, unit] = inclusion
            result[1, row, unit] = mean

            change = 2 * (inclusion * mean - old_means[row, unit])
            for other in range(len(gradient)):
                gradient[other] += by_cov[unit, other] * change
    return result
