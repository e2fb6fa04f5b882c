"""Summaries of a (rows, columns) matrix in which NaN marks a missing cell."""

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.jit import kernel

_TINY = 1e-300  # replaces a divisor of 0, and still has a finite reciprocal


def mean_and_sd(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean and standard deviation of each column's observed cells.

    `weights` has shape (rows,). Both results have shape (columns,), and are 0 for an empty column.
    """
    return _mean_and_sd(as_kernel_array(values), as_kernel_array(weights))


def has_gaps(values: np.ndarray) -> np.ndarray:
    """Return whether each row holds NaN or infinity, which its sum shows in one quick pass."""
    with np.errstate(invalid="ignore", over="ignore"):  # a BLAS may skip zeros, so use ones
        return ~np.isfinite(values @ np.ones(values.shape[1]))


def without_gaps(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values with 0 for NaN, and an array that is 1 where they are observed, else 0.

    Both are floats in the shape of `values`, as a boolean mask would cost a branch for each cell.
    """
    zeroed, observed = np.empty((2, *values.shape))
    _split_gaps(as_kernel_array(values).ravel(), zeroed.ravel(), observed.ravel())
    return zeroed, observed


def extreme_rows(values: np.ndarray) -> np.ndarray:
    """Return the indices of the first rows to hold each column's minimum, then each maximum.

    Empty columns add no index.
    """
    rows = _extreme_rows(as_kernel_array(values))
    return rows[rows >= 0]


def resolution(distinct_rows: np.ndarray) -> np.ndarray:
    """Return the smallest step between each column's values, or 0 where no value repeats."""
    steps = np.diff(np.sort(np.ascontiguousarray(distinct_rows.T)), axis=1)
    smallest = np.where(steps > 0, steps, np.inf).min(axis=1, initial=np.inf)
    has_ties = (steps == 0).any(axis=1)
    return np.where(has_ties & (smallest < np.inf), smallest, 0)


def standardised(values: np.ndarray, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """Return `(values - means) / sds` in float64, computed in one pass."""
    result = np.empty(values.shape)
    _standardise(as_kernel_array(values), as_kernel_array(means), 1 / sds, result)
    return result


@kernel
def _extreme_rows(values: np.ndarray) -> np.ndarray:
    """Return the (2, columns) rows of the minima and the maxima, with -1 for an empty column."""
    minima = np.full(values.shape[1], np.inf)
    maxima = np.full(values.shape[1], -np.inf)
    rows = np.full((2, values.shape[1]), -1)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            if values[row, column] < minima[column]:
                minima[column] = values[row, column]
                rows[0, column] = row
            if values[row, column] > maxima[column]:
                maxima[column] = values[row, column]
                rows[1, column] = row
    return rows


@kernel
def _split_gaps(values: np.ndarray, zeroed: np.ndarray, observed: np.ndarray) -> None:
    """Write the results of `without_gaps` for flat arrays."""
    for index in range(len(values)):
        value = values[index]
        is_observed = value == value  # false only for NaN
        zeroed[index] = value if is_observed else 0.0
        observed[index] = is_observed


@kernel
def _standardise(
    values: np.ndarray, means: np.ndarray, inverse_sds: np.ndarray, out: np.ndarray
) -> None:
    """Write the result of `standardised` to `out`."""
    for row in range(len(values)):
        for column in range(values.shape[1]):
            out[row, column] = (values[row, column] - means[column]) * inverse_sds[column]


@kernel
def _mean_and_sd(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the results of `mean_and_sd` by the two-pass method, skipping rows of no weight."""
    counts, sums, peaks, squares = np.zeros((4, values.shape[1]))
    for row in range(len(values)):
        weight = weights[row]
        for column in range(values.shape[1] if weight > 0 else 0):
            is_observed = values[row, column] == values[row, column]
            value = values[row, column] if is_observed else 0.0
            counts[column] += weight if is_observed else 0.0
            sums[column] += weight * value
            peaks[column] = max(peaks[column], abs(value))
    counts = np.maximum(counts, _TINY)
    peaks = np.maximum(peaks, _TINY)
    means = sums / counts

    inverse_peaks = 1 / peaks  # unscaled squares could leave float64's range
    for row in range(len(values)):
        weight = weights[row]
        for column in range(values.shape[1] if weight > 0 else 0):
            deviation = (values[row, column] - means[column]) * inverse_peaks[column]
            squares[column] += weight * deviation * deviation if deviation == deviation else 0.0
    return means, peaks * np.sqrt(squares / counts)
