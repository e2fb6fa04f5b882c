"""The expected values are from `pool` and `pool.scalar` in R's mice 3.19.0."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pauca import pool

ESTIMATES, VARIANCES = [1.0, 1.3, 0.8, 1.15, 0.9], [0.04, 0.05, 0.045, 0.038, 0.06]
OUTCOMES = [[2, 1, 4, 3, 7, 5, 9, 8], [2, 2, 4, 3, 6, 5, 9, 10], [2, 0, 4, 3, 8, 5, 9, 7]]


def regressions():
    """With the attributes that statsmodels gives its results."""
    lines = [stats.linregress(range(1, 9), outcome) for outcome in OUTCOMES]
    return [
        SimpleNamespace(
            params=pd.Series({"Intercept": line.intercept, "x": line.slope}),
            bse=pd.Series({"Intercept": line.intercept_stderr, "x": line.stderr}),
            df_resid=6,
        )
        for line in lines
    ]


@pytest.mark.parametrize(
    ("df", "expected"),
    [(22, [6.12629566387, 0.612896261566]), (None, [15.7310972244, 0.557188115868])],
)
def test_one_estimate_is_pooled_as_in_mice(df, expected):
    pooled = pool((ESTIMATES, VARIANCES), df=df).loc[0, ["estimate", "std_error", "df", "fmi"]]
    assert_allclose(pooled, [1.03, 0.306594194335, *expected])


def test_regressions_are_pooled_as_in_mice():
    slope = [1.0873015873, 0.2452624943, 4.2563533383, 0.0098937991, 0.4222174489, 1.7523857257]
    assert_allclose(pool(regressions()).loc["x"], [*slope, 0.330991950972])


def test_every_form_of_input_gives_the_same():
    fits = regressions()
    expected = pool(fits).to_numpy()
    estimates, variances = [fit.params for fit in fits], [fit.bse**2 for fit in fits]
    for results in (
        tuple(fits),
        zip(estimates, variances, strict=True),
        [(fit.params, fit.bse[::-1] ** 2) for fit in fits],
        [(fit.params, np.diag(fit.bse**2) + 0.01 * np.eye(2)[::-1]) for fit in fits],
        (np.array(estimates), np.array(variances)),
        (pd.DataFrame(estimates), pd.DataFrame(variances)),
    ):
        assert_allclose(pool(results, df=6), expected)


def test_equal_imputations_give_the_complete_analysis():
    pooled = pool([(2.0, 0.25)] * 3, level=0.9).loc[0]
    assert_allclose([pooled.low, pooled.high], stats.norm.interval(0.9, 2, 0.5))
    assert pooled.fmi == 0


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([(1.0, 0.1)], "at least 2 imputations"),
        (regressions()[0], "must be a list"),
        ([ESTIMATES, VARIANCES], "must be a list"),
        ((ESTIMATES, VARIANCES[1:]), "5 imputations, but variances for 4"),
        ([([1, 2], [1, 1]), ([1, 2], [1])], "2 estimates, but 1 variances"),
        ([([1, 2], [1, 1]), ([1], [1])], "imputation 2, coefficient 1 lacks"),
        ([(1.0, 0.1), (1.0, -0.1)], "imputation 2, coefficient 0 lacks"),
    ],
)
def test_bad_input_is_named(results, message):
    with pytest.raises(ValueError, match=message):
        pool(results)
