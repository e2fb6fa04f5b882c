"""Pursuit, the other penalties and missing entries, against plain and slow references."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import relative_gap
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet as ScikitElasticNet

from pauca import encode
from pauca.penalties import L1, Cauchy, ElasticNet, Penalty, Power


class Log(Penalty):
    """A user's own, which is concave."""

    def value(self, x):
        return np.log1p(abs(x))

    def derivative(self, x):
        return 1 / (1 + x)


class Cubic(Penalty):
    """A user's own, which is convex with a corner."""

    def value(self, x):
        return abs(x) + abs(x) ** 3

    def derivative(self, x):
        return 1 + 3 * x**2


PENALTIES = [L1(), ElasticNet(0.7), Power(0.5), Power(0.9), Cauchy(0.3), Log(), Cubic()]
GOALS = [{"n_nonzero": 4}, {"max_error": 1.5}, *({"alpha": 0.5, "penalty": p} for p in PENALTIES)]
every_goal = pytest.mark.parametrize(
    "goal", GOALS, ids=lambda goal: str(list(goal.values())[-1])[:20]
)


def problem(n_rows=30, n_atoms=40, n_features=12, missing=0.0, seed=0):
    random = np.random.default_rng(seed)
    D = random.normal(size=(n_atoms, n_features)) * random.uniform(0.1, 0.6, (n_atoms, 1))
    X = random.normal(size=(n_rows, n_features))
    return np.where(random.random(X.shape) < missing, np.nan, X), D


def plain_pursuit(x, D, steps):
    """Try every atom at every step."""
    seen, chosen, code = ~np.isnan(x), [], np.zeros(len(D))

    def fit(atoms):
        return np.linalg.lstsq(D[np.ix_(atoms, seen)].T, x[seen])[0]

    def error(atoms):
        return np.linalg.norm(x[seen] - fit(atoms) @ D[np.ix_(atoms, seen)])

    for _ in range(steps):
        chosen.append(min(range(len(D)), key=lambda atom: error([*chosen, atom])))
    code[chosen] = fit(chosen)
    return code


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("n_atoms", [10, 70])
def test_pursuit_takes_the_atom_that_lowers_the_error_most(n_atoms, missing):
    X, D = problem(8, n_atoms, 20, missing)
    expected = [plain_pursuit(x, D, 6) for x in X]
    assert_allclose(encode(X, D, n_nonzero=6), expected, atol=1e-11)
    assert_allclose(encode(X[:1], D, n_nonzero=6), expected[:1], atol=1e-11)  # with no Gram matrix
    assert_allclose(encode(np.float32(X), D, n_nonzero=6), expected, atol=1e-4)


@pytest.mark.parametrize("limit", [2.0, 0.3, 1e-9])
def test_pursuit_stops_as_soon_as_the_error_is_small_enough(limit):
    X, D = problem(missing=0.1)
    for x, code in zip(X, encode(X, D, max_error=limit), strict=True):
        used = np.count_nonzero(code)
        assert np.nansum((x - code @ D) ** 2) <= limit**2
        fewer = encode([x], D, n_nonzero=used - 1)[0] if used > 1 else 0 * code
        assert used == 0 or np.nansum((x - fewer @ D) ** 2) > limit**2


def test_pursuit_known_answers():
    assert_allclose(encode([[1, 0.2]], [[1, 0], [0, 10]], n_nonzero=1), [[1, 0]])
    assert_allclose(encode([[3, 0.4, 0.3]], np.eye(3), max_error=0.35), [[3, 0.4, 0]])
    assert_allclose(encode([[3e-9, 4e-9]], np.eye(2), n_nonzero=2), [[3e-9, 4e-9]])
    assert_allclose(encode([[3, 4]], np.eye(2), n_nonzero=5), [[3, 4]])
    assert_allclose(encode([[1, 1e-10, 0]], np.eye(3), n_nonzero=3), [[1, 1e-10, 0]])


def test_pursuit_stops_at_an_exact_fit_and_sees_past_a_huge_offset():
    _, D = problem(n_features=30)
    truth = np.zeros((1, 40))
    truth[0, [3, 17, 25]] = 1e9, 1, -2
    found = encode(truth @ D, D, n_nonzero=10)
    assert_allclose(found, truth, atol=1e-5)
    assert np.count_nonzero(found) == 3


def test_an_error_of_zero_is_met_up_to_rounding():
    X, D = problem(200, 12, 6)
    assert_allclose(encode(X, D, max_error=0) @ D, X, atol=1e-11)


def test_a_large_signal_is_not_lost_in_a_narrow_dip_at_zero():
    assert_allclose(
        encode([[10, 0.5]], np.eye(2), alpha=0.5, penalty=Cauchy(0.05)), [[9.9, 0]], atol=0.01
    )


def test_pursuit_tells_nearly_equal_atoms_apart():
    D = np.array([[1, 0, 0], [1, 1e-5, 0]])
    assert_allclose(encode([[1, 1, 0]], D, max_error=1e-6) @ D, [[1, 1, 0]], atol=1e-6)
    with pytest.warns(ConvergenceWarning, match="1 of 1 rows did not get within max_error"):
        assert_allclose(encode([[1, 0, 1]], D, max_error=0.5) @ D, [[1, 0, 0]], atol=1e-9)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_positive_pursuit_ends_at_non_negative_least_squares(missing):
    X, D = problem(40, 15, 20, missing)
    D += 0.3  # alike atoms make weights turn negative on the way
    expected = [nnls(D[:, x == x].T, x[x == x] + 1)[0] for x in X]
    assert_allclose(encode(X + 1, D, n_nonzero=15, positive=True), expected, atol=1e-9)
    few = encode(X + 1, D, n_nonzero=3, positive=True)
    assert (few.min(), np.count_nonzero(few, axis=1).max()) == (0, 3)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("alpha", [0.5, 1e-3])
