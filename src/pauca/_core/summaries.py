"""Each column's mean, spread and resolution, where NaN is missing."""

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.jit import kernel


def mean_and_sd(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column's observed cells, in any units. Both are 0 for an empty column."""
    return _mean_and_sd(as_kernel_array(values), as_kernel_array(weights))


def has_gaps(values: np.ndarray) -> np.ndarray:
    """For each row. A product finds NaN and infinity in one quick pass."""
    with np.errstate(invalid="ignore", over="ignore"):  # a BLAS may skip zeros, so use ones
        return ~np.isfinite(values @ np.ones(values.shape[1]))


def without_gaps(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With zeros for NaN, and ones where it is known. A mask would cost a branch for each cell."""
    zeroed, known = np.empty((2, *values.shape))
    _split_gaps(as_kernel_array(values).ravel(), zeroed.ravel(), known.ravel())
    return zeroed, known


def extreme_rows(values: np.ndarray) -> np.ndarray:
    """The first row to hold each column's least value, and its greatest, where it has any."""
    rows = _extreme_rows(as_kernel_array(values))
    return rows[rows >= 0]


def resolution(distinct: np.ndarray) -> np.ndarray:
    """The step between recorded values, for columns in which values repeat, and else 0."""
    steps = np.diff(np.sort(np.ascontiguousarray(distinct.T)), axis=1)
    least = np.where(steps > 0, steps, np.inf).min(axis=1, initial=np.inf)
    return np.where((steps == 0).any(axis=1) & (least < np.inf), least, 0)


def standardised(values: np.ndarray, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    result = np.empty(values.shape)
    _standardise(as_kernel_array(values), as_kernel_array(means), 1 / sds, result)
    return result


@kernel
def _extreme_rows(values: np.ndarray) -> np.ndarray:
    least, most = np.full(values.shape[1], np.inf), np.full(values.shape[1], -np.inf)
    rows = np.full((2, values.shape[1]), -1)
    for row in range(len(values)):
        for i in range(values.shape[1]):
            if values[row, i] < least[i]:
                least[i], rows[0, i] = values[row, i], row
            if values[row, i] > most[i]:
                most[i], rows[1, i] = values[row, i], row
    return rows


@kernel
def _split_gaps(values: np.ndarray, zeroed: np.ndarray, known: np.ndarray) -> None:
    for i in range(len(values)):
        value = values[i]
        zeroed[i], known[i] = value if value == value else 0.0, value == value


@kernel
def _standardise(
    values: np.ndarray, means: np.ndarray, shrink: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(values)):
        for i in range(values.shape[1]):
            out[row, i] = (values[row, i] - means[i]) * shrink[i]


@kernel
def _mean_and_sd(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts, means, peaks, squares = np.zeros((4, values.shape[1]))
    for row in range(len(values)):
        weight = weights[row]
        for i in range(values.shape[1] if weight > 0 else 0):
            seen = values[row, i] == values[row, i]
            value = values[row, i] if seen else 0.0
            counts[i] += weight if seen else 0.0
            means[i] += weight * value
            peaks[i] = max(peaks[i], abs(value))
    counts, peaks = np.maximum(counts, 1e-300), np.maximum(peaks, 1e-300)
    means, shrink = means / counts, 1 / peaks  # unscaled squares could leave float64's range
    for row in range(len(values)):
        weight = weights[row]
        for i in range(values.shape[1] if weight > 0 else 0):
            deviation = (values[row, i] - means[i]) * shrink[i]
            squares[i] += weight * deviation * deviation if deviation == deviation else 0.0
    return means, peaks * np.sqrt(squares / counts)
