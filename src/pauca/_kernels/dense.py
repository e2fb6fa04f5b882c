"""Vector arithmetic on arrays that are padded and aligned, and the making of such arrays."""

import ctypes
import math

import numpy as np
from numpy.typing import DTypeLike

from pauca._kernels.jit import routine
from pauca._kernels.simd import load, reduce_sum, store, zeros

LANES = 16
"""Vectors and matrix rows are padded with zeros to a multiple of this: a cache line of float32."""

_CACHE_LINE = 64  # bytes, which is also the size of the widest vector register (AVX-512)


def padded(length: int, multiple: int = LANES) -> int:
    """Return `length`, rounded up to a multiple of `multiple`."""
    return -(-length // multiple) * multiple


def aligned_zeros(
    shape: tuple[int, ...], dtype: DTypeLike = np.float64, clear: bool = True
) -> np.ndarray:
    """Return an array that starts on a cache line, so that no vector straddles two.

    It holds zeros, or without `clear` whatever was in its memory.
    """
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    allocate = np.zeros if clear else np.empty
    buffer = allocate(n_bytes + _CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer.data))
    return np.ndarray(shape, dtype, buffer, offset=-address % _CACHE_LINE)


def as_kernel_array(matrix: np.ndarray) -> np.ndarray:
    """Return the array as aligned, C-ordered and read-only float64, copying only if need be.

    Numba compiles a kernel again for each dtype and layout, so kernels take only this one.
    """
    view = np.asarray(matrix, np.float64, order="C").view()
    if not view.flags.aligned:
        view = view.copy()
    view.setflags(write=False)
    return view


@routine
def row_dot(matrix: np.ndarray, row: int, vector: np.ndarray, length: int) -> float:
    """Return `matrix[row, :length] @ vector[:length]`, for a length of at least one."""
    products = load(matrix, (row, 0), LANES) * load(vector, 0, LANES)
    for start in range(LANES, length, LANES):
        products += load(matrix, (row, start), LANES) * load(vector, start, LANES)
    return reduce_sum(products)


@routine
def sum_of_squares(vector: np.ndarray, length: int) -> float:
    """Return the squared norm, `vector[:length] @ vector[:length]`."""
    products = zeros(vector, LANES)
    for start in range(0, length, LANES):
        products += load(vector, start, LANES) * load(vector, start, LANES)
    return reduce_sum(products)


@routine
def combine_rows(out: np.ndarray, weights: np.ndarray, matrix: np.ndarray, size: int) -> None:
    """Set `out[:size] = weights[:size] @ matrix[:size, :size]`."""
    for start in range(0, size, LANES):
        combined = zeros(out, LANES)
        for row in range(size):
            combined += weights[row] * load(matrix, (row, start), LANES)
        store(out, start, combined)


@routine
def add_scaled(out: np.ndarray, scale: float, vector: np.ndarray, length: int) -> None:
    """Add `scale * vector[:length]` to `out[:length]`, as BLAS's axpy does."""
    for start in range(0, length, LANES):
        store(out, start, load(out, start, LANES) + scale * load(vector, start, LANES))
