"""Labels as people type them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

_SHORT_WORDS = {"y", "n", "m", "f", "t", "no", "ok"}  # other short ones, as Aa and AA, may differ


class Spellings:
    """Labels that differ only in case, Unicode form or a final stop take their commonest form."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.notes: list[str] = []
        self._changes: dict[Any, dict[str, str]] = {}
        for name, cells in frame.select_dtypes(exclude="number").items():
            if holds_labels(cells) and (changes := _changes(cells)):
                self._changes[name] = changes
                other, usual = next(iter(changes.items()))
                self.notes.append(
                    f"In column {name!r}, such spellings as {other!r} count as {usual!r}"
                )

    def spare(self, names: Iterable[Any]) -> None:
        """Leave these columns as they are from now on."""
        for name in names:
            self._changes.pop(name, None)

    def unified(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a copy of the frame in which each label has one spelling."""
        frame = frame.copy(deep=False)
        for name, changes in self._changes.items():
            labels = [changes.get(each, each) for each in frame[name].tolist()]
            frame[name] = pd.Series(labels, frame.index, object)
        return frame


def holds_labels(cells: pd.Series) -> bool:
    """Return whether the first value of a column is text."""
    return cells.dtype.kind in "OU" and isinstance(next(iter(cells.dropna()), None), str)


def _changes(cells: pd.Series) -> dict[str, str]:
    counts, forms = cells.value_counts(sort=False), defaultdict(list)
    by_count = counts[counts > 0].sort_values(ascending=False, kind="stable")
    for label in (each for each in by_count.index if isinstance(each, str)):
        key = unicodedata.normalize("NFKC", label).strip().casefold().removesuffix(".")
        forms[key if len(key) > 2 or key in _SHORT_WORDS else label.strip()].append(label)
    return {other: usual for usual, *others in forms.values() for other in others}
