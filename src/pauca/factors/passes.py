"""Carry a fit from a sample to all the rows, in a few passes over them.

A pass adds up the rows' costs, and their slopes for each shared variable. The sample is then fitted
again, tilted so that its slopes are those of all the rows (Shamir, Srebro and Zhang, 2014). That
stops only at their optimum, and nears it almost as Newton's method would.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from pauca._core.workers import Workers
from pauca.blocks import Model
from pauca.blocks.messages import Slopes
from pauca.blocks.tilt import Tilt
from pauca.factors.inference import Fitted
from pauca.factors.layout import Layout
from pauca.factors.network import Network
from pauca.factors.table import Table
from pauca.streams.runners import Runner
from pauca.streams.shards import take
from pauca.streams.source import BLOCK_CELLS, Source
from pauca.tables.cells import read_cells

# In sweeps. Where the cost is nearly flat, a long fit follows the tilt too far.
_STAGES = 1, 6, 43
_PART_CELLS = 400_000  # so that a block's copies stay in the cache, and need no fresh pages


@dataclass
class Standing:
    """The best weights so far with the cost after each pass, and those to try next, if any."""

    best: Fitted
    costs: list[float]
    trials: list[Fitted]  # the boldest last
    converged: bool = False
    stages: int = len(_STAGES)


class _Totals(NamedTuple):
    cost: float
    slopes: dict[str, Slopes]
    factor_sums: Any

    def plus(self, other: "_Totals") -> "_Totals":
        slopes = {name: each.plus(other.slopes[name]) for name, each in self.slopes.items()}
        return _Totals(self.cost + other.cost, slopes, self.factor_sums + other.factor_sums)


@dataclass
class Passes:
    source: Source
    layout: Layout
    runner: Runner
    n_jobs: int | None

    def summary(self, most_rows: int) -> tuple[Table, float] | None:
        """For the linear model, so few rows that stand for all, if there are; and the Jacobian."""
        table, jacobian = None, 0.0
        for part, more in self._over_blocks(partial(_summarised, self.layout)):
            table = part if table is None else table.above(part).for_linear_model()
            jacobian += more
            if len(table.values) > most_rows + 5 * table.values.shape[1]:
                return None
        return None if table is None else (table, jacobian)

    def advanced(self, standing: Standing, sample: Table, tol: float) -> Standing:
        """After one more pass. The sample's weights add up to the number of rows."""
        *fallbacks, trial = standing.trials
        blocks = self._over_blocks(partial(_block_totals, trial, self.layout, self.n_jobs))
        totals, network = reduce(_Totals.plus, blocks), trial.infer(sample)
        model = network.model
        cost = totals.cost + sum(model.cost_of(term) for term in model.terms if not term.per_row)
        if standing.costs and not cost < standing.costs[-1]:
            return replace(
                standing, trials=fallbacks, converged=not fallbacks, stages=len(fallbacks)
            )
        gained, least = (
            standing.costs[-1] - cost if standing.costs else np.inf,
            tol * len(self.source),
        )
        trials, promised = _trials(network, totals, _STAGES[: standing.stages], tol)
        done = min(gained, max(promised, gained / 100)) <= least
        return Standing(
            trial, [*standing.costs, cost], [] if done else trials, done, standing.stages
        )

    def _over_blocks(self, step: Any) -> Iterator[Any]:
        return self.runner.blocks(step, self.source, self.source.rows_in(BLOCK_CELLS))


def _trials(
    network: Network, totals: _Totals, stages: Sequence[int], tol: float
) -> tuple[list[Fitted], float]:
    """The weights after each stage of fitting the tilted sample, and the gain that it promises."""
    own, trials = _totals(network), []
    tilts = [
        Tilt(network.variables[name], totals.slopes[name].plus(slopes.times(-1)))
        for name, slopes in own.slopes.items()
    ]
    model = network.model = Model(*network.terms, *tilts, weights=network.model.weights)
    before = model.cost()
    for sweeps in stages:
        promised = before - model.fit(sweeps, tol / 10).cost()
        trials.append(Fitted.of(network))
    for rotation in network.rotations:  # only now, as the tilts would not turn with it
        rotation.apply(model, totals.factor_sums - own.factor_sums)
    return [*trials[:-1], Fitted.of(network)], promised


def _table(layout: Layout, rows: Any) -> tuple[Table, float]:
    cells = read_cells(rows)
    table = layout.table(cells, np.ones(len(cells.numbers)))
    return table, layout.log_jacobian(cells, table).sum()


def _summarised(layout: Layout, rows: Any, start: int) -> tuple[Table, float]:
    table, jacobian = _table(layout, rows)
    return table.for_linear_model(), jacobian


def _block_totals(
    fitted: Fitted, layout: Layout, n_jobs: int | None, rows: Any, start: int
) -> _Totals:
    def part_totals(part: slice) -> _Totals:
        table, jacobian = _table(layout, take(rows, part))
        totals = reduce(_Totals.plus, fitted.by_blocks(table, _totals, Workers(1)))
        return totals._replace(cost=totals.cost + jacobian)

    with Workers(n_jobs) as workers:
        parts = workers.map(part_totals, rows.shape[0], max(1, _PART_CELLS // rows.shape[1]))
        return reduce(_Totals.plus, parts)


def _totals(network: Network) -> _Totals:
    """Of the rows alone. No shared variable feeds both rows and other shared ones."""
    model = network.model
    fed = {name: each for name, each in network.variables.items() if model.feeds_rows(each)}
    slopes = {name: model.slopes(each)._replace(curvature=None) for name, each in fed.items()}
    cost = sum(model.cost_of(term) for term in model.terms if term.per_row)
    return _Totals(cost, slopes, sum(rotation.sums(model) for rotation in network.rotations))
