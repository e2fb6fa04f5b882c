"""The mixture kernels against SciPy's densities and textbook conditioning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from pauca.imputation.clusters import _packed
from pauca.imputation.coding import Coding
from pauca.tables.cells import read_cells
from pauca.tables.columns import Column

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
    coding = Coding.learn(cells, [Column(at, "continuous") for at in range(SIZE)], False)
    return _packed(*parts, np.ones((CLUSTERS, 0)), FREEDOM), parts, coding, coding.encode(cells)


def conditioned(x, rows, means, covs):
    """Each cluster's probability, mean and covariance, and how far a remote row widens that."""
    seen, logs, centres, spreads, scales = ~np.isnan(x), [], [], [], []
    for mean, cov in zip(means, covs, strict=True):
        known, error = cov[np.ix_(seen, seen)], x[seen] - mean[seen]
        logs.append(
            stats.multivariate_t.logpdf(error, shape=known, df=FREEDOM) if seen.any() else 0
        )
        slopes = np.linalg.solve(known, cov[seen]).T
        centres.append(mean + slopes @ error)
        spreads.append(cov - slopes @ cov[seen])
        scales.append((FREEDOM + error @ np.linalg.solve(known, error)) / (FREEDOM + seen.sum()))
    chances = softmax(np.log(rows) + logs)
    return np.where(chances > 3e-3, chances, 0), *map(np.array, (centres, spreads, scales))


def test_predictions(problem):
    model, parts, coding, coded = problem
    predicted = model.predict(coded, coding).reshape(-1, SIZE, 2)
    for x, found in zip(coded.values, predicted, strict=True):
        chances, centres, spreads, scales = conditioned(x, *parts)
        squares = centres**2 + scales[:, None] * spreads.diagonal(0, 1, 2)
        expected = np.transpose([chances @ centres, chances @ squares]) / chances.sum()
        assert_allclose(found[np.isnan(x)], expected[np.isnan(x)], atol=1e-10)


def test_sums(problem):
    model, parts, _, coded = problem
    weights, expected = np.linspace(0.5, 2, 30), np.zeros((CLUSTERS, SIZE + 1, SIZE + 1))
    for x, weight in zip(coded.values, weights, strict=True):
        chances, centres, spreads, _ = conditioned(x, *parts)
        centres = np.c_[centres, np.ones(CLUSTERS)]
        squares = centres[:, :, None] * centres[:, None] + np.pad(spreads, [(0, 0), (0, 1), (0, 1)])
        expected += weight * chances[:, None, None] * squares
    assert_allclose(model.add_up(coded, weights)[0], expected, atol=1e-10)


def test_draws_have_the_joint_moments(problem):
    model, parts, coding, coded = problem
    random, x = np.random.default_rng(1), coded.values[12]
    luck = np.stack([random.random((40_000, SIZE + 1)), random.normal(size=(40_000, SIZE + 1))], -1)
    drawn = model.draw(coded.rows(np.full(40_000, 12)), coding, luck, None)[:, np.isnan(x)]
    chances, centres, spreads, scales = conditioned(x, *parts)
    squares = centres[:, :, None] * centres[:, None] + scales[:, None, None] * spreads
    expected = np.tensordot(chances, squares, 1)[np.ix_(np.isnan(x), np.isnan(x))]
    assert drawn.shape[1] > 2
    assert_allclose(drawn.T @ drawn / len(drawn), expected, atol=0.03)
