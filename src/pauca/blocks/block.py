"""What every block is, the rules for wiring blocks together, and the blocks that operators make.

The design is that of Bayes Blocks (Raiko, Valpola, Harva and Karhunen, 2007), with whole arrays
for nodes. A block's moments follow from its parents' only if those are independent under the
posterior, which is what the wiring rules ensure.
"""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pauca.blocks.matrices import Shape, broadcast_shapes, matvec, plus_diagonal
from pauca.blocks.messages import LazySlopes, Moments, Slopes

BlockLike: TypeAlias = "Block | ArrayLike"
"""A block, or numbers that stand for a `Constant`."""

ParentSlopes = Sequence[LazySlopes]
"""The slopes that a block sends back, one for each parent in turn."""


class WiringError(ValueError):
    """Blocks are joined in a way that would make their moments wrong."""


class Block:
    """A node of the graphical model: an array of quantities whose last axis runs over units.

    A block is a `Function` of its parents, or a `Term` of the cost.

    Parameters
    ----------
    shape : tuple of int
    parents : sequence of blocks
        The blocks on which it depends.
    per_row : bool
        Whether each row of data has its own copy. If so, the shape is (rows, units), or in a
        mixture (clusters, rows, units).
    """

    __array_ufunc__ = None  # so that `array + block` comes here

    has_output = True
    """Whether it can be a parent. An observation cannot."""
    has_exp = False
    """Whether its moments include the mean of the exponential."""
    exact = False
    """Whether one Newton step on a parent is sure to reach the optimum, as in a conjugate model."""
    max_step = 1.0
    """The largest fraction of a Newton step that suits the curvature which this block reports."""
    takes_pairs = False
    """Whether `backward` wants its slopes by `pairs`, in place of those by `var` and `cov`."""
    links_rows = False
    """Whether one row's output depends on another row."""

    def __init__(self, shape: Shape, parents: Sequence["Block"], per_row: bool) -> None:
        self.shape = shape
        self.parents = list(parents)
        self.per_row = per_row

    @property
    def joint(self) -> bool:
        """Say whether its moments carry a covariance."""
        return False

    @property
    def correlated(self) -> bool:
        """Say whether its units are correlated in a way that its moments do not carry."""
        return False

    @property
    def random_inputs(self) -> set[Hashable]:
        """Return the variables whose uncertainty reaches its output."""
        return set()

    def check(self) -> None:
        """Raise a `WiringError` if the parents do not suit this block."""
        seen: set[Hashable] = set()
        for parent in self.parents:
            if seen & parent.random_inputs:
                raise WiringError(
                    f"A variable reaches {self} by two paths, which would be taken as "
                    "independent. Send one path through a Gaussian of its own."
                )
            seen |= parent.random_inputs

    def require_uncorrelated(self, parent: "Block") -> None:
        """Raise a `WiringError` if the parent has correlations that its moments leave out."""
        if parent.correlated:
            raise WiringError(
                f"The units of {parent} are correlated, and {self} needs to know how. Put a "
                "Gaussian between them, or use Linear(..., joint=True)."
            )

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return a value of this block, drawn given a value of each parent."""
        raise NotImplementedError(f"{self} does not say how it is drawn")

    def __add__(self, other: BlockLike) -> "Block":
        return Sum(self, other)

    def __mul__(self, other: BlockLike) -> "Block":
        return Product(self, other)

    def __sub__(self, other: BlockLike) -> "Block":
        return self + -1 * (other if isinstance(other, Block) else np.asarray(other))

    def __rsub__(self, other: BlockLike) -> "Block":
        return -1 * self + other

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"{type(self).__name__}{list(self.shape)}"


class Function(Block):
    """A deterministic node, whose output follows from its parents'.

    A subclass gives `forward` and `backward`.

    Parameters
    ----------
    *parents : blocks, numbers or arrays
    shape : tuple of int, optional
        By default, the shape to which the parents broadcast.
    """

    def __init__(self, *parents: BlockLike, shape: Shape | None = None) -> None:
        blocks = [as_block(parent) for parent in parents]
        if shape is None:
            shape = common_shape(self, *(block.shape for block in blocks))
        super().__init__(shape, blocks, any(block.per_row for block in blocks))
        self.check()

    @property
    def random_inputs(self) -> set[Hashable]:
        return set().union(*(parent.random_inputs for parent in self.parents))

    @property
    def correlated(self) -> bool:
        # One uncertain number that is broadcast over several units correlates them.
        return any(
            parent.correlated
            or (bool(parent.random_inputs) and parent.shape[-1:] != self.shape[-1:])
            for parent in self.parents
        )

    def forward(self, *parents: Moments) -> Moments:
        """Return the moments of the output, given those of each parent."""
        raise NotImplementedError

    def backward(self, slopes: Slopes, *parents: Moments) -> ParentSlopes:
        """Return each parent's slopes, in its shape, by the chain rule from the output's."""
        raise NotImplementedError

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return the output for known inputs, which is the mean that `forward` gives."""
        known = [Moments(value, exp=partial(np.exp, value)) for value in parents]
        return self.forward(*known).mean


