"""Symmetric matrices as their pairs: the lower triangle, row after row, in half the numbers.

In a stack of them, each pair is a stretch of memory that runs through the whole stack.
"""

import math
from functools import lru_cache

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.jit import kernel

_BLOCK = 32  # matrices, which stay in the cache while their pairs are gone through
_lower_triangle = lru_cache(64)(np.tril_indices)


def packed(matrices: np.ndarray) -> np.ndarray:
    rows, columns = _lower_triangle(matrices.shape[-1])
    return matrices[..., rows, columns]


def both_ways(pairs: np.ndarray) -> np.ndarray:
    """With each pair counted as often as its matrix holds it."""
    return pairs * _counts(pairs.shape[-1])


def pair_moments(mean: np.ndarray, cov: np.ndarray) -> np.ndarray:
    """The pairs of `cov` plus the mean's product with itself."""
    *leading, count, size = mean.shape
    result = np.empty((*leading, size * (size + 1) // 2, count))
    if cov.shape[:-3] != mean.shape[:-2]:
        cov = np.broadcast_to(cov, (*leading, *cov.shape[-3:]))
    _pair_moments(_stacks(mean, 2), _stacks(cov, 3), result.reshape(-1, *result.shape[-2:]))
    return result.mT


def unpacked(pairs: np.ndarray, off_diagonal: float = 1.0) -> np.ndarray:
    """Whole matrices, with the entries off their diagonals times a factor."""
    size, by_pair = _size(pairs.shape[-1]), np.atleast_2d(pairs).mT
    result = np.empty((*pairs.shape[:-1], size, size))
    stacks = result.reshape(-1, by_pair.shape[-1], size, size)
    _unpack(_stacks(by_pair, 2), off_diagonal, stacks)
    return result


def combined(weights: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """`weights @ pairs`, laid out as a stack should be."""
    return (pairs.mT @ weights.mT).mT


def _size(n_pairs: int) -> int:
    return math.isqrt(2 * n_pairs)


@lru_cache(64)
def _counts(n_pairs: int) -> np.ndarray:
    return packed(2 - np.eye(_size(n_pairs)))


def _stacks(array: np.ndarray, ndim: int) -> np.ndarray:
    return as_kernel_array(array).reshape(-1, *array.shape[-ndim:])


@kernel
def _pair_moments(means: np.ndarray, covs: np.ndarray, out: np.ndarray) -> None:
    n_stacks, count, size = means.shape
    for stack in range(n_stacks):
        for first in range(0, count, _BLOCK):
            mean, pair = means[stack, first : first + _BLOCK], 0
            step = int(covs.shape[1] > 1)
            cov = covs[stack, first * step :]
            for i in range(size):
                for j in range(i + 1):
                    line, pair = out[stack, pair, first:], pair + 1
                    for n in range(len(mean)):
                        line[n] = cov[np.uintp(n * step), i, j] + mean[n, i] * mean[n, j]


@kernel
def _unpack(pairs: np.ndarray, off_diagonal: float, out: np.ndarray) -> None:
    n_stacks, count, size, _ = out.shape
    for stack in range(n_stacks):
        for first in range(0, count, _BLOCK):
            matrices, pair = out[stack, first : first + _BLOCK], 0
            for i in range(size):
                for j in range(i + 1):
                    line, pair = pairs[stack, pair, first:], pair + 1
                    factor = 1.0 if i == j else off_diagonal
                    for n in range(len(matrices)):
                        matrices[n, i, j] = matrices[n, j, i] = factor * line[n]
