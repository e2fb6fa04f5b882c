import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from references import peak_memory, poisson_neurons
from scipy import stats

from pauca import measures, penalties

KNOWN = {  # for (0, 0, 1, 3), and for a long exponential sample
    "activity_ratio": (0.5, 1),
    "kurtosis": (-1, 6),
    "coefficient_of_variation": (1.2247, 1),
    "treves_rolls": (0.4, 0.5),
    "vinje_gallant": (0.8, 0.5),
    "hoyer": (0.7351, 0.2929),
    "gini": (0.625, 0.5),
}
every_measure = pytest.mark.parametrize("name", KNOWN)


def by_formula(name, x):
    x = x[~np.isnan(x)]
    n, ratio = len(x), x.mean() ** 2 / np.mean(x**2)
    return {
        "activity_ratio": np.mean(x > 0),
        "kurtosis": stats.kurtosis(x),
        "coefficient_of_variation": stats.variation(x),
        "treves_rolls": ratio,
        "vinje_gallant": (1 - ratio) / (1 - 1 / n),
        "hoyer": (n**0.5 - x.sum() / np.linalg.norm(x)) / (n**0.5 - 1),
        "gini": abs(x - x[:, None]).mean() / (2 * x.mean()),
    }[name]


def rates(shape=(40, 23)):
    random = np.random.default_rng(0)
    X = random.exponential(size=shape) * (random.random(shape) < 0.6)
    return np.where(random.random(shape) < 0.1, np.nan, X)


@every_measure
def test_known_answers(name):
    measure, sample = getattr(measures, name), np.random.default_rng(0).exponential(size=2_000_000)
    assert measure([0, 0, 1, 3]) == pytest.approx(KNOWN[name][0], abs=5e-5)
    assert measure(sample) == pytest.approx(KNOWN[name][1], rel=0.02)


@pytest.mark.parametrize("axis", [0, 1])
@every_measure
def test_every_container_layout_and_unit_gives_the_formula(name, axis, monkeypatch):
    monkeypatch.setattr("pauca.measures.vectors._BLOCK_CELLS", 100)
    X, measure = rates(), getattr(measures, name)
    expected = np.apply_along_axis(lambda x: by_formula(name, x), axis, X)
    forms = (
        np.asfortranarray,
        scipy.sparse.csr_array,
        scipy.sparse.coo_matrix,
        pd.DataFrame,
        pl.DataFrame,
    )
    for given in X, X * 1e-200, X * 1e200, np.ma.masked_invalid(X), *(form(X) for form in forms):
        assert_allclose(measure(given, axis), expected, rtol=1e-11)
    assert_allclose(measure(np.array([X, X]), axis + 1), [expected] * 2)
    assert_allclose(measures.table(X, axis)[name], expected)


def test_binary_vectors_and_short_exponential_samples():
    x = np.arange(100) < 20
    assert_allclose([measures.treves_rolls(x), measures.gini(x)], [0.2, 0.8])
    assert measures.kurtosis(x) == pytest.approx(1 / 0.16 - 6)
    ratios = measures.treves_rolls(np.random.default_rng(0).exponential(size=(100_000, 10)))
    assert_allclose([ratios.mean(), np.mean(1 / ratios)], [0.576, 20 / 11], rtol=3e-3)


def test_a_large_offset_costs_no_digits():
    x = np.random.default_rng(0).laplace(size=(1000, 2))
    assert_allclose(measures.kurtosis(x + 1e8, 0), stats.kurtosis(x), rtol=1e-6)
    assert np.isnan(measures.kurtosis([0.1] * 7))


@pytest.mark.parametrize(("rule", "value"), [("clip", 1), ("absolute", 2 / 3), ("shift", 4 / 9)])
def test_negative_rates_are_refused_or_ruled_on(rule, value):
    x = np.array([2.0, -2, 0, 0])
    with pytest.raises(ValueError, match=r"1 negative value.*negative='clip'"):
        measures.vinje_gallant(x)
    assert measures.vinje_gallant(x, negative=rule) == pytest.approx(value)
    assert_array_equal(x, [2, -2, 0, 0])


def test_silent_units_are_left_out_and_counted():
    X = np.transpose([[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 1, 1]])
    for name in "vinje_gallant", "hoyer":
        assert_allclose(getattr(measures, name)(X, 0), [np.nan, 1, 0], atol=1e-15)
        assert measures.summary(X).loc[name, ["lifetime", "lifetime_left_out"]].tolist() == [0.5, 1]
    assert measures.summary(X - [0, 0, 2]).loc["treves_rolls", "population_left_out"] == 4


