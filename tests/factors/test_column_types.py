import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from pauca import HNFA, FactorAnalysis, FactorMixture, compare
from pauca.blocks import Censored, Moments
from pauca.tables.cells import read_cells
from pauca.tables.describing import describe

RANDOM, N = np.random.default_rng(0), 200
DAYS = pd.date_range("2020-01-01", periods=N)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", RANDOM.normal(size=N), "continuous"),
        ("year", np.arange(1800, 2000), "continuous"),
        ("paid", np.arange(N), "continuous"),
        ("x", RANDOM.lognormal(size=N), "skewed"),
        ("x", RANDOM.lognormal(8, size=N).round(), "skewed"),
        ("x", RANDOM.poisson(RANDOM.lognormal(1, size=N)), "count"),
        ("x", RANDOM.integers(1, 6, N), "ordinal"),
        ("x", pd.Categorical(RANDOM.choice(list("abc"), N), list("cab"), True), "ordinal"),
        ("x", RANDOM.integers(1, 3, N), "binary"),
        ("x", RANDOM.choice(["yes", "no"], N), "binary"),
        ("x", RANDOM.choice(list("abc"), N), "categorical"),
        ("zip", RANDOM.choice([f"{n:05}" for n in range(9990, 10010)], N), "categorical"),
        ("store_id", RANDOM.integers(100, 120, N), "categorical"),
        ("rownames", np.arange(N) * 7, "identifier"),
        ("PatientID", RANDOM.permutation(N), "identifier"),
        ("x", [f"p{i}" for i in range(N)], "identifier"),
        ("x", [f"saw {i} birds at dawn" for i in range(N)], "text"),
        ("x", [[i] for i in range(N)], "text"),
        ("x", DAYS, "date"),
        ("x", DAYS.to_period(), "date"),
        ("x", [datetime.date(2020, 1, 1 + i % 3) for i in range(N)], "date"),
        *[
            ("x", DAYS[np.arange(N) % 9].strftime(way), "date")
            for way in ("%d.%m.%Y", "%m/%d/%y", "%-d %b %Y", "%B %-d, %Y", "%Y-%m-%dT%H:%M")
        ],
        ("x", np.full(N, np.nan), "empty"),
        ("x", ["a"] * N, "constant"),
    ],
)
def test_inferred_types(name, values, kind):
    cells = read_cells(pd.DataFrame({name: values}))
    assert describe(cells, None, np.ones(N), 100)[0].kind == kind


@pytest.mark.parametrize(("low", "high"), [(-np.inf, 0.3), (-1, 2), (9, np.inf), (0.5, 0.50001)])
def test_a_censored_cell_costs_its_expected_log_probability(low, high):
    cell, noise = (
        Censored([[low, np.nan]], [[high, np.nan]], 0.0, 0.0),
        stats.logistic(0, 2 / 1.702),
    )

    def cost(mean=0.2, var=0.5, precision=0.25):
        given = Moments(np.full((1, 2), mean), var), Moments(np.log(0.25), exp=precision)
        return cell.cost(*given)[0], cell.slopes(*given)

    def by_integration(x):
        return -np.log(noise.sf(low - x) - noise.sf(high - x)) * stats.norm.pdf(x, 0.2, 0.5**0.5)

    value, (for_mean, for_precision) = cost()
    assert value == pytest.approx(integrate.quad(by_integration, -6, 6)[0])
    changes = {"mean": 0.2 + 1e-7}, {"var": 0.5 + 1e-7}, {"precision": 0.25 + 1e-7}
    slopes = for_mean.mean.sum(), for_mean.var.sum(), for_precision.exp.sum()
    assert_allclose([(cost(**each)[0] - value) / 1e-7 for each in changes], slopes, atol=1e-5)


def hidden_table(n_rows, seed=0):
    random, loadings = np.random.default_rng(seed), np.array([0.9, 0.8, 0.7, 0.6, 0.8, 0.7])
    z = random.normal(size=(n_rows, 1)) * loadings
    z += random.normal(size=z.shape) * np.sqrt(1 - loadings**2)
    frame = pd.DataFrame(
        {
            "five": 1.0 + np.digitize(z[:, 0], [-1.5, -0.5, 0, 1]),
            "lopsided": 1.0 + np.digitize(z[:, 1], [0.5, 1, 1.5]),
            "words": np.array(["low", "mid", "high"])[np.digitize(z[:, 2], [-0.5, 0.7])],
            "plain": z[:, 3],
            "income": np.exp(1.2 * z[:, 4]),
            "visits": np.floor(np.exp(0.3 + 1.3 * z[:, 5])),
        }
    )
    return frame, loadings, {"words": ["low", "mid", "high"]}


