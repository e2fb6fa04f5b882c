"""Numbers that measure nothing: identifiers, row numbers, postcodes, and dates such as 20240131.

They are known by their column's name, or by how their digits lie.
"""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_ID = re.compile(r"(?i:row[._ ]?names?|unnamed: \d+|\.\.\.1|id|.*[._ -]id)|.*[a-z]I[dD]|")
_ROW_NUMBER = re.compile(r"(?i:index|row|record|no\.?|nr\.?|#)|X(\.\d)?")
_ADDRESS = re.compile(
    r"\b(zip|zcta|(zip|post|pin|bar)code|postal|plz|postleitzahl|postn(r|ummer)|cep|fips"
    r"|(?<!of )code|ssn|isbn|ean|icd|(tele|cell)?phone|telefon|tel|mobile|fax)( (number|no|nr))? *$"
)
_PERHAPS_AN_ADDRESS = re.compile(r"(^cap|^cp|^npa|nummer|\w (number|no|nr)) *$")
_DATE = re.compile(r"\b(date|datum|fecha|dob|day|month|timestamp|y+m+d*)\b")

# The formats of dates by their number of digits. One that starts with the day may lack a zero.
_DATE_FORMATS = {
    6: ["%Y%m", "%y%m%d", "%d%m%y", "%m%d%y"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    12: ["%Y%m%d%H%M"],
    14: ["%Y%m%d%H%M%S"],
}
_YEARS = 1800, 2100
_EXCEL_DAYS = 18_264, 73_051  # from 1950 to 2100, as spreadsheets number them
_VALID_SHARE = 0.9  # of the dates; the rest may be mistyped
_LEAST_DATES = 5  # fewer numbers may be valid dates by chance
_LEAST_MONTHS = 3  # measurements in a narrow range may all look like days of one month
_LEAST_TIMES = 20  # so many numbers would not all end in 00 to 59 by chance
_TELLING_VALUES = 1000  # more would change no verdict, and take longer
_FIRST_ROWS = 64  # enough to show that most columns have fractions, which spares them a sort

_LEAST_CODE = 100  # smaller numbers under such a name are answers, as in "has a phone"
_LEAST_REPEATS = 3  # that chance would give; if there are none, the numbers were meant to differ
_SPAN_SLACK = 0.01  # a sample falls a little short of the first and last rows
_LEAST_ADDRESS_DIGITS = 4  # of the shortest postcodes
_POSTCODE_DIGITS = 5  # of most
_TELEPHONE_DIGITS = 9  # and more
_LEAST_TELEPHONES = 30  # so many measurements would differ in length
_ROWS_A_POSTCODE = 5  # measurements of five digits seldom repeat so often
_MOST_POSTCODES = 100  # which every model can take as levels
_SPARSENESS = 20  # of postcodes: the numbers in their range, for each that occurs


def names_a_code(name: Hashable) -> bool:
    """Return whether the name is one for identifiers, postcodes or telephone numbers."""
    return bool(_ID.fullmatch(str(name)) or _ADDRESS.search(_words(name)))


def kind_of_code(name: Hashable, values: np.ndarray, n_rows: float, repeats: bool) -> str | None:
    """Return "date" or "identifier" if a named column's numbers are no measurements.

    `values` are its distinct numbers in order, perhaps in a sample that stands for `n_rows` rows.
    `repeats` says whether any came twice.
    """
    if not isinstance(name, str) or not len(values) or (values % 1).any():
        return None
    if _ID.fullmatch(name) or (not repeats and _are_row_numbers(name, values, n_rows)):
        return "identifier"
    if _are_times_of_day(name, values):
        return "date"
    if values[0] < _LEAST_CODE or values[-1] > 2**53:
        return None
    if _are_dates(name, values):
        return "date"
    return "identifier" if _are_addresses(name, values, n_rows) else None


def numbers_rows(name: Hashable, cells: ArrayLike) -> bool:
    """Return whether a column of numbers tells which row it is, and so is no signal."""
    numbers = np.asarray(cells, float)
    if (numbers[:_FIRST_ROWS] % 1 > 0).any():
        return False
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    is_rising = (numbers % 1 == 0).all() and (np.diff(numbers) > 0).all()
    is_counter = is_rising and (_ROW_NUMBER.fullmatch(str(name)) or name == "column 1")
    return bool(is_counter or kind_of_code(name, values, counts.sum(), bool((counts > 1).any())))


def _words(name: Hashable) -> str:
    """Return a name such as "ZipCode" or "zip_code2" as words in lower case."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|[\W\d_]+", " ", str(name)).lower()


def _n_digits(value: float) -> int:
    return len(f"{value:.0f}")


def _are_row_numbers(name: str, values: np.ndarray, n_rows: float) -> bool:
    """Return whether numbers that never repeat count the rows, or would have repeated by chance."""
    span = np.ptp(values) + 1
    is_consecutive = abs(span - n_rows) <= _SPAN_SLACK * span
    if name == "column 1":  # of a table with no header
        return bool(is_consecutive)
    is_improbable = is_consecutive or len(values) ** 2 / (2 * span) > _LEAST_REPEATS
    return bool(_ROW_NUMBER.fullmatch(name) and is_improbable)


def _are_times_of_day(name: str, values: np.ndarray) -> bool:
    is_named = "time" in _words(name) and len(values) >= _LEAST_TIMES
    return is_named and values[0] >= 0 and 100 < values[-1] <= 2400 and (values % 100 < 60).all()


def _are_dates(name: str, values: np.ndarray) -> bool:
    words = _words(name)
    if "date" in words.split() and _EXCEL_DAYS[0] <= values[0] <= values[-1] <= _EXCEL_DAYS[1]:
        return True
    is_named = bool(_DATE.search(words))
    if len(values) < _LEAST_DATES and not is_named:
        return False

    n_digits = _n_digits(values[-1])
    n_digits += n_digits == 7
    texts = [f"{value:0{n_digits}.0f}" for value in values[:: 1 + len(values) // _TELLING_VALUES]]
    for date_format in _DATE_FORMATS.get(n_digits, []):
        dates = pd.to_datetime(pd.Series(texts), format=date_format, errors="coerce")
        has_months = "%Y" in date_format or is_named or dates.dt.month.nunique() >= _LEAST_MONTHS
        if dates.dt.year.between(*_YEARS).mean() > _VALID_SHARE and has_months:
            return True
    return False


def _are_addresses(name: str, values: np.ndarray, n_rows: float) -> bool:
    """Return whether the numbers are postcodes, telephone numbers or the like."""
    rounded_share = (values % 10 == 0).mean()
    if _ADDRESS.search(_words(name)) and rounded_share < 1:
        return True
    n_digits = _n_digits(values[0])
    if n_digits != _n_digits(values[-1]) or rounded_share > 1 / 2:
        return False
    if _PERHAPS_AN_ADDRESS.search(_words(name)) and n_digits >= _LEAST_ADDRESS_DIGITS:
        return True
    if n_digits >= _TELEPHONE_DIGITS:
        return len(values) >= _LEAST_TELEPHONES

    step = np.gcd.reduce(np.diff(values).astype(int))
    is_sparse = np.ptp(values) > _SPARSENESS * len(values) * step
    has_few = 2 < len(values) <= min(n_rows / _ROWS_A_POSTCODE, _MOST_POSTCODES)
    return bool(n_digits == _POSTCODE_DIGITS and is_sparse and has_few)
