"""Causes that raise the variance of some pixels, beside causes that raise their mean.

The bars problem is that of Valpola, Raiko and Karhunen (2001).
"""

import numpy as np

from pauca.blocks import Gaussian, Linear, Model, Normal, Rectifier, Stack

PIXELS = np.arange(36).reshape(6, 6)
BARS = np.array([[np.isin(PIXELS, line).ravel() for line in side] for side in (PIXELS, PIXELS.T)])
WIDE_BARS = BARS[:, ::2] | BARS[:, 1::2]


def images(n, random):
    """Each orientation is on half of the time, and then each of its bars a third."""
    on = (random.random((n, 2, 1)) < 1 / 2) & (random.random((n, 2, 9)) < 1 / 3)
    strengths = on * random.exponential(size=on.shape)
    mean = np.einsum("nob,obp->np", strengths[..., :6], BARS)
    variance = np.einsum("nob,obp->np", strengths[..., 6:] ** 2, WIDE_BARS)
    return random.normal(mean, np.sqrt(variance + 0.1**2))


def fit(X, random):
    """Returns the model, and each cause's pattern of means and of log-precisions."""
    n, d = X.shape

    def layer(k, scale):
        causes = Gaussian(k, Gaussian(k), rows=n, start_spread=0.1)
        relevance = Gaussian(k + 1, 0, -3)
        start = scale * random.random((d, k + 1)) ** 3
        weights = Gaussian((d, k + 1), 0, relevance, posterior="joint", start=start)
        return Linear(Stack(Rectifier(causes), 1), weights), causes, weights, relevance

    mean, _, A, relevance_a = layer(16, 1)
    usual_log_precision, variance_causes, B, relevance_b = layer(10, -0.3)
    steadiness = Gaussian(1, 0, -3, start=-1)
    log_precision = Gaussian(d, usual_log_precision, steadiness, rows=n, start=1)
    model = Model(Normal(X, mean, log_precision))
    priors = [relevance_a, relevance_b, steadiness]  # learned too soon, they would prune causes
    model.fit(60, hold=[*priors, log_precision, variance_causes, B])  # the means go first
    model.fit(40, hold=priors).fit(100)
    return model, A.mean[:, :-1].T, B.mean[:, :-1].T


def found(bars, patterns):
    """How many bars some pattern matches, with a correlation above 0.9."""
    bars = bars.reshape(-1, 36)
    correlations = np.corrcoef(bars, patterns)[: len(bars), len(bars) :]
    return int((np.abs(np.nan_to_num(correlations)).max(axis=1) > 0.9).sum())


if __name__ == "__main__":
    random = np.random.default_rng(0)
    _, means, log_precisions = fit(images(1000, random), random)
    print(f"Found {found(BARS, means)} of 12 bars")
    print(f"Found {found(WIDE_BARS, log_precisions)} of 6 variance bars")
