"""The likelihoods, whose cost is minus the expected log-probability of the data.

In every observation NaN is missing, and `weight` counts repeats of the same cause. A missing cell
gets the weight zero, which marginalises it exactly if the data are missing at random.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from pauca._core.checks import as_matrix, require_finite
from pauca._core.summaries import has_gaps, without_gaps
from pauca.blocks.block import BlockLike, ParentSlopes, as_block, common_shape
from pauca.blocks.logistic import logistic_moments, tilted_bound
from pauca.blocks.matrices import Values, plus_diagonal, row_sums
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.normal_density import (
    draw_normal,
    expected_deviance,
    normal_slopes,
    require_log_precision,
)
from pauca.blocks.term import Term


class Observation(Term):
    """The base class of likelihoods. A subclass gives `cost` and `slopes`.

    Parameters
    ----------
    data : array of shape (rows, columns)
        NaN is missing.
    weight : number or array
        How many times each cell counts. It must broadcast to the data.
    *parents : blocks, numbers or arrays
        The parameters of the likelihood, which broadcast to the data and may add clusters.

    Attributes
    ----------
    data : array of shape (rows, columns)
        The data, with zeros where they are missing.
    weight : array
        The weights, which are zero there too.
    """

    def __init__(self, data: ArrayLike, weight: ArrayLike, *parents: BlockLike) -> None:
        if np.ndim(data) == 1:
            raise ValueError(
                "data must have shape (rows, columns); give one column as data[:, None]"
            )
        data = as_matrix(data, "data").astype(np.float64)
        weight = np.asarray(weight, np.float64)
        blocks = list(map(as_block, parents))
        if common_shape(self, data.shape, weight.shape) != data.shape:
            raise ValueError("weight must broadcast to the data; give one a row as weight[:, None]")
        shape = common_shape(self, data.shape, *(block.shape for block in blocks))
        super().__init__(shape[:-2] + data.shape, blocks, per_row=True)

        is_invalid = ~(np.isfinite(weight) & (weight >= 0))
        if is_invalid.any() and (is_invalid & ~np.isnan(data)).any():
            raise ValueError("An observation's weight must be finite, and not negative")
        if has_gaps(data).any():
            data, observed = without_gaps(data)
            weight = np.multiply(observed, np.where(is_invalid, 0, weight), out=observed)
            require_finite(data, "data")

        self.data: np.ndarray = data
        self.weight: np.ndarray = weight
        self.check()

    def require_proportions(self) -> None:
        """Raise a `ValueError` unless the data lie between 0 and 1."""
        if not ((self.data >= 0) & (self.data <= 1)).all():
            raise ValueError(f"The data of {self} must lie between 0 and 1")


class Normal(Observation):
    """The Gaussian likelihood, data ~ N(mean, exp(-log_precision)).

    Parameters
    ----------
    data : array of shape (rows, columns)
        NaN is missing. For repeats, give their mean.
    mean, log_precision : blocks, numbers or arrays
        They broadcast to the data.
    weight : number or array
        The number of repeats in each cell.
    variance : number or array
        The variance of the repeats about their mean, with the divisor `weight`.
    """

    exact = True

    def __init__(
        self,
        data: ArrayLike,
        mean: BlockLike,
        log_precision: BlockLike,
        *,
        weight: ArrayLike = 1.0,
        variance: Values = 0.0,
    ) -> None:
        super().__init__(data, weight, mean, log_precision)
        if np.ndim(variance):
            variance = np.where(self.weight > 0, variance, 0.0)
        if not np.all(np.isfinite(variance) & (variance >= 0)):
            raise ValueError("An observation's variance must be finite, and not negative")
        self._value = Moments(np.broadcast_to(self.data, self.shape), variance)
        self._row_counts = np.broadcast_to(self.weight, self.data.shape).sum(-1)

    def check(self) -> None:
        super().check()
        require_log_precision(self, self.parents[1])

    def cost(self, *parents: Moments) -> np.ndarray:
        weights = np.broadcast_to(self.weight, self.data.shape)
        deviance = np.einsum("...i,...i->...", expected_deviance(self._value, *parents), weights)
        return 0.5 * (deviance + np.log(2 * np.pi) * self._row_counts)

    def slopes(self, *parents: Moments) -> ParentSlopes:
        return normal_slopes(self.weight, self._value, *parents)

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return one new value for each cell, whatever its weight."""
        return draw_normal(random, self.shape, *parents)