def test_the_masked_lasso_is_the_lasso_on_the_known_entries(alpha, positive):
    X, D = problem(missing=0.5)
    for x, code in zip(X, encode(X, D, alpha=alpha, positive=positive), strict=True):
        seen = ~np.isnan(x)
        assert relative_gap(x[None, seen], D[:, seen], code[None], alpha, positive)[0] < 1e-8


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("ratio", [0.05, 0.7])
def test_the_elastic_net_is_scikit_learns(ratio, positive):
    X, D = problem(6)
    X[3:, :4] = np.nan
    for x, code in zip(
        X, encode(X, D, alpha=0.3, penalty=ElasticNet(ratio), positive=positive), strict=True
    ):
        seen = ~np.isnan(x)
        options = {"fit_intercept": False, "positive": positive, "tol": 1e-13, "max_iter": 10**6}
        peer = ScikitElasticNet(0.3 / seen.sum(), l1_ratio=ratio, **options)
        assert_allclose(code, peer.fit(D[:, seen].T, x[seen]).coef_, atol=1e-8)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("penalty", PENALTIES, ids=lambda each: type(each).__name__)
def test_codes_are_stationary(penalty, positive):
    X, D = problem(missing=0.1)
    codes = encode(X, D, alpha=0.4, penalty=penalty, positive=positive)
    pulls, slopes = np.nan_to_num(X - codes @ D) @ D.T, 0.4 * penalty.derivative(abs(codes))
    used = codes != 0
    assert used.any(axis=1).mean() > 0.9
    assert_allclose(pulls[used], slopes[used] * np.sign(codes[used]), atol=2e-6)
    assert ((pulls if positive else abs(pulls))[~used] <= slopes[~used] + 1e-6).all()
    assert not positive or codes.min() == 0


@pytest.mark.parametrize("penalty", PENALTIES, ids=lambda each: type(each).__name__)
def test_one_atom_at_a_time_gives_the_best_of_all_values(penalty):
    targets, grid = np.linspace(-2, 2, 41) + 0.013, np.linspace(-2.1, 2.1, 420_001)[:, None]
    alpha = 0.1 if isinstance(penalty, Cauchy) else 0.4  # with more, it has two minima
    best = grid[((grid - targets) ** 2 / 2 + alpha * penalty.value(grid)).argmin(axis=0), 0]
    assert_allclose(penalty.prox(targets, alpha), best, atol=2e-5)
    assert_allclose(encode([targets], np.eye(41), alpha=alpha, penalty=penalty)[0], best, atol=2e-5)
    sizes = abs(targets)
    rise = (penalty.value(sizes + 1e-7) - penalty.value(sizes - 1e-7)) / 2e-7
    assert_allclose(penalty.derivative(sizes), rise, rtol=1e-5)


@every_goal
def test_rows_are_independent_and_an_empty_one_gets_zeros(goal):
    X, D = problem(missing=0.1)
    X[0], X[1] = np.nan, 0
    codes = encode(X, D, **goal)
    assert not codes[:2].any()
    assert_allclose(encode(X[7:8], D, **goal), codes[7:8], atol=1e-5)
    assert_array_equal(encode(X, D, **goal, sparse_output=True, n_jobs=3).toarray(), codes)


@every_goal
def test_repeated_and_zero_atoms_cost_nothing(goal):
    X, D = problem()

    def objectives(atoms):
        codes = encode(X, atoms, **goal)
        costs = 0.5 * goal["penalty"].value(codes).sum(axis=1) if "alpha" in goal else 0
        return ((X - codes @ atoms) ** 2).sum(axis=1) / 2 + costs

    assert objectives(np.r_[D, D, 0 * D[:1]]).mean() <= 1.01 * objectives(D).mean()


@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize(
    "goal",
    [
        lambda unit: {"n_nonzero": 4},
        lambda unit: {"max_error": 1.5 * unit},
        lambda unit: {"alpha": 0.5 * unit**1.5, "penalty": Power(0.5)},
        lambda unit: {"alpha": 0.2 * unit**2, "penalty": Cauchy(0.5 * unit)},
    ],
)
def test_units_change_nothing(goal, unit):
    X, D = problem(missing=0.1)
    assert_allclose(encode(X * unit, D, **goal(unit)) / unit, encode(X, D, **goal(1)), atol=1e-5)


@pytest.mark.parametrize("goal", [{"n_nonzero": 1}, {"max_error": 0.1}, {"alpha": 0}])
def test_a_gap_is_not_a_zero(goal):
    assert_allclose(encode([[3, np.nan]], [[0.6, 0.8]], **goal), [[5]])
    assert_allclose(encode(pd.DataFrame([[3, None]], dtype="Float64"), [[0.6, 0.8]], **goal), [[5]])
    assert_allclose(encode(np.ma.masked_equal([[3, 9]], 9), [[0.6, 0.8]], **goal), [[5]])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give alpha, n_nonzero or max_error"),
        ({"alpha": 1, "n_nonzero": 2}, "alpha and n_nonzero .* drop the other"),
        ({"max_error": 1, "penalty": Power()}, "drop penalty"),
        ({"alpha": 1, "penalty": "l2"}, "penalty must be"),
        ({"n_nonzero": 0}, "at least 1"),
        ({"n_nonzero": 2.5}, "whole number"),
        ({"max_error": -1}, "at least 0"),
    ],
)
def test_options_that_make_no_sense_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        encode(*problem(), **options)
