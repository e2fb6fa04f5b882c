import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import pauca
from benchmarks import imputation, real_tables
from pauca import Binomial, Imputer

COVARIANCE = 0.7 ** abs(np.subtract.outer(range(5), range(5)))


def gaussian(n_rows, seed=0):
    random = np.random.default_rng(seed)
    whole = random.multivariate_normal(np.zeros(5), COVARIANCE, n_rows)
    return whole, np.where(random.random(whole.shape) < 0.2, np.nan, whole)


def people(n_rows=400, seed=0):
    random = np.random.default_rng(seed)
    s, noise = random.standard_normal(n_rows), random.standard_normal((6, n_rows))
    trials = random.integers(10, 60, n_rows)
    frame = pd.DataFrame(
        {
            "id": np.arange(n_rows) + 10**17,
            "seen": pd.date_range("2020-01-01", periods=n_rows),
            "height": (170 + 10 * s + 3 * noise[0]).astype(np.float32),
            "income": np.exp(10 + s + 0.3 * noise[1]),
            "visits": pd.array(random.poisson(np.exp(1 + s)), "UInt8"),
            "grade": pd.array(np.round(3 + s + 0.4 * noise[2]).clip(1, 5), "Int64"),
            "size": pd.cut(s + 0.3 * noise[3], [-9, -0.5, 0.5, 9], labels=["S", "M", "L"]),
            "passed": pd.array(random.random(n_rows) < expit(4 * s), "boolean"),
            "region": np.array(["north", "east", "west"])[np.digitize(s + 0.2 * noise[4], [-1, 1])],
            "n": trials,
            "hits": random.binomial(trials, expit(s + 0.3 * noise[5])),
            "planet": "Earth",
        },
        index=[f"p{i}" for i in range(n_rows)],
    )
    hidden = random.random(frame.shape) < 0.2 * ~frame.columns.isin(["id", "seen", "n"])
    return frame, frame.mask(hidden)


@pytest.fixture(scope="module")
def fitted():
    whole, gappy = people()
    return Imputer(columns={"hits": Binomial("n")}, random_state=0).fit(gappy), whole, gappy


@estimator_checks.parametrize_with_checks([Imputer()])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.delattr(Imputer, "predict_proba")  # the checks would take it for a classifier's
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_dataframe_column_names_consistency",
    ],
)
def test_scikit_learn_frame_checks(check):
    getattr(estimator_checks, check)("Imputer", Imputer(models=["linear"]))


def test_gaussian_gaps_get_their_exact_conditional_mean_and_interval():
    imputer, new = Imputer(random_state=0).fit(gaussian(3000)[1]), gaussian(60, seed=1)[1]
    filled, (low, high) = imputer.transform(new), imputer.interval(new, 0.9)
    misses, widths = [], []
    for row, gaps in zip(*np.nonzero(np.isnan(new)), strict=True):
        seen = ~np.isnan(new[row])
        slopes = np.linalg.solve(COVARIANCE[np.ix_(seen, seen)], COVARIANCE[seen, gaps])
        sd = np.sqrt(1 - slopes @ COVARIANCE[seen, gaps])
        misses.append((filled[row, gaps] - slopes @ new[row, seen]) / sd)
        widths.append((high - low)[row, gaps] / (2 * 1.645 * sd))
    assert np.sqrt(np.mean(np.square(misses))) < 0.1
    assert_allclose(widths, 1, atol=0.15)


def test_a_frame_comes_back_as_it_came_with_valid_values(fitted):
    imputer, whole, gappy = fitted
    kinds = "identifier date continuous skewed count ordinal ordinal binary categorical trials"
    assert " ".join(imputer.column_types_.values()) == f"{kinds} binomial constant"
    before = gappy.copy()
    for filled in imputer.transform(gappy), *imputer.draw(gappy, 2):
        pd.testing.assert_frame_equal(filled.mask(gappy.isna()), gappy)
        assert not filled.isna().any(axis=None)
        assert (filled["income"] >= 0).all()
        assert filled["hits"].between(0, filled["n"]).all()
        assert not (filled["hits"] % 1).any()
        for name in "grade", "size", "region", "planet":
            assert set(filled[name]) == set(whole[name])
    pd.testing.assert_frame_equal(gappy, before)


