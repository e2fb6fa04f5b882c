"""Prepare a dictionary on a device, and code rows there."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from pauca._core.checks import require_finite, result_dtype
from pauca._core.devices import Device, on_host
from pauca._core.stacking import stack_sparse
from pauca._core.workers import Workers, blocks
from pauca.sparse.arrays import Array, DType
from pauca.sparse.solvers.batched import lasso, pursuit
from pauca.sparse.solvers.batched.working_sets import WorkingSets, gather
from pauca.sparse.solvers.goal import Goal

_HOST_CELLS = 2**21  # in one array, which bounds each thread's memory
_DEVICE_CELLS = 2**26  # more, as a GPU needs much work for each call
_BASIS_ARRAYS = 4  # a pursuit's (rows, atoms in use, features) basis may be as large as this many
_SLACK_PER_TOL = 10  # the tolerance here is for codes of every size, so slack counts for less


def can_batch(goal: Goal) -> bool:
    """Return whether there is a batched solver for the goal."""
    return goal.is_greedy or goal.is_convex


def batched_codes(
    goal: Goal,
    X: Array,
    D: Array,
    sparse_output: bool,
    workers: Workers,
    device: Device | None,
    output_device: Device | None,
) -> tuple[Array | csr_array, int]:
    """Return the (rows, atoms) codes, and how many rows were left unsolved.

    Dense codes stay on `device` if that is the `output_device`. All others come back to the host.
    """
    device = device or Device()
    n_rows = X.shape[0]
    n_atoms = D.shape[0]
    dtype = result_dtype(on_host(X[:1, :]))
    exact = device.is_numpy and goal.is_lasso  # as the kernel is, whatever the rows' dtype
    solver = BatchedSolver(D, goal, device, getattr(device.xp, "float64" if exact else dtype.name))
    stays_on_device = output_device == device and not sparse_output
    unsolved_counts = []

    def code_block(rows: slice) -> Array | csr_array:
        require_finite(X[rows, :], "X", rows.start, allow_nan=True)
        codes, n_unsolved = solver(X[rows, :])
        unsolved_counts.append(n_unsolved)
        return codes.dense(n_atoms) if stays_on_device else codes.sparse(n_atoms)

    threads = workers if device.is_numpy else Workers(1)  # other libraries have their own
    coded_blocks = threads.map(code_block, n_rows, solver.block_rows)
    if stays_on_device:
        dense = device.zeros((n_rows, n_atoms), getattr(device.xp, dtype.name))
        for rows, block in zip(blocks(n_rows, solver.block_rows), coded_blocks, strict=True):
            dense[rows, :] = block
        return dense, sum(unsolved_counts)

    non_zeros = ((np.diff(block.indptr), block.indices, block.data) for block in coded_blocks)
    codes = stack_sparse(non_zeros, n_atoms, dtype)
    return codes if sparse_output else codes.toarray(), sum(unsolved_counts)


class BatchedSolver:
    """A solver that codes rows on the (atoms, features) `D`, on `device` and in `dtype`.

    `slack` is as for `Solver`, and `block_rows` says how many rows to give it at a time.
    """

    def __init__(
        self, D: Array, goal: Goal, device: Device, dtype: DType, slack: float = 0.0
    ) -> None:
        if not can_batch(goal):
            raise ValueError(f"{goal.penalty} is solved only for NumPy arrays; move the data there")
        self._device = device
        self._dtype = dtype
        xp = device.xp

        D, peaks, _ = self._scaled(device.put(D))
        scaled_norms = xp.linalg.vector_norm(D, axis=1, keepdims=True)
        D = D / xp.where(scaled_norms > 0, scaled_norms, 1)
        norms = (scaled_norms * peaks)[:, 0]
        self._norms = xp.where(norms > 0, norms, 1)

        n_atoms, n_features = D.shape
        max_cells = _HOST_CELLS if "cpu" in str(device.device).lower() else _DEVICE_CELLS
        self._solve: Callable[[Array, Array | None, Array], tuple[WorkingSets, int]]
        if goal.is_greedy:
            capacity = min(n_atoms, n_features, goal.n_nonzero or n_atoms)
            greedy = pursuit.BatchedPursuit(D, capacity, goal.max_error, goal.positive)
            self._solve = partial(pursuit.solve, problem=greedy)
            rows_in_basis = _BASIS_ARRAYS * max_cells // (capacity * n_features)
            self.block_rows = max(1, min(max_cells // n_atoms, rows_in_basis))
        else:
            terms = goal.lasso_terms(on_host(norms).astype(np.float64))
            largest = xp.finfo(dtype).max ** 0.5  # so that products with them stay finite
            alphas, ridges = (device.put(each.clip(max=largest), dtype) for each in terms)
            tol = slack / _SLACK_PER_TOL
            convex = lasso.BatchedLasso(D, alphas, ridges, goal.positive, tol, max_cells)
            self._solve = partial(lasso.solve, problem=convex)
            self.block_rows = max(1, max_cells // max(n_atoms, n_features))

    def __call__(self, X: Array) -> tuple[WorkingSets, int]:
        """Return the codes of the (rows, features) `X`, and how many rows were left unsolved."""
        rows, scales, observed = self._scaled(self._device.put(X))
        with np.errstate(over="ignore"):  # an alpha beyond a row's range gives it no code
            codes, n_unsolved = self._solve(rows, observed, scales)
        weights = codes.weights * scales / gather(self._norms, codes.atoms)
        return WorkingSets(codes.atoms, weights), n_unsolved

    def _scaled(self, X: Array) -> tuple[Array, Array, Array | None]:
        """Divide each row by its largest magnitude, and put zeros in its gaps.

        Returns those rows, the (rows, 1) divisors, and a mask of observed cells if there are gaps.
        """
        xp = self._device.xp
        X = xp.astype(X, self._dtype, copy=False)
        gaps = xp.isnan(X)
        observed = None
        if xp.any(gaps):
            X = xp.where(gaps, 0, X)
            observed = xp.astype(~gaps, X.dtype)

        peaks = xp.max(xp.abs(X), axis=1, keepdims=True)
        peaks = xp.where(peaks > 0, peaks, 1)
        return X / peaks, peaks, observed
