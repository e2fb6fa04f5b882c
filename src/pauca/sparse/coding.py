"""`encode`: the sparse codes of rows on a given dictionary, and the objective that they reach."""

import warnings
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from pauca._core.checks import as_matrix, require_finite, result_dtype
from pauca._core.devices import Device, as_float_matrix, on_host
from pauca._core.stacking import stack_sparse
from pauca._core.workers import Workers, blocks
from pauca._kernels.dense import as_kernel_array
from pauca.penalties import Penalty
from pauca.sparse.arrays import Array, Rows
from pauca.sparse.solvers.base import MAX_GRAM_ATOMS, Codes, Solver
from pauca.sparse.solvers.batched.solver import batched_codes, can_batch
from pauca.sparse.solvers.goal import Goal
from pauca.sparse.solvers.kernels.residuals import fill_gaps_and_measure
from pauca.sparse.solvers.lasso import Lasso
from pauca.sparse.solvers.nonconvex import ProximalGradient, ReweightedLasso, is_concave
from pauca.sparse.solvers.pursuit import Pursuit
from pauca.streams.applying import by_blocks
from pauca.streams.source import is_streamed

_CACHED_CELLS = 2**21  # the kernels read the whole of a larger dictionary from memory at each step
_TOO_FEW_ROWS_TO_BATCH = 8  # matrix products over so few rows gain nothing on the kernels
_SCORED_CELLS = 2**21  # rows are scored in blocks of this size, to bound their float64 copy
_SCORED_ROWS_PER_ATOM = 8  # or in larger ones, to repay the Gram matrix that each block makes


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
) -> Rows:
    """Find each row's sparse code `a`, so that `a @ D` is near it.

    Give exactly one of `alpha`, `n_nonzero` and `max_error`. The first is penalised regression, by
    default the lasso. The others are greedy pursuit by orthogonal least squares, which is also
    known as forward selection.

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
    codes : array of shape (rows, atoms)
        They are in float32 if `X` is, and otherwise in float64.

    See Also
    --------
    SparseCoding : Learns the dictionary too.

    References
    ----------
    Tibshirani (1996), "Regression shrinkage and selection via the lasso".

    Chen, Billings and Luo (1989), "Orthogonal least squares methods and their application to
    non-linear system identification".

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
        encode_block = partial(
            encode,
            D=D,
            alpha=alpha,
            n_nonzero=n_nonzero,
            max_error=max_error,
            penalty=penalty,
            positive=positive,
            sparse_output=sparse_output,
            n_jobs=n_jobs,
        )
        return by_blocks(encode_block, X)

    output_device = Device.of(X, D)
    X = as_float_matrix(X, "X")
    D = as_float_matrix(D, "D")
    if not Device.of(X):
        X = as_matrix(X, "X")
    if not Device.of(D):
        D = as_matrix(D, "D")
    return codes_for(goal, X, D, sparse_output, n_jobs, Device.of(X, D), output_device)


def codes_for(
    goal: Goal,
    X: Array,
    D: Array,
    sparse_output: bool,
    n_jobs: int | None,
    device: Device | None = None,
    output_device: Device | None = None,
) -> Array | csr_array:
    """Return the (rows, atoms) codes of `X` on `D`, with a warning if any row is left unsolved.

    The work is done on `device`, and dense codes go to `output_device`. None means NumPy.
    """
    n_rows, n_features = X.shape
    n_atoms = D.shape[0]
    if n_features != D.shape[1] or 0 in D.shape:
        raise ValueError(
            "X must have shape (rows, features) and D shape (atoms, features), with at least "
            f"one atom and feature; got {tuple(X.shape)} and {tuple(D.shape)}"
        )
    require_finite(D, "D")

    is_huge = n_atoms > MAX_GRAM_ATOMS and n_atoms * n_features > _CACHED_CELLS
    batching_pays = is_huge and can_batch(goal) and n_rows > _TOO_FEW_ROWS_TO_BATCH
    with Workers(n_jobs) as workers:
        if n_rows and (device or batching_pays):
            codes, n_unsolved = batched_codes(
                goal, X, D, sparse_output, workers, device, output_device
            )
        else:
            codes, n_unsolved = _kernel_codes(goal, X, on_host(D), sparse_output, workers)

    if n_unsolved:
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

        message = f"{n_unsolved} of {n_rows} rows {solver_for(goal).unsolved_message}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return output_device.put(codes) if output_device and not sparse_output else codes


def _kernel_codes(
    goal: Goal, X: np.ndarray, D: np.ndarray, sparse_output: bool, workers: Workers
) -> tuple[np.ndarray | csr_array, int]:
    """Return the (rows, atoms) codes from the compiled solvers, and the number of unsolved rows."""
    dense = None if sparse_output else np.zeros((len(X), len(D)), result_dtype(X))
    solver = solver_for(goal)(D, goal, len(X), workers)
    unsolved_counts = []

    def code_block(rows: slice) -> Codes:
        require_finite(X[rows], "X", rows.start, allow_nan=True)
        codes = solver(X[rows])
        if codes.n_unsolved:
            unsolved_counts.append(codes.n_unsolved)
        if dense is not None:
            codes.scatter_into(dense[rows])
        return codes

    if dense is not None:
        workers.run(code_block, len(X), solver.block_rows(len(X)))
        return dense, sum(unsolved_counts)
    coded_blocks = workers.map(code_block, len(X), solver.block_rows(len(X)))
    return stack_sparse(coded_blocks, len(D), result_dtype(X)), sum(unsolved_counts)


def total_objective(
    goal: Goal, X: Array, D: Array, n_jobs: int | None, device: Device | None
) -> float:
    """Code the (rows, features) `X` on `D`, and return the sum of the rows' objectives."""
    atoms = as_kernel_array(on_host(D))
    block_rows = max(_SCORED_ROWS_PER_ATOM * len(atoms), _SCORED_CELLS // X.shape[1])
    total = 0.0
    for rows in blocks(X.shape[0], block_rows):
        require_finite(X[rows, :], "X", rows.start, allow_nan=True)
        matrix = codes_for(goal, X[rows, :], D, True, n_jobs, device)
        counts = np.diff(matrix.indptr).astype(np.int32)
        codes = Codes(counts, matrix.indices, matrix.data.astype(float))
        block = on_host(X[rows, :]).astype(np.float64, "C")
        total += row_objectives(goal, block, codes, atoms).sum()
    return float(total)


def row_objectives(goal: Goal, X: np.ndarray, codes: Codes, D: np.ndarray) -> np.ndarray:
    """Return the (rows,) objectives of the codes, and put their prediction in the gaps of `X`."""
    squared_errors = fill_gaps_and_measure(X, codes.counts, codes.indices, codes.values, D)
    costs = np.bincount(codes.row_indices, goal.cost(codes.values), len(X))
    return goal.objectives(squared_errors, costs)


def solver_for(goal: Goal) -> type[Solver]:
    """Return the class of solver that suits the goal."""
    if goal.is_greedy:
        return Pursuit
    if goal.is_convex:
        return Lasso
    return ReweightedLasso if is_concave(goal) else ProximalGradient
