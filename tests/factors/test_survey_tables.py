"""Answers in words, and matrices that are no rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pauca import FactorAnalysis, Imputer
from pauca.tables.answer_scales import scale_order

LIKERT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


def items(n_rows=300):
    random = np.random.default_rng(0)
    hidden = random.standard_normal((n_rows, 1)) + 0.7 * random.standard_normal((n_rows, 6))
    return pd.DataFrame(np.digitize(hidden, [-1.2, -0.4, 0.4, 1.2])).add_prefix("q")


@pytest.mark.parametrize(
    "scale",
    [
        ", ".join(LIKERT),
        "disagree strongly, disagree a little, neutral, agree a little, agree strongly",
        "Strongly disagree, Disagree, Neutral",
        "Neutral, Agree, Strongly Agree",
        "Very unfavorably, Somewhat unfavorably, Somewhat favorably, Very favorably",
        "Not at all important, Slightly important, Important, Extremely important",
        "Not at all useful, Not very useful, Neutral, Somewhat useful, Very useful",
        "Not too happy, Happy, Very happy",
        "Not at all, A little, Moderately, Quite a bit, Extremely",
        "Much worse, Worse, About the same, Better, Much better",
        "NEVER, Rarely, sometimes, Often, Always",
        "Poor, Fair, Good, Very_good, Excellent",
        "1 - Never, 2 - Now and then, 3 - Always",
        "1 = Strongly agree, 2 = Agree, 3 = Disagree",
        "1 - Agree, 2 - Neutral, 3 - Disagree",
        "1 (cold), 2, 3, 4, 5 (hot)",
    ],
)
def test_a_scale_is_put_in_order(scale):
    labels = scale.split(", ")
    assert scale_order(sorted(labels)) == labels


@pytest.mark.parametrize(
    "labels",
    [
        "Agree, Disagree, Don't know",
        "1 - Never, 2 - Often, 3 - Always, 9 - Refused",
        "1 - Married, 2 - Single, 3 - Divorced",
        "Employed, Unemployed, Retired",
        "1 - Employed, 2 - Retired, 3 - Unemployed",
        "Agree, agree, Disagree",
        "not, notvery, somewhat, very",
        "Very red, Very green, Blue",
        "1 apple, 2 pears, 3 plums",
    ],
)
def test_other_labels_have_no_order(labels):
    assert scale_order(labels.split(", ")) is None


def test_words_fit_as_their_codes_do():
    words = items().map(LIKERT.__getitem__)
    coded, worded = (FactorAnalysis().fit(each) for each in (items(), words))
    assert set(worded.column_types_.values()) == {"ordinal"}
    assert_allclose(worded.loadings_, coded.loadings_, atol=1e-6)
    declared = FactorAnalysis(1, columns={"q0": "categorical"}).fit(words)
    assert declared.column_types_["q0"] == "categorical"


def test_the_imputer_gives_limits_in_words_and_passes_over_a_new_label():
    words = items().map(LIKERT.__getitem__)
    imputer = Imputer(models="linear", random_state=0).fit(words)
    row = pd.DataFrame([[None, "Refused", *LIKERT[-1:] * 4]], columns=words.columns)
    assert imputer.transform(row).iloc[0, :2].tolist() == ["Strongly agree", "Refused"]
    assert imputer.interval(row)[0].q0[0] in LIKERT[2:]


@pytest.mark.parametrize("kind", ["correlation", "covariance"])
def test_a_matrix_is_not_fitted_as_rows(kind):
    matrix = (items().corr() if kind == "correlation" else items().cov()).round(2)
    triangle = matrix.where(np.tri(6, dtype=bool))
    numbered = matrix.reset_index(drop=True).reset_index()
    for table in matrix.to_numpy(), matrix.reset_index(), triangle, triangle.T, numbered:
        with pytest.raises(ValueError, match=f"a {kind} matrix of 6 variables"):
            FactorAnalysis().fit(table)


def test_a_square_table_of_rows_is_fitted():
    assert FactorAnalysis(1).fit(items(6) + 1).components_.shape == (1, 6)


def test_impute_names_the_gaps_that_it_leaves():
    table = items().assign(day=pd.date_range("2020-01-01", periods=300))
    table.loc[0, "day"] = None
    with pytest.warns(UserWarning, match=r"Gaps stay.*'day' \(date\)"):
        FactorAnalysis(1).fit(table).impute(table)
