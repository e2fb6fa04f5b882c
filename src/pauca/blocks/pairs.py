"""Symmetric matrices as their pairs: the lower triangle, row after row, in half the numbers.

This is packed storage, or half-vectorisation. A matrix of shape (size, size) has
size (size + 1) / 2 pairs, and a stack of them has the shape (..., matrices, pairs). Each pair is a
stretch of memory that runs through the whole stack, so that loops over matrices vectorise.
"""

import math
from functools import lru_cache

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.jit import kernel

_MATRICES_PER_TILE = 32  # few enough to stay in the cache while their pairs are gone through
_CACHED_SIZES = 64  # more sizes of matrix than one model has

_lower_triangle = lru_cache(_CACHED_SIZES)(np.tril_indices)


def packed(matrices: np.ndarray) -> np.ndarray:
    """Return the pairs of matrices of shape (..., size, size)."""
    rows, columns = _lower_triangle(matrices.shape[-1])
    return matrices[..., rows, columns]


def unpacked(pairs: np.ndarray, off_diagonal: float = 1.0) -> np.ndarray:
    """Return whole matrices, with the entries off their diagonals multiplied by a factor."""
    size = _matrix_size(pairs.shape[-1])
    transposed = np.atleast_2d(pairs).mT
    result = np.empty((*pairs.shape[:-1], size, size))
    stacks = result.reshape(-1, transposed.shape[-1], size, size)
    _unpack(_with_one_leading_axis(transposed, 2), off_diagonal, stacks)
    return result


def double_off_diagonal(pairs: np.ndarray) -> np.ndarray:
    """Return the pairs, each counted as often as its matrix holds it.

    Then tr(A B) is the dot product of `packed(A)` and `double_off_diagonal(packed(B))`.
    """
    return pairs * _multiplicities(pairs.shape[-1])


def pair_moments(mean: np.ndarray, cov: np.ndarray) -> np.ndarray:
    """Return the pairs of the second moments, cov + mean mean'.

    `mean` has the shape (..., rows, size), and `cov` (..., rows or 1, size, size).
    """
    *leading, n_rows, size = mean.shape
    result = np.empty((*leading, size * (size + 1) // 2, n_rows))
    if cov.shape[:-3] != mean.shape[:-2]:
        cov = np.broadcast_to(cov, (*leading, *cov.shape[-3:]))
    _pair_moments(
        _with_one_leading_axis(mean, 2),
        _with_one_leading_axis(cov, 3),
        result.reshape(-1, *result.shape[-2:]),
    )
    return result.mT


def weighted_sums(weights: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return `weights @ pairs`, laid out in memory as a stack of pairs should be."""
    return (pairs.mT @ weights.mT).mT


def _matrix_size(n_pairs: int) -> int:
    """Return the size of a matrix that has this many pairs."""
    return math.isqrt(2 * n_pairs)


@lru_cache(_CACHED_SIZES)
def _multiplicities(n_pairs: int) -> np.ndarray:
    """Return 1 for each pair on the diagonal, and 2 for each other."""
    return packed(2 - np.eye(_matrix_size(n_pairs)))


def _with_one_leading_axis(array: np.ndarray, n_kept: int) -> np.ndarray:
    """Return the array for a kernel, with all axes before the last `n_kept` merged into one."""
    return as_kernel_array(array).reshape(-1, *array.shape[-n_kept:])


@kernel
def _pair_moments(means: np.ndarray, covs: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, of shape (stacks, pairs, rows), with the pairs of cov + mean mean'."""
    n_stacks, n_rows, size = means.shape
    for stack in range(n_stacks):
        for first in range(0, n_rows, _MATRICES_PER_TILE):
            mean = means[stack, first : first + _MATRICES_PER_TILE]
            stride = int(covs.shape[1] > 1)  # zero if the rows share one covariance
            cov = covs[stack, first * stride :]
            pair = 0
            for i in range(size):
                for j in range(i + 1):
                    entries = out[stack, pair, first:]
                    pair += 1
                    for n in range(len(mean)):
                        # An unsigned index spares Numba's check for a negative one.
                        entries[n] = cov[np.uintp(n * stride), i, j] + mean[n, i] * mean[n, j]


@kernel
def _unpack(pairs: np.ndarray, off_diagonal: float, out: np.ndarray) -> None:
    """Fill the matrices `out` from `pairs` of shape (stacks, pairs, matrices)."""
    n_stacks, n_matrices, size, _ = out.shape
    for stack in range(n_stacks):
        for first in range(0, n_matrices, _MATRICES_PER_TILE):
            matrices = out[stack, first : first + _MATRICES_PER_TILE]
            pair = 0
            for i in range(size):
                for j in range(i + 1):
                    entries = pairs[stack, pair, first:]
                    pair += 1
                    factor = 1.0 if i == j else off_diagonal
                    for n in range(len(matrices)):
                        matrices[n, i, j] = matrices[n, j, i] = factor * entries[n]
