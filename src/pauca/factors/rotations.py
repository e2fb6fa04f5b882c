"""Rotations that make factors easier to read.

Each takes loadings of shape (outputs, factors), and returns T, with unit columns. The scores become
`scores @ T`, the loadings `loadings @ inv(T).T`, and the factors' correlations `T.T @ T`.
"""

import numpy as np
from scipy.linalg import polar
from scipy.optimize import linear_sum_assignment, minimize

from pauca.ica.estimator import ICA

_MOST_STEPS = 5000  # a guard only; rotations of many factors take hundreds
_DAMPING = 0.1  # of the gradient's norm; without it, varimax can swing between two rotations
_TOL = 1e-9  # in the entries of T, which is well below what is ever printed


def canonical(loadings: np.ndarray, uniquenesses: np.ndarray) -> np.ndarray:
    """Return the usual unrotated solution, whose factors are orthogonal in units of the noise."""
    return np.linalg.eigh(loadings.T @ (loadings / uniquenesses[:, None]))[1][:, ::-1]


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the varimax rotation of rows scaled to length 1 (Kaiser, 1958)."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    rows = (loadings / np.maximum(lengths, 1e-300))[lengths[:, 0] > 1e-8]
    rotation = np.eye(loadings.shape[1])
    for _ in range(_MOST_STEPS if len(rows) else 0):
        rotated = rows @ rotation
        gradient = rows.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0))
        left, _, right = np.linalg.svd(gradient + _DAMPING * np.linalg.norm(gradient, 2) * rotation)
        before = rotation
        rotation = left @ right
        if np.abs(rotation - before).max() < _TOL:
            break
    return rotation


def promax(loadings: np.ndarray) -> np.ndarray:
    """Return promax (Hendrickson and White, 1964), to the fourth power of varimax as in R."""
    rotation = varimax(loadings)
    rotated = loadings @ rotation
    towards_target = np.linalg.lstsq(rotated, rotated * np.abs(rotated) ** 3)[0]
    return _unit_columns(rotation @ np.linalg.inv(towards_target).T)


def oblimin(loadings: np.ndarray) -> np.ndarray:
    """Return direct quartimin (Jennrich and Sampson, 1966), of unscaled rows as in GPArotation."""
    k = loadings.shape[1]

    def complexity(entries: np.ndarray) -> tuple[float, np.ndarray]:
        free = entries.reshape(k, k)
        rotation = _unit_columns(free)
        inverse = np.linalg.inv(rotation)
        pattern = loadings @ inverse.T
        others = (pattern**2).sum(axis=1, keepdims=True) - pattern**2
        gradient = -(pattern.T @ (pattern * others) @ inverse).T
        gradient = (gradient - rotation * (rotation * gradient).sum(axis=0)) / np.linalg.norm(
            free, axis=0
        )
        return (pattern**2 * others).sum() / 4, gradient.ravel()

    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": _MOST_STEPS}
    found = minimize(
        complexity, varimax(loadings).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return _unit_columns(found.x.reshape(k, k))


def ica(scores: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Return the orthogonal part of ICA's unmixing of the scores. The rest undoes shrinkage."""
    return polar(ICA(tol=1e-5, random_state=random, n_jobs=1).fit(scores).unmixing_.T)[0]


def sorted_and_signed(loadings: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Return the rotation with the strongest factors first, and their loadings mostly positive."""
    pattern = loadings @ np.linalg.inv(rotation).T
    signed = rotation * np.where(pattern.sum(axis=0) < 0, -1, 1)
    return signed[:, np.argsort(-(pattern**2).sum(axis=0), kind="stable")]


def matched(loadings: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the loadings with their factors reordered and reflected to be nearest the target."""
    overlaps = target.T @ loadings
    rows, order = linear_sum_assignment(-np.abs(overlaps))
    return loadings[:, order] * np.where(overlaps[rows, order] < 0, -1, 1)


def _unit_columns(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=0)
