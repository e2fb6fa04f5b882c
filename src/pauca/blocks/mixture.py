"""A choice, for each row, among whole sub-models."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, softmax, xlogy

from pauca.blocks.block import Reply, Step, Term, Variable, WiringError
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.model import ancestors


class Counts(NamedTuple):
    counts: np.ndarray


class Chances(NamedTuple):
    mean: np.ndarray


class LogShares(Variable):
    """The logarithms of shares that add up to 1, with a Dirichlet prior and posterior."""

    exact = True

    def __init__(self, size: int, prior_count: float = 1.0, start: Any = 1.0) -> None:
        super().__init__((size,), [], per_row=False)
        self._prior = np.full(size, prior_count)
        self.posterior = Counts(start * np.ones(size))

    def moments(self) -> Moments:
        counts = self.posterior.counts
        return Moments(digamma(counts) - digamma(counts.sum()))

    def point_estimate(self) -> np.ndarray:
        """Return the logarithms of the shares' posterior means."""
        counts = self.posterior.counts
        return np.log(counts / counts.sum())

    def cost(self, *parents: Moments) -> np.ndarray:
        counts = self.posterior.counts
        normalisers = [gammaln(each.sum()) - gammaln(each).sum() for each in (counts, self._prior)]
        return normalisers[0] - normalisers[1] + (counts - self._prior) @ self.mean

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        return lambda shares: Counts(self._prior - slopes.mean)


class Mixture(Variable):
    """Each row comes from one cluster. Pass this to `Model` in place of the observations.

    The sub-models are the blocks behind `observations` that were given `clusters=`; all others
    are common to the clusters. `mean` holds the responsibilities, of shape (rows, clusters),
    which `start` sets at first. By default they start at random.
    """

    exact = True

    def __init__(
        self, *observations: Term, start: Any = None, log_shares: LogShares | None = None
    ) -> None:
        gated = [
            b
            for b in ancestors(observations)
            if isinstance(b, Term) and b.per_row and len(b.shape) == 3
        ]
        shapes = {block.shape[:2] for block in gated}
        if len(shapes) != 1:
            raise WiringError("A Mixture needs blocks behind it that all have the same clusters=")
        ((n_clusters, n_rows),) = shapes
        super().__init__((n_rows, n_clusters), [log_shares or LogShares(n_clusters)], per_row=True)
        self.check()
        self.members = [*observations, self]
        for block in gated:
            block.gate = self
        self._needs_start = start is None
        self.posterior = Chances(
            np.full(self.shape, 1 / n_clusters if start is None else start, np.float64)
        )

    def begin(self, random: np.random.RandomState) -> None:
        if self._needs_start:
            self.posterior = Chances(random.dirichlet(np.ones(self.shape[1]), self.shape[0]))
            self._needs_start = False

    def moments(self) -> Moments:
        return Moments(self.posterior.mean)

    def cost(self, *parents: Moments) -> np.ndarray:
        return xlogy(self.mean, self.mean).sum(-1) - self.mean @ parents[0].mean

    def slopes(self, *parents: Moments) -> Reply:
        return [Slopes(mean=-self.mean)]

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        return lambda shares: Chances(softmax(parents[0].mean - slopes.mean, -1))

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return each row's cluster as a one-hot row, of shape (rows, clusters)."""
        n_rows, n_clusters = self.shape
        clusters = random.choice(n_clusters, n_rows, p=np.exp(parents[0]))
        return np.eye(n_clusters)[clusters]
