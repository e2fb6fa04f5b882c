"""The lasso and the elastic net, solved exactly."""

import numpy as np

from pauca._kernels.dense import aligned_zeros, as_kernel_array
from pauca.sparse.solvers.coder import Coder, Codes, code_arrays
from pauca.sparse.solvers.kernels.active_set import ActiveSet, empty_set
from pauca.sparse.solvers.kernels.lasso import Problem, Scratch, solve_rows
from pauca.sparse.solvers.kernels.signals import empty_signals

_NO_WEIGHTS = np.empty((0, 0))


class Lasso(Coder):
    """A call may also give an alpha for each row and atom, in place of the goal's.

    With `slack`, the more atoms a row already uses, the nearer to this share of the penalty
    another one's correlation must exceed it by, to enter.
    """

    trouble = (
        "did not reach the optimum, because their atoms are too nearly dependent for float64 at "
        "this alpha. A larger alpha avoids that."
    )

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        goal, atoms = self._goal, self._unit_atoms(D)
        penalties, ridges = goal.lasso_terms(atoms.lengths)
        capacity = len(D) if ridges.any() else min(D.shape)
        reflection = 0.0 if goal.positive else -1.0
        self._problem = Problem(
            *atoms, penalties, ridges, penalties.min(), capacity, reflection, self._slack
        )

    def _first_rows(self, X: np.ndarray, *by_row: np.ndarray) -> Codes:
        scratch, active = self._memory("lasso", self._allocate)
        counts, indices, values = output = code_arrays(len(X), self._problem.capacity)
        alphas = by_row[0] if by_row else _NO_WEIGHTS
        rows, filled, unsolved = solve_rows(
            as_kernel_array(X), alphas, self._problem, scratch, active, *output
        )
        return Codes(counts[:rows], indices[:filled], values[:filled], unsolved)

    def _allocate(self) -> tuple[Scratch, ActiveSet]:
        columns, has_gram = self._problem.columns, len(self._problem.gram) > 0
        thresholds, excess = aligned_zeros((2, columns.shape[1]), np.float32)
        scratch = Scratch(
            signals=empty_signals(self._tile_rows, columns, has_gram),
            penalties=np.full(columns.shape[1], np.inf),
            mix=np.zeros(max(len(columns), self._problem.capacity), np.float32),
            thresholds=thresholds,
            excess=excess,
        )
        return scratch, empty_set(self._problem.capacity)
