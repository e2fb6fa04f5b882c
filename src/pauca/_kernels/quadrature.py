"""Gauss-Hermite quadrature of softplus(x) = ln(1 + exp(x)) and its derivatives, for Gaussian x."""

import math
from functools import cache

import numpy as np

from pauca._kernels.dense import padded
from pauca._kernels.elementary import exp_neg, log_one_plus
from pauca._kernels.jit import routine
from pauca._kernels.lanes import ROWS_PER_VECTOR
from pauca._kernels.simd import Lanes, sqrt, zeros

_MIN_WEIGHT = 1e-11  # a node that weighs less takes as long as any other, and adds next to nothing
_STEP_SLOPE = 1e300  # vectors have no comparisons, and a ramp this steep serves as a step


@cache
def gauss_hermite(n_nodes: int) -> np.ndarray:
    """Return the nodes above the weights, for the mean over a standard normal variable.

    The shape is (2, at most `n_nodes`), as nodes of negligible weight are left out.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
    kept = weights > _MIN_WEIGHT
    return np.array([nodes[kept], weights[kept] / weights[kept].sum()])


def flatten_padded(shape: tuple[int, ...], *arrays: np.ndarray | float) -> np.ndarray:
    """Broadcast each array to `shape`, and flatten it into a row that is padded to whole vectors.

    The result has the shape (arrays, padded cells).
    """
    n_cells = math.prod(shape)
    flat = np.empty((len(arrays), padded(n_cells, ROWS_PER_VECTOR)))
    flat[:, n_cells:] = 0
    for row, array in zip(flat, arrays, strict=True):
        row[:n_cells].reshape(shape)[...] = array
    return flat


def unflatten(shape: tuple[int, ...], flat: np.ndarray) -> np.ndarray:
    """Undo `flatten_padded`, and return an array of shape (arrays, *shape)."""
    return flat[:, : math.prod(shape)].reshape(len(flat), *shape)


@routine
def softplus_moments(mean: Lanes, var: Lanes, rule: np.ndarray) -> tuple[Lanes, Lanes, Lanes]:
    """Return the means of softplus(x), sigmoid(x) and sigmoid'(x), for x ~ N(mean, var).

    `rule` comes from `gauss_hermite`.
    """
    softplus = sigmoid = sigmoid_derivative = zeros(rule, ROWS_PER_VECTOR)
    sd = sqrt(max(var, 0.0))
    for node in range(rule.shape[1]):
        x = mean + sd * rule[0, node]
        weight = rule[1, node]
        # All is written in exp(-|x|), which cannot overflow.
        odds = exp_neg(abs(x))
        sigmoid_of_abs = 1 / (1 + odds)
        one_if_positive = 1 - max(1 - _STEP_SLOPE * x, 0.0)  # and at most 0 otherwise
        softplus += weight * (max(x, 0.0) + log_one_plus(odds))
        sigmoid += weight * sigmoid_of_abs * max(odds, one_if_positive)
        sigmoid_derivative += weight * sigmoid_of_abs * sigmoid_of_abs * odds
    return softplus, sigmoid, sigmoid_derivative
