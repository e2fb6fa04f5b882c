"""The options and the reading that commands share for data that need not fit in memory."""

from __future__ import annotations

from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pauca.cli.tables import signal_columns
from pauca.cli.terminal import say
from pauca.files.suffixes import ARRAY, has_suffix

if TYPE_CHECKING:
    import pandas as pd

    from pauca.files.tables import TableFile
    from pauca.streams.source import Source

_TELLING_ROWS, _MOST_SPELLINGS = 10_000, 1000

Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on the cluster of this Dask scheduler."),
]
DeviceName = Annotated[
    str | None, Option("--device", metavar="NAME", help="A PyTorch device, such as cuda.")
]


def open_shards(
    paths: list[Path], missing: list[str] | None, scheduler: str | None
) -> Source | None:
    """None for images and for tables, unless those are parquet shards or a long parquet file."""
    from pauca.files.tables import with_gaps
    from pauca.streams.opening import SUFFIXES
    from pauca.streams.source import SMALL_CELLS, Source

    def holds_shards(path: Path) -> bool:
        return any(
            has_suffix(each, SUFFIXES) for each in (path.rglob("*") if path.is_dir() else [path])
        )

    if not all(map(holds_shards, paths)):
        return None
    source, lone_table = (
        Source.of(paths),
        len(paths) == 1 and paths[0].is_file() and not has_suffix(paths[0], ARRAY),
    )
    if (
        lone_table
        and not scheduler
        and hasattr(source.head, "columns")
        and len(source) <= source.rows_in(SMALL_CELLS)
    ):
        return None
    if (n_files := len(source.files)) > 1:
        say(
            f"{len(source):,} rows and {source.shape[1]:,} columns in {n_files:,} files",
            err=True,
        )
    return source.through(partial(with_gaps, missing)) if missing else source


def only_signals(source: Source, wanted: list[str] | None = None) -> Source:
    """The columns that `signal_columns` finds in rows from all over it."""
    import numpy as np

    from pauca.files.tables import typed_table
    from pauca.streams.source import read

    count = min(_TELLING_ROWS, source.rows_in(2**22))
    table = typed_table(as_frame(read(source.draw(count, np.random.RandomState(0)), count)))
    if hasattr(source.head, "columns"):
        return source.through(itemgetter(list(signal_columns(table, wanted))))
    table.require_clear(table.frame)
    return source


def telling_rows(source: Source, scheduler: str | None) -> TableFile:
    """Rows that stand for it in reading its columns, as they show every label and extreme."""
    from pauca.factors.survey import survey
    from pauca.files.tables import typed_table
    from pauca.streams.runners import running

    count = min(_TELLING_ROWS, source.rows_in(2**22))
    with running(scheduler, source, None) as runner:
        return typed_table(as_frame(survey(source, count, None, _MOST_SPELLINGS, runner).rows))


def as_frame(rows: Any) -> pd.DataFrame:
    """An array's columns are named as a table's would be if it had no header."""
    import pandas as pd

    if isinstance(rows, pd.DataFrame):
        return rows
    return pd.DataFrame(rows, columns=[f"column {place}" for place in range(1, 1 + rows.shape[1])])
