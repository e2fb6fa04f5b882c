"""Text tables. Filling one changes no byte but the gaps."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pandas as pd
from bs4.dammit import EncodingDetector, UnicodeDammit

from pauca.files.compression import write_content
from pauca.files.suffixes import TEXT, has_suffix, uncompressed
from pauca.files.tables.columns import GridTable, parse_columns
from pauca.files.tables.dialect import SEPARATORS, Dialect
from pauca.files.tables.grid import Grid
from pauca.files.tables.numbers import BARE, USUAL_GAPS, is_missing
from pauca.files.tables.table import Fills, by_row

_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]  # the last takes any byte, so none is lost
_SNIFFED_LINES = 60  # so that the table outweighs any titles
_SNIFFED_CHARACTERS = 50_000  # sniffing takes about 3 s for a million


class Text(Grid):
    """A file's lines. The csv module finds its rows, and pandas reads them in bulk."""

    has_nulls = False

    def __init__(self, content: bytes, separator: str | None) -> None:
        bare, _ = EncodingDetector.strip_byte_order_mark(content)
        decoded = UnicodeDammit(content, user_encodings=_ENCODINGS) if bare else None
        if not decoded or not (text := decoded.unicode_markup or "").strip():
            raise ValueError("it is empty")
        if "\0" in text:
            raise ValueError("it is not text; save it as CSV, xlsx or parquet")
        self._mark, self._encoding = content.removesuffix(bare), decoded.original_encoding
        self._lines = io.StringIO(text, newline="").readlines()
        hint = re.fullmatch(r"sep=(.)\s*", self._lines[0])  # Excel's own
        self.separator = separator or (hint[1] if hint else self._sniffed())
        self.usual_decimal = None if self.separator == ";" else "."
        self._between = re.compile(
            r"([ \t\r\n]+)" if self.separator == " " else f"({re.escape(self.separator)})"
        )

        self._trimmed = list(map(self._trim, self._lines))
        if hint:
            self._trimmed[0] = "\n"
        self.widths, self.line_numbers = self._measured()
        starts = enumerate([0, *self.line_numbers[:-1]])
        self.filled_rows = [row for row, line in starts if self._holds_anything(row, line)]

    def row(self, position: int) -> list[str]:
        return [cell.strip() for cell in self._cells(position)]

    def columns(
        self, rows: list[int], width: int, decimals: list[int], mark: str
    ) -> list[np.ndarray]:
        if self.line_numbers[-1] == len(self.line_numbers):  # each row is one line
            text = "".join(map(self._trimmed.__getitem__, rows))
        else:
            text = "".join(line for row in rows for line in self._trimmed[self._span(row)])
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            names=range(width),
            usecols=range(width),
            dtype=dict.fromkeys(set(range(width)) - set(decimals), object),
            na_values=dict.fromkeys(decimals, USUAL_GAPS),
            keep_default_na=False,
            decimal=mark,
            delimiter=self.separator,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
        return [cells.to_numpy() for _, cells in frame.items()]

    def is_quoted(self, row: int, column: int) -> bool:
        has_quotes = any('"' in line for line in self._lines[self._span(row)])
        return has_quotes and self._pieces(row)[1 + 2 * column].lstrip().startswith('"')

    def with_cells(self, changes: Iterable[tuple[int, dict[int, str]]]) -> bytes:
        """Return the file with new text in some cells of some records."""
        lines = list(self._lines)
        for record, cells in changes:
            span = self._span(record)
            pieces = self._pieces(record)
            for position, new in cells.items():
                old = pieces[1 + 2 * position]
                pieces[1 + 2 * position] = old.replace(old.strip(" "), new, 1)
            lines[span] = ["".join(pieces)] + [""] * (len(lines[span]) - 1)
        return self._mark + "".join(lines).encode(self._encoding or "utf-8")

    def _holds_anything(self, row: int, first_line: int) -> bool:
        return bool(
            self._trimmed[first_line].strip(BARE + '"') or "".join(self.row(row)).strip(BARE)
        )

    def _span(self, record: int) -> slice:
        return slice(self.line_numbers[record - 1] if record else 0, self.line_numbers[record])

    def _pieces(self, row: int) -> list[str]:
        """Cut a record into its margin, a cell as written, a separator, and so on to its end."""
        record = "".join(self._lines[self._span(row)])
        body = record.rstrip("\x1a").strip(self._margins)
        start = record.index(body)
        pieces = self._between.split(body)
        if '"' in body:  # a quoted cell takes up a further piece for each separator in it
            sizes = (len(self._between.split(cell)) + 1 for cell in self._cells(row))
            whole = [pieces[first:stop] for first, stop in pairwise([0, *accumulate(sizes)])]
            pieces = [part for each in whole for part in _cell_and_separator(each)]
        return [record[:start], *pieces, record[start + len(body) :]]

    @property
    def _margins(self) -> str:
        return " \t\r\n" if self.separator == " " else " \r\n"

    def _trim(self, line: str) -> str:
        line = line.replace("\t", " ").lstrip(" ") if self.separator == " " else line
        return line.rstrip(" \r\n\x1a") + "\n"

    def _reader(self, lines: list[str]) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)

    def _cells(self, row: int) -> list[str]:
        return next(self._reader(self._trimmed[self._span(row)]))

    def _measured(self) -> tuple[np.ndarray, list[int]]:
        """Return the number of cells in each row, and the line on which it ends."""
        reader, widths, ends = self._reader(self._trimmed), [], [0]
        try:
            for cells in reader:
                widths.append(len(cells))
                ends.append(reader.line_num)
        except csv.Error as error:
            raise ValueError(
                f"line {ends[-1] + 1} has a stray or unclosed quote ({error})"
            ) from error
        return np.array(widths), ends[1:]

    def _sniffed(self) -> str:
        lines = (re.sub(" +", " ", line.strip(" \r\n")) for line in self._lines[:_SNIFFED_LINES])
        sample = "\n".join(filter(None, lines))[:_SNIFFED_CHARACTERS]
        if sample.count('"') % 2 and len(self._lines) > _SNIFFED_LINES:
            sample += '"'  # it was cut within a quoted cell
        dialect = clevercsv.Sniffer().sniff(sample + "\n", delimiters=list(SEPARATORS.values()))
        return (dialect and dialect.delimiter) or "\t"  # any separator reads one column


