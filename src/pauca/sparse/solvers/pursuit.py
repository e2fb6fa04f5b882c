"""Greedy pursuit by orthogonal least squares, to a number of atoms or to an error."""

import numpy as np

from pauca._kernels.dense import aligned_zeros, as_kernel_array
from pauca.sparse.solvers.base import Codes, Solver, empty_code_arrays
from pauca.sparse.solvers.kernels.pursuit import PursuitProblem, PursuitWorkspace, pursue_rows
from pauca.sparse.solvers.kernels.signals import FLOAT32_ROUNDOFF, FLOAT64_ROUNDOFF, empty_signals

_LEAST_MAX_ERROR = 1e-320  # stands in for 0, which the kernel takes to mean that none was given


class Pursuit(Solver):
    """The greedy solver. Without `slack`, rows that fall short in float32 are redone in float64."""

    unsolved_message = "did not get within max_error, as no atom was left that lowers their error."

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        goal = self._goal
        max_error = 0.0 if goal.max_error is None else max(float(goal.max_error), _LEAST_MAX_ERROR)
        self._problem = PursuitProblem(
            *self._unit_atoms(D),
            capacity=min(*D.shape, goal.n_nonzero or len(D)),
            max_error=max_error,
            reflection=0.0 if goal.positive else -1.0,
            roundoff=FLOAT32_ROUNDOFF,
            precision=0.0,  # each call sets that of its rows
        )

    def _code_first_rows(self, X: np.ndarray, *row_data: np.ndarray) -> Codes:
        roundoff = FLOAT32_ROUNDOFF if X.dtype.type is np.float32 else FLOAT64_ROUNDOFF
        problem = self._problem._replace(precision=2 * roundoff)  # the machine epsilon
        codes, short_rows = self._run_kernel(X, problem, "float32")
        if self._slack or not len(short_rows):
            return codes

        dense = codes.scatter_into(np.zeros((len(codes.counts), self._n_atoms)))
        problem = _in_float64(problem)
        n_unsolved = 0
        while len(short_rows) and not self._workers.stopped:
            codes, still_short = self._run_kernel(X[short_rows], problem, "float64")
            redone, short_rows = np.split(short_rows, [len(codes.counts)])
            dense[redone] = codes.scatter_into(0 * dense[redone])
            if problem.max_error > 0:  # n_nonzero is only a limit, so fewer atoms meet it
                n_unsolved += len(still_short)
        return Codes.from_dense(dense, n_unsolved)

    def _run_kernel(
        self, X: np.ndarray, problem: PursuitProblem, workspace_name: str
    ) -> tuple[Codes, np.ndarray]:
        """Return the codes of the first rows of `X`, and the indices of those that fell short."""
        workspace = self._workspace(workspace_name, lambda: self._allocate(problem))
        counts, indices, values = empty_code_arrays(len(X), problem.capacity)
        fell_short = np.zeros(len(X), bool)
        n_rows, n_filled = pursue_rows(
            as_kernel_array(X), problem, workspace, counts, indices, values, fell_short
        )
        codes = Codes(counts[:n_rows], indices[:n_filled], values[:n_filled])
        return codes, np.flatnonzero(fell_short)

    def _allocate(self, problem: PursuitProblem) -> PursuitWorkspace:
        """Return new working memory for one thread, in the dtype of the problem's columns."""
        n_features, width = problem.columns.shape
        dtype = problem.columns.dtype
        correlations, pivots, least_pivots = aligned_zeros((3, width), dtype)
        return PursuitWorkspace(
            signals=empty_signals(self._tile_rows, problem.columns, True),
            products=aligned_zeros((problem.capacity, width), dtype),
            correlations=correlations,
            pivots=pivots,
            least_pivots=least_pivots,
            packed=np.zeros(n_features, dtype),
            support=np.zeros(problem.capacity, np.uint32),
            cholesky=np.zeros((problem.capacity, problem.capacity)),
            weights=np.zeros(problem.capacity),
            steps=np.zeros(problem.capacity),
        )


def _in_float64(problem: PursuitProblem) -> PursuitProblem:
    """Return the same problem with float64 columns, and no Gram matrix."""
    columns = np.zeros(problem.columns.shape)
    columns[:, : len(problem.atoms)] = problem.atoms[:, : len(columns)].T
    return problem._replace(columns=columns, gram=columns[:0], roundoff=FLOAT64_ROUNDOFF)
