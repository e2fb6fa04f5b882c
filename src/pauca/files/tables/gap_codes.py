"""Numbers that stand for gaps, such as 99 or -200, noticed by how they lie among the data."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pauca.files.tables.dialect import Dialect
from pauca.files.tables.labels import holds_labels
from pauca.files.tables.numbers import typed_number
from pauca.files.tables.table import TableFile, listed

_MOST_CODES = 8  # at one end of a column; surveys have several, for refusing, not knowing and so on
_TAIL_CELLS = 10  # the density at the end of a column's ordinary values is judged from so many
_SURPRISE = 8  # an empty stretch that should hold so many cells has a chance of exp(-8)
_LEAST_SURPRISE = 2  # before a pile, or else a ceiling would pass for a code
_FAR = 3  # times the range of the ordinary values
_LEAST_PILE = 3  # fewer equal cells may be typing errors
_LEAST_PILE_SHARE = 0.01  # and so may a smaller share of a long column
_TOWER = 5  # times its neighbours' cells; an ordinary value seldom has so many more
_CODED_SHARE = 0.9  # of the cells that lie apart; the rest may be typing errors
_LEAST_DISTANCE = 0.1  # of that range; 99 lies so far above ages from 18 to 90
_NINES = re.compile(r"-?([78]|9+[78]?|99+\d|77+|88+|9+\.99+|99+\.9)")


class _Outlier(NamedTuple):
    """A value that an empty stretch parts from the ordinary values of its column."""

    value: float
    n_cells: int
    distance: float  # from the ordinary values, in units of their range
    ordinary: np.ndarray  # those values, distinct and sorted


class _Tally:
    """The distinct values of a column of numbers, and those that lie apart at its two ends."""

    def __init__(self, cells: pd.Series) -> None:
        numbers = _as_floats(cells)
        values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
        self.values, self.counts = values, counts
        if cells.dtype == np.float32:  # so that -9999.9 keeps its digits
            self.values = values = _widened(values)
        lows = set(_ways_apart(-values[::-1], counts[::-1]))
        if (
            len(values) > _TAIL_CELLS
            and values[0] < 0 <= values[1]
            and counts[0] > _TOWER * counts[1]
        ):
            lows.add(1)  # its sign sets this pile apart, however near it lies
        start = max(lows, default=0)
        highs = [len(values) - n for n in _ways_apart(values[start:], counts[start:])]
        stop = min(highs, default=len(values))
        self.groups = [
            *(self._outliers(slice(cut), values[cut:stop]) for cut in lows),
            *(self._outliers(slice(cut, None), values[start:cut]) for cut in highs),
        ]
        """For each empty stretch near an end, the values beyond it."""
        self.outliers = [outlier for group in self.groups for outlier in group]

    def _outliers(self, which: slice, ordinary: np.ndarray) -> list[_Outlier]:
        pairs = zip(self.values[which].tolist(), self.counts[which].tolist(), strict=True)
        low, high = ordinary[[0, -1]].tolist()
        return [
            _Outlier(value, count, max(low - value, value - high) / (high - low), ordinary)
            for value, count in pairs
        ]

    def is_pile(self, outlier: _Outlier) -> bool:
        return outlier.n_cells >= max(_LEAST_PILE, _LEAST_PILE_SHARE * self.counts.sum())

    def piles(self) -> set[float]:
        return {outlier.value for outlier in self.outliers if self.is_pile(outlier)}

    def holds(self, value: float) -> bool:
        return bool((self.values == value).any())

    def stands_out(self, value: float) -> bool:
        """Return whether the value lies apart, is the only negative one, or towers over others."""
        if not self.holds(value):
            return False
        index = int(self.values.searchsorted(value))
        is_lone = len(self.values) < 3 or (index == 0 and value < 0 <= self.values[1])
        is_inside = 0 < index < len(self.values) - 1
        towers = is_inside and self.counts[index] > _TOWER * (
            1 + self.counts[[index - 1, index + 1]].max()
        )
        return is_lone or towers or any(each.value == value for each in self.outliers)


def doubt_gap_codes(table: TableFile, dialect: Dialect) -> None:
    """Put in doubt each column that seems to hold a code, with one remedy for them all."""
    tallies = {name: _Tally(cells) for name, cells in _numbers(table.frame)}
    piles = [value for tally in tallies.values() for value in tally.piles()]
    shared = {value for value, n in Counter(piles).items() if n >= max(2, len(tallies) / 10)}
    denied = set(map(typed_number, dialect.not_missing))
    found = {name: _codes(tally, shared) - denied for name, tally in tallies.items()}
    codes = {code: _as_text(code) for code in sorted(set().union(*found.values()))}
    gaps, values = (
        " ".join(f"--{option}={text}" for text in codes.values())
        for option in ("missing", "not-missing")
    )
    for name, own in found.items():
        if own:
            table.doubts[name] = (
                f"holds {' and '.join(codes[code] for code in sorted(own))}, far from its other "
                f"values. For gaps, say {gaps} and for real values {values}"
            )


def declared_gaps(frame: pd.DataFrame, dialect: Dialect, notes: list[str]) -> dict[str, list[Any]]:
    """Return the values that are gaps in each column, given what the user has named.

    A number that is a code in some columns is a real value in those where it does not stand out,
    as 99 is among percentages, unless it was named for that very column.
    """
    if not dialect.missing:
        return {}
    everywhere, by_column = dialect.missing_by_column(list(frame))
    gaps: dict[str, list[Any]] = {
        name: [*everywhere, *by_column.get(name, ())]
        for name, cells in frame.select_dtypes(exclude="number").items()
        if holds_labels(cells)
    }
    tallies = {name: _Tally(cells) for name, cells in _numbers(frame)}
    for name in tallies:
        gaps[name] = [typed_number(text) for text in by_column.get(name, ())]
    for text in everywhere:
        if (code := typed_number(text)) is None:
            continue
        coded = {name for name, tally in tallies.items() if tally.stands_out(code)}
        real = [n for n, t in tallies.items() if coded and n not in coded and t.holds(code)]
        for name in tallies.keys() - real:
            gaps[name].append(code)
        if real := [name for name in real if code not in gaps[name]]:
            notes.append(
                f"In {listed(real)}, {text} lies among the other values, and is kept; "
                f"if it is a gap there too, say --missing NAMES={text}"
            )
    return {name: [each for each in own if each is not None] for name, own in gaps.items()}


def with_gaps(gaps: Mapping[str, list[Any]], frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with these values of these columns made missing."""
    frame = frame.copy(deep=False)
    for name, values in gaps.items():
        cells = frame[name]
        if values and isinstance(values[0], str):
            is_gap = cells.isin(values).to_numpy(bool)
        else:
            is_gap = np.isin(_as_floats(cells), np.array(values, _as_floats(cells[:0]).dtype))
        if is_gap.any():
            cells = cells.mask(is_gap)
            frame[name] = (
                cells.cat.remove_unused_categories() if cells.dtype == "category" else cells
            )
    return frame


