"""What all solvers share: each prepares one dictionary, and then codes any blocks of rows."""

import threading
from typing import Any, NamedTuple

import numpy as np

from pauca._core.workers import Workers
from pauca._kernels.dense import aligned_zeros, as_kernel_array, padded
from pauca.sparse.solvers.goal import Goal
from pauca.sparse.solvers.kernels.signals import SCAN, load_atoms

MOST_GRAM_ATOMS = 8192  # 256 MB
_ATOMS_PER_ROW_FOR_GRAM = 24  # with fewer rows than this allows, it costs more than it saves
_GRAM_BLOCK_WORK = 2**28
_LEAST_BLOCK_WORK = 2**25  # rows x atoms x features
_MOST_BLOCK_CELLS = 2**21
TILE_ROWS = 256


class Codes(NamedTuple):
    """The non-zeros of consecutive rows."""

    counts: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    unsolved: int = 0

    @classmethod
    def of(cls, dense: np.ndarray, unsolved: int = 0) -> "Codes":
        rows, atoms = np.nonzero(dense)
        counts = np.bincount(rows, minlength=len(dense))
        return cls(counts.astype(np.int32), atoms.astype(np.int32), dense[rows, atoms], unsolved)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def into(self, zeros: np.ndarray) -> np.ndarray:
        zeros[self.owners, self.indices] = self.values
        return zeros


class Atoms(NamedTuple):
    """A dictionary at unit length, padded with zeros for the kernels."""

    rows: np.ndarray  # (atoms, features) in float64
    columns: np.ndarray  # their transpose in float32
    gram: np.ndarray  # float32; has no rows when it is not worth computing
    lengths: np.ndarray  # of the caller's atoms


class Coder:
    """Codes about `n_rows` rows, in which NaN is missing; any thread may call it.

    `slack` above 0 gives up exactness for speed, as learning can afford.
    `like` lends the working memory of an earlier solver, for atoms of the same shape.
    """

    trouble = ""
    """Completes the sentence "So many rows ...", for those that are left unsolved."""

    def __init__(
        self,
        D: np.ndarray,
        goal: Goal,
        n_rows: int,
        workers: Workers,
        slack: float = 0.0,
        like: "Coder | None" = None,
    ) -> None:
        self._goal, self._workers, self._slack = goal, workers, slack
        self._shape, self._tile_rows = D.shape, min(n_rows, TILE_ROWS)
        self._has_gram = len(D) <= min(MOST_GRAM_ATOMS, _ATOMS_PER_ROW_FOR_GRAM * n_rows)
        self._sizes = goal.n_nonzero, self._tile_rows, self._has_gram
        lends = like is not None and like._sizes == self._sizes
        self._local: threading.local = like._local if like and lends else threading.local()
        self._prepare(D, n_rows)

    def block_rows(self, n_rows: int) -> int:
        """Blocks that repay handing them to a thread, yet are many enough to share out."""
        n_atoms, n_features = self._shape
        least = max(16, _LEAST_BLOCK_WORK // (padded(n_atoms, SCAN) * n_features))
        return max(1, min(max(least, n_rows // 16), 2048, _MOST_BLOCK_CELLS // n_features))

    def __call__(self, X: np.ndarray, *by_row: np.ndarray) -> Codes:
        """A kernel returns early when its output is full, or to let Ctrl-C through."""
        pieces = [self._first_rows(X, *by_row)]
        done = len(pieces[0].counts)
        while done < len(X) and not self._workers.stopped:
            pieces.append(self._first_rows(X[done:], *(each[done:] for each in by_row)))
            done += len(pieces[-1].counts)
        if len(pieces) == 1:
            return pieces[0]
        *parts, unsolved = zip(*pieces, strict=True)
        counts, indices, values = map(np.concatenate, parts)
        return Codes(counts, indices, values, sum(unsolved))

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        raise NotImplementedError

    def _first_rows(self, X: np.ndarray, *by_row: np.ndarray) -> Codes:
        raise NotImplementedError

    def _unit_atoms(self, D: np.ndarray) -> Atoms:
        n_atoms, n_features = D.shape
        width = padded(n_atoms, SCAN)
        atoms, lengths = aligned_zeros((n_atoms, padded(n_features))), np.zeros(width)
        columns = aligned_zeros((n_features, width), np.float32)
        gram = aligned_zeros((n_atoms * self._has_gram, width), np.float32)
        load_atoms(as_kernel_array(D), atoms, columns, lengths)
        self._workers.run(
            lambda rows: np.matmul(np.float32(atoms[rows, :n_features]), columns, out=gram[rows]),
            len(gram),
            max(256, _GRAM_BLOCK_WORK // columns.size),
        )
        return Atoms(atoms, columns, gram, lengths)

    def _memory(self, name: str, allocate: Any) -> Any:
        """This thread's own."""
        if not hasattr(self._local, name):
            setattr(self._local, name, allocate())
        return getattr(self._local, name)


def code_arrays(n_rows: int, capacity: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for a kernel's counts, indices and values: enough for one row, and mostly for all."""
    room = n_rows * min(capacity, 64) + capacity
    return np.empty(n_rows, np.int32), np.empty(room, np.int32), np.empty(room)
