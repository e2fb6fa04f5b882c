"""What all solvers share: each prepares one dictionary, and then codes any blocks of rows."""

import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from pauca._core.workers import Workers
from pauca._kernels.dense import aligned_zeros, as_kernel_array, padded
from pauca.sparse.solvers.goal import Goal
from pauca.sparse.solvers.kernels.signals import SCAN, normalise_atoms

Workspace = TypeVar("Workspace")

MAX_GRAM_ATOMS = 8192  # their Gram matrix takes 256 MB
_ATOMS_PER_ROW_FOR_GRAM = 24  # with fewer rows than this allows, it costs more than it saves
_GRAM_BLOCK_WORK = 2**28  # multiplications in a thread's share of the Gram matrix
_MIN_GRAM_BLOCK_ROWS = 256  # thinner matrix products are slow

_MIN_BLOCK_WORK = 2**25  # rows x atoms x features that repay handing a block to a thread
_MIN_BLOCK_ROWS = 16  # however large the dictionary, so that rows share a matrix product
_WANTED_BLOCKS = 16  # enough to share out evenly between threads
_MAX_BLOCK_ROWS = 2048  # bounds the memory of a block's codes
_MAX_BLOCK_CELLS = 2**21  # bounds the memory of its float64 copy

_TILE_ROWS = 256  # enough for a fast matrix product, whose result still stays in the cache
_USUAL_MAX_NONZEROS = 64  # room for each row; with longer codes, a kernel just returns sooner


class Codes(NamedTuple):
    """The non-zeros of consecutive rows, in compressed sparse row form."""

    counts: np.ndarray  # (rows,), the number of non-zeros in each
    indices: np.ndarray  # (non-zeros,), the atom of each
    values: np.ndarray  # (non-zeros,)
    n_unsolved: int = 0  # rows that did not meet their goal

    @classmethod
    def from_dense(cls, dense: np.ndarray, n_unsolved: int = 0) -> "Codes":
        """Return the non-zeros of a (rows, atoms) array."""
        rows, atoms = np.nonzero(dense)
        counts = np.bincount(rows, minlength=len(dense))
        return cls(counts.astype(np.int32), atoms.astype(np.int32), dense[rows, atoms], n_unsolved)

    @property
    def row_indices(self) -> np.ndarray:
        """Return the row of each non-zero."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def scatter_into(self, zeros: np.ndarray) -> np.ndarray:
        """Write the codes into a (rows, atoms) array of zeros, and return it."""
        zeros[self.row_indices, self.indices] = self.values
        return zeros


class UnitAtoms(NamedTuple):
    """A dictionary at unit length, padded with zeros for the kernels."""

    rows: np.ndarray  # (atoms, features) in float64
    columns: np.ndarray  # their transpose in float32
    gram: np.ndarray  # (atoms, atoms) in float32; has no rows when it is not worth computing
    norms: np.ndarray  # (atoms,), of the caller's atoms


class Solver:
    """A solver codes about `n_rows` rows on the (atoms, features) `D`. Any thread may call it.

    `slack` above 0 gives up exactness for speed, as learning can afford.
    `previous` lends the working memory of an earlier solver, for atoms of the same shape.
    A subclass gives `_prepare` and `_code_first_rows`.
    """

    unsolved_message = ""
    """It completes the sentence "So many rows ...", for those that are left unsolved."""

    def __init__(
        self,
        D: np.ndarray,
        goal: Goal,
        n_rows: int,
        workers: Workers,
        slack: float = 0.0,
        previous: "Solver | None" = None,
    ) -> None:
        self._goal = goal
        self._workers = workers
        self._slack = slack
        self._n_atoms, self._n_features = D.shape
        self._tile_rows = min(n_rows, _TILE_ROWS)
        self._has_gram = len(D) <= min(MAX_GRAM_ATOMS, _ATOMS_PER_ROW_FOR_GRAM * n_rows)

        self._workspace_sizes = goal.n_nonzero, self._tile_rows, self._has_gram
        self._workspaces: threading.local = threading.local()
        if previous is not None and previous._workspace_sizes == self._workspace_sizes:
            self._workspaces = previous._workspaces
        self._prepare(D, n_rows)

    def block_rows(self, n_rows: int) -> int:
        """Return a size of block that repays a thread, yet gives enough blocks to share out."""
        work_per_row = padded(self._n_atoms, SCAN) * self._n_features
        least = max(_MIN_BLOCK_ROWS, _MIN_BLOCK_WORK // work_per_row)
        most = min(_MAX_BLOCK_ROWS, _MAX_BLOCK_CELLS // self._n_features)
        return max(1, min(max(least, n_rows // _WANTED_BLOCKS), most))

    def __call__(self, X: np.ndarray, *row_data: np.ndarray) -> Codes:
        """Return the codes of the (rows, features) `X`, in which NaN is missing.

        Each array of `row_data` has a row for each row of `X`.
        """
        # A kernel returns early when its output is full, or to let Ctrl-C through.
        pieces = [self._code_first_rows(X, *row_data)]
        n_done = len(pieces[0].counts)
        while n_done < len(X) and not self._workers.stopped:
            pieces.append(self._code_first_rows(X[n_done:], *(each[n_done:] for each in row_data)))
            n_done += len(pieces[-1].counts)

        if len(pieces) == 1:
            return pieces[0]
        *arrays, unsolved_counts = zip(*pieces, strict=True)
        counts, indices, values = map(np.concatenate, arrays)
        return Codes(counts, indices, values, sum(unsolved_counts))

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        """Compute what all rows share."""
        raise NotImplementedError

    def _code_first_rows(self, X: np.ndarray, *row_data: np.ndarray) -> Codes:
        """Return the codes of at least one row from the start of `X`."""
        raise NotImplementedError

    def _unit_atoms(self, D: np.ndarray) -> UnitAtoms:
        """Return the dictionary as the kernels take it, with its Gram matrix if that pays."""
        n_atoms, n_features = D.shape
        width = padded(n_atoms, SCAN)
        atoms = aligned_zeros((n_atoms, padded(n_features)))
        columns = aligned_zeros((n_features, width), np.float32)
        norms = np.zeros(width)
        normalise_atoms(as_kernel_array(D), atoms, columns, norms)

        gram = aligned_zeros((n_atoms if self._has_gram else 0, width), np.float32)
        self._workers.run(
            lambda rows: np.matmul(np.float32(atoms[rows, :n_features]), columns, out=gram[rows]),
            len(gram),
            max(_MIN_GRAM_BLOCK_ROWS, _GRAM_BLOCK_WORK // columns.size),
        )
        return UnitAtoms(atoms, columns, gram, norms)

    def _workspace(self, name: str, allocate: Callable[[], Workspace]) -> Workspace:
        """Return this thread's working memory of that name, which is allocated on first use."""
        if not hasattr(self._workspaces, name):
            setattr(self._workspaces, name, allocate())
        return getattr(self._workspaces, name)


def empty_code_arrays(n_rows: int, capacity: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Allocate a kernel's counts, indices and values: enough for one row, and mostly for all."""
    n_entries = n_rows * min(capacity, _USUAL_MAX_NONZEROS) + capacity
    return np.empty(n_rows, np.int32), np.empty(n_entries, np.int32), np.empty(n_entries)
