"""Tell a table's rows of data from its names and notes, by what its columns mostly hold."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pauca.files.tables.numbers import has_digits, is_missing

# More would change no verdict, and take longer.
_TELLING_COLUMNS = 500
_TELLING_CELLS = 40

# A new label is a surprise only if nearly all of a column's cells recur.
_HEADER_LINES = 3  # that may be among them
_RARE_SHARE = 0.02
_LEAST_RECURRING = 10

_MOST_ECHOES = 2  # a name may stand in two lines of a header, but a label recurs more often
_DIGIT = re.compile(r"\d")
_DATE_OR_TIME = re.compile(r"\d+[-/.:]\d")


class Votes(NamedTuple):
    """How many of a row's cells are like the rest of their columns, and how many are not."""

    figures: int  # numbers among numbers, and dates among dates
    labels: int  # labels that recur in their columns
    strangers: int

    @property
    def alike(self) -> int:
        return self.figures + self.labels


class ColumnProfile:
    """What a sample of one column's cells holds."""

    def __init__(self, cells: Sequence[str]) -> None:
        present = [cell for cell in cells if not is_missing(cell)]
        self.counts = Counter(present)
        some = present[:: 1 + len(present) // _TELLING_CELLS]
        kind, count = Counter(map(figure_kind, some)).most_common(1)[0] if some else (None, 0)
        self.kind = kind if count > len(some) / 2 else None
        n_rare = sum(count for count in self.counts.values() if count <= _MOST_ECHOES)
        has_few_rare = n_rare <= _HEADER_LINES + _RARE_SHARE * len(present)
        self._has_levels = has_few_rare and len(present) - n_rare >= _LEAST_RECURRING
        self._n_levels = sum(count > _MOST_ECHOES for count in self.counts.values())

    def vote(self, cell: str) -> str | None:
        """Return the field of `Votes` that the cell counts for, if any."""
        if is_missing(cell):
            return None
        if self.kind and figure_kind(cell) == self.kind:
            return "figures"
        if self.counts[cell] > _MOST_ECHOES:
            return "labels" if self._n_levels > 1 else None  # a tick box holds its own name
        return "strangers" if self.kind or self._has_levels else None

    def is_remark(self, cell: str) -> bool:
        """Return whether the cell is wordier than the column's others, or differently made."""
        others = [each for each in self.counts if each != cell]
        if not cell or not others:
            return False
        most_words = max(len(each.split()) for each in others)
        has_new_mark = bool({":", "*"} & set(cell) - set("".join(others)))
        share_numbered = sum(bool(_DIGIT.search(each)) for each in others) / len(others)
        lacks_number = share_numbered > 3 / 4 and not _DIGIT.search(cell) and not is_missing(cell)
        return len(cell.split()) > max(2, most_words) or has_new_mark or lacks_number


class Profile:
    """What the columns of a sample of equally wide rows hold."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        width = len(rows[0])
        positions = range(min(width, _TELLING_COLUMNS))
        self.columns = {
            position: ColumnProfile([row[position] for row in rows]) for position in positions
        }
        self.width = width
        self.most_filled = max(map(n_filled, rows))

    def votes(self, row: Sequence[str]) -> Votes:
        """Count the cells of a row, which may be short."""
        tally = Counter(
            each.vote(row[position])
            for position, each in self.columns.items()
            if position < len(row)
        )
        return Votes(*(tally[field] for field in Votes._fields))

    def is_names(self, row: Sequence[str]) -> bool:
        """Return whether the row is a line of names, units, dashes or notes, and so is no data."""
        votes = self.votes(row)
        is_rule = not self.is_sparse(row) and not "".join(row).strip("-=:")
        stands_out = votes.strangers >= max(min(2, self.width), 2 * votes.labels + 1)
        return is_rule or (stands_out and not votes.figures)

    def is_data(self, row: Sequence[str]) -> bool:
        """Return whether the row is beyond doubt one of the table's own."""
        votes = self.votes(row)
        return votes.alike > votes.strangers and n_filled(row) > self.most_filled / 2

    def is_sparse(self, row: Sequence[str]) -> bool:
        """Return whether at most half of the row is filled."""
        return n_filled(row) <= self.most_filled / 2


def figure_kind(cell: str) -> str | None:
    """Return "number" or "date" if the cell looks like one."""
    if has_digits(cell.strip("$€£¥% ")):
        return "number"
    return "date" if _DATE_OR_TIME.match(cell) else None


def n_filled(row: Sequence[str]) -> int:
    """Count the cells that are not empty."""
    return len(row) - row.count("")
