"""Coordinate ascent variational inference (CAVI): each variable is updated in turn.

A conjugate update goes straight to its optimum. Any other is a damped Newton step, which is checked
against the cost and undone if it did harm.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.order import as_random_state
from pauca.blocks.block import Block
from pauca.blocks.fitting import Move, minimise_cost
from pauca.blocks.graph import Graph, SentSlopes
from pauca.blocks.term import Posterior, Term, Variable

# A step size is kept from one sweep to the next. It recovers slowly and is cut sharply, as a
# rejected step wastes an evaluation of the cost.
_STEP_GROWTH = 1.5
_STEP_CUT = 0.3
_MIN_STEP = 1e-4  # so that a step size can recover within some twenty sweeps
_MAX_TRIES = 8  # the cuts then take a full step down to about the smallest
_ROUNDING = 1e-13  # a relative rise in the cost that is too small to count as harm


class Model(Graph):
    """A probabilistic model: the observations given, and every block that they depend on.

    `fit` lowers `cost()`, the negative evidence lower bound (ELBO) or variational free energy, by
    variational message passing. `moments(block)` then gives any block's posterior moments, and
    `row_costs()` each row's part of the cost.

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

    Attributes
    ----------
    variables : list of Variable
        The unknowns, in the order in which a sweep updates them.
    history : list of float
        The cost after each sweep, in nats.
    converged : bool
        Whether the last `fit` met its tolerance.

    References
    ----------
    Winn and Bishop (2005), "Variational message passing". Raiko, Valpola, Harva and Karhunen
    (2007), "Building blocks for variational Bayesian learning of latent variable models".

    Examples
    --------
    >>> from pauca.blocks import Gaussian, Model, Normal
    >>> s = Gaussian(1)
    >>> model = Model(Normal([[1.0]], s, 0)).fit()
    >>> s.mean.round(3), s.var.round(3), round(model.cost(), 3)
    (array([0.5]), array([0.5]), 1.516)

    For s ~ N(0, 1) and x ~ N(s, 1), the posterior is exact, and the cost is -ln p(x).
    """

    def __init__(
        self,
        *terms: Term,
        weights: ArrayLike | None = None,
        moves: Sequence[Move] = (),
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(terms, weights)
        self.moves = list(moves)
        self.history: list[float] = []
        self.converged = False
        self._step_sizes: dict[Variable, np.ndarray] = {}

        # Rows go first, so that they adapt to any start; then each variable before its parents.
        variables = [term for term in self.terms if isinstance(term, Variable)]
        self.variables = sorted(variables, key=lambda variable: not variable.per_row)

        random = as_random_state(random_state)
        for variable in variables:
            variable.initialise(random)

    def fit(
        self, max_sweeps: int = 1000, tol: float = 1e-6, hold: Iterable[Variable] = ()
    ) -> "Model":
        """Lower the cost, starting from the present posterior.

        The cost after each sweep is appended to `history`, and never rises.

        Parameters
        ----------
        max_sweeps : int
            The most times that each variable is updated.
        tol : float
            The fit stops when a sweep gains less than this many nats a row.
        hold : iterable of variables
            These are left as they are.

        Returns
        -------
        self : Model
        """
        held = set(hold)
        free = [variable for variable in self.variables if variable not in held]
        min_gain = tol * (self.n_rows if self.weights is None else self.weights.sum())

        # Another model may share these variables, and have changed them.
        self._moments = {}
        self._costs = {}
        self.converged = minimise_cost(
            self, self.sweep, free, self.moves, self.history, max_sweeps, min_gain
        )
        return self

    def sweep(self, variables: Sequence[Variable] | None = None) -> None:
        """Update each of these variables once; by default, all."""
        variables = self.variables if variables is None else variables
        for variable in variables:
            if variable.partner not in variables:
                self.update(variable, *(each for each in variables if each.partner is variable))

    def update(self, *group: Variable) -> None:
        """Lower the cost by changing these variables, of which any after the first are partners."""
        dependents = [block for variable in group for block in self._dependents[variable]]
        if group[0].per_row and any(block.links_rows for block in dependents):
            for parity in 0, 1:  # neighbouring rows share terms, so even and odd ones alternate
                self._update(group, dependents, np.arange(self.n_rows) % 2 == parity)
        else:
            self._update(group, dependents, None)

    def _update(
        self, group: Sequence[Variable], dependents: list[Block], row_mask: np.ndarray | None
    ) -> None:
        """Update a group of variables in the rows that `row_mask` selects, or else in all."""
        sent: SentSlopes = {}
        slopes = {variable: self.slopes(variable, sent) for variable in group}
        steps = {each: each.propose(slopes[each], *self._inputs(each)) for each in group}
        before = {variable: variable.posterior for variable in group}
        first = group[0]

        def take_step(step_sizes: np.ndarray) -> None:
            for variable in group:
                stepped = steps[variable](step_sizes)
                self.assign(variable, _select_rows(row_mask, stepped, before[variable]))

        # The update for a log-precision treats its units apart, so a covariance makes it inexact.
        ignores_cov = slopes[first].exp is not None and slopes[first].cov is not None
        if len(group) == 1 and not ignores_cov and all(block.exact for block in dependents):
            take_step(np.ones(()))
            return

        # Independent rows each keep a step size of their own, and try again in the next sweep.
        by_row = first.per_row and row_mask is None
        terms = [each for each in dict.fromkeys((*group, *dependents)) if isinstance(each, Term)]

        def local_cost() -> np.ndarray:
            if by_row:
                return self._costs_by_row(terms, first)
            return np.array(sum(map(self.cost_of, terms)))

        cost = local_cost()
        max_step = min(block.max_step for block in (first, *dependents))
        step_sizes = self._step_sizes.get(first, np.full(cost.shape, max_step))
        for _ in range(1 if by_row else _MAX_TRIES):
            take_step(step_sizes)
            accepted = local_cost() <= cost + _ROUNDING * np.abs(cost)
            step_sizes = np.where(accepted, _STEP_GROWTH, _STEP_CUT) * step_sizes
            step_sizes = np.clip(step_sizes, _MIN_STEP, max_step)
            if accepted.all():
                break
            for variable in group:
                self.assign(variable, _select_rows(accepted, variable.posterior, before[variable]))
        self._step_sizes[first] = step_sizes


def _select_rows(mask: np.ndarray | None, new: Posterior, old: Posterior) -> Posterior:
    """Return the new posterior in the rows where `mask` is true or None, and elsewhere the old."""
    if mask is None:
        return new
    n_leading_axes = new[0].ndim - 1
    fields = []
    for new_field, old_field in zip(new, old, strict=True):
        field_mask = mask[(..., *[None] * (new_field.ndim - n_leading_axes))]
        fields.append(np.where(field_mask, new_field, old_field))
    return type(new)(*fields)
