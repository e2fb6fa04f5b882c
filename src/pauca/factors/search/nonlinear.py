"""Fit HNFA, and let the cost choose its numbers of factors and hidden units.

Short fits race over the number of factors and the kind of start. The winner then matures: rows
move out of poor optima, and units come and go while the cost falls.
"""

import logging
from collections.abc import Iterator

import numpy as np

from pauca._core.workers import blocks
from pauca.factors.inference import Fitted, put_rows, row_state, take_rows
from pauca.factors.network import Estimate, Network, State, shared_part
from pauca.factors.search.growth import (
    from_scores,
    keeping_units,
    settled,
    with_factors,
    with_units,
)
from pauca.factors.search.hidden_units import promising_units, worthwhile_units
from pauca.factors.search.linear import fit_linear, most_factors
from pauca.factors.search.sizes import best_size, cheapest, with_fewest_factors
from pauca.factors.search.starts import principal_scores, unrolled_scores
from pauca.factors.table import Table

_MOST_UNITS = 64  # unless more are asked for
_SEARCH_ROWS = 2000
_MOST_UNROLLED_FACTORS = 3
_SHORT, _LONG = 25, 40  # sweeps
_TOL = 2e-4  # nats a row, for a sweep
_WORTHWHILE = 0.1  # nats a row, for a round of growth
_MOST_ROUNDS = 8

_log = logging.getLogger("pauca")


def fit_nonlinear(
    table: Table,
    n_factors: int | None,
    n_hidden: int | None,
    posterior: str,
    random: np.random.RandomState,
) -> Network:
    """A network near its optimum. A size that is given stays fixed."""
    if len(table.values) <= _SEARCH_ROWS:
        return _Search(table, n_factors, n_hidden, posterior, random).run()
    sample = table.rows(random.choice(len(table.values), _SEARCH_ROWS, replace=False))
    fitted = Fitted.of(_Search(sample, n_factors, n_hidden, posterior, random).run())
    network = settled(table, fitted.state() | _placed(fitted, table)[0], posterior)
    return _reseated(_fitted(network, _SHORT))


class _Search:
    def __init__(
        self,
        table: Table,
        n_factors: int | None,
        n_hidden: int | None,
        posterior: str,
        random: np.random.RandomState,
    ) -> None:
        self._table, self._posterior, self._random = table, posterior, random
        self._n_factors, self._n_hidden = n_factors, n_hidden

    def run(self) -> Network:
        table = self._table
        linear = _fitted(fit_linear(table, self._n_factors, self._posterior), 200)
        if self._n_hidden == 0:
            return linear
        best = self._matured(self._race(linear.filled(), linear.n_factors))
        if self._n_factors is None:
            best = self._resized(best)
        return best if self._n_hidden else cheapest(linear, best)

    def _race(self, values: np.ndarray, linear_factors: int) -> Network:
        """A linear model needs more factors than a nonlinear one, but may miss a curl wholly."""
        most = min(max(linear_factors, _MOST_UNROLLED_FACTORS), most_factors(self._table))
        sizes = [self._n_factors] if self._n_factors else list(_ladder(most))
        weights = self._table.weights
        starts = [(principal_scores(values, weights, sizes[-1])[0], sizes[-1])]
        if sizes[0] <= _MOST_UNROLLED_FACTORS:
            starts.append(
                (unrolled_scores(values, weights, _MOST_UNROLLED_FACTORS), _MOST_UNROLLED_FACTORS)
            )

        def entrant(k: int, _: Network | None) -> Network:
            return cheapest(*(self._started(each[:, :k]) for each, limit in starts if k <= limit))

        return best_size(sizes, entrant)

    def _started(self, scores: np.ndarray) -> Network:
        network = settled(self._table, from_scores(scores), self._posterior)
        count = self._n_hidden or min(8 + 4 * scores.shape[1], 32, len(scores))
        return _fitted(_reseated(_fitted(self._grown(network, count), _SHORT - 10)), 10)

    def _matured(self, network: Network) -> Network:
        best = self._pruned(_fitted(_reseated(network), _SHORT))
        for _ in range(_MOST_ROUNDS):
            trial = _reseated(best)
            count = min(4 + best.n_hidden // 4, _MOST_UNITS - best.n_hidden)
            if self._n_hidden is None and count:
                trial = self._grown(trial, count)
            trial = self._pruned(_fitted(trial, _LONG))
            gain = best.model.cost() - trial.model.cost()
            best = cheapest(best, trial)
            if gain < _WORTHWHILE * self._table.weights.sum():
                break
        return best

    def _resized(self, best: Network) -> Network:
        """Short fits favour spare factors, which soak up what the units have yet to learn."""

        def refit(smaller: Network, to_beat: float) -> Network:
            behind = _fitted(smaller, _SHORT).model.cost() - to_beat
            return self._matured(smaller) if behind < 0.5 * self._table.weights.sum() else smaller

        size, best = best.n_factors, with_fewest_factors(best, refit)
        while size <= best.n_factors < most_factors(self._table):
            trial = _fitted(settled(self._table, with_factors(best, 1), self._posterior), _SHORT)
            # The old size would have gained from the extra sweeps too.
            if trial.model.cost() > _fitted(best, _SHORT).model.cost():
                break
            best = self._pruned(trial)
        return best

    def _grown(self, network: Network, count: int) -> Network:
        layer = promising_units(network, count, self._random)
        log_precision = 9.0 if self._posterior == "structured" else 5.0
        return settled(self._table, with_units(network, layer, log_precision), self._posterior)

    def _pruned(self, network: Network) -> Network:
        while network.n_hidden and self._n_hidden is None:
            kept = worthwhile_units(network)
            if len(kept) == network.n_hidden:
                break
            trial = _fitted(settled(self._table, keeping_units(network, kept), self._posterior), 5)
            if trial.model.cost() > network.model.cost():
                break
            network = trial
        return network


def _reseated(network: Network) -> Network:
    """Start each row afresh from the row that fits it best, and keep that where it helps."""
    if not network.n_hidden:
        return network
    fresh, costs = _placed(Fitted.of(network), network.table)
    rows, better = row_state(network), np.flatnonzero(costs < network.model.row_costs())
    put_rows(rows, better, take_rows(fresh, better))
    return Network(network.table, shared_part(network.state()) | rows, network.posterior)


def _placed(fitted: Fitted, table: Table) -> tuple[State, np.ndarray]:
    """The rows' posteriors after a few sweeps as new rows, and their costs."""
    states, costs = [], []
    for rows in blocks(len(table.values), _SEARCH_ROWS):
        network = fitted.infer(table.rows(rows), most_rounds=1)
        states.append(row_state(network))
        costs.append(network.model.row_costs())
    parts = {name: zip(*(state[name] for state in states), strict=True) for name in states[0]}
    joined = {name: Estimate(*map(np.concatenate, each)) for name, each in parts.items()}
    return joined, np.concatenate(costs)


def _fitted(network: Network, sweeps: int) -> Network:
    cost = network.model.fit(sweeps, _TOL).cost()
    _log.debug("%d factors, %d hidden units: cost %.1f", network.n_factors, network.n_hidden, cost)
    return network


def _ladder(most: int) -> Iterator[int]:
    """1, 2, 3, 4, 5, 7, 9, 12 and so on, and then `most`."""
    size = 1
    while size < most:
        yield size
        size = max(size + 1, int(1.4 * size))
    yield most
