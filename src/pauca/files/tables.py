"""The one reader of tables. It says what it guessed, and refuses to guess what is ambiguous."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pauca.files.grids import SEPARATORS, Grid, sheet_grid, text_grid
from pauca.files.labels import gap_spellings
from pauca.files.numbers import (
    as_numbers,
    decimal_mark,
    has_digits,
    is_number,
    plain_decimal,
    without_symbol,
)
from pauca.files.outline import header_names, table_rows, unique_names
from pauca.files.suffixes import SHEET

MOST_BYTES = 500_000_000
_SAMPLE_ROWS = 40
_GAP_CODES = (-9999, -999, -99, 999, 9999, 99999)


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
    lines: np.ndarray  # each row's first and last, from 1
    places: list[int]  # each column's, from 0
    symbols: Sequence[str]  # each column's format, such as "${}"


class TableFile(NamedTuple):
    """Columns of numbers are floats with NaN for gaps. Others keep their text, with None."""

    frame: pd.DataFrame
    notes: list[str]
    source: Source | None = None  # parquet keeps its own types, and needs none
    doubts: Mapping[str, str] = {}  # by column

    def require_clear(self, used: Container[str], other_remedy: str = "") -> None:
        """Refuse a column that is to be used, but may not hold what the user meant."""
        for name in filter(used.__contains__, self.doubts):
            raise ValueError(f"column {name!r} {self.doubts[name]}{other_remedy}")


class _Spelled(NamedTuple):
    """A column as its different spellings, each of which need be understood only once."""

    codes: np.ndarray
    spellings: Sequence[str]
    symbol: str

    @classmethod
    def of(cls, cells: np.ndarray) -> "_Spelled":
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        spellings = [each.strip() if isinstance(each, str) else "" for each in distinct]
        return cls(codes, *without_symbol(spellings))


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
    rows, head, header = table_rows(grid, given.header, notes)
    n_above, names = header_names(head, notes) if header else (0, [""] * len(head[0]))
    if not (rows := rows[n_above:]):
        raise ValueError("it has names for its columns, but no rows")
    columns, decimal = _columns(grid, rows, given.decimal)
    places = [
        place
        for place, each in enumerate(columns)
        if names[place] or not isinstance(each, _Spelled) or any(each.spellings)
    ]
    names = unique_names([names[place] for place in places], notes)

    separator = None if grid.sheet else grid.separator
    how = [f"separated by {name}s" for name, mark in SEPARATORS.items() if mark == separator]
    how = how * (len(names) > 1) + ["decimal commas"] * (decimal == ",")
    how.append("a header" if header else "no header")
    notes.insert(0, f"{len(rows):,} rows and {len(names):,} columns: {', '.join(how)}")

    parsed = {
        name: _parsed(columns[place], decimal, given.missing)
        for name, place in zip(names, places, strict=True)
    }
    lines = np.column_stack([np.append(0, grid.last_lines)[rows] + 1, grid.last_lines[rows]])
    symbols = [getattr(columns[place], "symbol", "{}") for place in places]
    return TableFile(
        pd.DataFrame({name: values for name, (values, _) in parsed.items()}, copy=False),
        notes,
        Source(content, suffix, separator, grid.sheet, decimal, header, lines, places, symbols),
        {name: doubt for name, (_, doubt) in parsed.items() if doubt},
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


def _columns(
    grid: Grid, rows: list[int], decimal: str | None
) -> tuple[list[_Spelled | np.ndarray], str]:
    """The columns, and the decimal mark. Those that plainly hold decimals come as numbers."""
    sample = list(zip(*map(grid.row, rows[:: 1 + len(rows) // _SAMPLE_ROWS]), strict=True))
    for mark in decimal or ".,":
        examples = {
            at: found for at, cells in enumerate(sample) if (found := plain_decimal(cells, mark))
        }
        if examples:
            break
    columns: list[Any] = [
        _Spelled.of(cells) if cells.dtype == object else cells
        for cells in grid.columns(rows, examples, mark)
    ]
    spellings = (each.spellings for each in columns if isinstance(each, _Spelled))
    usual = None if grid.separator == ";" else "."
    return columns, decimal or decimal_mark(chain(examples.values(), *spellings), usual)


def _parsed(column: _Spelled | np.ndarray, decimal: str, missing: Sequence[str]) -> tuple[Any, str]:
    """A column's values, and any reason to doubt that they are what the user meant."""
    if isinstance(column, _Spelled):
        spellings = ["" if each in missing else each for each in column.spellings]
        if (distinct := as_numbers(spellings, decimal)) is None:
            return _labels(spellings, column.codes, decimal)
        column = distinct[column.codes]
    if missing:
        column = np.where(np.isin(column, _numbers_among(missing, decimal)), np.nan, column)
    return column, _gap_code(column)


def _labels(spellings: list[str], codes: np.ndarray, decimal: str) -> tuple[pd.Series, str]:
    gaps = gap_spellings(spellings)
    labels = np.array([None if each in gaps else each for each in spellings], object)[codes]
    words = np.array([not (each in gaps or has_digits(each, decimal)) for each in spellings])[codes]
    doubt = ""
    if 0 < words.sum() < pd.notna(labels).sum() / 4:  # as text, the numbers would be quietly lost
        row = words.argmax()
        doubt = (
            f"holds numbers, but also {labels[row]!r} in row {row + 1} of the data. "
            "Correct that cell, or if it is a gap, name it with --missing"
        )
    return pd.Series(labels, dtype=object), doubt


def _gap_code(numbers: np.ndarray) -> str:
    """The doubt about a value such as -999, if there is one."""
    if not (odd := np.isin(numbers, _GAP_CODES)).any():
        return ""
    usual = abs(numbers[~odd & ~np.isnan(numbers)])
    if len(usual) > 4 and abs(code := numbers[odd][0]) > 4 * usual.max():
        return (
            f"holds {code:g}, far from its other values. If that is a gap, say --missing={code:g}"
        )
    return ""


def _numbers_among(spellings: Sequence[str], decimal: str) -> Any:
    return as_numbers([each for each in spellings if is_number(each, decimal)], decimal)
