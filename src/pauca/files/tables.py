"""The one reader of tables. It says what it guessed, and refuses to guess what is ambiguous."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pauca.files.grids import SEPARATORS, Grid, sheet_grid, text_grid
from pauca.files.labels import gap_spellings
from pauca.files.numbers import as_numbers, decimal_mark, is_missing, is_number, without_symbol
from pauca.files.suffixes import SHEET

MOST_BYTES = 500_000_000  # cells as text take about twelve times the file's size
_SAMPLE_ROWS = 2000
_GAP_CODES = (-9999, -999, -99, 999, 9999, 99999)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|summe|gesamt):?", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """How a file is written. What is None gets worked out."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()  # further spellings of a gap, such as -999


class Source(NamedTuple):
    """Where each cell of the frame came from."""

    content: bytes
    suffix: str
    separator: str | None
    sheet: str | None
    decimal: str
    header: bool
    lines: list[tuple[int, int]]  # each row's first and last, from 1
    places: list[int]  # each column's, from 0
    symbols: Sequence[str]  # each column's format, such as "${}"


class TableFile(NamedTuple):
    """Columns of numbers are floats with NaN for gaps. Others keep their text, with None."""

    frame: pd.DataFrame
    notes: list[str]
    source: Source | None = None  # parquet keeps its own types, and needs none
    doubts: Mapping[str, str] = {}  # by column; a caller that uses such a column must refuse it


