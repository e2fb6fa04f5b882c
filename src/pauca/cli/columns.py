"""The options that choose a table's columns and give their types."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pauca.cli.terminal import say
from pauca.files.tables.dialect import named

if TYPE_CHECKING:
    import pandas as pd

    from pauca.files.tables import TableFile
    from pauca.files.tables.labels import Spellings

Types = Annotated[
    list[str] | None,
    Option(
        "--type",
        metavar="NAMES=TYPE",
        help="continuous, skewed, positive, count, binary, ordinal, categorical, levels in order "
        "as 'low<mid<high', or binomial:TRIALS. May be repeated.",
    ),
]
Chosen = Annotated[
    list[str] | None,
    Option("--columns", metavar="NAMES", help="Model only these, as in a,b or first:last."),
]
Ignored = Annotated[
    list[str] | None, Option("--ignore", metavar="NAMES", help="Leave these out of the model.")
]


def prepared(
    table: TableFile,
    types: list[str] | None,
    chosen: list[str] | None,
    ignored: list[str] | None,
) -> tuple[Spellings, dict[str, Any]]:
    """Return what gives each label one spelling, and the table's `columns=`."""
    from pauca.files.tables.labels import Spellings

    spellings = Spellings(table.frame)
    for note in spellings.notes:
        say(note, err=True)
    frame = spellings.unified(table.frame)
    kept = set(named(frame, chosen) if chosen else frame)
    declared: dict[str, Any] = dict(table.carried)
    declared |= {name: "ignored" for name in frame if name not in kept}
    declared |= dict.fromkeys(named(frame, ignored or []), "ignored")
    for entry in types or []:
        names, equals, kind = entry.rpartition("=")
        if not equals:
            raise ValueError(f"--type needs a name and a type, as in age=continuous; got {entry!r}")
        declared |= {name: _type(kind.strip(), frame, name) for name in named(frame, [names])}
    table.require_clear(set(frame) - set(declared), ". Or give the column a --type, or --ignore it")
    return spellings, declared


def _type(text: str, frame: pd.DataFrame, name: str) -> Any:
    from pauca.tables.types.binomial import Binomial

    if text.startswith("binomial"):
        trials = text.removeprefix("binomial").removeprefix(":")
        if trials not in frame and not trials.isdigit():
            raise ValueError(f"give a column or number of trials, as in {name}=binomial:10")
        return Binomial(trials if trials in frame else int(trials))
    if "<" not in text:
        return text.lower()
    known = {
        str(level).removesuffix(".0").casefold(): level for level in frame[name].dropna().unique()
    }
    return [known.get(level.strip().casefold(), level) for level in text.split("<")]
