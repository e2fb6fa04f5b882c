"""The options and the report that every command shares when it reads a table."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from typer import Option

from pauca._core.errors import naming
from pauca.cli.terminal import note
from pauca.files.tables.dialect import SEPARATORS, Dialect

if TYPE_CHECKING:
    from pauca.files.tables import TableFile
    from pauca.files.tables.declaring import ColumnChoices
    from pauca.files.tables.labels import Spellings

_Separator = StrEnum("_Separator", "comma semicolon tab pipe space")
_Mark = StrEnum("_Mark", "point comma")

Sheet = Annotated[
    str | None, Option(metavar="NAME", help="Of a workbook, or a variable of a MATLAB file.")
]


def _dialect(
    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="A further way to write a gap, as in -999 or q1:q9=99."),
    ] = None,
    not_missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="A real value that looks like a gap, as NA may."),
    ] = None,
    separator: Annotated[
        _Separator | None, Option(help="Of a table.  [default: worked out]")
    ] = None,
    decimal: Annotated[_Mark | None, Option(help="Of a table.  [default: worked out]")] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a table starts with names.")
    ] = None,
    sheet: Sheet = None,
) -> Dialect:
    mark = {"point": ".", "comma": ","}.get(decimal or "")
    between = SEPARATORS.get(separator or "")
    return Dialect(between, mark, header, sheet, missing or (), not_missing or ())


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a table, which reach it as one `dialect`."""
    options = _parameters(_dialect)

    @wraps(command)
    def with_options(**given: Any) -> None:
        dialect = _dialect(**{name: given.pop(name) for name in options})
        command(**given, dialect=dialect)

    parameters = _parameters(command) | options
    del parameters["dialect"]
    signature = inspect.Signature(list(parameters.values()))
    with_options.__signature__ = signature  # type: ignore[attr-defined]
    with_options.__annotations__ = {name: each.annotation for name, each in parameters.items()}
    return with_options


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    return {name: each.replace(annotation=hints[name]) for name, each in parameters.items()}


def read_file(path: Path, dialect: Dialect) -> TableFile:
    """Read a table, and say what was worked out."""
    from pauca.files.tables import read_table

    with naming(path):
        table = read_table(path, dialect)
    n_rows, n_columns = table.frame.shape
    size = f"{n_rows:,} rows and {n_columns:,} columns"
    for line in [": ".join(filter(None, [size, ", ".join(table.form)])), *table.notes]:
        note(line)
    return table


def declare_columns(table: TableFile, choices: ColumnChoices) -> tuple[Spellings, dict[str, Any]]:
    """Return what gives each label one spelling, and the table's `columns=`."""
    from pauca.files.tables.declaring import declared_types
    from pauca.files.tables.labels import Spellings

    spellings = Spellings(table.frame)
    for line in spellings.notes:
        note(line)
    return spellings, declared_types(table, spellings, choices)
