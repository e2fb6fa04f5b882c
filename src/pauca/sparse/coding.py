"""`encode`: the sparse codes of rows on a given dictionary."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix, require_finite, result_dtype
from pauca._core.devices import Device, on_host, workable
from pauca._core.stacking import stack_sparse
from pauca._core.workers import Workers, blocks
from pauca._kernels.dense import as_kernel_array
from pauca.penalties import Penalty
from pauca.sparse.learning.kernel import fill_in
from pauca.sparse.solvers.batched.coder import batched_codes, can_batch
from pauca.sparse.solvers.coder import MOST_GRAM_ATOMS, Coder, Codes
from pauca.sparse.solvers.goal import Goal
from pauca.sparse.solvers.lasso import Lasso
from pauca.sparse.solvers.nonconvex import Descent, Reweighted, is_concave
from pauca.sparse.solvers.pursuit import Pursuit
from pauca.streams.applying import by_blocks
from pauca.streams.source import is_streamed

_CACHED_CELLS = 2**21  # the kernels read the whole of a larger dictionary from memory at each step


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
        A PyTorch or CuPy array is coded on its device, and files as by `pauca.stream`.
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
        Return a `scipy.sparse.csr_array`, whatever `X` is.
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
    if not isinstance(X, np.ndarray) and is_streamed(X):
        options: dict[str, Any] = {"alpha": alpha, "n_nonzero": n_nonzero, "max_error": max_error}
        options |= {"penalty": penalty, "positive": positive, "sparse_output": sparse_output}
        return by_blocks(partial(encode, D=D, n_jobs=n_jobs, **options), X)
    home = Device.of(X, D)
    X, D = workable(X, "X"), workable(D, "D")
    X, D = X if Device.of(X) else as_matrix(X, "X"), D if Device.of(D) else as_matrix(D, "D")
    return codes_for(goal, X, D, sparse_output, n_jobs, Device.of(X, D), home)


def codes_for(
    goal: Goal,
    X: Any,
    D: Any,
    sparse_output: bool,
    n_jobs: int | None,
    device: Device | None = None,
    home: Device | None = None,
) -> Any:
    """The work is done on `device`, and dense codes go to `home`. Both are NumPy by default."""
    (n_rows, n_features), n_atoms = X.shape, D.shape[0]
    if n_features != D.shape[1] or 0 in D.shape:
        raise ValueError(
            "X must have shape (rows, features) and D shape (atoms, features), with at least "
            f"one atom and feature; got {tuple(X.shape)} and {tuple(D.shape)}"
        )
    require_finite(D, "D")
    with Workers(n_jobs) as workers:
        huge = n_atoms > MOST_GRAM_ATOMS and n_atoms * n_features > _CACHED_CELLS
        if n_rows and (device or (huge and can_batch(goal) and n_rows > 8)):
            codes, unsolved = batched_codes(goal, X, D, sparse_output, workers, device, home)
        else:
            codes, unsolved = _kernel_codes(goal, X, on_host(D), sparse_output, workers)
    if unsolved:
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

        message = f"{unsolved} of {n_rows} rows {solver_for(goal).trouble}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return home.put(codes) if home and not sparse_output else codes


def _kernel_codes(
    goal: Goal, X: np.ndarray, D: np.ndarray, sparse_output: bool, workers: Workers
) -> tuple[Any, int]:
    dense = None if sparse_output else np.zeros((len(X), len(D)), result_dtype(X))
    coder, unsolved = solver_for(goal)(D, goal, len(X), workers), []

    def step(rows: slice) -> Codes:
        require_finite(X[rows], "X", rows.start, allow_nan=True)
        codes = coder(X[rows])
        if codes.unsolved:
            unsolved.append(codes.unsolved)
        if dense is not None:
            codes.into(dense[rows])
        return codes

    if dense is not None:
        workers.run(step, len(X), coder.block_rows(len(X)))
        return dense, sum(unsolved)
    found = workers.map(step, len(X), coder.block_rows(len(X)))
    return stack_sparse(found, len(D), result_dtype(X)), sum(unsolved)


def total_objective(goal: Goal, X: Any, D: Any, n_jobs: int | None, device: Device | None) -> float:
    atoms, total = as_kernel_array(on_host(D)), 0.0
    for rows in blocks(X.shape[0], max(8 * len(atoms), 2**21 // X.shape[1])):
        require_finite(X[rows, :], "X", rows.start, allow_nan=True)
        found = codes_for(goal, X[rows, :], D, True, n_jobs, device)
        codes = Codes(
            np.diff(found.indptr).astype(np.int32), found.indices, found.data.astype(float)
        )
        total += row_objectives(
            goal, on_host(X[rows, :]).astype(np.float64, "C"), codes, atoms
        ).sum()
    return float(total)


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
