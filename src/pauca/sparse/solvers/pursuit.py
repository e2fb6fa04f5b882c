"""Greedy pursuit, to a number of atoms or to an error."""

import numpy as np

from pauca._kernels.dense import aligned_zeros, as_kernel_array
from pauca.sparse.solvers.coder import Coder, Codes, code_arrays
from pauca.sparse.solvers.kernels.pursuit import Problem, Scratch, pursue_rows
from pauca.sparse.solvers.kernels.signals import empty_signals


class Pursuit(Coder):
    """Rows that fall short in float32 are tried again in float64, unless there is `slack`."""

    trouble = "did not get within max_error, as no atom was left that lowers their error."

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        goal = self._goal
        capacity, reflection = (
            min(*D.shape, goal.n_nonzero or len(D)),
            0.0 if goal.positive else -1.0,
        )
        # An error of exactly 0 would mean that none was asked for.
        max_error = 0.0 if goal.max_error is None else max(float(goal.max_error), 1e-320)
        self._problem = Problem(
            *self._unit_atoms(D), capacity, max_error, reflection, 2.0**-24, 0.0
        )

    def _first_rows(self, X: np.ndarray, *by_row: np.ndarray) -> Codes:
        problem = self._problem._replace(
            precision=2.0**-23 if X.dtype.type is np.float32 else 2.0**-52
        )
        codes, short = self._pursued(X, problem, "quick")
        if len(short) and not self._slack:
            dense, problem = (
                codes.into(np.zeros((len(codes.counts), self._shape[0]))),
                _careful(problem),
            )
            while len(short) and not self._workers.stopped:
                again, still = self._pursued(X[short], problem, "careful")
                done, short = np.split(short, [len(again.counts)])
                dense[done] = again.into(0 * dense[done])
                codes = codes._replace(
                    unsolved=codes.unsolved + len(still) * (problem.max_error > 0)
                )
            return Codes.of(dense, codes.unsolved)
        return codes

    def _pursued(self, X: np.ndarray, problem: Problem, name: str) -> tuple[Codes, np.ndarray]:
        """The codes of the first rows, and which of them fell short."""
        scratch = self._memory(name, lambda: self._allocate(problem))
        counts, indices, values = code_arrays(len(X), problem.capacity)
        short = np.zeros(len(X), bool)
        rows, filled = pursue_rows(
            as_kernel_array(X), problem, scratch, counts, indices, values, short
        )
        return Codes(counts[:rows], indices[:filled], values[:filled]), np.flatnonzero(short)

    def _allocate(self, problem: Problem) -> Scratch:
        (n_features, width), dtype = problem.columns.shape, problem.columns.dtype
        pulls, rests, floors = aligned_zeros((3, width), dtype)
        return Scratch(
            signals=empty_signals(self._tile_rows, problem.columns, True),
            products=aligned_zeros((problem.capacity, width), dtype),
            pulls=pulls,
            rests=rests,
            floors=floors,
            mix=np.zeros(n_features, dtype),
            used=np.zeros(problem.capacity, np.uint32),
            factor=np.zeros((problem.capacity, problem.capacity)),
            weights=np.zeros(problem.capacity),
            steps=np.zeros(problem.capacity),
        )


def _careful(problem: Problem) -> Problem:
    columns = np.zeros(problem.columns.shape)
    columns[:, : len(problem.atoms)] = problem.atoms[:, : len(columns)].T
    return problem._replace(columns=columns, gram=columns[:0], rounding=2.0**-53)
