"""Penalties S for sparse codes, which minimise `|x - a @ D|^2 / 2 + alpha * sum(S(a))`.

For one of your own, subclass `Penalty` and give `value` and `derivative`.
"""

from dataclasses import dataclass

import numpy as np

from pauca._core.checks import require_number

__all__ = ["L1", "Cauchy", "ElasticNet", "Penalty", "Power"]

_PROX_GRID_INTERVALS = 16  # a coarse search comes first, as there may be several local minima
_PROX_BISECTIONS = 45  # they narrow two intervals to 2^-48 of the target, near float64's limit
_LEAST_CAUCHY_SCALE = 1e-300  # its reciprocal is still finite


class Penalty:
    """The base class of penalties: even functions that are 0 at 0 and never fall with |x|.

    A subclass gives `value` and `derivative`, which work on each entry of an array.

    Examples
    --------
    >>> class Logarithm(Penalty):
    ...     def value(self, x):
    ...         return np.log1p(abs(x))
    ...
    ...     def derivative(self, x):
    ...         return 1 / (1 + x)
    >>> Logarithm().prox(np.array([0.5, 3.0]), 1.0).round(2)
    array([0.  , 2.73])
    """

    def value(self, x: np.ndarray) -> np.ndarray:
        """Return the penalty on each entry.

        Parameters
        ----------
        x : array of any shape
            The codes.

        Returns
        -------
        array of the same shape
        """
        raise NotImplementedError

    def derivative(self, x: np.ndarray) -> np.ndarray:
        """Return the penalty's slope at each entry. At 0 it is the slope to the right.

        Parameters
        ----------
        x : array of any shape
            The codes. A subclass need only be right for those that are not negative.

        Returns
        -------
        array of the same shape
        """
        raise NotImplementedError

    def prox(self, target: np.ndarray, step: float | np.ndarray) -> np.ndarray:
        """Return the proximal operator: the x that minimises `(x - target)^2 / 2 + step * S(x)`.

        `Penalty` searches for it, so a closed form in a subclass is many times faster.

        Parameters
        ----------
        target : array of any shape
            The values to shrink.
        step : float or array
            The weight of the penalty, for all entries or for each.

        Returns
        -------
        array of the shape of `target`
        """
        magnitude = np.abs(target)
        shares = np.linspace(0, 1, _PROX_GRID_INTERVALS + 1)
        grid = magnitude * shares.reshape(-1, *[1] * magnitude.ndim)
        best = np.argmin((grid - magnitude) ** 2 / 2 + step * self.value(grid), axis=0)

        low = magnitude * np.maximum(best - 1, 0) / _PROX_GRID_INTERVALS
        high = magnitude * np.minimum(best + 1, _PROX_GRID_INTERVALS) / _PROX_GRID_INTERVALS
        for _ in range(_PROX_BISECTIONS):
            middle = (low + high) / 2
            rising = middle + step * self.derivative(middle) > magnitude
            low = np.where(rising, low, middle)
            high = np.where(rising, middle, high)

        gain_over_zero = low * (magnitude - low / 2) - step * self.value(low)
        return np.where(gain_over_zero > 0, np.copysign(low, target), 0.0)


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """The elastic net, `l1_ratio * |x| + (1 - l1_ratio) * x^2 / 2`.

    Atoms that are alike share the load.

    Parameters
    ----------
    l1_ratio : float
        From 0, which is ridge regression, to 1, which is the lasso.

    References
    ----------
    Zou and Hastie (2005), "Regularization and variable selection via the elastic net".

    Examples
    --------
    >>> ElasticNet(0.5).value(np.array([-2.0, 0.0, 1.0]))
    array([2.  , 0.  , 0.75])
    """

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        require_number(self.l1_ratio, "l1_ratio", 0, 1)

    def value(self, x: np.ndarray) -> np.ndarray:
        """Return the penalty on each entry of the array `x`, in the same shape."""
        return np.abs(x) * (self.l1_ratio + (1 - self.l1_ratio) * np.abs(x) / 2)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        """Return the slope at each entry of the array `x`, which at 0 is `l1_ratio`."""
        return np.copysign(self.l1_ratio, x) + (1 - self.l1_ratio) * x

    def prox(self, target: np.ndarray, step: float | np.ndarray) -> np.ndarray:
        """Return the array `target`, soft-thresholded at `step * l1_ratio` and then shrunk."""
        magnitude = np.maximum(np.abs(target) - step * self.l1_ratio, 0)
        return np.copysign(magnitude, target) / (1 + step * (1 - self.l1_ratio))


@dataclass(frozen=True, repr=False)
class L1(ElasticNet):
    """The lasso's penalty, `|x|`.

    References
    ----------
    Tibshirani (1996), "Regression shrinkage and selection via the lasso".

    Examples
    --------
    >>> L1().prox(np.array([-3.0, 0.5, 2.0]), 1.0)
    array([-2.,  0.,  1.])
    """

    def __init__(self) -> None:
        super().__init__(1.0)

    def value(self, x: np.ndarray) -> np.ndarray:
        """Return the magnitude of each entry of the array `x`."""
        return np.abs(x)

    def __repr__(self) -> str:
        return "L1()"


@dataclass(frozen=True)
class Power(Penalty):
    """The bridge penalty, `|x|^exponent`, which is sparser than the lasso and shrinks less.

    Parameters
    ----------
    exponent : float
        Strictly between 0 and 1. Towards 0, the penalty counts the non-zeros.

    Examples
    --------
    >>> Power(0.5).value(np.array([-4.0, 0.0, 9.0]))
    array([2., 0., 3.])
    """

    exponent: float = 0.5

    def __post_init__(self) -> None:
        if not 0 < self.exponent < 1:
            raise ValueError(f"exponent must lie between 0 and 1; got {self.exponent!r}")

    def value(self, x: np.ndarray) -> np.ndarray:
        """Return the penalty on each entry of the array `x`, in the same shape."""
        return np.abs(x) ** self.exponent

    def derivative(self, x: np.ndarray) -> np.ndarray:
        """Return the slope at each entry of the array `x`, which at 0 is infinite."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.copysign(self.exponent * np.abs(x) ** (self.exponent - 1), x)


@dataclass(frozen=True)
class Cauchy(Penalty):
    """The penalty of a Cauchy prior, `log(1 + (x / scale)^2)`. Codes get small, but not zero.

    Parameters
    ----------
    scale : float
        The size of code below which the penalty is nearly quadratic, in the units of the codes.

    References
    ----------
    Olshausen and Field (1996), "Emergence of simple-cell receptive field properties by learning a
    sparse code for natural images".

    Examples
    --------
    >>> Cauchy(1.0).value(np.array([0.0, 1.0, 3.0])).round(2)
    array([0.  , 0.69, 2.3 ])
    """

    scale: float = 1.0

    def __post_init__(self) -> None:
        require_number(self.scale, "scale", _LEAST_CAUCHY_SCALE)

    def value(self, x: np.ndarray) -> np.ndarray:
        """Return the penalty on each entry of the array `x`, in the same shape."""
        return np.log1p((x / self.scale) ** 2)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        """Return the slope at each entry of the array `x`, in the same shape."""
        ratio = x / self.scale
        return 2 * ratio / (1 + ratio * ratio) / self.scale
