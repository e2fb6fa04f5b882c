"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro, 2010), with a growing memory.

A step codes a batch of rows, adds the codes A to running sums A'A and A'X, and moves the atoms
to fit those sums. The sums remember a window of recent rows that widens with the rows seen.
Early steps are therefore small, frequent and bold, and later ones average the noise away.

Rows are divided by a typical magnitude and rounded to float32 first, so units change nothing.
A row's gaps enter the sums as its code predicts them, which is a step of EM.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from pauca.kernels.dense import aligned_zeros, padded
from pauca.rows.order import Picker, Shuffled
from pauca.rows.workers import Workers
from pauca.sparse.coder import Coder, Codes
from pauca.sparse.coding import row_objectives, solver_for
from pauca.sparse.goal import Goal
from pauca.sparse.lasso import Lasso
from pauca.sparse.learning_kernel import add_codes, update_atoms
from pauca.sparse.revival import neediest_rows, redundant_atoms
from pauca.sparse.start import default_alpha, wild_length

_FIRST_WINDOW = 6  # rows for each atom
_SEEN_PER_WINDOW = 28
_BATCHES_PER_WINDOW = 4
_MOST_BATCH_CELLS = 2**22
_SLACK = 0.3  # halves the time for codes of 30 atoms, and the atoms learn as well
_LEAST_SLACK = 0.01  # for solvers whose last digits are dear
_WARM_UP_STEPS = 96
_STEPS_BETWEEN_RECYCLING = 12
_DEAD_USES = 0.1  # one use fades to this in about two windows
_REVIVAL_ROWS = 1024
_WATCHED_ROWS = 4096
_FIRST_CHECK_STEP = 16


@dataclass
class Memory:
    """What learning carries from one call to the next, besides the atoms."""

    scale: float
    code_code: np.ndarray
    code_data: np.ndarray
    uses: np.ndarray
    rows_seen: int = 0
    steps: int = 0

    @classmethod
    def blank(cls, shape: tuple[int, ...], scale: float) -> "Memory":
        shapes = (shape[0], shape[0]), shape, shape[0]
        code_code, code_data, uses = (np.zeros(each, np.float32) for each in shapes)
        return cls(scale, code_code, code_data, uses)


class Check(NamedTuple):
    """How learning stands."""

    rows_seen: int
    objective: float  # the mean over the watched rows, in units of the scale squared
    gain: float  # its relative fall while the rows seen doubled; infinite while unknown


_CodedBlocks = Iterator[tuple[np.ndarray, Codes]]


class _Batch(NamedTuple):
    blocks: _CodedBlocks
    keep: float  # the share of the running sums that outlasts it


