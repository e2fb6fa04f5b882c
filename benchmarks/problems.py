"""The data that the benchmarks share."""

from functools import cache

import numpy as np
import spams
from skimage import data

import pauca

PHOTOGRAPHS = ["camera", "grass", "gravel", "brick", "astronaut", "chelsea", "coffee", "rocket"]
TRAINING_ROWS, HELD_OUT_ROWS = 100_000, 10_000


@cache
def photograph_patches(side):
    """Training and held-out patches of whitened photographs, in float64."""
    random, recipe = np.random.default_rng(side), pauca.images.PatchRecipe(side)
    each = (TRAINING_ROWS + HELD_OUT_ROWS) // len(PHOTOGRAPHS)
    samples = [recipe.sample(getattr(data, name)(), each, random) for name in PHOTOGRAPHS]
    rows = random.permutation(np.concatenate(samples)).astype(np.float64)
    return rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]


@cache
def photograph_atoms(side, n_atoms):
    """Learned by SPAMS, so that they cannot favour pauca."""
    training, _ = photograph_patches(side)
    options = {"iter": 200, "numThreads": 1, "verbose": False}
    return unit(spams.trainDL(training.T, K=n_atoms, lambda1=side / 6, **options).T)


def unit(D):
    return np.ascontiguousarray(D / np.linalg.norm(D, axis=1, keepdims=True))


def alpha_for(X, D, non_zeros):
    """The penalty that gives this many non-zeros a row, by bisection."""
    low, high = 1e-6, np.abs(np.nan_to_num(X[:1000]) @ D.T).max()
    for _ in range(16):
        alpha = np.sqrt(low * high)
        used = np.count_nonzero(pauca.encode(X[:1000], D, alpha=alpha), axis=1).mean()
        low, high = (alpha, high) if used > non_zeros else (low, alpha)
    return float(alpha)
