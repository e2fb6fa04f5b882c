"""New rows that are complete and Gaussian, under a linear model or a mixture of them.

Such rows share their posterior covariance. Their means are affine in the cells and their costs
quadratic, so what the engine finds for a row of zeros gives all the others.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from pauca.blocks.matrices import row_dots
from pauca.factors.network import Network


class Posterior(NamedTuple):
    """Of some rows. A mixture's `mean` and `cov` have an axis for its clusters in front."""

    mean: np.ndarray
    cov: np.ndarray
    chances: Any  # of the clusters, if there are any
    costs: Callable[[], np.ndarray]

    @classmethod
    def of(cls, network: Network) -> "Posterior":
        factors = network.variables["factors"].moments()
        chances = network.variables["clusters"].mean if network.n_clusters else None
        return cls(factors.mean, factors.cov, chances, network.model.row_costs)


class CompleteRows:
    def __init__(self, at_zero: Network) -> None:
        """`at_zero` holds the posterior of one row of zeros."""
        (group,), factors, model = at_zero.table.groups, at_zero.variables["factors"], at_zero.model
        self._outputs, self._precisions = group.outputs, 1 / at_zero.noise()[group.outputs]
        self._mean, self._cov, precision = factors.posterior[:3]
        weights = at_zero.read_outs[0].mean * self._precisions[:, None]
        self._to_mean = weights[..., :-1] @ self._cov[..., 0, :, :]
        self._precision, self._bias = precision[..., 0, :, :], weights[..., -1:]
        if at_zero.n_clusters:
            clusters, shares = (at_zero.variables[name] for name in ("clusters", "shares"))
            cost = (model.slopes(clusters).mean - shares.mean).T
        else:
            cost = model.row_costs()
        self._zero_cost = self._explained(self._mean) + cost

    def posterior(self, values: np.ndarray) -> Posterior:
        cells = values[:, self._outputs]
        mean = cells @ self._to_mean
        mean += self._mean

        def costs() -> np.ndarray:
            misfit = (cells * cells) @ (self._precisions / 2) - (cells @ self._bias)[..., 0]
            return self._zero_cost + misfit - self._explained(mean)

        if mean.ndim == 2:
            return Posterior(mean, self._cov, None, costs)
        by_cluster = costs()
        chances = softmax(-by_cluster, axis=0)
        return Posterior(
            mean, self._cov, chances.T, lambda: by_cluster.min(axis=0) + np.log(chances.max(axis=0))
        )

    def _explained(self, mean: np.ndarray) -> np.ndarray:
        return row_dots(mean @ self._precision, mean) / 2
