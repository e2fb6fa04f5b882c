"""A user's array or frame as plain numbers and labels."""

import datetime
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_array

from pauca._core.checks import is_plain, unmasked
from pauca._core.summaries import has_gaps

TableLike = Any
"""An array, a list of rows, or a frame of any library that narwhals knows."""
Label = str | float | int | bool
Dtype = str | list[Label] | None
"""What a frame's dtype says: "integer", "identifier", "date", "text", or levels in order."""

_CONTAINERS = list | tuple | dict | set | bytes | np.ndarray
_TIMES = datetime.date | datetime.time | datetime.timedelta


class Cells(NamedTuple):
    """A table's cells, whatever they came in."""

    names: list[Hashable]
    numbers: np.ndarray
    """Of shape (rows, columns). It is NaN in gaps, and throughout the columns that hold labels."""
    labels: dict[int, np.ndarray]
    """For the index of a column of labels, an array of objects with None in its gaps."""
    library: str | None
    """That of a frame, such as "pandas"."""
    dtypes: Mapping[int, Dtype] = {}

    @classmethod
    def blank(cls, names: list[Hashable], n_rows: int) -> "Cells":
        """Return rows in which every cell is missing."""
        return cls(names, np.full((n_rows, len(names)), np.nan), {}, None)

    def index_of(self, name: Hashable) -> int:
        """Return the position of the column with this name."""
        if name not in self.names:
            raise ValueError(f"X has no column {name!r}; its columns start with {self.names[:8]}")
        return self.names.index(name)

    def column(self, index: int) -> np.ndarray:
        """Return a column as objects, with None in its gaps."""
        if index in self.labels:
            return self.labels[index]
        values = self.numbers[:, index]
        return np.where(np.isnan(values), np.array(None), values)

    def gaps(self, index: int) -> np.ndarray:
        """Return whether each cell of a column is missing."""
        if index in self.labels:
            return np.equal(self.labels[index], None)  # type: ignore[call-overload]
        return np.isnan(self.numbers[:, index])

    def rows(self, chosen: np.ndarray | slice) -> "Cells":
        """Return some of the rows."""
        labels = {index: each[chosen] for index, each in self.labels.items()}
        return self._replace(numbers=self.numbers[chosen], labels=labels)

    def hiding(self, hidden: np.ndarray) -> "Cells":
        """Return the cells with gaps where `hidden`, of shape (rows, columns), is true."""
        labels = {
            index: np.where(hidden[:, index], np.array(None), each)
            for index, each in self.labels.items()
        }
        return self._replace(numbers=np.where(hidden, np.nan, self.numbers), labels=labels)


