"""Numbers and gaps as people write them."""

import re
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import Any

import numpy as np

MISSING = frozenset(
    ["", "?", ".", "-", "--", "–", "—", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>"]  # noqa: RUF001
)
USUAL_GAPS = sorted({*MISSING, *map(str.upper, MISSING), "NaN"})  # in their usual letter cases
BARE = " \t\xa0\r\n,;|"
_SPACES = " \u00a0\u202f'\u2019"  # any of these may group thousands
_SYMBOL = re.compile(r"-?([$€£¥]\s?)?.*?\d(\s?(?:[%$€£¥]|[^\W\d_]{1,3}|°[CF]?))?")


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{grouping}{_SPACES}]\d{{3}})+)"
    body = rf"({whole}(\{decimal}\d*)?|\{decimal}\d+)(e[-+]?\d+)?"
    octet = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
    code = rf"-?\d{{16,}}$|\+[\d ]{{8,}}$|({octet}\.){{3}}{octet}$"
    return re.compile(rf"(?!{code})[-+\u2212]?({body}|inf(inity)?)", re.IGNORECASE | re.ASCII)


# A leading zero, as in 007, marks a code and not a number. So do more digits than a float holds,
# the plus sign of a telephone number, and the form of an IP address.
_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    decimal: str.maketrans({decimal: ".", "\u2212": "-"} | dict.fromkeys(grouping + _SPACES))
    for decimal, grouping in (".,", ",.")
}


def is_bare(cell: str) -> bool:
    """Return whether the cell holds only spaces, and separators that another program left."""
    return not cell.strip(BARE)


def is_missing(cell: str) -> bool:
    """Return whether the cell is one of the usual ways to write a gap."""
    return cell.lower() in MISSING


def is_number(cell: str, decimals: Iterable[str] = ".,") -> bool:
    """Return whether the cell is a number under any of the decimal marks."""
    return any(_NUMBER[decimal].fullmatch(cell) for decimal in decimals)


def has_digits(cell: str, decimals: str = ".,") -> bool:
    """Return whether the cell is a number, or a code such as 007."""
    return cell.lstrip("+-").replace(" ", "").isdigit() or is_number(cell, decimals)


def plain_decimal(cells: Sequence[str], mark: str) -> str | None:
    """If all cells are numbers or gaps, return one in which the mark must be the decimal one."""
    if any(not is_missing(cell) for cell in filterfalse(_NUMBER[mark].fullmatch, cells)):
        return None
    other = ".,".replace(mark, "")
    marked = (cell for cell in cells if mark in cell and not is_missing(cell))
    return next((cell for cell in marked if not is_number(cell, other)), None)


def without_symbol(cells: Sequence[str]) -> tuple[Sequence[str], str]:
    """Take off a sign or unit that all the numbers have, and give a format that restores it."""
    found = _SYMBOL.fullmatch(next((cell for cell in cells if not is_missing(cell)), ""))
    if not found or not (symbol := (found[1] or found[2] or "").strip()):
        return cells, "{}"
    bare = [cell.replace(symbol, "", 1).strip() for cell in cells]
    if not all(is_number(cell) or is_missing(cell) for cell in bare):
        return cells, "{}"
    return bare, f"{found[1] or ''}{{}}{found[2] or ''}"


def decimal_mark(cells: Iterable[str], usual: str | None) -> str:
    """Return the mark that reads these cells as numbers. `usual` settles a doubt about 1.234."""
    only: dict[str, str] = {}
    doubtful: dict[str, str] = {}
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in ".," if is_number(cell, mark)]
            if len(marks) == 1:
                only.setdefault(marks[0], cell)
            elif marks:
                doubtful.setdefault("," if "," in cell else ".", cell)
    if len(only) == 2:
        raise ValueError(f"it has both {only['.']} and {only[',']}; choose a mark with --decimal")
    if only or not doubtful or list(doubtful) == [usual]:
        return next(iter(only), ".")
    cell = doubtful.get(",") or doubtful["."]
    raise ValueError(f"{cell} could be in thousands or have decimals; say which with --decimal")


def as_numbers(cells: Sequence[Any], decimal: str) -> np.ndarray | None:
    """Return floats with NaN for gaps, or None if any other cell is not a number."""
    values = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        if type(cell) in (int, float):
            values[index] = cell
        elif not isinstance(cell, str):
            return None
        elif _NUMBER[decimal].fullmatch(cell):
            values[index] = float(cell.translate(_TO_PYTHON[decimal]))
        elif not is_missing(cell):
            return None
    return values


def typed_number(text: str) -> float | None:
    """Return the number that a user typed with either decimal mark, or None if it is no number."""
    for decimal in ".,":
        if is_number(text, decimal):
            return float(text.translate(_TO_PYTHON[decimal]))
    return None
