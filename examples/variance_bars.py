"""Causes that raise the variance of some pixels, beside causes that raise their mean.

The bars problem is that of Valpola, Raiko and Karhunen (2001). An image has ordinary bars one pixel
wide, and bars of noise two pixels wide. The model has one layer of causes for the pixels' means,
and another for their log-precisions.
"""

import numpy as np

from pauca.blocks import Gaussian, Linear, Model, Normal, Rectifier, Stack

SIDE = 6
PIXELS = np.arange(SIDE**2).reshape(SIDE, SIDE)
# Both have the shape (orientations, bars, pixels).
BARS = np.array([[np.isin(PIXELS, line).ravel() for line in side] for side in (PIXELS, PIXELS.T)])
WIDE_BARS = BARS[:, ::2] | BARS[:, 1::2]
NOISE_SD = 0.1

# There are four more causes than bars of each kind, and the priors prune the spare ones.
N_MEAN_CAUSES = 16
N_VARIANCE_CAUSES = 10
VAGUE = -3  # the log-precision of a broad prior
MIN_CORRELATION = 0.9  # between a pattern and a bar that it has found


def images(n_images, random):
    """Return images as rows. Each orientation is on half of the time, and then each bar a third."""
    n_bars = BARS.shape[1] + WIDE_BARS.shape[1]
    orientation_is_on = random.random((n_images, 2, 1)) < 1 / 2
    bar_is_on = orientation_is_on & (random.random((n_images, 2, n_bars)) < 1 / 3)
    strengths = bar_is_on * random.exponential(size=bar_is_on.shape)

    mean = np.einsum("nob,obp->np", strengths[..., :SIDE], BARS)
    variance = np.einsum("nob,obp->np", strengths[..., SIDE:] ** 2, WIDE_BARS)
    return random.normal(mean, np.sqrt(variance + NOISE_SD**2))


def fit(X, random):
    """Return the model, and the causes' patterns of means and of log-precisions, as rows."""
    n_images, n_pixels = X.shape

    def layer(n_causes, start_scale):
        """Return a linear map of rectified causes, the causes, the weights and their ARD prior."""
        causes = Gaussian(n_causes, Gaussian(n_causes), rows=n_images, start_spread=0.1)
        relevance = Gaussian(n_causes + 1, 0, VAGUE)
        shape = (n_pixels, n_causes + 1)
        start = start_scale * random.random(shape) ** 3  # mostly small, and all of one sign
        weights = Gaussian(shape, 0, relevance, posterior="joint", start=start)
        return Linear(Stack(Rectifier(causes), 1), weights), causes, weights, relevance

    # A cause raises the mean, or lowers the precision.
    mean, _, mean_weights, mean_relevance = layer(N_MEAN_CAUSES, start_scale=1)
    predicted, variance_causes, variance_weights, variance_relevance = layer(
        N_VARIANCE_CAUSES, start_scale=-0.3
    )
    # A linear map cannot be a log-precision itself, so a Gaussian goes in between.
    residual_log_precision = Gaussian(1, 0, VAGUE, start=-1)
    log_precision = Gaussian(n_pixels, predicted, residual_log_precision, rows=n_images, start=1)
    model = Model(Normal(X, mean, log_precision))

    # The means go first, and the priors last: learned too soon, they would prune causes.
    priors = [mean_relevance, variance_relevance, residual_log_precision]
    model.fit(max_sweeps=60, hold=[*priors, log_precision, variance_causes, variance_weights])
    model.fit(max_sweeps=40, hold=priors)
    model.fit(max_sweeps=100)
    return model, mean_weights.mean[:, :-1].T, variance_weights.mean[:, :-1].T


def found(bars, patterns):
    """Return how many of the bars some pattern matches."""
    bars = bars.reshape(-1, PIXELS.size)
    correlations = np.corrcoef(bars, patterns)[: len(bars), len(bars) :]
    best = np.abs(np.nan_to_num(correlations)).max(axis=1)
    return int((best > MIN_CORRELATION).sum())


if __name__ == "__main__":
    random = np.random.default_rng(0)
    _, means, log_precisions = fit(images(1000, random), random)
    print(f"Found {found(BARS, means)} of 12 bars")
    print(f"Found {found(WIDE_BARS, log_precisions)} of 6 variance bars")
