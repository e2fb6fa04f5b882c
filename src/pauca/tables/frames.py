"""Results as arrays or frames of the same kind as the user's own."""

from collections.abc import Hashable, Mapping
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd

from pauca._core.checks import unmasked
from pauca.tables.cells import Cells, TableLike, as_label

_MOST_WHOLE_DIGITS = 309  # of a float, as Python's own decimals have no limit


def fill_gaps(X: TableLike, cells: Cells, gap_values: Mapping[int, np.ndarray]) -> TableLike:
    """Return a copy of `X`, of its own type, with these values in the gaps of some columns."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        has_labels = cells.labels or any(each.dtype == object for each in gap_values.values())
        filled = np.array(unmasked(X), object if has_labels else None)
        for index, values in gap_values.items():
            filled[cells.gaps(index), index] = values
        return filled
    changed = [
        _filled(series, np.flatnonzero(cells.gaps(index)), gap_values[index])
        for index, series in enumerate(frame.iter_columns())
        if len(gap_values.get(index, ()))
    ]
    return frame.with_columns(changed).to_native() if changed else frame.clone().to_native()


def make_table(names: list[Hashable], columns: list[np.ndarray], library: str | None) -> TableLike:
    """Return the columns as a frame of that library, or as an array if it is None."""
    if library is None:
        return np.column_stack(columns)
    lists = (each.tolist() if each.dtype == object else each for each in columns)
    return nw.from_dict(dict(zip(names, lists, strict=True)), backend=library).to_native()  # type: ignore[arg-type]


def frame_like(X: TableLike, names: list[Hashable], values: np.ndarray) -> TableLike:
    """Return a frame of the library and with the index of `X`, or else one of pandas."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and not frame.implementation.is_pandas():
        return make_table(list(map(str, names)), list(values.T), frame.implementation.value)
    return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, names)


def _filled(series: nw.Series, gaps: np.ndarray, values: np.ndarray) -> nw.Series:
    """Return a copy of the series, in its own dtype, with the values in the rows `gaps`."""
    native = series.to_native()
    is_labels = values.dtype == object
    if series.is_null().all() and not _can_hold(series.dtype, is_labels):  # it had no type to keep
        return nw.new_series(series.name, values.tolist(), backend=series.implementation)
    if series.dtype.is_integer():  # a small type must not wrap round
        limits = np.iinfo(str(series.dtype).lower())
        values = values.astype(float).clip(limits.min, limits.max)
    if digits := _decimal_digits(series):
        values = _as_decimals(values, *digits)
    if not series.implementation.is_pandas_like():
        new = nw.new_series(series.name, values.tolist(), backend=series.implementation)
        return series.scatter(gaps.tolist(), new.cast(series.dtype))
    if native.dtype == "category":
        listed = {as_label(each): each for each in native.cat.categories}
        native = native.cat.add_categories([v for v in dict.fromkeys(values) if v not in listed])
        values = np.array([listed.get(each, each) for each in values], object)
    native = native.copy()
    native.iloc[gaps] = (
        values.astype(getattr(native.dtype, "numpy_dtype", native.dtype))
        if native.dtype.kind == "f"
        else values
    )
    return nw.from_native(native, series_only=True)


def _decimal_digits(series: nw.Series) -> tuple[int, int] | None:
    """Return how many digits a column of decimals has in all, and after the point."""
    if isinstance(series.dtype, nw.Decimal):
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


def _can_hold(dtype: nw.dtypes.DType, labels: bool) -> bool:
    """Return whether a dtype can hold labels, or else numbers."""
    general = dtype in (nw.Object, nw.Categorical, nw.Enum)
    return general or (dtype in (nw.String, nw.Boolean) if labels else dtype.is_numeric())
