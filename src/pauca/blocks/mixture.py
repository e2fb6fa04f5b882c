"""A finite mixture of whole sub-models, with a Dirichlet prior on its mixing proportions.

The updates are those of variational Bayes for any mixture (Bishop, 2006, section 10.2).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, softmax, xlogy

from pauca.blocks.block import ParentSlopes, WiringError
from pauca.blocks.graph import ancestors
from pauca.blocks.matrices import Values
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.term import Step, Term, Variable


class DirichletPosterior(NamedTuple):
    """This holds the concentration parameters, or pseudo-counts, of shape (clusters,)."""

    counts: np.ndarray


class Responsibilities(NamedTuple):
    """This holds each row's posterior probability of each cluster, of shape (rows, clusters)."""

    mean: np.ndarray


class LogShares(Variable):
    """The logarithms of a mixture's mixing proportions, with a Dirichlet prior and posterior.

    Parameters
    ----------
    size : int
        The number of clusters.
    prior_count : float
        The prior's concentration for each cluster. 1 is uniform over the shares.
    start : number or array of shape (size,)
        The first posterior's concentrations.

    Attributes
    ----------
    mean : array of shape (size,)
        The posterior mean of each share's logarithm.
    """

    exact = True

    def __init__(self, size: int, prior_count: float = 1.0, start: Values = 1.0) -> None:
        super().__init__((size,), [], per_row=False)
        self._prior_counts = np.full(size, prior_count)
        self.posterior = DirichletPosterior(start * np.ones(size))

    def moments(self) -> Moments:
        counts = self.posterior.counts
        return Moments(digamma(counts) - digamma(counts.sum()))

    def point_estimate(self) -> np.ndarray:
        """Return the logarithms of the shares' posterior means."""
        counts = self.posterior.counts
        return np.log(counts / counts.sum())

    def cost(self, *parents: Moments) -> np.ndarray:
        """Return the KL divergence of the posterior from the prior."""
        counts = self.posterior.counts
        normalisers = _log_normaliser(counts) - _log_normaliser(self._prior_counts)
        return normalisers + (counts - self._prior_counts) @ self.mean

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        """Return the step that adds each cluster's total responsibility to its prior count."""
        return lambda sizes: DirichletPosterior(self._prior_counts - slopes.mean)


class Mixture(Variable):
    """Each row's choice of one cluster. Pass this to `Model` in place of the observations.

    The sub-models are the blocks behind `observations` that were given `clusters=`; all others
    are common to the clusters.

    Parameters
    ----------
    *observations : blocks
        The likelihoods, of shape (clusters, rows, columns) where the clusters differ.
    start : array of shape (rows, clusters), optional
        The first responsibilities. By default they are random.
    log_shares : LogShares, optional
        The mixing proportions. By default they have a uniform prior.

    Attributes
    ----------
    mean : array of shape (rows, clusters)
        The responsibilities: each row's posterior probability of each cluster.

    Examples
    --------
    >>> import numpy as np
    >>> from pauca.blocks import Gaussian, Mixture, Model, Normal
    >>> centres = Gaussian(1, log_precision=-5, clusters=2)
    >>> mixture = Mixture(Normal([[-6.1], [-5.9], [6.0]], centres, 0))
    >>> model = Model(mixture, random_state=0).fit()
    >>> np.sort(mixture.mean.sum(axis=0)).round()
    array([1., 2.])
    """

    exact = True

    def __init__(
        self,
        *observations: Term,
        start: ArrayLike | None = None,
        log_shares: LogShares | None = None,
    ) -> None:
        gated = [
            block
            for block in ancestors(observations)
            if isinstance(block, Term) and block.per_row and len(block.shape) == 3
        ]
        shapes = {block.shape[:2] for block in gated}
        if len(shapes) != 1:
            raise WiringError("A Mixture needs blocks behind it that all have the same clusters=")
        n_clusters, n_rows = shapes.pop()
        super().__init__((n_rows, n_clusters), [log_shares or LogShares(n_clusters)], per_row=True)
        self.check()

        self.members = [*observations, self]
        for block in gated:
            block.gate = self

        self._needs_start = start is None
        first = 1 / n_clusters if start is None else start
        self.posterior = Responsibilities(np.full(self.shape, first, np.float64))

    def initialise(self, random: np.random.RandomState) -> None:
        if self._needs_start:
            n_rows, n_clusters = self.shape
            self.posterior = Responsibilities(random.dirichlet(np.ones(n_clusters), n_rows))
            self._needs_start = False

    def moments(self) -> Moments:
        return Moments(self.posterior.mean)

    def cost(self, *parents: Moments) -> np.ndarray:
        """Return each row's expected KL divergence from the mixing proportions."""
        return xlogy(self.mean, self.mean).sum(-1) - self.mean @ parents[0].mean

    def slopes(self, *parents: Moments) -> ParentSlopes:
        return [Slopes(mean=-self.mean)]

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        """Return the E-step, for slopes that are each row's cost in each cluster."""
        return lambda sizes: Responsibilities(softmax(parents[0].mean - slopes.mean, -1))

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return each row's cluster as a one-hot row, of shape (rows, clusters)."""
        n_rows, n_clusters = self.shape
        clusters = random.choice(n_clusters, n_rows, p=np.exp(parents[0]))
        return np.eye(n_clusters)[clusters]


def _log_normaliser(counts: np.ndarray) -> float:
    """Return the logarithm of the constant factor in a Dirichlet density."""
    return gammaln(counts.sum()) - gammaln(counts).sum()