def test_loadings_are_those_of_the_hidden_scales():
    frame, loadings, columns = hidden_table(4000)
    model = FactorAnalysis(1, columns=columns).fit(frame)
    assert (
        " ".join(model.column_types_.values()) == "ordinal ordinal ordinal continuous skewed count"
    )
    assert_allclose(model.loadings_[:, 0], loadings, atol=0.05)
    plain = FactorAnalysis(1, method="ml").fit(frame.drop(columns="words"))
    assert set(plain.column_types_.values()) == {"continuous"}
    assert plain.loadings_[3, 0] < loadings[4] - 0.15


@pytest.mark.parametrize(
    "model", [FactorAnalysis(1), FactorMixture(1, n_clusters=2), HNFA(1, n_hidden=2)]
)
def test_samples_and_fillings_respect_the_types(model):
    frame, _, columns = hidden_table(400)
    model.set_params(columns=columns | {"visits": "count"}, random_state=0).fit(frame)
    drawn, filled = model.sample(4000), model.impute(frame.assign(visits=np.nan, income=np.nan))
    for name in "five", "words":
        shares = (each[name].value_counts(normalize=True).sort_index() for each in (drawn, frame))
        assert_allclose(*shares, atol=0.05)
    for table in drawn, filled:
        assert (table[["income", "visits"]] >= 0).all(axis=None)
        assert not (table["visits"] % 1).any()
        assert table["income"].mean() == pytest.approx(frame["income"].mean(), rel=0.25)


def test_the_density_of_a_skewed_column_includes_its_jacobian():
    frame = hidden_table(500)[0][["plain", "income"]]
    model, grid = FactorAnalysis(1).fit(frame), np.sinh(np.linspace(-3, 11, 3000)) / 100
    rows = pd.DataFrame({"plain": 0.5, "income": np.r_[np.nan, grid]})
    density = np.exp(model.score_samples(rows))
    assert integrate.trapezoid(density[1:], grid) == pytest.approx(density[0], rel=0.02)


def test_carried_columns_change_nothing_and_come_back():
    frame = hidden_table(100)[0][["plain", "income", "five"]].mask(np.eye(100, 3, dtype=bool))
    wider = frame.assign(id=range(100), day=DAYS[:100], blank=np.nan)
    model = FactorAnalysis(1).fit(wider)
    assert model.cost_ == pytest.approx(FactorAnalysis(1).fit(frame).cost_)
    with pytest.warns(UserWarning, match="Gaps stay.*'blank'"):
        filled = model.impute(wider)
    pd.testing.assert_frame_equal(filled.iloc[:, 3:], wider.iloc[:, 3:])


def test_compare_prefers_the_model_that_made_the_data():
    random = np.random.default_rng(0)
    corners = 4 * random.normal(size=(6, 5))[random.integers(6, size=300)]
    found = compare(
        corners + 0.3 * random.normal(size=(300, 5)), [FactorAnalysis(), FactorMixture()]
    )
    assert list(found) == ["model", "size", "cost", "held_out_error"]
    assert list(found["model"]) == ["FactorMixture", "FactorAnalysis"]
    assert found["size"][0].startswith("6 clusters")
    assert found["cost"][0] < found["cost"][1] - 300


def test_compare_gives_an_error_near_one_where_nothing_can_be_predicted():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=600), "b": random.choice(list("xyz"), 600)})
    frame["c"] = random.integers(2, size=600)
    found = compare(frame, [FactorAnalysis()], held_out=0.3)
    assert found["held_out_error"][0] == pytest.approx(1, abs=0.06)


def test_loadings_can_be_resampled_on_several_threads():
    frame, _, columns = hidden_table(200)
    model = FactorAnalysis(1, columns=columns, random_state=0).fit(frame)
    intervals = (
        model.set_params(n_jobs=n).loadings_interval(frame, n_resamples=20) for n in (1, 4)
    )
    assert_allclose(*intervals)
