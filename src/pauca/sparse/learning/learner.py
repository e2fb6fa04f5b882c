"""The step of online dictionary learning (Mairal, Bach, Ponce and Sapiro, 2010).

A step codes a batch of rows, adds the codes to running sums, and moves the atoms to fit those.
Rows are divided by a typical magnitude and rounded to float32 first, so units change nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np

from pauca._core.devices import Device, namespace, on_host, take_rows
from pauca._core.order import Picker, ShuffledOrder
from pauca._core.workers import Workers
from pauca.sparse.arrays import Array
from pauca.sparse.learning.diagonal_statistics import DiagonalStatistics
from pauca.sparse.learning.replacement import redundant_atoms, replacement_atoms
from pauca.sparse.learning.schedule import Batch
from pauca.sparse.learning.state import LearnerState
from pauca.sparse.learning.statistics import CodedBlock, FullStatistics, Statistics
from pauca.sparse.solvers.base import MAX_GRAM_ATOMS
from pauca.sparse.solvers.batched.solver import can_batch
from pauca.sparse.solvers.goal import Goal

Item = TypeVar("Item")

_SLACK = 0.3  # halves the time for codes of 30 atoms, and the atoms learn as well
_DEAD_USE_COUNT = 0.1  # one use fades to this in about two windows
_CANDIDATE_ROWS = 1024  # for new atoms: more give better ones, but all must be coded


@dataclass(frozen=True)
class LearnerConfig:
    """What stays the same throughout a fit. The first two are in units of the state's scale."""

    goal: Goal
    max_row_norm: float  # rows are cut to this, as an outlier would freeze every atom that it uses
    positive_atoms: bool
    device: Device | None


