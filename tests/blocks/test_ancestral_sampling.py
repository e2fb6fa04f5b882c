"""Rows drawn through the blocks have the moments that the model says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from pauca.blocks import (
    Binary,
    Bump,
    Censored,
    Delay,
    Gaussian,
    HiddenLayer,
    Linear,
    LogShares,
    Mixture,
    Normal,
    Rectifier,
    Regression,
    Softmax,
    SpikeAndSlab,
    Stack,
    WiringError,
)
from pauca.blocks.sampling import ancestral_sample

ROWS = 40_000


def gaps(columns, rows=ROWS):
    return np.full((rows, columns), np.nan)


def draw(*terms):
    return ancestral_sample(terms, np.random.RandomState(0))


def test_gaussian_observations_share_their_factors():
    loadings = np.array([[1.0, 0.0, 2.0], [0.5, -1.0, 0.0]])
    variances = np.array([0.25, 0.5])
    # Neither the factors' posterior nor the doubt about the weights has any part in the draws.
    features = Stack(Gaussian(2, rows=ROWS, posterior="joint", start=5.0), 1)
    weights = Gaussian((2, 3), start=loadings, start_spread=1.0)
    noise = Gaussian(2, start=-np.log(variances), start_spread=1.0)

    drawn = draw(
        Normal(gaps(2), Linear(features, weights), noise),
        Regression(gaps(2), features, weights, noise),
        Censored(gaps(2), gaps(2), Linear(features, weights), noise),
    )

    values, stacked = np.hstack(drawn), np.tile(loadings, (3, 1))
    covariance = stacked[:, :2] @ stacked[:, :2].T + np.diag(np.tile(variances, 3))
    assert_allclose(values.mean(axis=0), stacked[:, 2], atol=0.03)
    assert_allclose(np.cov(values.T), covariance, atol=0.04)


@pytest.mark.parametrize("structured", [True, False])
def test_hidden_units(structured):
    slope, bias, noise_variance = 0.8, 0.5, 0.3
    s = Gaussian(1, rows=ROWS, posterior="joint")
    layer = Gaussian((1, 2), posterior="joint", start=[[slope, bias]], start_spread=1.0)
    if structured:
        features = HiddenLayer(s, layer, -np.log(noise_variance), start=3.0)
    else:
        hidden = Gaussian(1, Linear(Stack(s, 1), layer), -np.log(noise_variance), rows=ROWS)
        features = Stack(Bump(hidden), s, 1)

    (values,) = draw(Regression(gaps(3), features, np.eye(3), 40.0))

    width = 1 + 2 * (slope**2 + noise_variance)
    mean = np.exp(-(bias**2) / width) / np.sqrt(width)
    assert_allclose(values.mean(axis=0), [mean, 0, 1], atol=0.015)
    assert_allclose(np.cov(values.T)[0, 1], -2 * bias / width * mean * slope, atol=0.01)


def test_binary_cells_are_shares_of_whole_trials():
    trials = np.array([4.7, 1, 0.5, 0, np.nan])
    single, shares = draw(Binary(gaps(1), 1.0), Binary(gaps(5), 1.0, weight=trials))

    probability = expit(1.0)
    assert set(single.ravel()) == {0, 1}
    assert_allclose(single.mean(), probability, atol=0.01)
    assert set(shares[:, 0]) == {0, 0.25, 0.5, 0.75, 1}
    assert_allclose(
        shares[:, :2].var(axis=0), expit(1.0) * expit(-1.0) / np.array([4, 1]), rtol=0.03
    )
    assert not shares[:, 2:].any()


def test_units_that_where_leaves_out_are_drawn_too():
    logits = Gaussian(1, 0.0, np.log(4), rows=ROWS, where=np.zeros((ROWS, 1), bool))
    (shares,) = draw(Binary(gaps(1), logits, weight=10**6))
    assert_allclose(np.log(shares / (1 - shares)).std(), 0.5, atol=0.01)


def test_softmax_rows_are_one_hot():
    logits = np.array([0.0, 1.0, -1.0])
    (classes,) = draw(Softmax(gaps(3), logits))
    assert_array_equal(classes.sum(axis=1), 1)
    assert_allclose(classes.mean(axis=0), softmax(logits), atol=0.01)


def test_each_row_of_a_mixture_has_one_cluster():
    features = Stack(Gaussian(1, rows=ROWS, clusters=2), 1)
    weights = Gaussian((1, 2), clusters=2, start=[[[1.0, -20.0]], [[2.0, 20.0]]])
    mixture = Mixture(
        Regression(gaps(1), features, weights, 40.0),
        Normal(gaps(2), 3.0, 0.0),
        Binary(gaps(1), Linear(features, weights) * 10),
        log_shares=LogShares(2, start=np.array([1.0, 3.0])),
    )

    values, common, signs = draw(mixture)

    in_second = values > 0
    assert_array_equal(signs, in_second)
    assert_allclose(in_second.mean(), 0.75, atol=0.01)
    assert_allclose([values[~in_second].std(), values[in_second].std()], [1, 2], rtol=0.02)
    assert_allclose(common.mean(axis=0), [3, 3], atol=0.02)


def test_sparse_causes_rectifiers_and_variance_sources():
    causes = SpikeAndSlab(1, -1.0, -np.log(4), rows=ROWS)
    positive = Rectifier(Gaussian(1, rows=ROWS))
    log_precision = Gaussian(1, 0.0, np.log(4), rows=ROWS)

    sparse, rectified, heavy = draw(
        Normal(gaps(1), causes, 40.0),
        Normal(gaps(1), 2 * positive + 1, 40.0),
        Normal(gaps(1), 0.0, log_precision),
    )

    assert_allclose((abs(sparse) > 1e-6).mean(), expit(-1.0), atol=0.01)
    assert_allclose(sparse.var(), 4 * expit(-1.0), rtol=0.05)
    assert_allclose(rectified.mean(), 1 + 2 / np.sqrt(2 * np.pi), atol=0.02)
    assert_allclose(heavy.var(), np.exp(1 / 8), rtol=0.03)


def test_models_that_cannot_be_drawn_are_refused():
    previous = Delay(1, rows=3)
    s = Gaussian(1, previous, rows=3)
    previous.follow(s)
    with pytest.raises(WiringError, match="links rows"):
        draw(Normal(gaps(1, 3), s, 0.0))
    with pytest.raises(WiringError, match="no prior"):
        draw(Normal(gaps(1, 3), Gaussian(1, rows=3, posterior="point"), 0.0))
