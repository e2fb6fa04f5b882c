"""What blocks tell each other: moments go forward, and slopes of the cost go backward.

Arrays may be smaller than their block wherever NumPy's broadcasting would fill them out. Rows
that share a covariance therefore share its memory and its arithmetic.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pauca.blocks.matrices import diagonal, diagonal_matrices, plus_diagonal, times
from pauca.blocks.pairs import both_ways, packed, pair_moments, unpacked

Shape = tuple[int, ...]


class _Once:
    """A cached property without the lock on which Python 3.11's own would deadlock two threads."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: Any, _: object = None) -> Any:
        if owner is None:
            return self
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value


class Moments:
    """A block's output, averaged over the posterior.

    Give `var` if the units on the last axis are uncorrelated, and otherwise `cov`. `exp` is the
    mean of the exponential. Any of those three may be a function, called only when needed.
    `pairs` follows from the rest, unless it is given.
    """

    def __init__(
        self, mean: np.ndarray, var: Any = 0.0, cov: Any = None, exp: Any = None, pairs: Any = None
    ) -> None:
        self.mean, self._var, self._cov, self._exp, self._pairs = mean, var, cov, exp, pairs
        self.uncorrelated = cov is None

    @property
    def has_one_cov(self) -> bool:
        """Whether the rows all share it, and so need no `pairs` of their own."""
        return self._pairs is None and not self.uncorrelated and self.cov.shape[-3] == 1

    @_Once
    def var(self) -> Any:
        return _value(self._var) if self._cov is None else diagonal(self.cov)

    @_Once
    def cov(self) -> np.ndarray:
        if self._cov is None:
            var = np.array(self.var, copy=None, ndmin=self.mean.ndim)
            return diagonal_matrices(var, self.mean.shape[-1])
        return np.array(_value(self._cov), copy=None, ndmin=self.mean.ndim + 1)

    @_Once
    def exp(self) -> np.ndarray:
        return _value(self._exp)

    @_Once
    def second(self) -> np.ndarray:
        """The mean of the output times its transpose."""
        return self.cov + self.mean[..., :, None] * self.mean[..., None, :]

    @_Once
    def pairs(self) -> np.ndarray:
        """The lower triangle of `second`."""
        return pair_moments(self.mean, self.cov) if self._pairs is None else self._pairs


def _value(lazy: Any) -> Any:
    return lazy() if callable(lazy) else lazy


class Slopes(NamedTuple):
    """Derivatives of the cost by each of a block's moments, taken as independent. None is zero.

    `var` and the diagonal of `cov` add up. `cov` also gives the curvature for a mean, so it is
    worth passing even to uncorrelated units. `curvature` is for a whole flattened mean, where
    the cost bends along it in a way that `cov` does not show. A block may answer by its parent's
    `pairs`, and the engine changes that to the form which the parent takes.
    """

    mean: Any = None
    var: Any = None
    cov: Any = None
    exp: Any = None
    curvature: Any = None
    pairs: Any = None

    def without_pairs(self, mean: np.ndarray) -> "Slopes":
        if self.pairs is None:
            return self
        by_cov = unpacked(self.pairs, off_diagonal=0.5)
        return self._replace(pairs=None).plus(Slopes(2 * times(by_cov, mean), cov=by_cov))

    def in_pairs(self, mean: np.ndarray) -> "Slopes":
        if self.var is None and self.cov is None and self.pairs is not None:
            return self
        by_cov = np.zeros((1, *mean.shape[-1:] * 2)) if self.cov is None else self.cov
        by_cov = plus_diagonal(by_cov, 0.0 if self.var is None else self.var)
        changed = Slopes(-2 * times(by_cov, mean), pairs=both_ways(packed(by_cov)))
        return self._replace(var=None, cov=None).plus(changed)

    def plus(self, other: "Slopes") -> "Slopes":
        pairs = zip(self, other, strict=True)
        return Slopes._make([b if a is None else a if b is None else a + b for a, b in pairs])

    def times(self, factor: float) -> "Slopes":
        return self._each(lambda part, _: factor * part)

    def weighted(self, weights: np.ndarray) -> "Slopes":
        """`weights` lacks the last axis."""
        return self._each(lambda part, more: part * weights[(..., *[None] * (1 + more))])

    def gathered(self, given: Shape, wanted: Shape) -> "Slopes":
        """For a parent of shape `wanted` that was broadcast to the shape `given`."""
        if given == wanted:
            return self
        slopes = self._replace(pairs=None)._each(
            lambda part, more: gather(part, given + given[-1:] * more, wanted + wanted[-1:] * more)
        )
        if self.pairs is None:
            return slopes
        last = self.pairs.shape[-1:]
        return slopes._replace(pairs=gather(self.pairs, given[:-1] + last, wanted[:-1] + last))

    def _each(self, change: Callable[[Any, int], Any]) -> "Slopes":
        parts = (self.mean, 0), (self.var, 0), (self.cov, 1), (self.exp, 0), (self.pairs, 0)
        mean, var, cov, exp, pairs = [
            part if part is None else change(part, n) for part, n in parts
        ]
        return Slopes(mean, var, cov, exp, self.curvature, pairs)


def gather(values: Any, given: Shape, wanted: Shape) -> np.ndarray:
    """Sum values that stand for the shape `given` over the axes that `wanted` lacks."""
    values = np.array(values, copy=None, ndmin=len(given))
    axes, repeats = _to_sum(values.shape, given, wanted)
    if axes == (values.ndim - 2,):  # over the rows, where a product is much the faster
        values = np.full((1, values.shape[-2]), repeats) @ values
    elif axes or repeats > 1:
        values = values.sum(axes, keepdims=True) * repeats
    return values.reshape(values.shape[len(given) - len(wanted) :])


@lru_cache(4096)
def _to_sum(shape: Shape, given: Shape, wanted: Shape) -> tuple[Shape, float]:
    """The axes, and how many cells each value stands for along those that it lacks."""
    wanted = (1,) * (len(given) - len(wanted)) + wanted
    axes = [i for i, size in enumerate(wanted) if size != given[i]]
    repeats = math.prod(given[i] for i in axes if shape[i] == 1)
    return tuple(i for i in axes if shape[i] != 1), float(repeats)