def test_every_kind_of_column_is_predicted_as_well_as_reported(fitted):
    imputer = fitted[0]
    whole, gappy = people(1500, seed=1)
    filled, gaps = imputer.transform(gappy), gappy.isna()
    for name in "height", "visits", "grade", "hits":
        assert (filled[name].astype(float) - whole[name])[gaps[name]].std() < 0.65 * whole[
            name
        ].std()
    for name in "passed", "region":
        right = (filled[name] == whole[name])[gaps[name]].mean()
        assert right > 0.78
        assert imputer.predictability_[name] == pytest.approx(right, abs=0.12)


def test_polars_gets_the_same_values_and_its_own_types(fitted):
    imputer, _, gappy = fitted
    frame = pl.from_pandas(gappy).cast({"size": pl.Enum(["S", "M", "L"])})
    filled = Imputer(**imputer.get_params()).fit_transform(frame)
    assert filled.schema == frame.schema
    expected = pl.from_pandas(imputer.transform(gappy)).cast(dict(frame.schema))
    assert filled.equals(expected)
    assert imputer.predict_proba(frame)["region"].columns == ["east", "north", "west"]


def test_a_row_is_filled_alike_alone_in_any_batch_and_on_any_threads():
    X, new = gaussian(300)[1], gaussian(9000, seed=1)[1]
    one, two = (Imputer(random_state=0, n_jobs=n).fit(X) for n in (1, 2))
    together = one.transform(new)
    assert_array_equal(two.transform(new), together)
    for some in [3], [8999, 5, 17]:
        assert_allclose(one.transform(new[some]), together[some], atol=1e-9)


def test_units_change_nothing():
    X, units = gaussian(200)[1], np.array([1e-150, 1, 1e120, 3, 7])
    plain, scaled = (Imputer(random_state=0).fit_transform(each) for each in (X, X * units))
    assert_allclose(scaled / units, plain, atol=1e-5)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.999])
def test_intervals_cover_their_share_and_hold_the_filling(fitted, level):
    imputer, names = fitted[0], ["height", "income", "visits", "grade", "hits"]
    whole, gappy = people(1500, seed=1)
    low, high = imputer.interval(gappy, level)
    assert low["region"].equals(gappy["region"])
    assert (low["size"] <= high["size"]).all()
    frames = low, high, whole, gappy, imputer.transform(gappy)
    low, high, whole, gappy, filled = (each[names].astype(float) for each in frames)
    assert ((low <= filled) & (filled <= high) & (low >= 0)).all(axis=None)
    inside = ((low <= whole) & (whole <= high)).to_numpy()[gappy.isna()]
    assert inside.mean() == pytest.approx(level, abs=0.01 + 0.2 * (1 - level) ** 0.8)


def test_class_probabilities_are_calibrated(fitted):
    whole, gappy = people(3000, seed=2)
    frames = fitted[0].predict_proba(gappy)
    assert list(frames) == ["grade", "size", "passed", "region"]
    assert list(frames["size"]) == ["S", "M", "L"]
    for name, chances in frames.items():
        gaps = gappy[name].isna()
        assert_allclose(chances.sum(axis=1), 1)
        assert (chances.idxmax(axis=1) == whole[name])[~gaps].all()
        right = (chances.idxmax(axis=1) == whole[name])[gaps].mean()
        assert chances[gaps].max(axis=1).mean() == pytest.approx(right, abs=0.08)


@pytest.mark.parametrize(("dtype", "columns"), [("Int64", None), (float, {"code": "categorical"})])
def test_codes_are_not_averaged(dtype, columns):
    random = np.random.default_rng(0)
    codes = np.r_[np.nan, random.permutation(np.repeat([1, 2, 9], [450, 100, 450]))]
    frame = pd.DataFrame(random.standard_normal((1001, 2))).rename(columns=str)
    frame["code"] = pd.Series(codes).astype(dtype)
    imputer = Imputer(columns=columns, random_state=0).fit(frame)
    assert imputer.transform(frame).at[0, "code"] in (1, 9)
    assert_allclose(imputer.predict_proba(frame)["code"].iloc[0], [0.45, 0.1, 0.45], atol=0.06)


def test_many_trials_weigh_more_than_few():
    trials, hits = [1000] * 5 + [2] * 40 + [1000], [100] * 5 + [1, 0] * 20 + [np.nan]
    frame = pd.DataFrame({"n": trials, "y": hits, "x": np.random.default_rng(0).random(46)})
    filled = Imputer(columns={"y": Binomial("n")}, random_state=0).fit_transform(frame)
    assert 80 < filled["y"].iloc[-1] < 140  # the mean of the shares would give 233


