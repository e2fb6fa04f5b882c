"""From a model's predictions for a table's gaps to values that those gaps may take."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca.tables.cells import Cells, TableLike, read_cells
from pauca.tables.types.carried import Ignored
from pauca.tables.types.column import Column, Predictions

GapValues = dict[int, np.ndarray]
"""For a column's index, a value for each of its gaps."""


def matching_cells(model: BaseEstimator, X: TableLike) -> Cells:
    """Return the cells of `X`, which must have the columns that the model was fitted to."""
    check_is_fitted(model)
    cells = read_cells(X)
    validate_data(model, X, reset=False, skip_check_array=True)
    # scikit-learn compares names only if they are all strings.
    were_compared = not cells.library or all(isinstance(name, str) for name in cells.names)
    if not were_compared and cells.names != list(model.column_types_):
        raise ValueError("X must have the same columns as in fit, in the same order")
    return cells


def warn_of_unfilled_gaps(cells: Cells, columns: list[Column]) -> None:
    """Name the columns that will keep their gaps, apart from those that the user had ignored."""
    carried = [each for each in columns if each.is_carried and not isinstance(each, Ignored)]
    if left := [f"{each.name!r} ({each.kind})" for each in carried if cells.gaps(each.index).any()]:
        message = f"Gaps stay in the columns that are not modelled: {', '.join(left)}"
        warnings.warn(message, stacklevel=3)


def fill_values(cells: Cells, columns: list[Column], predictions: Predictions) -> GapValues:
    """Return the best value for each gap."""
    return {
        index: columns[index].fill_values(prediction, cells.dtypes.get(index))
        for index, prediction in _in_own_units(cells, columns, predictions).items()
    }


def fill_limits(
    cells: Cells, columns: list[Column], predictions: Predictions, ends: dict[int, np.ndarray]
) -> tuple[GapValues, GapValues]:
    """Return the lower and upper limits, given the `ends` of intervals, each of shape (2, gaps)."""
    low_ends, high_ends = (
        _in_own_units(cells, columns, {index: each[side] for index, each in ends.items()})
        for side in (0, 1)
    )
    lows, highs = {}, {}
    for index, best in fill_values(cells, columns, predictions).items():
        own_ends = np.array([low_ends.get(index, ()), high_ends.get(index, ())])
        dtype = cells.dtypes.get(index)
        if limits := columns[index].fill_limits(own_ends, predictions[index], best, dtype):
            lows[index], highs[index] = limits
    return lows, highs


def _in_own_units(cells: Cells, columns: list[Column], predictions: Predictions) -> Predictions:
    """Let columns that depend on one another, as successes do on their trials, agree."""
    predictions = dict(predictions)
    for column in columns:
        column.constrain_others(cells, predictions)
    return {index: columns[index].in_own_units(cells, predictions) for index in predictions}
