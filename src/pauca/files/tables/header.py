"""Whether a table has a header, and which names its lines give to the columns."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from pauca.files.tables.numbers import as_numbers, is_bare, is_missing, is_number
from pauca.files.tables.resemblance import Profile, figure_kind, n_filled
from pauca.files.tables.table import listed

Row = Sequence[str]

_ABOUT_AS_FULL = 0.75  # a line of names may have a few blanks, and notes have more


def has_header(first: Row, rest: Iterable[Row], profile: Profile) -> bool:
    """Return whether the first row has words above figures, or labels that never recur."""
    kinds = {position: column.kind for position, column in profile.columns.items() if column.kind}
    firsts = [(first[position], kind) for position, kind in kinds.items()]
    if any(not is_missing(cell) and figure_kind(cell) != kind for cell, kind in firsts):
        return True
    if not (below := list(rest)):
        return not any(map(figure_kind, first))
    numbers = [
        position for position in kinds if kinds[position] == "number" and position < len(below[0])
    ]
    tops, seconds = ([row[position] for position in numbers] for row in (first, below[0]))
    if _rises_evenly(tops) and not _rises_evenly(seconds):
        if profile.votes(first).strangers:  # its other cells are clearly names
            return True
        raise ValueError(
            f"its first row ({', '.join(tops[:3])}, ...) could be data or names, such as "
            "years or wavelengths; say which with --header or --no-header"
        )
    columns = zip(first, *below, strict=False)
    return not kinds and not any(top in cells and not is_missing(top) for top, *cells in columns)


def completes(upper: Row, lower: Sequence[Row]) -> bool:
    """Return whether a line belongs to the header below it.

    It does if it is about as full, or if it has text above columns that lack a name of their own.
    """
    if n_filled(upper) >= max(min(2, len(upper)), _ABOUT_AS_FULL * max(map(n_filled, lower))):
        return True
    is_named = np.any([_are_unique(line[: len(upper)]) for line in lower], axis=0)
    unnamed = [cell for cell, named in zip(upper, is_named, strict=False) if not named]
    return n_filled(upper) > 1 and any(unnamed)


def header_names(lines: Sequence[Row], notes: list[str]) -> list[str]:
    """Return a name for each column, from the more distinctive of the header's first two lines.

    Where that line gives no name of its own, the two are joined. As in surveys' exports, a name
    in the upper line holds for the empty cells to its right.
    """
    if len(lines) == 1:
        return ["" if is_bare(name) else name for name in lines[0]]
    upper = ["" if is_bare(name) else name for name in lines[0]]
    lower = ["" if is_bare(name) or is_missing(name) else name for name in lines[1]]
    lower += [""] * (len(upper) - len(lower))
    lower_leads = _n_names(lower) > _n_names(upper)
    names, group = [], ""
    unique = zip(_are_unique(upper), _are_unique(lower), strict=False)
    for position, (upper_is_unique, lower_is_unique) in enumerate(unique):
        group = upper[position] or group
        spans = position + 1 < len(upper) and not upper[position + 1] and lower[position + 1]
        if lower_leads and lower_is_unique:
            names.append(lower[position])
        elif not lower[position] or (upper_is_unique and not spans):
            names.append(upper[position])
        else:
            names.append(" - ".join(filter(None, dict.fromkeys([group, lower[position]]))))
    notes.append(
        f"The header has {len(lines)} lines; the names are {listed(filter(None, names), 3)}"
    )
    return names


def unique_names(names: Sequence[str], notes: list[str]) -> list[str]:
    """Number the unnamed columns from 1, and give a repeated name its column's number."""
    unique: dict[str, None] = {}
    for number, given in enumerate(names, 1):
        name = given or f"column {number}"
        while name in unique:
            name = f"{name} ({number})"
        if given and name != given:
            notes.append(f"Column {number} repeats the name {given!r}, so it is called {name!r}")
        unique[name] = None
    return list(unique)


def _n_names(line: Row) -> int:
    """Count the different cells that are words."""
    return sum(bool(cell) and not is_number(cell) for cell in set(line))


def _are_unique(line: Row) -> list[bool]:
    counts = Counter(line)
    return [bool(name) and counts[name] == 1 for name in line]


def _rises_evenly(cells: Sequence[str]) -> bool:
    """Return whether the cells are rising years, or at least four numbers in even steps."""
    values = as_numbers(cells, ".") if len(cells) > 1 else None
    if values is None or not ((steps := np.diff(values)) > 0).all():
        return False
    are_even = len(cells) > 3 and steps.max() < 1.5 * steps.min()
    return bool(are_even or set(values) <= set(range(1700, 2101)))
