"""Where a table lies among rows of text: below its titles, and above its totals and notes."""

import re
from typing import NamedTuple

import numpy as np

from pauca.files.tables.dialect import Dialect
from pauca.files.tables.grid import Grid
from pauca.files.tables.header import completes, has_header, header_names
from pauca.files.tables.numbers import is_bare, is_number
from pauca.files.tables.resemblance import Profile, n_filled

_MOST_NOTES = 100  # lines, above a table and below it
_LEAST_ROWS = 3  # fewer show nothing of what their columns hold
_SAMPLE_ROWS = 300  # enough to show which labels recur
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median|summe|gesamt):?", re.IGNORECASE)
# These might also name a person or a state, so they count only next to a summary.
_STATISTIC = re.compile(
    r"%? ?(n|count|min\w*|max\w*|range|se|sem|r?sd|st\w*\.? ?(dev|err)\w*\.?|std|var\w*|cv)"
    r" ?\(?%?\)?:?",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r".+ total|sub-?total.*", re.IGNORECASE)


class Outline(NamedTuple):
    rows: list[int]
    """The positions of the rows of data."""
    names: list[str]
    """A name for each column, which may be empty or repeated."""
    header: bool
    notes: list[str]


def find_outline(grid: Grid, dialect: Dialect) -> Outline:
    """Find the table in a grid, and refuse one whose rows differ in length."""
    rows, lines = _Rows(grid, dialect), grid.line_numbers
    notes = []

    start = rows.n_titles(dialect.header)
    if start:
        title = next(filter(None, rows[0]))
        notes.append(f"Passed over {start} line(s) above the table, from {title!r}")

    footnotes = rows.footnotes(start + _LEAST_ROWS)
    for index, reason in footnotes.items():
        notes.append(f"Passed over line {lines[rows.positions[index]]}, which {reason}")
    stop = min(footnotes, default=len(rows))
    positions = rows.positions[start:stop]
    if n_empty := positions[-1] - positions[0] + 1 - len(positions):
        notes.append(f"Passed over {n_empty} empty row(s)")

    first = rows.widened(start)
    header = dialect.header
    if header is None:
        below = (rows[index] for index in range(start + 1, min(stop, start + _SAMPLE_ROWS)))
        header = rows.fits(first) and has_header(first, below, rows.profile)
    end = start + 1 if header else start
    while header and end < stop - 2 and rows.profile.is_names(rows[end]):
        end += 1
    if end == stop:
        raise ValueError("it has names for its columns, but no rows")

    body = rows.positions[end:stop]
    checked = body if rows.fits(first) else positions
    for position in np.compress(grid.widths[checked] != rows.width, checked):
        if not rows.fits(row := grid.row(position)):
            raise ValueError(
                f"line {lines[position]} has {len(row)} cell(s), but most have {rows.width}. "
                "Mend it, or if the separator was mistaken, give it with --separator"
            )
    if any("total" in reason.lower() for reason in footnotes.values()):
        body = _without_subtotals(grid, body, notes)
    if not header:
        return Outline(body, [""] * rows.width, False, notes)
    further_lines = filter(rows.fits, (rows[index] for index in range(start + 1, end)))
    return Outline(body, header_names([first, *further_lines], notes)[: rows.width], True, notes)


def _without_subtotals(grid: Grid, body: list[int], notes: list[str]) -> list[int]:
    """Leave out rows such as "North Total", which a pivot table has above its grand total."""
    subtotals = {row for row in body if any(map(_SUBTOTAL.fullmatch, grid.row(row)[:2]))}
    if not 0 < len(subtotals) <= len(body) / 2:
        return body
    notes.append(f"Passed over {len(subtotals)} row(s) of subtotals")
    return [row for row in body if row not in subtotals]


