"""The types of column, and the values that each may take."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pauca.tables.cells import Cells

MODELLED = ("continuous", "skewed", "positive", "count", "binary", "ordinal", "categorical")
CARRIED = ("identifier", "date", "text", "empty", "ignored")
_PLAUSIBLE = 1 / 3  # of the likeliest level's probability


@dataclass(frozen=True)
class Binomial:
    """A column of counts out of `trials`, which is a number, or another column's name as a string.

    Counts may be fractional, and may vary more than a binomial distribution allows.
    """

    trials: Any


@dataclass
class Column:
    """`kind` is in `MODELLED` or `CARRIED`, or is "binomial", "trials" or "constant"."""

    name: Any
    kind: str
    levels: list[Any] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)  # of an ordinal column's levels
    bend: float = 0.0  # a skewed column or a count is modelled as asinh(x / bend)
    least: float = -np.inf
    whole: bool = False  # whether it is declared to take only whole numbers, or only its levels
    trials_column: int | None = None
    trials: list[float] = field(default_factory=list)  # one fixed number, or typical ones

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == "categorical" else 1

    @property
    def numeric(self) -> bool:
        return all(isinstance(level, float) for level in self.levels)

    @property
    def points(self) -> np.ndarray:
        """The levels as numbers: their values, or for labels their ranks."""
        return np.array(self.levels if self.numeric else range(len(self.levels)), float)

    def labels(self, codes: np.ndarray) -> np.ndarray:
        """The levels with these numbers: floats if they all are, and otherwise objects."""
        return np.array(self.levels, float if self.numeric else object)[codes]

    def codes(self, cells: Cells, place: int) -> np.ndarray:
        """Each cell's level by number, or -1 if it is missing or is not among the levels."""
        codes = {level: code for code, level in enumerate(self.levels)}
        return np.array([codes.get(value, -1) for value in cells.column(place).tolist()], int)

    def known_codes(self, cells: Cells, place: int) -> np.ndarray:
        codes = self.codes(cells, place)
        if (unseen := (codes < 0) & ~cells.gaps(place)).any():
            raise ValueError(
                f"Column {self.name!r} holds {cells.column(place)[unseen][0]!r}, which is not "
                f"among its levels {self.levels[:10]}. Make it missing, or fit with another type "
                "in columns=."
            )
        return codes

    def values(self, cells: Cells, place: int) -> np.ndarray:
        """Its numbers, or the `points` of its labels."""
        if self.numeric and not (self.levels and place in cells.labels):
            return self.numbers(cells, place)
        return np.append(self.points, np.nan)[self.known_codes(cells, place)]

    def numbers(self, cells: Cells, place: int) -> np.ndarray:
        if place in cells.labels and not cells.gaps(place).all():
            raise ValueError(f"Column {self.name!r} must hold numbers, but holds labels")
        return cells.numbers[:, place]

    def is_whole(self, dtype: Any) -> bool:
        """Whether its gaps need valid values, given its entry in `Cells.dtypes`."""
        return self.whole or dtype is not None or not self.numeric

    def best(self, guesses: np.ndarray, dtype: Any) -> np.ndarray:
        """What fills a gap, given its mean or, if the column has levels, their probabilities."""
        whole = self.is_whole(dtype)
        if not self.levels:
            means = np.maximum(guesses, self.least)
            return means.round() if whole else means
        if self.kind in ("categorical", "constant"):
            return self.labels(guesses.argmax(axis=1))
        means = guesses @ self.points
        if not whole:
            return means
        # The level nearest the mean may be one that hardly occurs.
        plausible = guesses >= _PLAUSIBLE * guesses.max(axis=1, keepdims=True)
        return self.labels(np.where(plausible, abs(self.points - means[:, None]), np.inf).argmin(1))

    def trials_in(self, cells: Cells, place: int) -> np.ndarray:
        """Each row's number of trials, for a binomial column."""
        counts, other = self.numbers(cells, place), self.trials_column
        trials = np.full(len(counts), self.trials[0]) if other is None else cells.numbers[:, other]
        if (wrong := (counts < 0) | (counts > trials)).any():
            row = wrong.argmax()
            raise ValueError(
                f"X[{row}, {self.name!r}] counts {counts[row]:g} out of {trials[row]:g} trials"
            )
        return trials
