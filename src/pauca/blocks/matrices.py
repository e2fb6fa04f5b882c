"""Arithmetic on stacks of small symmetric matrices."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.jit import kernel
from pauca._kernels.simd import store
from pauca._kernels.sweep import WIDTH, sweep

joint_shape = lru_cache(1024)(np.broadcast_shapes)


def filled_out(values: Any, shape: tuple[int, ...]) -> np.ndarray:
    """`np.broadcast_to`, which takes longer than most of a small model's arithmetic."""
    return values if getattr(values, "shape", None) == shape else np.broadcast_to(values, shape)


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """A view of the diagonals."""
    return np.einsum("...ii->...i", matrices)


def diagonal_matrices(values: Any, size: int) -> np.ndarray:
    matrices = np.zeros((*np.shape(values)[:-1], size, size))
    diagonal(matrices)[...] = values
    return matrices


def plus_diagonal(matrices: np.ndarray, values: Any) -> np.ndarray:
    shape = joint_shape(matrices.shape[:-1], np.shape(values))
    result = np.empty((*shape, shape[-1]))
    result[...] = matrices
    diagonal(result)[...] += values
    return result


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each symmetric matrix times its vector."""
    if matrices.ndim > 2 and matrices.shape[-3] == 1 and vectors.ndim > 1:
        return vectors @ matrices[..., 0, :, :]
    shape = joint_shape(matrices.shape[:-1], vectors.shape)
    result, size = np.empty(shape), shape[-1]
    _multiply(
        as_kernel_array(filled_out(matrices, (*shape, size))).reshape(-1, size, size),
        as_kernel_array(filled_out(vectors, shape)).reshape(-1, size),
        result.reshape(-1, size),
    )
    return result


def row_sums(values: np.ndarray) -> np.ndarray:
    """Along the last axis, where a product is many times faster than `sum` if that is short."""
    return values @ np.ones(values.shape[-1])


def row_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis. One row of `a` may stand for all."""
    return (b @ a.mT)[..., 0] if a.shape[-2] == 1 else np.einsum("...i,...i->...", a, b)


def invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses and log-determinants. The latter is NaN where a matrix is not positive definite."""
    count, size = math.prod(matrices.shape[:-2]), matrices.shape[-1]
    inverses, log_dets = np.empty((count, size, size)), np.zeros(count)
    _invert(as_kernel_array(matrices.reshape(count, size, size)), inverses, log_dets)
    return inverses.reshape(matrices.shape), log_dets.reshape(matrices.shape[:-2])


@kernel
def _multiply(matrices: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(out)):
        for i in range(out.shape[1]):
            product = 0.0
            for j in range(out.shape[1]):
                product += matrices[n, i, j] * vectors[n, j]
            out[n, i] = product


@kernel
def _invert(matrices: np.ndarray, inverses: np.ndarray, log_dets: np.ndarray) -> None:
    count, size = matrices.shape[:2]
    work, spare, logs = np.empty((size, size, WIDTH)), np.empty((size, WIDTH)), np.empty(WIDTH)
    for first in range(0, count, WIDTH):
        used = min(WIDTH, count - first)
        for lane in range(WIDTH):
            matrix = matrices[first + min(lane, used - 1)]
            for i in range(size):
                for j in range(i + 1):
                    work[i, j, lane] = matrix[i, j]
        store(logs, 0, sweep(work, size, size, spare))
        for lane in range(used):
            log_dets[first + lane] = logs[lane]
            for i in range(size):
                for j in range(i + 1):
                    inverses[first + lane, i, j] = inverses[first + lane, j, i] = -work[i, j, lane]
