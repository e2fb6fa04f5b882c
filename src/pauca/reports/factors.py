"""The page that reports on a table's factors."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from pauca.plot import factors as figures
from pauca.reports.factor_study import LEVEL, MOST_COMPARED_COLUMNS, SALIENT, Study
from pauca.reports.page import render

# These keep the page's tables and its map of the rows legible.
_MAX_OUTPUTS_SHOWN = 150  # rows in the table of loadings
_MAX_FACTORS_SHOWN = 10  # columns in that table
_MAX_GROUPS = 8  # colours on the map
_MAX_MARKED_ROWS = 5  # unusual rows that are numbered on the map

_MIN_ROWS_PER_GROUP = 4  # on average; smaller groups would seem well separated by chance
_MIN_ETA_SQUARED = 0.02  # groups that explain less of the map's variance are not worth colouring
_EXACT_FORMAT = ".15g"  # the digits that float64 always keeps, so a cell shows as it was typed
_ESTIMATE_FORMAT = ".4g"  # more digits would overstate a prediction's precision
_MODEL_NAMES = {
    "FactorAnalysis": "Linear",
    "FactorMixture": "Clusters, each linear",
    "HNFA": "Curved (HNFA)",
}


def factor_report(study: Study, source: str, notes: list[str]) -> str:
    """Return an HTML page on a study. `source` names the table, and `notes` say how it was read."""
    grouping = _grouping_column(study)
    groups = None
    if grouping is not None:
        groups = [_format_cell(cell) or None for cell in study.frame[grouping]]
    unusual = _unusual_rows(study)
    marked = {row["row"]: str(row["number"]) for row in unusual[:_MAX_MARKED_ROWS]}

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
        rivals=None if study.comparison is None else _comparison_section(study.comparison),
        shown=range(min(len(study.factors), _MAX_FACTORS_SHOWN)),
        order=_output_order(study.loadings[0]),
        row_map=figures.row_map(study.scores, groups, marked),
        grouping=grouping,
        unusual=unusual,
        level=LEVEL,
        salient=SALIENT,
        most_compared=MOST_COMPARED_COLUMNS,
    )


def _output_order(loadings: np.ndarray) -> np.ndarray:
    """Return the indices of the outputs that load most, grouped by the factor they load most on.

    `loadings` has shape (outputs, factors).
    """
    magnitudes = abs(loadings)
    strongest = np.argsort(-magnitudes.max(axis=1), kind="stable")[:_MAX_OUTPUTS_SHOWN]
    main_factors = magnitudes.argmax(axis=1)[strongest]
    return strongest[np.argsort(main_factors, kind="stable")]


def _unusual_rows(study: Study) -> list[dict[str, Any]]:
    """Return the study's unusual rows, each with its number, its name and its cells as text."""
    identifiers = study.identifiers()
    rows = study.unusual.to_dict("records")
    for row in rows:
        index = row["row"]
        row["number"] = study.row_numbers[index] + 1
        row["name"] = _format_cell(study.frame[identifiers[0]].iloc[index]) if identifiers else ""
        row["value"] = _format_cell(row["value"])
        row["expected"] = _format_cell(row["expected"], _ESTIMATE_FORMAT)
    return rows


def _comparison_section(comparison: pd.DataFrame) -> dict[str, object]:
    """Return the template's values on the models, and what the best nonlinear one gains.

    `comparison` lists the models as `pauca.compare` does, with the best predictor first.
    """
    rows = {
        row["model"]: row | {"name": _MODEL_NAMES[row["model"]]}
        for row in comparison.to_dict("records")
    }
    linear = rows["FactorAnalysis"]
    nonlinear = next(row for model, row in rows.items() if model != "FactorAnalysis")
    least_cost = comparison["cost"].min()
    return {
        "rows": list(rows.values()),
        "least_cost": least_cost,
        "evidence_gain": linear["cost"] - least_cost,
        "rival": nonlinear,
        "error_gain": 1 - nonlinear["held_out_error"] / linear["held_out_error"],
        "cost_gain": linear["cost"] - nonlinear["cost"],
    }


def _grouping_column(study: Study) -> str | None:
    """Return the nominal column whose groups the first two factors separate best, if any.

    The measure is eta squared: the share of the scores' variance that lies between the groups.
    """
    scores = pd.DataFrame(study.scores[:, :2])
    total_variance = scores.var().sum() or 1
    max_groups = min(_MAX_GROUPS, len(study.frame) / _MIN_ROWS_PER_GROUP)

    eta_squared = {}
    for name, cells in study.frame.items():
        is_nominal = study.model.column_types_[name] in ("binary", "categorical", "ignored")
        if is_nominal and 1 < cells.nunique() <= max_groups:
            group_means = scores.groupby(cells.to_numpy()).transform("mean")
            eta_squared[name] = group_means.var().sum() / total_variance

    candidates = [name for name, share in eta_squared.items() if share > _MIN_ETA_SQUARED]
    return max(candidates, key=eta_squared.__getitem__, default=None)


def _format_cell(value: object, rounding: str = _EXACT_FORMAT) -> str:
    """Return a cell as text, which is empty for a gap. `rounding` is a format for floats."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        rounded = float(format(value, rounding))
        return format(rounded, _EXACT_FORMAT)  # as 12350, where rounding alone gives 1.235e+04
    return str(value)
