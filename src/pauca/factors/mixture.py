"""`FactorMixture`: clusters, each with factors of its own."""

from numbers import Integral

import numpy as np

from pauca._core.checks import RandomStateLike, require_number
from pauca.factors.base import FactorModel
from pauca.factors.complete_rows import FactorPosterior
from pauca.factors.network import Network
from pauca.factors.search.mixture import fit_mixture
from pauca.streams.applying import streamable
from pauca.tables.cells import TableLike
from pauca.tables.describing import Declarations
from pauca.tables.encoded import EncodedTable


class FactorMixture(FactorModel):
    """A mixture of factor analysers, for data that fall into clusters.

    Each row comes from one cluster `c`, as `x = A_c s + b_c + noise`.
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
    n_clusters_ : int
    n_components_ : int
    noise_variance_ : array of shape (outputs,)
        In the data's units, or on the scale of a discrete column's logits.
    column_types_ : dict
        The type of each column.
    cost_ : float
        The negative ELBO in nats, so the evidence is at least `exp(-cost_)`. It compares between
        models that have the same column types.
    cost_history_ : array of shape (n_iter_,)
    n_iter_ : int
        The number of sweeps once the sizes were chosen.
    converged_ : bool

    See Also
    --------
    FactorAnalysis : The model of a single cluster.

    References
    ----------
    Ghahramani and Beal (2000), Variational inference for Bayesian mixtures of factor analysers.

    Examples
    --------
    >>> import numpy as np, pauca
    >>> X = np.random.default_rng(0).standard_normal((200, 4))
    >>> X[:50] += 8
    >>> model = pauca.FactorMixture(1, n_clusters=2, random_state=0).fit(X)
    >>> np.sort(model.weights_).round(2)
    array([0.25, 0.75])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_clusters: int | None = None,
        columns: Declarations | None = None,
        tol: float = 1e-5,
        max_iter: int = 2000,
        random_state: RandomStateLike = None,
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
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return each row's probability of coming from each cluster.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes

        Returns
        -------
        An array of shape (rows, clusters).
        """
        return self._map_factors(self._encoded(X), lambda posterior: posterior.responsibilities)

    @streamable
    def predict(self, X: TableLike) -> np.ndarray:
        """Return each row's likeliest cluster.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes

        Returns
        -------
        An array of shape (rows,).
        """
        return self.predict_proba(X).argmax(axis=1)

    def _search(self, table: EncodedTable, random: np.random.RandomState) -> Network:
        if self.n_clusters is not None:
            require_number(self.n_clusters, "n_clusters", 1, kind=Integral)
        return fit_mixture(table.merged(), self.n_components, self.n_clusters, random)

    def _set_attributes(
        self, network: Network, table: EncodedTable, random: np.random.RandomState
    ) -> None:
        counts = self._weights.posteriors["shares"].mean
        self.n_clusters_ = len(counts)
        self.weights_ = counts / counts.sum()

        weights = network.weights() * self._encoder.scales[:, None]
        self.components_ = weights[..., :-1].mT
        self.means_ = weights[..., -1] + self._encoder.centres

    def _shown_factors(self, posterior: FactorPosterior) -> tuple[np.ndarray, np.ndarray]:
        mean, covariance, responsibilities, _ = posterior
        likeliest = responsibilities.argmax(axis=1), np.arange(len(responsibilities))
        return mean[likeliest], np.broadcast_to(covariance, mean.shape + mean.shape[-1:])[likeliest]
