"""The stochastic nodes, each of which adds a term to the cost.

The cost is the negative evidence lower bound (ELBO), or variational free energy:

    cost = E[ln q(unknowns) - ln p(data, unknowns)] = KL(q || true posterior) - ln p(data)

The posterior q is a product over the variables (mean field), so the cost is a sum. An observation
adds minus its expected log-likelihood, and a variable its expected KL divergence from its prior.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pauca.blocks.block import Block, ParentSlopes, WiringError, common_shape
from pauca.blocks.matrices import Shape
from pauca.blocks.messages import LazySlopes, Moments, Slopes, evaluate_slopes, sum_to_shape

Result = TypeVar("Result")

Posterior: TypeAlias = Any
"""A named tuple of arrays. Each kind of variable has one with fields of its own."""

Step = Callable[[np.ndarray], Posterior]
"""A function from step sizes to the posterior that lies so far along the way to the best one.

The sizes run from 0 to 1, and lack the variable's last axis.
"""


class Term(Block):
    """A block that adds to the cost (the negative ELBO): an observation, or a `Variable`.

    A subclass gives `cost` and `slopes`.

    Parameters
    ----------
    shape : tuple of int
    parents : sequence of blocks
        The shape of each must broadcast to `shape`.
    per_row : bool
        Whether each row of data has its own copy, as for `Block`.
    """

    has_output = False

    gate: Block | None = None
    """The mixture whose responsibilities weigh this term's clusters."""

    def __init__(self, shape: Shape, parents: Sequence[Block], per_row: bool) -> None:
        super().__init__(shape, parents, per_row)
        self._last_calls: dict[str, tuple[tuple[object, ...], Any]] = {}

    def cached(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Return `function(*arguments)`, or its last result if the arguments are the same.

        A term's cost and its slopes often need the same intermediate result.
        """
        last_arguments, result = self._last_calls.get(function.__name__, ((), None))
        if not last_arguments or not all(map(_same, last_arguments, arguments)):
            result = function(*arguments)
            self._last_calls[function.__name__] = arguments, result
        return result

    def cost(self, *parents: Moments) -> np.ndarray:
        """Return this term in nats, summed over the last axis, given each parent's moments."""
        raise NotImplementedError

    def slopes(self, *parents: Moments) -> ParentSlopes:
        """Return the slopes of `cost` for each parent, in this block's own shape."""
        raise NotImplementedError

    def total_cost(self, weights: np.ndarray | None, *parents: Moments) -> float:
        """Return the sum of `cost` over the rows, with these weights.

        A block that can sum over rows more cheaply overrides this and `total_slopes`.
        """
        cost = self.cost(*parents)
        if weights is not None:
            cost = cost * weights
        return float(sum_to_shape(cost, self.shape[:-1], ()))

    def total_slopes(self, weights: np.ndarray | None, *parents: Moments) -> ParentSlopes:
        """Return the slopes of `total_cost` for each parent, in that parent's shape."""

        def for_parent(lazy: LazySlopes, parent: Block) -> Slopes:
            slopes = evaluate_slopes(lazy)
            if weights is not None:
                slopes = slopes.weighted(weights)
            return slopes.summed_to(self.shape, parent.shape)

        messages = zip(self.slopes(*parents), self.parents, strict=True)
        return [partial(for_parent, lazy, parent) for lazy, parent in messages]

    def check(self) -> None:
        super().check()
        for parent in self.parents:
            if common_shape(self, self.shape, parent.shape) != self.shape:
                raise WiringError(f"{parent} is larger than its child {self}; match their shapes")
            if parent.per_row and not self.per_row:
                raise WiringError(f"{parent} belongs to rows, so give its child {self} rows= too")


class Variable(Term):
    """A latent variable or a parameter, with its own factor of the variational posterior.

    A subclass gives `moments`, `cost`, `slopes` and `propose`.

    Parameters
    ----------
    shape : tuple of int
    parents : sequence of blocks
        The parameters of its prior.
    per_row : bool
        Whether each row of data has its own copy, as for `Block`.

    Attributes
    ----------
    posterior : named tuple of arrays
        The posterior's parameters. It is replaced, and never edited.
    mean, var : arrays of the block's shape
        The posterior means and variances.
    """

    has_output = True

    posterior: Posterior
    uses_momentum = False
    """Whether fitting may carry `posterior.mean` on in the direction that it was moving."""
    partner: "Variable | None" = None
    """A variable that is updated in the same pass as this one, to save time."""

    @property
    def random_inputs(self) -> set[Hashable]:
        return {self}

    @property
    def mean(self) -> np.ndarray:
        """Return the posterior means."""
        return self.moments().mean

    @property
    def var(self) -> np.ndarray:
        """Return the posterior variances, in the block's shape."""
        return np.broadcast_to(self.moments().var, self.shape)

    def moments(self) -> Moments:
        """Return the moments of the present posterior."""
        raise NotImplementedError

    def point_estimate(self) -> np.ndarray:
        """Return the value at which sampling holds this variable, if all rows share it."""
        return self.mean

    def initialise(self, random: np.random.RandomState) -> None:
        """Choose a random start, if none was given."""

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        """Return a step to the best posterior, given the slopes from all that this one feeds."""
        raise NotImplementedError


def variable_shape(size: int | Shape, rows: int | None, clusters: int | None) -> Shape:
    """Return (clusters, rows, size), less the axes that are not needed to broadcast."""
    shape = tuple(int(length) for length in np.ravel(size))
    allowed_ndims = (1, 2) if rows is None else (1,)
    if len(shape) not in allowed_ndims or min(shape) < 1:
        raise WiringError(f"A size is a number of units, or without rows= a pair; got {size}")
    if len(shape) == 1 and (rows is not None or clusters):
        shape = (1 if rows is None else rows, *shape)
    return (clusters, *shape) if clusters else shape


def _same(a: object, b: Any) -> bool:
    """Say whether two arguments are equal. Moments are never edited, so identity does for them."""
    return a is b or (isinstance(a, np.ndarray) and np.array_equal(a, b))
