"""Variational message passing through any graph of blocks: its moments, costs and slopes.

Moments flow from parents to children, and are kept until a posterior that they depend on changes.
Slopes flow back by the chain rule, and add up over a block's children.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from pauca.blocks.block import Block, Function, ParentSlopes, WiringError
from pauca.blocks.messages import Moments, Slopes, evaluate_slopes, sum_to_shape
from pauca.blocks.term import Posterior, Term, Variable

SentSlopes = dict[Block, ParentSlopes]
"""What each child has already sent to its parents, so that it is asked only once."""


class Graph:
    """A graph holds some terms and all that they depend on, and passes messages between them.

    It evaluates the cost and its slopes, and leaves the updates to its subclass `Model`.
    `weights`, of shape (rows,), says how many times each row counts.
    """

    def __init__(self, terms: Sequence[Term], weights: ArrayLike | None) -> None:
        self.blocks = ancestors(with_members(terms))
        self.terms = [block for block in self.blocks if isinstance(block, Term)]
        self.weights = None if weights is None else np.asarray(weights, np.float64)

        # Each child is listed with the position that the block has among its parents.
        self._children: dict[Block, list[tuple[Block, int]]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            block.check()
            for index, parent in enumerate(block.parents):
                self._children[parent].append((block, index))
        self.n_rows = self._count_rows()
        self._check_weights()

        self._dependents = {
            term: self._find_dependents(term) for term in self.terms if isinstance(term, Variable)
        }
        self._moments: dict[Block, Moments] = {}
        self._costs: dict[Block, np.ndarray] = {}

    @property
    def exact(self) -> bool:
        """Say whether every update goes straight to its optimum."""
        return all(block.exact for block in self.blocks)

    def cost(self) -> float:
        """Return the negative ELBO in nats: an upper bound on minus the log of the evidence."""
        return sum(self.cost_of(term) for term in self.terms)

    def cost_of(self, term: Term) -> float:
        """Return what one term adds to the cost, over all rows and with their weights."""
        return float(term.total_cost(self.weights_of(term), *self._inputs(term)))

    def row_costs(self) -> np.ndarray:
        """Return what each row adds to the cost before its weight, of shape (rows,)."""
        rows = Block((self.n_rows, 1), [], per_row=True)
        return self._costs_by_row([term for term in self.terms if term.per_row], rows)

    def moments(self, block: Block) -> Moments:
        """Return the posterior moments of a variable or a function."""
        if block not in self._moments:
            if isinstance(block, Variable):
                self._moments[block] = block.moments()
            else:
                assert isinstance(block, Function), f"{block} has no output"
                self._moments[block] = block.forward(*self._inputs(block))
        return self._moments[block]

    def assign(self, variable: Variable, posterior: Posterior) -> None:
        """Give a variable a new posterior, and forget the moments and costs that depended on it."""
        variable.posterior = posterior
        for block in (variable, *self._dependents[variable]):
            self._costs.pop(block, None)
            if block is variable or isinstance(block, Function):
                self._moments.pop(block, None)

    def slopes(self, variable: Variable, sent: SentSlopes | None = None) -> Slopes:
        """Return the gradients, with respect to a variable's moments, of all that it feeds."""
        gated = [term for term in self.terms if term.gate is variable]
        if gated:  # the cost is linear in a mixture's responsibilities
            return Slopes(mean=np.transpose(sum(self._unweighted_cost(term) for term in gated)))
        return self._slopes_at(variable, variable, {} if sent is None else sent)

    def feeds_rows(self, variable: Variable) -> bool:
        """Say whether a variable is shared by the rows, and enters their costs."""
        dependents = self._dependents.get(variable, ())
        return not variable.per_row and any(block.per_row for block in dependents)

    def weights_of(self, term: Block, target: Block | None = None) -> np.ndarray | None:
        """Return the responsibilities times the row weights that multiply a term, or None for 1.

        The shape is (rows,) or (clusters, rows). Any weight that also multiplies the own term of
        `target` is left out, as it cancels in the update of that variable.
        """
        weights = None
        if isinstance(term, Term) and term.gate and getattr(target, "gate", None) is not term.gate:
            weights = self.moments(term.gate).mean.T
        if term.per_row and self.weights is not None and not (target and target.per_row):
            weights = self.weights if weights is None else weights * self.weights
        return weights

    def _slopes_at(self, block: Block, target: Variable, sent: SentSlopes) -> Slopes:
        """Return the sum of the slopes that a block's children send it, on the way to `target`."""
        messages = []
        for child, index in self._children[block]:
            if child not in sent:
                if isinstance(child, Term):
                    weights = self.weights_of(child, target)
                    sent[child] = child.total_slopes(weights, *self._inputs(child))
                elif isinstance(child, Function):
                    at_child = self._slopes_at(child, target, sent)
                    sent[child] = child.backward(at_child, *self._inputs(child))
            messages.append(evaluate_slopes(sent[child][index]))

        total = reduce(Slopes.plus, messages or [Slopes()])
        if block.takes_pairs:
            return total.in_pairs(self.moments(block).mean)
        return total.without_pairs(self.moments(block).mean)

    def _costs_by_row(self, terms: Iterable[Term], target: Block) -> np.ndarray:
        """Return the terms' cost for each row of `target`, in its shape less the last axis."""
        shape = target.shape[:-1]
        total = np.zeros(shape)
        for term in terms:
            weights = self.weights_of(term, target)
            cost = self._unweighted_cost(term)
            if weights is not None:
                cost = cost * weights
            total += sum_to_shape(cost, term.shape[:-1], shape)
        return total

    def _unweighted_cost(self, term: Term) -> np.ndarray:
        """Return `term.cost` at the present posterior."""
        if term not in self._costs:
            self._costs[term] = term.cost(*self._inputs(term))
        return self._costs[term]

    def _inputs(self, block: Block) -> Iterator[Moments]:
        """Return the moments of each of a block's parents."""
        return map(self.moments, block.parents)

    def _find_dependents(self, block: Block) -> list[Block]:
        """Return the functions that a block feeds, and the terms in which they end."""
        children = [child for child, _ in self._children[block]]
        found = list(children)
        for child in children:
            if isinstance(child, Function):
                found += self._find_dependents(child)
        return list(dict.fromkeys(found))

    def _count_rows(self) -> int:
        """Return the number of rows, after checking that the blocks' rows and clusters agree."""
        counts = {block.shape[-2] for block in self.blocks if block.per_row}
        if len(counts) != 1:
            raise WiringError(
                f"A model needs one number of rows, but its blocks have {sorted(counts)}"
            )
        for term in self.terms:
            if term.per_row and len(term.shape) > 2 and not term.gate:
                raise WiringError(
                    f"{term} has clusters, so pass the observations through a Mixture"
                )
        return counts.pop()

    def _check_weights(self) -> None:
        """Raise an error if the rows' weights are invalid, or these rows cannot be weighted."""
        weights = self.weights
        if weights is None:
            return
        if weights.shape != (self.n_rows,) or not 0 <= weights.min() <= weights.sum() < np.inf:
            raise ValueError(f"weights must be {self.n_rows} finite numbers, none of them negative")
        if any(block.links_rows for block in self.blocks):
            raise WiringError("Rows that a Delay links cannot be weighted; weight the observations")


def with_members(terms: Iterable[Term]) -> list[Term]:
    """Return the terms, with each mixture preceded by the observations in it."""
    return [member for term in terms for member in getattr(term, "members", [term])]


def ancestors(blocks: Iterable[Block]) -> list[Block]:
    """Return these blocks and all that they depend on, with children before their parents."""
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
