"""Users' arrays and frames as plain cells, and back."""

from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from sklearn.utils import check_array

from pauca.factors.summaries import has_gaps
from pauca.rows.checks import unmasked


class Cells(NamedTuple):
    """`numbers` is NaN where a cell is missing, and throughout the columns that hold labels."""

    names: list[Any]
    numbers: np.ndarray
    labels: dict[int, np.ndarray]  # object arrays, with None where missing
    library: str | None  # of a frame

    def column(self, place: int) -> np.ndarray:
        """As objects, with None where missing."""
        if place in self.labels:
            return self.labels[place]
        values = self.numbers[:, place]
        return np.where(np.isnan(values), np.array(None), values)

    def gaps(self, place: int) -> np.ndarray:
        if place in self.labels:
            return np.array([label is None for label in self.labels[place]])
        return np.isnan(self.numbers[:, place])


def read_cells(X: Any) -> Cells:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        if frame.shape[0] == 0 or frame.shape[1] == 0:
            raise ValueError(f"X has no cells: its shape is {frame.shape}")
        columns = [_from_series(series) for series in frame.iter_columns()]
        cells = _from_columns(frame.columns, columns, frame.implementation.value)
    else:
        if isinstance(X, list) and np.asarray(X).dtype.kind == "U":  # numbers would become text
            X = np.array(X, object)
        array = check_array(unmasked(X), dtype=None, ensure_all_finite=False)
        names = list(range(array.shape[1]))
        if array.dtype.kind in "biuf":
            cells = Cells(names, array.astype(np.float64, copy=False), {}, None)
        else:
            cells = _from_columns(names, [_from_objects(each) for each in array.T], None)
    if has_gaps(cells.numbers).any() and (infinite := np.isinf(cells.numbers)).any():
        row, place = np.argwhere(infinite)[0]
        raise ValueError(f"X[{row}, {cells.names[place]!r}] is infinite")
    return cells


def fill_gaps(X: Any, gaps: np.ndarray, columns: list[np.ndarray]) -> Any:
    """A copy of `X`, of its own type, with the values of `columns` wherever `gaps` is true."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        filled = np.array(unmasked(X), object if any(c.dtype == object for c in columns) else None)
        for place, column in enumerate(columns):
            filled[gaps[:, place], place] = column[gaps[:, place]]
        return filled
    changed = []
    for series, missing, column in zip(frame.iter_columns(), gaps.T, columns, strict=True):
        if missing.any():
            values = column[missing].tolist()
            if column.dtype != object and not series.dtype.is_float():
                whole = series.dtype.is_integer() and (column[missing] % 1 == 0).all()
                series = series if whole else series.cast(nw.Float64)
            elif column.dtype == object and series.dtype != nw.Object and series.is_null().all():
                series = series.cast(nw.String)
            new = nw.new_series(series.name, values, backend=frame.implementation)
            changed.append(
                series.scatter(np.flatnonzero(missing).tolist(), _cast_like(new, series))
            )
    return frame.with_columns(changed).to_native() if changed else frame.clone().to_native()


def make_table(names: list[Any], columns: list[np.ndarray], library: str | None) -> Any:
    if library is None:
        return np.column_stack(columns)
    lists = (each.tolist() if each.dtype == object else each for each in columns)
    return nw.from_dict(dict(zip(names, lists, strict=True)), backend=library).to_native()  # type: ignore[arg-type]


def _cast_like(new: Any, series: Any) -> Any:
    if series.implementation.is_pandas_like():  # pandas converts values as it stores them
        return new.to_list()
    return new.cast(series.dtype)


def _from_series(series: Any) -> np.ndarray:
    missing = series.is_null().to_numpy()
    values = np.full(len(series), None)
    if series.dtype.is_numeric():
        values = np.full(len(series), np.nan)
        values[~missing] = series.drop_nulls().cast(nw.Float64).to_numpy()
        return values
    if series.dtype.is_temporal() or series.dtype.is_nested():
        raise ValueError(f"Column {series.name!r} has dtype {series.dtype}; drop it, or convert it")
    values[~missing] = series.drop_nulls().to_list()
    return _from_objects(values) if series.dtype in (nw.Object, nw.String) else values


def _from_objects(values: np.ndarray) -> np.ndarray:
    """Floats if all that is present are numbers, and otherwise labels."""
    cells = [each.item() if isinstance(each, np.generic) else each for each in values]
    cells = [
        None if each is None or (isinstance(each, Real) and each != each) else each
        for each in cells
    ]
    if any(isinstance(each, str | bool) for each in cells):
        return np.array(cells, object)
    return np.array([np.nan if each is None else float(each) for each in cells])


def _from_columns(names: list[Any], columns: list[np.ndarray], library: str | None) -> Cells:
    labels = {place: each for place, each in enumerate(columns) if each.dtype == object}
    numbers = np.array(
        [
            np.full(len(each), np.nan) if place in labels else each
            for place, each in enumerate(columns)
        ]
    )
    return Cells(names, numbers.T, labels, library)
