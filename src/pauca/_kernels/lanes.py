"""Work on several rows at once, with a different row in each lane of a vector."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from pauca._kernels.dense import aligned_zeros
from pauca._kernels.jit import routine
from pauca._kernels.simd import load, store

WIDTH = 16


def lanes(*sizes: int) -> list[np.ndarray]:
    """Room for so many vectors."""
    whole = aligned_zeros((sum(sizes), WIDTH))
    return [whole[start:end] for start, end in pairwise([0, *accumulate(sizes)])]


@routine
def gather(rows: np.ndarray, first: int, vectors: np.ndarray) -> None:
    """Take in the rows from `first` on. Lanes past the last row get zeros."""
    for lane in range(WIDTH):
        real, row = first + lane < len(rows), rows[min(first + lane, len(rows) - 1)]
        for i in range(len(vectors)):
            vectors[i, lane] = row[i] if real else 0.0


@routine
def scatter(vectors: np.ndarray, first: int, rows: np.ndarray) -> None:
    for lane in range(min(WIDTH, len(rows) - first)):
        row = rows[first + lane]
        for i in range(len(vectors)):
            row[i] = vectors[i, lane]


@routine
def at(vectors: np.ndarray, i: int) -> Any:
    return load(vectors, (i, 0), WIDTH)


@routine
def put(vectors: np.ndarray, i: int, value: Any) -> None:
    store(vectors, (i, 0), value)


@routine
def add(vectors: np.ndarray, i: int, value: Any) -> None:
    store(vectors, (i, 0), load(vectors, (i, 0), WIDTH) + value)
