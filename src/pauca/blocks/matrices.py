"""Arithmetic on stacks of small symmetric matrices."""

from typing import Any

import numpy as np

from pauca.kernels.dense import readable
from pauca.kernels.jit import kernel
from pauca.kernels.simd import store
from pauca.kernels.sweep import WIDTH, sweep


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """A view of the diagonals."""
    return np.einsum("...ii->...i", matrices)


def diagonal_matrices(values: Any, size: int) -> np.ndarray:
    matrices = np.zeros((*np.shape(values)[:-1], size, size))
    diagonal(matrices)[...] = values
    return matrices


def plus_diagonal(matrices: np.ndarray, values: Any) -> np.ndarray:
    shape = np.broadcast_shapes(matrices.shape[:-1], np.shape(values))
    result = np.array(np.broadcast_to(matrices, (*shape, shape[-1])))
    diagonal(result)[...] += values
    return result


def flat(matrices: np.ndarray) -> np.ndarray:
    return matrices.reshape(*matrices.shape[:-2], -1)


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each symmetric matrix times its vector."""
    if matrices.ndim > 2 and matrices.shape[-3] == 1 and vectors.ndim > 1:
        return vectors @ matrices[..., 0, :, :]
    return np.einsum("...ij,...j->...i", matrices, vectors)


def weighted_sums(weights: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """For each row of weights, that combination of the matrices."""
    sums = weights @ flat(matrices)
    return sums.reshape(*sums.shape[:-1], *matrices.shape[-2:])


def plus_outer(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix plus its vector's product with itself."""
    size = vectors.shape[-1]
    result = np.empty((*vectors.shape, size))
    given = np.broadcast_to(matrices, result.shape) if matrices.size > size * size else matrices
    _add_outer(
        readable(given.reshape(-1, size, size)),
        readable(vectors.reshape(-1, size)),
        result.reshape(-1, size, size),
    )
    return result


def invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses and log-determinants. The latter is NaN where a matrix is not positive definite."""
    count, size = int(np.prod(matrices.shape[:-2])), matrices.shape[-1]
    inverses, log_dets = np.empty((count, size, size)), np.zeros(count)
    _invert(readable(matrices.reshape(count, size, size)), inverses, log_dets)
    return inverses.reshape(matrices.shape), log_dets.reshape(matrices.shape[:-2])


@kernel
def _add_outer(matrices: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(vectors)):
        given = min(n, len(matrices) - 1)
        for i in range(vectors.shape[1]):
            scale = vectors[n, i]
            for j in range(vectors.shape[1]):
                out[n, i, j] = matrices[given, i, j] + scale * vectors[n, j]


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