class Learner:
    """Improves a copy of `atoms` and `memory` on the rows of `X`."""

    def __init__(
        self,
        atoms: np.ndarray,
        memory: Memory,
        X: np.ndarray,
        goal: Goal,
        positive_atoms: bool,
        random: np.random.RandomState,
        workers: Workers,
    ) -> None:
        n_atoms, n_features = atoms.shape
        self._atoms, self._code_data = aligned_zeros((2, n_atoms, padded(n_features)), np.float32)
        self._code_code = aligned_zeros((n_atoms, n_atoms), np.float32)
        self._uses = np.zeros(n_atoms, np.float32)
        self._atoms[:, :n_features], self._code_data[:, :n_features] = atoms, memory.code_data
        self._code_code[:], self._uses[:] = memory.code_code, memory.uses
        self._scale, self._rows_seen, self._steps = memory.scale, memory.rows_seen, memory.steps

        self._X, self._random, self._workers = X, random, workers
        self._goal, self._solver = goal.in_units_of(memory.scale), solver_for(goal)
        self._least: Any = np.float32(0 if positive_atoms else -np.inf)
        self._order = Shuffled(len(X), random)
        silent = self._goal.alpha or self._goal.max_error or 0  # about the length that gets no code
        self._longest = np.float32(min(max(wild_length(X, memory.scale), 10 * silent), 1e18))
        self._warm_up = 0
        self._coder: Coder | None = None

    def result(self) -> tuple[np.ndarray, Memory]:
        n_features = self._X.shape[1]
        sums = self._code_code, self._code_data[:, :n_features], self._uses
        return self._atoms[:, :n_features], Memory(self._scale, *sums, self._rows_seen, self._steps)

    def pass_once(self) -> None:
        """Learn from each row once, as one part of a longer stream."""
        for batch in _one_ahead(self._batches(len(self._X))):
            self._step(batch)

    def improve(self, max_steps: int, warm_up: bool) -> Iterator[Check]:
        """Step on and on, with a check each time the rows seen grow by the square root of 2.

        A warm-up moves atoms that nearly repeat others to where they are needed, and learns
        under the default lasso, at which atoms move much faster and stick less.
        """
        self._warm_up = min(_WARM_UP_STEPS, max_steps // 2) if warm_up else 0
        # Rows next to each other in the cycle would all look good just after their turn.
        watched = self._order.spread(min(_WATCHED_ROWS, len(self._X)))
        next_check, objectives = 0.0, []
        batches = chain(_one_ahead(self._batches()), self._whole_batches())
        for batch in islice(batches, max_steps):
            self._step(batch)
            if self._steps <= self._warm_up and self._steps % _STEPS_BETWEEN_RECYCLING == 0:
                self._revive(redundant_atoms(self._atoms, self._code_code, self._workers))
            due = self._steps >= _FIRST_CHECK_STEP and self._rows_seen >= next_check
            due &= self._solver is Lasso or self._steps > self._warm_up
            if due or self._steps == max_steps:
                next_check = self._rows_seen * math.sqrt(2)
                objective = float(self._objectives(watched, _WATCHED_ROWS)[1].mean())
                if self._steps > self._warm_up:
                    objectives.append(objective)
                yield Check(self._rows_seen, objective, _gain(objectives))

    def _batches(self, n_rows: int | None = None) -> Iterator[_Batch]:
        """Start coding batches: `n_rows` in all, or until the window holds all the data."""
        seen_before, taken = self._rows_seen, 0
        largest = max(1, _MOST_BATCH_CELLS // self._X.shape[1])
        while taken != n_rows:
            window = _FIRST_WINDOW * max(len(self._atoms), 128)
            window += (seen_before + taken) // _SEEN_PER_WINDOW
            if n_rows is None and window >= len(self._X):
                return
            size = min(window // _BATCHES_PER_WINDOW, largest, n_rows - taken if n_rows else window)
            run = self._workers.map if size == n_rows else self._workers.start
            blocks = self._code(self._order.following(taken), size, self._eased_goal(), run, _SLACK)
            yield _Batch(blocks, 1 - size / window)
            taken += size

    def _whole_batches(self) -> Iterator[_Batch]:
        """All rows at each step, and no older codes: of the same rows, they would only lag."""
        pick, n_rows = self._order.following(0), len(self._X)
        while True:
            yield _Batch(self._code(pick, n_rows, self._eased_goal(), self._workers.map), 0.0)

    def _eased_goal(self) -> Goal:
        """A lasso with at least the default alpha, which for a lasso then falls to its own."""
        if self._steps >= self._warm_up:
            return self._goal
        alpha = default_alpha(1.0, self._X.shape[1])
        if self._solver is not Lasso:
            return Goal(alpha, positive=self._goal.positive)
        share, start = min(1, 2 * (1 - self._steps / self._warm_up)), max(self._goal.alpha, alpha)
        return replace(self._goal, alpha=start**share * self._goal.alpha ** (1 - share))

    def _step(self, batch: _Batch) -> None:
        sums = self._code_code, self._code_data, self._uses
        for running in sums:
            running *= batch.keep
        for block, codes in batch.blocks:
            add_codes(block, codes.counts, codes.indices, codes.values.astype(np.float32), *sums)
            self._rows_seen += len(block)
        self._steps += 1
        update_atoms(self._atoms, self._code_code, self._code_data, self._least)
        # A few rows at the start of a stream cannot show that an atom is of no use.
        if self._rows_seen >= len(self._atoms):
            self._revive(np.flatnonzero(self._uses < _DEAD_USES))

    def _revive(self, spare: np.ndarray) -> None:
        """Replace these atoms, as far as there are rows that would gain from one of their own."""
        if len(spare) == 0:
            return
        pick = self._order.following(self._random.randint(len(self._X)))
        rows, objectives = self._objectives(pick, _REVIVAL_ROWS)
        fresh = neediest_rows(np.maximum(rows, self._least), objectives, self._goal, len(spare))
        spare = spare[: len(fresh)]
        self._atoms[spare] = fresh
        self._code_code[spare] = self._code_code[:, spare] = self._code_data[spare] = 0
        self._uses[spare] = 1

    def _objectives(self, pick: Picker, most_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Standardised rows, and the objective of each."""
        atoms, n_rows = self._atoms, min(most_rows, len(self._X))
        blocks, objectives = [], []
        for block, codes in self._code(pick, n_rows, self._goal, self._workers.map):
            blocks.append(block)
            objectives.append(row_objectives(self._goal, block, codes, atoms))
        return np.concatenate(blocks), np.concatenate(objectives)

    def _code(
        self,
        pick: Picker,
        n_rows: int,
        goal: Goal,
        run: Callable[..., _CodedBlocks],
        slack: float = 0.0,
    ) -> _CodedBlocks:
        """Standardise the first `n_rows` rows of `pick`, and code them on the atoms as they are."""
        X, width = self._X, self._atoms.shape[1]
        slack = slack or (0.0 if goal.is_convex and not goal.is_greedy else _LEAST_SLACK)
        atoms = self._atoms.copy()  # they move on while this batch is coded
        coder = self._coder = solver_for(goal)(
            atoms, goal, len(X), self._workers, slack, self._coder
        )

        def step(part: slice) -> tuple[np.ndarray, Codes]:
            rows = X[pick(part)]
            block = np.zeros((len(rows), width), np.float32)
            np.multiply(rows, np.float64(1 / self._scale), out=block[:, : X.shape[1]])
            squares = np.einsum("ij,ij->i", block, block)
            if gappy := np.isnan(squares).any():
                squares = np.nansum(block * block, axis=1)
            if (wild := squares > self._longest**2).any():  # one would freeze every atom it uses
                block[wild] *= self._longest / np.sqrt(squares[wild, None])
            codes = coder(block)
            if gappy:
                row_objectives(goal, block, codes, atoms)
            return block, codes

        return run(step, n_rows, coder.block_rows(n_rows))


def _one_ahead(batches: Iterator[_Batch]) -> Iterator[_Batch]:
    """Start each batch before the last is used, so threads code while the atoms are updated.

    Codes then come from atoms one step old, which is little beside the window's own lag.
    """
    return (batch for batch, _ in pairwise(chain(batches, [None])) if batch)


def _gain(objectives: list[float]) -> float:
    """The relative fall over two checks: the larger of the last two, as one may be luck."""
    if len(objectives) < 4:
        return np.inf
    pairs = zip(objectives[-4:-2], objectives[-2:], strict=True)
    return max(1 - after / before if before else 0.0 for before, after in pairs)
