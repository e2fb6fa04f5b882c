"""What every model of a table does with the table that it is given to fill."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca.tables.cells import Cells, read_cells
from pauca.tables.columns import Column

ByColumn = Mapping[int, np.ndarray]


def matching_cells(model: Any, X: Any) -> Cells:
    """The cells of `X`, which must have the columns that the model was fitted to."""
    check_is_fitted(model)
    cells, names = read_cells(X), list(model.column_types_)
    validate_data(model, X, reset=False, skip_check_array=True)
    checked = not cells.library or all(isinstance(name, str) for name in cells.names)
    if not checked and cells.names != names:
        raise ValueError("X must have the same columns as in fit, in the same order")
    return cells


def fillings(cells: Cells, columns: list[Column], guesses: ByColumn) -> dict[int, np.ndarray]:
    """The values for each column's gaps, from their means or their levels' probabilities."""
    guesses = _with_counts(cells, columns, guesses)
    return {at: columns[at].best(each, cells.dtypes.get(at)) for at, each in guesses.items()}


def limits(
    cells: Cells, columns: list[Column], guesses: ByColumn, ends: ByColumn
) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """Move the ends of each gap's interval to values that it may take, around its filling."""
    best, lows, highs = fillings(cells, columns, guesses), {}, {}
    by_end = [
        _with_counts(cells, columns, {at: each[i] for at, each in ends.items()}) for i in (0, 1)
    ]
    for place, filling in best.items():
        column = columns[place]
        if column.kind == "constant":
            lows[place] = highs[place] = filling
            continue
        low, high = by_end[0][place], by_end[1][place]
        if not column.levels:
            if column.is_whole(cells.dtypes.get(place)):
                low, high = np.ceil(low), np.floor(high)
            lows[place], highs[place] = low.clip(column.least, filling), np.maximum(high, filling)
        elif column.kind == "ordinal" or (column.kind == "binary" and column.numeric):
            points, chances = column.points, guesses[place]
            inside = (points >= low[:, None]) & (points <= high[:, None])
            inside |= filling[:, None] == column.labels(np.arange(len(points)))
            inside[range(len(low)), abs(points - (chances @ points)[:, None]).argmin(axis=1)] = True
            low = column.labels(np.where(inside, points, np.inf).argmin(axis=1))
            high = column.labels(np.where(inside, points, -np.inf).argmax(axis=1))
            if column.numeric:
                low, high = np.minimum(low, filling), np.maximum(high, filling)
            lows[place], highs[place] = low, high
    return lows, highs


def _with_counts(cells: Cells, columns: list[Column], guesses: ByColumn) -> dict[int, np.ndarray]:
    """Turn the shares guessed for binomial columns into counts, of which none passes its trials."""
    guesses = dict(guesses)
    binomials = [(at, column) for at, column in enumerate(columns) if column.kind == "binomial"]
    for place, column in binomials:
        if (other := column.trials_column) in guesses:
            counts = np.ceil(cells.numbers[cells.gaps(other), place])
            guesses[other] = np.fmax(guesses[other], counts).clip(0).round()
    for place, column in binomials:
        trials = column.trials_in(cells, place).copy()
        if (other := column.trials_column) in guesses:
            trials[cells.gaps(other)] = guesses[other]
        guesses[place] = guesses[place].clip(0, 1) * trials[cells.gaps(place)]
    return guesses
