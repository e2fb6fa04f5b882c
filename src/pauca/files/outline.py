"""Where a table lies in a grid: below any titles, above any totals, and under which names."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, takewhile

import numpy as np

from pauca.files.grids import Grid
from pauca.files.numbers import as_numbers, has_digits, is_missing, is_number

_HEAD_ROWS, _TELLING_CELLS = 300, 40
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|summe|gesamt):?", re.IGNORECASE)


def table_rows(
    grid: Grid, header: bool | None, notes: list[str]
) -> tuple[list[int], list[list[str]], bool]:
    """The table's rows, made equally wide; the first ones' cells; and whether it has a header."""
    rows = grid.filled_rows()
    if not rows:
        raise ValueError("it is empty")
    # A title has fewer cells than the table, so of equally common widths the larger wins.
    votes = np.bincount(grid.widths[rows]) * 2
    votes[1] //= 2
    width = len(votes) - 1 - int(votes[::-1].argmax())
    head = list(map(grid.row, rows[:_HEAD_ROWS]))
    fullest = max(len(row) - row.count("") for row in head)
    are_titles = (_is_title(grid.row(number), width, fullest, grid) for number in rows[:-1])
    titles = len(list(takewhile(bool, are_titles)))
    if titles:
        notes.append(f"Passed over {titles} line(s) above the table, from {head[0][0]!r}")
    del rows[:titles]
    while rows[-1] > rows[0] + 2 and (label := _summary_label(grid.row(rows[-1]), grid)):
        line = grid.last_lines[rows.pop()]
        notes.append(f"Passed over line {line}, which sums the table up: {label!r}")
    if blank := rows[-1] - rows[0] + 1 - len(rows):
        notes.append(f"Passed over {blank} empty row(s)")
    first_width = grid.widths[rows[0]]
    _even_out(grid, rows, width)
    head = list(map(grid.row, rows[:_HEAD_ROWS]))
    header = _has_header(head) if header is None else header
    if first_width < width and not header:
        raise _uneven(grid.last_lines[rows[0]], first_width, width)
    return rows, head, header


def _has_header(head: Sequence[Sequence[str]]) -> bool:
    columns = list(zip(*head, strict=True))
    if any(_is_word(top) and _mostly(has_digits, below) for top, *below in columns):
        return True
    over_numbers = [top for top, *below in columns if _mostly(has_digits, below)]
    if _rises_evenly(over_numbers) and not _rises_evenly(head[1][-len(over_numbers) :]):
        raise ValueError(
            f"its first row ({', '.join(over_numbers[:3])}, ...) could be data or names, such as "
            "years or wavelengths; say which with --header or --no-header"
        )
    recurs = (top in below and not is_missing(top) for top, *below in columns)
    return not over_numbers and not any(recurs)


def header_names(head: Sequence[Sequence[str]], notes: list[str]) -> tuple[int, Sequence[str]]:
    """The number of header lines, and the names. A second line holds units, or finer names."""
    if len(head) < 4 or not _is_second_header(head[1:]):
        return 1, head[0]
    main, other = sorted(
        head[:2], key=lambda row: -len({cell for cell in row if not is_missing(cell)})
    )
    names = [cell or fallback for cell, fallback in zip(main, other, strict=True)]
    notes.append(
        f"The header has two lines; the names are {', '.join(map(repr, names[:3]))} and so on"
    )
    return 2, names


def unique_names(names: Sequence[str], notes: list[str]) -> list[str]:
    """Unnamed columns are numbered from 1, and a repeated name gets its column's number."""
    unique: dict[str, None] = {}
    for place, given in enumerate(names, 1):
        name = given or f"column {place}"
        while name in unique:
            name = f"{name} ({place})"
        if given and name != given:
            notes.append(f"Column {place} repeats the name {given!r}, so it is called {name!r}")
        unique[name] = None
    return list(unique)


def _even_out(grid: Grid, rows: list[int], width: int) -> None:
    first = grid.row(rows[0])
    if len(first) == width - 1 and not any(map(is_number, first)):
        # R leaves out the heading of its row names.
        last_used = any(grid.row(n)[-1] for n in rows if grid.widths[n] == width)
        grid.replace(rows[0], ["", *first] if last_used else [*first, ""])
    for number in np.compress(grid.widths[rows] != width, rows):
        if len(row := grid.row(number)) < width or any(row[width:]):
            raise _uneven(grid.last_lines[number], len(row), width)
        grid.replace(number, row[:width])


def _uneven(line: int, n_cells: int, width: int) -> ValueError:
    return ValueError(
        f"line {line} has {n_cells} cell(s), but most have {width}. Mend it, or if the separator "
        "was mistaken, give it with --separator"
    )


def _summary_label(row: list[str], grid: Grid) -> str | None:
    label = next(filter(None, row[:2]), "")
    return label if _SUMMARY.fullmatch(label) and not grid.recurs(label) else None


def _is_title(row: list[str], width: int, fullest: int, grid: Grid) -> bool:
    """Too short a row, or a lone remark that a spreadsheet padded with empty cells."""
    filled, padded = [cell for cell in row if cell], len(row) == width
    sparse = len(row) < width - 1 or len(filled) < min(2 + fullest // 8, fullest - padded)
    return (
        sparse and width > 1 and not any(is_number(top) or grid.recurs(top) for top in filled[:1])
    )


def _is_second_header(rows: Sequence[Sequence[str]]) -> bool:
    if not "".join(rows[0]).strip("-=:"):
        return True
    words = numeric = 0
    for top, *below in zip(*rows, strict=True):
        if _mostly(is_number, below):
            if has_digits(top):
                return False
            words, numeric = words + _is_word(top), numeric + 1
    return words >= max(numeric / 2, min(2, len(rows[0])))


def _is_word(cell: str) -> bool:
    return not has_digits(cell) and not is_missing(cell)


def _mostly(test: Callable[[str], bool], cells: Iterable[str]) -> bool:
    present = list(islice((cell for cell in cells if not is_missing(cell)), _TELLING_CELLS))
    return sum(map(test, present)) > len(present) / 2


def _rises_evenly(cells: Sequence[str]) -> bool:
    values = as_numbers(cells, ".") if len(cells) > 1 else None
    if values is None or (len(cells) < 4 and not set(values) <= set(range(1900, 2100))):
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() and steps.max() < 1.5 * steps.min())
