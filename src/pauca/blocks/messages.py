"""The messages of variational message passing: moments go forward, and slopes go backward.

A slope is the gradient of the cost with respect to a moment. For conjugate blocks these gradients
are, up to sign, the natural parameters that Winn and Bishop (2005) pass from child to parent, and
they serve other blocks too (Knowles and Minka, 2011). Throughout the package, `by_x` is the slope
with respect to x.

Arrays may be smaller than their block wherever NumPy's broadcasting would fill them out. Rows
that share a covariance therefore share its memory and its arithmetic.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from pauca.blocks.matrices import Shape, Values, diagonal, diagonal_matrices, matvec, plus_diagonal
from pauca.blocks.pairs import double_off_diagonal, packed, pair_moments, unpacked

Result = TypeVar("Result")

LazyValues = Values | Callable[[], Values]
"""Values, or a function that gives them and is called only if they are needed."""

Slope: TypeAlias = Any
"""An array, a number, or None for zero. The wiring decides which, so no checker can follow it."""

_CACHED_SHAPES = 4096  # a model meets the same few shapes in every sweep


class _CachedProperty(Generic[Result]):
    """This is `cached_property` without the lock on which Python 3.11's deadlocks two threads."""

    def __init__(self, compute: Callable[["Moments"], Result]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, owner: "Moments | None", _: object = None) -> Result:
        if owner is None:
            return self  # type: ignore[return-value]
        value = self._compute(owner)
        vars(owner)[self._compute.__name__] = value
        return value


class Moments:
    """The expectations of a block's output under the posterior, which it sends to its children.

    `var`, `cov` and `exp` may each be given as a function, which is called only when needed.

    Parameters
    ----------
    mean : array of shape (..., units)
    var : number or array of shape (..., units)
        The variances. Give these if the units are uncorrelated, and otherwise `cov`.
    cov : array of shape (..., units, units), optional
        The covariances between the units.
    exp : array of shape (..., units), optional
        The mean of the exponential, which a log-precision must have.
    pairs : array of shape (..., units (units + 1) / 2), optional
        The lower triangle of the second moments. By default it follows from the rest.

    Attributes
    ----------
    mean, var, cov, exp, pairs : arrays
        As above. Any that can be derived from the others is, when it is first read.
    second : array of shape (..., units, units)
        The mean of the output times its transpose.
    """

    def __init__(
        self,
        mean: np.ndarray,
        var: LazyValues = 0.0,
        cov: LazyValues | None = None,
        exp: LazyValues | None = None,
        pairs: np.ndarray | None = None,
    ) -> None:
        self.mean = mean
        self.uncorrelated = cov is None
        self._var = var
        self._cov = cov
        self._exp = exp
        self._pairs = pairs

    @property
    def has_one_cov(self) -> bool:
        """Say whether all rows share one covariance matrix, and so need no `pairs` of their own."""
        return self._pairs is None and not self.uncorrelated and self.cov.shape[-3] == 1

    @_CachedProperty
    def var(self) -> np.ndarray:
        """Return the variances, which broadcast against `mean`."""
        return _evaluate(self._var) if self._cov is None else diagonal(self.cov)

    @_CachedProperty
    def cov(self) -> np.ndarray:
        """Return the covariance matrices, with one axis more than `mean`."""
        if self._cov is None:
            var = np.array(self.var, copy=None, ndmin=self.mean.ndim)
            return diagonal_matrices(var, self.mean.shape[-1])
        return np.array(_evaluate(self._cov), copy=None, ndmin=self.mean.ndim + 1)

    @_CachedProperty
    def exp(self) -> np.ndarray:
        """Return the mean of the exponential of each unit."""
        return _evaluate(self._exp)

    @_CachedProperty
    def second(self) -> np.ndarray:
        """Return the mean of the output times its transpose."""
        return self.cov + self.mean[..., :, None] * self.mean[..., None, :]

    @_CachedProperty
    def pairs(self) -> np.ndarray:
        """Return the lower triangle of `second`."""
        return pair_moments(self.mean, self.cov) if self._pairs is None else self._pairs


def _evaluate(lazy: LazyValues | None) -> np.ndarray:
    """Return the values. A plain number passes for an array, as it broadcasts like one."""
    return lazy() if callable(lazy) else lazy  # type: ignore[return-value]


