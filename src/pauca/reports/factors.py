"""The page that reports on a table's factors."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from pauca.plot import factors as figures
from pauca.reports.factor_study import LEVEL, MOST_COMPARED_COLUMNS, SALIENT, Study
from pauca.reports.page import render

_MOST_OUTPUTS, _MOST_FACTORS, _MOST_GROUPS = 150, 10, 8
_MODEL_NAMES = {
    "FactorAnalysis": "Linear",
    "FactorMixture": "Clusters, each linear",
    "HNFA": "Curved (HNFA)",
}


def factor_report(study: Study, source: str, notes: list[str]) -> str:
    """`source` names the table, and `notes` say how it was read."""
    sizes = abs(study.loadings[0])
    strongest = np.argsort(-sizes.max(axis=1), kind="stable")[:_MOST_OUTPUTS]
    grouping, unusual = _grouping(study), study.unusual.to_dict("records")
    groups = None if grouping is None else [_cell(each) or None for each in study.frame[grouping]]
    for row in unusual:
        names = [study.frame[name].iloc[row["row"]] for name in study.identifiers()[:1]]
        row |= {"name": "".join(map(_cell, names)), "value": _cell(row["value"])}
        row["number"] = study.row_numbers[row["row"]] + 1
        row["expected"] = _cell(row["expected"], ".4g")
    marked = {row["row"]: str(row["number"]) for row in unusual[:5]}
    return render(
        "factors.html",
        study=study,
        source=source,
        notes=notes,
        by_type=study.by_type(),
        n_gaps=int(study.frame.isna().sum().sum()),
        markers=study.markers(),
        best=min(study.costs, key=study.costs.__getitem__),
        cost_curve=figures.cost_curve(study.costs, len(study.factors)),
        rivals=_rivals(study.comparison),
        shown=range(min(len(study.factors), _MOST_FACTORS)),
        order=strongest[np.argsort(sizes.argmax(axis=1)[strongest], kind="stable")],
        row_map=figures.row_map(study.scores, groups, marked),
        grouping=grouping,
        unusual=unusual,
        level=LEVEL,
        salient=SALIENT,
        most_compared=MOST_COMPARED_COLUMNS,
    )


def _rivals(comparison: pd.DataFrame | None) -> dict[str, Any] | None:
    """The models, and what the nonlinear one that predicts best gains on the linear one."""
    if comparison is None:
        return None
    rows = {
        row["model"]: row | {"name": _MODEL_NAMES[row["model"]]}
        for row in comparison.to_dict("records")
    }
    linear, rival = (
        rows["FactorAnalysis"],
        next(row for model, row in rows.items() if model != "FactorAnalysis"),
    )
    return {
        "rows": list(rows.values()),
        "least_cost": comparison["cost"].min(),
        "evidence_gain": linear["cost"] - comparison["cost"].min(),
        "rival": rival,
        "error_gain": 1 - rival["held_out_error"] / linear["held_out_error"],
        "cost_gain": linear["cost"] - rival["cost"],
    }


def _grouping(study: Study) -> str | None:
    """The column with few values that the map tells apart best, if it tells any apart."""
    scores, shares = pd.DataFrame(study.scores[:, :2]), {}
    for name, cells in study.frame.items():
        nominal = study.model.column_types_[name] in ("binary", "categorical", "ignored")
        if nominal and 1 < cells.nunique() <= min(_MOST_GROUPS, len(cells) / 4):
            means = scores.groupby(cells.to_numpy()).transform("mean")
            shares[name] = means.var().sum() / (scores.var().sum() or 1)
    return max(
        (name for name in shares if shares[name] > 0.02), key=shares.__getitem__, default=None
    )


def _cell(value: Any, digits: str = ".15g") -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    is_number = isinstance(value, Real) and not isinstance(value, Integral)
    return f"{float(format(value, digits)):.15g}" if is_number else str(value)
