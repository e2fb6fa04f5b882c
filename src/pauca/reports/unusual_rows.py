"""The rows that a fitted model finds hardest to believe, and why."""

import warnings

import numpy as np
import pandas as pd

from pauca.factors.base import FactorModel
from pauca.factors.network import Network
from pauca.tables.types import Likelihood

_MOST_SHARE = 4  # at most a quarter of a small table's rows are called unusual
_LEAST_RESIDUAL_VARIANCE = 0.02  # of the noise; a cell that fixes a factor alone has no residual
_TINY = 1e-9  # keeps the cost of an impossible cell finite


def unusual_rows(model: FactorModel, frame: pd.DataFrame, count: int = 10) -> pd.DataFrame:
    """Return the oddest rows, each with its oddest cell and what its other cells suggest there.

    `surprise` is how far the row's misfit exceeds the usual one for its observed columns, in
    standard deviations over the rows.
    """
    misfits = model._map_networks(model._encoded(frame), _misfits)
    is_known = ~np.isnan(misfits)
    usual = np.nansum(misfits, axis=0) / np.maximum(is_known.sum(axis=0), 1)
    excess = np.nan_to_num(misfits - usual)
    totals = excess.sum(axis=1) / np.sqrt(np.maximum(is_known.sum(axis=1), 1))
    rows = np.argsort(-totals, kind="stable")[: min(count, len(totals) // _MOST_SHARE)]

    n_outputs = [column.n_outputs for column in model._encoder.columns]
    columns = np.repeat(np.arange(frame.shape[1]), n_outputs)[excess[rows].argmax(axis=1)]
    is_oddest = columns[:, None] == np.arange(frame.shape[1])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gaps stay")  # only modelled cells are looked at
        filled = model.impute(frame.iloc[rows].mask(is_oddest)) if len(rows) else frame
    values = [frame.iat[cell] for cell in zip(rows, columns, strict=True)]
    return pd.DataFrame(
        {
            "row": rows,
            "surprise": totals[rows] / (totals.std() or 1),
            "column": frame.columns[columns],
            "value": pd.Series(values, dtype=object),
            "expected": pd.Series([filled.iat[cell] for cell in enumerate(columns)], dtype=object),
        }
    )


def _misfits(network: Network) -> np.ndarray:
    """Return each output's cost as far as it depends on the cell, with NaN where there is none."""
    table = network.table
    expected = network.expected_values()
    noise = network.noise_variances()
    predictive = network.predictive_variances()

    misfits = np.full(table.values.shape, np.nan)
    for likelihood, outputs, _ in table.groups:
        values, means = table.values[:, outputs], expected[:, outputs]
        if likelihood is Likelihood.CENSORED and table.intervals is not None:
            values = means.clip(table.intervals[..., 0], table.intervals[..., 1])
        if likelihood in (Likelihood.GAUSSIAN, Likelihood.CENSORED):
            # The fit leans towards each cell, so residuals are studentised.
            least = _LEAST_RESIDUAL_VARIANCE * noise[outputs]
            variances = np.maximum(2 * noise[outputs] - predictive[:, outputs], least)
            misfits[:, outputs] = (values - means) ** 2 / variances / 2
        elif likelihood is Likelihood.BINOMIAL:
            variances = means * (1 - means) + _TINY
            misfits[:, outputs] = (values - means) ** 2 / variances * table.trials / 2
        else:
            of_zero = 1 - means if likelihood is Likelihood.BERNOULLI else 1
            probabilities = np.where(values > 0.5, means, of_zero).clip(_TINY)
            misfits[:, outputs] = np.where(np.isnan(values), np.nan, -np.log(probabilities))
    return misfits
