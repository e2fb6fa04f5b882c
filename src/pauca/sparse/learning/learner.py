"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro, 2010).

A step codes a batch of rows, adds the codes to running sums, and moves the atoms to fit those.
Rows are divided by a typical magnitude and rounded to float32 first, so units change nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from pauca._core.devices import Device, namespace, on_host, rows_at
from pauca._core.order import Picker, Shuffled
from pauca._core.workers import Workers
from pauca.sparse.learning.batched_sums import DiagonalSums
from pauca.sparse.learning.revival import neediest_rows, redundant_atoms
from pauca.sparse.learning.schedule import Batch
from pauca.sparse.learning.sums import Memory, Sums
from pauca.sparse.solvers.batched.coder import can_batch
from pauca.sparse.solvers.coder import MOST_GRAM_ATOMS
from pauca.sparse.solvers.goal import Goal

_SLACK = 0.3  # halves the time for codes of 30 atoms, and the atoms learn as well
_DEAD_USES = 0.1  # one use fades to this in about two windows
_REVIVAL_ROWS = 1024


@dataclass(frozen=True)
class Rules:
    """What stays the same throughout a fit. The first two are in units of the memory's scale."""

    goal: Goal
    longest: float  # rows are cut to this, as a wild one would freeze every atom that it uses
    positive_atoms: bool
    device: Device | None


class Learner:
    """Improves a copy of a `Memory`."""

    def __init__(self, memory: Memory, rules: Rules, workers: Workers) -> None:
        self._rules, self._workers, self._scale = rules, workers, memory.scale
        self.rows_seen, self.steps = memory.rows_seen, memory.steps
        self._least, self._device = (
            0.0 if rules.positive_atoms else -np.inf,
            rules.device or Device(),
        )
        too_many = len(memory.atoms) > MOST_GRAM_ATOMS and can_batch(rules.goal)
        self._sums: Any = (
            DiagonalSums(memory, self._least, self._device)
            if rules.device or too_many
            else Sums(memory, self._least, workers)
        )
        self._average = self._device.put(memory.average.copy())

    def memory(self) -> Memory:
        """Its arrays change if learning goes on."""
        parts = self._sums.atoms, self._average, self._sums.energies, self._sums.uses
        atoms, average, energies, uses = map(on_host, parts)
        return Memory(
            self._scale, atoms, average, energies, uses, self._sums.sums, self.rows_seen, self.steps
        )

    def learn(
        self, X: Any, order: Shuffled, place: int, batches: Iterable[Batch], revive: bool = True
    ) -> None:
        """From the rows that follow `place` in the order."""

        def started() -> Iterator[tuple[Batch, Iterator[Any]]]:
            taken = place
            for batch in batches:
                # A batch that leaves no older codes waits for the newest atoms, and is exact.
                run, slack = (self._workers.start, _SLACK) if batch.keep else (None, 0.0)
                yield (
                    batch,
                    self._code(X, order.following(taken), batch.size, batch.goal, run, slack),
                )
                taken += batch.size

        for batch, blocks in _one_ahead(started()):
            self._sums.absorb(blocks, batch.keep)
            self._average += batch.blend * (self._sums.atoms - self._average)
            self.rows_seen, self.steps = self.rows_seen + batch.size, self.steps + 1
            if revive:
                self.revive_dead(X, order)

    def revive_dead(self, X: Any, order: Shuffled) -> None:
        # A few rows at the start of a stream cannot show that an atom is of no use.
        if self.rows_seen >= self._average.shape[0]:
            self._revive(np.flatnonzero(on_host(self._sums.uses) < _DEAD_USES), X, order)

    def recycle(self, X: Any, order: Shuffled) -> None:
        """Move atoms that nearly repeat others to where they are needed."""
        self._revive(
            redundant_atoms(self._sums.atoms, self._sums.energies, self._workers), X, order
        )

    def objectives(self, X: Any, pick: Picker, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Standardised rows, and the objective of each."""
        goal = self._rules.goal
        found = [self._sums.objectives(each, goal) for each in self._code(X, pick, n_rows, goal)]
        rows, objectives = map(np.concatenate, zip(*found, strict=True))
        return rows, objectives

    def _revive(self, spare: np.ndarray, X: Any, order: Shuffled) -> None:
        """Replace these atoms, as far as there are rows that would gain from one of their own."""
        if len(spare) == 0:
            return
        pick = order.following(
            np.random.RandomState(self.steps).randint(X.shape[0], dtype=np.int64)
        )
        rows, objectives = self.objectives(X, pick, min(_REVIVAL_ROWS, X.shape[0]))
        fresh = neediest_rows(
            np.maximum(rows, self._least), objectives, self._rules.goal, len(spare)
        )
        if len(fresh):
            self._sums.renew(spare[: len(fresh)], fresh)
            new = self._device.put(np.isin(np.arange(self._average.shape[0]), spare[: len(fresh)]))
            self._average = self._device.xp.where(new[:, None], self._sums.atoms, self._average)

    def _code(
        self,
        X: Any,
        pick: Picker,
        n_rows: int,
        goal: Goal,
        run: Callable[..., Iterator[Any]] | None = None,
        slack: float = 0.0,
    ) -> Iterator[Any]:
        """The first `n_rows` rows of `pick`, in blocks. Without `run`, they start when needed."""

        def blocks(run: Callable[..., Iterator[Any]]) -> Iterator[Any]:
            code, block_rows = self._sums.coder(goal, n_rows, slack)
            return run(
                lambda part: code(self._standardised(rows_at(X, pick(part)))), n_rows, block_rows
            )

        return blocks(run) if run else chain.from_iterable(map(blocks, [self._workers.map]))

    def _standardised(self, rows: Any) -> Any:
        xp, longest = namespace(rows), self._rules.longest
        rows = rows if rows.dtype == xp.float32 else xp.astype(rows, xp.float64, copy=False)
        rows = self._device.put(xp.astype(rows / self._scale, xp.float32, copy=False))
        xp = self._device.xp
        squares = xp.vecdot(rows, rows)
        if xp.all(squares <= longest**2):
            return rows
        lengths = xp.linalg.vector_norm(xp.where(xp.isnan(rows), 0, rows), axis=1, keepdims=True)
        return rows * (longest / xp.clip(lengths, min=longest))


def _one_ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """Start each batch before the last is used, so threads code while the atoms are updated.

    Codes then come from atoms one step old, which is little beside the window's own lag.
    """
    return (batch for batch, _ in pairwise(chain(batches, [None])) if batch)