def _ways_apart(values: np.ndarray, counts: np.ndarray) -> Iterator[int]:
    """Yield, for each improbable empty stretch near the top, how many values lie above it."""
    n_values, n_cells = len(values), int(counts.sum())
    top = slice(None, -1 - _MOST_CODES - _TAIL_CELLS, -1)
    largest, sizes = values[top].tolist(), counts[top].tolist()
    steps = [upper - lower for upper, lower in pairwise(largest)]
    for n_apart in range(1, 1 + min(_MOST_CODES, n_values - 2)):
        is_most = 2 * n_apart > n_values and 2 * sum(sizes[:n_apart]) > n_cells
        if largest[n_apart - 1] <= 0 or is_most:
            return
        step, stretch = median_low(steps[n_apart:][: _TAIL_CELLS - 1]), steps[n_apart - 1]
        if stretch < 2 * step:
            continue
        totals = list(accumulate(sizes[n_apart:]))
        last = min(bisect_left(totals, _TAIL_CELLS), len(totals) - 1)
        density = totals[last] / (largest[n_apart] - largest[n_apart + last] + step)
        pile = max(0, sizes[n_apart - 1] - 2 * density * step)
        expected = density * (stretch - step)
        if expected > _LEAST_SURPRISE and expected + pile > _SURPRISE:
            yield n_apart


def _codes(tally: _Tally, shared: set[float]) -> set[float]:
    """Return the values beyond an empty stretch, if nearly all the cells there look like codes."""
    found = set()
    for group in tally.groups:
        sure = [
            each.value for each in group if _is_code(each, tally.is_pile(each), len(group), shared)
        ]
        # Further codes count down from such a one, as 98 and 97 do from 99.
        codes = {code - n * np.sign(code) for code in sure for n in range(4)}
        n_coded = sum(each.n_cells for each in group if each.value in codes)
        if n_coded >= _CODED_SHARE * sum(each.n_cells for each in group):
            found |= {each.value for each in group if each.value in codes}
    return found


def _is_code(outlier: _Outlier, is_pile: bool, n_in_group: int, shared: set[float]) -> bool:
    value, n_cells, distance, ordinary = outlier
    if n_cells < _LEAST_PILE and distance <= _FAR:
        return False
    steps = np.diff(ordinary)
    is_scale = bool((steps == 1).all()) and ordinary[0] <= 1
    if _NINES.fullmatch(text := _as_text(value)) and (value > 9 or value <= -9 or is_scale):
        return distance > (_LEAST_DISTANCE if "9" in text or is_scale else 1)
    if not is_pile or not (value.is_integer() or distance > _FAR**2):
        return False
    if value < 0 <= ordinary[0]:
        return True
    if n_in_group > 2 or value == 1:  # a few real levels, or the whole beside its fractions
        return False
    if len(ordinary) < 3 or steps.max() >= np.ptp(ordinary) / 2 > 1:  # as with doses that double
        return False
    return distance > _FAR or (value in shared and (is_scale or distance > 1))


def _numbers(frame: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    return frame.select_dtypes("number", exclude="timedelta").items()


def _as_floats(cells: pd.Series) -> np.ndarray:
    return cells.to_numpy(np.float32 if cells.dtype == np.float32 else float, na_value=np.nan)


def _widened(values: np.ndarray) -> np.ndarray:
    """Widen sorted float32 values, with those at each end as they would be printed."""
    wide = values.astype(float)
    for end in slice(_MOST_CODES), slice(-_MOST_CODES, None):
        wide[end] = values[end].astype(str).astype(float)
    return wide


def _as_text(value: float) -> str:
    return repr(value).removesuffix(".0")
