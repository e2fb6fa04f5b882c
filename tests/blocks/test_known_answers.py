import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.special import betaln, expit, logsumexp
from scipy.stats import multivariate_normal, norm

from pauca.blocks import (
    Binary,
    Bump,
    Delay,
    Gaussian,
    Linear,
    Mixture,
    Model,
    Moments,
    Normal,
    Rectifier,
    Softmax,
    SpikeAndSlab,
)
from pauca.blocks.logistic import logistic_moments, tilted_bound
from pauca.blocks.matrices import invert


def fitted(*terms, **options):
    return Model(*terms, **options).fit(tol=1e-13)


def test_one_gaussian_is_exact():
    s = Gaussian(1, rows=1)
    assert fitted(Normal([[1]], s, 0)).cost() == pytest.approx(-norm.logpdf(1, 0, 2**0.5))
    assert_allclose([s.mean, s.var], 0.5)


def test_two_causes_pay_for_independence_only_if_it_is_assumed():
    exact = -norm.logpdf(1, 0, 3**0.5)
    apart = Gaussian(1, rows=1) + Gaussian(1, rows=1)
    assert fitted(Normal([[1]], apart, 0)).cost() == pytest.approx(exact + np.log(4 / 3) / 2)
    for posterior, excess in ("diagonal", np.log(4 / 3) / 2), ("joint", 0):
        total = Linear(Gaussian(2, rows=1, posterior=posterior), [[1, 1]])
        assert fitted(Normal([[1]], total, 0)).cost() == pytest.approx(exact + excess)


def test_known_loadings_give_the_exact_likelihood_of_what_is_observed():
    random = np.random.default_rng(0)
    A, X, noise = random.standard_normal((5, 2)), random.standard_normal((7, 5)), random.random(5)
    X[random.random(X.shape) < 0.3] = X[0] = np.nan
    s = Gaussian(2, rows=7, posterior="joint")
    costs = fitted(Normal(X, Linear(s, A), -np.log(noise))).row_costs()
    cov = A @ A.T + np.diag(noise)
    for x, cost in zip(X[1:], costs[1:], strict=True):
        seen = ~np.isnan(x)
        assert cost == pytest.approx(
            -multivariate_normal(cov=cov[np.ix_(seen, seen)]).logpdf(x[seen])
        )
    assert_allclose([costs[0], *s.mean[0], *s.var[0]], [0, 0, 0, 1, 1], atol=1e-12)


def test_a_row_is_scored_by_its_observed_cells():
    s = Gaussian(1, rows=2)
    fitted(Normal([[2, np.nan], [2, 2]], Linear(s, [[1], [1]]), 0))
    assert_allclose(np.c_[s.mean, s.var], [[1, 1 / 2], [4 / 3, 1 / 3]])


def test_bayesian_regression_is_exact():
    random = np.random.default_rng(1)
    inputs, y = random.standard_normal((9, 3)), random.standard_normal((9, 1))
    model = fitted(Normal(y, Linear(inputs, Gaussian((1, 3), posterior="joint")), 0))
    assert model.cost() == pytest.approx(
        -multivariate_normal(cov=inputs @ inputs.T + np.eye(9)).logpdf(y[:, 0])
    )


def test_an_unknown_precision_costs_a_little_above_the_evidence():
    x = np.array([[0.3], [-1.2], [2.0], [0.4], [-0.1]])
    evidence, _ = quad(lambda u: norm.pdf(u) * norm.pdf(x, 0, np.exp(-u / 2)).prod(), -9, 9)
    assert 0 < fitted(Normal(x, 0, Gaussian(1))).cost() + np.log(evidence) < 0.03


def test_the_published_update_with_an_exponential():
    u = Gaussian(1)  # M = -1, V = 0.5 and E = 2
    fitted(Normal([[2**0.5], [2**0.5]], 0, u))
    assert_allclose([u.mean, u.var], [[-0.492955], [0.401130]], atol=1e-6)


@pytest.mark.parametrize(
    ("block", "powers"), [(Bump, [0.676210, 0.537137]), (Rectifier, [0.553723, 0.522665])]
)
def test_nonlinear_moments_and_bounds(block, powers):
    s = Gaussian(1, rows=1)
    output = block(s).forward(Moments(np.array(0.5), 0.3))
    assert_allclose([output.mean, output.mean**2 + output.var], powers, atol=1e-6)
    f = {Bump: lambda x: np.exp(-(x**2)), Rectifier: lambda x: np.maximum(x, 0)}[block]
    evidence, _ = quad(lambda x: norm.pdf(x) * norm.pdf(0.8, f(x), 0.5), -9, 9, points=[0])

    def cost(mean_and_log_sd):
        q, grid = norm(mean_and_log_sd[0], np.exp(mean_and_log_sd[1])), np.linspace(-9, 9, 18001)
        losses = q.logpdf(grid) - norm.logpdf(grid) - norm.logpdf(0.8, f(grid), 0.5)
        return np.trapezoid(q.pdf(grid) * losses, grid)

    found = fitted(Normal([[0.8]], block(s), np.log(4))).cost()
    assert found == pytest.approx(minimize(cost, [0.1, -1]).fun, abs=1e-5)
    assert found > -np.log(evidence)


