"""The options and the report that every command shares when it reads a table."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pauca.cli.terminal import about, say

if TYPE_CHECKING:
    import pandas as pd

    from pauca.files.tables import TableFile

_Separator = StrEnum("_Separator", "comma semicolon tab pipe space")
_Mark = StrEnum("_Mark", "point comma")

Separator = Annotated[_Separator | None, Option(help="Of a table.  [default: worked out]")]
Decimal = Annotated[_Mark | None, Option(help="Of a table.  [default: worked out]")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a table starts with names.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="Of a workbook with several.")]
Missing = Annotated[
    list[str] | None, Option(metavar="TEXT", help="A further way to write a gap, such as -999.")
]


def read_file(
    path: Path,
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    sheet: str | None,
    missing: list[str] | None = None,
) -> TableFile:
    from pauca.files.grids import SEPARATORS
    from pauca.files.tables import Dialect, read_table

    mark = {"point": ".", "comma": ","}.get(decimal or "")
    dialect = Dialect(SEPARATORS.get(separator or ""), mark, header, sheet, missing or ())
    with about(path):
        table = read_table(path, dialect)
    for note in table.notes:
        say(note, err=True)
    return table


def signal_columns(table: TableFile, wanted: list[str] | None = None) -> pd.DataFrame:
    """The wanted columns, or else all that hold measurements."""
    import numpy as np

    from pauca.factors.column_names import numbers_rows

    frame = table.frame
    table.require_clear(wanted or frame)
    numbers = frame.select_dtypes("number").astype(float)
    if wanted is None:
        wanted = [name for name in numbers if not numbers_rows(name, numbers[name])]
        if not wanted:
            raise ValueError("it has no columns of numbers")
    elif absent := [name for name in wanted if name not in numbers]:
        raise ValueError(f"the model needs a column of numbers named {absent[0]!r}")
    if len(places := np.argwhere(np.isinf(numbers[wanted].to_numpy()))):
        row, column = places[0]
        raise ValueError(f"column {wanted[column]!r} is infinite in row {row + 1} of the data")
    if left_out := [repr(name) for name in frame if name not in wanted]:
        say(f"Left out the column(s) {', '.join(left_out)}", err=True)
    return numbers[wanted]
