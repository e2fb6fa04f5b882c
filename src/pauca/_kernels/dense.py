"""Products with a few chosen rows of a matrix, on padded and aligned arrays."""

import ctypes
import math
from typing import Any

import numpy as np

from pauca._kernels.jit import routine
from pauca._kernels.simd import load, store, total, zeros

LANES = 16
"""Vectors and matrix rows are padded with zeros to a multiple of this."""

_CACHE_LINE = 64


def padded(length: int, multiple: int = LANES) -> int:
    return -(-length // multiple) * multiple


def aligned_zeros(
    shape: tuple[int, ...], dtype: Any = np.float64, clear: bool = True
) -> np.ndarray:
    """Zeros, or without `clear` any values, that start on a cache line: no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = (np.zeros if clear else np.empty)(size + _CACHE_LINE, np.uint8)
    return np.ndarray(
        shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % _CACHE_LINE
    )


def as_kernel_array(matrix: np.ndarray) -> np.ndarray:
    """The one form in which kernels take users' arrays, so that each is compiled only once."""
    view = np.asarray(matrix, np.float64, order="C").view()
    view = view if view.flags.aligned else view.copy()
    view.setflags(write=False)
    return view


@routine
def row_dot(matrix: np.ndarray, row: int, vector: np.ndarray, length: int) -> float:
    """`matrix[row, :length] @ vector[:length]`, for a length of at least one."""
    products = load(matrix, (row, 0), LANES) * load(vector, 0, LANES)
    for start in range(LANES, length, LANES):
        products += load(matrix, (row, start), LANES) * load(vector, start, LANES)
    return total(products)


@routine
def squares(vector: np.ndarray, length: int) -> float:
    """`vector[:length] @ vector[:length]`."""
    products = zeros(vector, LANES)
    for start in range(0, length, LANES):
        products += load(vector, start, LANES) * load(vector, start, LANES)
    return total(products)


@routine
def combine_rows(out: np.ndarray, weights: np.ndarray, matrix: np.ndarray, size: int) -> None:
    """`out[:size] = weights[:size] @ matrix[:size, :size]`."""
    for start in range(0, size, LANES):
        combined = zeros(out, LANES)
        for row in range(size):
            combined += weights[row] * load(matrix, (row, start), LANES)
        store(out, start, combined)


@routine
def add_scaled(out: np.ndarray, scale: float, vector: np.ndarray, length: int) -> None:
    """`out[:length] += scale * vector[:length]`."""
    for start in range(0, length, LANES):
        store(out, start, load(out, start, LANES) + scale * load(vector, start, LANES))
