"""Users' arrays and frames as plain cells, and back."""

import datetime
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_array

from pauca._core.checks import is_plain, unmasked
from pauca._core.summaries import has_gaps

_CONTAINERS = list | tuple | dict | set | bytes | np.ndarray
_MOST_WHOLE_DIGITS = 309  # of a float, as Python's own decimals have no limit
_TIMES = datetime.date | datetime.time | datetime.timedelta


class Cells(NamedTuple):
    """`numbers` is NaN where a cell is missing, and throughout the columns that hold labels."""

    names: list[Any]
    numbers: np.ndarray
    labels: dict[int, np.ndarray]  # object arrays, with None where missing
    library: str | None  # of a frame
    dtypes: Mapping[int, Any] = {}  # "integer", a carried kind, or ordered levels in a list

    def column(self, place: int) -> np.ndarray:
        """As objects, with None where missing."""
        if place in self.labels:
            return self.labels[place]
        values = self.numbers[:, place]
        return np.where(np.isnan(values), np.array(None), values)

    def gaps(self, place: int) -> np.ndarray:
        if place in self.labels:
            return np.equal(self.labels[place], None)  # type: ignore[call-overload]
        return np.isnan(self.numbers[:, place])

    def rows(self, chosen: Any) -> "Cells":
        labels = {place: each[chosen] for place, each in self.labels.items()}
        return self._replace(numbers=self.numbers[chosen], labels=labels)

    def hiding(self, hidden: np.ndarray) -> "Cells":
        labels = {
            at: np.where(hidden[:, at], np.array(None), each) for at, each in self.labels.items()
        }
        return self._replace(numbers=np.where(hidden, np.nan, self.numbers), labels=labels)


def read_cells(X: Any) -> Cells:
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
        row, place = np.argwhere(infinite)[0]
        raise ValueError(f"X[{row}, {cells.names[place]!r}] is infinite")
    return cells


def fill_gaps(X: Any, cells: Cells, fillings: Mapping[int, np.ndarray]) -> Any:
    """A copy of `X`, of its own type. `fillings` has the values for the gaps of some columns."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        has_labels = cells.labels or any(each.dtype == object for each in fillings.values())
        filled = np.array(unmasked(X), object if has_labels else None)
        for place, values in fillings.items():
            filled[cells.gaps(place), place] = values
        return filled
    changed = [
        _filled(series, np.flatnonzero(cells.gaps(place)), fillings[place])
        for place, series in enumerate(frame.iter_columns())
        if len(fillings.get(place, ()))
    ]
    return frame.with_columns(changed).to_native() if changed else frame.clone().to_native()


def make_table(names: list[Any], columns: list[np.ndarray], library: str | None) -> Any:
    if library is None:
        return np.column_stack(columns)
    lists = (each.tolist() if each.dtype == object else each for each in columns)
    return nw.from_dict(dict(zip(names, lists, strict=True)), backend=library).to_native()  # type: ignore[arg-type]


def frame_like(X: Any, names: list[Any], values: np.ndarray) -> Any:
    """A frame with a row for each of `X`: of its library and with its index, or else of pandas."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and not frame.implementation.is_pandas():
        return make_table(list(map(str, names)), list(values.T), frame.implementation.value)
    return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, names)


def _is_all_floats(X: Any) -> bool:
    """Such a frame is an array with names, and need not be gone through column by column."""
    if not (isinstance(X, pd.DataFrame) and X.size and X.columns.is_unique):
        return False
    return all(isinstance(each, np.dtype) and each.kind == "f" for each in set(X.dtypes))


def _from_frame(frame: Any) -> Cells:
    if frame.shape[0] == 0 or frame.shape[1] == 0:
        raise ValueError(f"X has no cells: its shape is {frame.shape}")
    series = list(frame.iter_columns())
    dtypes = dict(enumerate(map(_dtype, series)))
    columns = list(map(_from_series, series, dtypes.values()))
    return _from_columns(frame.columns, columns, frame.implementation.value)._replace(dtypes=dtypes)


def _from_array(X: Any) -> Cells:
    if isinstance(X, list) and np.asarray(X).dtype.kind == "U":  # numbers would become text
        X = np.array(X, object)
    array = check_array(unmasked(X), dtype=None, ensure_all_finite=False)
    names = list(range(array.shape[1]))
    if array.dtype.kind not in "biuf":
        return _from_columns(names, [_from_objects(each) for each in array.T], None)
    whole = np.ma.is_masked(X) and X.dtype.kind in "iu"
    dtypes = dict.fromkeys(names, "integer") if whole else {}
    return Cells(names, array.astype(np.float64, copy=False), {}, None, dtypes)


