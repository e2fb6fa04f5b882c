"""How near a distribution of responses is to the one with most entropy for its mean.

That is the exponential distribution for continuous rates, and the geometric one for counts.
"""

from functools import cache
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from pauca._core.checks import require_number
from pauca.measures.formulas import require_rates
from pauca.measures.moments import moments_of
from pauca.measures.vectors import Negative, PerVector, Responses, Vectors

# Beyond this sample size n, the null distribution of sqrt(n) times the distance barely changes.
_MAX_SIMULATED_SIZE = 2000


class ExponentialFit(NamedTuple):
    """The result of `exponential_fit`."""

    rate: PerVector
    distance: PerVector
    p_value: PerVector


class Information(NamedTuple):
    """The result of `bits_per_spike`."""

    bits_per_spike: PerVector
    efficiency: PerVector


def exponential_fit(
    x: Responses, axis: int = -1, *, n_resamples: int = 999, negative: Negative = "keep"
) -> ExponentialFit:
    """Fit an exponential distribution to rates, and test the fit by Lilliefors's method.

    The p-value comes from simulated samples that were each fitted in turn, as the usual tables
    assume a known rate. It is for continuous values: ties, as in counts, lower it.

    Parameters
    ----------
    x : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    n_resamples : int, default=999
        The number of simulated samples.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero. With "keep", any such value is an error.

    Returns
    -------
    rate : float, ndarray or Series
        Each vector's maximum-likelihood rate, which is 1 over its mean.
    distance : float, ndarray or Series
        The Kolmogorov-Smirnov distance from that fit.
    p_value : float, ndarray or Series
        The probability of so large a distance, if the values are exponential.

    References
    ----------
    Lilliefors (1969), "On the Kolmogorov-Smirnov test for the exponential distribution with mean
    unknown".

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import measures
    >>> fit = measures.exponential_fit(np.random.default_rng(0).exponential(0.5, 1000))
    >>> round(fit.rate, 1), fit.p_value > 0.05
    (2.0, True)
    """
    require_number(n_resamples, "n_resamples", 1, kind=Integral)
    vectors = _as_rates("exponential_fit", x, axis, negative)

    results = []
    for cells, n_zeros in vectors.observed_cells():
        size = len(cells) + n_zeros
        total = cells.sum()
        if size < 2 or not total:
            results.append([np.nan] * 3)
            continue
        distance = float(_ks_distance(np.sort(cells) * size / total, n_zeros))
        null = _null_statistics(min(size, _MAX_SIMULATED_SIZE), n_resamples)
        n_as_extreme = np.count_nonzero(null >= distance * np.sqrt(size))
        results.append([size / total, distance, (1 + n_as_extreme) / (1 + n_resamples)])
    return ExponentialFit(*map(vectors.as_result, np.transpose(results)))


def bits_per_spike(counts: Responses, axis: int = -1) -> Information:
    """Return the entropy of spike counts per spike, and as a fraction of the most possible.

    This is the plug-in estimate of entropy, so it is too low unless each count occurs many times.

    Parameters
    ----------
    counts : array-like, sparse matrix or frame
        Whole numbers of spikes, with NaN where none was recorded.
    axis : int, default=-1
        The axis along which to measure.

    Returns
    -------
    bits_per_spike : float, ndarray or Series
        Each vector's entropy in bits, over its mean.
    efficiency : float, ndarray or Series
        Its entropy over that of the geometric distribution with the same mean.

    Examples
    --------
    >>> from pauca import measures
    >>> information = measures.bits_per_spike([1] + [0] * 9)
    >>> round(information.bits_per_spike, 2), round(information.efficiency, 2)
    (4.69, 0.97)
    """
    vectors = _as_rates("bits_per_spike", counts, axis, "keep")

    results = []
    for cells, n_zeros in vectors.observed_cells():
        if (cells % 1).any():
            raise ValueError(
                "bits_per_spike needs whole counts; multiply rates by the time counted"
            )
        size = len(cells) + n_zeros
        _, nonzero_frequencies = np.unique(cells[cells > 0], return_counts=True)
        frequencies = np.r_[nonzero_frequencies, size - nonzero_frequencies.sum()]
        entropy = entr(frequencies / max(size, 1)).sum()

        mean = (cells.sum() or np.nan) / max(size, 1)
        geometric_entropy = entr(mean) - entr(1 + mean)
        results.append([entropy / np.log(2) / mean, entropy / geometric_entropy])
    return Information(*map(vectors.as_result, np.transpose(results)))


def _as_rates(name: str, x: Responses, axis: int, negative: Negative) -> Vectors:
    """Return the vectors for the measure of this name, which refuses negative values."""
    vectors = Vectors(x, axis, negative)
    require_rates(name, moments_of(vectors).n_negative.sum())
    return vectors


def _ks_distance(ascending: np.ndarray, n_zeros: int = 0) -> np.ndarray:
    """Return the Kolmogorov-Smirnov distances from the exponential distribution of mean 1.

    Each sample lies sorted along the last axis, and has `n_zeros` further zeros.
    """
    size = ascending.shape[-1] + n_zeros
    # The empirical distribution function just before each value, less the exponential one.
    excess = (n_zeros + np.arange(ascending.shape[-1])) / size + np.expm1(-ascending)
    largest = np.maximum(excess + 1 / size, -excess).max(axis=-1)
    return np.maximum(largest, n_zeros / size)


@cache
def _null_statistics(size: int, n_resamples: int) -> np.ndarray:
    """Return sqrt(size) times the distance of each of `n_resamples` fitted exponential samples."""
    samples = np.sort(np.random.default_rng(0).standard_exponential((n_resamples, size)))
    return np.sqrt(size) * _ks_distance(samples / samples.mean(axis=1, keepdims=True))
