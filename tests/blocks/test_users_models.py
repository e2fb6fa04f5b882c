"""Models and blocks that are not built in."""

import numpy as np
import pytest
from scipy.special import gammaln

from examples import dynamic_factors, variance_bars
from pauca.blocks import Gaussian, Model, Observation, Slopes


def test_variance_bars():
    random = np.random.default_rng(10)
    _, means, log_precisions = variance_bars.fit(variance_bars.images(1000, random), random)
    assert variance_bars.found(variance_bars.BARS, means) >= 11
    assert variance_bars.found(variance_bars.WIDE_BARS, log_precisions) >= 5


def test_factors_with_dynamics():
    signal, X = dynamic_factors.recording(1000, np.random.default_rng(10))
    _, estimate, F = dynamic_factors.fit(X)
    assert 2 * np.pi / abs(np.angle(np.linalg.eigvals(F)[0])) == pytest.approx(25, abs=1)
    assert np.std((estimate - signal)[np.isnan(X)]) < 0.5 * signal.std()


class Poisson(Observation):
    def cost(self, log_rate):
        return (
            self.weight * (log_rate.exp - self.data * log_rate.mean + gammaln(self.data + 1))
        ).sum(-1)

    def slopes(self, log_rate):
        return [Slopes(mean=-self.weight * self.data, exp=self.weight)]


def test_a_new_block_needs_no_change_to_the_engine():
    log_rate = Gaussian(1, 0, -20)
    Model(Poisson([[30], [50], [np.nan]], 1.0, log_rate)).fit()
    assert log_rate.moments().exp == pytest.approx(40)
    assert log_rate.var == pytest.approx(1 / 80)
