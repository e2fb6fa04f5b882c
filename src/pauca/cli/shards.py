"""The options and the reading that commands share for data that need not fit in memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import itemgetter, methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pauca.cli.tables import signal_columns
from pauca.cli.terminal import about, say
from pauca.files.suffixes import ARRAY, has_suffix

if TYPE_CHECKING:
    import pandas as pd

    from pauca.files.tables import Dialect, TableFile
    from pauca.streams.source import Source

_TELLING_ROWS, _TELLING_CELLS = 10_000, 2**22  # the most that are read to judge the columns
_MOST_SPELLINGS = 1000  # as many labels as the imputer takes in a column

Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on the cluster of this Dask scheduler."),
]
DeviceName = Annotated[
    str | None, Option("--device", metavar="NAME", help="A PyTorch device, such as cuda.")
]


def open_shards(paths: list[Path], dialect: Dialect, scheduler: str | None) -> Source | None:
    """Open arrays, parquet shards or a long parquet file. Return None for any other input."""
    from pauca.streams.opening import SUFFIXES
    from pauca.streams.source import SMALL_CELLS, Source

    def holds_shards(path: Path) -> bool:
        return any(
            has_suffix(each, SUFFIXES) for each in (path.rglob("*") if path.is_dir() else [path])
        )

    if not all(map(holds_shards, paths)):
        return None
    source = Source.of(paths)
    with about(paths[0]):
        dialect.require_width(source.shape[1])
    is_table = len(paths) == 1 and paths[0].is_file() and hasattr(source.head, "columns")
    if is_table and not scheduler and len(source) <= source.rows_in(SMALL_CELLS):
        return None
    if (n_files := len(source.files)) > 1:
        say(f"{len(source):,} rows and {source.shape[1]:,} columns in {n_files:,} files", err=True)
    return source


def frame_reader(source: Source, dialect: Dialect) -> Callable[[Any], pd.DataFrame]:
    """Return what turns a block of the source into a frame, with gaps where the user has said."""
    from pauca.files.tables.gap_codes import declared_gaps

    notes: list[str] = []
    gaps = declared_gaps(_drawn(source), dialect, notes) if dialect.missing else {}
    for note in notes:
        say(note, err=True)
    return partial(_as_frame, gaps)


def only_signals(source: Source, dialect: Dialect, wanted: list[str] | None = None) -> Source:
    """Return the columns that `signal_columns` finds in rows from all over the source."""
    from pauca.files.tables.gap_codes import doubt_gap_codes
    from pauca.files.tables.table import TableFile

    frames = source.through(frame_reader(source, dialect))
    table = TableFile(frame=_drawn(frames))
    doubt_gap_codes(table, dialect)
    if hasattr(source.head, "columns"):
        return frames.through(itemgetter(list(signal_columns(table, wanted))))
    table.require_clear(table.frame)
    return frames.through(methodcaller("to_numpy")) if dialect.missing else source


def telling_rows(frames: Source, dialect: Dialect, scheduler: str | None) -> TableFile:
    """Return rows that stand for the source's columns, as they show every label and extreme."""
    from pauca.files.tables.reading import examine
    from pauca.files.tables.table import TableFile
    from pauca.streams.runners import running
    from pauca.tables.sampling import sample_source

    with running(scheduler, frames, None) as runner:
        rows = sample_source(frames, _n_telling(frames), None, _MOST_SPELLINGS, runner).rows
    table = TableFile(frame=rows, is_array=has_suffix(frames.files[0], ARRAY))
    examine(table, dialect)
    for note in table.notes:
        say(note, err=True)
    return table


def _n_telling(source: Source) -> int:
    return min(_TELLING_ROWS, source.rows_in(_TELLING_CELLS))


def _drawn(source: Source) -> pd.DataFrame:
    import numpy as np

    from pauca.streams.source import read

    count = _n_telling(source)
    return _as_frame({}, read(source.draw(count, np.random.RandomState(0)), count))


def _as_frame(gaps: dict[str, list[Any]], rows: Any) -> pd.DataFrame:
    from pauca.files.tables.filling import array_frame
    from pauca.files.tables.gap_codes import with_gaps

    frame = rows.rename(columns=str) if hasattr(rows, "columns") else array_frame(rows)
    return with_gaps(gaps, frame)
