"""Workbooks. Formulas, errors and the cells that a merged one covers are never gaps."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CellError, SheetTypeEnum, load_workbook

from pauca.files.tables.columns import GridTable, parse_columns
from pauca.files.tables.dialect import Dialect
from pauca.files.tables.formulas import Cell, Formulas
from pauca.files.tables.grid import Grid
from pauca.files.tables.numbers import is_bare, is_missing
from pauca.files.tables.sheet_xml import OFFICE_OPEN, Range, ods_layout, with_values, xlsx_formulas
from pauca.files.tables.table import Fills, by_row
from pauca.saving.atomic import replacing


@dataclass(kw_only=True)
class WorkbookTable(GridTable):
    content: bytes
    suffix: str
    sheet: str
    formulas: Formulas
    held: dict[Cell, Any]
    """The formulas, errors and merged cells, which take no fill, with what they show."""

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() == self.suffix and self.suffix in OFFICE_OPEN

    @cached_property
    def _is_held(self) -> np.ndarray:
        is_held = np.zeros((1 + self.rows[-1], 1 + self.positions[-1]), bool)
        for row, column in self.held:
            is_held[row : row + 1, column : column + 1] = True  # it may lie beyond the table
        return is_held[np.ix_(self.rows, self.positions)]

    def count_gaps(self) -> pd.Series:
        return (self.frame.isna() & ~self._is_held).sum()

    def fillable(self, fills: Fills) -> Fills:
        """Leave out the values for cells whose own values are unknown, but which are no gaps."""
        kept = {
            index: values[~self._is_held[values.index, index]] for index, values in fills.items()
        }
        return super().fillable({index: values for index, values in kept.items() if len(values)})

    def _rewrite(self, path: Path, fills: Fills) -> None:
        with replacing(path) as file:
            file.write(with_values(self.content, self.sheet, self._in_sheet(fills)))

    def _converted(self, fills: Fills) -> pd.DataFrame:
        """Errors keep their text, and formulas their saved values unless those are now stale."""
        frame = super()._converted(fills)
        filled = self._in_sheet(fills)
        stale = self.formulas.depending_on(
            {(row, index) for row in filled for index in filled[row]}
        )
        for index, position in enumerate(self.positions if self.held else ()):
            cells = ((row, position) for row in self.rows)
            shown = [None if cell in stale else self.held.get(cell) for cell in cells]
            if any(each is not None for each in shown):
                column = frame.iloc[:, index].astype(object)
                frame.isetitem(index, column.where(pd.isna(shown), pd.Series(shown, dtype=object)))
        return frame

    def _in_sheet(self, fills: Fills) -> dict[int, dict[int, Any]]:
        return {
            self.rows[row]: {self.positions[index]: value for index, value in values.items()}
            for row, values in by_row(fills)
        }


def read(content: bytes, suffix: str, dialect: Dialect) -> WorkbookTable:
    """Read the only sheet that has cells, or the one that `dialect.sheet` names."""
    try:
        sheet, rows, merged = _chosen_sheet(content, suffix, dialect.sheet)
        texts = xlsx_formulas(content, sheet) if suffix in OFFICE_OPEN else {}
        if suffix == ".ods":
            texts, merged = ods_layout(content, sheet)
    except _NoChoiceError:
        raise
    except Exception as error:  # damage is reported with many types
        raise ValueError(f"the workbook cannot be read ({error})") from error
    cells, formulas = np.array(rows, object), Formulas(texts)
    covered = _spread_merged(cells, merged)
    held = covered | _without_unknown(cells, formulas, covered)

    fields = parse_columns(_Sheet(cells), dialect)
    table = WorkbookTable(
        **fields, content=content, suffix=suffix, sheet=sheet, formulas=formulas, held=held
    )
    if texts:
        table.notes.append(
            f"Its {len(texts):,} formula(s) are no gaps; those that rest on a gap count as unknown"
        )
    return table


class _Sheet(Grid):
    """A rectangle of cells, each of its own type."""

    has_nulls = True
    usual_decimal = "."

    def __init__(self, cells: np.ndarray) -> None:
        self._cells = cells
        self.widths = np.full(len(cells), cells.shape[1])
        self.line_numbers = range(1, 1 + len(cells))
        self.filled_rows = [
            index for index, row in enumerate(cells) if not all(map(is_bare, map(str, row)))
        ]

    def row(self, position: int) -> list[str]:
        cells = self._cells[position].tolist()
        return [
            cell.strip() if isinstance(cell, str) else str(cell).removesuffix(".0")
            for cell in cells
        ]

    def columns(
        self, rows: list[int], width: int, decimals: list[int], mark: str
    ) -> list[np.ndarray]:
        columns = list(self._cells[rows].T)
        for position in decimals:
            cells = np.where(columns[position] == "", np.nan, columns[position])
            if pd.api.types.infer_dtype(cells) == "floating":
                columns[position] = cells.astype(float)
        return columns


class _NoChoiceError(ValueError):
    """The workbook is sound, but does not show which sheet is meant."""


def _chosen_sheet(
    content: bytes, suffix: str, wanted: str | None
) -> tuple[str, list[list[Any]], list[Range]]:
    """Return the sheet's name, its rows from A1 on, and its merged ranges."""
    book = load_workbook(io.BytesIO(content))
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    tells_merges = suffix != ".ods"
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=tells_merges) for name in names}
    filled = [name for name, sheet in sheets.items() if sheet.height]
    if not filled:
        raise _NoChoiceError("it is empty")
    if wanted not in filled and (wanted or len(filled) > 1):
        raise _NoChoiceError(f"its sheets are {', '.join(filled)}; choose one with --sheet")
    sheet = sheets[wanted or filled[0]]
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return sheet.name, rows, sheet.merged_cell_ranges or [] if tells_merges else []


def _spread_merged(cells: np.ndarray, merged: list[Range]) -> dict[Cell, Any]:
    """Give a merged value to all its rows, and return the cells that cannot take a new value."""
    covered: dict[Cell, Any] = {}
    for (top, left), (bottom, right) in merged:
        block = cells[top : bottom + 1, left : right + 1]
        if block.size:
            block[:, 1:], block[:, 0] = "", block[0, 0]
        covered |= {(top + down, left + across): None for down, across in np.ndindex(block.shape)}
    return covered


def _without_unknown(
    cells: np.ndarray, formulas: Formulas, covered: dict[Cell, Any]
) -> dict[Cell, Any]:
    """Empty the errors, and the formulas whose saved values rest on a gap or sum their column up.

    Returns every error and formula, with what it showed.
    """
    errors = [
        (cell, value.value) for cell, value in np.ndenumerate(cells) if type(value) is CellError
    ]
    inside = [
        (row, index) for row, index in formulas if row < len(cells) and index < cells.shape[1]
    ]
    shown = {cell: None if cells[cell] == "" else cells[cell] for cell in inside} | dict(errors)
    gaps = {
        (row, index)
        for row in {row for row, _ in inside}
        for index, value in enumerate(cells[row])
        if isinstance(value, str) and is_missing(value.strip())
    }
    doubtful = formulas.depending_on(gaps - shown.keys() - covered.keys()) | formulas.totals()
    for cell in (doubtful & shown.keys()) | dict(errors).keys():
        cells[cell] = ""
    return shown
