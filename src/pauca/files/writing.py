"""Write a frame as a new table, in which text stays text."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from pauca.files.numbers import is_number
from pauca.files.suffixes import TEXT, has_suffix
from pauca.saving.atomic import replacing

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384
_FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f]")  # a workbook cannot hold these


def require_format(path: Path, shape: tuple[int, int] = (0, 0)) -> None:
    """Refuse, before any work, a name whose format cannot be written or cannot hold the table."""
    if not has_suffix(path, (*TEXT, ".xlsx", ".parquet")):
        raise ValueError(f"{path}: the name must end in .csv, .tsv, .txt, .xlsx or .parquet")
    if has_suffix(path, (".parquet",)) and not find_spec("pyarrow"):
        raise ValueError("writing parquet needs pyarrow; run pip install pyarrow")
    if has_suffix(path, (".xlsx",)) and (shape[0] >= _SHEET_ROWS or shape[1] > _SHEET_COLUMNS):
        raise ValueError(f"{path}: the table is too large for a workbook; use .csv or .parquet")


def write_table(path: Path, frame: pd.DataFrame, header: bool = True) -> None:
    """In a text file, a label that a spreadsheet would run as a formula gets a leading quote."""
    if any(frame.index.names) and not has_suffix(path, (".parquet",)):
        frame = frame.reset_index()
    with replacing(path) as file:
        if has_suffix(path, (".parquet",)):
            frame.to_parquet(file)
        elif has_suffix(path, (".xlsx",)):
            _workbook(frame, header).save(file)
        else:
            labels = frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
            safe = frame.rename(columns=_defused)
            for name, cells in labels.items():
                safe[_defused(name)] = cells.astype(object).map(_defused)
            separator = "," if has_suffix(path, (".csv",)) else "\t"
            safe.to_csv(file, sep=separator, index=False, header=header, float_format=_shortest)


def put(cell: Any, value: Any) -> None:
    """Set a workbook's cell."""
    if isinstance(value, str):
        cell.value, cell.data_type = _CONTROL.sub(lambda found: repr(found[0])[1:-1], value), "s"
    else:
        cell.value = value


def _workbook(frame: pd.DataFrame, header: bool) -> Any:
    import openpyxl

    book, rows = openpyxl.Workbook(), frame.astype(object).where(frame.notna(), None)
    for line, row in enumerate([list(frame)] * header + rows.to_numpy().tolist(), 1):
        for place, value in enumerate(row, 1):
            plain = pd.api.types.is_scalar(value) and not getattr(value, "tzinfo", None)
            plain &= not (isinstance(value, int) and abs(value) >= 10**15)  # a cell holds 15 digits
            put(book.active.cell(line, place), value if plain else str(value))
    return book


def _defused(value: Any) -> Any:
    risky = isinstance(value, str) and _FORMULA.match(value) and not is_number(value)
    return f"'{value}" if risky else value


def _shortest(number: float) -> str:
    return str(number).removesuffix(".0")
