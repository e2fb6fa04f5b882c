"""The lasso for one dictionary: prepares it once, then codes any blocks of rows."""

import threading
from typing import NamedTuple

import numpy as np

from pauca.kernels.active_set import ActiveSet, empty_set
from pauca.kernels.dense import aligned_zeros, padded, readable
from pauca.rows.workers import Workers
from pauca.sparse.lasso_kernel import SCAN, Problem, Scratch, load_atoms, solve_rows

_MOST_GRAM_ATOMS = 8192  # 256 MB
_ATOMS_PER_ROW_FOR_GRAM = 24  # with fewer rows than this allows, it costs more than it saves
_GRAM_BLOCK_WORK = 2**28
_LEAST_BLOCK_WORK = 2**25  # rows x atoms x features
_MOST_BLOCK_CELLS = 2**21
_TILE_ROWS = 256


class Codes(NamedTuple):
    """The non-zeros of consecutive rows."""

    counts: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    unsolved: int


class Lasso:
    """Codes about `n_rows` rows on the dictionary `D`; any thread may call it.

    `slack` gives up exactness for speed: the more atoms a row already uses, the nearer to this
    share of the penalty another one's correlation must exceed it by, to enter.
    `like` lends the working memory of a solver for the same shapes.
    """

    def __init__(
        self,
        D: np.ndarray,
        alpha: float,
        positive: bool,
        n_rows: int,
        workers: Workers,
        slack: float = 0.0,
        like: "Lasso | None" = None,
    ) -> None:
        self._workers, self._tile_rows = workers, min(n_rows, _TILE_ROWS)
        self._local: threading.local = like._local if like else threading.local()
        n_atoms, n_features = D.shape
        width = padded(n_atoms, SCAN)
        has_gram = n_atoms <= min(_MOST_GRAM_ATOMS, _ATOMS_PER_ROW_FOR_GRAM * n_rows)
        atoms = aligned_zeros((n_atoms, padded(n_features)))
        columns = aligned_zeros((n_features, width), np.float32)
        gram = aligned_zeros((n_atoms * has_gram, width), np.float32)
        lengths, penalties = np.zeros(n_atoms), np.full(width, np.inf)
        least = load_atoms(readable(D), alpha, atoms, columns, lengths, penalties)
        workers.run(
            lambda rows: np.matmul(np.float32(atoms[rows, :n_features]), columns, out=gram[rows]),
            len(gram),
            max(256, _GRAM_BLOCK_WORK // columns.size),
        )
        reflection = 0.0 if positive else -1.0
        self._problem = Problem(
            atoms, columns, gram, lengths, penalties, least, min(D.shape), reflection, slack
        )

    def block_rows(self, n_rows: int) -> int:
        """Blocks that repay handing them to a thread, yet are many enough to share out."""
        n_features, n_atoms = self._problem.columns.shape
        least = max(16, _LEAST_BLOCK_WORK // (n_atoms * n_features))
        return max(1, min(max(least, n_rows // 16), 2048, _MOST_BLOCK_CELLS // n_features))

    def __call__(self, X: np.ndarray) -> Codes:
        X = readable(X)
        pieces = [self._first_rows(X)]
        while len(X := X[len(pieces[-1].counts) :]) and not self._workers.stopped:
            pieces.append(self._first_rows(X))
        if len(pieces) == 1:
            return pieces[0]
        *parts, unsolved = zip(*pieces, strict=True)
        counts, indices, values = map(np.concatenate, parts)
        return Codes(counts, indices, values, sum(unsolved))

    def _first_rows(self, X: np.ndarray) -> Codes:
        if not hasattr(self._local, "memory"):
            self._local.memory = self._allocate()
        scratch, active = self._local.memory
        capacity = self._problem.capacity
        room = len(X) * min(capacity, 64) + capacity
        output = np.empty(len(X), np.int32), np.empty(room, np.int32), np.empty(room)
        rows, filled, unsolved = solve_rows(X, self._problem, scratch, active, *output)
        return Codes(output[0][:rows], output[1][:filled], output[2][:filled], unsolved)

    def _allocate(self) -> tuple[Scratch, ActiveSet]:
        problem, rows = self._problem, self._tile_rows
        n_features, width = problem.columns.shape
        signal, residual = aligned_zeros((2, padded(n_features)))
        thresholds, excess = aligned_zeros((2, width), np.float32)
        scratch = Scratch(
            tile=aligned_zeros((rows, n_features), np.float32),
            scales=np.zeros(rows),
            correlations=aligned_zeros((rows if len(problem.gram) else 0, width), np.float32),
            signal=signal,
            residual=residual,
            mix=np.zeros(n_features, np.float32),
            thresholds=thresholds,
            excess=excess,
        )
        return scratch, empty_set(problem.capacity)
