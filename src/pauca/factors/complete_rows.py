"""New rows that are complete and Gaussian, under a linear model or a mixture of them.

Such rows share their posterior covariance. Their means are affine in the cells and their costs
quadratic, so what the engine finds for a row of zeros gives all the others.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pauca.blocks.matrices import row_dots
from pauca.factors.network import Network


class FactorPosterior(NamedTuple):
    """The posterior of some rows' factors. In a mixture, an axis of clusters comes first."""

    mean: np.ndarray
    """Of shape (rows, factors)."""
    covariance: np.ndarray
    """Of shape (rows, factors, factors), or with one row for all."""
    responsibilities: np.ndarray
    """Of shape (rows, clusters)."""
    costs: Callable[[], np.ndarray]
    """Computes each row's cost."""

    @classmethod
    def of(cls, network: Network) -> "FactorPosterior":
        """Return the posterior that a network holds."""
        factors = network.variables["factors"].moments()
        clusters = network.named("clusters")
        responsibilities = clusters[0].mean if clusters else np.ones((network.n_rows, 1))
        return cls(factors.mean, factors.cov, responsibilities, network.model.row_costs)


class CompleteRows:
    """The closed form, given a network that holds the posterior of one row of zeros."""

    def __init__(self, at_zero: Network) -> None:
        (group,) = at_zero.table.groups
        self._outputs = group.outputs
        self._noise_precisions = 1 / at_zero.noise_variances()[group.outputs]
        self._mean, self._covariance, precision = at_zero.variables["factors"].posterior[:3]
        self._precision = precision[..., 0, :, :]

        weights = at_zero.read_outs[0].mean * self._noise_precisions[:, None]
        self._gain = weights[..., :-1] @ self._covariance[..., 0, :, :]
        self._bias = weights[..., -1:]

        if at_zero.n_clusters:
            clusters, shares = at_zero.variables["clusters"], at_zero.variables["shares"]
            cost = (at_zero.model.slopes(clusters).mean - shares.mean).T
        else:
            cost = at_zero.model.row_costs()
        self._cost_at_zero = self._explained(self._mean) + cost

    def posterior(self, values: np.ndarray) -> FactorPosterior:
        """Return the posterior of complete rows, of shape (rows, outputs)."""
        cells = values[:, self._outputs]
        mean = cells @ self._gain
        mean += self._mean

        def costs() -> np.ndarray:
            misfit = (cells * cells) @ (self._noise_precisions / 2) - (cells @ self._bias)[..., 0]
            return self._cost_at_zero + misfit - self._explained(mean)

        if mean.ndim == 2:
            return FactorPosterior(mean, self._covariance, np.ones((len(mean), 1)), costs)
        by_cluster = costs()
        responsibilities = softmax(-by_cluster, axis=0)

        def mixture_costs() -> np.ndarray:
            return by_cluster.min(axis=0) + np.log(responsibilities.max(axis=0))

        return FactorPosterior(mean, self._covariance, responsibilities.T, mixture_costs)

    def _explained(self, mean: np.ndarray) -> np.ndarray:
        return row_dots(mean @ self._precision, mean) / 2