class Binary(Observation):
    """The Bernoulli or binomial likelihood, with P(data = 1) = sigmoid(logit).

    The logit is taken as Gaussian, and the expectation over it is found by Gauss-Hermite
    quadrature. The cost leaves out the binomial coefficient.

    Parameters
    ----------
    data : array of shape (rows, columns)
        Zeros and ones, or for repeats the share of ones. NaN is missing.
    logit : block, number or array
        The log-odds, which broadcast to the data.
    weight : number or array
        The number of trials in each cell.

    Examples
    --------
    >>> from scipy.special import expit
    >>> from pauca.blocks import Binary, Gaussian, Model
    >>> logit = Gaussian(1)
    >>> model = Model(Binary([[0.8]], logit, weight=1000)).fit()
    >>> expit(logit.mean).round(2)
    array([0.8])
    """

    def __init__(self, data: ArrayLike, logit: BlockLike, *, weight: ArrayLike = 1.0) -> None:
        super().__init__(data, weight, logit)
        self.require_proportions()
        self._trials = np.asarray(weight, np.float64)  # unlike `weight`, it covers missing cells

    def cost(self, *parents: Moments) -> np.ndarray:
        softplus, _, _ = self.cached(logistic_moments, *parents)
        return row_sums(self.weight * (softplus - self.data * parents[0].mean))

    def slopes(self, *parents: Moments) -> ParentSlopes:
        _, probability, sigmoid_derivative = self.cached(logistic_moments, *parents)
        by_mean = self.weight * (probability - self.data)
        by_var = self.weight * sigmoid_derivative / 2
        return [Slopes(by_mean, by_var)]

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return each cell's share of ones in its whole trials, or 0 if it has none."""
        has_trials = np.isfinite(self._trials) & (self._trials >= 1)
        trials = np.where(has_trials, self._trials, 0).astype(np.int64)
        ones = random.binomial(trials, expit(parents[0]), self.shape)
        return ones / np.maximum(trials, 1)


class Softmax(Observation):
    """The categorical or multinomial likelihood, with P(class k) = softmax(logits)[k].

    The cost is the tilted bound (Knowles and Minka, 2011) on the expectation over Gaussian logits,
    with their covariance.

    Parameters
    ----------
    data : array of shape (rows, classes)
        Each row is one-hot, or for repeats holds the classes' shares. A row with NaN is missing.
    logits : block of shape (rows, classes) or (classes,)
        A `Linear` here needs `joint=True`.
    weight : number or array of shape (rows,)
        The number of repeats in each row.
    """

    max_step = 0.7  # classes compete, so weights that each take a full step overshoot

    def __init__(self, data: ArrayLike, logits: BlockLike, *, weight: ArrayLike = 1.0) -> None:
        super().__init__(data, np.asarray(weight)[..., None], logits)
        self.require_proportions()
        self.weight = np.broadcast_to(self.weight, self.data.shape).min(-1)
        if not np.allclose(self.data.sum(-1)[self.weight > 0], 1):
            raise ValueError(f"Each row of the data of {self} must add up to 1, or be NaN")

    def check(self) -> None:
        super().check()
        self.require_uncorrelated(self.parents[0])

    def cost(self, *parents: Moments) -> np.ndarray:
        bound, _ = self.cached(tilted_bound, *parents)
        return self.weight * (bound - row_sums(self.data * parents[0].mean))

    def slopes(self, *parents: Moments) -> ParentSlopes:
        _, probabilities = self.cached(tilted_bound, *parents)
        outer = -probabilities[..., :, None] * probabilities[..., None, :]
        hessian = plus_diagonal(outer, probabilities)
        return [Slopes(mean=probabilities - self.data, cov=hessian / 2).weighted(self.weight)]

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return one-hot rows, drawn by the Gumbel-max trick."""
        classes = (parents[0] + random.gumbel(size=self.shape)).argmax(axis=-1)
        one_hot = np.zeros(self.shape)
        np.put_along_axis(one_hot, classes[..., None], 1.0, axis=-1)
        return one_hot
