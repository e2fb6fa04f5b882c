"""Sums and products of independent blocks, unit by unit. `a + b` and `a * b` make them."""

import math
from functools import partial

import numpy as np

from pauca.blocks.block import Function, Reply
from pauca.blocks.matrices import plus_diagonal, times
from pauca.blocks.messages import Moments, Slopes


class Sum(Function):
    """`a + b`, for blocks that share no variable."""

    exact = True

    def __init__(self, *parents: object) -> None:
        super().__init__(*parents)
        self.has_exp = all(parent.has_exp for parent in self.parents)

    @property
    def joint(self) -> bool:
        return not self.correlated and any(parent.joint for parent in self.parents)

    def forward(self, *parents: Moments) -> Moments:
        def cov() -> np.ndarray:
            pairs = list(zip(self.parents, parents, strict=True))
            matrices = sum(moments.cov for block, moments in pairs if block.joint)
            return plus_diagonal(
                np.asarray(matrices),
                sum(moments.var for block, moments in pairs if not block.joint),
            )

        return Moments(
            np.asarray(sum(parent.mean for parent in parents)),
            lambda: sum(parent.var for parent in parents),
            cov if self.joint else None,
            lambda: math.prod(parent.exp for parent in parents),
        )

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        def for_parent(place: int) -> Slopes:
            own = slopes
            if slopes.exp is not None:
                others = (parent.exp for i, parent in enumerate(parents) if i != place)
                own = slopes._replace(exp=slopes.exp * math.prod(others))
            return own.gathered(self.shape, self.parents[place].shape)

        return [partial(for_parent, place) for place in range(len(parents))]


class Product(Function):
    """`a * b`, for blocks that share no variable."""

    exact = True

    def __init__(self, first: object, second: object) -> None:
        super().__init__(first, second)

    @property
    def joint(self) -> bool:
        return not self.correlated and any(parent.joint for parent in self.parents)

    def forward(self, *parents: Moments) -> Moments:
        a, b = parents

        def cov() -> np.ndarray:
            x, y = self._filled(a), self._filled(b)
            return x.cov * y.second + (x.second - x.cov) * y.cov

        return Moments(
            a.mean * b.mean,
            lambda: a.var * (b.mean**2 + b.var) + a.mean**2 * b.var,
            cov if self.joint else None,
        )

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        def for_parent(place: int) -> Slopes:
            own, other = parents[place], parents[1 - place]
            by_mean, by_var, by_cov = slopes.mean * other.mean, None, None
            if slopes.var is not None:
                by_mean = by_mean + 2 * slopes.var * other.var * own.mean
                by_var = slopes.var * (other.mean**2 + other.var)
            if slopes.cov is not None:
                other = self._filled(other)
                by_mean = by_mean + 2 * times(slopes.cov * other.cov, own.mean)
                by_cov = slopes.cov * other.second
            return Slopes(by_mean, by_var, by_cov).gathered(self.shape, self.parents[place].shape)

        return [partial(for_parent, place) for place in (0, 1)]

    def _filled(self, parent: Moments) -> Moments:
        """A constant may have fewer units than the product."""
        if parent.mean.shape[-1:] == self.shape[-1:]:
            return parent
        return Moments(parent.mean * np.ones(self.shape[-1]))
