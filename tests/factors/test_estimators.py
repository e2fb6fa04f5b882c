"""What holds for all three factor models."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import estimator_checks

import pauca
from pauca import HNFA, Binomial, FactorAnalysis, FactorMixture

SMALL = [FactorAnalysis(1), HNFA(1, n_hidden=2, tol=1e-2), FactorMixture(1, n_clusters=2, tol=1e-2)]
DEFAULT = [FactorAnalysis(), HNFA(), FactorMixture()]


def name(model):
    return type(model).__name__


@estimator_checks.parametrize_with_checks(
    [FactorAnalysis(), FactorAnalysis(1, method="ml"), *SMALL[1:]]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_get_feature_names_out_error",
        "check_dataframe_column_names_consistency",
    ],
)
def test_scikit_learn_frame_checks(check):
    getattr(estimator_checks, check)("FactorAnalysis", FactorAnalysis())


def survey(n_rows=300, seed=0):
    """One cause behind a column of each kind."""
    random = np.random.default_rng(seed)
    s, noise = random.standard_normal(n_rows), random.standard_normal((4, n_rows))
    trials = random.integers(10, 60, n_rows)
    frame = pd.DataFrame(
        {
            "height": 170 + 10 * s + 3 * noise[0],
            "mass": 70 + 8 * s + 3 * noise[1],
            "passed": random.random(n_rows) < expit(3 * s),
            "size": pd.cut(
                s + 0.3 * noise[2], [-9, -0.5, 0.5, 9], labels=list("SML")
            ).as_unordered(),
            "side": np.where(random.random(n_rows) < expit(-3 * s), "left", "right"),
            "n": trials,
            "hits": random.binomial(trials, expit(s + 0.5 * noise[3])),
            "planet": "Earth",
        },
        index=np.arange(n_rows)[::-1] * 2,
    )
    return frame.astype({"passed": "boolean"}), s


@pytest.fixture(scope="module", params=SMALL, ids=name)
def fitted(request):
    whole, s = survey()
    gappy = whole.mask(np.random.default_rng(1).random(whole.shape) < 0.2 * (whole.columns != "n"))
    model = clone(request.param).set_params(columns={"hits": Binomial(trials="n")}, random_state=0)
    return model.fit(gappy), gappy, whole, s


def test_every_kind_of_column_is_filled_in_well(fitted):
    model, gappy, whole, _ = fitted
    kinds = "continuous continuous binary categorical binary trials binomial constant"
    assert " ".join(model.column_types_.values()) == kinds
    filled, gaps = model.impute(gappy), gappy.isna()
    pd.testing.assert_frame_equal(filled.mask(gaps), gappy)
    assert not filled.isna().any(axis=None)
    for column in "height", "mass", "hits":
        assert (filled[column] - whole[column])[gaps[column]].std() < 0.65 * whole[column].std()
    for column in "passed", "size", "side", "planet":
        assert (filled[column] == whole[column])[gaps[column]].mean() > 0.65


def test_the_cost_never_rises_and_is_what_the_rows_and_weights_add_up_to(fitted):
    model, gappy, _, _ = fitted
    assert np.diff(model.cost_history_).max() <= 0
    assert model.cost_ == model.cost_history_[-1]
    assert 0 < model.cost_ + model.score_samples(gappy).sum() < 250


def test_a_row_is_treated_alike_alone_and_in_any_batch(fitted):
    model, *_ = fitted
    rows = survey(40, seed=5)[0].mask(np.eye(40, 8, dtype=bool) & (np.arange(8) != 5))
    together = np.c_[*model.transform(rows, return_std=True), model.score_samples(rows)]
    for some in [0], [3], [30], np.arange(40)[::-1]:
        part = rows.iloc[some]
        apart = np.c_[*model.transform(part, return_std=True), model.score_samples(part)]
        assert_allclose(apart, together[some], atol=1e-5)


def test_samples_resemble_the_data(fitted):
    model, _, whole, _ = fitted
    drawn = model.sample(50_000)
    assert list(drawn) == list(whole)
    assert drawn["hits"].between(0, drawn["n"]).all()
    summaries = [
        pd.get_dummies(each.astype({"size": str, "passed": bool})).astype(float)
        for each in (drawn, whole)
    ]
    mine, theirs = (each.drop(columns="planet_Earth") for each in summaries)
    assert ((mine.mean() - theirs.mean()).abs() < 0.2 * theirs.std()).all()
    assert_allclose(mine.corr(), theirs.corr(), atol=0.17)


def test_a_saved_model_is_whole(fitted, tmp_path):
    model, gappy, _, _ = fitted
    model.save(tmp_path / "model.npz")
    loaded = pauca.load(tmp_path / "model.npz")
    assert_array_equal(loaded.transform(gappy), model.transform(gappy))
    assert loaded.sample(5).equals(model.sample(5))
    assert loaded.get_params() == model.get_params()


def test_polars_and_plain_arrays_give_the_same_model():
    whole = survey(100)[0][["height", "mass", "size", "passed"]]
    gappy = whole.mask(np.eye(100, 4, dtype=bool))
    cells = gappy.astype(object).where(gappy.notna(), None).to_numpy()
    frame = pl.DataFrame(cells.tolist(), list(whole), orient="row").cast({"size": pl.Categorical})
    expected = FactorAnalysis(1).fit(gappy).impute(gappy)
    for X in cells, frame:
        filled = FactorAnalysis(1).fit(X).impute(X)
        assert type(filled) is type(X)
        assert [filled[i, i] for i in range(4)] == pytest.approx(
            [expected.iloc[i, i] for i in range(4)]
        )
    assert filled.schema == frame.schema


@pytest.mark.parametrize("model", SMALL, ids=name)
def test_units_change_nothing(model):
    X = survey(100)[0][["height", "mass", "hits"]].to_numpy()
    units = np.array([1e-150, 1, 1e120])
    plain, scaled = (clone(model).set_params(random_state=0).fit(each) for each in (X, X * units))
    assert_allclose(scaled.transform(X * units), plain.transform(X), atol=1e-4)
    assert_allclose(scaled.noise_variance_, plain.noise_variance_ * units**2, rtol=1e-4)
    assert scaled.cost_ == pytest.approx(plain.cost_ + 100 * np.log(units).sum())


def awkward_tables():
    random = np.random.default_rng(0)
    X = random.standard_normal((40, 1)) + 0.3 * random.standard_normal((40, 3))
    yield "constant column", np.c_[X, np.full(40, 0.1)]
    yield "duplicate column", np.c_[X, X[:, 0]]
    yield "empty rows", np.r_[X, np.full((3, 3), np.nan)]
    yield "wide", random.standard_normal((6, 1)) + 0.3 * random.standard_normal((6, 30))
    yield "two rows", X[:2]
    yield "one column", X[:, :1]
    yield "one value in a column", np.c_[X, np.r_[1.5, np.full(39, np.nan)]]
    yield "only labels", np.where(X > 0, "a", "b")


@pytest.mark.parametrize("model", DEFAULT, ids=name)
@pytest.mark.parametrize(
    ("label", "X"), list(awkward_tables()), ids=lambda each: each if isinstance(each, str) else ""
)
def test_awkward_tables_give_finite_results(model, label, X):
    model = clone(model).set_params(random_state=0).fit(X)
    mean, std = model.transform(X, return_std=True)
    for result in mean, std, model.cost_, model.score_samples(X), model.noise_variance_:
        assert np.isfinite(result).all()
    if label == "empty rows":
        assert_allclose(model.impute(X)[-1], np.nanmean(X, axis=0), atol=0.1)
        assert_allclose(np.c_[mean, std][-1], [0, 1], atol=0.01)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"a": [1, np.inf] * 75}, {}, r"X\[1, 'a'\] is infinite"),
        ({"a": range(150)}, {"columns": {"a": "categorical"}}, "150 different .* limit is 100"),
        ({"a": pd.Timestamp(0)}, {"columns": {"a": "count"}}, "'a' holds date values"),
        ({"a": ["x", "y", "z"] * 50}, {"columns": {"a": "ordinal"}}, "no known order"),
        ({"a": ["x", "y", "z"] * 50}, {"columns": {"a": ["x", "y"]}}, "'z', which is not in"),
        ({"a": range(-1, 149)}, {"columns": {"a": "count"}}, "declared count, but holds -1"),
        ({"a": [*range(29), "?"] * 5}, {}, "also text such as '\\?'"),
        ({"a": 1, "b": 2, "c": 3}, {}, "No column varies"),
        ({}, {"columns": {"z": "binary"}}, "no column 'z'"),
        ({}, {"columns": {"a": "real"}}, "unknown type 'real'"),
        ({"a": [1, 2, 3] * 50}, {"columns": {"a": "binary"}}, "a binary column has 2"),
        ({"a": ["x", "y"] * 75}, {"columns": {"a": "continuous"}}, "holds labels"),
        ({"a": [1, 7] * 75}, {"columns": {"a": Binomial(5)}}, r"X\[1, 'a'\] counts 7 out of 5"),
        ({}, {"n_components": 4}, "from 1 to 3"),
        ({}, {"method": "em"}, "method must be one of"),
        ({}, {"rotation": "quartimax"}, "rotation must be one of"),
    ],
)
def test_bad_input_is_named(change, options, cause):
    frame = pd.DataFrame(np.random.default_rng(0).random((150, 3)), columns=list("abc"))
    with pytest.raises(ValueError, match=cause):
        FactorAnalysis(**options).fit(frame.assign(**change))


def test_an_unseen_label_is_named(fitted):
    model, gappy, _, _ = fitted
    with pytest.raises(ValueError, match="'side' holds 'up'"):
        model.transform(gappy.assign(side="up"))


def test_weights_that_add_up_to_one_are_refused():
    with pytest.raises(ValueError, match="counts rows"):
        FactorAnalysis().fit(survey()[0], sample_weight=np.full(300, 1 / 300))


def test_reordered_columns_are_refused_whatever_their_names():
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 3)))
    with pytest.raises(ValueError, match="same order"):
        FactorAnalysis().fit(frame).transform(frame[[0, 2, 1]])


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert not FactorAnalysis(1, max_iter=2).fit(survey()[0]).converged_


@pytest.mark.parametrize(
    "model", [pauca.FactorAnalysis(2, rotation="promax"), pauca.FactorMixture(2, n_clusters=3)]
)
def test_complete_rows_get_the_same_answers_beside_a_row_with_gaps(model):
    """The first come from a closed form, and the second from the engine."""
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 2)) @ random.normal(size=(2, 5)) + random.normal(size=(300, 5))
    X[:100] += [3, 0, -3, 1, 0]
    model, gappy = clone(model).set_params(random_state=0).fit(X), np.vstack([X, X[0] * np.nan])
    assert_allclose(model.transform(X, True), np.array(model.transform(gappy, True))[:, :-1])
    for name in {"score_samples", "predict_proba"} & set(dir(model)):
        assert_allclose(getattr(model, name)(X), getattr(model, name)(gappy)[:-1], atol=1e-12)


def test_a_sparse_column_is_refused_and_not_left_out():
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=list("abc"))
    with pytest.raises(ValueError, match="'c' is sparse"):
        FactorAnalysis().fit(frame.astype({"c": pd.SparseDtype()}))
