"""Nonlinearities whose moments, for a Gaussian input, have closed forms."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from pauca.blocks.block import Function, Reply, WiringError
from pauca.blocks.gaussian import Gaussian
from pauca.blocks.matrices import diagonal
from pauca.blocks.messages import Moments, Slopes


class Nonlinearity(Function):
    """f(x), unit by unit. A subclass gives only `power`."""

    def __init__(self, x: Gaussian) -> None:
        super().__init__(x)

    def power(
        self, k: int, mean: np.ndarray, var: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The expectation of f^k for k = 1 or 2, and its derivatives by the mean and variance."""
        raise NotImplementedError

    @property
    def correlated(self) -> bool:
        return self.parents[0].joint and self.shape[-1] > 1

    def check(self) -> None:
        if not isinstance(self.parents[0], Gaussian):
            raise WiringError(
                f"{type(self).__name__} needs a Gaussian variable, but got {self.parents[0]}. "
                "Make that the mean of a Gaussian, and pass the Gaussian."
            )

    def forward(self, *parents: Moments) -> Moments:
        first, second = (self.power(k, parents[0].mean, parents[0].var)[0] for k in (1, 2))
        return Moments(first, np.maximum(second - first**2, 0))

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        first, second = (self.power(k, parents[0].mean, parents[0].var) for k in (1, 2))
        by_second = 0.0 if slopes.var is None else slopes.var
        if slopes.cov is not None:
            by_second = by_second + diagonal(slopes.cov)
        by_first = slopes.mean - 2 * by_second * first[0]
        by_mean, by_var = (by_first * first[i] + by_second * second[i] for i in (1, 2))
        if slopes.cov is None:
            return [Slopes(by_mean, by_var)]
        # The Gauss-Newton part of the curvature, which is never negative, goes as a matrix.
        by_cov = slopes.cov * first[1][..., :, None] * first[1][..., None, :]
        return [Slopes(by_mean, by_var - diagonal(by_cov), by_cov)]


class Bump(Nonlinearity):
    """exp(-x^2)."""

    def power(
        self, k: int, mean: np.ndarray, var: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rate = k / (1 + 2 * k * var)
        value = np.exp(-rate * mean**2) * np.sqrt(rate / k)
        return value, -2 * rate * mean * value, (2 * (rate * mean) ** 2 - rate) * value


class Rectifier(Nonlinearity):
    """max(x, 0)."""

    def power(
        self, k: int, mean: np.ndarray, var: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sd = np.sqrt(np.maximum(var, 1e-200))
        chance, density = ndtr(mean / sd), np.exp(-0.5 * (mean / sd) ** 2) / np.sqrt(2 * np.pi)
        first = mean * chance + sd * density
        if k == 1:
            return first, chance, density / (2 * sd)
        return mean * first + var * chance, 2 * first, chance
