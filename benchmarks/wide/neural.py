"""Measures, binary codes, memories and networks."""

from functools import partial

import numpy as np
import pandas as pd
import scipy.stats
from scipy.spatial.distance import pdist, squareform

from benchmarks.wide.signals import drawn
from pauca import codes, measures, memory, networks, plot


def responses(size):
    yield "Responses of 1,000 x 200, and 5 trials of 30 stimuli x 200 units."
    random = np.random.default_rng(0)
    x = random.exponential(size=(int(1000 * size), 200))
    plain = {
        "activity_ratio": lambda: (abs(x) > 0).mean(1),
        "kurtosis": partial(scipy.stats.kurtosis, x, 1),
        "coefficient_of_variation": lambda: x.std(1) / x.mean(1),
        "treves_rolls": lambda: x.mean(1) ** 2 / (x**2).mean(1),
        "vinje_gallant": lambda: (1 - x.mean(1) ** 2 / (x**2).mean(1)) / (1 - 1 / 200),
        "hoyer": lambda: (200**0.5 - abs(x).sum(1) / np.linalg.norm(x, axis=1)) / (200**0.5 - 1),
        "gini": lambda: 1 - np.sort(abs(x)) @ np.arange(399, 0, -2) / 200 / abs(x).sum(1),
        "penalty": lambda: abs(x).mean(1),
    }
    for name, peer in plain.items():
        yield f"measures.{name}", partial(getattr(measures, name), x), "NumPy", peer
    yield (
        "measures.table",
        partial(measures.table, x),
        "NumPy",
        lambda: [f() for f in plain.values()],
    )
    yield "measures.summary", partial(measures.summary, x)
    yield "measures.exponential_fit", partial(measures.exponential_fit, x)
    yield "measures.bits_per_spike", partial(measures.bits_per_spike, x.round())
    trials = random.poisson(3, (5, 30, len(x) // 5))
    yield "measures.across_trials", partial(measures.across_trials, trials)
    long = pd.DataFrame(np.indices(trials.shape).reshape(3, -1).T, columns=["t", "s", "u"])
    long["r"] = trials.ravel()
    yield "measures.trial_array", partial(measures.trial_array, long, "u", "s", "r")


def binary(size):
    yield "A code of 500 words, with 8 ones among 200 units. Work on pairs grows a hundredfold."
    n, random = max(12, int(500 * size)), np.random.default_rng(0)
    words, positions, labels = codes.sparse(n, 200, 8, 0), random.random(n), np.arange(n) % 2
    some = slice(int(100 * size**0.5))
    calls = {
        "sparse": (n, 200, 8),
        "dense": (n, 200),
        "local": (n,),
        "coarse": (positions, 200, 0.1),
        "ranked": (positions, 200),
        "binarise": (1.0 * words,),
        "density": (words,),
        "energy": (words,),
        "description_length": (words,),
        "redundancy": (words,),
        "resolution": (words, positions),
        "interference": (words, 3),
        "fault_tolerance": (words, 5),
        "superposition_error": (words, words, words),
        "total_correlation": (words,),
        "local_decodability": (words, words[:, 7] | words[:, 8]),
        "similarity_preservation": (words[some], squareform(pdist(positions[:, None][some]))),
        "is_separable": (words, labels),
        "separability": (words[some], 16),
        "generalisation": (words, labels, n // 2),
        "one_pass_accuracy": (words,),
        "capacity": (n, 8),
        "ghost_probability": (n, 8, 10),
        "identification_probability": (n, 8, 4, 1000),
        "separable_labellings": (n, 20),
    }
    for name, arguments in calls.items():
        yield f"codes.{name}", partial(getattr(codes, name), *arguments)
    yield (
        "codes.minimum_distance",
        partial(codes.minimum_distance, words),
        "SciPy",
        lambda: pdist(words, "hamming").min(),
    )
    yield "codes.against_density", partial(codes.against_density, max(12, int(30 * size)))
    yield "plot.trade_offs", partial(drawn, plot.trade_offs, codes.against_density(12))

    net, weights = memory.Willshaw(200, 200).store(words), np.float32(words.T @ words)
    yield (
        "memory.Willshaw.store",
        partial(net.store, words, words),
        "NumPy",
        lambda: np.float32(words).T @ np.float32(words) > 0,
    )
    yield (
        "memory.Willshaw.recall",
        partial(net.recall, words),
        "NumPy",
        lambda: np.float32(words) @ weights >= 8,
    )
    graded = memory.CovarianceMemory(200, 200, 0.04, 0.04)
    for method in "store", "recall":
        yield f"memory.CovarianceMemory.{method}", partial(getattr(graded, method), words)
    for name, arguments in {
        "willshaw_spurious": (200, 8, n),
        "willshaw_capacity": (max(20, int(200 * size**0.5)), 8),
        "willshaw_experiment": (200, 8, [n]),
        "covariance_experiment": (200, 0.3, [n]),
    }.items():
        yield f"memory.{name}", partial(getattr(memory, name), *arguments)


def learning(size):
    yield "2,400 patterns of bars."
    n = int(2400 * size)
    yield "networks.bars", partial(networks.bars, n)
    X, _ = networks.bars(n, random_state=0)
    for kind in networks.AntiHebbian, networks.ErrorCorrecting:
        model = kind(n_patterns=n, random_state=0).fit(X)
        for method in "fit", "transform":
            yield f"networks.{kind.__name__}.{method}", partial(getattr(model, method), X)


GROUPS = responses, binary, learning
