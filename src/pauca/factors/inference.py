"""The posterior of new rows under fitted weights. No row's result depends on another's."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import TypeVar

import numpy as np

from pauca._core.summaries import has_gaps
from pauca._core.workers import Workers
from pauca.blocks.estimate import Estimate
from pauca.factors.complete_rows import CompleteRows, FactorPosterior
from pauca.factors.network import Approximation, Network, Posteriors, shared_part
from pauca.factors.rows import put_rows, row_posteriors, take_rows
from pauca.saving.model import Learned
from pauca.tables.encoded import EncodedTable

Result = TypeVar("Result")

_BLOCK_CELLS = 2**20  # of second moments and outputs, so that a block's arrays stay in the cache
_MOST_BLOCK_ROWS = 4000  # at a power of two, the lines of `pairs` would evict each other from cache
_MOST_ANCHORS = 2000  # every new row is compared with each of them
_ANCHOR_PRIOR = 0.1  # added to a sum of squared errors, so that no precision is endless
_SWEEPS_A_ROUND = 5  # between checks, which cost about as much as a sweep
_MOST_ROUNDS = 40  # the few rows that take longer creep along a ridge
_TOL = 1e-7  # nats that a row must gain in a round to go on


@dataclass
class Anchors:
    """Training rows of a nonlinear model. A new row starts from the one that it resembles most."""

    factors: np.ndarray
    """Of shape (anchors, factors)."""
    expected: np.ndarray
    """Their fitted values, of shape (anchors, outputs)."""
    precisions: np.ndarray
    """Of each output's errors."""
    variance: np.ndarray
    """The usual posterior variance of each factor."""

    @classmethod
    def of(cls, network: Network) -> "Anchors":
        """Return evenly spaced rows of a fitted network."""
        table, expected = network.table, network.expected_values()
        precisions = np.zeros(expected.shape[1])
        for group in table.groups:
            errors = (table.values - expected)[:, group.outputs]
            squares = table.weights @ np.nan_to_num(errors**2) + _ANCHOR_PRIOR
            precisions[group.outputs] = table.weights @ ~np.isnan(errors) / squares

        factors = network.variables["factors"]
        some = slice(None, None, 1 + len(expected) // _MOST_ANCHORS)
        return cls(factors.mean[some], expected[some], precisions, np.median(factors.var, axis=0))

    def nearest(self, values: np.ndarray) -> Estimate:
        """Return for each row the factors of the anchor with the highest posterior density."""
        weights = ~np.isnan(values) * self.precisions
        squares = weights @ self.expected.T**2
        misfits = squares - 2 * (weights * np.nan_to_num(values)) @ self.expected.T
        best = (misfits + (self.factors**2).sum(axis=1)).argmin(axis=1)
        return Estimate(self.factors[best], self.variance)


@dataclass(eq=False)
class FittedWeights:
    """All that is kept of a network: the posteriors of the variables that its rows share."""

    posteriors: Posteriors
    approximation: Approximation
    n_factors: int
    anchors: Anchors | None
    _complete_rows: CompleteRows | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, network: Network) -> "FittedWeights":
        """Return the weights of a network as they stand."""
        shared = shared_part(network.posteriors())
        posteriors = {name: Estimate(*map(np.asarray, each)) for name, each in shared.items()}
        anchors = Anchors.of(network) if network.n_hidden else None
        return cls(posteriors, network.approximation, network.n_factors, anchors)

    def saved(self) -> Learned:
        """Return them as a model file holds them."""
        return {
            "means": {name: each.mean for name, each in self.posteriors.items()},
            "variances": {name: each.variance for name, each in self.posteriors.items()},
            "posterior": self.approximation,
            "n_factors": self.n_factors,
            "anchors": asdict(self.anchors) if self.anchors else None,
        }

    @classmethod
    def from_saved(cls, saved: Learned) -> "FittedWeights":
        """Undo `saved`."""
        means, variances = saved["means"], saved["variances"]
        posteriors = {name: Estimate(means[name], variances[name]) for name in means}
        anchors = Anchors(**saved["anchors"]) if saved["anchors"] else None
        return cls(posteriors, saved["posterior"], saved["n_factors"], anchors)

    def __getstate__(self) -> dict[str, object]:
        """A pickle is the same whether or not the model has been used."""
        return vars(self) | {"_complete_rows": None}

    def block_rows(self, n_outputs: int) -> int:
        """Return how many new rows to work on at a time."""
        *clusters, _, n_features = self.posteriors["weights 0"].mean.shape
        cells_a_row = math.prod(clusters) * (n_features**2 + n_outputs)
        return min(max(_BLOCK_CELLS // cells_a_row, 1), _MOST_BLOCK_ROWS)

    def network(self, table: EncodedTable) -> Network:
        """Return a network for new rows, whose posteriors are only started."""
        start = (
            self.anchors.nearest(table.values)
            if self.anchors
            else Estimate(np.zeros(self.n_factors))
        )
        return Network(table, self.posteriors | {"factors": start}, self.approximation)

    def infer(self, table: EncodedTable, most_rounds: int = _MOST_ROUNDS) -> Network:
        """Return a network for new rows, each of which was swept until its own cost settled."""
        network = self.network(table)
        if network.model.exact:
            network.model.sweep(network.named("factors") + network.named("clusters"))
            return network

        rows = row_posteriors(network)
        unsettled = np.arange(network.n_rows)
        for rounds_left in reversed(range(most_rounds)):
            costs_before = network.model.row_costs()
            per_row = [each for each in network.model.variables if each.per_row]
            for _ in range(_SWEEPS_A_ROUND):
                network.model.sweep(per_row)
            put_rows(rows, unsettled, row_posteriors(network))
            unsettled = unsettled[costs_before - network.model.row_costs() > _TOL]
            if len(unsettled) == 0 or not rounds_left:
                break
            start = self.posteriors | take_rows(rows, unsettled)
            network = Network(table.rows(unsettled), start, self.approximation)
        return Network(table, self.posteriors | rows, self.approximation)

    def map_networks(
        self, table: EncodedTable, result: Callable[[Network], Result], workers: Workers
    ) -> Iterator[Result]:
        """Yield the result for the inferred network of each block of rows."""
        return self._map(lambda rows: result(self.infer(rows)), table, workers)

    def map_factors(
        self, table: EncodedTable, result: Callable[[FactorPosterior], Result], workers: Workers
    ) -> Iterator[Result]:
        """Yield the result for the posterior of the factors in each block of rows."""
        return self._map(lambda rows: result(self._factor_posterior(rows)), table, workers)

    def _factor_posterior(self, table: EncodedTable) -> FactorPosterior:
        is_conjugate = table.is_gaussian and not self.anchors and self.approximation != "diagonal"
        if not is_conjugate or has_gaps(table.values).any():
            return FactorPosterior.of(self.infer(table))
        if self._complete_rows is None:
            zeros = table.rows(slice(1))._replace(values=np.zeros(table.values[:1].shape))
            self._complete_rows = CompleteRows(self.infer(zeros))
        return self._complete_rows.posterior(table.values)

    def _map(
        self, step: Callable[[EncodedTable], Result], table: EncodedTable, workers: Workers
    ) -> Iterator[Result]:
        block_rows = self.block_rows(table.values.shape[1])
        return workers.map(lambda rows: step(table.rows(rows)), len(table.values), block_rows)