def read_cells(X: TableLike) -> Cells:
    """Return the cells of an array or frame. Infinity is an error that names the cell."""
    if is_plain(X):
        cells = Cells(list(range(X.shape[1])), X.astype(np.float64, copy=False), {}, None)
    elif _is_all_floats(X):
        cells = Cells(X.columns.tolist(), X.to_numpy(np.float64), {}, "pandas")
    elif isinstance(frame := nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise ValueError("X is a lazy frame; collect or compute it first")
    elif isinstance(frame, nw.DataFrame):
        cells = _from_frame(frame)
    else:
        cells = _from_array(X)
    if has_gaps(cells.numbers).any() and (infinite := np.isinf(cells.numbers)).any():
        row, index = np.argwhere(infinite)[0]
        raise ValueError(f"X[{row}, {cells.names[index]!r}] is infinite")
    return cells


def _is_all_floats(X: TableLike) -> bool:
    """Return whether it is a frame that is an array with names, and can be read in one piece."""
    if not (isinstance(X, pd.DataFrame) and X.size and X.columns.is_unique):
        return False
    return all(isinstance(each, np.dtype) and each.kind == "f" for each in set(X.dtypes))


def _from_frame(frame: nw.DataFrame) -> Cells:
    if frame.shape[0] == 0 or frame.shape[1] == 0:
        raise ValueError(f"X has no cells: its shape is {frame.shape}")
    series = list(frame.iter_columns())
    dtypes = dict(enumerate(map(_dtype, series)))
    columns = list(map(_from_series, series, dtypes.values()))
    return _from_columns(list(frame.columns), columns, frame.implementation.value)._replace(
        dtypes=dtypes
    )


def _from_array(X: TableLike) -> Cells:
    if isinstance(X, list) and np.asarray(X).dtype.kind == "U":  # numbers would become text
        X = np.array(X, object)
    array = check_array(unmasked(X), dtype=None, ensure_all_finite=False)
    names: list[Hashable] = list(range(array.shape[1]))
    if array.dtype.kind not in "biuf":
        return _from_columns(names, [_from_objects(each) for each in array.T], None)
    whole = np.ma.is_masked(X) and X.dtype.kind in "iu"
    dtypes = dict.fromkeys(range(len(names)), "integer") if whole else {}
    return Cells(names, array.astype(np.float64, copy=False), {}, None, dtypes)


def _dtype(series: nw.Series) -> Dtype:
    """Return what a column's dtype says of its type, or None if it leaves that to its values."""
    if series.dtype.is_float():
        return None
    present = series.drop_nulls()
    if series.dtype.is_integer() or (
        isinstance(series.dtype, nw.Decimal) and not series.dtype.scale
    ):
        return (
            "identifier" if len(present) and _are_long(present.min(), present.max()) else "integer"
        )
    if series.dtype == nw.Object and len(present):
        if isinstance(next(iter(present)), _CONTAINERS):
            return "text"
        if pd.api.types.infer_dtype(cells := present.to_list()) == "integer" and _are_long(*cells):
            return "identifier"
    native = str(getattr(series.to_native(), "dtype", ""))
    if native.startswith("Sparse"):
        raise ValueError(f"Column {series.name!r} is sparse; convert it with .sparse.to_dense()")
    if series.dtype.is_temporal() or native.startswith("period"):
        return "date"
    if isinstance(series.dtype, nw.Enum):
        return list(map(as_label, series.dtype.categories))
    known = (nw.Object, nw.String, nw.Boolean, nw.Categorical)
    if series.dtype.is_numeric() or series.dtype in known or series.is_null().all():
        return None
    return "text"


def _are_long(*numbers: Any) -> bool:
    """Return whether floats could not tell such whole numbers apart."""
    return any(abs(int(each)) > 2**53 for each in numbers)


def _from_series(series: nw.Series, dtype: Dtype) -> np.ndarray:
    """Return a column as floats, or else as labels. Dates and text become empty labels."""
    if series.dtype.is_numeric():  # nulls come as NaN
        return (series if series.dtype == nw.Float64 else series.cast(nw.Float64)).to_numpy()
    values, missing = np.full(len(series), None), series.is_null().to_numpy()
    values[~missing] = "" if dtype in ("date", "text") else series.drop_nulls().to_list()
    if series.dtype in (nw.Object, nw.String):
        return _from_objects(values)
    return np.array(list(map(as_label, values)), object)


def as_label(label: Any) -> Label:
    """Return a value as a model file can hold it. A date or an interval counts by its text."""
    label = label.item() if isinstance(label, np.generic) else label
    is_plain_value = isinstance(label, str | Real | None)
    return label if is_plain_value else str(label)


def _from_objects(values: np.ndarray) -> np.ndarray:
    """Return floats if all that is present are numbers, and otherwise labels."""
    cells = np.where(pd.isna(values), np.array(None), values).tolist()
    if any(isinstance(each, str | bool | np.bool_ | _TIMES) for each in cells):
        return np.array(list(map(as_label, cells)), object)
    return np.array([np.nan if each is None else float(each) for each in cells])


def _from_columns(names: list[Hashable], columns: list[np.ndarray], library: str | None) -> Cells:
    labels = {index: each for index, each in enumerate(columns) if each.dtype == object}
    numbers = np.array(
        [
            np.full(len(each), np.nan) if index in labels else each
            for index, each in enumerate(columns)
        ]
    )
    return Cells(names, numbers.T, labels, library)
