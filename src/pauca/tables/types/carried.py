"""Columns that no model sees, and that pass through untouched."""

import re
from dataclasses import dataclass

import numpy as np

from pauca.tables.cells import Cells
from pauca.tables.codes import names_a_code
from pauca.tables.summary import ColumnSummary
from pauca.tables.types.column import Column

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    rf"\d{{1,4}}[-/. ]+(\d\d?|{_MONTH})[-/., ]+\d{{1,4}}|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}"
    rf"|(19|20)\d\d[-/](0[1-9]|1[0-2])|{_MONTH}[- ]\d{{2,4}}|\d\d?(st|nd|rd|th)? {_MONTH},? \d{{4}}"
)
_DATE = re.compile(rf"(\w+day, )?({_DAY})([T ]\d.*)?|\d\d?:\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")
# Digits that a number would not keep, and dots that group no thousands, as in an IP address.
_CODE = re.compile(r"0\d+|-?\d{16,}|\+[\d ]{8,}|(\d+\.)+\d\d?(\.\d+)+|(\d+\.){2,}\d\d?")

_DATED_SHARE = 0.8  # of a column's labels; the rest may be mistyped, or read "unknown"
_LEAST_NUMBERS = 10  # fewer numbers among labels may well be labels too
_LEAST_CODE_DIGITS = 5  # text of so many digits in every cell is a postcode or the like
_ROWS_A_GROUP = 3  # an identifier that repeats so often names groups
_SPACES_IN_PROSE = 1.5  # in a label, on average; names have fewer


@dataclass
class Carried(Column):
    """A column that is not modelled, and whose gaps stay."""

    likelihood = None
    measurement = None
    is_carried = True

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        return summary.dtype == cls.kind

    def from_outputs(self, outputs: np.ndarray, cells: Cells) -> np.ndarray:
        return np.full(len(outputs), np.nan)


class Ignored(Carried):
    """A column that the user has left out."""

    kind = "ignored"


class Empty(Carried):
    """A column with no value."""

    kind = "empty"


class Date(Carried):
    """Dates and times, by their dtype or in their usual spellings."""

    kind = "date"
    precedence = 10

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        if summary.dtype in ("date", "text", "identifier"):
            return super().recognises(summary)
        n_dates = sum(bool(_DATE.fullmatch(text)) for text in summary.texts)
        return summary.code == cls.kind or n_dates > _DATED_SHARE * len(summary.texts)


class NumbersAsText(Column):
    """Numbers that were read as text. Taking them as labels would be a silent mistake."""

    kind = "numbers as text"
    is_declarable = False
    precedence = 20

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        texts = summary.texts
        if not texts or _are_codes(summary):
            return False
        n_words = sum(not _NUMBER.fullmatch(text) for text in texts)
        n_others = sum(not isinstance(level, str) for level in summary.levels)
        return n_others + len(texts) - n_words >= max(_LEAST_NUMBERS, n_words)

    @classmethod
    def learn(cls, summary: ColumnSummary, declaration: object) -> Column:
        words = [text for text in summary.texts if not _NUMBER.fullmatch(text)]
        raise ValueError(
            f"Column {summary.name!r} holds numbers, but {'also' if words else 'as'} text such as "
            f"{(words or summary.texts)[-1]!r}. "
            "Convert it, with NaN for missing values, or declare it categorical or ignored, with "
            "columns= or --type."
        )


class Text(Carried):
    """Prose, and cells such as lists that are neither numbers nor labels."""

    kind = "text"
    precedence = 30

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        n_spaces = sum(text.count(" ") for text in summary.texts)
        is_prose = n_spaces > _SPACES_IN_PROSE * len(summary.texts)
        return super().recognises(summary) or (is_prose and _labels_rarely_repeat(summary))


class Identifier(Carried):
    """Labels and codes that tell rows apart."""

    kind = "identifier"
    precedence = 31

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        if super().recognises(summary):
            return True
        if summary.holds_labels:
            return _labels_rarely_repeat(summary)
        most_groups = min(summary.counts.sum() / _ROWS_A_GROUP, summary.most_levels)
        return summary.code == cls.kind and len(summary.values) > most_groups


def _are_codes(summary: ColumnSummary) -> bool:
    lengths = {len(text) if text.isdigit() else 0 for text in summary.texts}
    are_alike = len(lengths) == 1 and min(lengths) >= _LEAST_CODE_DIGITS
    return are_alike or any(map(_CODE.fullmatch, summary.texts)) or names_a_code(summary.name)


def _labels_rarely_repeat(summary: ColumnSummary) -> bool:
    """Up to 5 labels are always levels. Up to 20 are if any repeat, and more if most rows do."""
    n_labels = len(summary.values)
    most_share = 0.5 if n_labels > 20 else 0.9
    return n_labels > min(max(5, most_share * summary.counts.sum()), summary.most_levels)