@dataclass(kw_only=True)
class TextTable(GridTable):
    text: Text
    suffix: str

    def can_rewrite(self, path: Path) -> bool:
        """Any name for text will do, except that a new .tsv promises tabs."""
        name = uncompressed(path)
        return has_suffix(name, TEXT) and (name.suffix.lower() != ".tsv" or self.suffix == ".tsv")

    def _rewrite(self, path: Path, fills: Fills) -> None:
        def as_cells(values: dict[int, Any]) -> dict[int, str]:
            return {
                self.positions[column]: self._as_text(value, column)
                for column, value in values.items()
            }

        changes = ((self.rows[row], as_cells(values)) for row, values in by_row(fills))
        write_content(path, self.text.with_cells(changes))

    def _as_text(self, value: Any, column: int) -> str:
        if not isinstance(value, str):
            number = f"{value + 0.0:.15g}".replace(".", self.decimal)
            value = self.symbols[column].format(number)
        is_plain = not set(value) & {self.text.separator, '"', "\n"} and not is_missing(value)
        return value if is_plain else '"' + value.replace('"', '""') + '"'


def read(content: bytes, suffix: str, dialect: Dialect) -> TextTable:
    """Read a table whose cells are separated by a character or by spaces."""
    text = Text(content, dialect.separator)
    table = TextTable(**parse_columns(text, dialect), text=text, suffix=suffix)
    for name, separator in SEPARATORS.items():
        if separator == text.separator and table.frame.shape[1] > 1:
            table.form.insert(0, f"separated by {name}s")
    return table


def _cell_and_separator(pieces: list[str]) -> list[str]:
    """Join the pieces of one cell. The last cell of a record has no separator after it."""
    return ["".join(pieces)] if len(pieces) % 2 else ["".join(pieces[:-1]), pieces[-1]]
