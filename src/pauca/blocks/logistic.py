"""Expectations of the logistic function, by Gauss-Hermite quadrature."""

import numpy as np

from pauca.blocks.messages import Moments
from pauca.kernels.elementary import decay, log_one_plus
from pauca.kernels.jit import kernel

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(32)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def logistic_moments(logit: Moments) -> np.ndarray:
    """The means of ln(1 + exp(x)) and of its first two derivatives, for a Gaussian x."""
    mean, sd = np.broadcast_arrays(logit.mean, np.sqrt(np.maximum(logit.var, 0)))
    result = np.empty((3, mean.size))
    _integrate(mean.flatten(), sd.flatten(), _NODES, _WEIGHTS, result)
    return result.reshape(3, *mean.shape)


@kernel
def _integrate(
    means: np.ndarray, sds: np.ndarray, nodes: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(means)):
        softplus = chance = steepness = 0.0
        for node in range(len(nodes)):
            x = means[i] + sds[i] * nodes[node]
            odds = decay(abs(x))
            likelier = 1 / (1 + odds)
            softplus += weights[node] * (max(x, 0.0) + log_one_plus(odds))
            chance += weights[node] * (likelier if x > 0 else odds * likelier)
            steepness += weights[node] * odds * likelier * likelier
        out[0, i], out[1, i], out[2, i] = softplus, chance, steepness
