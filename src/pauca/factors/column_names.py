"""What a column's name says of it."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_ID = re.compile(r"(?i:row[._ ]?names?|unnamed: \d+|id|.*[._ -]id)|.*[a-z]I[dD]|")
_ROW_NUMBER = re.compile(r"index|row|no\.?|nr\.?|#|column 1", re.IGNORECASE)


def names_an_id(name: Any) -> bool:
    return bool(_ID.fullmatch(str(name)))


def names_row_numbers(name: Any) -> bool:
    return bool(_ROW_NUMBER.fullmatch(str(name)))


def numbers_rows(name: Any, values: ArrayLike) -> bool:
    """Whether a column of numbers tells the rows apart, and so is no measurement."""
    numbers = np.asarray(values, float)
    whole, rising = (numbers % 1 == 0).all(), (np.diff(numbers) > 0).all()
    return bool(whole and (names_an_id(name) or (rising and names_row_numbers(name))))
