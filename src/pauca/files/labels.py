"""Labels as people type them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from pauca.files.numbers import is_missing

_SHORT_WORDS = {"y", "n", "m", "f", "t", "no", "ok"}  # other short ones, as Aa and AA, may differ


def gap_spellings(cells: Iterable[str]) -> set[str]:
    """NA among two-letter codes, and - beside +, are labels."""
    distinct = set(cells)
    gaps = set(filter(is_missing, distinct))
    labels = distinct - gaps
    if len(labels) > 1 and all(
        len(each) == 2 and each.isalpha() and each.isupper() for each in labels
    ):
        gaps.discard("NA")
    return gaps - {"-"} if "+" in labels else gaps


class Spellings:
    """Labels that differ only in case, Unicode form or a final stop take their commonest form.

    Where a file has types of its own, text such as "NA" becomes a gap here too.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self.notes: list[str] = []
        self._changes: dict[Any, dict[str, str | None]] = {}
        for name, cells in frame.items():
            is_text = cells.dtype.kind in "OU" and isinstance(cells.dropna().head(1).squeeze(), str)
            if is_text and (changes := _changes(cells)):
                self._changes[name], (other, usual) = changes, next(iter(changes.items()))
                meaning = "gaps" if usual is None else repr(usual)
                self.notes.append(
                    f"In column {name!r}, such spellings as {other!r} count as {meaning}"
                )

    def spare(self, names: Iterable[Any]) -> None:
        """Leave these columns as they are from now on."""
        for name in names:
            self._changes.pop(name, None)

    def unified(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy(deep=False)
        for name, changes in self._changes.items():
            labels = [changes.get(each, each) for each in frame[name].tolist()]
            frame[name] = pd.Series(labels, frame.index, object)
        return frame


def _changes(cells: pd.Series) -> dict[str, str | None]:
    counts, forms = cells.value_counts(sort=False), defaultdict(list)
    by_count = counts[counts > 0].sort_values(ascending=False, kind="stable")
    labels = [each for each in by_count.index if isinstance(each, str)]
    gaps = gap_spellings(map(str.strip, labels))
    for label in labels:
        key = unicodedata.normalize("NFKC", label).strip().casefold().removesuffix(".")
        if label.strip() not in gaps:
            forms[key if len(key) > 2 or key in _SHORT_WORDS else label.strip()].append(label)
    changes = {other: usual for usual, *others in forms.values() for other in others}
    return changes | dict.fromkeys(label for label in labels if label.strip() in gaps)
