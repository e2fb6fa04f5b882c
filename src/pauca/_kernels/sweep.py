"""The sweep operator (Goodnight, 1979) on small symmetric matrices, one in each lane.

It is Gauss-Jordan elimination in a form that keeps a matrix symmetric. Sweeping a covariance
matrix on some variables gives the regression of the others on them, and its residual covariance.
"""

import numpy as np

from pauca._kernels.elementary import logarithm
from pauca._kernels.jit import routine
from pauca._kernels.simd import Lanes, load, store, zeros

SWEEP_LANES = 8
"""This many matrices are swept at once, so that an entry of each fills a cache line of float64."""

_PIVOTS_PER_LOGARITHM = 8  # logarithms are slow, but a longer product of pivots could overflow


@routine
def sweep(work: np.ndarray, size: int, pivots: int, column: np.ndarray) -> Lanes:
    """Turn the lower triangle of [[A, B'], [B, C]] into that of [[-1/A, .], [B/A, C - B/A B']].

    `work` has at least the shape (size, size, SWEEP_LANES), and A has `pivots` rows. `column` is
    scratch of shape (size, SWEEP_LANES). Return A's log-determinant, which is NaN unless A is
    positive definite.
    """
    log_det = zeros(work, SWEEP_LANES)
    product = log_det + 1
    for p in range(pivots):
        for i in range(size):
            store(column, (i, 0), load(work, (max(i, p), min(i, p), 0), SWEEP_LANES))
        product = product * max(load(column, (p, 0), SWEEP_LANES), 0.0)
        inverse = 1 / load(column, (p, 0), SWEEP_LANES)

        for i in range(size):
            scaled = load(column, (i, 0), SWEEP_LANES) * inverse
            for j in range(i + 1):
                entry = load(work, (i, j, 0), SWEEP_LANES) - scaled * load(
                    column, (j, 0), SWEEP_LANES
                )
                store(work, (i, j, 0), entry)

        for i in range(size):
            store(work, (max(i, p), min(i, p), 0), load(column, (i, 0), SWEEP_LANES) * inverse)
        store(work, (p, p, 0), 0.0 - inverse)

        if p % _PIVOTS_PER_LOGARITHM == _PIVOTS_PER_LOGARITHM - 1 or p == pivots - 1:
            log_det = log_det + logarithm(product)
            product = zeros(work, SWEEP_LANES) + 1
    return log_det
