"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro, 2010), with a growing memory.

A step codes a batch of rows, adds the codes A to running sums A'A and A'X, and moves the atoms
to fit those sums. The sums remember a window of recent rows that widens with the rows seen.
Early steps are therefore small, frequent and bold, and later ones average the noise away.

Rows are divided by a typical magnitude and rounded to float32 first, so units change nothing.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from pauca.kernels.dense import aligned_zeros, padded, readable
from pauca.rows.order import Picker, Shuffled
from pauca.rows.workers import Workers
from pauca.sparse.lasso import Codes, Lasso
from pauca.sparse.learning_kernel import add_codes, row_objectives, update_atoms

_FIRST_WINDOW = 6  # rows for each atom
_SEEN_PER_WINDOW = 28
_BATCHES_PER_WINDOW = 4
_MOST_BATCH_CELLS = 2**22
_DEAD_USES = 0.1  # one use fades to this in about two windows
_WATCHED_ROWS = 4096
_REVIVAL_ROWS = 1024
_STEPS_BEFORE_WATCHING = 16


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
    gain: float  # its relative fall while the rows seen doubled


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
        alpha: float,
        positive: bool,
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
        self._order = Shuffled(len(X), random)
        self._alpha = float(np.float32(min(alpha / memory.scale, 1e30)))
        self._solver_for = partial(
            Lasso, alpha=self._alpha, positive=positive, n_rows=len(X), workers=workers, exact=False
        )
        self._lasso, self._atoms_moved = self._solver_for(self._atoms), False

    def result(self) -> tuple[np.ndarray, Memory]:
        n_features = self._X.shape[1]
        sums = self._code_code, self._code_data[:, :n_features], self._uses
        return self._atoms[:, :n_features], Memory(self._scale, *sums, self._rows_seen, self._steps)

    def pass_once(self) -> None:
        """Learn from each row once, as one part of a longer stream."""
        for batch in _one_ahead(self._batches(len(self._X))):
            self._step(batch)

    def improve(self, max_steps: int) -> Iterator[Check]:
        """Step on and on, with a check each time the rows seen grow by the square root of 2."""
        n_rows = len(self._X)
        # Rows next to each other in the cycle would all look good just after their turn.
        watched = self._order.spread(min(_WATCHED_ROWS, n_rows))

        def objective() -> float:
            return float(self._objectives(watched, _WATCHED_ROWS)[1].mean())

        history = [objective()]
        yield Check(0, history[0], np.inf)
        next_check = 0.0
        batches = chain(_one_ahead(self._batches()), self._whole_batches())
        for batch in islice(batches, max_steps):
            self._step(batch)
            due = self._steps >= _STEPS_BEFORE_WATCHING and self._rows_seen >= next_check
            if due or self._steps == max_steps:
                next_check = self._rows_seen * math.sqrt(2)
                history.append(objective())
                yield Check(self._rows_seen, history[-1], _gain(history[1:]))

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
            yield _Batch(self._code(self._order.following(taken), size, run), 1 - size / window)
            taken += size

    def _whole_batches(self) -> Iterator[_Batch]:
        """All rows at each step, and no older codes: of the same rows, they would only lag."""
        while True:
            yield _Batch(self._code(self._order.following(0), len(self._X), self._workers.map), 0.0)

    def _step(self, batch: _Batch) -> None:
        sums = self._code_code, self._code_data, self._uses
        for running in sums:
            running *= batch.keep
        for block, codes in batch.blocks:
            add_codes(block, codes.counts, codes.indices, codes.values.astype(np.float32), *sums)
            self._rows_seen += len(block)
        self._steps += 1
        update_atoms(self._atoms, self._code_code, self._code_data)
        self._atoms_moved = True
        # A few rows at the start of a stream cannot show that an atom is of no use.
        if self._rows_seen >= len(self._atoms) and self._uses.min() < _DEAD_USES:
            self._revive(np.flatnonzero(self._uses < _DEAD_USES))

    def _revive(self, dead: np.ndarray) -> None:
        """Replace unused atoms by the rows that would gain most from an atom of their own."""
        start = self._random.randint(len(self._X))
        rows, objectives = self._objectives(self._order.following(start), _REVIVAL_ROWS)
        norms = np.linalg.norm(rows.astype(np.float64), axis=1)
        shrinkage = np.minimum(norms, self._alpha)
        gains = objectives - shrinkage * (norms - shrinkage / 2)
        gains[gains <= 1e-5 * objectives] = 0
        neediest = np.argsort(-gains)[: min(len(dead), np.count_nonzero(gains))]
        dead = dead[: len(neediest)]
        self._atoms[dead] = rows[neediest] / norms[neediest, None]
        self._code_code[dead] = self._code_code[:, dead] = self._code_data[dead] = 0
        self._uses[dead] = 1
        self._atoms_moved = True

    def _objectives(self, pick: Picker, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        atoms, blocks, objectives = readable(self._atoms), [], []
        for block, codes in self._code(pick, min(n_rows, len(self._X)), self._workers.map):
            blocks.append(block)
            objectives.append(row_objectives(readable(block), *codes[:3], atoms, self._alpha))
        return np.concatenate(blocks), np.concatenate(objectives)

    def _code(self, pick: Picker, n_rows: int, run: Callable[..., _CodedBlocks]) -> _CodedBlocks:
        """Standardise and code the first `n_rows` rows that `pick` chooses."""
        if self._atoms_moved:
            self._lasso, self._atoms_moved = self._solver_for(self._atoms, like=self._lasso), False
        lasso = self._lasso  # the atoms may move on before these rows are coded

        def step(part: slice) -> tuple[np.ndarray, Codes]:
            rows = self._X[pick(part)]
            block = np.zeros((len(rows), self._atoms.shape[1]), np.float32)
            np.multiply(rows, np.float64(1 / self._scale), out=block[:, : rows.shape[1]])
            return block, lasso(block)

        return run(step, n_rows, lasso.block_rows(n_rows))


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
