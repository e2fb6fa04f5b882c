"""Means of ln(1 + exp(x)) and of its first two derivatives, for Gaussian x."""

import math
from functools import cache
from typing import Any

import numpy as np

from pauca._kernels.dense import padded
from pauca._kernels.elementary import exp_neg, log_one_plus
from pauca._kernels.jit import routine
from pauca._kernels.lanes import WIDTH
from pauca._kernels.simd import root, zeros


@cache
def gauss_hermite(n_nodes: int) -> np.ndarray:
    """Nodes above weights, less the nodes that weigh next to nothing."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
    kept = weights > 1e-11
    return np.array([nodes[kept], weights[kept] / weights[kept].sum()])


def as_lines(shape: tuple[int, ...], *arrays: Any) -> np.ndarray:
    """Each array, broadcast to the shape, as a line of whole vectors."""
    lines = np.empty((len(arrays), padded(size := math.prod(shape), WIDTH)))
    lines[:, size:] = 0
    for line, array in zip(lines, arrays, strict=True):
        line[:size].reshape(shape)[...] = array
    return lines


def from_lines(shape: tuple[int, ...], lines: np.ndarray) -> np.ndarray:
    return lines[:, : math.prod(shape)].reshape(len(lines), *shape)


@routine
def softplus_moments(mean: Any, var: Any, rule: np.ndarray) -> tuple[Any, Any, Any]:
    softplus = chance = steepness = zeros(rule, WIDTH)
    sd = root(max(var, 0.0))
    for at in range(rule.shape[1]):
        x, weight = mean + sd * rule[0, at], rule[1, at]
        odds = exp_neg(abs(x))
        likelier, above_zero = 1 / (1 + odds), 1 - max(1 - 1e300 * x, 0.0)
        softplus += weight * (max(x, 0.0) + log_one_plus(odds))
        chance += weight * likelier * max(odds, above_zero)
        steepness += weight * likelier * likelier * odds
    return softplus, chance, steepness
