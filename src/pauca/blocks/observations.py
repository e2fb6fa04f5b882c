"""Data. In every observation NaN is missing, and `weight` counts repeats of the same cause."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from pauca._core.checks import as_matrix, require_finite
from pauca._core.summaries import has_gaps, without_gaps
from pauca.blocks.block import Reply, Term, as_block, broadcast
from pauca.blocks.gaussian import draw_normal, expected_misfit, misfit_slopes, require_exp
from pauca.blocks.logistic import logistic_moments, tilted_bound
from pauca.blocks.matrices import plus_diagonal, row_sums
from pauca.blocks.messages import Moments, Slopes


class Observation(Term):
    """Holds `data` with zeros where it is missing, and a `weight` that is zero there too."""

    def __init__(self, data: ArrayLike, weight: Any, *parents: Any) -> None:
        if np.ndim(data) == 1:
            raise ValueError(
                "data must have shape (rows, columns); give one column as data[:, None]"
            )
        data, weight = as_matrix(data, "data").astype(np.float64), np.asarray(weight, np.float64)
        blocks = list(map(as_block, parents))
        if broadcast(self, data.shape, weight.shape) != data.shape:
            raise ValueError("weight must broadcast to the data; give one a row as weight[:, None]")
        shape = broadcast(self, data.shape, *(block.shape for block in blocks))
        super().__init__(shape[:-2] + data.shape, blocks, per_row=True)
        is_bad = ~(np.isfinite(weight) & (weight >= 0))
        if is_bad.any() and (is_bad & ~np.isnan(data)).any():
            raise ValueError("An observation's weight must be finite, and not negative")
        if has_gaps(data).any():
            data, known = without_gaps(data)
            weight = np.multiply(known, np.where(is_bad, 0, weight), out=known)
            require_finite(data, "data")
        self.data, self.weight = data, weight
        self.check()

    def require_shares(self) -> None:
        if not ((self.data >= 0) & (self.data <= 1)).all():
            raise ValueError(f"The data of {self} must lie between 0 and 1")


class Normal(Observation):
    """data ~ N(mean, exp(-log_precision)).

    For repeats, give their mean as `data`, their number as `weight`, and their `variance`.
    """

    exact = True

    def __init__(
        self,
        data: ArrayLike,
        mean: Any,
        log_precision: Any,
        *,
        weight: Any = 1.0,
        variance: Any = 0.0,
    ) -> None:
        super().__init__(data, weight, mean, log_precision)
        variance = np.where(self.weight > 0, variance, 0.0) if np.ndim(variance) else variance
        if not np.all(np.isfinite(variance) & (variance >= 0)):
            raise ValueError("An observation's variance must be finite, and not negative")
        self._value = Moments(np.broadcast_to(self.data, self.shape), variance)
        self._count = np.broadcast_to(self.weight, self.data.shape).sum(-1)

    def check(self) -> None:
        super().check()
        require_exp(self, self.parents[1])

    def cost(self, *parents: Moments) -> np.ndarray:
        misfit = expected_misfit(self._value, *parents)
        misfit = np.einsum("...i,...i->...", misfit, np.broadcast_to(self.weight, self.data.shape))
        return 0.5 * (misfit + np.log(2 * np.pi) * self._count)

    def slopes(self, *parents: Moments) -> Reply:
        return misfit_slopes(self.weight, self._value, *parents)

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return one new value for each cell, whatever its weight."""
        return draw_normal(random, self.shape, *parents)


class Binary(Observation):
    """P(data = 1) = sigmoid(logit). For repeats, give the share of ones, and their number.

    The logit is taken as Gaussian, and the expectation over it is found by quadrature.
    """

    def __init__(self, data: ArrayLike, logit: Any, *, weight: Any = 1.0) -> None:
        super().__init__(data, weight, logit)
        self.require_shares()
        self._trials = np.asarray(weight, np.float64)  # unlike `weight`, it covers missing cells

    def cost(self, *parents: Moments) -> np.ndarray:
        softplus, _, _ = self.recall(logistic_moments, *parents)
        return row_sums(self.weight * (softplus - self.data * parents[0].mean))

    def slopes(self, *parents: Moments) -> Reply:
        _, chance, steepness = self.recall(logistic_moments, *parents)
        return [Slopes(mean=self.weight * (chance - self.data), var=self.weight * steepness / 2)]

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return each cell's share of ones in its whole trials, or 0 if it has none."""
        has_trials = np.isfinite(self._trials) & (self._trials >= 1)
        trials = np.where(has_trials, self._trials, 0).astype(np.int64)
        ones = random.binomial(trials, expit(parents[0]), self.shape)
        return ones / np.maximum(trials, 1)


class Softmax(Observation):
    """P(class k) = softmax(logits)[k]. Each row of `data` is one-hot, or holds shares.

    `weight` has one number a row. The cost is the tilted bound (Knowles and Minka, 2011) on the
    expectation over Gaussian logits, with their covariance.
    """

    boldest_step = 0.7  # classes compete, so weights that each take a full step overshoot

    def __init__(self, data: ArrayLike, logits: Any, *, weight: Any = 1.0) -> None:
        super().__init__(data, np.asarray(weight)[..., None], logits)
        self.require_shares()
        self.weight = np.broadcast_to(self.weight, self.data.shape).min(-1)
        if not np.allclose(self.data.sum(-1)[self.weight > 0], 1):
            raise ValueError(f"Each row of the data of {self} must add up to 1, or be NaN")

    def check(self) -> None:
        super().check()
        self.require_uncorrelated(self.parents[0])

    def cost(self, *parents: Moments) -> np.ndarray:
        bound, _ = self.recall(tilted_bound, *parents)
        return self.weight * (bound - row_sums(self.data * parents[0].mean))

    def slopes(self, *parents: Moments) -> Reply:
        _, chances = self.recall(tilted_bound, *parents)
        spread = plus_diagonal(-chances[..., :, None] * chances[..., None, :], chances)
        return [Slopes(mean=chances - self.data, cov=spread / 2).weighted(self.weight)]

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return one-hot rows, drawn by the Gumbel-max trick."""
        classes = (parents[0] + random.gumbel(size=self.shape)).argmax(axis=-1)
        return np.eye(self.shape[-1])[classes]
