"""Prepare a dictionary on a device, and code rows there."""

from typing import Any

import numpy as np

from pauca._core.checks import require_finite, result_dtype
from pauca._core.devices import Device, on_host
from pauca._core.stacking import stack_sparse
from pauca._core.workers import Workers
from pauca._core.workers import blocks as slices
from pauca.sparse.solvers.batched import lasso, pursuit
from pauca.sparse.solvers.batched.shortlists import Shortlists, listed
from pauca.sparse.solvers.goal import Goal

_HOST_CELLS, _DEVICE_CELLS = 2**21, 2**26  # in one array: a GPU needs much work for each call


def can_batch(goal: Goal) -> bool:
    return goal.is_greedy or goal.is_convex


def batched_codes(
    goal: Goal,
    X: Any,
    D: Any,
    sparse_output: bool,
    workers: Workers,
    device: Device | None,
    home: Device | None,
) -> tuple[Any, int]:
    """The codes, and how many rows were left unsolved. Dense codes stay if they are `home`."""
    device, (n_rows, _), n_atoms = device or Device(), X.shape, D.shape[0]
    wanted = result_dtype(on_host(X[:1, :]))
    exact = device.is_numpy and goal.is_lasso  # as the kernel is, whatever the rows' dtype
    coder = Batched(D, goal, device, getattr(device.xp, "float64" if exact else wanted.name))
    unsolved = []

    def step(rows: slice) -> Any:
        require_finite(X[rows, :], "X", rows.start, allow_nan=True)
        codes, short = coder(X[rows, :])
        unsolved.append(short)
        return codes.dense(n_atoms) if stays else codes.sparse(n_atoms)

    stays = home == device and not sparse_output
    blocks = (workers if device.is_numpy else Workers(1)).map(step, n_rows, coder.block_rows)
    if stays:
        dense = device.zeros((n_rows, n_atoms), getattr(device.xp, wanted.name))
        for rows, block in zip(slices(n_rows, coder.block_rows), blocks, strict=True):
            dense[rows, :] = block
        return dense, sum(unsolved)
    codes = stack_sparse(((np.diff(b.indptr), b.indices, b.data) for b in blocks), n_atoms, wanted)
    return codes if sparse_output else codes.toarray(), sum(unsolved)


class Batched:
    """It works in `dtype`. NaN is missing, and `slack` is as for `Coder`."""

    def __init__(self, D: Any, goal: Goal, device: Device, dtype: Any, slack: float = 0.0) -> None:
        if not can_batch(goal):
            raise ValueError(f"{goal.penalty} is solved only for NumPy arrays; move the data there")
        self._device, self._dtype, xp = device, dtype, device.xp
        D, peaks = self._scaled(device.put(D))[:2]
        norms = xp.linalg.vector_norm(D, axis=1, keepdims=True)
        D, lengths = D / xp.where(norms > 0, norms, 1), (norms * peaks)[:, 0]
        self._lengths = xp.where(lengths > 0, lengths, 1)
        cells = _HOST_CELLS if "cpu" in str(device.place).lower() else _DEVICE_CELLS
        self._solve: Any = pursuit.solve if goal.is_greedy else lasso.solve
        if goal.is_greedy:
            capacity = min(*D.shape, goal.n_nonzero or D.shape[0])
            self._problem: Any = pursuit.Problem(D, capacity, goal.max_error, goal.positive)
            self.block_rows = max(1, min(cells // D.shape[0], 4 * cells // (capacity * D.shape[1])))
        else:
            terms = goal.lasso_terms(on_host(lengths).astype(np.float64))
            largest = xp.finfo(dtype).max ** 0.5
            alphas, ridges = (device.put(each.clip(max=largest), dtype) for each in terms)
            self._problem = lasso.Problem(D, alphas, ridges, goal.positive, slack / 10, cells)
            self.block_rows = max(1, cells // max(D.shape))

    def __call__(self, X: Any) -> tuple[Shortlists, int]:
        """The codes, and how many rows were left unsolved."""
        rows, scales, known = self._scaled(self._device.put(X))
        with np.errstate(over="ignore"):  # an alpha beyond a row's range gives it no code
            (atoms, weights), unsolved = self._solve(rows, known, scales, self._problem)
        return Shortlists(atoms, weights * scales / listed(self._lengths, atoms)), unsolved

    def _scaled(self, X: Any) -> tuple[Any, Any, Any]:
        """Rows over their peaks with zeros in the gaps, the peaks, and any mask of known cells."""
        xp, X = self._device.xp, self._device.xp.astype(X, self._dtype, copy=False)
        gaps, known = xp.isnan(X), None
        if xp.any(gaps):
            X, known = xp.where(gaps, 0, X), xp.astype(~gaps, X.dtype)
        peaks = xp.max(xp.abs(X), axis=1, keepdims=True)
        peaks = xp.where(peaks > 0, peaks, 1)
        return X / peaks, peaks, known
