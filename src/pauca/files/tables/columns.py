"""Turn a grid of cells into columns of numbers and of labels.

The cells are text, or in a workbook also numbers, dates and truth values.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pauca.files.tables import numbers
from pauca.files.tables.dialect import Dialect
from pauca.files.tables.gap_spellings import GapSpellings, Meaning
from pauca.files.tables.grid import Grid
from pauca.files.tables.header import unique_names
from pauca.files.tables.outline import Outline, find_outline
from pauca.files.tables.table import Fills, TableFile, with_fills
from pauca.tables.codes import names_a_code

_SAMPLE_ROWS = 12  # enough to show that a column holds decimals, and so can be read in bulk
_MOST_DECIMALS = 10  # a column with more was computed and not recorded, so its fills stay unrounded
_TELLING_GAPS = 100  # of those among decimals, so many are looked at to see how they are written


@dataclass(kw_only=True)
class GridTable(TableFile):
    """A table from a text file or a sheet. Its numbers are floats, and its labels objects."""

    rows: list[int]
    """The position in the file of each row of the frame."""
    positions: list[int]
    """The position in the file of each column of the frame."""
    decimal: str
    symbols: list[str]
    """The format of each column's numbers, such as "${}"."""

    def fillable(self, fills: Fills) -> Fills:
        """Round numbers to one more decimal than their column was recorded to."""
        return {
            position: _rounded(values, self.frame.iloc[:, position])
            for position, values in fills.items()
        }

    def _converted(self, fills: Fills) -> pd.DataFrame:
        frame = with_fills(self.frame, fills)
        return frame.astype(dict.fromkeys(whole_columns(frame), "Int64"))


@dataclass
class _Column:
    """A column as its distinct cells, each of which need be understood only once."""

    codes: np.ndarray
    distinct: list[Any]
    symbol: str = "{}"
    values: np.ndarray | None = None  # if it holds numbers

    @cached_property
    def gaps(self) -> set[str]:
        return set(filter(numbers.is_missing, self.texts))

    @property
    def texts(self) -> list[str]:
        return [each for each in self.distinct if isinstance(each, str)]

    def is_numeric(self) -> bool:
        """Return whether most of a sample of its distinct cells are numbers."""
        sample = [each for each in self.texts[:_SAMPLE_ROWS] if not numbers.is_missing(each)]
        return sum(map(numbers.has_digits, sample)) > len(sample) / 2

    def rows_with(self, spelling: str) -> np.ndarray:
        codes = [code for code, each in enumerate(self.distinct) if each == spelling]
        return np.flatnonzero(np.isin(self.codes, codes))


def parse_columns(grid: Grid, dialect: Dialect) -> dict[str, Any]:
    """Find and read the table in a grid, and return the fields of a `GridTable`."""
    outline = find_outline(grid, dialect)
    cells, examples = _cells(grid, outline, dialect.decimal)
    positions = [
        position
        for position, name in enumerate(outline.names)
        if name or not all(numbers.is_bare(str(cell)) for cell in cells[position])
    ]
    notes = list(outline.notes)
    names = unique_names([outline.names[position] for position in positions], notes)
    everywhere, by_column = dialect.missing_by_column(names)
    columns = [
        _spelled(cells[position], [*everywhere, *by_column.get(name, ())])
        if cells[position].dtype == object
        else _Column(np.full(len(cells[position]), -1), [], values=cells[position].astype(float))
        for name, position in zip(names, positions, strict=True)
    ]
    _look_up_gaps(columns, grid, outline.rows, positions)

    carried, first = {}, columns[0]
    if _may_have_row_names(outline) and len(first.distinct) == len(outline.rows) and len(names) > 1:
        carried = {names[0]: "identifier"}
    measured = columns[len(carried) :]
    evidence = [
        *examples,
        *(text for column in measured if column.is_numeric() for text in column.texts),
    ]
    decimal = dialect.decimal or numbers.decimal_mark(evidence, grid.usual_decimal)
    for column in measured:
        if column.values is None:
            values = numbers.as_numbers(column.distinct, decimal)
            column.values = None if values is None else values[column.codes]

    labels = _Labels(columns, grid, outline.rows, positions, dialect)
    frame, doubts = {}, {}
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        if column.values is not None:
            frame[name] = column.values
            continue
        frame[name], doubt = labels.read(index, name, notes)
        if doubt := doubt or _words_among_numbers(name, frame[name], decimal):
            doubts[name] = doubt
    return {
        "frame": pd.DataFrame(frame, copy=False),
        "header": outline.header,
        "form": ["decimal commas"] * (decimal == ",")
        + ["a header" if outline.header else "no header"],
        "notes": notes,
        "doubts": {name: doubt for name, doubt in doubts.items() if name not in carried},
        "column_types": carried,
        "rows": outline.rows,
        "positions": positions,
        "decimal": decimal,
        "symbols": [column.symbol for column in columns],
    }


def whole_columns(frame: pd.DataFrame) -> list[Any]:
    """Return the columns that hold whole numbers as floats, as one with gaps mostly does."""
    floats = frame.select_dtypes("floating")
    values = np.nan_to_num(floats.to_numpy(float, na_value=np.nan))
    return floats.columns[((values % 1 == 0) & (abs(values) < 2**53)).all(axis=0)].tolist()


def _may_have_row_names(outline: Outline) -> bool:
    """R and pandas write them first, under an empty name."""
    return outline.header and not outline.names[0]


