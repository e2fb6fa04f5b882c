"""`FactorMixture`: clusters, each with factors of its own."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from pauca._core.checks import require_number
from pauca.factors.base import FactorModel
from pauca.factors.complete_rows import Posterior
from pauca.factors.network import Network
from pauca.factors.search.mixture import fit_mixture
from pauca.factors.table import Table
from pauca.streams.applying import streamable


class FactorMixture(FactorModel):
    """Each row comes from one cluster c, as x = A_c s + b_c + noise.

    `transform` gives a row's factors in its likeliest cluster. The clusters share each column's
    noise level, and each may leave some of its factors unused.

    Parameters
    ----------
    n_components : int, optional
        The number of factors in a cluster. By default the evidence chooses it.
    n_clusters : int, optional
        By default the evidence chooses it, from 1 to 32.
    columns, tol, max_iter, random_state, n_jobs
        As for `FactorAnalysis`, except that the fit is random.

    Attributes
    ----------
    weights_ : array of shape (clusters,)
        The clusters' shares of the rows.
    means_ : array of shape (clusters, outputs)
    components_ : array of shape (clusters, factors, outputs)
        b and A, in the data's units or in logits.
    n_components_, n_clusters_, noise_variance_, column_types_, n_iter_, converged_
    cost_, cost_history_
        In nats, and comparable with those of the other models for the same column types.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_clusters: int | None = None,
        columns: Mapping[Any, Any] | None = None,
        tol: float = 1e-5,
        max_iter: int = 2000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_clusters = n_clusters
        self.columns = columns
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    @streamable
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of coming from each cluster."""
        return self._for_posteriors(self._table(X), lambda posterior: posterior.chances)

    @streamable
    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest cluster."""
        return self.predict_proba(X).argmax(axis=1)

    def _search(self, table: Table, random: np.random.RandomState) -> Network:
        if self.n_clusters is not None:
            require_number(self.n_clusters, "n_clusters", 1, kind=Integral)
        return fit_mixture(table.merged(), self.n_components, self.n_clusters, random)

    def _describe(self, network: Network, table: Table, random: np.random.RandomState) -> None:
        counts, weights = (
            self._fitted.means["shares"],
            network.weights() * self._layout.scales[:, None],
        )
        self.n_clusters_, self.weights_ = len(counts), counts / counts.sum()
        self.components_, self.means_ = (
            weights[..., :-1].mT,
            weights[..., -1] + self._layout.centres,
        )

    def _factors(self, posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
        mean, cov, chances, _ = posterior
        chosen = chances.argmax(axis=1), np.arange(len(chances))
        return mean[chosen], np.broadcast_to(cov, mean.shape + mean.shape[-1:])[chosen]