def test_a_thousand_copies_equal_one_weighted_fraction():
    results = []
    for data, weight in (np.arange(1000)[:, None] < 800, 1), ([[0.8]], 1000):
        logit = Gaussian(1, log_precision=-20)
        results.append([fitted(Binary(data, logit, weight=weight)).cost(), *logit.mean, *logit.var])
    assert_allclose(results[0], results[1], rtol=1e-6)  # a cost pins its optimum to half its digits
    assert_allclose(results[1][1:], [1.38817, 0.006256], atol=5e-6)
    log_evidence = betaln(800, 200) + norm.logpdf(0, 0, np.exp(10))
    assert 0 < results[1][0] + log_evidence < 1e-3


def test_gaussian_repeats_merge_by_their_mean_and_variance():
    x, costs = np.array([[0.3], [1.9], [1.0], [-0.4]]), []
    merged = [[x.mean()], [np.nan]], {"weight": 4, "variance": [[x.var()], [np.nan]]}
    for data, options in (x, {}), merged:
        costs.append(fitted(Normal(data, Gaussian(1), Gaussian(1), **options)).cost())
    assert costs[0] == pytest.approx(costs[1])


def test_a_weighted_row_equals_its_copies():
    X, costs = np.array([[1.0, 2], [-1, 0.5], [0, -3]]), []
    for data, weights in (X[[0, 0, 0, 2]], None), (X, [3, 0, 1]):
        mean = Linear(Gaussian(1, rows=len(data)), Gaussian((2, 1), start=1))
        costs.append(fitted(Normal(data, mean, 0), weights=weights).cost())
    assert costs[0] == pytest.approx(costs[1])


def test_a_point_estimate_has_no_prior_in_any_units():
    mean = Gaussian(1, posterior="point")
    fitted(Normal([[1e8], [5e8]], 1e8 - mean, -2 * np.log(1e8)))
    assert mean.mean == pytest.approx(-2e8)


def test_logistic_quadrature():
    for mean, var in (0, 1), (0, 4), (2, 4), (-60, 1), (60, 1):
        exact = norm(mean, var**0.5).expect(lambda x: np.logaddexp(0, x))
        assert logistic_moments(Moments(np.array(mean * 1.0), var))[0] == pytest.approx(
            exact, abs=1e-6
        )


def test_the_tilted_bound():
    logits = Moments(np.array([0.0, 1, -1]), np.array([1, 0.5, 2]))
    assert tilted_bound(logits)[0] == pytest.approx(1.671, abs=5e-4)
    shifting_together = Moments(logits.mean, cov=np.full((3, 3), 9.0))
    assert tilted_bound(shifting_together)[0] == pytest.approx(logsumexp(logits.mean))


def test_soft_max_finds_the_shares():
    logits = Gaussian(3, log_precision=-5)
    fitted(Softmax([[0.45, 0.1, 0.45]], logits, weight=1000))
    assert_allclose(tilted_bound(logits.moments())[1], [0.45, 0.1, 0.45], atol=1e-3)


def test_spike_and_slab_is_exact_for_one_unit():
    x, chance = np.array([[0.1], [2.5]]), expit(-1)
    s = SpikeAndSlab(1, -1, -np.log(4), rows=2)
    on, off = chance * norm.pdf(x, 0, 5**0.5), (1 - chance) * norm.pdf(x)
    assert_allclose(fitted(Normal(x, s, 0)).row_costs(), -np.log(on + off)[:, 0])
    assert_allclose(s.mean, on / (on + off) * x * 4 / 5)


def test_a_mixture_of_distant_sub_models_is_exact():
    x, centres = np.array([[-20.5], [-19.0], [21.0]]), np.reshape([-20, 20], (2, 1, 1))
    clusters = Mixture(Normal(x, Gaussian(1, centres, rows=3, clusters=2), 0), start=0.5)
    log_evidence = norm.logpdf([-0.5, 1, 1], 0, 2**0.5).sum() + betaln(3, 2)
    assert fitted(clusters).cost() == pytest.approx(-log_evidence)
    assert_allclose(clusters.mean, [[1, 0], [1, 0], [0, 1]], atol=1e-12)


def test_a_delay_gives_the_kalman_smoother_means():
    x = np.random.default_rng(2).standard_normal((9, 1))
    past = Delay(1, rows=9)
    s = Gaussian(1, 0.8 * past, rows=9)
    past.follow(s)
    model = fitted(Normal(x, s, 0))
    differences = np.eye(9) - 0.8 * np.eye(9, k=-1)
    precision = differences.T @ differences + np.eye(9)
    assert_allclose(s.mean, np.linalg.solve(precision, x), atol=1e-6)
    exact = -multivariate_normal(cov=np.linalg.inv(differences.T @ differences) + np.eye(9)).logpdf(
        x[:, 0]
    )
    independence = (np.log(np.diag(precision)).sum() - np.linalg.slogdet(precision)[1]) / 2
    assert model.cost() == pytest.approx(exact + independence)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (2, 19, 9, 9), (17, 40, 40)])
def test_inversion_agrees_with_lapack(shape):
    roots = np.random.default_rng(3).standard_normal(shape)
    matrices = 1e12 * (roots @ roots.mT + np.eye(shape[-1]))
    inverses, log_dets = invert(matrices)
    assert_allclose(inverses, np.linalg.inv(matrices), atol=1e-24)
    assert_allclose(log_dets, np.linalg.slogdet(matrices)[1])
    assert np.isnan(invert(-matrices)[1]).all()
