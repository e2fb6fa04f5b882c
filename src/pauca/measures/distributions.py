"""How near a distribution of responses is to the one with most entropy for its mean."""

from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from pauca._core.checks import require_number
from pauca.measures.formulas import require_rates
from pauca.measures.sums import sums_of
from pauca.measures.vectors import Negative, Vectors

_LONGEST_SIMULATED = 2000  # beyond it, sqrt(n) times the distance no longer depends on n


class ExponentialFit(NamedTuple):
    rate: Any
    distance: Any
    p_value: Any


class Information(NamedTuple):
    bits_per_spike: Any
    efficiency: Any


def exponential_fit(
    x: Any, axis: int = -1, *, n_resamples: int = 999, negative: Negative = "keep"
) -> ExponentialFit:
    """The likeliest rate, the Kolmogorov-Smirnov distance from that fit, and its p-value.

    The p-value comes from simulated samples that were each fitted in turn, as the usual tables
    assume a known rate. It is for continuous values: ties, as in counts, lower it.
    """
    require_number(n_resamples, "n_resamples", 1, kind=Integral)
    vectors, results = _rates("exponential_fit", x, axis, negative), []
    for cells, zeros in vectors.each():
        count, total = len(cells) + zeros, cells.sum()
        if count < 2 or not total:
            results.append([np.nan] * 3)
            continue
        distance = _distance(np.sort(cells) * count / total, zeros)
        null = _null_distances(min(count, _LONGEST_SIMULATED), n_resamples)
        beyond = np.count_nonzero(null >= distance * np.sqrt(count))
        results.append([count / total, distance, (1 + beyond) / (1 + n_resamples)])
    return ExponentialFit(*map(vectors.shaped, np.transpose(results)))


def bits_per_spike(counts: Any, axis: int = -1) -> Information:
    """The counts' entropy over their mean, and over the most that this mean allows.

    Entropy is estimated by counting, so it is too low unless each count occurs many times.
    """
    vectors, results = _rates("bits_per_spike", counts, axis, "keep"), []
    for cells, zeros in vectors.each():
        if (cells % 1).any():
            raise ValueError(
                "bits_per_spike needs whole counts; multiply rates by the time counted"
            )
        times = np.unique(cells[cells > 0], return_counts=True)[1]
        size, total = len(cells) + zeros, cells.sum() or np.nan
        entropy, mean = (
            entr(np.r_[times, size - times.sum()] / max(size, 1)).sum(),
            total / max(size, 1),
        )
        results.append([entropy / np.log(2) / mean, entropy / (entr(mean) - entr(1 + mean))])
    return Information(*map(vectors.shaped, np.transpose(results)))


def _rates(name: str, x: Any, axis: int, negative: Negative) -> Vectors:
    vectors = Vectors(x, axis, negative)
    require_rates(name, sums_of(vectors).negative.sum())
    return vectors


def _distance(rising: np.ndarray, zeros: int = 0) -> Any:
    """From the exponential distribution of mean 1."""
    count = rising.shape[-1] + zeros
    gaps = (zeros + np.arange(rising.shape[-1])) / count + np.expm1(-rising)
    return np.maximum(np.maximum(gaps + 1 / count, -gaps).max(axis=-1), zeros / count)


@cache
def _null_distances(count: int, n_resamples: int) -> np.ndarray:
    samples = np.sort(np.random.default_rng(0).standard_exponential((n_resamples, count)))
    return np.sqrt(count) * _distance(samples / samples.mean(axis=1, keepdims=True))
