"""The rows that a fitted model finds hardest to believe, and why."""

import numpy as np
import pandas as pd

from pauca.factors.base import FactorModel
from pauca.factors.network import Network
from pauca.tables.filling import matching_cells


def unusual_rows(model: FactorModel, frame: pd.DataFrame, count: int = 10) -> pd.DataFrame:
    """Each with its oddest cell, and the value that its other cells suggest there.

    `surprise` is how far the row's misfit exceeds the usual one for its observed columns, in
    standard deviations over the rows.
    """
    cells = matching_cells(model, frame)
    table = model._table(cells)
    misfits = model._for_rows(table, _misfits)
    excess = np.nan_to_num(
        misfits - np.nansum(misfits, 0) / np.maximum((misfits == misfits).sum(0), 1)
    )
    totals = excess.sum(axis=1) / np.sqrt(np.maximum((misfits == misfits).sum(axis=1), 1))
    rows = np.argsort(-totals, kind="stable")[: min(count, len(totals) // 4)]
    owners = np.repeat(np.arange(frame.shape[1]), [c.width for c in model._layout.columns])
    places = owners[excess[rows].argmax(axis=1)]
    hidden = places[:, None] == np.arange(frame.shape[1])
    expected = model.impute(frame.iloc[rows].mask(hidden)) if len(rows) else frame
    return pd.DataFrame(
        {
            "row": rows,
            "surprise": totals[rows] / (totals.std() or 1),
            "column": frame.columns[places],
            "value": pd.Series(
                [frame.iat[at] for at in zip(rows, places, strict=True)], dtype=object
            ),
            "expected": pd.Series([expected.iat[at] for at in enumerate(places)], dtype=object),
        }
    )


def _misfits(network: Network) -> np.ndarray:
    """Each output's cost, as far as it depends on the cell; NaN where there is none."""
    table, expected, noise = network.table, network.expected_values(), network.noise()
    variances, misfits = network.expected_variances(), np.full(table.values.shape, np.nan)
    for group in table.groups:
        values, means = table.values[:, group.outputs], expected[:, group.outputs]
        if group.kind == "censored" and table.limits is not None:
            values = means.clip(table.limits[..., 0], table.limits[..., 1])
        if group.kind in ("continuous", "censored"):
            # The fit leans towards each cell, and this undoes that.
            own = noise[group.outputs]
            costs = (
                (values - means) ** 2
                / np.maximum(2 * own - variances[:, group.outputs], 0.02 * own)
                / 2
            )
        elif group.kind == "binomial":
            costs = (values - means) ** 2 / (means * (1 - means) + 1e-9) * table.trials / 2
        else:
            chances = np.where(values > 0.5, means, 1 - means if group.kind == "binary" else 1)
            costs = np.where(np.isnan(values), np.nan, -np.log(chances.clip(1e-9)))
        misfits[:, group.outputs] = costs
    return misfits
