"""`pool`: one result from the analyses of several imputations.

These are the rules of Rubin (1987), with the degrees of freedom of Barnard and Rubin (1999).
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from pauca._core.checks import require_number

_FORMS = (
    "a list with a statsmodels result or a tuple (estimates, variances) for each imputation, "
    "or one such tuple with a row for each imputation"
)


def pool(
    results: Iterable[object], *, df: float | None = None, level: float = 0.95
) -> pd.DataFrame:
    """Pool the analyses of multiple imputations by Rubin's rules.

    Parameters
    ----------
    results : list or tuple
        A list has, for each imputation, a statsmodels result or a tuple `(estimates, variances)`.
        One such tuple alone has arrays with a row for each imputation. Variances are squared
        standard errors, or covariance matrices.
    df : float, optional
        The residual degrees of freedom of one analysis. By default they are the results' own
        `df_resid`, and for plain numbers infinite.
    level : float
        The confidence level of the intervals.

    Returns
    -------
    A frame with a row for each coefficient, and the columns `estimate`, `std_error`, `df`,
    `p_value`, `low`, `high` and `fmi`, which is the fraction of missing information.

    See Also
    --------
    Imputer : Its `draw` gives the imputations.

    Examples
    --------
    >>> import pauca
    >>> pooled = pauca.pool([(1.0, 0.04), (1.2, 0.05), (1.1, 0.03)], df=50)
    >>> pooled[["estimate", "std_error", "fmi"]].round(2)
       estimate  std_error   fmi
    0       1.1       0.23  0.33
    """
    require_number(level, "level", 0, 0.9999)
    analyses = _one_for_each_imputation(results)
    estimates, variances = _aligned([_estimates_and_variances(each) for each in analyses])
    if df is None:
        df = min(float(getattr(each, "df_resid", np.inf)) for each in analyses)
    if not df > 0:
        raise ValueError(f"df, the residual degrees of freedom, must be above 0; got {df!r}")

    n_imputations = len(analyses)
    between = (1 + 1 / n_imputations) * estimates.var(ddof=1)
    total = variances.mean() + between
    missing_share = between / total  # Rubin's lambda
    pooled_df = _barnard_rubin(missing_share, n_imputations, df)

    estimate = estimates.mean()
    std_error = np.sqrt(total)
    margin = std_error * stats.t.ppf((1 + level) / 2, pooled_df)
    return pd.DataFrame(
        {
            "estimate": estimate,
            "std_error": std_error,
            "df": pooled_df,
            "p_value": 2 * stats.t.sf(abs(estimate / std_error), pooled_df),
            "low": estimate - margin,
            "high": estimate + margin,
            "fmi": missing_share + (1 - missing_share) * 2 / (pooled_df + 3),
        }
    )


def _barnard_rubin(missing_share: pd.Series, n_imputations: int, complete_df: float) -> pd.Series:
    """Return the degrees of freedom, which never exceed those of complete data."""
    large_sample_df = (n_imputations - 1) / missing_share**2
    if np.isinf(complete_df):
        return large_sample_df
    observed_df = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - missing_share)
    return 1 / (1 / large_sample_df + 1 / observed_df)


def _one_for_each_imputation(results: Iterable[object]) -> list[object]:
    if hasattr(results, "params") or not isinstance(results, Iterable):
        raise ValueError(f"results must be {_FORMS}")
    analyses = list(results)
    is_stacked = isinstance(results, tuple) and not any(hasattr(each, "params") for each in results)
    if is_stacked:
        if len(analyses) != 2:
            raise ValueError(f"results must be {_FORMS}")
        estimates, variances = map(_rows, analyses)
        if len(estimates) != len(variances):
            raise ValueError(
                f"There are estimates for {len(estimates)} imputations, "
                f"but variances for {len(variances)}"
            )
        analyses = list(zip(estimates, variances, strict=True))
    if len(analyses) < 2:
        raise ValueError(f"Pooling needs at least 2 imputations; got {len(analyses)}")
    return analyses


def _rows(stacked: object) -> list[object]:
    if isinstance(stacked, pd.DataFrame):
        return [row for _, row in stacked.iterrows()]
    return list(stacked) if isinstance(stacked, Iterable) else [stacked]


def _estimates_and_variances(analysis: object) -> tuple[pd.Series, pd.Series]:
    """Return both for one imputation, by the coefficients' names or else their numbers."""
    if hasattr(analysis, "params") and hasattr(analysis, "bse"):
        return _by_name(analysis.params), _by_name(analysis.bse) ** 2
    if not (isinstance(analysis, tuple) and len(analysis) == 2):
        raise ValueError(f"results must be {_FORMS}; one is of type {type(analysis).__name__}")

    estimates, variances = _by_name(analysis[0]), analysis[1]
    if np.shape(variances) == (len(estimates), len(estimates)):
        names = getattr(variances, "columns", None)
        variances = np.diag(variances) if names is None else pd.Series(np.diag(variances), names)
    if np.size(variances) != len(estimates):
        raise ValueError(
            f"An imputation has {len(estimates)} estimates, but {np.size(variances)} variances"
        )
    if isinstance(variances, pd.Series) and isinstance(analysis[0], pd.Series):
        return estimates, _by_name(variances)
    return estimates, _by_name(variances).set_axis(estimates.index)


def _by_name(values: ArrayLike) -> pd.Series:
    if isinstance(values, pd.DataFrame):  # as from a multinomial model
        return values.unstack().astype(float)
    return pd.Series(values if isinstance(values, pd.Series) else np.ravel(values), dtype=float)


def _aligned(pairs: list[tuple[pd.Series, pd.Series]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the estimates and the variances as frames of shape (imputations, coefficients)."""
    estimates, variances = (pd.concat(each, axis=1).T for each in zip(*pairs, strict=True))
    estimates, variances = estimates.align(variances, axis=1)
    is_valid = np.isfinite(estimates.to_numpy() + variances.to_numpy()) & (
        variances.to_numpy() >= 0
    )
    if not is_valid.all():
        imputation, coefficient = np.argwhere(~is_valid)[0]
        raise ValueError(
            f"In imputation {imputation + 1}, coefficient {estimates.columns[coefficient]!r} lacks "
            "a finite estimate or a variance of 0 or more. Every analysis must give the same "
            "coefficients."
        )
    return estimates, variances
