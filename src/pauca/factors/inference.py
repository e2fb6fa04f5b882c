"""The posterior of new rows under fitted weights. No row's result depends on another's."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from pauca._core.summaries import has_gaps
from pauca._core.workers import Workers
from pauca.factors.complete_rows import CompleteRows, Posterior
from pauca.factors.network import PER_ROW, Estimate, Network, State, shared_part
from pauca.factors.table import Table

_BLOCK_CELLS = 2**20
_MOST_BLOCK_ROWS = 4000  # at a power of two, the lines of `pairs` would evict each other from cache
_MOST_ANCHORS = 2000
_SWEEPS_A_ROUND, _MOST_ROUNDS, _TOL = 5, 40, 1e-7
# Kept apart from the models, all of whose attributes are saved.
_closed_forms = WeakKeyDictionary["Fitted", CompleteRows]()


@dataclass
class Anchors:
    """Known points of a nonlinear model. A row starts from the one that it resembles most."""

    factors: np.ndarray
    expected: np.ndarray
    precisions: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, network: Network) -> "Anchors":
        expected, table = network.expected_values(), network.table
        precisions = np.zeros(expected.shape[1])
        for group in table.groups:
            errors = (table.values - expected)[:, group.outputs]
            squares = table.weights @ np.nan_to_num(errors**2) + 0.1
            precisions[group.outputs] = table.weights @ ~np.isnan(errors) / squares
        factors, some = (
            network.variables["factors"],
            slice(None, None, 1 + len(expected) // _MOST_ANCHORS),
        )
        return cls(factors.mean[some], expected[some], precisions, np.median(factors.var, axis=0))

    def nearest(self, values: np.ndarray) -> Estimate:
        weights = ~np.isnan(values) * self.precisions
        misfits = (
            weights @ self.expected.T**2 - 2 * (weights * np.nan_to_num(values)) @ self.expected.T
        )
        return Estimate(
            self.factors[(misfits + (self.factors**2).sum(axis=1)).argmin(axis=1)], self.spread
        )


@dataclass(eq=False)
class Fitted:
    """All that is kept of a network: its shared posteriors, by name."""

    means: dict[str, np.ndarray]
    spreads: dict[str, np.ndarray]
    posterior: str
    n_factors: int
    anchors: Anchors | None

    @classmethod
    def of(cls, network: Network) -> "Fitted":
        shared = shared_part(network.state())
        means, spreads = (
            {name: np.asarray(each[i]) for name, each in shared.items()} for i in (0, 1)
        )
        anchors = Anchors.of(network) if network.n_hidden else None
        return cls(means, spreads, network.posterior, network.n_factors, anchors)

    def state(self) -> State:
        return {name: Estimate(mean, self.spreads[name]) for name, mean in self.means.items()}

    def by_blocks(
        self, table: Table, result: Callable[[Network], Any], workers: Workers
    ) -> Iterator[Any]:
        """The result for the network of each block of rows."""
        return self._map(lambda rows: result(self.infer(rows)), table, workers)

    def posteriors(
        self, table: Table, result: Callable[[Posterior], Any], workers: Workers
    ) -> Iterator[Any]:
        """The result for the posterior of each block of rows."""

        def step(rows: Table) -> Any:
            if (
                self.anchors
                or self.posterior == "diagonal"
                or not rows.is_gaussian
                or has_gaps(rows.values).any()
            ):
                return result(Posterior.of(self.infer(rows)))
            if self not in _closed_forms:
                zeros = rows.rows(slice(1))._replace(values=np.zeros(rows.values[:1].shape))
                _closed_forms[self] = CompleteRows(self.infer(zeros))
            return result(_closed_forms[self].posterior(rows.values))

        return self._map(step, table, workers)

    def _map(self, step: Callable[[Table], Any], table: Table, workers: Workers) -> Iterator[Any]:
        *clusters, _, n_features = self.means["weights 0"].shape
        per_row = math.prod(clusters) * (n_features**2 + table.values.shape[1])
        block_rows = min(max(_BLOCK_CELLS // per_row, 1), _MOST_BLOCK_ROWS)
        return workers.map(lambda rows: step(table.rows(rows)), len(table.values), block_rows)

    def infer(self, table: Table, most_rounds: int = _MOST_ROUNDS) -> Network:
        """Each row is swept until its own cost settles."""
        shared = self.state()
        start = (
            self.anchors.nearest(table.values)
            if self.anchors
            else Estimate(np.zeros(self.n_factors))
        )
        network = Network(table, shared | {"factors": start}, self.posterior)
        if network.model.exact:
            network.model.sweep(network.named("factors") + network.named("clusters"))
            return network
        rows, unsettled = row_state(network), np.arange(network.n_rows)
        for rounds_left in reversed(range(most_rounds)):
            before, own = (
                network.model.row_costs(),
                [each for each in network.model.variables if each.per_row],
            )
            for _ in range(_SWEEPS_A_ROUND):
                network.model.sweep(own)
            put_rows(rows, unsettled, row_state(network))
            unsettled = unsettled[before - network.model.row_costs() > _TOL]
            if len(unsettled) == 0 or not rounds_left:
                break
            network = Network(
                table.rows(unsettled), shared | take_rows(rows, unsettled), self.posterior
            )
        return Network(table, shared | rows, self.posterior)


def row_state(network: Network) -> State:
    """A copy of the rows' own posteriors, in which every row has its own spread."""
    state = {}
    for name, (mean, spread) in network.state().items():
        if name in PER_ROW:
            shape = mean.shape + np.shape(spread)[mean.ndim :]
            state[name] = Estimate(mean.copy(), np.array(np.broadcast_to(spread, shape)))
    return state


def take_rows(state: State, rows: np.ndarray) -> State:
    return {
        name: Estimate(*(part[_at(each, rows)] for part in each)) for name, each in state.items()
    }


def put_rows(state: State, rows: np.ndarray, new: State) -> None:
    for name, each in state.items():
        for part, values in zip(each, new[name], strict=True):
            part[_at(each, rows)] = values


def _at(estimate: Estimate, rows: np.ndarray) -> tuple:
    return (*[slice(None)] * (estimate.mean.ndim - 2), rows)
