"""What kind of values each column holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from pauca.factors.cells import Cells

KINDS = ("continuous", "binary", "categorical")
MOST_LEVELS = 100
_ROWS_TO_TRUST_TWO_VALUES = 20
_NUMBERS_TO_DOUBT_TEXT = 10
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Binomial:
    """A column of counts out of `trials`, which is a number, or another column's name as a string.

    Counts may be fractional, and may vary more than a binomial distribution allows.
    """

    trials: Any


@dataclass
class Column:
    """`kind` is one of `KINDS` or "binomial"; or "constant" or "trials", which are not modelled."""

    name: Any
    kind: str
    levels: list[Any] = field(default_factory=list)
    trials_column: int | None = None
    trials: list[float] = field(default_factory=list)  # one fixed number, or typical ones

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == "categorical" else 1

    def labels(self, codes: np.ndarray) -> np.ndarray:
        """The levels with these numbers: floats if they all are, and otherwise objects."""
        numeric = all(isinstance(level, float) for level in self.levels)
        return np.array(self.levels, float if numeric else object)[codes]


def describe(cells: Cells, declared: Mapping[Any, Any] | None, weights: np.ndarray) -> list[Column]:
    """Infer each column's kind from the rows that have weight, unless it is declared."""
    if not isinstance(declared, Mapping | None):
        raise ValueError(
            f"columns must map names to types, as in {{'q1': 'binary'}}; got {declared!r}"
        )
    kinds = {_place(cells, name): kind for name, kind in (declared or {}).items()}
    counted = np.flatnonzero(weights)
    head = np.sort(cells.numbers[counted[:64]], axis=0)
    varied = (np.diff(head, axis=0) > 0).sum(axis=0) > 1  # spares most columns a full look
    columns = []
    for place, name in enumerate(cells.names):
        kind = kinds.get(place)
        if isinstance(kind, Binomial):
            columns.append(_binomial(cells, place, kind.trials, counted))
        elif kind is not None and kind not in KINDS:
            raise ValueError(
                f"Column {name!r} has the unknown type {kind!r}; use one of {KINDS} or Binomial"
            )
        elif varied[place] and kind in (None, "continuous"):
            columns.append(Column(name, "continuous"))
        else:
            columns.append(_inspect(cells, place, kind, weights))
    for other in [column.trials_column for column in columns]:
        if other is not None and other not in kinds:
            columns[other] = Column(cells.names[other], "trials")
    return columns


def _inspect(cells: Cells, place: int, kind: str | None, weights: np.ndarray) -> Column:
    name, is_labels = cells.names[place], place in cells.labels
    values = cells.column(place)
    present = ~cells.gaps(place) & (weights > 0)
    levels = sorted(set(values[present]), key=lambda level: (isinstance(level, str), level))
    if not levels:
        raise ValueError(f"Column {name!r} has no values; drop it")
    if kind == "continuous" and is_labels:
        raise ValueError(
            f"Column {name!r} holds labels such as {levels[-1]!r}, so it is not continuous"
        )
    if kind == "binary" and not is_labels and levels[0] >= 0 and levels[-1] <= 1:
        return Column(name, "binary", [0.0, 1.0])
    if len(levels) == 1:
        return Column(name, "constant", levels)
    if kind is None and not is_labels:
        codes = len(levels) == 2 and all(level % 1 == 0 for level in levels)
        enough = weights[present].sum() >= _ROWS_TO_TRUST_TWO_VALUES
        kind = "binary" if levels == [0, 1] or (codes and enough) else "continuous"
    words = [level for level in levels if isinstance(level, str) and not _NUMBER.fullmatch(level)]
    as_text = any(isinstance(level, str) for level in levels)
    if kind is None and as_text and len(levels) - len(words) >= _NUMBERS_TO_DOUBT_TEXT:
        raise ValueError(
            f"Column {name!r} holds numbers, but also text such as {(words or levels)[-1]!r}. "
            "Convert it, with NaN for missing values, or declare it categorical in columns=."
        )
    if kind == "continuous":
        return Column(name, kind)
    if len(levels) > (2 if kind == "binary" else MOST_LEVELS):
        limit = "a binary column has 2" if kind == "binary" else f"the limit is {MOST_LEVELS}"
        raise ValueError(
            f"Column {name!r} has {len(levels)} different values, but {limit}. If it holds "
            "identifiers, drop it."
        )
    return Column(name, "binary" if len(levels) == 2 else "categorical", levels)


def _binomial(cells: Cells, place: int, trials: Any, counted: np.ndarray) -> Column:
    name = cells.names[place]
    if np.isnan(cells.numbers[counted, place]).all():
        raise ValueError(f"Column {name!r} has no counts")
    if isinstance(trials, Real):
        if not 0 < float(trials) < np.inf:
            raise ValueError(f"The trials of column {name!r} must be above 0; got {trials}")
        return Column(name, "binomial", trials=[float(trials)])
    other = _place(cells, trials)
    values = cells.numbers[counted, other]
    if other == place or np.isnan(values).all():
        raise ValueError(f"The trials of column {name!r} must be another column of numbers")
    typical = np.nanquantile(values, (np.arange(100) + 0.5) / 100, method="nearest")
    return Column(name, "binomial", trials_column=other, trials=typical.tolist())


def _place(cells: Cells, name: Any) -> int:
    if name not in cells.names:
        raise ValueError(f"X has no column {name!r}; its columns start with {cells.names[:8]}")
    return cells.names.index(name)
