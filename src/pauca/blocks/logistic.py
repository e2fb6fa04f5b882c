"""Expectations of the logistic function and the soft-max, over Gaussian logits."""

from typing import Any

import numpy as np

from pauca._kernels.dense import as_kernel_array
from pauca._kernels.elementary import exp_neg, logarithm
from pauca._kernels.jit import kernel, routine
from pauca._kernels.lanes import WIDTH, at, gather, lanes, put, scatter
from pauca._kernels.quadrature import as_lines, from_lines, gauss_hermite, softplus_moments
from pauca._kernels.simd import largest, load, store, zeros
from pauca.blocks.matrices import filled_out, joint_shape
from pauca.blocks.messages import Moments

_NODES = 32


def logistic_moments(logit: Moments) -> np.ndarray:
    """The means of ln(1 + exp(x)) and of its first two derivatives, by Gauss-Hermite quadrature."""
    shape = joint_shape(np.shape(logit.mean), np.shape(logit.var))
    lines = as_lines(shape, logit.mean, logit.var)
    return from_lines(shape, _integrate(lines, gauss_hermite(_NODES)))


def tilted_bound(logits: Moments) -> tuple[np.ndarray, np.ndarray]:
    """An upper bound on the mean of log-sum-exp, and the class probabilities that go with it."""
    shape, size = logits.mean.shape, logits.mean.shape[-1]
    means = as_kernel_array(logits.mean.reshape(-1, size))
    covs = as_kernel_array(filled_out(logits.cov, (*shape, size)).reshape(len(means), -1))
    out = np.empty((len(means), size + 1))
    _tilt(means, covs, tuple(lanes(size, size * size, size + 1, size)), out)
    return out[:, -1].reshape(shape[:-1]), out[:, :-1].reshape(shape)


@kernel
def _tilt(
    means: np.ndarray, covs: np.ndarray, room: tuple[np.ndarray, ...], out: np.ndarray
) -> None:
    """Find the chances that are the soft-max of mean + diag(cov) / 2 - cov @ chances.

    The bound follows them in `chances` and `out`.
    """
    (mean, cov, chances, target), size = room, means.shape[1]
    for first in range(0, len(means), WIDTH):
        gather(means, first, mean)
        gather(covs, first, cov)
        _soft_max(mean, chances)
        for _ in range(200):
            pulled = change = steepness = zeros(mean, WIDTH)
            for i in range(size):
                pull = zeros(mean, WIDTH)
                for j in range(size):
                    pull += at(cov, i * size + j) * at(chances, j)
                put(target, i, at(mean, i) + at(cov, i * size + i) / 2 - pull)
                pulled += pull * at(chances, i)
            put(chances, size, _soft_max(target, target) + pulled / 2)
            for i in range(size):
                change = max(change, abs(at(target, i) - at(chances, i)))
                steepness += at(cov, i * size + i) * at(target, i)
            if not largest(change) > 1e-9:
                break
            # The change falls at most this steeply, so the step cannot overshoot.
            share = 1 / (1 + abs(steepness - pulled))
            for i in range(size):
                put(chances, i, at(chances, i) + share * (at(target, i) - at(chances, i)))
        scatter(chances, first, out)


@routine
def _soft_max(logits: np.ndarray, out: np.ndarray) -> Any:
    """Returns the log-sum-exp."""
    top, total = at(logits, 0), zeros(logits, WIDTH)
    for i in range(len(logits)):
        top = max(top, at(logits, i))
    for i in range(len(logits)):
        put(out, i, exp_neg(top - at(logits, i)))
        total += at(out, i)
    for i in range(len(logits)):
        put(out, i, at(out, i) * (1 / total))
    return top + logarithm(total)


@kernel
def _integrate(logits: np.ndarray, rule: np.ndarray) -> np.ndarray:
    out = np.empty((3, logits.shape[1]))
    for first in range(0, logits.shape[1], WIDTH):
        mean, var = load(logits, (0, first), WIDTH), load(logits, (1, first), WIDTH)
        for line, values in enumerate(softplus_moments(mean, var, rule)):
            store(out, (line, first), values)
    return out
