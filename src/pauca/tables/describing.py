"""Give each column of a table its type, as declared or else as inferred."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from pauca.tables.answer_scales import scale_order
from pauca.tables.cells import Cells
from pauca.tables.summary import ColumnSummary
from pauca.tables.types import Column
from pauca.tables.types.carried import Empty
from pauca.tables.types.continuous import Continuous

Declarations = Mapping[Any, Any]
"""A user's `columns=`: for a column's name, its type's name, a list of levels, or `Binomial`."""

_FIRST_ROWS = 64  # enough to show that most columns are continuous, which spares them a full look
_MOST_STEPS = 11  # of an answer scale, as in one from 0 to 10
_ROWS_A_STEP = 2  # on average; rarer labels are more likely the names of rows


def describe(
    cells: Cells,
    declared: Declarations | None,
    weights: np.ndarray,
    most_levels: int,
    may_transform: bool = True,
) -> list[Column]:
    """Return the table's columns, as the rows that have weight show them.

    Without `may_transform`, no numbers are inferred to be skewed, counted or ordinal.
    """
    if not isinstance(declared, Mapping | None):
        raise ValueError(
            f"columns must map names to types, as in {{'q1': 'binary'}}; got {declared!r}"
        )
    by_index = {cells.index_of(name): each for name, each in (declared or {}).items()}
    if not weights.all():
        cells, weights = cells.rows(weights > 0), weights[weights > 0]

    is_continuous = _plainly_continuous(cells, may_transform)
    columns: list[Column] = []
    for index, name in enumerate(cells.names):
        declaration = by_index.get(index)
        if is_continuous[index] and declaration in (None, Continuous.kind):
            columns.append(Continuous(index, name))
        else:
            summary = ColumnSummary(cells, index, weights, most_levels, may_transform)
            columns.append(_column(summary, declaration))
    for column in list(columns):
        column.describe_others(columns, by_index)
    return columns


def require_varying(columns: list[Column], n_rows: int) -> None:
    """Refuse a table in which there is nothing to model."""
    if all(column.measurement is None for column in columns):
        raise ValueError(
            f"No column varies over these {n_rows} samples, apart from any identifiers, "
            "dates and text, so there is nothing to fit"
        )


def kinds(columns: list[Column]) -> dict[Hashable, str]:
    """Return the name of each column's type, as `column_types_` shows it."""
    return {column.name: column.kind for column in columns}


def _plainly_continuous(cells: Cells, may_transform: bool) -> np.ndarray:
    """Return for each column whether its first rows vary, have fractions, and show no skew."""
    head = np.sort(cells.numbers[:_FIRST_ROWS], axis=0)
    has_three_values = (np.diff(head, axis=0) > 0).sum(axis=0) > 1
    has_fractions = (head % 1 > 0).any(axis=0)
    return has_three_values & has_fractions & ((head[0] < 0) | (not may_transform))


def _column(summary: ColumnSummary, declaration: Any) -> Column:
    if isinstance(summary.dtype, list) and declaration in (None, "ordinal"):
        declaration = summary.dtype  # the frame's own order of its labels
    elif declaration in (None, "ordinal") and _may_be_answers(summary):
        declaration = scale_order(summary.levels) or declaration
    declared_type = None if declaration is None else _declared_type(summary.name, declaration)

    if declared_type and (declared_type.is_carried or not declared_type.may_be_empty):
        return declared_type.learn(summary, declaration)
    if declared_type and summary.dtype in ("date", "text"):
        raise ValueError(
            f"Column {summary.name!r} holds {summary.dtype} values; convert it to numbers or labels"
        )
    if summary.is_empty:
        return Empty.learn(summary, declaration)
    return (declared_type or _inferred_type(summary)).learn(summary, declaration)


def _may_be_answers(summary: ColumnSummary) -> bool:
    """Return whether the column holds a few labels, which repeat and so name no rows."""
    if summary.dtype is not None or not summary.holds_labels:
        return False
    n_labels = len(summary.values)
    return n_labels <= _MOST_STEPS and bool(summary.counts.sum() >= _ROWS_A_STEP * n_labels)


def _declared_type(name: Hashable, declaration: object) -> type[Column]:
    for each in Column.types.values():
        if each.is_declared_by(declaration):
            return each
    names = [kind for kind, each in Column.types.items() if each.is_declarable and each.measurement]
    raise ValueError(
        f"Column {name!r} has the unknown type {declaration!r}; use one of "
        f"{', '.join(sorted(names))}, ignored, a list of levels in order, or Binomial"
    )


def _inferred_type(summary: ColumnSummary) -> type[Column]:
    inferable = [each for each in Column.types.values() if each.precedence is not None]
    in_order = sorted(inferable, key=lambda each: each.precedence or 0)
    return next(each for each in in_order if each.recognises(summary))
