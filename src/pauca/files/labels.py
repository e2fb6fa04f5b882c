"""Labels as people type them."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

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


def with_one_spelling(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Labels that differ only in case, Unicode form or a final stop take their commonest form."""
    frame, notes = frame.copy(deep=False), []
    for name, cells in frame.items():
        forms = defaultdict(list)
        texts = (cell for cell in cells if isinstance(cell, str)) if cells.dtype == object else ()
        for label, _ in Counter(texts).most_common():
            key = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
            forms[key if len(key) > 2 or key in _SHORT_WORDS else label].append(label)
        if changes := {other: usual for usual, *others in forms.values() for other in others}:
            frame[name] = pd.Series(
                [changes.get(each, each) for each in cells], cells.index, object
            )
            other, usual = next(iter(changes.items()))
            notes.append(f"In column {name!r}, such spellings as {other!r} count as {usual!r}")
    return frame, notes
