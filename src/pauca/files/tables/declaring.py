"""A table's `columns=`, from the file itself and from what a user typed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from pauca.files.tables.dialect import named
from pauca.files.tables.labels import Spellings
from pauca.files.tables.table import TableFile
from pauca.tables.types.binomial import Binomial


class ColumnChoices(NamedTuple):
    """What was given to `--type`, `--columns` and `--ignore`."""

    types: Sequence[str] | None
    chosen: Sequence[str] | None
    ignored: Sequence[str] | None


def declared_types(
    table: TableFile, spellings: Spellings, choices: ColumnChoices
) -> dict[str, Any]:
    """Return the types that need not be inferred, and refuse any other column that is in doubt."""
    frame = spellings.unified(table.frame)
    kept = set(named(frame, choices.chosen) if choices.chosen else frame)
    ignored = [name for name in frame if name not in kept] + named(frame, choices.ignored or [])
    declared: dict[str, Any] = table.column_types | dict.fromkeys(ignored, "ignored")
    for entry in choices.types or []:
        names, equals, text = entry.rpartition("=")
        if not equals:
            raise ValueError(f"--type needs a name and a type, as in age=continuous; got {entry!r}")
        declared |= {
            name: _declaration(text.strip(), frame, name) for name in named(frame, [names])
        }
    table.require_clear(set(frame) - set(declared), ". Or give the column a --type, or --ignore it")
    return declared


def _declaration(text: str, frame: pd.DataFrame, name: str) -> str | list[Any] | Binomial:
    if text.startswith("binomial"):
        trials = text.removeprefix("binomial").removeprefix(":")
        if trials not in frame and not trials.isdigit():
            raise ValueError(f"give a column or number of trials, as in {name}=binomial:10")
        return Binomial(trials if trials in frame else int(trials))
    if "<" not in text:
        return text.lower()
    levels = frame[name].dropna().unique()
    by_spelling = {str(level).removesuffix(".0").casefold(): level for level in levels}
    return [by_spelling.get(level.strip().casefold(), level) for level in text.split("<")]