class Learner:
    """A learner improves its own copy of a `LearnerState`, from (rows, features) arrays `X`."""

    def __init__(self, state: LearnerState, config: LearnerConfig, workers: Workers) -> None:
        self._config = config
        self._workers = workers
        self._scale = state.scale
        self._lower_bound = 0.0 if config.positive_atoms else -np.inf
        self._device = config.device or Device()
        self._averaged_atoms = self._device.put(state.averaged_atoms.copy())
        self.rows_seen = state.rows_seen
        self.steps = state.steps

        self._statistics: Statistics[Any]
        too_many_atoms = len(state.atoms) > MAX_GRAM_ATOMS and can_batch(config.goal)
        if config.device or too_many_atoms:
            self._statistics = DiagonalStatistics(state, self._lower_bound, self._device)
        else:
            self._statistics = FullStatistics(state, self._lower_bound, workers)

    def state(self) -> LearnerState:
        """Return the present state, whose arrays change if learning goes on."""
        return LearnerState(
            scale=self._scale,
            atoms=on_host(self._statistics.atoms),
            averaged_atoms=on_host(self._averaged_atoms),
            energies=on_host(self._statistics.energies),
            use_counts=on_host(self._statistics.use_counts),
            sums=self._statistics.sums,
            rows_seen=self.rows_seen,
            steps=self.steps,
        )

    def learn(
        self,
        X: Array,
        order: ShuffledOrder,
        start: int,
        batches: Iterable[Batch],
        replace_dead: bool = True,
    ) -> None:
        """Take a step for each batch, on the rows of `X` from position `start` in the order."""

        def coded_batches() -> Iterator[tuple[Batch, Iterator[CodedBlock]]]:
            position = start
            for batch in batches:
                pick = order.starting_at(position)
                if batch.decay:
                    blocks = self._code(
                        X, pick, batch.size, batch.goal, _SLACK, self._workers.start
                    )
                else:  # it leaves no older codes, so it waits for the newest atoms, and is exact
                    blocks = self._code_when_needed(X, pick, batch.size, batch.goal)
                yield batch, blocks
                position += batch.size

        # Threads code a batch while the last one updates the atoms. Its codes then come from atoms
        # one step old, which is little beside the window's own lag.
        for batch, blocks in _one_ahead(coded_batches()):
            self._statistics.update(blocks, batch.decay)
            change = self._statistics.atoms - self._averaged_atoms
            self._averaged_atoms += batch.averaging_weight * change
            self.rows_seen += batch.size
            self.steps += 1
            if replace_dead:
                self.replace_dead_atoms(X, order)

    def replace_dead_atoms(self, X: Array, order: ShuffledOrder) -> None:
        """Replace the atoms that no recent row has used."""
        # A few rows at the start of a stream cannot show that an atom is of no use.
        if self.rows_seen >= self._averaged_atoms.shape[0]:
            is_dead = on_host(self._statistics.use_counts) < _DEAD_USE_COUNT
            self._replace(np.flatnonzero(is_dead), X, order)

    def replace_redundant_atoms(self, X: Array, order: ShuffledOrder) -> None:
        """Replace the atoms that nearly repeat others."""
        statistics = self._statistics
        redundant = redundant_atoms(statistics.atoms, statistics.energies, self._workers)
        self._replace(redundant, X, order)

    def objectives(self, X: Array, pick: Picker, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the first `n_rows` of `pick` as scaled rows without gaps, and their objectives."""
        goal = self._config.goal
        blocks = self._code_when_needed(X, pick, n_rows, goal)
        results = [self._statistics.objectives(each, goal) for each in blocks]
        rows, objectives = map(np.concatenate, zip(*results, strict=True))
        return rows, objectives

    def _replace(self, indices: np.ndarray, X: Array, order: ShuffledOrder) -> None:
        """Replace these atoms, as far as there are rows that would gain from one of their own."""
        if len(indices) == 0:
            return
        n_rows = X.shape[0]
        start = np.random.RandomState(self.steps).randint(n_rows, dtype=np.int64)
        rows, objectives = self.objectives(
            X, order.starting_at(start), min(_CANDIDATE_ROWS, n_rows)
        )
        rows = np.maximum(rows, self._lower_bound)
        new_atoms = replacement_atoms(rows, objectives, self._config.goal, len(indices))
        if len(new_atoms) == 0:
            return

        indices = indices[: len(new_atoms)]
        self._statistics.replace_atoms(indices, new_atoms)
        is_new = self._device.put(np.isin(np.arange(self._averaged_atoms.shape[0]), indices))
        self._averaged_atoms = self._device.xp.where(
            is_new[:, None], self._statistics.atoms, self._averaged_atoms
        )

    def _code(
        self,
        X: Array,
        pick: Picker,
        n_rows: int,
        goal: Goal,
        slack: float,
        run: Callable[..., Iterator[CodedBlock]],
    ) -> Iterator[CodedBlock]:
        """Code the first `n_rows` of `pick` on the present atoms, by a method of the workers."""
        encode_block, block_rows = self._statistics.encoder(goal, n_rows, slack)
        return run(
            lambda part: encode_block(self._scaled(take_rows(X, pick(part)))), n_rows, block_rows
        )

    def _code_when_needed(
        self, X: Array, pick: Picker, n_rows: int, goal: Goal
    ) -> Iterator[CodedBlock]:
        """Yield blocks with no slack, on the atoms as they are when the first is asked for."""
        yield from self._code(X, pick, n_rows, goal, 0.0, self._workers.map)

    def _scaled(self, rows: Array) -> Array:
        """Return the rows over the scale, in float32 on the device, and cut to `max_row_norm`."""
        xp = namespace(rows)
        if rows.dtype != xp.float32:
            rows = xp.astype(rows, xp.float64, copy=False)
        rows = self._device.put(xp.astype(rows / self._scale, xp.float32, copy=False))

        xp = self._device.xp
        max_norm = self._config.max_row_norm
        if xp.all(xp.vecdot(rows, rows) <= max_norm**2):
            return rows
        norms = xp.linalg.vector_norm(xp.where(xp.isnan(rows), 0, rows), axis=1, keepdims=True)
        return rows * (max_norm / xp.clip(norms, min=max_norm))


def _one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield each item only once the next has been made."""
    return (item for item, _ in pairwise(chain(items, [None])) if item)
