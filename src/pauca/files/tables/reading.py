"""The one reader of tables. It says what it guessed, and refuses to guess what is ambiguous."""

from importlib import import_module
from pathlib import Path

from pauca.files import suffixes
from pauca.files.compression import read_content
from pauca.files.tables.blanks import carry_blank_answers
from pauca.files.tables.dialect import Dialect
from pauca.files.tables.gap_codes import declared_gaps, doubt_gap_codes, with_gaps
from pauca.files.tables.table import TableFile

# Each module has a `read`, and is imported only when needed, as its library is slow to load.
_READERS = {
    **dict.fromkeys((*suffixes.TEXT, ""), "text"),
    **dict.fromkeys(suffixes.SHEET, "workbooks"),
    **dict.fromkeys(suffixes.STATISTICS, "statistics"),
    **dict.fromkeys(suffixes.MATLAB, "matlab"),
}


def read_table(path: Path, dialect: Dialect | None = None) -> TableFile:
    """Read a table in the format that its name gives."""
    dialect = dialect or Dialect()
    table = _read(path, dialect)
    dialect.require_width(table.frame.shape[1])
    table.frame = with_gaps(declared_gaps(table.frame, dialect, table.notes), table.frame)
    examine(table, dialect)
    return table


def examine(table: TableFile, dialect: Dialect) -> None:
    """Note the values that may be gaps, and the blanks that are none."""
    doubt_gap_codes(table, dialect)
    if not table.is_array:
        carry_blank_answers(table)


def _read(path: Path, dialect: Dialect) -> TableFile:
    if suffixes.has_suffix(path, suffixes.PARQUET):
        from pauca.files.tables.parquet import read

        return read(path, dialect)
    content, suffix = read_content(path)
    if suffix not in _READERS and not dialect.separator:
        unknown = suffixes.unknown_format(suffix, suffixes.TABLE + suffixes.ARRAY)
        raise ValueError(f"{unknown}. If it is a text table, give its --separator")
    reader = import_module(f"{__package__}.{_READERS.get(suffix, 'text')}")
    return reader.read(content, suffix, dialect)
