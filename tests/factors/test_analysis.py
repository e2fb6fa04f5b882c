import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn import decomposition
from sklearn.base import clone

from pauca import Binomial, FactorAnalysis
from pauca.factors.rotations import matched, oblimin
from pauca.reports import factor_study as study


def with_covariance(cov, n_rows):
    noise = np.random.default_rng(0).standard_normal((n_rows, len(cov)))
    return np.linalg.qr(noise - noise.mean(0))[0] @ np.linalg.cholesky(cov).T * np.sqrt(n_rows)


def simulated(loadings, n_rows, random):
    noise = np.sqrt(1 - (loadings**2).sum(1)) * random.standard_normal((n_rows, len(loadings)))
    return random.standard_normal((n_rows, loadings.shape[1])) @ loadings.T + noise


SIMPLE = np.kron(np.eye(2), [[0.8], [0.7], [0.6], [0.5]])
REFERENCES = {
    "ability_2": lambda folder: with_covariance(
        pd.read_csv(folder / "reference/ability.cov.csv").filter(like="cov."), 112
    ),
    "holzinger_3": lambda folder: pd.read_csv(folder / "tables/HolzingerSwineford1939.csv").filter(
        regex=r"^x\d"
    ),
    "bfi_5": lambda folder: pd.read_csv(folder / "tables/bfi.csv").iloc[:, 1:26].dropna(),
}


@pytest.mark.parametrize("rotation", [None, "varimax", "promax"])
@pytest.mark.parametrize("case", REFERENCES)
def test_maximum_likelihood_matches_r_in_any_units(shared_data, case, rotation):
    r = json.loads((shared_data / f"reference/factanal_{case}.json").read_text())
    X = np.asarray(REFERENCES[case](shared_data))
    for units in 1, np.geomspace(1e-6, 1e9, X.shape[1]):
        model = FactorAnalysis(r["n_factors"], method="ml", rotation=rotation).fit(X * units)
        expected = np.array(r[f"loadings_{rotation or 'unrotated'}"])
        assert_allclose(model.uniquenesses_, r["uniquenesses"], atol=0.002)
        assert_allclose(matched(model.loadings_, expected), expected, atol=0.005)
        if rotation == "promax":
            reorder = np.round(np.linalg.lstsq(model.loadings_, expected)[0])
            assert_allclose(
                reorder.T @ model.factor_correlation_ @ reorder,
                r["factor_correlation_promax"],
                atol=0.005,
            )


def test_binary_items_match_the_published_lsat_estimates(shared_data):
    published = json.loads((shared_data / "reference/ltm_lsat6_2pl.json").read_text())
    items = pd.read_csv(shared_data / "tables/lsat6.csv", index_col=0)
    for method in "bayes", "ml":
        model = FactorAnalysis(1, method=method).fit(items)
        slopes = model.components_[0]
        for name, ours in ("discrimination", slopes), ("difficulty", -model.mean_ / slopes):
            assert (np.abs(ours - published[name]) < published[f"{name}_se"]).all()
        assert 0 < model.cost_ + published["log_likelihood"] < (2 if method == "ml" else 40)


def test_seed_germination_is_overdispersed(shared_data):
    seeds = pd.read_csv(shared_data / "tables/orob2.csv", index_col=0)
    model = FactorAnalysis(columns={"y": Binomial(trials="n")}).fit(seeds)
    assert 0.03 < model.noise_variance_[-1] - np.pi**2 / 3 < 0.5
    assert (model.impute(seeds.assign(y=np.nan))["y"] / seeds["n"]).between(0.3, 0.7).all()


@pytest.mark.parametrize("rotation", [None, "varimax", "promax", "oblimin", "ica"])
def test_every_rotation_reproduces_an_exact_covariance(rotation):
    loadings = SIMPLE @ np.linalg.cholesky([[1, 0.4], [0.4, 1]])
    cov = loadings @ loadings.T + np.diag(1 - (loadings**2).sum(1))
    X = 5 + with_covariance(cov, 300) * np.arange(1, 9)
    model = FactorAnalysis(2, method="ml", rotation=rotation, random_state=0).fit(X)
    common = model.loadings_ @ model.factor_correlation_ @ model.loadings_.T
    assert_allclose(common + np.diag(model.uniquenesses_), cov, atol=1e-3)
    assert_allclose(model.components_, model.loadings_.T * np.arange(1, 9), atol=5e-3)
    exact = multivariate_normal(np.full(8, 5), np.cov(X.T, ddof=0)).logpdf(X)
    assert model.cost_ == pytest.approx(-exact.sum())
    assert_allclose(model.score_samples(X), exact, atol=0.01)
    regression = np.linalg.solve(cov, model.loadings_ @ model.factor_correlation_)
    assert_allclose(model.transform(X), (X - 5) / np.arange(1, 9) @ regression, atol=0.005)
    if rotation == "oblimin":
        assert_allclose(matched(model.loadings_, SIMPLE), SIMPLE, atol=1e-3)
        assert model.factor_correlation_[0, 1] == pytest.approx(0.4, abs=1e-3)


