"""The mixture kernels against SciPy's densities and textbook conditioning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from pauca.imputation.coordinates import CoordinateMap
from pauca.imputation.mixtures import StudentMixture
from pauca.tables.cells import read_cells
from pauca.tables.types.continuous import Continuous

SIZE, CLUSTERS, FREEDOM = 13, 11, 15.0


@pytest.fixture(scope="module")
def problem():
    random = np.random.default_rng(0)
    roots = random.normal(size=(CLUSTERS, SIZE, 4 * SIZE)) / np.sqrt(4 * SIZE)
    parts = (
        random.random(CLUSTERS) + 1,
        0.2 * random.normal(size=(CLUSTERS, SIZE)),
        roots @ roots.mT,
    )
    X = random.normal(size=(30, SIZE))
    X[random.random(X.shape) < np.linspace(0, 0.9, 30)[:, None]] = np.nan
    X[-1, 0] = 1
    cells = read_cells(X)
    coordinate_map = CoordinateMap.learn(cells, [Continuous(at, at) for at in range(SIZE)], False)
    return (
        StudentMixture.from_moments(*parts, np.ones((CLUSTERS, 0)), FREEDOM),
        parts,
        coordinate_map,
        coordinate_map.encode(cells),
    )


def conditioned(x, sizes, means, covs):
    """Each cluster's probability, mean and covariance, and how far a remote row widens that."""
    seen, logs, centres, covariances, scales = ~np.isnan(x), [], [], [], []
    for mean, cov in zip(means, covs, strict=True):
        known, error = cov[np.ix_(seen, seen)], x[seen] - mean[seen]
        logs.append(
            stats.multivariate_t.logpdf(error, shape=known, df=FREEDOM) if seen.any() else 0
        )
        slopes = np.linalg.solve(known, cov[seen]).T
        centres.append(mean + slopes @ error)
        covariances.append(cov - slopes @ cov[seen])
        scales.append((FREEDOM + error @ np.linalg.solve(known, error)) / (FREEDOM + seen.sum()))
    responsibilities = softmax(np.log(sizes) + logs)
    return np.where(responsibilities > 3e-3, responsibilities, 0), *map(
        np.array, (centres, covariances, scales)
    )


def test_predictions(problem):
    model, parts, coordinate_map, rows = problem
    predicted = model.predict(rows, coordinate_map).reshape(-1, SIZE, 2)
    for x, found in zip(rows.values, predicted, strict=True):
        responsibilities, centres, covariances, scales = conditioned(x, *parts)
        squares = centres**2 + scales[:, None] * covariances.diagonal(0, 1, 2)
        expected = (
            np.transpose([responsibilities @ centres, responsibilities @ squares])
            / responsibilities.sum()
        )
        assert_allclose(found[np.isnan(x)], expected[np.isnan(x)], atol=1e-10)


def test_sums(problem):
    model, parts, _, rows = problem
    weights, expected = np.linspace(0.5, 2, 30), np.zeros((CLUSTERS, SIZE + 1, SIZE + 1))
    for x, weight in zip(rows.values, weights, strict=True):
        responsibilities, centres, covariances, _ = conditioned(x, *parts)
        centres = np.c_[centres, np.ones(CLUSTERS)]
        squares = centres[:, :, None] * centres[:, None] + np.pad(
            covariances, [(0, 0), (0, 1), (0, 1)]
        )
        expected += weight * responsibilities[:, None, None] * squares
    assert_allclose(model.e_step(rows, weights)[0], expected, atol=1e-10)


def test_draws_have_the_joint_moments(problem):
    model, parts, coordinate_map, rows = problem
    random, x = np.random.default_rng(1), rows.values[12]
    variates = np.stack(
        [random.random((40_000, SIZE + 1)), random.normal(size=(40_000, SIZE + 1))], -1
    )
    drawn = model.draw(rows.rows(np.full(40_000, 12)), coordinate_map, variates, None)[
        :, np.isnan(x)
    ]
    responsibilities, centres, covariances, scales = conditioned(x, *parts)
    squares = centres[:, :, None] * centres[:, None] + scales[:, None, None] * covariances
    expected = np.tensordot(responsibilities, squares, 1)[np.ix_(np.isnan(x), np.isnan(x))]
    assert drawn.shape[1] > 2
    assert_allclose(drawn.T @ drawn / len(drawn), expected, atol=0.03)
