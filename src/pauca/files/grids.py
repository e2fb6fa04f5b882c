"""A text file or a sheet as a grid of cells, before anything is known of what they mean."""

import csv
import io
import re
import warnings
from collections import Counter
from typing import NamedTuple

import clevercsv
import pandas as pd
from bs4.dammit import EncodingDetector, UnicodeDammit

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 60, 200_000


class Grid(NamedTuple):
    rows: dict[int, list[str]]  # by the number of their last line, and without surrounding spaces
    separator: str | None
    sheet: str | None = None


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
    lines = [line.rstrip(" \n") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(
            f"line {reader.line_num} has a stray or unclosed quote ({error})"
        ) from error
    return Grid(dict(rows), separator)


def sheet_grid(content: bytes, sheet: str | None) -> Grid:
    # The engine warns pandas, not us, of defaults that will change.
    with io.BytesIO(content) as file, warnings.catch_warnings(action="ignore"):
        try:
            sheets = pd.read_excel(
                file, None, header=None, dtype=object, na_filter=False, engine="calamine"
            )
        except Exception as error:  # damage is reported with many types
            raise ValueError(f"the workbook cannot be read ({error})") from error
    filled = [name for name, each in sheets.items() if each.size]
    if not filled:
        raise ValueError("it is empty")
    if sheet not in filled and (sheet or len(filled) > 1):
        raise ValueError(f"its sheets are {', '.join(filled)}; choose one with --sheet")
    sheet = sheet or filled[0]
    rows = (
        [str(cell).strip().removesuffix(" 00:00:00") for cell in row]
        for row in sheets[sheet].to_numpy()
    )
    return Grid(dict(enumerate(rows, 1)), None, sheet)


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