def _filled(series: Any, gaps: np.ndarray, values: np.ndarray) -> Any:
    native, is_labels = series.to_native(), values.dtype == object
    if series.is_null().all() and not _can_hold(series.dtype, is_labels):  # it had no type to keep
        return nw.new_series(series.name, values.tolist(), backend=series.implementation)
    if series.dtype.is_integer():  # a small type must not wrap round
        limits = np.iinfo(str(series.dtype).lower())
        values = values.astype(float).clip(limits.min, limits.max)
    if places := _decimal_digits(series):
        values = _as_decimals(values, *places)
    if not series.implementation.is_pandas_like():
        new = nw.new_series(series.name, values.tolist(), backend=series.implementation)
        return series.scatter(gaps.tolist(), new.cast(series.dtype))
    if native.dtype == "category":
        listed = {_plain(each): each for each in native.cat.categories}
        native = native.cat.add_categories([v for v in dict.fromkeys(values) if v not in listed])
        values = np.array([listed.get(each, each) for each in values], object)
    native = native.copy()
    native.iloc[gaps] = (
        values.astype(getattr(native.dtype, "numpy_dtype", native.dtype))
        if native.dtype.kind == "f"
        else values
    )
    return nw.from_native(native, series_only=True)


def _decimal_digits(series: Any) -> tuple[int, int] | None:
    """Return how many digits a column of decimals has in all, and after the point."""
    if series.dtype == nw.Decimal:
        return series.dtype.precision, series.dtype.scale
    present = series.drop_nulls().to_list() if series.dtype == nw.Object else []
    if present and all(isinstance(each, Decimal) and each.is_finite() for each in present):
        scale = max(0, *(-each.as_tuple().exponent for each in present))
        return _MOST_WHOLE_DIGITS + scale, scale
    return None


def _as_decimals(values: np.ndarray, precision: int, scale: int) -> np.ndarray:
    most = Decimal(f"{'9' * precision}e-{scale}")
    rounded = (Decimal(f"{value:.{scale}f}") for value in values.astype(float))
    return np.array([min(max(each, most.copy_negate()), most) for each in rounded], object)


def _can_hold(dtype: Any, labels: bool) -> bool:
    general = dtype in (nw.Object, nw.Categorical, nw.Enum)
    return general or (dtype in (nw.String, nw.Boolean) if labels else dtype.is_numeric())


def _dtype(series: Any) -> Any:
    if series.dtype.is_float():
        return None
    present = series.drop_nulls()
    if series.dtype.is_integer() or (series.dtype == nw.Decimal and not series.dtype.scale):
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
    if series.dtype == nw.Enum:
        return list(map(_plain, series.dtype.categories))
    known = (nw.Object, nw.String, nw.Boolean, nw.Categorical)
    if series.dtype.is_numeric() or series.dtype in known or series.is_null().all():
        return None
    return "text"


def _are_long(*numbers: Any) -> bool:
    """Return whether floats could not tell such whole numbers apart."""
    return any(abs(int(each)) > 2**53 for each in numbers)


def _from_series(series: Any, dtype: Any) -> np.ndarray:
    if series.dtype.is_numeric():  # nulls come as NaN
        return (series if series.dtype == nw.Float64 else series.cast(nw.Float64)).to_numpy()
    values, missing = np.full(len(series), None), series.is_null().to_numpy()
    values[~missing] = "" if dtype in ("date", "text") else series.drop_nulls().to_list()
    if series.dtype in (nw.Object, nw.String):
        return _from_objects(values)
    return np.array(list(map(_plain, values)), object)


def _plain(label: Any) -> Any:
    """A label such as a date or an interval counts by its text, which a model file can hold."""
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | Real | None) else str(label)


def _from_objects(values: np.ndarray) -> np.ndarray:
    """Floats if all that is present are numbers, and otherwise labels."""
    cells = np.where(pd.isna(values), np.array(None), values).tolist()
    if any(isinstance(each, str | bool | np.bool_ | _TIMES) for each in cells):
        return np.array(list(map(_plain, cells)), object)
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