def test_oblimin_agrees_with_a_search_over_angles():
    loadings = np.random.default_rng(0).standard_normal((9, 2))

    def complexity(turn):
        return ((loadings @ np.linalg.inv(turn).T) ** 2).prod(axis=1).sum()

    searches = [
        minimize(lambda a: complexity(np.array([np.cos(a), np.sin(a)])), [t, t + 1.5])
        for t in (0, 0.5, 1)
    ]
    assert complexity(oblimin(loadings)) == pytest.approx(min(each.fun for each in searches))


def test_ica_separates_sources_of_variance_one():
    random = np.random.default_rng(0)
    sources = np.c_[random.laplace(size=(3000, 2)), random.uniform(-2, 2, 3000)]
    X = sources @ random.standard_normal((3, 9)) + 0.05 * random.standard_normal((3000, 9))
    model = FactorAnalysis(rotation="ica", random_state=0).fit(X)
    scores = model.transform(X)
    assert np.abs(np.corrcoef(sources.T, scores.T)[:3, 3:]).max(axis=1).min() > 0.995
    assert_allclose(scores.var(axis=0), 1, atol=0.02)
    assert np.std(scores @ model.components_ + model.mean_ - X) < 0.05


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize(
    ("shape", "n_factors"), [((500, 12), 1), ((500, 12), 4), ((2000, 60), 17), ((50, 200), 3)]
)
def test_the_evidence_finds_the_number_of_factors(shape, n_factors, missing):
    random = np.random.default_rng(0)
    X = random.standard_normal((shape[0], n_factors)) @ random.standard_normal(
        (n_factors, shape[1])
    )
    X += random.uniform(0.3, 1, shape[1]) * random.standard_normal(shape)
    X[random.random(shape) < missing] = np.nan
    assert FactorAnalysis().fit(X).n_components_ == n_factors


def test_the_likelihood_is_no_worse_than_scikit_learns():
    X = simulated(SIMPLE, 400, np.random.default_rng(1))
    peer = decomposition.FactorAnalysis(2, tol=1e-9, svd_method="lapack", max_iter=10_000).fit(X)
    assert FactorAnalysis(2, method="ml").fit(X).score(X) == pytest.approx(peer.score(X), abs=1e-6)


def test_stand_ins_for_complete_rows_change_nothing(monkeypatch):
    random = np.random.default_rng(2)
    X, weights = simulated(SIMPLE, 300, random), random.random(300)
    X[:40, 0] = np.nan
    quick = FactorAnalysis(2).fit(X, sample_weight=weights)
    monkeypatch.setattr("pauca.tables.encoded.EncodedTable.for_linear_model", lambda table: table)
    plain = FactorAnalysis(2).fit(X, sample_weight=weights)
    assert quick.cost_ == pytest.approx(plain.cost_, abs=1e-3)
    assert_allclose(quick.loadings_, plain.loadings_, atol=1e-3)


@pytest.mark.parametrize("weakest", [1.0, 0.15])
def test_starting_from_a_sample_changes_nothing(monkeypatch, weakest):
    random = np.random.default_rng(3)
    X = random.standard_normal((8000, 3)) * [1, 1, weakest] @ random.standard_normal((3, 12))
    X = np.where(random.random(X.shape) < 0.3, np.nan, X + random.standard_normal(X.shape))
    quick = [FactorAnalysis(size).fit(X) for size in (3, None)]
    monkeypatch.setattr("pauca.factors.search.linear._SAMPLE_ROWS", 10**6)
    for model in quick:
        assert model.cost_ == pytest.approx(clone(model).fit(X).cost_, abs=2)


@pytest.mark.parametrize("seed", range(12))
def test_a_weak_factor_is_not_left_on_a_plateau(seed):
    random = np.random.default_rng(seed)
    X = random.standard_normal((8000, 3)) * [1, 1, 0.2] @ random.standard_normal((3, 10))
    X += random.uniform(0.5, 1.5, 10) * random.standard_normal(X.shape)
    assert FactorAnalysis(3).fit(X).cost_ < FactorAnalysis(3, tol=1e-11).fit(X).cost_ + 0.1


