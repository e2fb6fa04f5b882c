"""Write a table's file again with its gaps filled, and all else as it was."""

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pauca.files.grids import decoded
from pauca.files.suffixes import SHEET, TEXT, has_suffix
from pauca.files.tables import Source, TableFile
from pauca.files.writing import put, write_table
from pauca.saving.atomic import replacing

_MOST_DECIMALS = 10


def write_filled(path: Path, table: TableFile, filled: pd.DataFrame) -> None:
    """In another format than the source's, only the table itself is written."""
    frame, source = table.frame, table.source
    filled = filled.copy()
    for name in frame.select_dtypes("float") if source else ():
        filled[name] = _rounded(filled[name].astype(float), frame[name])
    to_tabs = source and path.suffix.lower() == ".tsv" != source.suffix
    if source and source.separator and has_suffix(path, TEXT) and not to_tabs:
        _rewrite_text(path, source, _changes(frame, filled))
    elif source and source.suffix == path.suffix.lower() == SHEET[0]:
        _rewrite_workbook(path, source, frame, _changes(frame, filled))
    else:
        write_table(path, filled, header=not source or source.header)


def _rounded(values: pd.Series, known: pd.Series) -> pd.Series:
    """With one more decimal than the column was recorded to."""
    for decimals in range(_MOST_DECIMALS):
        if known.round(decimals).equals(known):
            return values.round(decimals + 1)
    return values


def _changes(frame: pd.DataFrame, filled: pd.DataFrame) -> Iterator[tuple[int, dict[int, Any]]]:
    """Each row that changes, with its new values by column."""
    changed, values = (frame.isna() & filled.notna()).to_numpy(), filled.to_numpy(object)
    for row in np.flatnonzero(changed.any(axis=1)).tolist():
        yield row, {column: values[row, column] for column in np.flatnonzero(changed[row]).tolist()}


def _rewrite_text(
    path: Path, source: Source, changes: Iterator[tuple[int, dict[int, Any]]]
) -> None:
    text, encoding, mark = decoded(source.content)
    lines, between = io.StringIO(text, newline="").readlines(), re.escape(source.separator or "")
    quoted = '"(?:[^"]|"")*"'
    cell = rf"(?:^|{between}) *({quoted}|[^{between}\r\n\x1a]*?)(?= *(?:{between}|[\r\n\x1a]|$))"
    cells = re.compile(rf"({quoted}|[^\s\x1a]+)" if source.separator == " " else cell)
    for row, values in changes:
        first, last = source.lines[row].tolist()
        record = "".join(lines[first - 1 : last])
        spans = [found.span(1) for found in cells.finditer(record)]
        for column, value in reversed(values.items()):
            start, end = spans[source.places[column]]
            record = record[:start] + _as_text(value, column, source) + record[end:]
        lines[first - 1 : last] = [record] + [""] * (last - first)
    with replacing(path) as file:
        file.write(mark + "".join(lines).encode(encoding))


def _as_text(value: Any, column: int, source: Source) -> str:
    if not isinstance(value, str):
        number = f"{value + 0.0:.15g}".replace(".", source.decimal)
        value = source.symbols[column].format(number)
    plain = not set(value) & {source.separator, '"', "\n"}
    return value if plain else '"' + value.replace('"', '""') + '"'


def _rewrite_workbook(
    path: Path, source: Source, frame: pd.DataFrame, changes: Iterator[tuple[int, dict[int, Any]]]
) -> None:
    """Formulas stay, except in the table, where a program that reads it needs their values."""
    import openpyxl

    book, computed = (
        openpyxl.load_workbook(io.BytesIO(source.content), data_only=only) for only in (False, True)
    )
    sheet = book[source.sheet]

    def cell(row: int, column: int) -> Any:
        return sheet.cell(int(source.lines[row, 1]), source.places[column] + 1)

    cells = (cell(row, column) for row, column in np.argwhere(frame.notna()).tolist())
    if formulas := [each for each in cells if each.data_type == "f"]:
        warnings.warn(
            f"The table's {len(formulas):,} formula(s) are written as values", stacklevel=2
        )
    for each in formulas:
        put(each, computed[source.sheet][each.coordinate].value)

    # A label may be a date, a truth value or a number, so it is copied from a cell that has it.
    examples = {
        (column, label): row
        for column, (_, labels) in enumerate(frame.items())
        for row, label in (
            labels.dropna().drop_duplicates().items() if labels.dtype == object else ()
        )
    }
    for row, values in changes:
        for column, value in values.items():
            example = examples.get((column, value))
            put(cell(row, column), value if example is None else cell(example, column).value)
    with replacing(path) as file:
        book.save(file)
