"""A table as it was read from a file, which can be written again with its gaps filled."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pauca.files.tables.writing import write_table

Fills = Mapping[int, pd.Series]
"""For a column's position, the values for its gaps, indexed by their rows' positions."""


@dataclass(kw_only=True)
class TableFile:
    """Each format has a subclass, which keeps what it needs to write that format again."""

    frame: pd.DataFrame
    """What models see. A cell is NaN or None if its value is unknown."""
    header: bool = True
    is_array: bool = False
    """Whether the file holds a bare array, in which every NaN is a gap."""
    form: list[str] = field(default_factory=list)
    """How the file is written, as in "decimal commas"."""
    notes: list[str] = field(default_factory=list)
    """What was passed over or worked out."""
    doubts: dict[str, str] = field(default_factory=dict)
    """For a column that may not hold what the user meant, the reason and the remedy."""
    column_types: dict[str, str] = field(default_factory=dict)
    """The types that the file itself shows some columns to have."""

    def require_clear(self, used: Container[str], other_remedy: str = "") -> None:
        """Refuse a column that is to be used, but is in doubt."""
        for name in filter(used.__contains__, self.doubts):
            raise ValueError(f"column {name!r} {self.doubts[name]}{other_remedy}")

    def can_rewrite(self, path: Path) -> bool:
        """Return whether `path` names the table's own format, in which all else can be kept."""
        return False

    def write_filled(self, path: Path, fills: Fills) -> None:
        """Write the whole file if its format is kept, and otherwise the table alone."""
        if self.can_rewrite(path):
            self._rewrite(path, fills)
        else:
            write_table(path, self._converted(fills), self.header)

    def count_gaps(self) -> pd.Series:
        """Return the number of gaps in each column."""
        return self.frame.isna().sum()

    def fillable(self, fills: Fills) -> Fills:
        """Return the fills as the file can take them."""
        return fills

    def _rewrite(self, path: Path, fills: Fills) -> None:
        raise NotImplementedError

    def _converted(self, fills: Fills) -> pd.DataFrame:
        return with_fills(self.frame, fills)


def with_fills(frame: pd.DataFrame, fills: Fills) -> pd.DataFrame:
    """Return a copy of the frame with the values put in, in its own dtypes."""
    frame = frame.copy(deep=False)
    for position, values in fills.items():
        cells = frame.iloc[:, position].copy()
        cells.iloc[values.index] = values.astype(cells.dtype).array
        frame.isetitem(position, cells)
    return frame


def by_row(fills: Fills) -> Iterator[tuple[int, dict[int, Any]]]:
    """Yield, in order, each row that changes, with its new values by column."""
    rows: dict[int, dict[int, Any]] = {}
    for position, values in sorted(fills.items()):
        for row, value in zip(values.index.tolist(), values.tolist(), strict=True):
            rows.setdefault(row, {})[position] = value
    yield from sorted(rows.items())


def listed(names: Iterable[Any], most: int = 5) -> str:
    """Return the first few names, quoted, for a message."""
    quoted = list(map(repr, names))
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
