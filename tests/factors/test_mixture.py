import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

from benchmarks.factor_problems import linear_table
from pauca import FactorAnalysis, FactorMixture


def planes(seed, n_clusters, missing=0.0):
    random = np.random.default_rng(seed)
    labels = random.integers(n_clusters, size=900)
    loadings, centres = (
        random.standard_normal((n_clusters, 2, 8)),
        2 * random.standard_normal((n_clusters, 8)),
    )
    X = (
        np.einsum("nk,nkd->nd", random.standard_normal((900, 2)), loadings[labels])
        + centres[labels]
    )
    X += 0.3 * random.standard_normal(X.shape)
    return np.where(random.random(X.shape) < missing, np.nan, X), labels


@pytest.mark.parametrize(("seed", "n_clusters", "missing"), [(0, 3, 0), (1, 4, 0.15), (2, 7, 0)])
def test_the_evidence_finds_the_clusters_and_their_factors(seed, n_clusters, missing):
    X, labels = planes(seed, n_clusters, missing)
    model = FactorMixture(random_state=0).fit(X)
    assert (model.n_clusters_, model.n_components_) == (n_clusters, 2)
    assert adjusted_rand_score(labels, model.predict(X)) > 0.97
    assert_allclose(np.sqrt(model.noise_variance_), 0.3, atol=0.04)


def test_one_linear_cloud_stays_one_cluster():
    X = linear_table(500, 8, 2)
    model = FactorMixture(random_state=0).fit(X)
    assert model.n_clusters_ == 1
    assert model.cost_ == pytest.approx(FactorAnalysis().fit(X).cost_, abs=0.5)


def test_results_follow_from_the_published_attributes():
    X, _ = planes(3, 2)
    model = FactorMixture(2, n_clusters=2, random_state=0).fit(X)
    covs = model.components_.mT @ model.components_ + np.diag(model.noise_variance_)
    parts = zip(model.weights_, model.means_, covs, strict=True)
    logs = np.transpose([np.log(w) + multivariate_normal(m, cov).logpdf(X) for w, m, cov in parts])
    assert_allclose(model.predict_proba(X), softmax(logs, axis=1), atol=0.02)
    assert 0 < logsumexp(logs, axis=1).mean() - model.score(X) < 0.06
    own = model.predict(X)
    pulls = np.linalg.solve(covs[own], (X - model.means_[own])[..., None])
    assert_allclose(model.transform(X), (model.components_[own] @ pulls)[..., 0], atol=0.02)


def test_more_clusters_than_rows_is_an_error():
    with pytest.raises(ValueError, match="only 3 different rows"):
        FactorMixture(n_clusters=4).fit(np.eye(3) / 2)