class _Rows:
    """The rows that hold anything, with what most of them have in common."""

    def __init__(self, grid: Grid, dialect: Dialect) -> None:
        self._grid = grid
        self.positions = grid.filled_rows
        widths = grid.widths[self.positions]
        if not self.positions:
            raise ValueError("it is empty")
        # A title has fewer cells than the table, so of equally common widths the larger wins.
        votes = np.bincount(widths) * 2
        votes[1] //= 2
        self.width = len(votes) - 1 - int(votes[::-1].argmax())

        whole = np.compress(widths == self.width, self.positions).tolist()
        dialect.require_width(max(map(n_filled, grid.sample(whole, _LEAST_ROWS))))
        self._sample = grid.sample(whole, _SAMPLE_ROWS)
        self.profile = Profile(self._sample)
        self._spacing = np.median(np.diff(self.positions)) if len(self) > 1 else 1

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: int) -> list[str]:
        return self._grid.row(self.positions[index])

    def fits(self, row: list[str]) -> bool:
        """Return whether the row has the table's width, apart from bare separators at its end."""
        return len(row) >= self.width and all(map(is_bare, row[self.width :]))

    def widened(self, index: int) -> list[str]:
        """Return the row, with the cell that R leaves out above its row names."""
        row = self[index]
        if len(row) != self.width - 1 or any(map(is_number, row)):
            return row
        last_is_used = any(each[-1] for each in self._sample)
        return ["", *row] if last_is_used else [*row, ""]

    def n_titles(self, header: bool | None) -> int:
        """Count the rows above the first line of the header, or else above the data."""
        start = 0
        if header is not False and (names := self._lines_of_names()):
            n_named = sum(map(any, zip(*(self.widened(index) for index in names), strict=False)))
            if n_named >= self.profile.most_filled / 2:
                return names.start
            start = names.stop
        while start < len(self) - 1 and self._is_title(self[start]):
            start += 1
        return start

    def footnotes(self, first: int) -> dict[int, str]:
        """Return the last rows, from `first` on, that are no data, each with what it is instead."""
        found: dict[int, str] = {}
        doubtful: dict[int, str] = {}
        is_above_note = is_above_summary = False
        for index in range(len(self) - 1, max(first, len(self) - _MOST_NOTES) - 1, -1):
            row = self[index]
            label = next(filter(None, row[:2]), "")
            is_statistic = bool(_STATISTIC.fullmatch(label)) and not self._recurs(label)
            is_summary = bool(_SUMMARY.fullmatch(label)) and not self._recurs(label)
            # A row with nothing but a name is data, unless it adjoins a note.
            is_bare_name = self.profile.is_sparse(row) and not self.profile.votes(row).alike
            what = "sums the table up" if is_summary or is_statistic else "is a note"
            doubtful[index] = f"{what}: {next(filter(None, row))!r}"

            if is_summary or (is_statistic and is_above_summary):
                is_above_note, is_above_summary = False, True
            elif self._is_note(index) or (is_bare_name and is_above_note):
                is_above_note = not self._follows_a_blank(index)
            elif is_bare_name or is_statistic:
                continue
            else:
                break
            found |= doubtful
        return dict(sorted(found.items()))

    def _is_note(self, index: int) -> bool:
        row, profile = self[index], self.profile
        votes, is_sparse = profile.votes(row), profile.is_sparse(row)
        cells = zip(profile.columns.values(), row, strict=False)
        has_remark = is_sparse and any(column.is_remark(cell) for column, cell in cells)
        is_odd = bool(votes.strangers or has_remark or not self.fits(row))
        if self.width == 1:
            return False
        if self._is_set_apart(index):
            return profile.is_names(row) or (is_sparse and (is_odd or not votes.alike))
        return is_odd and not votes.alike and (is_sparse or len(row) > self.width)

    def _lines_of_names(self) -> range:
        """Return the last lines of names above the first clear row of data."""
        first_rows = enumerate(map(self.widened, range(min(len(self), _MOST_NOTES))))
        data = (index for index, row in first_rows if self.fits(row) and self.profile.is_data(row))
        head = list(map(self.widened, range(next(data, 0))))
        names = [
            index for index, row in enumerate(head) if self.fits(row) and self.profile.is_names(row)
        ]
        if not names:
            return range(0)
        start, stop = names[-1], names[-1] + 1
        while (
            start
            and not self._follows_a_blank(start)
            and self.fits(head[start - 1])
            and completes(head[start - 1], head[start:stop])
        ):
            start -= 1
        return range(start, stop)

    def _is_title(self, row: list[str]) -> bool:
        """Return whether the row is too short, or is a remark padded with empty cells."""
        fullest, is_padded = self.profile.most_filled, len(row) == self.width
        is_lone = n_filled(row) < min(2 + fullest // 8, fullest - is_padded)
        first = next(filter(None, row))
        could_be_data = self.width == 1 or is_number(first) or self._recurs(first)
        return (len(row) < self.width - 1 or is_lone) and not could_be_data

    def _recurs(self, label: str) -> bool:
        return sum(label in row[:2] for row in self._sample) > 1

    def _follows_a_blank(self, index: int) -> bool:
        return bool(self.positions[index] - self.positions[index - 1] > self._spacing)

    def _is_set_apart(self, index: int) -> bool:
        """Return whether an empty row parts this one from the last clear row of data."""
        for above in range(index, max(0, index - _MOST_NOTES), -1):
            if self._follows_a_blank(above):
                return True
            if self.profile.is_data(self[above - 1]):
                break
        return False
