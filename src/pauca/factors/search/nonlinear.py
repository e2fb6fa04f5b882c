"""Fit HNFA, and let the cost choose its numbers of factors and hidden units.

Short fits compete over the number of factors and the kind of start. In the best of them, rows then
move out of poor local optima, and units are added and pruned while the cost falls.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pauca._core.workers import blocks
from pauca.blocks.estimate import Estimate
from pauca.factors.inference import FittedWeights
from pauca.factors.network import Approximation, Network, Posteriors, shared_part
from pauca.factors.rows import put_rows, row_posteriors, take_rows
from pauca.factors.search.growth import (
    from_scores,
    keeping_units,
    warm_start,
    with_factors,
    with_units,
)
from pauca.factors.search.hidden_units import promising_units, worthwhile_units
from pauca.factors.search.linear import fit_linear, most_factors
from pauca.factors.search.sizes import best_size, cheapest, with_fewest_factors
from pauca.factors.search.starts import isomap_scores, principal_scores
from pauca.tables.encoded import EncodedTable

_SEARCH_ROWS = 2000  # Isomap takes the square of this, and more rows seldom change the sizes
_MOST_ISOMAP_FACTORS = 3  # in more dimensions, so few rows have no near neighbours
_SIZE_RATIO = 1.4  # between the numbers of factors that are tried

# A sweep costs the square of the units, so a fit starts with few, and adds a quarter at a time.
_MOST_UNITS = 64  # unless more are asked for
_FIRST_UNITS = 8
_FIRST_UNITS_A_FACTOR = 4
_MOST_FIRST_UNITS = 32
_LEAST_NEW_UNITS = 4
# New units have little noise, or they would be switched off before they are used. A diagonal
# posterior pays for a precise unit in the factors' variance, so it starts with more.
_NEW_UNIT_LOG_PRECISION = {"structured": 9.0, "diagonal": 5.0}

# Each stage has about as many sweeps as it takes to rank what it compares.
_LINEAR_SWEEPS = 200
_SHORT_SWEEPS = 25
_SWEEPS_AFTER_REINITIALISING = 10  # the last of a first short fit
_LONG_SWEEPS = 40
_SWEEPS_AFTER_PRUNING = 5
_TOL = 2e-4  # nats a row, for a sweep
_LEAST_GAIN = 0.1  # nats a row, for a round of growth; smaller gains hardly change predictions
_MOST_ROUNDS = 8  # enough to grow from the first units to the most
_WITHIN_REACH = 0.5  # nats a row that growth can be expected to win back for a smaller model

_log = logging.getLogger("pauca")


def fit_nonlinear(
    table: EncodedTable,
    n_factors: int | None,
    n_hidden: int | None,
    approximation: Approximation,
    random: np.random.RandomState,
) -> Network:
    """Return a network near its optimum. A size that is given stays fixed."""
    if len(table.values) <= _SEARCH_ROWS:
        return _Search(table, n_factors, n_hidden, approximation, random).run()
    sample = table.rows(random.choice(len(table.values), _SEARCH_ROWS, replace=False))
    weights = FittedWeights.of(_Search(sample, n_factors, n_hidden, approximation, random).run())
    rows, _ = _as_new_rows(weights, table)
    network = warm_start(table, weights.posteriors | rows, approximation)
    return _reinitialise_rows(_fitted(network, _SHORT_SWEEPS))


@dataclass
class _Search:
    table: EncodedTable
    n_factors: int | None
    n_hidden: int | None
    approximation: Approximation
    random: np.random.RandomState

    def run(self) -> Network:
        linear = _fitted(fit_linear(self.table, self.n_factors, self.approximation), _LINEAR_SWEEPS)
        if self.n_hidden == 0:
            return linear
        best = self._grow_and_prune(self._best_start(linear.filled_z_scores(), linear.n_factors))
        if self.n_factors is None:
            best = self._with_best_factors(best)
        return best if self.n_hidden else cheapest(linear, best)

    def _best_start(self, values: np.ndarray, n_linear_factors: int) -> Network:
        """A linear model needs more factors than a nonlinear one, but may miss a curl wholly."""
        most = min(max(n_linear_factors, _MOST_ISOMAP_FACTORS), most_factors(self.table))
        sizes = [self.n_factors] if self.n_factors else list(_sizes_up_to(most))
        starts = [principal_scores(values, self.table.weights, sizes[-1])[0]]
        if sizes[0] <= _MOST_ISOMAP_FACTORS:
            starts.append(isomap_scores(values, self.table.weights, _MOST_ISOMAP_FACTORS))

        def best_of_size(size: int, _: Network | None) -> Network:
            wide_enough = (scores for scores in starts if size <= scores.shape[1])
            return cheapest(*(self._short_fit(scores[:, :size]) for scores in wide_enough))

        return best_size(sizes, best_of_size)

    def _short_fit(self, scores: np.ndarray) -> Network:
        n_rows, n_factors = scores.shape
        n_units = min(_FIRST_UNITS + _FIRST_UNITS_A_FACTOR * n_factors, _MOST_FIRST_UNITS, n_rows)
        network = self._grown(self._warm_start(from_scores(scores)), self.n_hidden or n_units)
        network = _fitted(network, _SHORT_SWEEPS - _SWEEPS_AFTER_REINITIALISING)
        return _fitted(_reinitialise_rows(network), _SWEEPS_AFTER_REINITIALISING)

    def _grow_and_prune(self, network: Network) -> Network:
        best = self._pruned(_fitted(_reinitialise_rows(network), _SHORT_SWEEPS))
        for _ in range(_MOST_ROUNDS):
            trial = _reinitialise_rows(best)
            n_new = min(_LEAST_NEW_UNITS + best.n_hidden // 4, _MOST_UNITS - best.n_hidden)
            if self.n_hidden is None and n_new:
                trial = self._grown(trial, n_new)
            trial = self._pruned(_fitted(trial, _LONG_SWEEPS))
            gain = best.model.cost() - trial.model.cost()
            best = cheapest(best, trial)
            if gain < _LEAST_GAIN * self.table.weights.sum():
                break
        return best

    def _with_best_factors(self, best: Network) -> Network:
        """Short fits favour spare factors, which soak up what the units have yet to learn."""

        def refit(smaller: Network, cost_to_beat: float) -> Network:
            shortfall = _fitted(smaller, _SHORT_SWEEPS).model.cost() - cost_to_beat
            is_within_reach = shortfall < _WITHIN_REACH * self.table.weights.sum()
            return self._grow_and_prune(smaller) if is_within_reach else smaller

        first_size = best.n_factors
        best = with_fewest_factors(best, refit)
        while first_size <= best.n_factors < most_factors(self.table):
            trial = _fitted(self._warm_start(with_factors(best, 1)), _SHORT_SWEEPS)
            # The old size would have gained from the extra sweeps too.
            if trial.model.cost() > _fitted(best, _SHORT_SWEEPS).model.cost():
                break
            best = self._pruned(trial)
        return best

    def _grown(self, network: Network, count: int) -> Network:
        layer = promising_units(network, count, self.random)
        log_precision = _NEW_UNIT_LOG_PRECISION[self.approximation]
        return self._warm_start(with_units(network, layer, log_precision))

    def _pruned(self, network: Network) -> Network:
        while network.n_hidden and self.n_hidden is None:
            kept = worthwhile_units(network)
            if len(kept) == network.n_hidden:
                break
            trial = _fitted(self._warm_start(keeping_units(network, kept)), _SWEEPS_AFTER_PRUNING)
            if trial.model.cost() > network.model.cost():
                break
            network = trial
        return network

    def _warm_start(self, start: Posteriors) -> Network:
        return warm_start(self.table, start, self.approximation)


def _reinitialise_rows(network: Network) -> Network:
    """Start each row afresh from the row that fits it best, and keep that where it helps."""
    if not network.n_hidden:
        return network
    fresh, costs = _as_new_rows(FittedWeights.of(network), network.table)
    rows = row_posteriors(network)
    improved = np.flatnonzero(costs < network.model.row_costs())
    put_rows(rows, improved, take_rows(fresh, improved))
    return Network(network.table, shared_part(network.posteriors()) | rows, network.approximation)


def _as_new_rows(weights: FittedWeights, table: EncodedTable) -> tuple[Posteriors, np.ndarray]:
    """Return the rows' posteriors after a few sweeps as new rows, and their costs."""
    by_block, costs = [], []
    for rows in blocks(len(table.values), _SEARCH_ROWS):
        network = weights.infer(table.rows(rows), most_rounds=1)
        by_block.append(row_posteriors(network))
        costs.append(network.model.row_costs())
    parts = {name: zip(*(each[name] for each in by_block), strict=True) for name in by_block[0]}
    joined = {name: Estimate(*map(np.concatenate, each)) for name, each in parts.items()}
    return joined, np.concatenate(costs)


def _fitted(network: Network, n_sweeps: int) -> Network:
    cost = network.model.fit(n_sweeps, _TOL).cost()
    _log.debug("%d factors, %d hidden units: cost %.1f", network.n_factors, network.n_hidden, cost)
    return network


def _sizes_up_to(most: int) -> Iterator[int]:
    """Yield 1, 2, 3, 4, 5, 7, 9, 12 and so on, and then `most`."""
    size = 1
    while size < most:
        yield size
        size = max(size + 1, int(_SIZE_RATIO * size))
    yield most
