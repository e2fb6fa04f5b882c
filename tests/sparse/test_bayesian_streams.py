import dask.array
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pauca import ICA, BayesianSparseCoding


@pytest.fixture(scope="module")
def fitted():
    random = np.random.RandomState(0)
    codes = random.normal(size=(300, 3)) * (random.rand(300, 3) < 0.3)
    X = codes @ random.normal(size=(3, 6)) + 0.1 * random.normal(size=(300, 6))
    return BayesianSparseCoding(4, tol=1e-2, random_state=0).fit(X), X[:50]


@pytest.fixture(params=["path", "paths", "dask"])
def streamed(request, tmp_path):
    """Return a function that puts rows in a file, in several, or in a Dask array."""

    def store(rows):
        if request.param == "dask":
            return dask.array.from_array(rows, chunks=(20, -1))
        parts = np.array_split(rows, 1 if request.param == "path" else 3)
        paths = [tmp_path / f"{number}.npy" for number in range(len(parts))]
        for path, part in zip(paths, parts, strict=True):
            np.save(path, part)
        return str(paths[0]) if request.param == "path" else paths

    return store


@pytest.mark.parametrize("name", ["transform", "use_probabilities", "score_samples", "score"])
def test_streamed_rows_give_the_results_of_those_in_memory(name, fitted, streamed):
    model, X = fitted
    method = getattr(model, name)
    assert_allclose(np.asarray(method(streamed(X))), method(X), atol=1e-9)


def test_streamed_rows_give_standard_deviations(fitted, streamed):
    model, X = fitted
    results = model.transform(streamed(X), return_std=True)
    for result, expected in zip(results, model.transform(X, return_std=True), strict=True):
        assert_allclose(np.asarray(result), expected, atol=1e-9)


def test_streamed_codes_give_their_rows(fitted, streamed):
    model, X = fitted
    codes = model.transform(X)
    rows = model.inverse_transform(streamed(codes))
    assert_allclose(np.asarray(rows), model.inverse_transform(codes), atol=1e-9)


@pytest.mark.parametrize("estimator", [BayesianSparseCoding, ICA])
def test_fit_says_that_it_needs_rows_in_memory(estimator, fitted, streamed):
    with pytest.raises(ValueError, match=f"{estimator.__name__} is fitted to rows in memory"):
        estimator().fit(streamed(fitted[1]))