class Slopes(NamedTuple):
    """The gradients of the cost with respect to a block's moments, which its children send to it.

    These are the child-to-parent messages of variational message passing. The moments are taken as
    independent arguments of the cost, and None stands for zero.

    Parameters
    ----------
    mean, var, exp : arrays of shape (..., units), optional
        The gradients with respect to the moments of these names.
    cov : array of shape (..., units, units), optional
        Its diagonal adds to `var`. It also gives the curvature for a mean, so it is worth passing
        even to uncorrelated units.
    curvature : array of shape (mean.size, mean.size), optional
        The Hessian for the whole flattened mean, where the cost bends along it in a way that `cov`
        does not show.
    pairs : array of shape (..., units (units + 1) / 2), optional
        A block may answer by its parent's `pairs`, and the engine changes that to the form which
        the parent takes.
    """

    mean: Slope = None
    var: Slope = None
    cov: Slope = None
    exp: Slope = None
    curvature: Slope = None
    pairs: Slope = None

    def without_pairs(self, mean: np.ndarray) -> "Slopes":
        """Return the same slopes by `mean` and `cov`, for a block that has this mean."""
        if self.pairs is None:
            return self
        by_cov = unpacked(self.pairs, off_diagonal=0.5)
        return self._replace(pairs=None).plus(Slopes(2 * matvec(by_cov, mean), cov=by_cov))

    def in_pairs(self, mean: np.ndarray) -> "Slopes":
        """Return the same slopes by `mean` and `pairs`, for a block that has this mean."""
        if self.var is None and self.cov is None and self.pairs is not None:
            return self
        size = mean.shape[-1]
        by_cov = np.zeros((1, size, size)) if self.cov is None else self.cov
        by_cov = plus_diagonal(by_cov, 0.0 if self.var is None else self.var)
        changed = Slopes(-2 * matvec(by_cov, mean), pairs=double_off_diagonal(packed(by_cov)))
        return self._replace(var=None, cov=None).plus(changed)

    def plus(self, other: "Slopes") -> "Slopes":
        """Return the slopes of the sum of two costs."""
        fields = zip(self, other, strict=True)
        return Slopes._make([b if a is None else a if b is None else a + b for a, b in fields])

    def times(self, factor: float) -> "Slopes":
        """Return the slopes multiplied by a number. `curvature` stays as it is."""
        return self._map(lambda slope, _: factor * slope)

    def weighted(self, weights: np.ndarray) -> "Slopes":
        """Return the slopes multiplied by `weights`, which lack the axis of units."""
        return self._map(lambda slope, extra: slope * weights[(..., *[None] * (1 + extra))])

    def summed_to(self, given: Shape, wanted: Shape) -> "Slopes":
        """Return the slopes for a parent of shape `wanted` that was broadcast to `given`."""
        if given == wanted:
            return self

        def summed(slope: Values, extra: int) -> np.ndarray:
            return sum_to_shape(slope, given + given[-1:] * extra, wanted + wanted[-1:] * extra)

        slopes = self._replace(pairs=None)._map(summed)
        if self.pairs is None:
            return slopes
        last = self.pairs.shape[-1:]
        return slopes._replace(
            pairs=sum_to_shape(self.pairs, given[:-1] + last, wanted[:-1] + last)
        )

    def _map(self, function: Callable[[np.ndarray, int], np.ndarray]) -> "Slopes":
        """Apply a function to each slope and the number of axes that it has beyond the mean's."""
        fields = (self.mean, 0), (self.var, 0), (self.cov, 1), (self.exp, 0), (self.pairs, 0)
        mean, var, cov, exp, pairs = [
            None if slope is None else function(slope, extra) for slope, extra in fields
        ]
        return Slopes(mean, var, cov, exp, self.curvature, pairs)


LazySlopes = Slopes | Callable[[], Slopes] | None
"""Slopes, a function that gives them and is called only if they are needed, or None for zero."""


def evaluate_slopes(slopes: LazySlopes) -> Slopes:
    """Return the slopes themselves, in whichever of the three forms they came."""
    return (slopes() if callable(slopes) else slopes) or Slopes()


def sum_to_shape(values: Values, given: Shape, wanted: Shape) -> np.ndarray:
    """Sum values that stand for the shape `given` over the axes that `wanted` lacks.

    This is the adjoint of broadcasting from `wanted` to `given`.
    """
    values = np.array(values, copy=None, ndmin=len(given))
    axes, repeats = _axes_to_sum(values.shape, given, wanted)
    if axes == (values.ndim - 2,):  # over the rows, where a product is much the faster
        values = np.full((1, values.shape[-2]), repeats) @ values
    elif axes or repeats > 1:
        values = values.sum(axes, keepdims=True) * repeats
    return values.reshape(values.shape[len(given) - len(wanted) :])


@lru_cache(_CACHED_SHAPES)
def _axes_to_sum(shape: Shape, given: Shape, wanted: Shape) -> tuple[Shape, float]:
    """Return the axes to sum, and how many cells each value stands for along those it lacks."""
    wanted = (1,) * (len(given) - len(wanted)) + wanted
    axes = [i for i, size in enumerate(wanted) if size != given[i]]
    repeats = math.prod(given[i] for i in axes if shape[i] == 1)
    return tuple(i for i in axes if shape[i] != 1), float(repeats)
