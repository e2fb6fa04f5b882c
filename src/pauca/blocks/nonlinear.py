"""Nonlinearities whose moments, for a Gaussian input, have closed forms.

The formulas are in Frey and Hinton (1999), and in Raiko, Valpola, Harva and Karhunen (2007).
"""

import numpy as np
from scipy.special import ndtr

from pauca.blocks.block import Function, ParentSlopes, WiringError
from pauca.blocks.gaussian import Gaussian
from pauca.blocks.matrices import diagonal
from pauca.blocks.messages import Moments, Slopes

_MIN_VARIANCE = 1e-200  # so that a known input can be divided by its sd, and the ratio squared

Expectation = tuple[np.ndarray, np.ndarray, np.ndarray]
"""An expectation over a Gaussian, and its derivatives by that Gaussian's mean and variance."""


class Nonlinearity(Function):
    """The base class of functions f(x) that act unit by unit. A subclass gives only `power`.

    Parameters
    ----------
    x : Gaussian
        The output has its shape.
    """

    def __init__(self, x: Gaussian) -> None:
        super().__init__(x)

    def power(self, k: int, mean: np.ndarray, var: np.ndarray) -> Expectation:
        """Return E[f(x)^k] for k = 1 or 2, and its derivatives by the mean and variance of x."""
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
        (x,) = parents
        first, _, _ = self.power(1, x.mean, x.var)
        second, _, _ = self.power(2, x.mean, x.var)
        return Moments(first, np.maximum(second - first**2, 0))

    def backward(self, slopes: Slopes, *parents: Moments) -> ParentSlopes:
        (x,) = parents
        first, first_by_mean, first_by_var = self.power(1, x.mean, x.var)
        _, second_by_mean, second_by_var = self.power(2, x.mean, x.var)

        by_second = 0.0 if slopes.var is None else slopes.var
        if slopes.cov is not None:
            by_second = by_second + diagonal(slopes.cov)
        by_first = slopes.mean - 2 * by_second * first
        by_mean = by_first * first_by_mean + by_second * second_by_mean
        by_var = by_first * first_by_var + by_second * second_by_var
        if slopes.cov is None:
            return [Slopes(by_mean, by_var)]

        # The Gauss-Newton part of the curvature, which is never negative, goes as a matrix.
        by_cov = slopes.cov * first_by_mean[..., :, None] * first_by_mean[..., None, :]
        return [Slopes(by_mean, by_var - diagonal(by_cov), by_cov)]


class Bump(Nonlinearity):
    """The Gaussian nonlinearity exp(-x^2), unit by unit.

    Parameters
    ----------
    x : Gaussian
        The output has its shape.
    """

    def power(self, k: int, mean: np.ndarray, var: np.ndarray) -> Expectation:
        rate = k / (1 + 2 * k * var)
        value = np.exp(-rate * mean**2) * np.sqrt(rate / k)
        return value, -2 * rate * mean * value, (2 * (rate * mean) ** 2 - rate) * value


class Rectifier(Nonlinearity):
    """The rectified linear function max(x, 0), or ReLU, unit by unit.

    Parameters
    ----------
    x : Gaussian
        The output has its shape.
    """

    def power(self, k: int, mean: np.ndarray, var: np.ndarray) -> Expectation:
        sd = np.sqrt(np.maximum(var, _MIN_VARIANCE))
        z = mean / sd
        cdf = ndtr(z)
        pdf = np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)
        first = mean * cdf + sd * pdf
        if k == 1:
            return first, cdf, pdf / (2 * sd)
        return mean * first + var * cdf, 2 * first, cdf