def test_a_gap_is_filled_from_the_rest_of_its_row():
    X = np.outer(np.arange(1, 21), [1, 2, 3]) + 0.01 * np.random.default_rng(0).standard_normal(
        (20, 3)
    )
    X[17, 1] = np.nan
    assert FactorAnalysis().fit(X).impute(X)[17, 1] == pytest.approx(36, abs=0.05)


def test_scores_of_incomplete_rows_follow_the_closed_form():
    model = FactorAnalysis(1, method="ml").fit(with_covariance(1 + np.eye(3), 50))
    rows = [[2, np.nan, np.nan], [2, 2, np.nan]]
    mean, std = model.transform(rows, return_std=True)
    assert_allclose(np.c_[mean, std**2], [[1, 1 / 2], [4 / 3, 1 / 3]], atol=1e-3)
    assert model.impute(rows)[0, 1] == pytest.approx(1, abs=1e-3)


def test_a_factor_that_is_switched_off_claims_no_certainty():
    X = with_covariance(np.eye(4), 30)
    low, high = FactorAnalysis(1).fit(X).loadings_interval(X, n_resamples=3)
    assert_allclose([-low, high], 1, atol=0.01)


def test_categories_are_never_averaged():
    random = np.random.default_rng(0)
    X = np.c_[
        simulated(SIMPLE[:4, :1], 400, random), random.choice([1, 2, 9], 400, p=[0.45, 0.1, 0.45])
    ]
    X[:20, 4] = np.nan
    assert set(FactorAnalysis(columns={4: "categorical"}).fit(X).impute(X)[:20, 4]) <= {1, 9}


def test_overdispersion_is_measured_and_many_trials_weigh_more():
    random = np.random.default_rng(0)
    s, trials = random.standard_normal((1000, 1)), random.integers(20, 200, (1000, 1))
    counts = random.binomial(trials, expit(s + 0.5 * random.standard_normal((1000, 4))))
    frame = pd.DataFrame(np.c_[counts, trials], columns=list("abcdn"))
    model = FactorAnalysis(columns=dict.fromkeys("abcd", Binomial("n"))).fit(frame)
    assert_allclose(model.noise_variance_[:4] - np.pi**2 / 3, 0.25, atol=0.05)
    assert_allclose(model.components_, [[1, 1, 1, 1, 0]], atol=0.08)
    mean, _ = model.transform(
        pd.DataFrame([[1.5] * 4 + [2], [750] * 4 + [1000]], columns=list("abcdn")), True
    )
    assert 0 < mean[0, 0] < 0.7 * mean[1, 0]


@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_intervals_cover_the_true_loadings(kind):
    covered = []
    for seed in range(40 if kind == "binary" else 20):
        random = np.random.default_rng(seed)
        if kind == "continuous":
            truth, X, model = (
                SIMPLE,
                simulated(SIMPLE, 300, random),
                FactorAnalysis(2, rotation="varimax"),
            )
        else:
            slopes = np.array([[0.8], [1.0], [1.2], [1.4], [1.6], [1.1]])
            truth, model = slopes / np.sqrt(slopes**2 + np.pi**2 / 3), FactorAnalysis(1)
            X = random.standard_normal((500, 1)) * slopes.T + random.logistic(
                size=(500, 6)
            ) > np.linspace(-1, 1, 6)
        low, high = (
            model.set_params(random_state=seed, n_jobs=1)
            .fit(X)
            .loadings_interval(X, n_resamples=30)
        )
        truth = matched(truth, model.loadings_)
        covered.append((low < truth) & (truth < high))
    assert 0.85 <= np.mean(covered) <= 0.95


def test_a_report_on_a_long_table_has_the_intervals_that_all_its_rows_give(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 1)) * np.linspace(0.4, 1.2, 6) + random.normal(size=(6000, 6))
    frame = pd.DataFrame(X).add_prefix("x")
    monkeypatch.setattr(study, "_RESAMPLED_ROWS", 600)
    monkeypatch.setattr(study, "_RESAMPLES", 100)
    found = study.study(frame, {}, 1, None, False, 0, 1)
    low, high = found.model.loadings_interval(frame, study.LEVEL)
    assert np.mean((found.loadings[2] - found.loadings[1]) / (high - low)) == pytest.approx(1, 0.12)