def test_mixtures_follow_a_curve_that_a_line_cannot():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 600)
    whole = np.c_[x, x**2] + 0.05 * random.standard_normal((600, 2))
    X = np.where((np.arange(600) < 100)[:, None] & [False, True], np.nan, whole)
    imputer = Imputer(random_state=0).fit(X)
    trees = ExtraTreesRegressor(random_state=0).fit(X[100:, :1], X[100:, 1]).predict(X[:100, :1])
    assert np.std(imputer.transform(X)[:100, 1] - whole[:100, 1]) < np.std(trees - whole[:100, 1])
    assert imputer.model_weights_["mixture"] > 0.8


def test_a_total_is_filled_from_its_parts():
    whole = np.random.default_rng(0).lognormal(size=(300, 4))
    whole = np.c_[whole, whole.sum(axis=1)]
    X = np.where(np.eye(300, 5, dtype=bool), np.nan, whole)
    assert_allclose(Imputer(random_state=0).fit_transform(X), whole, atol=0.1)


def test_a_label_with_many_levels_is_used_and_filled():
    random = np.random.default_rng(0)
    town = random.integers(150, size=1500)
    whole = pd.DataFrame(random.normal(size=(150, 3))[town] + 0.02 * random.normal(size=(1500, 3)))
    whole = whole.rename(columns=str).assign(town=[f"t{each}" for each in town])
    gappy = whole.mask(np.tile(np.eye(15, 4, dtype=bool), (100, 1)))
    rmse, right = real_tables.errors(whole, gappy, Imputer(random_state=0).fit_transform(gappy))
    assert rmse < 0.15
    assert right > 0.9


@pytest.mark.parametrize("models", [["linear"], ["mixture"], ["hnfa"]])
def test_each_model_can_fill_and_draw_by_itself(models):
    whole, X = gaussian(200)
    imputer, gaps = Imputer(models=models, random_state=0).fit(X), np.isnan(X)
    assert imputer.model_weights_[models[0]] == pytest.approx(1)
    error = np.std((imputer.transform(X) - whole)[gaps])
    assert error < 0.8
    spread = np.var(imputer.draw(X, 10), axis=0, ddof=1)[gaps].mean() ** 0.5
    assert spread == pytest.approx(error, rel=0.2)


def test_a_wide_table_gets_the_linear_model():
    random = np.random.default_rng(0)
    whole = random.normal(size=(60, 2)) @ random.normal(size=(2, 300)) + 0.1 * random.normal(
        size=(60, 300)
    )
    X = np.where(random.random(whole.shape) < 0.2, np.nan, whole)
    assert np.std((Imputer(random_state=0).fit_transform(X) - whole)[np.isnan(X)]) < 0.115


def test_draws_carry_the_uncertainty_of_the_weights():
    """With 25 known cells, a column's mean is in doubt by a fifth of its spread."""
    X = np.random.default_rng(0).standard_normal((500, 2))
    X[25:, 1] = np.nan
    means = [each[:, 1].mean() for each in Imputer(random_state=0).fit(X).draw(X, 20)]
    assert 0.12 < np.std(means) / np.nanstd(X[:, 1]) < 0.35  # noise alone would give 0.04


def test_pooled_regression_is_unbiased_where_complete_rows_mislead():
    X, truth = imputation.regression_with_gaps(3000, "two predictors", np.random.default_rng(0))
    estimates, reach = imputation.pooled_regression(Imputer(random_state=0).fit(X).draw(X, 20))
    rows = X[~np.isnan(X).any(axis=1)]
    complete = LinearRegression().fit(rows[:, 1:], rows[:, 0]).intercept_
    assert (abs(estimates - truth) < 1.5 * reach).all()
    assert abs(complete - truth[0]) > 3 * reach[0]


def test_an_unseen_label_stays_and_tells_nothing(fitted):
    imputer, _, gappy = fitted
    rows = gappy[:50]
    unseen, absent = (imputer.transform(rows.assign(region=each)) for each in ("south", None))
    assert (unseen["region"] == "south").all()
    assert set(absent["region"]) <= {"north", "east", "west"}
    pd.testing.assert_frame_equal(unseen.drop(columns="region"), absent.drop(columns="region"))


def test_gaps_that_stay_are_reported():
    frame = people(40)[1].assign(blank=np.nan)
    with pytest.warns(UserWarning, match=r"'blank' \(empty\)"):
        assert Imputer().fit_transform(frame)["blank"].isna().all()