class Constant(Function):
    """Known values. Numbers and arrays become constants wherever a block is expected.

    Parameters
    ----------
    values : number or array
        They must be finite, and give the block its shape.
    """

    has_exp = True
    exact = True

    def __init__(self, values: ArrayLike) -> None:
        self.values = np.asarray(values, np.float64)
        if not np.isfinite(self.values).all():
            raise ValueError("A constant must be finite; only observations can be missing")
        super().__init__(shape=self.values.shape)

    def forward(self, *parents: Moments) -> Moments:
        return Moments(self.values, exp=lambda: np.exp(self.values))


class Sum(Function):
    """The sum of independent blocks, unit by unit, which `a + b` makes.

    Means and covariances add, and the means of the exponentials multiply.

    Parameters
    ----------
    *parents : blocks, numbers or arrays
        They must share no variable. Their shapes broadcast to that of the sum.
    """

    exact = True

    def __init__(self, *parents: BlockLike) -> None:
        super().__init__(*parents)
        self.has_exp = all(parent.has_exp for parent in self.parents)

    @property
    def joint(self) -> bool:
        return not self.correlated and any(parent.joint for parent in self.parents)

    def forward(self, *parents: Moments) -> Moments:
        def cov() -> np.ndarray:
            addends = list(zip(self.parents, parents, strict=True))
            matrices = sum(moments.cov for block, moments in addends if block.joint)
            variances = sum(moments.var for block, moments in addends if not block.joint)
            return plus_diagonal(np.asarray(matrices), variances)

        return Moments(
            mean=np.asarray(sum(parent.mean for parent in parents)),
            var=lambda: sum(parent.var for parent in parents),
            cov=cov if self.joint else None,
            exp=lambda: math.prod(parent.exp for parent in parents),
        )

    def backward(self, slopes: Slopes, *parents: Moments) -> ParentSlopes:
        def for_parent(index: int) -> Slopes:
            own = slopes
            if slopes.exp is not None:
                others = (parent.exp for i, parent in enumerate(parents) if i != index)
                own = slopes._replace(exp=slopes.exp * math.prod(others))
            return own.summed_to(self.shape, self.parents[index].shape)

        return [partial(for_parent, index) for index in range(len(parents))]


class Product(Function):
    """The product of two independent blocks, unit by unit, which `a * b` makes.

    Its variance is Var(a) E[b^2] + E[a]^2 Var(b).

    Parameters
    ----------
    first, second : blocks, numbers or arrays
        They must share no variable. Their shapes broadcast to that of the product.
    """

    exact = True

    def __init__(self, first: BlockLike, second: BlockLike) -> None:
        super().__init__(first, second)

    @property
    def joint(self) -> bool:
        return not self.correlated and any(parent.joint for parent in self.parents)

    def forward(self, *parents: Moments) -> Moments:
        a, b = parents

        def cov() -> np.ndarray:
            x, y = map(self._over_all_units, parents)
            return x.cov * y.second + (x.second - x.cov) * y.cov

        return Moments(
            mean=a.mean * b.mean,
            var=lambda: a.var * (b.mean**2 + b.var) + a.mean**2 * b.var,
            cov=cov if self.joint else None,
        )

    def backward(self, slopes: Slopes, *parents: Moments) -> ParentSlopes:
        def for_parent(index: int) -> Slopes:
            own = parents[index]
            other = parents[1 - index]
            by_mean = slopes.mean * other.mean
            by_var = by_cov = None
            if slopes.var is not None:
                by_mean = by_mean + 2 * slopes.var * other.var * own.mean
                by_var = slopes.var * (other.mean**2 + other.var)
            if slopes.cov is not None:
                other = self._over_all_units(other)
                by_mean = by_mean + 2 * matvec(slopes.cov * other.cov, own.mean)
                by_cov = slopes.cov * other.second
            return Slopes(by_mean, by_var, by_cov).summed_to(self.shape, self.parents[index].shape)

        return [partial(for_parent, index) for index in (0, 1)]

    def _over_all_units(self, parent: Moments) -> Moments:
        """Return a parent's moments for every unit, as a constant may have fewer."""
        if parent.mean.shape[-1:] == self.shape[-1:]:
            return parent
        return Moments(parent.mean * np.ones(self.shape[-1]))


def as_block(value: BlockLike) -> Block:
    """Return a block that can be a parent, making a `Constant` of numbers."""
    if not isinstance(value, Block):
        return Constant(value)
    if not value.has_output:
        raise WiringError(f"{value} is an observation and has no output; use its data instead")
    return value


def common_shape(block: Block, *shapes: Shape) -> Shape:
    """Return the shape to which these broadcast, or raise a `WiringError` that names `block`."""
    try:
        return broadcast_shapes(*shapes)
    except ValueError:
        raise WiringError(
            f"The shapes {shapes} do not fit together in a {type(block).__name__}"
        ) from None
