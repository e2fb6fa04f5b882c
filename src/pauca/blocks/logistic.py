"""Expectations of the logistic function and the soft-max, over Gaussian logits."""

from functools import cache

import numpy as np

from pauca.blocks.messages import Moments
from pauca.kernels.dense import readable
from pauca.kernels.elementary import decay, log_one_plus
from pauca.kernels.jit import kernel

_BLOCK = 256


def logistic_moments(logit: Moments, n_nodes: int = 32) -> np.ndarray:
    """The means of ln(1 + exp(x)) and of its first two derivatives, by Gauss-Hermite quadrature."""
    mean, sd = np.broadcast_arrays(logit.mean, np.sqrt(np.maximum(logit.var, 0)))
    result, (nodes, weights) = np.zeros((3, mean.size)), _quadrature(n_nodes)
    _integrate(readable(mean.ravel()), readable(sd.ravel()), nodes, weights, result)
    return result.reshape(3, *mean.shape)


@cache
def _quadrature(n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
    return nodes, weights / weights.sum()


def tilted_bound(logits: Moments) -> tuple[np.ndarray, np.ndarray]:
    """An upper bound on the mean of log-sum-exp, and the class probabilities that go with it."""
    shape, size = logits.mean.shape, logits.mean.shape[-1]
    covs = np.broadcast_to(logits.cov, (*shape, size)).reshape(-1, size, size)
    bounds, chances = _tilt(readable(logits.mean.reshape(-1, size)), readable(covs))
    return bounds.reshape(shape[:-1]), chances.reshape(shape)


@kernel
def _tilt(means: np.ndarray, covs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the chances that are the soft-max of mean + diag(cov) / 2 - cov @ chances."""
    count, size = means.shape
    bounds, chances, target = np.empty(count), np.zeros((count, size)), np.empty(size)
    for n in range(count):
        own = chances[n]
        for step in range(200):
            top, pulled, total = -np.inf, 0.0, 0.0
            for i in range(size):
                pull = 0.0
                for j in range(size):
                    pull += covs[n, i, j] * own[j]
                target[i] = means[n, i] + (covs[n, i, i] / 2 - pull if step else 0.0)
                top, pulled = max(top, target[i]), pulled + pull * own[i]
            for i in range(size):
                target[i] = decay(top - target[i])
                total += target[i]
            change, steepness = 0.0, -pulled
            for i in range(size):
                target[i] /= total
                change = max(change, abs(target[i] - own[i]))
                steepness += covs[n, i, i] * target[i]
            if not change > 1e-7:
                break
            # The change falls at most this steeply, so the step cannot overshoot.
            share = 1 / (1 + abs(steepness)) if step else 1.0
            for i in range(size):
                own[i] += share * (target[i] - own[i])
        bounds[n] = top + np.log(total) + pulled / 2
    return bounds, chances


@kernel
def _integrate(
    means: np.ndarray, sds: np.ndarray, nodes: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for start in range(0, len(means), _BLOCK):
        cells = slice(start, start + _BLOCK)
        mean, sd, softplus, chance, steepness = (
            means[cells],
            sds[cells],
            out[0, cells],
            out[1, cells],
            out[2, cells],
        )
        for node, weight in zip(nodes, weights):  # noqa: B905  (Numba's zip has no strict)
            for i in range(len(mean)):
                x = mean[i] + sd[i] * node
                odds = decay(abs(x))
                likelier = 1 / (1 + odds)
                softplus[i] += weight * (max(x, 0.0) + log_one_plus(odds))
                chance[i] += weight * (likelier if x > 0 else odds * likelier)
                steepness[i] += weight * odds * likelier * likelier
