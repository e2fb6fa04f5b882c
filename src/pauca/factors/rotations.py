"""Rotations that make factors easier to read.

Each returns T, with unit columns. The scores become `scores @ T`, the loadings
`loadings @ inv(T).T`, and the factors' correlations `T.T @ T`.
"""

from typing import Any

import numpy as np
from scipy.linalg import polar
from scipy.optimize import linear_sum_assignment, minimize

from pauca.ica.estimator import ICA


def canonical(loadings: np.ndarray, uniquenesses: np.ndarray) -> np.ndarray:
    """The usual unrotated solution, whose factors are orthogonal in units of the noise."""
    return np.linalg.eigh(loadings.T @ (loadings / uniquenesses[:, None]))[1][:, ::-1]


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Kaiser's, on rows scaled to length 1."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    rows = (loadings / np.maximum(lengths, 1e-300))[lengths[:, 0] > 1e-8]
    turn = np.eye(loadings.shape[1])
    for _ in range(5000 if len(rows) else 0):
        turned = rows @ turn
        gradient = rows.T @ (turned**3 - turned * (turned**2).mean(axis=0))
        left, _, right = np.linalg.svd(
            gradient + 0.1 * np.linalg.norm(gradient, 2) * turn
        )  # damped
        turn, before = left @ right, turn
        if np.abs(turn - before).max() < 1e-9:
            break
    return turn


def promax(loadings: np.ndarray) -> np.ndarray:
    """Hendrickson and White's, to the fourth power of varimax, as in R."""
    turn = varimax(loadings)
    turned = loadings @ turn
    towards_target = np.linalg.lstsq(turned, turned * np.abs(turned) ** 3)[0]
    return _unit_columns(turn @ np.linalg.inv(towards_target).T)


def oblimin(loadings: np.ndarray) -> np.ndarray:
    """Direct quartimin, without scaling the rows, as in R's GPArotation."""
    k = loadings.shape[1]

    def complexity(entries: np.ndarray) -> tuple[float, np.ndarray]:
        free = entries.reshape(k, k)
        turn = _unit_columns(free)
        inverse = np.linalg.inv(turn)
        pattern = loadings @ inverse.T
        others = (pattern**2).sum(axis=1, keepdims=True) - pattern**2
        gradient = -(pattern.T @ (pattern * others) @ inverse).T
        gradient = (gradient - turn * (turn * gradient).sum(axis=0)) / np.linalg.norm(free, axis=0)
        return (pattern**2 * others).sum() / 4, gradient.ravel()

    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 5000}
    found = minimize(
        complexity, varimax(loadings).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return _unit_columns(found.x.reshape(k, k))


def ica(scores: np.ndarray, random: Any) -> np.ndarray:
    """Towards independent factors. The turn is orthogonal; the rest only undoes shrinkage."""
    return polar(ICA(tol=1e-5, random_state=random, n_jobs=1).fit(scores).unmixing_.T)[0]


def tidied(loadings: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """With the factors in order of their squared loadings, and loadings that add up to plus."""
    pattern = loadings @ np.linalg.inv(turn).T
    signed = turn * np.where(pattern.sum(axis=0) < 0, -1, 1)
    return signed[:, np.argsort(-(pattern**2).sum(axis=0), kind="stable")]


def matched(loadings: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The loadings, with their factors reordered and reflected to be nearest to the target's."""
    overlaps = target.T @ loadings
    rows, order = linear_sum_assignment(-np.abs(overlaps))
    return loadings[:, order] * np.where(overlaps[rows, order] < 0, -1, 1)


def _unit_columns(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=0)
