"""Arithmetic on stacks of small symmetric matrices, of shape (..., size, size)."""

import math
from functools import lru_cache

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.jit import kernel
from pauca._kernels.simd import store
from pauca._kernels.sweep import SWEEP_LANES, sweep

Shape = tuple[int, ...]

Values = np.ndarray | float
"""An array, or one number that stands for all its entries."""

_CACHED_SHAPES = 1024  # a model meets the same few shapes in every sweep

broadcast_shapes = lru_cache(_CACHED_SHAPES)(np.broadcast_shapes)


def broadcast_to(values: Values, shape: Shape) -> np.ndarray:
    """Return `np.broadcast_to(values, shape)`, but skip that call if the shape is already right.

    The call takes longer than most of a small model's arithmetic.
    """
    if isinstance(values, np.ndarray) and values.shape == shape:
        return values
    return np.broadcast_to(values, shape)


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """Return a writable view of the diagonals, of shape (..., size)."""
    return np.einsum("...ii->...i", matrices)


def diagonal_matrices(values: Values, size: int) -> np.ndarray:
    """Return matrices of shape (..., size, size), with `values` on their diagonals."""
    matrices = np.zeros((*np.shape(values)[:-1], size, size))
    diagonal(matrices)[...] = values
    return matrices


def plus_diagonal(matrices: np.ndarray, values: Values) -> np.ndarray:
    """Return new matrices, with `values` of shape (..., size) added to their diagonals."""
    shape = broadcast_shapes(matrices.shape[:-1], np.shape(values))
    result = np.empty((*shape, shape[-1]))
    result[...] = matrices
    diagonal(result)[...] += values
    return result


def matvec(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return each symmetric matrix times its vector, of shape (..., size)."""
    rows_share_matrix = matrices.ndim > 2 and matrices.shape[-3] == 1
    if rows_share_matrix and vectors.ndim > 1:
        return vectors @ matrices[..., 0, :, :]

    shape = broadcast_shapes(matrices.shape[:-1], vectors.shape)
    size = shape[-1]
    result = np.empty(shape)
    _multiply(
        as_kernel_array(broadcast_to(matrices, (*shape, size))).reshape(-1, size, size),
        as_kernel_array(broadcast_to(vectors, shape)).reshape(-1, size),
        result.reshape(-1, size),
    )
    return result


def row_sums(values: np.ndarray) -> np.ndarray:
    """Return sums along the last axis. If that is short, this is many times faster than `sum`."""
    return values @ np.ones(values.shape[-1])


def row_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return dot products along the last axis. One row of `a` may stand for all."""
    return (b @ a.mT)[..., 0] if a.shape[-2] == 1 else np.einsum("...i,...i->...", a, b)


def invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverses, and the log-determinants of shape (...).

    A log-determinant is NaN where the matrix is not positive definite.
    """
    n_matrices = math.prod(matrices.shape[:-2])
    size = matrices.shape[-1]
    inverses = np.empty((n_matrices, size, size))
    log_dets = np.zeros(n_matrices)
    _invert(as_kernel_array(matrices.reshape(n_matrices, size, size)), inverses, log_dets)
    return inverses.reshape(matrices.shape), log_dets.reshape(matrices.shape[:-2])


@kernel
def _multiply(matrices: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """Set `out[n] = matrices[n] @ vectors[n]` for each n."""
    for n in range(len(out)):
        for i in range(out.shape[1]):
            product = 0.0
            for j in range(out.shape[1]):
                product += matrices[n, i, j] * vectors[n, j]
            out[n, i] = product


@kernel
def _invert(matrices: np.ndarray, inverses: np.ndarray, log_dets: np.ndarray) -> None:
    """Fill in `inverses` and `log_dets` by the sweep operator, with a matrix in each lane."""
    n_matrices, size = matrices.shape[:2]
    work = np.empty((size, size, SWEEP_LANES))
    column = np.empty((size, SWEEP_LANES))
    lane_log_dets = np.empty(SWEEP_LANES)
    for first in range(0, n_matrices, SWEEP_LANES):
        n_used = min(SWEEP_LANES, n_matrices - first)
        for lane in range(SWEEP_LANES):
            matrix = matrices[first + min(lane, n_used - 1)]  # spare lanes repeat the last
            for i in range(size):
                for j in range(i + 1):
                    work[i, j, lane] = matrix[i, j]

        store(lane_log_dets, 0, sweep(work, size, size, column))

        for lane in range(n_used):
            log_dets[first + lane] = lane_log_dets[lane]
            for i in range(size):
                for j in range(i + 1):
                    inverses[first + lane, i, j] = inverses[first + lane, j, i] = -work[i, j, lane]
