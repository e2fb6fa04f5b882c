"""`encode`: the sparse codes of rows on a given dictionary."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pauca.penalties import Penalty
from pauca.rows.checks import as_matrix, require_finite, result_dtype
from pauca.rows.stacking import stack_sparse
from pauca.rows.workers import Workers
from pauca.sparse.coder import Coder, Codes
from pauca.sparse.goal import Goal
from pauca.sparse.lasso import Lasso
from pauca.sparse.learning_kernel import fill_in
from pauca.sparse.nonconvex import Descent, Reweighted, is_concave
from pauca.sparse.pursuit import Pursuit


def encode(
    X: ArrayLike,
    D: ArrayLike,
    *,
    alpha: float | None = None,
    n_nonzero: int | None = None,
    max_error: float | None = None,
    penalty: str | Penalty = "l1",
    positive: bool = False,
    sparse_output: bool = False,
    n_jobs: int | None = None,
) -> Any:
    """Find each row's sparse code `a`, so that `a @ D` is near it.

    Give exactly one of `alpha`, `n_nonzero` and `max_error`.

    Parameters
    ----------
    X : array of shape (rows, features)
        The signals, in any layout and units. NaN is missing, and adds nothing to the error.
        A memory map is read a block at a time.
    D : array of shape (atoms, features)
        The dictionary. Atoms may have any length, and may repeat or depend on each other.
    alpha : float, optional
        Minimise `|x - a @ D|^2 / 2 + alpha * sum(penalty(a))`. A larger one gives sparser codes.
    n_nonzero : int, optional
        Take up to this many atoms, each time the one that lowers the error most.
    max_error : float, optional
        Take atoms in that way until the norm of `x - a @ D` is at most this.
    penalty : "l1" or an object of `pauca.penalties`
        The lasso and the elastic net are solved exactly, and others to a local optimum.
    positive : bool
        Allow only codes that are not negative.
    sparse_output : bool
        Return a `scipy.sparse.csr_array`.
    n_jobs : int, optional
        The number of threads; every core by default. It does not change the result.

    Returns
    -------
    array of shape (rows, atoms)
        In float32 if `X` is, and otherwise in float64.

    Examples
    --------
    >>> encode([[3, 1], [1, 2]], [[1, 0], [0, 1]], alpha=0.5)
    array([[2.5, 0.5],
           [0.5, 1.5]])
    >>> encode([[3, np.nan]], [[0.6, 0.8]], n_nonzero=1)
    array([[5.]])
    """
    goal = Goal.checked(alpha, n_nonzero, max_error, penalty, positive)
    if alpha is None and not goal.is_greedy:
        raise ValueError("Say how sparse the codes should be: give alpha, n_nonzero or max_error")
    return codes_for(goal, as_matrix(X, "X"), as_matrix(D, "D"), sparse_output, n_jobs)


def codes_for(
    goal: Goal, X: np.ndarray, D: np.ndarray, sparse_output: bool, n_jobs: int | None
) -> Any:
    if X.shape[1] != D.shape[1] or D.size == 0:
        raise ValueError(
            "X must have shape (rows, features) and D shape (atoms, features), with at least "
            f"one atom and feature; got {X.shape} and {D.shape}"
        )
    require_finite(D, "D")
    dense = None if sparse_output else np.zeros((len(X), len(D)), result_dtype(X))
    unsolved: list[int] = []

    def step(rows: slice) -> Codes:
        require_finite(X[rows], "X", rows.start, allow_nan=True)
        codes = coder(X[rows])
        if codes.unsolved:
            unsolved.append(codes.unsolved)
        if dense is not None:
            codes.into(dense[rows])
        return codes

    with Workers(n_jobs) as workers:
        coder = solver_for(goal)(D, goal, len(X), workers)
        block_rows = coder.block_rows(len(X))
        if dense is None:
            result = stack_sparse(workers.map(step, len(X), block_rows), len(D), result_dtype(X))
        else:
            result = dense
            workers.run(step, len(X), block_rows)
    if unsolved:
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

        message = f"{sum(unsolved)} of {len(X)} rows {coder.trouble}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result


def row_objectives(goal: Goal, X: np.ndarray, codes: Codes, D: np.ndarray) -> np.ndarray:
    """Also fills the gaps of `X` with what the codes predict."""
    errors = fill_in(X, codes.counts, codes.indices, codes.values, D)
    return goal.objectives(errors, np.bincount(codes.owners, goal.cost(codes.values), len(X)))


def solver_for(goal: Goal) -> type[Coder]:
    if goal.is_greedy:
        return Pursuit
    if goal.is_convex:
        return Lasso
    return Reweighted if is_concave(goal) else Descent
