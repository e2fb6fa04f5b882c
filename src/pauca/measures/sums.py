"""The few sums over each vector from which all the closed-form measures follow."""

from typing import NamedTuple

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.jit import kernel, routine
from pauca.measures.vectors import Vectors


class Sums(NamedTuple):
    """Over each vector's known cells. The last three are in units of its mean absolute value."""

    count: np.ndarray  # type: ignore[assignment]
    active: np.ndarray
    negative: np.ndarray
    absolute: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    fourth: np.ndarray  # the central moment


def sums_of(vectors: Vectors, threshold: float = 0.0) -> Sums:
    """A cell is active if its size is above the threshold."""
    matrix, threshold = vectors.matrix, float(threshold)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        if vectors.sparse:
            firsts, seconds = _sparse_sums(vectors, threshold)
        elif abs(matrix.strides[0]) < abs(matrix.strides[1]):  # the vectors lie across memory
            firsts = np.asarray(
                sum(vectors.by_blocks(lambda b: _down(as_kernel_array(b), threshold), True))
            )
            centres = np.array(_centres(*firsts[[0, 3, 4]]))
            seconds = np.asarray(
                sum(vectors.by_blocks(lambda b: _down_again(as_kernel_array(b), centres), True))
            )
        else:
            both = np.concatenate(
                list(vectors.by_blocks(lambda b: _along(as_kernel_array(b), threshold))), 1
            )
            firsts, seconds = both[:5], both[5:]
        count, active, negative, absolute, total = firsts
        if np.isinf(absolute).any():
            raise ValueError(f"Vector {np.isinf(absolute).argmax()} of x holds an infinite value")
        return Sums(
            count,
            active,
            negative,
            absolute,
            total / absolute,
            seconds[0] / count,
            seconds[1] / count,
        )


def _centres(
    count: np.ndarray, absolute: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the factor that keeps fourth powers within range."""
    return total / count, count / absolute


def _sparse_sums(vectors: Vectors, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    (n_vectors, length), known = vectors.matrix.shape, ~np.isnan(vectors.matrix.data)
    cells, owners = vectors.matrix.data[known], vectors.owners[known]
    zeros = length - np.diff(vectors.matrix.indptr)
    parts = np.ones(len(cells)), abs(cells) > threshold, cells < 0, abs(cells), cells
    firsts = np.array([np.bincount(owners, part, n_vectors) for part in parts], float)
    firsts[0] += zeros
    mean, shrink = _centres(*firsts[[0, 3, 4]])
    distances = (cells - mean[owners]) * shrink[owners]
    seconds = [
        np.bincount(owners, distances**n, n_vectors) + zeros * (mean * shrink) ** n for n in (2, 4)
    ]
    return firsts, np.array(seconds)


@kernel
def _along(block: np.ndarray, threshold: float) -> np.ndarray:
    out = np.empty((7, len(block)))
    for row in range(len(block)):
        cells = block[row]
        count = active = negative = absolute = total = second = fourth = 0.0
        for i in range(len(cells)):
            parts = _firsts(cells[i], threshold)
            count, active, negative = count + parts[0], active + parts[1], negative + parts[2]
            absolute, total = absolute + parts[3], total + parts[4]
        mean, shrink = total / count, count / absolute
        for i in range(len(cells)):
            square = _square(cells[i], mean, shrink)
            second, fourth = second + square, fourth + square * square
        for at, value in enumerate((count, active, negative, absolute, total, second, fourth)):
            out[at, row] = value
    return out


@kernel
def _down(block: np.ndarray, threshold: float) -> np.ndarray:
    out = np.zeros((5, block.shape[1]))
    count, active, negative, absolute, total = out[0], out[1], out[2], out[3], out[4]
    for row in range(len(block)):
        cells = block[row]
        for i in range(len(cells)):
            parts = _firsts(cells[i], threshold)
            count[i] += parts[0]
            active[i] += parts[1]
            negative[i] += parts[2]
            absolute[i] += parts[3]
            total[i] += parts[4]
    return out


@kernel
def _down_again(block: np.ndarray, centres: np.ndarray) -> np.ndarray:
    out = np.zeros((2, block.shape[1]))
    mean, shrink, second, fourth = centres[0], centres[1], out[0], out[1]
    for row in range(len(block)):
        cells = block[row]
        for i in range(len(cells)):
            square = _square(cells[i], mean[i], shrink[i])
            second[i] += square
            fourth[i] += square * square
    return out


@routine
def _firsts(cell: float, threshold: float) -> tuple[float, float, float, float, float]:
    known, value = (1.0, cell) if cell == cell else (0.0, 0.0)
    return (
        known,
        1.0 if abs(value) > threshold else 0.0,
        1.0 if value < 0 else 0.0,
        abs(value),
        value,
    )


@routine
def _square(cell: float, mean: float, shrink: float) -> float:
    distance = (cell - mean) * shrink
    return distance * distance if distance == distance else 0.0
