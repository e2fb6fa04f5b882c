"""The counts and moments of each vector, from which all the closed-form measures follow.

They take two passes. The first gives five raw sums: the numbers of observed, active and negative
cells, the L1 norm, and the total. The second gives two central sums, of the second and fourth
powers of the deviations from the mean. Deviations are divided by the mean absolute value first,
which keeps their fourth powers within the range of float64.
"""

from typing import NamedTuple

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.jit import kernel, routine
from pauca.measures.vectors import Vectors

# The first pass gives this many sums, as the module's docstring lists them.
_N_RAW = 5
# The second pass gives this many.
_N_CENTRAL = 2


class VectorMoments(NamedTuple):
    """Statistics of each vector's observed cells, each with shape (vectors,).

    The three moments are those of the vector divided by its mean absolute value.
    """

    n_observed: np.ndarray
    n_active: np.ndarray
    n_negative: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    fourth_central_moment: np.ndarray


def moments_of(vectors: Vectors, threshold: float = 0.0) -> VectorMoments:
    """Return each vector's moments. A cell is active if its magnitude is above the threshold."""
    threshold = float(threshold)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        if vectors.sparse:
            raw, central = _sparse_sums(vectors, threshold)
        elif abs(vectors.matrix.strides[0]) < abs(vectors.matrix.strides[1]):
            raw, central = _column_major_sums(vectors, threshold)
        else:
            raw, central = _row_major_sums(vectors, threshold)

        n_observed, n_active, n_negative, l1_norm, total = raw
        if np.isinf(l1_norm).any():
            raise ValueError(f"Vector {np.isinf(l1_norm).argmax()} of x holds an infinite value")
        return VectorMoments(
            n_observed,
            n_active,
            n_negative,
            mean=total / l1_norm,
            variance=central[0] / n_observed,
            fourth_central_moment=central[1] / n_observed,
        )


def _mean_and_inverse_scale(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each vector's mean, and 1 over its mean absolute value, from its raw sums."""
    n_observed, _, _, l1_norm, total = raw
    return total / n_observed, n_observed / l1_norm


def _row_major_sums(vectors: Vectors, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the raw and the central sums of vectors that are each contiguous in memory."""
    parts = vectors.map_blocks(lambda block: _sums_of_rows(as_kernel_array(block), threshold))
    sums = np.concatenate(list(parts), axis=1)
    return sums[:_N_RAW], sums[_N_RAW:]


def _column_major_sums(vectors: Vectors, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the raw and the central sums of vectors that lie across memory, without a copy."""

    def raw_sums(block: np.ndarray) -> np.ndarray:
        return _raw_sums_of_columns(as_kernel_array(block), threshold)

    raw = np.asarray(sum(vectors.map_blocks(raw_sums, transposed=True)))
    standardisation = np.array(_mean_and_inverse_scale(raw))

    def central_sums(block: np.ndarray) -> np.ndarray:
        return _central_sums_of_columns(as_kernel_array(block), standardisation)

    return raw, np.asarray(sum(vectors.map_blocks(central_sums, transposed=True)))


def _sparse_sums(vectors: Vectors, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the raw and the central sums of a sparse matrix's rows, implicit zeros included."""
    n_vectors, length = vectors.csr.shape
    observed = ~np.isnan(vectors.csr.data)
    cells = vectors.csr.data[observed]
    rows = vectors.row_indices[observed]
    n_zeros = length - np.diff(vectors.csr.indptr)

    raw_terms = np.ones(len(cells)), abs(cells) > threshold, cells < 0, abs(cells), cells
    raw = np.array([np.bincount(rows, term, n_vectors) for term in raw_terms], float)
    raw[0] += n_zeros

    mean, inverse_scale = _mean_and_inverse_scale(raw)
    deviations = (cells - mean[rows]) * inverse_scale[rows]
    central = [
        np.bincount(rows, deviations**power, n_vectors) + n_zeros * (mean * inverse_scale) ** power
        for power in (2, 4)
    ]
    return raw, np.array(central)


@kernel
def _sums_of_rows(block: np.ndarray, threshold: float) -> np.ndarray:
    """Return each row's raw sums and then its central sums, with shape (7, rows)."""
    out = np.empty((_N_RAW + _N_CENTRAL, len(block)))
    for row in range(len(block)):
        cells = block[row]
        n_observed = n_active = n_negative = l1_norm = total = second = fourth = 0.0
        for i in range(len(cells)):
            terms = _raw_terms(cells[i], threshold)
            n_observed += terms[0]
            n_active += terms[1]
            n_negative += terms[2]
            l1_norm += terms[3]
            total += terms[4]

        mean = total / n_observed
        inverse_scale = n_observed / l1_norm
        for i in range(len(cells)):
            square = _squared_deviation(cells[i], mean, inverse_scale)
            second += square
            fourth += square * square

        sums = n_observed, n_active, n_negative, l1_norm, total, second, fourth
        for index, value in enumerate(sums):
            out[index, row] = value
    return out


@kernel
def _raw_sums_of_columns(block: np.ndarray, threshold: float) -> np.ndarray:
    """Return each column's raw sums, with shape (5, columns)."""
    out = np.zeros((_N_RAW, block.shape[1]))
    n_observed, n_active, n_negative, l1_norm, total = out[0], out[1], out[2], out[3], out[4]
    for row in range(len(block)):
        cells = block[row]
        for i in range(len(cells)):
            terms = _raw_terms(cells[i], threshold)
            n_observed[i] += terms[0]
            n_active[i] += terms[1]
            n_negative[i] += terms[2]
            l1_norm[i] += terms[3]
            total[i] += terms[4]
    return out


@kernel
def _central_sums_of_columns(block: np.ndarray, standardisation: np.ndarray) -> np.ndarray:
    """Return each column's central sums, with shape (2, columns).

    `standardisation` has that shape too, and holds the means and the inverse scales.
    """
    out = np.zeros((_N_CENTRAL, block.shape[1]))
    mean, inverse_scale = standardisation[0], standardisation[1]
    second, fourth = out[0], out[1]
    for row in range(len(block)):
        cells = block[row]
        for i in range(len(cells)):
            square = _squared_deviation(cells[i], mean[i], inverse_scale[i])
            second[i] += square
            fourth[i] += square * square
    return out


@routine
def _raw_terms(cell: float, threshold: float) -> tuple[float, float, float, float, float]:
    """Return what one cell adds to each raw sum. NaN, which is unequal to itself, adds nothing."""
    observed, value = (1.0, cell) if cell == cell else (0.0, 0.0)
    return (
        observed,
        1.0 if abs(value) > threshold else 0.0,
        1.0 if value < 0 else 0.0,
        abs(value),
        value,
    )


@routine
def _squared_deviation(cell: float, mean: float, inverse_scale: float) -> float:
    """Return the square of a cell's scaled deviation from the mean, or 0 for NaN."""
    deviation = (cell - mean) * inverse_scale
    return deviation * deviation if deviation == deviation else 0.0