def awkward_tables():
    X = gaussian(40)[1][:, :3]
    yield np.c_[X, X[:, 0]]
    yield np.r_[X, np.full((3, 3), np.nan)]
    yield np.r_[gaussian(2)[0], np.full((1, 5), np.nan)]
    yield X[:, :1]
    yield np.c_[X, np.r_[1.5, np.full(39, np.nan)]]
    yield np.c_[X, np.r_[1e12, np.nan, np.zeros(38)]]
    yield np.tile(X[:4], (30, 1))
    yield np.c_[np.r_[X[:20, 0], [np.nan] * 20], np.r_[[np.nan] * 20, X[20:, 1]]]
    yield np.where(np.isnan(X), None, np.where(X > 0, "a", "b"))


@pytest.mark.parametrize("X", list(awkward_tables()))
def test_awkward_tables_are_filled(X):
    imputer = Imputer(random_state=0).fit(X)
    for filled in imputer.transform(X), *imputer.draw(X, 2):
        assert not pd.isna(filled).any()
    low, high = imputer.interval(X)
    assert X.dtype == object or (low <= high).all()


def test_a_large_table_is_fitted_on_a_sample_that_has_every_column(monkeypatch):
    monkeypatch.setattr("pauca.imputation.estimator._MOST_FITTED_ROWS", 2000)
    whole = gaussian(20_000)[0]
    X = np.c_[whole, np.where(np.arange(20_000) < 60, whole[:, 0] * 3, np.nan)]
    filled = Imputer(models=["linear"], random_state=0).fit_transform(X)
    assert np.std(filled[:, 5] - whole[:, 0] * 3) < 0.3


def test_it_works_in_a_pipeline():
    whole, X = gaussian(300)
    pipeline = make_pipeline(Imputer(random_state=0), LinearRegression()).fit(X, whole.sum(axis=1))
    whole, X = gaussian(300, seed=1)
    assert pipeline.score(X, whole.sum(axis=1)) > 0.9


def test_a_saved_imputer_is_whole(fitted, tmp_path):
    imputer, _, gappy = fitted
    imputer.save(tmp_path / "imputer.npz")
    loaded = pauca.load(tmp_path / "imputer.npz")
    assert loaded.transform(gappy).equals(imputer.transform(gappy))
    assert loaded.interval(gappy)[0].equals(imputer.interval(gappy)[0])
    assert loaded.draw(gappy, 1)[0].equals(imputer.draw(gappy, 1)[0])
    loaded._ensemble.plain_map.layout.level_coordinates[0] = 999
    with pytest.raises(ValueError, match="do not fit together"):
        loaded.save(tmp_path / "broken.npz")


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (np.ones((5, 2)), {}, "No column varies"),
        (np.eye(2, 20_001), {}, "the limit is 20,000"),
        (np.arange(1001.0)[:, None], {"columns": {0: "categorical"}}, "the limit is 1,000"),
        (np.eye(3), {"models": ["forest"]}, "must be one of"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), {}, "unique column names"),
    ],
)
def test_bad_input_is_named(X, options, cause):
    with pytest.raises(ValueError, match=cause):
        Imputer(**options).fit(X)


def test_small_values_of_a_very_skewed_column_keep_their_scale():
    logs = 2.5 * gaussian(200)[0][:, :1] + 0.5 * np.random.default_rng(1).normal(size=(200, 2))
    X = np.where((np.arange(200) < 50)[:, None] & [False, True], np.nan, np.exp(logs))
    imputer = Imputer(random_state=0).fit(X)
    filled, (low, high) = (
        imputer.transform(X)[:50, 1],
        (each[:50, 1] for each in imputer.interval(X)),
    )
    assert np.std(np.log(filled) - logs[:50, 1]) < 1.1  # the best possible is 0.7
    assert np.median(high / low) < 40  # and here 10


def test_unusual_dtypes_are_kept_and_saved(tmp_path):
    X = gaussian(100)[1]
    frame = pd.DataFrame({"half": X[:, 0].astype(np.float16), "band": pd.cut(X[:, 1], 3)})
    imputer = Imputer(random_state=0).fit(frame)
    imputer.save(tmp_path / "imputer.npz")
    filled = pauca.load(tmp_path / "imputer.npz").transform(frame)
    assert filled.dtypes.equals(frame.dtypes)
    assert not filled.isna().any(axis=None)
