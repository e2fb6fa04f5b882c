"""New rows from a fitted model, at the posterior means of its weights."""

import numpy as np
from scipy.special import expit

from pauca.factors import scales
from pauca.factors.inference import Fitted
from pauca.factors.layout import Layout
from pauca.tables.columns import CARRIED, Column


def draw_columns(
    fitted: Fitted, layout: Layout, n_rows: int, random: np.random.RandomState
) -> list[np.ndarray]:
    means = fitted.means
    features = np.column_stack(
        [random.standard_normal((n_rows, fitted.n_factors)), np.ones(n_rows)]
    )
    if "layer" in means:
        hidden = random.normal(features @ means["layer"].T, np.exp(-means["hidden noise"] / 2))
        features = np.hstack([np.exp(-(hidden**2)), features])
    shares = means.get("shares", np.ones(1))
    clusters = random.choice(len(shares), n_rows, p=shares / shares.sum())

    outputs = np.zeros((n_rows, len(layout.scales)))
    for index, group in enumerate(layout.groups()):
        weights = means[f"weights {index}"].reshape(len(shares), group.size, -1)
        drawn = features @ weights[0].T
        for cluster, own in enumerate(weights[1:], 1):
            drawn[clusters == cluster] = features[clusters == cluster] @ own.T
        if f"noise {index}" in means:
            drawn += random.standard_normal(drawn.shape) * np.exp(-means[f"noise {index}"] / 2)
        if group.kind == "categorical":
            drawn += random.gumbel(size=drawn.shape)  # the largest is then a draw from the soft-max
        outputs[:, group.outputs] = drawn

    outputs = outputs * layout.scales + layout.centres
    columns = [_cells(column, outputs[:, at:], random) for _, column, at in layout.outputs()]

    # Counts come last, as they need their trials. Those are drawn from the training rows.
    typical = {column.trials_column: column.trials for column in layout.columns}
    for place, _, _ in layout.outputs("trials"):
        columns[place] = random.choice(typical[place], n_rows)
    for place, column, start in layout.outputs("binomial"):
        trials = column.trials[0] if column.trials_column is None else columns[column.trials_column]
        whole = np.floor(np.maximum(trials, 0)).astype(int)
        columns[place] = 1.0 * random.binomial(whole, expit(outputs[:, start]))
    return columns


def _cells(column: Column, outputs: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    if column.kind in CARRIED:
        return np.full(len(outputs), np.nan)
    if column.kind == "binary":
        return column.labels(random.binomial(1, expit(outputs[:, 0])))
    if column.bend or column.kind == "ordinal":
        return scales.shown(column, outputs[:, 0])
    if column.levels:
        return column.labels(outputs[:, : column.width].argmax(axis=1))
    return outputs[:, 0]
