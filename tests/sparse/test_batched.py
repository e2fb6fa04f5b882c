"""The array-API coder and learner, on a device that NumPy cannot read, against the kernels."""

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import objective, planted, recovered, relative_gap

import pauca
from pauca._core.devices import on_host
from pauca.penalties import ElasticNet, Power

ELSEWHERE = array_api_strict.Device("device1")


@pytest.fixture(params=["strict", "torch"])
def put(request, monkeypatch):
    if request.param == "strict":
        return lambda values: array_api_strict.asarray(values, device=ELSEWHERE)
    torch = pytest.importorskip("torch")
    monkeypatch.setattr("pauca._core.devices.Device.shares_memory", False)
    return lambda values: torch.asarray(
        values, device="cuda" if torch.cuda.is_available() else "cpu"
    )


def problem(seed, missing=0.0):
    X, D = planted(seed, 120, noise=0.1)
    random = np.random.default_rng(seed)
    X[0], D[3] = 0, 0
    return np.where(random.random(X.shape) < missing, np.nan, X), D * random.uniform(
        0.5, 2, (32, 1)
    )


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0.1},
        {"alpha": 0.003},
        {"alpha": 0.1, "positive": True},
        {"alpha": 0.1, "penalty": ElasticNet(0.3)},
        {"alpha": 1e3},
        {"n_nonzero": 5},
        {"max_error": 0.3},
    ],
    ids=str,
)
def test_codes_equal_the_kernels_and_stay_on_the_device(put, options, missing):
    X, D = problem(0, missing)
    codes = pauca.encode(put(X), put(D), **options)
    assert codes.device == put(X).device
    assert_allclose(on_host(codes), pauca.encode(X, D, **options), atol=1e-6)


def test_positive_pursuit_does_as_well_as_the_kernel(put):
    X, D = problem(1)
    ours = pauca.encode(put(X), D, n_nonzero=9, positive=True, sparse_output=True).toarray()
    theirs = pauca.encode(X, D, n_nonzero=9, positive=True)
    assert ours.min() == 0
    assert objective(X, D, ours, 0).mean() < 1.01 * objective(X, D, theirs, 0).mean()


@pytest.mark.parametrize(("dtype", "gap"), [(np.float64, 1e-8), (np.float32, 1e-3)])
def test_the_lasso_is_solved_on_repeated_and_coherent_atoms_in_any_units(put, dtype, gap):
    X, D = planted(2, 100)
    D = np.vstack([D + 0.5, D[:8] + 0.5, -D[:4] - 0.5]).astype(dtype)
    codes = on_host(pauca.encode(put(1e-20 * X.astype(dtype)), D, alpha=5e-22))
    assert codes.dtype == dtype
    assert relative_gap(X, D, 1e20 * codes.astype(float), 0.05).max() < gap


@pytest.mark.parametrize("options", [{"alpha": 0.2}, {"n_nonzero": 2}], ids=str)
def test_learning_on_a_device_finds_the_atoms(put, options, tmp_path):
    X, atoms = planted(3, 1500, 12, 16, 2)
    X[::9, 0] = np.nan
    model = pauca.SparseCoding(16, tol=0.05, random_state=0, **options).fit(put(X))
    assert model.components_.device == put(X).device
    assert recovered(atoms, on_host(model.components_)) == 16
    rebuilt = model.inverse_transform(model.partial_fit(put(X)).transform(put(X)))
    assert np.nanstd(on_host(rebuilt) - X) < 0.3 * np.nanstd(X)
    model.save(tmp_path / "model.npz")
    assert pauca.load(tmp_path / "model.npz").score(X) == pytest.approx(model.score(put(X)))


def test_a_dictionary_too_large_for_a_gram_matrix_needs_none(monkeypatch):
    X, atoms = planted(4, 3000)
    exact = pauca.encode(X[:99], atoms, alpha=0.05)
    for module in "coding", "learning.learner":
        monkeypatch.setattr(f"pauca.sparse.{module}.MAX_GRAM_ATOMS", 16)
    monkeypatch.setattr("pauca.sparse.coding._CACHED_CELLS", 0)
    assert_allclose(pauca.encode(X[:99], atoms, alpha=0.05), exact, atol=1e-8)
    model = pauca.SparseCoding(32, n_nonzero=3, tol=0.02, random_state=0).fit(X)
    assert model._learner_state.sums is None
    assert recovered(atoms, model.components_) >= 31


def test_what_a_device_cannot_do_is_named(put):
    X, D = problem(5)
    with pytest.raises(ValueError, match=r"Power.* only for NumPy"):
        pauca.encode(put(X), D, alpha=0.1, penalty=Power())
    X[7, 2] = np.inf
    with pytest.raises(ValueError, match=r"X\[7, 2\] is infinite"):
        pauca.encode(put(X), D, alpha=0.1)
    with pytest.raises(ValueError, match="device='abacus' needs PyTorch and that device"):
        pauca.SparseCoding(device="abacus").fit(D)
