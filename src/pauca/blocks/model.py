"""The engine: it passes messages through any graph of blocks, and updates its variables."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.order import random_from
from pauca.blocks.block import Block, Function, Reply, Term, Variable, WiringError, slopes_from
from pauca.blocks.fitting import Move, descend
from pauca.blocks.messages import Moments, Slopes, gather

_MOST_TRIES = 8


class Model:
    """The observations given, and every block that they depend on.

    Parameters
    ----------
    *terms : blocks
        The observations, or a `Mixture` of them.
    weights : array of shape (rows,), optional
        How many times each row counts, with its own variables.
    moves : sequence
        Changes to several variables at once that speed fitting up, such as a `Rotation`.
    random_state : int or RandomState, optional
        For weights that were given no `start`.
    """

    def __init__(
        self,
        *terms: Term,
        weights: ArrayLike | None = None,
        moves: Sequence[Move] = (),
        random_state: Any = None,
    ) -> None:
        self.blocks = ancestors(
            block for term in terms for block in getattr(term, "members", [term])
        )
        self.terms = [block for block in self.blocks if isinstance(block, Term)]
        # Rows go first, so that they adapt to any start; then each variable before its parents.
        variables = [term for term in self.terms if isinstance(term, Variable)]
        self.variables = sorted(variables, key=lambda variable: not variable.per_row)
        self.weights = None if weights is None else np.asarray(weights, np.float64)
        self.moves, self.history, self.converged = list(moves), list[float](), False
        self._children: dict[Block, list[tuple[Block, int]]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            block.check()
            for place, parent in enumerate(block.parents):
                self._children[parent].append((block, place))
        self.n_rows = self._check_rows()
        self._reach = {variable: self._downstream(variable) for variable in variables}
        self._moments: dict[Block, Moments] = {}
        self._costs: dict[Term, np.ndarray] = {}
        self._shares: dict[Variable, np.ndarray] = {}
        random = random_from(random_state)
        for variable in variables:
            variable.begin(random)

    def fit(
        self, max_sweeps: int = 1000, tol: float = 1e-6, hold: Iterable[Variable] = ()
    ) -> "Model":
        """Lower the cost until a sweep gains less than `tol` nats a row, leaving `hold` as it is.

        The cost after each sweep is appended to `history`, and never rises.
        """
        held = set(hold)
        free = [variable for variable in self.variables if variable not in held]
        rows = self.n_rows if self.weights is None else self.weights.sum()
        self._moments, self._costs = {}, {}  # another model may share these variables
        self.converged = descend(self, free, max_sweeps, tol * rows)
        return self

    @property
    def exact(self) -> bool:
        """Whether every update goes straight to its optimum."""
        return all(block.exact for block in self.blocks)

    def cost(self) -> float:
        """An upper bound on minus the log of the evidence, in nats."""
        return sum(self.cost_of(term) for term in self.terms)

    def cost_of(self, term: Term) -> float:
        return float(term.total_cost(self.weights_of(term), *self._inputs(term)))

    def row_costs(self) -> np.ndarray:
        """What each row adds to the cost, before its weight."""
        rows = Block((self.n_rows, 1), [], per_row=True)
        return self._gathered_cost([term for term in self.terms if term.per_row], rows)

    def moments(self, block: Block) -> Moments:
        if block not in self._moments:
            if isinstance(block, Variable):
                self._moments[block] = block.moments()
            else:
                assert isinstance(block, Function), f"{block} has no output"
                self._moments[block] = block.forward(*self._inputs(block))
        return self._moments[block]

    def assign(self, variable: Variable, posterior: Any) -> None:
        variable.posterior = posterior
        for block in (variable, *self._reach[variable]):
            self._costs.pop(block, None)  # type: ignore[call-overload]
            if block is variable or isinstance(block, Function):
                self._moments.pop(block, None)

    def sweep(self, variables: Sequence[Variable] | None = None) -> None:
        """Update each variable once."""
        variables = self.variables if variables is None else variables
        for variable in variables:
            if variable.partner not in variables:
                self.update(variable, *(each for each in variables if each.partner is variable))

    def update(self, *group: Variable) -> None:
        """Lower the cost by changing these variables, of which any after the first are partners."""
        reach = [block for variable in group for block in self._reach[variable]]
        if group[0].per_row and any(block.links_rows for block in reach):
            for parity in 0, 1:  # neighbouring rows share terms, so they take turns
                self._update(group, reach, np.arange(self.n_rows) % 2 == parity)
        else:
            self._update(group, reach, None)

    def slopes(self, variable: Variable, replies: dict[Block, Reply] | None = None) -> Slopes:
        """The derivatives, by a variable's moments, of the cost of all that it feeds."""
        gated = [term for term in self.terms if term.gate is variable]
        if gated:
            return Slopes(mean=sum(self._cost(term) for term in gated).T)  # type: ignore[union-attr]
        return self._slopes_at(variable, variable, {} if replies is None else replies)

    def feeds_rows(self, variable: Variable) -> bool:
        """Whether it is shared by the rows, and enters their costs."""
        return not variable.per_row and any(
            block.per_row for block in self._reach.get(variable, ())
        )

    def weights_of(self, term: Block, target: Block | None = None) -> np.ndarray | None:
        """What multiplies a term, as seen from `target`: a variable's own weight cancels out."""
        weights = None
        if isinstance(term, Term) and term.gate and getattr(target, "gate", None) is not term.gate:
            weights = self.moments(term.gate).mean.T
        if term.per_row and self.weights is not None and not (target and target.per_row):
            weights = self.weights if weights is None else weights * self.weights
        return weights

    def _update(
        self, group: Sequence[Variable], reach: list[Block], turn: np.ndarray | None
    ) -> None:
        replies: dict[Block, Reply] = {}
        slopes = {variable: self.slopes(variable, replies) for variable in group}
        steps = {each: each.propose(slopes[each], *self._inputs(each)) for each in group}
        before = {variable: variable.posterior for variable in group}
        first = group[0]

        def take(shares: np.ndarray, where: np.ndarray | None) -> None:
            for variable in group:
                self.assign(variable, _choose(where, steps[variable](shares), before[variable]))

        mixed = slopes[first].exp is not None and slopes[first].cov is not None
        if len(group) == 1 and not mixed and all(block.exact for block in reach):
            take(np.ones(()), turn)
            return

        # Each row keeps its own share of the full step, and undoes a step that did it harm.
        terms = list({block: None for block in (*group, *reach) if isinstance(block, Term)})
        unit = first if first.per_row and turn is None else None
        boldest = min(block.boldest_step for block in (first, *reach))
        cost = self._gathered_cost(terms, unit)
        shares = self._shares.get(first, np.full(cost.shape, boldest))
        for _ in range(1 if unit else _MOST_TRIES):
            take(shares, turn)
            lower = self._gathered_cost(terms, unit) <= cost + 1e-13 * np.abs(cost)
            shares = np.clip(np.where(lower, 1.5, 0.3) * shares, 1e-4, boldest)
            if lower.all():
                break
            for variable in group:
                self.assign(variable, _choose(lower, variable.posterior, before[variable]))
        self._shares[first] = shares

    def _slopes_at(self, block: Block, target: Variable, replies: dict[Block, Reply]) -> Slopes:
        arrivals = []
        for child, place in self._children[block]:
            if child not in replies:
                if isinstance(child, Term):
                    weights = self.weights_of(child, target)
                    replies[child] = child.gathered_slopes(weights, *self._inputs(child))
                elif isinstance(child, Function):
                    arriving = self._slopes_at(child, target, replies)
                    replies[child] = child.backward(arriving, *self._inputs(child))
            arrivals.append(slopes_from(replies[child][place]))
        total = reduce(Slopes.plus, arrivals or [Slopes()])
        if block.takes_pairs:
            return total.in_pairs(self.moments(block).mean)
        return total.without_pairs(self.moments(block).mean)

    def _gathered_cost(self, terms: Iterable[Term], unit: Block | None) -> np.ndarray:
        """For each row of `unit`, or in all."""
        if unit is None:
            return np.array(sum(map(self.cost_of, terms)))
        shape = unit.shape[:-1]
        total = np.zeros(shape)
        for term in terms:
            weights = self.weights_of(term, unit)
            cost = self._cost(term) if weights is None else self._cost(term) * weights
            total += gather(cost, term.shape[:-1], shape)
        return total

    def _cost(self, term: Term) -> np.ndarray:
        if term not in self._costs:
            self._costs[term] = term.cost(*self._inputs(term))
        return self._costs[term]

    def _inputs(self, block: Block) -> Iterator[Moments]:
        return map(self.moments, block.parents)

    def _downstream(self, block: Block) -> list[Block]:
        """The functions that a block feeds, and the terms in which they end."""
        found = [child for child, _ in self._children[block]]
        further = [self._downstream(child) for child in found if isinstance(child, Function)]
        return list(dict.fromkeys(found + [each for more in further for each in more]))

    def _check_rows(self) -> int:
        counts = {block.shape[-2] for block in self.blocks if block.per_row}
        if len(counts) != 1:
            raise WiringError(
                f"A model needs one number of rows, but its blocks have {sorted(counts)}"
            )
        (n_rows,) = counts
        for term in self.terms:
            if term.per_row and len(term.shape) > 2 and not term.gate:
                raise WiringError(
                    f"{term} has clusters, so pass the observations through a Mixture"
                )
        if self.weights is not None:
            if self.weights.shape != (n_rows,) or not (
                0 <= self.weights.min() <= self.weights.sum() < np.inf
            ):
                raise ValueError(f"weights must be {n_rows} finite numbers, none of them negative")
            if any(block.links_rows for block in self.blocks):
                raise WiringError(
                    "Rows that a Delay links cannot be weighted; weight the observations"
                )
        return n_rows


def ancestors(blocks: Iterable[Block]) -> list[Block]:
    """These blocks and all that they depend on, with children before their parents."""
    order: list[Block] = []
    seen: set[Block] = set()

    def visit(block: Block) -> None:
        if block not in seen:
            seen.add(block)
            for parent in reversed(block.parents):
                visit(parent)
            order.append(block)

    for block in reversed(list(blocks)):
        visit(block)
    return order[::-1]


def _choose(where: np.ndarray | None, new: Any, old: Any) -> Any:
    """The new posterior in some rows, and the old one in the others."""
    if where is None:
        return new
    leading = new[0].ndim - 1
    return type(new)(
        *(
            np.where(where[(..., *[None] * (a.ndim - leading))], a, b)
            for a, b in zip(new, old, strict=True)
        )
    )