def read_table(path: Path, given: Dialect | None = None) -> TableFile:
    given, suffix = given or Dialect(), path.suffix.lower()
    if suffix == ".parquet":
        return _read_parquet(path, given)
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is over {MOST_BYTES // 10**6} MB; save it as parquet or .npy")
    content, notes = path.read_bytes(), list[str]()
    grid = (
        sheet_grid(content, given.sheet) if suffix in SHEET else text_grid(content, given.separator)
    )
    body, places = _body(grid, notes)
    rows = list(body.values())
    header = _has_header(rows) if given.header is None else given.header
    n_above, names = _names(rows, notes) if header else (0, [""] * len(places))
    if len(rows) == n_above:
        raise ValueError("it has names for its columns, but no rows")
    names = _unique(names, notes)
    columns, symbols = zip(*map(without_symbol, zip(*rows[n_above:], strict=True)), strict=True)
    sample = chain.from_iterable(each[:: 1 + len(rows) // _SAMPLE_ROWS] for each in columns)
    decimal = given.decimal or decimal_mark(sample, None if grid.separator == ";" else ".")

    separator = next((name for name, mark in SEPARATORS.items() if mark == grid.separator), None)
    how = [f"separated by {separator}s"] if separator and len(names) > 1 else []
    how += ["decimal commas"] * (decimal == ",") + ["a header" if header else "no header"]
    notes.insert(0, f"{len(columns[0]):,} rows and {len(names):,} columns: {', '.join(how)}")
    parsed, doubts = zip(
        *(_parsed(cells, decimal, given.missing) for cells in columns), strict=True
    )
    frame = pd.DataFrame(dict(zip(names, parsed, strict=True)))
    firsts = {last: before + 1 for before, last in pairwise([0, *grid.rows])}
    lines = [(firsts[last], last) for last in body][n_above:]
    source = Source(
        content, suffix, grid.separator, grid.sheet, decimal, header, lines, places, symbols
    )
    return TableFile(
        frame, notes, source, {n: each for n, each in zip(names, doubts, strict=True) if each}
    )


def with_gaps(spellings: Sequence[str], rows: Any) -> Any:
    """A frame or array that has types of its own, with these values made missing."""
    frame = pd.DataFrame(rows)
    frame = frame.mask(frame.isin([*spellings, *_numbers_among(spellings, ".")]))
    return frame.to_numpy() if isinstance(rows, np.ndarray) else frame


def _read_parquet(path: Path, given: Dialect) -> TableFile:
    if not find_spec("pyarrow"):
        raise ValueError("reading parquet needs pyarrow; run pip install pyarrow")
    with path.open("rb") as file:
        try:
            frame = pd.read_parquet(file).rename(columns=str)
        except (OSError, LookupError, TypeError, NotImplementedError) as error:
            raise ValueError(f"it is damaged ({error})") from error
    return typed_table(with_gaps(given.missing, frame) if given.missing else frame)


def typed_table(frame: pd.DataFrame) -> TableFile:
    """One that came with types of its own."""
    numbers = frame.select_dtypes("number").items()
    doubts = {name: _gap_code(cells.to_numpy(float, na_value=np.nan)) for name, cells in numbers}
    notes = [f"{len(frame):,} rows and {frame.shape[1]:,} columns"]
    return TableFile(frame, notes, None, {name: each for name, each in doubts.items() if each})


def _body(grid: Grid, notes: list[str]) -> tuple[dict[int, list[str]], list[int]]:
    """The table's own rows by line, without titles and blank margins, and its columns' places."""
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
    while (last := max(rows)) > first + 2 and _is_summary(rows[last], first_cells):
        notes.append(
            f"Passed over line {last}, which sums the table up: "
            f"{next(filter(None, rows.pop(last)))!r}"
        )
    if blank := sum(line not in rows for line in grid.rows if first < line < last):
        notes.append(f"Passed over {blank} empty row(s)")

    body = {}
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
            body[line] = row if len(row) == width else row[:width]
    used = [place for place in range(width) if any(row[place] for row in body.values())]
    if len(used) < width:
        body = {line: [row[place] for place in used] for line, row in body.items()}
    return body, used


def _is_summary(row: list[str], first_cells: Counter[str]) -> bool:
    label = next(filter(None, row))
    return bool(_SUMMARY.fullmatch(label)) and row.index(label) < 2 and first_cells[label] < 2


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
            "years or wavelengths; say which with --header or --no-header"
        )
    return not over_numbers and not any(top in below for top, below in pairs)


def _names(rows: list[list[str]], notes: list[str]) -> tuple[int, list[str]]:
    """The number of header lines, and the names. A second line holds units, or finer names."""
    if len(rows) < 4:
        return 1, rows[0]
    columns = zip(rows[1], zip(*rows[2:_SAMPLE_ROWS], strict=True), strict=True)
    over_numbers = [top for top, below in columns if sum(map(is_number, below)) > len(below) / 2]
    words = [top for top in over_numbers if not is_missing(top)]
    ruled = not "".join(rows[1]).strip("-=:")
    if not ruled and (
        len(words) < max(len(over_numbers) / 2, min(2, len(rows[0])))
        or any(map(_has_digits, words))
    ):
        return 1, rows[0]
    main, other = sorted(
        rows[:2], key=lambda row: -len({cell for cell in row if not is_missing(cell)})
    )
    names = [cell or fallback for cell, fallback in zip(main, other, strict=True)]
    notes.append(
        f"The header has two lines; the names are {', '.join(map(repr, names[:3]))} and so on"
    )
    return 2, names


def _has_digits(cell: str, decimals: str = ".,") -> bool:
    """A number, or a code such as 007."""
    return is_number(cell, decimals) or cell.isdigit()


def _rises_evenly(cells: list[str]) -> bool:
    values = as_numbers(cells, ".") if len(cells) > 1 else None
    if values is None or (len(cells) < 4 and not set(values) <= set(range(1900, 2100))):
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


def _parsed(cells: Sequence[str], decimal: str, missing: Sequence[str]) -> tuple[Any, str]:
    """A column's values, and any reason to doubt that they are what the user meant."""
    cells = ["" if cell in missing else cell for cell in cells] if missing else cells
    numbers = as_numbers(cells, decimal)
    if numbers is not None:
        numbers = np.where(np.isin(numbers, _numbers_among(missing, decimal)), np.nan, numbers)
        return numbers, _gap_code(numbers)
    gaps = gap_spellings(cells)
    present = [cell for cell in cells if cell not in gaps]
    words = [cell for cell in present if not _has_digits(cell, decimal)]
    doubt = ""
    if 0 < len(words) < len(present) / 4:  # as text, the numbers would be quietly lost
        doubt = (
            f"holds numbers, but also {words[0]!r} in row {cells.index(words[0]) + 1} of the data. "
            "Correct that cell, or if it is a gap, name it with --missing"
        )
    return pd.Series([None if cell in gaps else cell for cell in cells], dtype=object), doubt


def _gap_code(numbers: np.ndarray) -> str:
    """The doubt about a value such as -999, if there is one."""
    odd = np.isin(numbers, _GAP_CODES)
    usual = abs(numbers[~odd & ~np.isnan(numbers)])
    if odd.any() and len(usual) > 4 and abs(code := numbers[odd][0]) > 4 * usual.max():
        return (
            f"holds {code:g}, far from its other values. If that is a gap, say --missing={code:g}"
        )
    return ""


def _numbers_among(spellings: Sequence[str], decimal: str) -> Any:
    return as_numbers([each for each in spellings if is_number(each, decimal)], decimal)
