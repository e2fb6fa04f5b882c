"""What every block is, and the rules for wiring blocks together."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pauca.blocks.matrices import joint_shape
from pauca.blocks.messages import Moments, Shape, Slopes, gather

Reply = Sequence[Slopes | Callable[[], Slopes] | None]
"""Slopes for each parent in turn. A function is called only if that parent needs them."""

Step = Callable[[np.ndarray], Any]
"""Gives the posterior that lies a share of the way to the best one; shares lack the last axis."""


class WiringError(ValueError):
    """Blocks are joined in a way that would make their moments wrong."""


class Block:
    """An array of quantities whose last axis runs over units.

    A block is a `Function` of its parents, or a `Term` of the cost. If it is `per_row`, the axis
    before the last runs over rows of data, and an axis before that over a mixture's clusters.
    """

    __array_ufunc__ = None  # so that `array + block` comes here

    has_exp = False
    """Whether its moments include the mean of the exponential."""
    exact = False
    """Whether one Newton step on a parent is sure to reach the optimum, and needs no check."""
    boldest_step = 1.0
    """The largest share of a Newton step that suits the curvature which this block reports."""
    takes_pairs = False
    """Whether `backward` wants its slopes by `pairs`, in place of those by `var` and `cov`."""
    links_rows = False

    def __init__(self, shape: Shape, parents: Sequence["Block"], per_row: bool) -> None:
        self.shape, self.parents, self.per_row = shape, list(parents), per_row

    @property
    def joint(self) -> bool:
        """Whether its moments carry a covariance."""
        return False

    @property
    def correlated(self) -> bool:
        """Whether its units are correlated in a way that its moments do not carry."""
        return False

    @property
    def sources(self) -> set[Any]:
        """The variables whose uncertainty reaches its output."""
        return set()

    def check(self) -> None:
        """Raise a `WiringError` if the parents do not suit this block."""
        seen: set[Any] = set()
        for parent in self.parents:
            if seen & parent.sources:
                raise WiringError(
                    f"A variable reaches {self} by two paths, which would be taken as "
                    "independent. Send one path through a Gaussian of its own."
                )
            seen |= parent.sources

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return a value of this block, drawn given a value of each parent."""
        raise NotImplementedError(f"{self} does not say how it is drawn")

    def require_uncorrelated(self, parent: "Block") -> None:
        if parent.correlated:
            raise WiringError(
                f"The units of {parent} are correlated, and {self} needs to know how. Put a "
                "Gaussian between them, or use Linear(..., joint=True)."
            )

    def __add__(self, other: Any) -> "Block":
        from pauca.blocks.arithmetic import Sum

        return Sum(self, other)

    def __mul__(self, other: Any) -> "Block":
        from pauca.blocks.arithmetic import Product

        return Product(self, other)

    def __sub__(self, other: Any) -> "Block":
        return self + -1 * (other if isinstance(other, Block) else np.asarray(other))

    def __rsub__(self, other: Any) -> "Block":
        return -1 * self + other

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return f"{type(self).__name__}{list(self.shape)}"


