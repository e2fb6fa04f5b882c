"""Carry a fit from a sample to all the rows, in a few passes over them.

A pass adds up the rows' costs, and their gradients for each shared variable. The sample is then
fitted again, tilted so that its gradients are those of all the rows. That is DANE (Shamir, Srebro
and Zhang, 2014). It stops only at their optimum, and nears it almost as Newton's method would.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from pauca._core.workers import Workers
from pauca.blocks import Model
from pauca.blocks.messages import Slopes
from pauca.blocks.tilt import Tilt
from pauca.factors.inference import FittedWeights
from pauca.factors.network import Network
from pauca.saving.model import Learned
from pauca.streams.runners import Runner
from pauca.streams.shards import take
from pauca.streams.source import BLOCK_CELLS, Source
from pauca.tables.cells import TableLike, read_cells
from pauca.tables.encoded import EncodedTable
from pauca.tables.encoding import Encoder

Result = TypeVar("Result")

# Sweeps of the tilted sample, after each lot of which the weights are a candidate. Where the cost
# is nearly flat, a long fit follows the tilt too far, and an earlier candidate is needed.
_STAGES = 1, 6, 43
_PART_CELLS = 400_000  # so that a block's copies stay in the cache, and need no fresh pages
# `for_linear_model` leaves up to four complete rows an output as they are.
_SPARE_ROWS_AN_OUTPUT = 5
_LEAST_NEXT_GAIN = 0.01  # the share of a pass's gain that the next is taken to bring at least


@dataclass
class FitState:
    """The best weights so far with the cost after each pass, and those to try next, if any."""

    best: FittedWeights
    costs: list[float]
    candidates: list[FittedWeights]
    """In order of their steps' length."""
    converged: bool = False
    n_stages: int = len(_STAGES)

    def saved(self) -> Learned:
        """Return it as a checkpoint holds it."""
        candidates = [each.saved() for each in self.candidates]
        return vars(self) | {"best": self.best.saved(), "candidates": candidates}

    @classmethod
    def from_saved(cls, saved: Learned) -> "FitState":
        """Undo `saved`."""
        best, *candidates = map(FittedWeights.from_saved, [saved["best"], *saved["candidates"]])
        return cls(best, saved["costs"], candidates, saved["converged"], saved["n_stages"])


class _RowTotals(NamedTuple):
    """What some rows add to the cost, to its gradients, and to the factors' second moments."""

    cost: float
    slopes: dict[str, Slopes]
    factor_moments: np.ndarray | int

    def plus(self, other: "_RowTotals") -> "_RowTotals":
        slopes = {name: each.plus(other.slopes[name]) for name, each in self.slopes.items()}
        return _RowTotals(
            self.cost + other.cost, slopes, self.factor_moments + other.factor_moments
        )


@dataclass
class StreamingFit:
    """The passes over one source."""

    source: Source
    encoder: Encoder
    runner: Runner
    n_jobs: int | None

    def summary(self, most_rows: int) -> tuple[EncodedTable, float] | None:
        """Return few rows that stand for all in a linear model, and the log-Jacobian of all.

        Returns None if it takes over `most_rows`, as it does where many rows have gaps.
        """
        table, log_jacobian = None, 0.0
        for part, own_log_jacobian in self._over_blocks(partial(_summarised, self.encoder)):
            table = part if table is None else table.above(part).for_linear_model()
            log_jacobian += own_log_jacobian
            if len(table.values) > most_rows + _SPARE_ROWS_AN_OUTPUT * table.values.shape[1]:
                return None
        return None if table is None else (table, log_jacobian)

    def after_pass(self, state: FitState, sample: EncodedTable, tol: float) -> FitState:
        """Try the last candidate on all the rows. The sample's weights add up to their number."""
        *fallbacks, candidate = state.candidates
        blocks = self._over_blocks(partial(_block_totals, candidate, self.encoder, self.n_jobs))
        totals = reduce(_RowTotals.plus, blocks)
        network = candidate.infer(sample)
        shared_terms = (term for term in network.model.terms if not term.per_row)
        cost = totals.cost + sum(map(network.model.cost_of, shared_terms))
        if state.costs and not cost < state.costs[-1]:
            return replace(
                state, candidates=fallbacks, converged=not fallbacks, n_stages=len(fallbacks)
            )

        gain = state.costs[-1] - cost if state.costs else np.inf
        candidates, predicted_gain = _candidates(network, totals, _STAGES[: state.n_stages], tol)
        next_gain = min(gain, max(predicted_gain, _LEAST_NEXT_GAIN * gain))
        converged = bool(next_gain <= tol * len(self.source))
        costs = [*state.costs, cost]
        return FitState(
            candidate, costs, [] if converged else candidates, converged, state.n_stages
        )

    def _over_blocks(self, step: Callable[[TableLike, int], Result]) -> Iterator[Result]:
        return self.runner.blocks(step, self.source, self.source.rows_in(BLOCK_CELLS))


def _candidates(
    network: Network, totals: _RowTotals, stages: Sequence[int], tol: float
) -> tuple[list[FittedWeights], float]:
    """Return the weights after each stage of fitting the tilted sample, and its gain in cost."""
    own = _row_totals(network)
    tilts = [
        Tilt(network.variables[name], totals.slopes[name].plus(slopes.times(-1)))
        for name, slopes in own.slopes.items()
    ]
    model = network.model = Model(*network.terms, *tilts, weights=network.model.weights)
    cost_before = model.cost()

    candidates = []
    for n_sweeps in stages:
        gain = cost_before - model.fit(n_sweeps, tol / 10).cost()
        candidates.append(FittedWeights.of(network))
    for rotation in network.rotations:  # only now, as the tilts would not rotate with it
        rotation.apply(model, totals.factor_moments - own.factor_moments)
    return [*candidates[:-1], FittedWeights.of(network)], gain


def _encoded(encoder: Encoder, rows: TableLike) -> tuple[EncodedTable, float]:
    cells = read_cells(rows)
    table = encoder.encode(cells)
    return table, encoder.log_jacobian(cells, table).sum()


def _summarised(encoder: Encoder, rows: TableLike, start: int) -> tuple[EncodedTable, float]:
    table, log_jacobian = _encoded(encoder, rows)
    return table.for_linear_model(), log_jacobian


def _block_totals(
    weights: FittedWeights, encoder: Encoder, n_jobs: int | None, rows: TableLike, start: int
) -> _RowTotals:
    def part_totals(part: slice) -> _RowTotals:
        table, log_jacobian = _encoded(encoder, take(rows, part))
        totals = reduce(_RowTotals.plus, weights.map_networks(table, _row_totals, Workers(1)))
        return totals._replace(cost=totals.cost + log_jacobian)

    with Workers(n_jobs) as workers:
        parts = workers.map(part_totals, rows.shape[0], max(1, _PART_CELLS // rows.shape[1]))
        return reduce(_RowTotals.plus, parts)


def _row_totals(network: Network) -> _RowTotals:
    """Return the totals of the rows alone. No shared variable feeds both rows and shared ones."""
    model = network.model
    slopes = {
        name: model.slopes(variable)._replace(curvature=None)
        for name, variable in network.variables.items()
        if model.feeds_rows(variable)
    }
    cost = sum(model.cost_of(term) for term in model.terms if term.per_row)
    return _RowTotals(
        cost, slopes, sum(rotation.second_moment_sums(model) for rotation in network.rotations)
    )
