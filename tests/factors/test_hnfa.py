import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.factor_problems import helix, linear_table
from pauca import HNFA, FactorAnalysis


@pytest.fixture(scope="module")
def model():
    return HNFA(random_state=0).fit(helix(3))


def test_the_helix_has_one_factor_and_its_noise_is_found(model):
    assert model.n_components_ == 1
    assert_allclose(np.sqrt(model.noise_variance_), 0.05, atol=0.01)


def test_new_rows_find_their_place_on_the_helix(model):
    X = helix(4)
    X = X[np.abs(X[:, 2]) < 2]
    assert abs(np.corrcoef(model.transform(X)[:, 0], X[:, 2])[0, 1]) > 0.99
    filled = model.impute(X * [np.nan, 1, 1])
    assert np.median(np.abs(filled - X)[:, 0]) < 0.07


def test_samples_lie_on_the_helix(model):
    x, y, s = model.sample(2000).T
    assert np.median(np.abs(np.hypot(x, y) - 1)) < 0.05
    assert np.median(np.abs(x - np.sin(np.pi * s))) < 0.12


def test_the_published_posterior_costs_more_than_ours_and_less_than_a_linear_model(model):
    published = HNFA(1, posterior="diagonal", random_state=0).fit(helix(3))
    assert model.cost_ + 100 < published.cost_ < FactorAnalysis().fit(helix(3)).cost_ - 1000


def test_linear_data_prunes_it_back_to_the_linear_model():
    X = linear_table(400, 8, 2, missing=0.1)
    model, linear = HNFA(random_state=0).fit(X), FactorAnalysis().fit(X)
    assert (model.n_components_, model.n_hidden_) == (2, 0)
    assert model.cost_ == pytest.approx(linear.cost_, abs=0.5)


def test_more_rows_than_the_search_uses_all_count():
    X = np.concatenate([helix(seed) for seed in range(3)])
    X = X[np.abs(X[:, 2]) < 3]  # a lone row beyond the rest can settle on the wrong turn
    model = HNFA(1, n_hidden=12, random_state=0).fit(X)
    assert model.n_hidden_ == 12
    assert 0 < model.cost_ + model.score_samples(X).sum() < 800
    assert_allclose(np.sqrt(model.noise_variance_), 0.05, atol=0.01)
