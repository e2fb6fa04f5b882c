"""`encode`: the sparse codes of rows on a given dictionary."""

import warnings
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from pauca.rows.checks import as_matrix, require_finite, require_number, result_dtype
from pauca.rows.stacking import stack_sparse
from pauca.rows.workers import Workers
from pauca.sparse.lasso import Codes, Lasso


@overload
def encode(
    X: ArrayLike,
    D: ArrayLike,
    *,
    alpha: float,
    positive: bool = ...,
    sparse_output: Literal[False] = ...,
    n_jobs: int | None = ...,
) -> np.ndarray: ...
@overload
def encode(
    X: ArrayLike,
    D: ArrayLike,
    *,
    alpha: float,
    positive: bool = ...,
    sparse_output: bool,
    n_jobs: int | None = ...,
) -> csr_array: ...
def encode(
    X: ArrayLike,
    D: ArrayLike,
    *,
    alpha: float,
    positive: bool = False,
    sparse_output: bool = False,
    n_jobs: int | None = None,
) -> np.ndarray | csr_array:
    """Find each row's sparse code: the `a` that minimises `|x - a @ D|^2 / 2 + alpha * |a|_1`.

    Parameters
    ----------
    X : array of shape (rows, features)
        The signals, in any layout and units. A memory map is read a block at a time.
    D : array of shape (atoms, features)
        The dictionary. Atoms may have any length, and may repeat or depend on each other.
    alpha : float
        The penalty, at least 0. A larger one gives fewer non-zeros.
    positive : bool
        Allow only codes that are not negative.
    sparse_output : bool
        Return a `scipy.sparse.csr_array`.
    n_jobs : int, optional
        The number of threads; every core by default. It does not change the result.

    Returns
    -------
    array of shape (rows, atoms)
        The exact optimum, in float32 if `X` is, and otherwise in float64.

    Examples
    --------
    >>> encode([[3, 1], [1, 2]], [[1, 0], [0, 1]], alpha=0.5)
    array([[2.5, 0.5],
           [0.5, 1.5]])
    """
    X, D = as_matrix(X, "X"), as_matrix(D, "D")
    if X.shape[1] != D.shape[1] or D.size == 0:
        raise ValueError(
            "X must have shape (rows, features) and D shape (atoms, features), with at least "
            f"one atom and feature; got {X.shape} and {D.shape}"
        )
    require_number(alpha, "alpha", 0)
    require_finite(D, "D")
    dense = None if sparse_output else np.zeros((len(X), len(D)), result_dtype(X))
    unsolved: list[int] = []

    def step(rows: slice) -> Codes:
        require_finite(X[rows], "X", rows.start)
        codes = lasso(X[rows])
        if codes.unsolved:
            unsolved.append(codes.unsolved)
        if dense is not None:
            owners = np.repeat(np.arange(len(codes.counts)), codes.counts)
            dense[rows][owners, codes.indices] = codes.values
        return codes

    with Workers(n_jobs) as workers:
        lasso = Lasso(D, float(alpha), positive, len(X), workers)
        block_rows = lasso.block_rows(len(X))
        if dense is None:
            result = stack_sparse(workers.map(step, len(X), block_rows), len(D), result_dtype(X))
        else:
            result = dense
            workers.run(step, len(X), block_rows)
    if unsolved:
        _warn_unsolved(sum(unsolved), len(X))
    return result


def _warn_unsolved(unsolved: int, rows: int) -> None:
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

    warnings.warn(
        f"{unsolved} of {rows} rows did not reach the optimum, because their atoms are too "
        "nearly dependent for float64 at this alpha. A larger alpha avoids that.",
        ConvergenceWarning,
        stacklevel=3,
    )
