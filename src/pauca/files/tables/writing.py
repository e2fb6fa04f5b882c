"""Write a frame as a new table, in which text stays text."""

import io
import math
import re
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from pauca.files.compression import write_content
from pauca.files.suffixes import PARQUET, TEXT, has_suffix, uncompressed
from pauca.files.tables.numbers import has_digits
from pauca.saving.atomic import replacing

# Excel's limits, for a sheet and for a cell.
_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_SHEET_DIGITS = 15
_SHEET_CHARACTERS = 32_767

_FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f]")  # a workbook cannot hold these


def require_format(path: Path, shape: tuple[int, int] = (0, 0)) -> None:
    """Refuse, before any work, a name whose format cannot be written or cannot hold the table."""
    if not has_suffix(uncompressed(path), TEXT) and not has_suffix(path, (".xlsx", *PARQUET)):
        raise ValueError(
            f"{path}: the name must end in .csv, .tsv, .txt, .xlsx or .parquet. A .sav, .zsav, "
            ".dta, .xlsm or .mat file is written only from one of its own kind"
        )
    if has_suffix(path, PARQUET) and not find_spec("pyarrow"):
        raise ValueError("writing parquet needs pyarrow; run pip install pyarrow")
    if has_suffix(path, (".xlsx",)) and (shape[0] >= _SHEET_ROWS or shape[1] > _SHEET_COLUMNS):
        raise ValueError(f"{path}: the table is too large for a workbook; use .csv or .parquet")


def write_table(path: Path, frame: pd.DataFrame, header: bool = True) -> None:
    """Write the format that the name gives. An index is kept unless it merely numbers the rows."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    if has_suffix(path, PARQUET):
        with replacing(path) as file:
            frame.apply(_of_one_type).to_parquet(file, index=False)
    elif has_suffix(path, (".xlsx",)):
        with replacing(path) as file:
            _workbook(frame, header).save(file)
    else:
        write_content(path, _text(frame, header, has_suffix(uncompressed(path), (".csv",))))


def without_controls(text: str) -> str:
    """Return the text with the characters that XML forbids spelled out."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def _of_one_type(cells: pd.Series) -> pd.Series:
    """Make text of a sheet's column that mixes kinds of cells, which parquet cannot hold."""
    kinds = set(map(type, cells.dropna())) if cells.dtype == object else set()
    is_mixed = len(kinds) > 1 and not kinds <= {int, float}
    return cells.map(str, na_action="ignore") if is_mixed else cells


def _text(frame: pd.DataFrame, header: bool, with_commas: bool) -> bytes:
    """A label that a spreadsheet would run as a formula gets a leading quote."""
    safe = frame.rename(columns=_defused)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            labels = [_defused(cell) for cell in frame.iloc[:, position].tolist()]
            safe.isetitem(position, pd.Series(labels, frame.index, object))
    content = io.BytesIO()
    separator = "," if with_commas else "\t"
    safe.to_csv(content, sep=separator, index=False, header=header, float_format=_shortest)
    return content.getvalue()


def _workbook(frame: pd.DataFrame, header: bool) -> Any:
    import openpyxl

    book, rows = openpyxl.Workbook(), frame.astype(object).where(frame.notna(), None)
    for line, row in enumerate([list(frame)] * header + rows.to_numpy().tolist(), 1):
        for column, value in enumerate(row, 1):
            if value is not None:
                _put(book.active.cell(line, column), value)
    return book


def _put(cell: Any, value: Any) -> None:
    """Set a workbook's cell. What a cell cannot hold exactly becomes text."""
    from openpyxl.cell.cell import TIME_TYPES

    if isinstance(value, float) and math.isfinite(value):
        cell.value, cell.data_type = repr(float(value)), "n"  # openpyxl would keep 16 digits
        return
    is_number = isinstance(value, int | Decimal)
    is_short = is_number and len(Decimal(value).as_tuple().digits) <= _SHEET_DIGITS
    if is_short or (isinstance(value, TIME_TYPES) and not getattr(value, "tzinfo", None)):
        cell.value = value
    elif len(text := without_controls(str(value))) <= _SHEET_CHARACTERS:
        cell.value, cell.data_type = text, "s"
    else:
        raise ValueError(f"cell {cell.coordinate} is too long for a workbook; use .csv or .parquet")


def _defused(value: Any) -> Any:
    is_risky = isinstance(value, str) and _FORMULA.match(value) and not has_digits(value)
    return f"'{value}" if is_risky else value


def _shortest(number: float) -> str:
    return str(number).removesuffix(".0")
