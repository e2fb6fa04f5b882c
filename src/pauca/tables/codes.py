"""Numbers that measure nothing: identifiers, row numbers, postcodes, and dates such as 20240131.

They are known by their column's name, or by how their digits lie.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_ID = re.compile(r"(?i:row[._ ]?names?|unnamed: \d+|\.\.\.1|id|.*[._ -]id)|.*[a-z]I[dD]|")
_ROW_NUMBER = re.compile(r"(?i:index|row|no\.?|nr\.?|#)|X(\.\d)?")
_ADDRESS = re.compile(
    r"\b(zip|zcta|(zip|post|pin|bar)code|postal|plz|postleitzahl|fips|(?<!of )code|ssn|isbn|ean"
    r"|(tele|cell)?phone|telefon|tel|mobile|fax)( (number|no|nr))? *$"
)
_DATE = re.compile(r"\b(date|datum|fecha|dob|day|month|timestamp|y+m+d*)\b")
_LEAST_CODE = 100  # smaller numbers under such a name are answers, as in "has a phone"
_DATE_FORMATS = {
    6: ["%Y%m"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    12: ["%Y%m%d%H%M"],
    14: ["%Y%m%d%H%M%S"],
}
_EXCEL_1950, _EXCEL_2100 = 18_264, 73_051
_TELEPHONE_DIGITS, _POSTCODE_DIGITS = 9, 5


def names_a_code(name: Any) -> bool:
    """Return whether the name is one for identifiers, postcodes or telephone numbers."""
    return bool(_ID.fullmatch(str(name)) or _ADDRESS.search(_words(name)))


def kind_of_code(name: Any, values: np.ndarray, counts: np.ndarray) -> str | None:
    """Return "date" or "identifier" if a named column's numbers are no measurements.

    `values` are its distinct numbers in order, and `counts` says how many rows hold each.
    """
    if not isinstance(name, str) or not len(values) or (values % 1).any():
        return None
    n_rows = counts.sum()
    if _ID.fullmatch(name):
        return "identifier"
    if _numbers_the_rows(name, values, n_rows):
        return "identifier"
    if values[0] < _LEAST_CODE:
        return None
    if _are_dates(name, values):
        return "date"
    is_named = _ADDRESS.search(_words(name)) and not (values % 10 == 0).all()
    return "identifier" if is_named or _are_addresses(values, n_rows) else None


def numbers_rows(name: Any, cells: ArrayLike) -> bool:
    """Return whether a column of numbers tells which row it is, and so is no signal."""
    numbers = np.asarray(cells, float)
    if (numbers[:64] % 1 > 0).any():  # the first rows spare most columns a sort
        return False
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    is_rising = (numbers % 1 == 0).all() and (np.diff(numbers) > 0).all()
    is_counter = is_rising and (_ROW_NUMBER.fullmatch(str(name)) or name == "column 1")
    return bool(is_counter or kind_of_code(name, values, counts))


def _words(name: Any) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|[\W\d_]+", " ", str(name)).lower()


def _numbers_the_rows(name: str, values: np.ndarray, n_rows: float) -> bool:
    """Return whether, under a name for row numbers, none comes twice where chance would have it."""
    if len(values) < round(n_rows):
        return False
    span = np.ptp(values) + 1
    if name == "column 1":  # of a table with no header
        return span == len(values)
    expected_repeats = len(values) ** 2 / (2 * span)
    return bool(_ROW_NUMBER.fullmatch(name)) and (span == len(values) or expected_repeats > 3)


def _are_dates(name: str, values: np.ndarray) -> bool:
    is_named = bool(_DATE.search(_words(name)))
    if "date" in _words(name).split() and (_EXCEL_1950 <= values[0] <= values[-1] <= _EXCEL_2100):
        return True
    n_digits = len(f"{values[-1]:.0f}")
    if len(values) < 5 and not is_named:  # so few may be valid by chance
        return False
    texts = [f"{value:0{n_digits}.0f}" for value in values[:: 1 + len(values) // 1000]]
    formats = _DATE_FORMATS.get(n_digits + (n_digits == 7), []) + ["%y%m%d"] * is_named
    for each in formats:
        dates = pd.to_datetime(
            pd.Series(texts).str.zfill(len(each) + 2 * ("Y" in each)), format=each, errors="coerce"
        )
        if dates.dt.year.between(1800, 2100).mean() > 0.9 and n_digits > 4:  # some may be mistyped
            return True
    return False


def _are_addresses(values: np.ndarray, n_rows: float) -> bool:
    """Return whether the numbers are equally long and unrounded, and either long or far apart."""
    n_digits = len(f"{values[0]:.0f}")
    if (
        n_digits != len(f"{values[-1]:.0f}")
        or values[-1] > 2**53
        or (values % 10 == 0).mean() > 0.5
    ):
        return False
    if n_digits >= _TELEPHONE_DIGITS:
        return len(values) >= 30  # so many measurements would differ in length
    is_scattered = np.ptp(values) > 20 * len(values) * np.gcd.reduce(np.diff(values).astype(int))
    return n_digits == _POSTCODE_DIGITS and 2 < len(values) <= min(n_rows / 5, 100) and is_scattered
