"""Slow, plain computations that the fast ones are checked against."""

import itertools
import tracemalloc

import numpy as np
from scipy.special import expit


def objective(X, D, codes, alpha):
    return 0.5 * ((X - codes @ D) ** 2).sum(axis=-1) + alpha * np.abs(codes).sum(axis=-1)


def relative_gap(X, D, codes, alpha, positive=False):
    """An upper bound on each row's excess objective, as a share of it."""
    residual = X - codes @ D
    pull = residual @ D.T
    strongest = (pull if positive else np.abs(pull)).max(axis=1, keepdims=True)
    dual_point = residual * alpha / np.maximum(strongest, alpha)
    dual = (dual_point * X).sum(axis=1) - 0.5 * (dual_point**2).sum(axis=1)
    primal = objective(X, D, codes, alpha)
    return (primal - dual) / np.where(primal > 0, primal, 1)


def lasso_by_enumeration(x, D, alpha, positive):
    """Solve for every pattern of signs, and keep the best."""
    candidates = []
    for pattern in itertools.product((0, 1) if positive else (-1, 0, 1), repeat=len(D)):
        signs = np.array(pattern)
        used, code = signs != 0, np.zeros(len(D))
        code[used] = np.linalg.pinv(D[used] @ D[used].T) @ (D[used] @ x - alpha * signs[used])
        if (code * signs >= 0).all():
            candidates.append(code)
    return min(candidates, key=lambda code: objective(x, D, code, alpha))


def planted(seed, n_rows=1500, n_features=16, n_atoms=32, n_used=3, noise=0.01):
    random = np.random.default_rng(seed)
    D = random.standard_normal((n_atoms, n_features))
    D /= np.linalg.norm(D, axis=1, keepdims=True)
    used = random.random((n_rows, n_atoms)).argsort(axis=1) < n_used
    codes = used * random.laplace(size=used.shape)
    return codes @ D + noise * random.standard_normal((n_rows, n_features)), D


def classic_problem(seed, n_rows=1500, shape=(50, 20), used=3, decibels=20):
    """The experiment of Aharon, Elad and Bruckstein (2006): rows, atoms, and the noise's sd."""
    random = np.random.default_rng(seed)
    atoms = random.standard_normal(shape)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    chosen = random.random((n_rows, shape[0])).argsort(axis=1) < used
    clean = (chosen * random.standard_normal(chosen.shape)) @ atoms
    noise = clean.std() * 10 ** (-decibels / 20)
    return clean + noise * random.standard_normal(clean.shape), atoms, noise


def recovered(truth, learned, cosine=0.99):
    return int((np.abs(truth @ learned.T).max(axis=1) > cosine).sum())


def poisson_neurons(seed, n_units=500, n_stimuli=30, n_trials=5):
    """Mean counts of about 3, by stimulus and unit, and Poisson trials of them."""
    random = np.random.default_rng(seed)
    shapes = random.uniform(0.5, 8, n_units)
    tuning = random.gamma(shapes, random.uniform(1, 5, n_units) / shapes, (n_stimuli, n_units))
    return tuning, random.poisson(tuning, (n_trials, *tuning.shape))


def plain_anti_hebbian(X, size, seed):
    """Foldiak's rule with its published constants."""
    forward = np.random.RandomState(seed).random((size, X.shape[1]))
    forward /= np.linalg.norm(forward, axis=1, keepdims=True)
    lateral, thresholds = np.zeros((size, size)), np.zeros(size)
    for n, x in enumerate(X):
        alpha, beta, gamma = (0, 0, 0.1) if n < 100 else (0.1, 0.02, 0.02)
        z, drive = np.zeros(size), forward @ x - thresholds
        for _ in range(100):
            z += 0.1 * (expit(10 * (drive + lateral @ z)) - z)
        y = 1.0 * (z > 0.5)
        lateral = np.minimum(lateral - alpha * (np.outer(y, y) - 1 / 64), 0) * (1 - np.eye(size))
        forward += beta * y[:, None] * (x - forward)
        thresholds += gamma * (y - 1 / 8)
    return forward, lateral, thresholds


def bars_found(weights, lines):
    """A bar counts if it is exactly some unit's eight largest weights."""
    largest = (-weights).argsort(axis=1).argsort(axis=1) < 8
    return int(((lines @ largest.T).max(axis=1) == 8).sum())


def resizing_counts_twice():
    """From NumPy 2.5, tracemalloc sees an array that grows in place as two for a moment."""

    def grow():
        np.empty(10**6).resize(10**6 + 1, refcheck=False)

    return peak_memory(grow)[1] > 12 * 10**6


def peak_memory(call):
    """The result of a call, and the most bytes that it held at once."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