def _cells(grid: Grid, outline: Outline, decimal: str | None) -> tuple[list[np.ndarray], list[str]]:
    """Return the columns, and from each that plainly holds decimals, a cell that shows its mark."""
    width = len(outline.names)
    sample = list(zip(*grid.sample(outline.rows, _SAMPLE_ROWS), strict=False))
    for mark in decimal or ".,":
        candidates = range(_may_have_row_names(outline), width)
        examples = {
            position: cell
            for position in candidates
            if (cell := numbers.plain_decimal(sample[position], mark))
        }
        if examples:
            break
    evidence = [] if grid.has_nulls else list(examples.values())  # a sheet's numbers have no mark
    return grid.columns(outline.rows, width, list(examples), mark), evidence


def _look_up_gaps(
    columns: list[_Column], grid: Grid, rows: list[int], positions: list[int]
) -> None:
    """Find how the first gaps were written in the columns that were read in bulk."""
    in_bulk = [
        (position, each)
        for position, each in zip(positions, columns, strict=True)
        if each.values is not None
    ]
    for position, column in in_bulk[:_TELLING_GAPS]:
        gaps = np.flatnonzero(pd.isna(column.values))[: 1 + _TELLING_GAPS // len(in_bulk)]
        column.codes[gaps] = range(len(gaps))
        column.distinct = [grid.row(rows[row])[position] for row in gaps]


def _spelled(cells: np.ndarray, missing: list[str]) -> _Column:
    """Factorise a column. Numbers among `missing` are left for `gap_codes` to judge."""
    codes, uniques = pd.factorize(cells, use_na_sentinel=False)
    words = {each for each in missing if not numbers.is_number(each)}
    distinct = [each.strip() if isinstance(each, str) else each for each in uniques.tolist()]
    distinct = ["" if each in words or each != each else each for each in distinct]
    if not all(isinstance(each, str) for each in distinct):
        return _Column(codes, distinct)
    bare, symbol = numbers.without_symbol(distinct)
    return _Column(codes, list(bare), symbol)


class _Labels:
    """Reads the columns of labels, in the light of how the whole file writes its gaps."""

    def __init__(
        self,
        columns: list[_Column],
        grid: Grid,
        rows: list[int],
        positions: list[int],
        dialect: Dialect,
    ) -> None:
        self._columns = columns
        self._grid = grid
        self._rows = rows
        self._positions = positions
        self._dialect = dialect
        sure = [gap for each in columns if _holds_numbers(each) for gap in each.gaps]
        among_labels = [each.gaps for each in columns if each.values is None]
        self._spellings = GapSpellings([*sure, ""] if grid.has_nulls else sure, among_labels)

    def read(self, index: int, name: str, notes: list[str]) -> tuple[pd.Series, str]:
        """Return a column's labels with None for gaps, and any doubt about those."""
        column, doubt = self._columns[index], ""
        distinct = np.array([_without_point(each) for each in column.distinct], object)
        labels = distinct[column.codes]
        for spelling in sorted(column.gaps - set(self._dialect.not_missing)):
            rows, meaning = column.rows_with(spelling), self._spellings.meaning(spelling, distinct)
            if spelling and self._quotes_tell(index, spelling):
                rows, meaning = rows[[not self._quoted(row, index) for row in rows]], Meaning.GAP
            if meaning is Meaning.LABEL:
                notes.append(
                    f"In column {name!r}, {spelling!r} is a label; if it is a gap, say "
                    f"--missing={spelling}"
                )
                continue
            labels[rows] = None
            if meaning is Meaning.UNCLEAR:
                doubt = (
                    f"holds {spelling!r}, which could be a gap or a label. Say "
                    f"--missing={spelling} or else --not-missing={spelling}"
                )
        return pd.Series(labels, dtype=object), doubt

    def _quotes_tell(self, index: int, spelling: str) -> bool:
        """Return whether labels are quoted without need and this gap is bare, as in R."""
        column = self._columns[index]
        plain = [each for each in column.texts if not set(each) & set(',;|\t"\n')]
        label = min(set(plain) - column.gaps, key=lambda each: (" " in each, each), default=None)
        if label is None or not self._quoted(column.rows_with(label)[0], index):
            return False
        return any(
            not self._quoted(row, other)
            for other, each in enumerate(self._columns)
            if spelling in each.gaps
            for row in each.rows_with(spelling)[: None if other == index else 1]
        )

    def _quoted(self, row: int, index: int) -> bool:
        return self._grid.is_quoted(self._rows[row], self._positions[index])


def _holds_numbers(column: _Column) -> bool:
    """Return whether it holds several numbers. The blanks of a tick box are no gaps."""
    return column.values is not None and np.fmin.reduce(column.values) < np.fmax.reduce(
        column.values
    )


def _without_point(cell: Any) -> Any:
    """A workbook keeps every number as a float, but the label 3 is not 3.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _words_among_numbers(name: str, labels: pd.Series, decimal: str) -> str:
    """Return a doubt if a few words would quietly turn a column's numbers into labels."""
    codes, distinct = pd.factorize(labels)
    is_word = [not numbers.has_digits(str(each), decimal + ".") for each in distinct]
    words = np.array([*is_word, False])[codes]
    if names_a_code(name) or not 0 < words.sum() < (codes >= 0).sum() / 4:
        return ""
    row = words.argmax()
    return (
        f"holds numbers, but also {labels[row]!r} in row {row + 1} of the data. "
        "Correct that cell, or if it is a gap, name it with --missing"
    )


def _rounded(values: pd.Series, known: pd.Series) -> pd.Series:
    if known.dtype.kind == "f":
        for decimals in range(_MOST_DECIMALS):
            if known.round(decimals).equals(known):
                return values.round(decimals + 1)
    return values
