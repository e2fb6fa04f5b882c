"""Work on several rows at once, with a different row in each lane of a vector.

A kernel gathers `ROWS_PER_VECTOR` rows into scratch arrays of shape (entries, ROWS_PER_VECTOR),
computes on whole vectors as it would on the numbers of one row, and scatters the results back.
"""

from itertools import accumulate, pairwise

import numpy as np

from pauca._kernels.dense import aligned_zeros
from pauca._kernels.jit import routine
from pauca._kernels.simd import Lanes, load, store

# In float64 this fills several registers, whose independent sums hide each other's latency.
ROWS_PER_VECTOR = 16


def scratch_vectors(*sizes: int) -> list[np.ndarray]:
    """Return aligned zeros of shape (size, ROWS_PER_VECTOR) for each size."""
    whole = aligned_zeros((sum(sizes), ROWS_PER_VECTOR))
    return [whole[start:end] for start, end in pairwise([0, *accumulate(sizes)])]


@routine
def gather(rows: np.ndarray, first: int, vectors: np.ndarray) -> None:
    """Copy the rows from `first` on into the lanes of `vectors`. Spare lanes get zeros."""
    for lane in range(ROWS_PER_VECTOR):
        has_row = first + lane < len(rows)
        row = rows[min(first + lane, len(rows) - 1)]
        for i in range(len(vectors)):
            vectors[i, lane] = row[i] if has_row else 0.0


@routine
def scatter(vectors: np.ndarray, first: int, rows: np.ndarray) -> None:
    """Copy the lanes of `vectors` into the rows from `first` on, as far as there are rows."""
    for lane in range(min(ROWS_PER_VECTOR, len(rows) - first)):
        row = rows[first + lane]
        for i in range(len(vectors)):
            row[i] = vectors[i, lane]


@routine
def get(vectors: np.ndarray, i: int) -> Lanes:
    """Return `vectors[i]`."""
    return load(vectors, (i, 0), ROWS_PER_VECTOR)


@routine
def put(vectors: np.ndarray, i: int, value: Lanes) -> None:
    """Set `vectors[i] = value`."""
    store(vectors, (i, 0), value)


@routine
def add(vectors: np.ndarray, i: int, value: Lanes) -> None:
    """Add `value` to `vectors[i]`."""
    store(vectors, (i, 0), load(vectors, (i, 0), ROWS_PER_VECTOR) + value)
