"""Which cells of its own row a sheet's formula rests on."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from openpyxl.utils import column_index_from_string

Cell = tuple[int, int]
"""A row and a column, each counted from 0."""

_TEXT_OR_OTHER_SHEET = re.compile(r"\"[^\"]*\"|('[^']*'|\w+)![$\w:]+")
_REFERENCE = re.compile(r"\b([A-Z]{1,3})\d+(?::([A-Z]{1,3})\d+)?(?![\w(])")
_EVERY_COLUMN = range(16_384)


class Formulas:
    """The formulas of a sheet, by their cells, as written in Excel."""

    def __init__(self, texts: Mapping[Cell, str]) -> None:
        self._texts = texts

    def __iter__(self) -> Iterator[Cell]:
        return iter(self._texts)

    def depending_on(self, cells: set[Cell]) -> set[Cell]:
        """Return the formulas that name the column of one of these cells in their own row.

        So do those that name such a formula's column in turn.
        """
        changed: dict[int, set[int]] = {}
        for row, column in cells:
            changed.setdefault(row, set()).add(column)
        waiting, found = {cell for cell in self._texts if cell[0] in changed}, set[Cell]()
        while new := {cell for cell in waiting if self._names_any(cell, changed[cell[0]])}:
            for row, column in new:
                changed[row].add(column)
            waiting, found = waiting - new, found | new
        return found

    def totals(self) -> set[Cell]:
        """Return the formulas that take a range of their own column."""
        return {
            (row, column)
            for (row, column), text in self._texts.items()
            for first, last in (_references(text) if ":" in text else ())
            if last and column in _columns(first, last)
        }

    def _names_any(self, cell: Cell, columns: set[int]) -> bool:
        text = self._texts[cell]
        # A reference such as Table1[@age] names a column that is not looked up here.
        ranges = [_EVERY_COLUMN] if "[" in text else [_columns(*ends) for ends in _references(text)]
        return any(column in each for each in ranges for column in columns)


def _references(text: str) -> list[tuple[str, str]]:
    return _REFERENCE.findall(_TEXT_OR_OTHER_SHEET.sub("", text).replace("$", ""))


@cache
def _columns(first: str, last: str) -> range:
    return range(column_index_from_string(first) - 1, column_index_from_string(last or first))
