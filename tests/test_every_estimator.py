"""What holds for all estimators alike."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from estimators import CASES
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone

import pauca
from pauca.saving.model import Savable

# These fit to a tolerance from random starts, so other orders and units change their course.
SEARCHERS = ("HNFA", "Imputer", "BayesianSparseCoding", "SparseCoding", "ErrorCorrecting")


@pytest.fixture(scope="module", params=CASES)
def case(request):
    model, X = CASES[request.param]
    model = clone(model).fit(X)
    return model, X, model.transform(X)


def rebuilt(model, X, columns=slice(None)):
    """What the model makes of the rows, which does not depend on its factors' order or signs."""
    hidden = np.where(np.indices(X.shape).sum(axis=0) % X.shape[1], X, np.nan)[:, columns]
    if hasattr(model, "impute"):
        return model.impute(hidden)
    if isinstance(model, pauca.Imputer):
        return model.transform(hidden)
    return model.inverse_transform(model.transform(X[:, columns]))


def test_every_savable_estimator_has_a_case():
    def leaves(kind):
        return {leaf for each in kind.__subclasses__() for leaf in leaves(each)} or {kind.__name__}

    assert leaves(Savable) == set(CASES)


def test_a_row_is_alike_alone_and_in_any_order(case):
    model, X, results = case
    order = np.random.default_rng(0).permutation(len(X))
    assert_allclose(model.transform(X[order]), results[order], atol=1e-6)
    assert_allclose(model.transform(X[7:8]), results[7:8], atol=1e-6)


def test_saving_and_pickling_change_nothing(case, tmp_path):
    model, X, results = case
    model.save(tmp_path / "model.npz")
    for copy in pauca.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.transform(X), results)


def test_the_number_of_threads_changes_nothing(case):
    model, X, results = case
    again = clone(model).set_params(**({"n_jobs": 3} if "n_jobs" in model.get_params() else {}))
    assert_allclose(again.fit(X).transform(X), results, atol=1e-9)


def test_threads_may_share_a_model(case):
    model, X, results = case
    with ThreadPoolExecutor(4) as pool:
        for each in pool.map(model.transform, [X] * 8):
            assert_allclose(each, results, atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_model_works_after_a_fork(case):
    model, X, results = case
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_allclose(pool.apply_async(model.transform, [X]).get(60), results, atol=1e-9)


@pytest.mark.parametrize("change", ["rows", "columns", "units"])
def test_a_fit_does_not_depend_on_order_or_units(case, change):
    model, X, _ = case
    name, random = type(model).__name__, np.random.default_rng(1)
    if name == "AntiHebbian":
        pytest.skip("its rule takes bits in turn, and rebuilds nothing")
    rows = random.permutation(len(X)) if change == "rows" else slice(None)
    columns = np.arange(X.shape[1])[:: -1 if change == "columns" else 1]
    unit = 1e-6 if change == "units" else 1
    other = clone(model).fit(unit * X[rows][:, columns])
    expected, found = rebuilt(model, X)[:, columns], rebuilt(other, unit * X, columns) / unit
    if name in SEARCHERS and change != "units":
        errors = [np.nanstd(each - X[:, columns]) for each in (found, expected)]
        assert errors[0] == pytest.approx(errors[1], abs=0.05 * np.nanstd(X))
    else:
        assert_allclose(found, expected, atol=0.02 * np.nanstd(X))
