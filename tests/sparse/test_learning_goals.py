"""Learning under every goal, Bayesian sparse coding and ICA, on causes that are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from picard import picard
from references import classic_problem, recovered
from scipy.signal import find_peaks
from sklearn.utils import estimator_checks

import pauca
from pauca import ICA, BayesianSparseCoding, SparseCoding
from pauca.penalties import Cauchy, ElasticNet, Power

SMALL = {"n_rows": 600, "shape": (16, 12), "used": 2}


def with_gaps(X, share):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(
    "goal",
    [
        {},
        {"n_nonzero": 2},
        {"max_error": 0.16},
        {"penalty": Power(0.5)},
        {"penalty": ElasticNet(0.9)},
        {"penalty": Cauchy(0.2)},
    ],
    ids=str,
)
def test_planted_atoms_are_found_and_saved(goal, missing, tmp_path):
    X, atoms, _ = classic_problem(0, **SMALL)
    X = with_gaps(X, missing)
    model = SparseCoding(16, random_state=0, **goal).fit(X)
    assert recovered(atoms, model.components_) >= 15
    model.save(tmp_path / "model.npz")
    loaded = pauca.load(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.transform(X[:20]), model.transform(X[:20]))
    assert loaded.partial_fit(X).score(X) == pytest.approx(model.score(X), rel=0.05)


def test_pursuit_learning_solves_the_classic_problem():
    X, atoms, _ = classic_problem(0)
    assert recovered(atoms, SparseCoding(50, n_nonzero=3, random_state=0).fit(X).components_) >= 48


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_change_no_atom_under_pursuit(unit):
    X = with_gaps(classic_problem(0, **SMALL)[0], 0.1)
    plain, scaled = (
        SparseCoding(16, n_nonzero=2, random_state=0).fit(each) for each in (X, X * unit)
    )
    assert_allclose(scaled.components_, plain.components_, atol=1e-3)


def test_a_dead_atom_is_revived_under_pursuit():
    X = np.tile(np.eye(3), (20, 1)) * np.linspace(1, 2, 60)[:, None]
    model = SparseCoding(n_nonzero=1, dict_init=np.eye(3)[[0, 0, 1]], random_state=0).fit(X)
    assert recovered(np.eye(3), model.components_) == 3


@pytest.mark.parametrize("goal", [{"alpha": 0.1}, {"n_nonzero": 2}])
def test_non_negative_parts_are_found(goal):
    random = np.random.default_rng(0)
    parts = random.random((10, 30)) * (random.random((10, 30)) < 0.3)
    parts /= np.linalg.norm(parts, axis=1, keepdims=True)
    X = (
        (random.random((1000, 10)).argsort() < 2) * random.exponential(size=(1000, 10))
    ) @ parts + 0.02 * random.normal(size=(1000, 30))
    model = SparseCoding(10, positive=True, positive_atoms=True, random_state=0, **goal).fit(X)
    assert model.components_.min() == model.transform(X).min() == 0
    assert recovered(parts, model.components_) == 10


def test_a_gap_adds_nothing_to_the_score():
    model = SparseCoding(n_nonzero=1, dict_init=[[1, 0, 0]], max_iter=1).partial_fit([[1.0, 0, 0]])
    assert model.score([[5, np.nan, 2]]) == pytest.approx(-2)


@pytest.fixture(scope="module", params=[0, 0.15])
def bayesian(request):
    X, atoms, noise = classic_problem(0, **SMALL)
    return BayesianSparseCoding(24, random_state=0).fit(with_gaps(X, request.param)), atoms, noise


def test_the_bayesian_model_learns_its_atoms_noise_and_sparseness(bayesian):
    model, atoms, noise = bayesian
    assert recovered(atoms, model.components_) == 16
    assert model.n_components_ <= 17
    assert model.noise_variance_**0.5 == pytest.approx(noise, rel=0.1)
    assert model.usage_.sum() == pytest.approx(2, rel=0.1)
    assert np.diff(model.cost_history_).max() <= 0


def test_bayesian_codes_have_error_bars_and_need_no_batch(bayesian, tmp_path):
    model, _, noise = bayesian
    random = np.random.default_rng(2)
    used = random.random((500, model.n_components_)) < model.usage_
    truth = used * random.normal(size=used.shape)
    X = truth @ model.components_ + noise * random.normal(size=(500, 12))
    codes, sds = model.transform(X, return_std=True)
    # Exact error bars would give 1. These miss the small codes that pass for noise.
    assert 1 < np.median(abs(codes - truth)[used] / sds[used]) / 0.674 < 1.4
    assert np.mean((model.use_probabilities(X) > 0.5) == used) > 0.97
    model.save(tmp_path / "model.npz")
    assert_allclose(pauca.load(tmp_path / "model.npz").transform(X[7:8]), codes[7:8], atol=1e-8)


def test_compare_prefers_sparse_coding_on_sparse_causes():
    found = pauca.compare(
        classic_problem(0, **SMALL)[0], [pauca.FactorAnalysis(), BayesianSparseCoding(24)]
    )
    assert list(found["model"]) == ["BayesianSparseCoding", "FactorAnalysis"]
    assert found["cost"][0] < found["cost"][1] - 600


def test_compare_includes_it_by_default():
    assert "BayesianSparseCoding" in list(
        pauca.compare(classic_problem(0, 60, (4, 3), 1)[0])["model"]
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@estimator_checks.parametrize_with_checks(
    [BayesianSparseCoding(3, tol=1e-2), ICA(max_iter=30), SparseCoding(3, n_nonzero=2)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_ica_separates_heavy_and_light_tails_in_any_units(tmp_path):
    random = np.random.default_rng(0)
    sources = np.c_[random.laplace(size=(5000, 3)), np.sin(np.arange(5000))]
    X = (sources @ random.normal(size=(4, 5)) + 3) * [1e-8, 1, 1e8, 1, 1]
    model = ICA(random_state=0).fit(X)
    model.save(tmp_path / "ica.npz")
    found = pauca.load(tmp_path / "ica.npz").transform(X)
    assert abs(np.corrcoef(sources.T, found.T)[:4, 4:]).max(axis=1).min() > 0.995
    assert_allclose(found.std(axis=0), np.ones(4))
    assert_allclose((found @ model.mixing_.T + model.mean_ - X) / X.std(axis=0), 0, atol=1e-6)
    with pytest.raises(ValueError, match="span 4 dimensions"):
        ICA(5).fit(X)


@pytest.mark.parametrize("extended", [True, False])
def test_ica_reaches_the_optimum_that_picard_finds(extended):
    random = np.random.default_rng(0)
    last = random.random(3000) if extended else random.standard_t(5, 3000)
    X = np.c_[random.laplace(size=(3000, 3)), last] @ random.normal(size=(4, 4))
    theirs = picard(X.T, ortho=False, extended=extended, random_state=0)[2]
    ours = ICA(extended=extended, random_state=0).fit_transform(X)
    assert_allclose(abs(np.corrcoef(ours.T, theirs)[:4, 4:]).max(axis=1), 1, atol=1e-9)


def test_the_foetal_heartbeat_is_a_source_of_its_own(shared_data):
    leads = np.array((shared_data / "signals/foetal_ecg.dat").read_text().split(), float)
    sources = ICA(random_state=0).fit_transform(leads.reshape(-1, 9)[:, 1:])
    beats = [find_peaks(each, 0.45 * each.max(), distance=60)[0] for each in sources.T]
    steady = [len(each) for each in beats if len(each) > 9 and np.diff(each).std() < 15]
    assert {14, 22} <= set(steady)  # the mother's and the child's, in ten seconds


def test_an_offset_hides_no_atom_and_few_rows_do_no_harm():
    X, atoms, noise = classic_problem(0, **SMALL)
    model = BayesianSparseCoding(24, random_state=0).fit(X + 100)
    assert recovered(atoms, model.components_) == 16
    assert np.std(model.inverse_transform(model.transform(X + 100)) - 100 - X) < 1.1 * noise
    assert np.isfinite(BayesianSparseCoding(10, random_state=0).fit(X[:5, :6]).cost_)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X: SparseCoding(penalty=ElasticNet()).fit(100 * X), "nearly quadratic"),
        (lambda X: SparseCoding(penalty=Cauchy()).fit(1e6 * X), "nearly flat"),
        (lambda X: SparseCoding().fit(np.nan * X), "nothing but gaps"),
        (lambda X: ICA().fit(0 * X), "No column varies"),
        (lambda X: pauca.compare(X, [ICA()]), "no evidence"),
    ],
)
def test_what_cannot_work_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(classic_problem(0, **SMALL)[0])
