"""Whether a label such as NA is a gap, judged by how the rest of its file writes gaps."""

from collections import Counter
from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import Any

from pauca.files.tables.numbers import is_missing

_ALSO_NAMES = {"na", "-"}  # North America, Namibia and sodium; a negative test
_ANSWERS = {"TRUE", "FALSE", "YES", "NO"}


class Meaning(Enum):
    GAP = auto()
    LABEL = auto()
    UNCLEAR = auto()


class GapSpellings:
    """The ways in which a file writes gaps.

    `among_numbers` has the spellings in its columns of numbers, where they can only be gaps, with
    "" for an empty cell. `among_labels` has those in each of its other columns.
    """

    def __init__(self, among_numbers: Iterable[str], among_labels: Iterable[set[str]]) -> None:
        self._sure = {each.lower() for each in among_numbers}
        self._n_columns = Counter(each for column in among_labels for each in column)

    def meaning(self, spelling: str, column: Collection[Any]) -> Meaning:
        """Judge one of the usual spellings of a gap, in a column with these distinct cells."""
        labels = [str(each) for each in column if not is_missing(str(each))]
        if not spelling or all(label[0].isdigit() for label in labels):  # such as codes or dates
            return Meaning.GAP
        is_used = spelling.lower() in self._sure
        if spelling == "-" and "+" in labels:
            return Meaning.LABEL
        if spelling == "NA" and _are_abbreviations(labels):
            return Meaning.UNCLEAR if is_used else Meaning.LABEL
        if is_used:
            return Meaning.GAP
        could_be_a_name = spelling.lower() in _ALSO_NAMES
        if self._sure == {""} or (could_be_a_name and (self._sure or "" in column)):
            return Meaning.LABEL
        is_lone = self._n_columns[spelling] == 1
        return Meaning.UNCLEAR if could_be_a_name and is_lone else Meaning.GAP


def _are_abbreviations(labels: list[str]) -> bool:
    """Return whether NA would fit in among these, as it does with EU and APAC."""
    are_short = all(each.isalpha() and each.isupper() and 2 <= len(each) <= 5 for each in labels)
    return are_short and len(labels) > 1 and not set(labels) <= _ANSWERS
