"""A text file or a sheet as a grid of cells, before anything is known of what they mean."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import clevercsv
import numpy as np
import pandas as pd
from bs4.dammit import EncodingDetector, UnicodeDammit

from pauca.files.numbers import MISSING

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 60, 200_000
_USUAL_GAPS = [*MISSING, *map(str.upper, MISSING), "NaN"]


@dataclass
class Grid:
    """Rows stay whole until their cells are asked for, as most are only ever read in bulk."""

    records: list[str]
    widths: np.ndarray
    last_lines: np.ndarray  # counted from 1
    separator: str
    sheet: str | None = None

    def row(self, number: int) -> list[str]:
        """Its cells, without the spaces around them."""
        record = self.records[number]
        if _is_simple(record, self.separator):
            return list(map(str.strip, record.split(self.separator)))
        (cells,) = csv.reader([record], **_dialect(self.separator))
        return list(map(str.strip, cells))

    def replace(self, number: int, cells: Sequence[str]) -> None:
        self.records[number], self.widths[number] = _joined(cells, self.separator), len(cells)

    def filled_rows(self) -> list[int]:
        filling = f' \xa0\t\n"{self.separator}'
        return [n for n, each in enumerate(self.records) if each.strip(filling) or any(self.row(n))]

    def recurs(self, first_cell: str) -> bool:
        return self._starts[self._start(first_cell)] > 1

    @cached_property
    def _starts(self) -> Counter[str]:
        return Counter(map(self._start, self.records))

    def _start(self, record: str) -> str:
        return record.partition(self.separator)[0].strip(' "\n')

    def columns(self, rows: list[int], numbers: Collection[int], decimal: str) -> list[np.ndarray]:
        """Of rows of one width. They are text, but for those of `numbers` that prove to be so."""
        places = range(self.widths[rows[0]])
        frame = pd.read_csv(
            io.BytesIO("".join(map(self.records.__getitem__, rows)).encode()),
            header=None,
            dtype={place: object for place in places if place not in numbers},
            na_values=dict.fromkeys(numbers, _USUAL_GAPS),
            keep_default_na=False,
            decimal=decimal,
            low_memory=False,
            skip_blank_lines=False,
            **_dialect(self.separator),
        )
        return [cells.to_numpy() for _, cells in frame.items()]


def decoded(content: bytes) -> tuple[str, str, bytes]:
    """The text, its encoding, and its byte order mark."""
    found = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    mark = content[: len(content) - len(EncodingDetector.strip_byte_order_mark(content)[0])]
    return found.unicode_markup or "", found.original_encoding or "utf-8", mark


def text_grid(content: bytes, separator: str | None) -> Grid:
    text = decoded(content)[0] if content else ""
    if not text.strip():
        raise ValueError("it is empty")
    if "\0" in text:
        raise ValueError("it is not text; save it as CSV, xlsx or parquet")
    lines = io.StringIO(text.rstrip("\x1a"), newline=None).readlines()
    if hint := re.fullmatch(r"sep=(.)\s*", lines[0]):  # Excel's own
        separator, lines[0] = separator or hint[1], "\n"
    separator = separator or _sniffed(lines)
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    if " " in text or not lines[-1].endswith("\n"):
        lines = [line.rstrip(" \n") + "\n" for line in lines]
    if _is_simple(text, separator):
        widths = np.array([line.count(separator) + 1 for line in lines])
        return Grid(lines, widths, np.arange(1, 1 + len(lines)), separator)
    reader = csv.reader(lines, strict=True, **_dialect(separator))
    try:
        widths, last_lines = np.array([(len(row), reader.line_num) for row in reader]).T
    except csv.Error as error:
        raise ValueError(
            f"line {reader.line_num} has a stray or unclosed quote ({error})"
        ) from error
    records = ["".join(lines[start:end]) for start, end in pairwise([0, *last_lines.tolist()])]
    return Grid(records, widths, last_lines, separator)


def sheet_grid(content: bytes, sheet: str | None) -> Grid:
    # The engine warns pandas, not us, of defaults that will change.
    with io.BytesIO(content) as file, warnings.catch_warnings(action="ignore"):
        try:
            sheets = pd.read_excel(
                file, None, header=None, dtype=object, na_filter=False, engine="calamine"
            )
        except Exception as error:  # damage is reported with many types
            raise ValueError(f"the workbook cannot be read ({error})") from error
    filled = [name for name, each in sheets.items() if (each.to_numpy() != "").any()]
    if not filled:
        raise ValueError("it is empty")
    if sheet not in filled and (sheet or len(filled) > 1):
        raise ValueError(f"its sheets are {', '.join(filled)}; choose one with --sheet")
    sheet = sheet or filled[0]
    cells = sheets[sheet].to_numpy()
    records = [
        _joined([str(cell).strip().removesuffix(" 00:00:00") for cell in row], "\t")
        for row in cells
    ]
    return Grid(
        records, np.full(len(cells), cells.shape[1]), 1 + np.arange(len(cells)), "\t", sheet
    )


def _is_simple(text: str, separator: str) -> bool:
    """Whether each separator in it ends a cell."""
    return '"' not in text and separator != " "


def _dialect(separator: str) -> dict[str, Any]:
    return {"delimiter": separator, "skipinitialspace": True}


def _joined(cells: Sequence[str], separator: str) -> str:
    record = io.StringIO()
    csv.writer(record, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow(
        cells
    )
    return record.getvalue()


def _sniffed(lines: list[str]) -> str:
    sample = [line for line in lines[:_SNIFFED_LINES] if line.strip()]
    text = "".join(sample)[:_SNIFFED_CHARACTERS]
    dialect = clevercsv.Sniffer().sniff(text, delimiters=list(",;\t|"))
    width, count = Counter(len(_WORD.findall(line)) for line in sample).most_common(1)[0]
    spaced = width > 1 and len(sample) - count <= max(1, len(sample) // 5)
    if dialect is None or not dialect.delimiter:
        return " " if spaced else "\t"  # any separator reads one column
    # Spaced numbers with decimal commas hold commas only between digits.
    only_decimal = dialect.delimiter == "," and not re.search(r"\D,|,\D|,\d+,", text)
    only_quoted = dialect.delimiter not in re.sub(r'(?<!\S)"[^"]*"(?!\S)', "", text)
    return " " if spaced and (only_decimal or only_quoted) else dialect.delimiter
