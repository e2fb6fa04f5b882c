"""The one reader of tables. It says what it guessed, and refuses to guess what is ambiguous."""

from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pauca.files.grids import SEPARATORS, Grid, sheet_grid, text_grid
from pauca.files.numbers import as_numbers, decimal_mark, is_missing, is_number
from pauca.files.suffixes import SHEET

MOST_BYTES = 500_000_000  # cells as text take about twelve times the file's size
_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Dialect:
    """How a file is written. What is None gets worked out."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None


class TableFile(NamedTuple):
    """Columns of numbers are floats with NaN for gaps. Others keep their text, with None."""

    frame: pd.DataFrame
    notes: list[str]


def read_table(path: Path, given: Dialect | None = None) -> TableFile:
    given, suffix = given or Dialect(), path.suffix.lower()
    if suffix == ".parquet":
        return _read_parquet(path)
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is over {MOST_BYTES // 10**6} MB; save it as parquet or .npy")
    is_sheet = suffix in SHEET
    grid = sheet_grid(path, given.sheet) if is_sheet else text_grid(path, given.separator)
    notes: list[str] = []
    rows = _body(grid, notes)
    header = _has_header(rows) if given.header is None else given.header
    columns = list(zip(*rows[header:], strict=True))
    if not columns:
        raise ValueError("it has names for its columns, but no rows")
    names = _unique(rows[0] if header else [""] * len(columns), notes)
    sample = chain.from_iterable(rows[header :: 1 + len(rows) // _SAMPLE_ROWS])
    decimal = given.decimal or decimal_mark(sample, None if grid.separator == ";" else ".")

    separator = next((name for name, mark in SEPARATORS.items() if mark == grid.separator), None)
    how = [f"separated by {separator}s"] if separator and len(names) > 1 else []
    how += ["decimal commas"] * (decimal == ",") + ["a header" if header else "no header"]
    notes.insert(0, f"{len(columns[0]):,} rows and {len(names):,} columns: {', '.join(how)}")
    parsed = {
        name: _parsed(name, cells, decimal) for name, cells in zip(names, columns, strict=True)
    }
    return TableFile(pd.DataFrame(parsed), notes)


def _read_parquet(path: Path) -> TableFile:
    if not find_spec("pyarrow"):
        raise ValueError("reading parquet needs pyarrow; run pip install pyarrow")
    with path.open("rb") as file:
        frame = pd.read_parquet(file).rename(columns=str)
    return TableFile(frame, [f"{len(frame):,} rows and {frame.shape[1]:,} columns"])


def _body(grid: Grid, notes: list[str]) -> list[list[str]]:
    """The rows of the table itself, all of one width, without titles and blank margins."""
    rows = {line: row for line, row in grid.rows.items() if any(row)}
    if not rows:
        raise ValueError("it is empty")
    # A title has fewer cells than the table, so of equally common widths the larger wins.
    widths = Counter(map(len, rows.values()))
    width = max(widths, key=lambda each: (widths[each] * (1 if each > 1 else 0.5), each))
    fullest = max(sum(map(bool, row)) for row in rows.values())
    first_cells = Counter(row[0] for row in rows.values())
    first = next(n for n, row in rows.items() if not _is_title(row, width, fullest, first_cells))
    titles = [line for line in rows if line < first]
    if titles:
        notes.append(
            f"Passed over {len(titles)} line(s) above the table, from {rows[titles[0]][0]!r}"
        )
    last = max(rows)
    if blank := sum(line not in rows for line in grid.rows if first < line < last):
        notes.append(f"Passed over {blank} empty row(s)")

    body = []
    for line, row in rows.items():
        if line == first and len(row) == width - 1 and not any(map(is_number, row)):
            last_unused = not any(each[-1] for each in rows.values() if len(each) == width)
            row = [*row, ""] if last_unused else ["", *row]  # R leaves out the row names' heading
        if line >= first:
            if len(row) < width or any(row[width:]):
                raise ValueError(
                    f"line {line} has {len(row)} cell(s), but most have {width}. Mend it, or if "
                    "the separator was mistaken, give it with --separator"
                )
            body.append(row[:width])
    used = [place for place in range(width) if any(row[place] for row in body)]
    return body if len(used) == width else [[row[place] for place in used] for row in body]


def _is_title(row: list[str], width: int, fullest: int, first_cells: Counter[str]) -> bool:
    """Too short a row, or a lone remark that a spreadsheet padded with empty cells."""
    filled = [cell for cell in row if cell]
    if width == 1 or is_number(filled[0]) or first_cells[filled[0]] > 1:
        return False
    padded = len(row) == width
    return len(row) < width - 1 or len(filled) < min(2 + fullest // 8, fullest - padded)


def _has_header(rows: list[list[str]]) -> bool:
    first, rest = rows[0], rows[1:_SAMPLE_ROWS]
    columns = [
        [cell for cell in cells if not is_missing(cell)] for cells in zip(*rest, strict=True)
    ]
    pairs = [(top, below) for top, below in zip(first, columns, strict=False) if below]
    over_numbers = [top for top, below in pairs if sum(map(_has_digits, below)) > len(below) / 2]
    if any(not _has_digits(top) and not is_missing(top) for top in over_numbers):
        return True
    if _rises_evenly(over_numbers) and not _rises_evenly(rest[0][-len(over_numbers) :]):
        raise ValueError(
            f"its first row ({', '.join(over_numbers[:3])}, ...) could be data or names, such as "
            "wavelengths; say which with --header or --no-header"
        )
    return not over_numbers and not any(top in below for top, below in pairs)


def _has_digits(cell: str, decimals: str = ".,") -> bool:
    """A number, or a code such as 007."""
    return is_number(cell, decimals) or cell.isdigit()


def _rises_evenly(cells: list[str]) -> bool:
    values = as_numbers(cells, ".") if len(cells) > 3 else None
    if values is None:
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() and steps.max() < 1.5 * steps.min())


def _unique(names: list[str], notes: list[str]) -> list[str]:
    """Unnamed columns are numbered from 1, and a repeated name gets its column's number."""
    unique: dict[str, None] = {}
    for place, given in enumerate(names, 1):
        name = given or f"column {place}"
        while name in unique:
            name = f"{name} ({place})"
        if given and name != given:
            notes.append(f"Column {place} repeats the name {given!r}, so it is called {name!r}")
        unique[name] = None
    return list(unique)


def _parsed(name: str, cells: tuple[str, ...], decimal: str) -> np.ndarray | pd.Series:
    numbers = as_numbers(cells, decimal)
    if numbers is not None:
        return numbers
    present = [cell for cell in cells if not is_missing(cell)]
    words = [cell for cell in present if not _has_digits(cell, decimal)]
    if 0 < len(words) < len(present) / 4:  # as text, the numbers would be quietly lost
        raise ValueError(
            f"column {name!r} holds numbers, but also {words[0]!r}; correct that cell, or "
            "leave it empty if it is missing"
        )
    return pd.Series([None if is_missing(cell) else cell for cell in cells], dtype=object)
