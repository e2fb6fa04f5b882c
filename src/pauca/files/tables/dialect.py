"""What a user may say of how a table is written, and of which columns are meant."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}


@dataclass(frozen=True)
class Dialect:
    """How a file is written. Whatever is None gets worked out."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None  # or a MATLAB file's variable
    missing: Sequence[str] = ()  # further spellings of a gap, as in "-999" or "q1:q9=99"
    not_missing: Sequence[str] = ()  # values that only look like gaps
    most_columns: int | None = None  # a wider table is refused before its cells are read

    def missing_by_column(self, names: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
        """Return the spellings of a gap for every column, and those for named columns."""
        everywhere, by_column = [], dict[str, list[str]]()
        for entry in self.missing:
            chosen, _, spelling = entry.rpartition("=")
            if not chosen:
                everywhere.append(entry)
            for name in named(names, [chosen]) if chosen else ():
                by_column.setdefault(name, []).append(spelling)
        return everywhere, by_column

    def require_width(self, n_columns: int) -> None:
        """Refuse a table that has too many columns."""
        if self.most_columns and n_columns > self.most_columns:
            raise ValueError(
                f"it has {n_columns:,} columns, but the limit is {self.most_columns:,}"
            )


def named(columns: Iterable[str], entries: Iterable[str]) -> list[str]:
    """Return the columns that entries such as "a,b" and "first:last" name."""
    names, found = list(columns), []
    for entry in entries:
        for part in [entry] if entry in names else map(str.strip, entry.split(",")):
            ends = [part] if part in names else part.split(":", 1)
            if absent := [end for end in ends if end not in names]:
                raise ValueError(
                    f"it has no column {absent[0]!r}; its columns start with {names[:8]}"
                )
            positions = list(map(names.index, ends))
            found += names[min(positions) : max(positions) + 1]
    return found
