"""Gauss-Jordan sweeps of small symmetric matrices, with a different matrix in each lane."""

from typing import Any

import numpy as np

from pauca._kernels.elementary import logarithm
from pauca._kernels.jit import routine
from pauca._kernels.simd import load, store, zeros

WIDTH = 8


@routine
def sweep(work: np.ndarray, size: int, pivots: int, column: np.ndarray) -> Any:
    """Turn the lower triangle of [[A, B'], [B, C]] into that of [[-1/A, .], [B/A, C - B/A B']].

    A has `pivots` rows. Returns its log-determinant, which is NaN unless it is positive definite.
    """
    log_det = zeros(work, WIDTH)
    det = log_det + 1
    for p in range(pivots):
        for i in range(size):
            store(column, (i, 0), load(work, (max(i, p), min(i, p), 0), WIDTH))
        det, inverse = det * max(load(column, (p, 0), WIDTH), 0.0), 1 / load(column, (p, 0), WIDTH)
        for i in range(size):
            scaled = load(column, (i, 0), WIDTH) * inverse
            for j in range(i + 1):
                entry = load(work, (i, j, 0), WIDTH) - scaled * load(column, (j, 0), WIDTH)
                store(work, (i, j, 0), entry)
        for i in range(size):
            store(work, (max(i, p), min(i, p), 0), load(column, (i, 0), WIDTH) * inverse)
        store(work, (p, p, 0), 0.0 - inverse)
        if p % 8 == 7 or p == pivots - 1:  # a longer product could overflow
            log_det, det = log_det + logarithm(det), zeros(work, WIDTH) + 1
    return log_det
