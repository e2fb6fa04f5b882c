"""Causes that are exactly zero most of the time."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.elementary import exp_neg
from pauca._kernels.jit import kernel
from pauca.blocks.block import Reply, Step, Variable, as_block, shape_of
from pauca.blocks.gaussian import draw_normal, expected_misfit, misfit_slopes, require_exp
from pauca.blocks.logistic import logistic_moments
from pauca.blocks.matrices import diagonal
from pauca.blocks.messages import Moments, Slopes

_ZERO = Moments(np.zeros(()))


class Slab(NamedTuple):
    """Each unit is on with this chance, and then has this mean and variance."""

    chance: np.ndarray
    mean: np.ndarray
    var: np.ndarray


class SpikeAndSlab(Variable):
    """Each unit is N(0, exp(-log_precision)) with chance sigmoid(log_odds), and otherwise zero.

    The posterior has the same form, for each unit apart. `start` gives first values, of which
    the zeros start as off.
    """

    def __init__(
        self,
        size: int,
        log_odds: Any = 0.0,
        log_precision: Any = 0.0,
        *,
        rows: int | None = None,
        clusters: int | None = None,
        start: Any = 0.0,
    ) -> None:
        parents = [as_block(log_odds), as_block(log_precision)]
        super().__init__(shape_of(size, rows, clusters), parents, rows is not None)
        self.check()
        values = np.full(self.shape, start, np.float64)
        self.posterior = Slab((values != 0) * 1.0, values, np.full(self.shape, 1e-3))

    def check(self) -> None:
        super().check()
        require_exp(self, self.parents[1])

    def moments(self) -> Moments:
        chance, mean, var = self.posterior
        return Moments(chance * mean, chance * (var + (1 - chance) * mean**2))

    def cost(self, *parents: Moments) -> np.ndarray:
        (chance, mean, var), (log_odds, log_precision) = self.posterior, parents
        switch = xlogy(chance, chance) + xlogy(1 - chance, 1 - chance)
        switch += logistic_moments(log_odds)[0] - chance * log_odds.mean
        slab = expected_misfit(Moments(mean, var), _ZERO, log_precision) - 1 - np.log(var)
        return (switch + chance * slab / 2).sum(-1)

    def slopes(self, *parents: Moments) -> Reply:
        (chance, mean, var), (log_odds, log_precision) = self.posterior, parents
        _, expected, steepness = logistic_moments(log_odds)
        _, for_precision = misfit_slopes(chance, Moments(mean, var), _ZERO, log_precision)
        return Slopes(expected - chance, steepness / 2), for_precision

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        """Units take turns, as each changes what is left for the others to explain."""
        old, (log_odds, log_precision), full = self.posterior, parents, np.zeros(self.shape)
        from_data = full + (0.0 if slopes.var is None else 2 * slopes.var)
        from_data += 0.0 if slopes.cov is None else 2 * diagonal(slopes.cov)
        from_data = np.maximum(from_data, 0)
        var = 1 / (from_data + log_precision.exp)
        prior_odds = log_odds.mean + (log_precision.mean + np.log(var)) / 2
        size = self.shape[-1]
        cov = np.zeros((size, size)) if slopes.cov is None else slopes.cov
        cov = np.broadcast_to(cov, (*self.shape, size)) if cov.size > size * size else cov
        given = np.array(
            [full + each for each in (slopes.mean, self.mean, from_data, var, prior_odds)]
        )
        chance, mean = _take_turns(
            given.reshape(5, -1, size), as_kernel_array(cov.reshape(-1, size, size))
        ).reshape(2, *self.shape)

        def step(shares: np.ndarray) -> Slab:
            pairs = zip(old, (chance, mean, var), strict=True)
            return Slab(*((1 - shares[..., None]) * a + shares[..., None] * b for a, b in pairs))

        return step

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return a draw from the prior."""
        log_odds, log_precision = parents
        is_on = random.random(self.shape) < expit(log_odds)
        return is_on * draw_normal(random, self.shape, np.zeros(()), log_precision)


@kernel
def _take_turns(given: np.ndarray, covs: np.ndarray) -> np.ndarray:
    gradients, values, from_data, variances, prior_odds = given
    result = np.empty((2, *values.shape))
    for n in range(len(values)):
        gradient, cov = gradients[n], covs[min(n, len(covs) - 1)]
        for unit in range(len(gradient)):
            var = variances[n, unit]
            mean = var * (from_data[n, unit] * values[n, unit] - gradient[unit])
            log_odds = prior_odds[n, unit] + mean * mean / (2 * var)
            odds = exp_neg(abs(log_odds))
            chance = (1.0 if log_odds > 0 else odds) / (1 + odds)
            result[0, n, unit], result[1, n, unit] = chance, mean
            change = 2 * (chance * mean - values[n, unit])
            for other in range(len(gradient)):
                gradient[other] += cov[unit, other] * change
    return result