def test_nothing_is_copied_or_made_dense():
    X = np.random.default_rng(0).random((20_000, 200), np.float32)
    measures.summary(X[:9])
    assert peak_memory(lambda: measures.summary(X, gini=False))[1] < X.nbytes / 2
    huge = scipy.sparse.eye_array(100_000, format="csr")
    assert measures.summary(huge).loc["vinje_gallant", "lifetime"] == pytest.approx(1)


def test_penalties():
    x, cauchy = [[0, -4, 1, np.nan]], penalties.Cauchy(0.5)
    for given in x, scipy.sparse.csr_array(x):
        assert_allclose(measures.penalty(given), [5 / 3])
        assert_allclose(measures.penalty(given, penalty=penalties.Power()), [1])
    a, b = np.random.default_rng(0).exponential(size=(2, 1000))
    sublinear = cauchy.value(a + b) <= cauchy.value(a) + cauchy.value(b)
    assert_array_equal(sublinear, a * b >= 2 * 0.5**2)


def test_the_exponential_fit():
    X = np.random.default_rng(0).exponential(2, (400, 60))
    rate, distance, p_value = measures.exponential_fit(X)
    assert rate[0] == pytest.approx(1 / X[0].mean())
    assert distance[0] == pytest.approx(
        stats.kstest(X[0], stats.expon(0, X[0].mean()).cdf).statistic
    )
    assert np.mean(p_value < 0.1) == pytest.approx(0.1, abs=0.04)
    assert measures.exponential_fit(X[0] + 3).p_value < 0.01
    assert_allclose(
        measures.exponential_fit(scipy.sparse.csr_array(rates())), measures.exponential_fit(rates())
    )


def test_bits_per_spike():
    geometric = np.repeat(
        range(6), np.round(1e6 * stats.geom(1 / 1.1, -1).pmf(range(6))).astype(int)
    )
    assert_allclose(measures.bits_per_spike(geometric), [4.834, 1], atol=2e-3)
    binary = scipy.sparse.csr_array([np.arange(10) < 1])
    assert measures.bits_per_spike(binary).bits_per_spike == pytest.approx([4.690], abs=5e-4)


def test_a_turned_code_is_as_sparse_at_its_best():
    X = np.random.default_rng(0).laplace(size=(100_000, 2)) @ [[1, 1], [1, -1]]
    best, as_given, turn = measures.intrinsic_sparseness(X)
    assert_allclose([best, as_given], [3, 1.5], atol=0.2)
    assert stats.kurtosis(X @ turn).mean() == pytest.approx(best)


def test_trials_are_averaged_and_not_taken_for_stimuli():
    frame = pd.DataFrame({"unit": "u", "stimulus": list("AABBB"), "count": [4, 0, 0, 4, 2]})
    found = measures.across_trials(measures.trial_array(frame, "unit", "stimulus", "count"))
    assert found.loc["u", "plain"] == pytest.approx(0)
    assert measures.vinje_gallant([4, 0, 0, 4]) == pytest.approx(2 / 3)


@pytest.mark.parametrize("over", ["stimuli", "units"])
@pytest.mark.parametrize("name", ["vinje_gallant", "treves_rolls"])
def test_the_correction_removes_most_of_the_bias_and_its_interval_covers(name, over):
    tuning, trials = poisson_neurons(0, n_units=200, n_stimuli=200 if over == "units" else 30)
    truth = getattr(measures, name)(tuning, 0 if over == "stimuli" else 1)
    found = measures.across_trials(trials, name, over, n_resamples=100)
    assert abs((found["corrected"] - truth).mean()) < abs((found["plain"] - truth).mean()) / 3
    assert 0.8 < ((found["low"] < truth) & (truth < found["high"])).mean() < 0.98


def test_one_trial_gives_no_correction_and_gini_only_an_interval():
    trials = poisson_neurons(0, n_units=5)[1]
    assert measures.across_trials(trials[:1])["corrected"].isna().all()
    found = measures.across_trials(trials, "gini")
    assert ((found["low"] < found["plain"]) & (found["plain"] < found["high"])).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: measures.hoyer([1, np.inf]), "infinite"),
        (lambda: measures.gini([1, np.inf]), "infinite"),
        (lambda: measures.hoyer([]), "no cells"),
        (lambda: measures.hoyer([1, 2], axis=1), "axis is 1"),
        (lambda: measures.hoyer(pd.DataFrame({"name": ["a"]})), "'name' does not hold numbers"),
        (lambda: measures.hoyer(-scipy.sparse.eye_array(2), negative="shift"), "would fill"),
        (lambda: measures.summary([1, 2]), "stimuli as rows"),
        (lambda: measures.bits_per_spike([0.5, 1]), "whole counts"),
        (lambda: measures.across_trials(-np.ones((2, 2, 2))), "negative"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
