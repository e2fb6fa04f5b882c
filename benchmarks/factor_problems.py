"""Data for the factor models, and how each result is scored."""

from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

TABLES = Path(__file__).parents[2] / "shared" / "data" / "tables"


def helix(seed=0):
    random = np.random.default_rng(seed)
    s = random.standard_normal(1000)
    return np.c_[np.sin(np.pi * s), np.cos(np.pi * s), s] + 0.05 * random.standard_normal((1000, 3))


def through_network(sources, n_hidden, n_columns, random):
    """Standard normal weights and biases, asinh units, columns of variance 1, noise of sd 0.1."""
    hidden = sources @ random.standard_normal((sources.shape[1], n_hidden))
    X = np.arcsinh(hidden + random.standard_normal(n_hidden)) @ random.standard_normal(
        (n_hidden, n_columns)
    )
    return (X - X.mean(0)) / X.std(0) + 0.1 * random.standard_normal(X.shape)


def five_factors(seed=0):
    random = np.random.default_rng(seed)
    return through_network(random.standard_normal((1000, 5)), 20, 10, random)


def eight_sources(seed=0):
    random = np.random.default_rng(seed)
    sources = np.c_[
        np.sinh(random.standard_normal((1000, 4))), np.arcsinh(random.standard_normal((1000, 4)))
    ]
    sources /= sources.std(0)
    return through_network(sources, 30, 20, random), sources


def smooth_table(seed=1):
    """The whole table, and a copy with a fifth of its cells hidden."""
    random = np.random.default_rng(seed)
    X = np.tanh(
        random.normal(size=(1000, 4)) @ random.normal(size=(4, 20)) + random.normal(size=20) / 2
    )
    X = X @ random.normal(size=(20, 20))
    X = (X - X.mean(0)) / X.std(0) + 0.1 * random.normal(size=X.shape)
    return X, np.where(random.random(X.shape) >= 0.2, X, np.nan)


def linear_table(n_rows, n_columns, n_factors, missing=0.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_factors)) @ random.standard_normal((n_factors, n_columns))
    X += random.uniform(0.3, 1.5, n_columns) * random.standard_normal(X.shape)
    return np.where(random.random(X.shape) < missing, np.nan, X)


def oil_flow(part="Trn"):
    X, labels = (np.loadtxt(TABLES / f"oilflow_Data{part}{end}.txt") for end in ("", "Lbls"))
    return X, labels.argmax(axis=1)


def separation(sources, estimates):
    """Mean signal-to-noise ratio in dB, 1 / (1 - r^2), with sources matched one to one."""
    squares = np.corrcoef(sources.T, estimates.T)[: sources.shape[1], sources.shape[1] :] ** 2
    return np.mean(-10 * np.log10(1 - squares[linear_sum_assignment(-squares)]))


def neighbour_errors(points, labels):
    distances = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    return int((labels[distances.argmin(axis=1)] != labels).sum())
