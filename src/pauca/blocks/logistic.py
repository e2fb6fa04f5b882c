"""Expectations of the logistic function and the soft-max, over Gaussian logits.

The first is found by Gauss-Hermite quadrature. For logits x ~ N(m, S), the second is the tilted
bound (Knowles and Minka, 2011), which holds for any probabilities p:

    E[logsumexp(x)] <= p'S p / 2 + logsumexp(m + diag(S) / 2 - S p)

It is tightest where p is the soft-max of that last argument.
"""

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.elementary import exp_neg, logarithm
from pauca._kernels.jit import kernel, routine
from pauca._kernels.lanes import ROWS_PER_VECTOR, gather, get, put, scatter, scratch_vectors
from pauca._kernels.quadrature import flatten_padded, gauss_hermite, softplus_moments, unflatten
from pauca._kernels.simd import Lanes, load, reduce_max, store, zeros
from pauca.blocks.matrices import broadcast_shapes, broadcast_to
from pauca.blocks.messages import Moments

_N_NODES = 32  # more take longer, and fewer lose accuracy for logits of large variance
_TOLERANCE = 1e-9  # of the probabilities; the bound is stationary there, so its error is far less
_MAX_ITERATIONS = 200  # a safeguard, as the bound holds wherever the iteration stops


def logistic_moments(logit: Moments) -> np.ndarray:
    """Return the means of softplus(x), sigmoid(x) and sigmoid'(x), along a new first axis."""
    shape = broadcast_shapes(np.shape(logit.mean), np.shape(logit.var))
    logits = flatten_padded(shape, logit.mean, logit.var)
    return unflatten(shape, _integrate(logits, gauss_hermite(_N_NODES)))


def tilted_bound(logits: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Return an upper bound on the mean of log-sum-exp, and the class probabilities that give it.

    For logits of shape (..., classes), these have the shapes (...) and (..., classes).
    """
    shape = logits.mean.shape
    size = shape[-1]
    means = as_kernel_array(logits.mean.reshape(-1, size))
    covs = as_kernel_array(broadcast_to(logits.cov, (*shape, size)).reshape(len(means), -1))
    scratch = tuple(scratch_vectors(size, size * size, size + 1, size))
    out = np.empty((len(means), size + 1))
    _optimise_bound(means, covs, scratch, out)
    return out[:, -1].reshape(shape[:-1]), out[:, :-1].reshape(shape)


@kernel
def _optimise_bound(
    means: np.ndarray, covs: np.ndarray, scratch: tuple[np.ndarray, ...], out: np.ndarray
) -> None:
    """Solve p = softmax(mean + diag(cov) / 2 - cov @ p) by damped fixed-point iteration.

    `covs` has flattened rows. Each row of `out` gets p and then the bound, as does `p` meanwhile.
    """
    mean, cov, p, target = scratch
    size = means.shape[1]
    for first in range(0, len(means), ROWS_PER_VECTOR):
        gather(means, first, mean)
        gather(covs, first, cov)
        _softmax(mean, p)
        for _ in range(_MAX_ITERATIONS):
            p_cov_p = change = mean_variance = zeros(mean, ROWS_PER_VECTOR)
            for i in range(size):
                cov_p = zeros(mean, ROWS_PER_VECTOR)
                for j in range(size):
                    cov_p += get(cov, i * size + j) * get(p, j)
                put(target, i, get(mean, i) + get(cov, i * size + i) / 2 - cov_p)
                p_cov_p += cov_p * get(p, i)
            put(p, size, _softmax(target, target) + p_cov_p / 2)

            for i in range(size):
                change = max(change, abs(get(target, i) - get(p, i)))
                mean_variance += get(cov, i * size + i) * get(target, i)
            if not reduce_max(change) > _TOLERANCE:
                break

            # The change falls at most this steeply, so the step cannot overshoot.
            step_size = 1 / (1 + abs(mean_variance - p_cov_p))
            for i in range(size):
                put(p, i, get(p, i) + step_size * (get(target, i) - get(p, i)))
        scatter(p, first, out)


@routine
def _softmax(logits: np.ndarray, out: np.ndarray) -> Lanes:
    """Write the soft-max to `out`, which may be `logits` itself, and return the log-sum-exp."""
    maximum = get(logits, 0)
    total = zeros(logits, ROWS_PER_VECTOR)
    for i in range(len(logits)):
        maximum = max(maximum, get(logits, i))
    for i in range(len(logits)):
        put(out, i, exp_neg(maximum - get(logits, i)))
        total += get(out, i)
    for i in range(len(logits)):
        put(out, i, get(out, i) * (1 / total))
    return maximum + logarithm(total)


@kernel
def _integrate(logits: np.ndarray, rule: np.ndarray) -> np.ndarray:
    """Return `softplus_moments`, of shape (3, cells), for the means above the variances."""
    out = np.empty((3, logits.shape[1]))
    for first in range(0, logits.shape[1], ROWS_PER_VECTOR):
        mean = load(logits, (0, first), ROWS_PER_VECTOR)
        var = load(logits, (1, first), ROWS_PER_VECTOR)
        for row, values in enumerate(softplus_moments(mean, var, rule)):
            store(out, (row, first), values)
    return out