class Function(Block):
    """A block whose output follows from its parents'. By default it broadcasts them."""

    def __init__(self, *parents: Any, shape: Shape | None = None) -> None:
        blocks = [as_block(parent) for parent in parents]
        shape = broadcast(self, *(block.shape for block in blocks)) if shape is None else shape
        super().__init__(shape, blocks, any(block.per_row for block in blocks))
        self.check()

    @property
    def sources(self) -> set[Any]:
        return set().union(*(parent.sources for parent in self.parents))

    @property
    def correlated(self) -> bool:
        """One uncertain number that is broadcast over several units correlates them."""
        return any(
            parent.correlated or (bool(parent.sources) and parent.shape[-1:] != self.shape[-1:])
            for parent in self.parents
        )

    def forward(self, *parents: Moments) -> Moments:
        raise NotImplementedError

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        """Slopes for the parents, each in that parent's shape."""
        raise NotImplementedError

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return the output for known inputs, which is the mean that `forward` gives."""
        known = [Moments(value, exp=partial(np.exp, value)) for value in parents]
        return self.forward(*known).mean


class Constant(Function):
    """Known values. Numbers and arrays become constants wherever a block is expected."""

    has_exp = exact = True

    def __init__(self, values: Any) -> None:
        self.values = np.asarray(values, np.float64)
        if not np.isfinite(self.values).all():
            raise ValueError("A constant must be finite; only observations can be missing")
        super().__init__(shape=self.values.shape)

    def forward(self, *parents: Moments) -> Moments:
        return Moments(self.values, exp=lambda: np.exp(self.values))


class Term(Block):
    """A block that adds to the cost: an observation, or a `Variable`."""

    gate: "Block | None" = None
    """The mixture whose responsibilities weigh this term's clusters."""

    def __init__(self, shape: Shape, parents: Sequence[Block], per_row: bool) -> None:
        super().__init__(shape, parents, per_row)
        self._remembered: dict[str, tuple[tuple[Any, ...], Any]] = {}

    def recall(self, compute: Callable[..., Any], *given: Any) -> Any:
        """`compute(*given)`, or its last result: costs and slopes often need the same one."""
        before, result = self._remembered.get(compute.__name__, ((), None))
        if not before or not all(map(_same, before, given)):
            result = compute(*given)
            self._remembered[compute.__name__] = given, result
        return result

    def cost(self, *parents: Moments) -> np.ndarray:
        """In nats, summed over the last axis."""
        raise NotImplementedError

    def slopes(self, *parents: Moments) -> Reply:
        """Slopes of `cost` for the parents, in this block's own shape."""
        raise NotImplementedError

    def total_cost(self, weights: np.ndarray | None, *parents: Moments) -> float:
        """With the rows weighted. A block that can sum over rows more cheaply overrides this."""
        cost = self.cost(*parents)
        return float(gather(cost if weights is None else cost * weights, self.shape[:-1], ()))

    def gathered_slopes(self, weights: np.ndarray | None, *parents: Moments) -> Reply:
        """Slopes of `total_cost`, each in its parent's shape."""

        def gathered(reply: Any, parent: Block) -> Slopes:
            slopes = slopes_from(reply)
            slopes = slopes if weights is None else slopes.weighted(weights)
            return slopes.gathered(self.shape, parent.shape)

        pairs = zip(self.slopes(*parents), self.parents, strict=True)
        return [partial(gathered, *pair) for pair in pairs]

    def check(self) -> None:
        super().check()
        for parent in self.parents:
            if broadcast(self, self.shape, parent.shape) != self.shape:
                raise WiringError(f"{parent} is larger than its child {self}; match their shapes")
            if parent.per_row and not self.per_row:
                raise WiringError(f"{parent} belongs to rows, so give its child {self} rows= too")


class Variable(Term):
    """An unknown with a posterior: a named tuple of arrays, which is replaced and never edited."""

    posterior: Any
    coasts = False
    """Whether fitting may carry `posterior.mean` on in the direction that it was moving."""
    partner: "Variable | None" = None
    """A variable that is updated in the same pass as this one, to save time."""

    @property
    def sources(self) -> set[Any]:
        return {self}

    @property
    def mean(self) -> np.ndarray:
        return self.moments().mean

    @property
    def var(self) -> np.ndarray:
        return np.broadcast_to(self.moments().var, self.shape)

    def moments(self) -> Moments:
        raise NotImplementedError

    def point_estimate(self) -> np.ndarray:
        """Return the value at which sampling holds this variable, if all rows share it."""
        return self.mean

    def begin(self, random: np.random.RandomState) -> None:
        """Choose a random start, if none was given."""

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        """Find the best posterior, given the slopes from all that this variable feeds."""
        raise NotImplementedError


def slopes_from(reply: Slopes | Callable[[], Slopes] | None) -> Slopes:
    return (reply() if callable(reply) else reply) or Slopes()


def _same(a: Any, b: Any) -> bool:
    """Moments are never edited, so they need no comparing."""
    return a is b or (isinstance(a, np.ndarray) and np.array_equal(a, b))


def as_block(value: Any) -> Block:
    if isinstance(value, Term) and not isinstance(value, Variable):
        raise WiringError(f"{value} is an observation and has no output; use its data instead")
    return value if isinstance(value, Block) else Constant(value)


def broadcast(block: Block, *shapes: Shape) -> Shape:
    try:
        return joint_shape(*shapes)
    except ValueError:
        raise WiringError(
            f"The shapes {shapes} do not fit together in a {type(block).__name__}"
        ) from None


def shape_of(size: int | Shape, rows: int | None, clusters: int | None) -> Shape:
    """(clusters, rows, size), less the axes that are not needed to broadcast."""
    shape = tuple(int(length) for length in np.ravel(size))
    if len(shape) not in ((1,) if rows is not None else (1, 2)) or min(shape) < 1:
        raise WiringError(f"A size is a number of units, or without rows= a pair; got {size}")
    if len(shape) == 1 and (rows is not None or clusters):
        shape = (1 if rows is None else rows, *shape)
    return (clusters, *shape) if clusters else shape
