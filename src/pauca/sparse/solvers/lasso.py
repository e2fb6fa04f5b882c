"""The lasso (Tibshirani, 1996) and the elastic net (Zou and Hastie, 2005), solved exactly."""

import numpy as np

from pauca._kernels.dense import aligned_zeros, as_kernel_array
from pauca.sparse.solvers.base import Codes, Solver, empty_code_arrays
from pauca.sparse.solvers.kernels.active_set import ActiveSet, empty_set
from pauca.sparse.solvers.kernels.lasso import solve_rows
from pauca.sparse.solvers.kernels.lasso_problem import LassoProblem, LassoWorkspace
from pauca.sparse.solvers.kernels.signals import empty_signals

_NO_ALPHAS = np.empty((0, 0))


class Lasso(Solver):
    """The active-set solver. A call may also give (rows, atoms) alphas, in place of the goal's.

    With `slack`, the more atoms a row already uses, the nearer to this share of the penalty
    another one's correlation must exceed it by, to enter.
    """

    unsolved_message = (
        "did not reach the optimum, because their atoms are too nearly dependent for float64 at "
        "this alpha. A larger alpha avoids that."
    )

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        atoms = self._unit_atoms(D)
        penalties, ridges = self._goal.lasso_terms(atoms.norms)
        self._problem = LassoProblem(
            *atoms,
            penalties=penalties,
            ridges=ridges,
            least_penalty=penalties.min(),
            capacity=len(D) if ridges.any() else min(D.shape),  # a ridge makes all independent
            reflection=0.0 if self._goal.positive else -1.0,
            slack=self._slack,
        )

    def _code_first_rows(self, X: np.ndarray, *row_data: np.ndarray) -> Codes:
        workspace, active = self._workspace("lasso", self._allocate)
        counts, indices, values = empty_code_arrays(len(X), self._problem.capacity)
        alphas = row_data[0] if row_data else _NO_ALPHAS
        n_rows, n_filled, n_unsolved = solve_rows(
            as_kernel_array(X), alphas, self._problem, workspace, active, counts, indices, values
        )
        return Codes(counts[:n_rows], indices[:n_filled], values[:n_filled], n_unsolved)

    def _allocate(self) -> tuple[LassoWorkspace, ActiveSet]:
        """Return new working memory for one thread."""
        problem = self._problem
        n_features, width = problem.columns.shape
        thresholds, violations = aligned_zeros((2, width), np.float32)
        workspace = LassoWorkspace(
            signals=empty_signals(self._tile_rows, problem.columns, len(problem.gram) > 0),
            penalties=np.full(width, np.inf),
            scan_weights=np.zeros(max(n_features, problem.capacity), np.float32),
            thresholds=thresholds,
            violations=violations,
        )
        return workspace, empty_set(problem.capacity)
