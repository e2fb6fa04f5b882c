"""Tables that need not fit in memory, judged by a sample of their rows as a file would be."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter, methodcaller
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from pauca._core.errors import naming
from pauca.files.suffixes import ARRAY, has_suffix
from pauca.files.tables.dialect import Dialect
from pauca.files.tables.filling import array_frame
from pauca.files.tables.gap_codes import declared_gaps, doubt_gap_codes, with_gaps
from pauca.files.tables.reading import examine
from pauca.files.tables.signals import signal_columns
from pauca.files.tables.table import TableFile
from pauca.streams.folders import SUFFIXES
from pauca.streams.runners import Scheduler, open_runner
from pauca.streams.source import SMALL_CELLS, Source, read

# The most that are read to judge the columns.
_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 2**22
_MOST_SPELLINGS = 1000  # as many labels as the imputer takes in a column

Block: TypeAlias = np.ndarray | pd.DataFrame
Say = Callable[[str], None]


def open_shards(
    paths: list[Path], dialect: Dialect, scheduler: Scheduler, say: Say
) -> Source | None:
    """Open arrays, parquet shards or a long parquet file. Return None for any other input."""
    if not all(map(_holds_shards, paths)):
        return None
    source = Source.of(paths)
    with naming(paths[0]):
        dialect.require_width(source.shape[1])
    is_table = len(paths) == 1 and paths[0].is_file() and hasattr(source.head, "columns")
    if is_table and not scheduler and len(source) <= source.rows_in(SMALL_CELLS):
        return None
    if (n_files := len(source.files)) > 1:
        say(f"{len(source):,} rows and {source.shape[1]:,} columns in {n_files:,} files")
    return source


def frame_reader(source: Source, dialect: Dialect, say: Say) -> Callable[[Block], pd.DataFrame]:
    """Return what turns a block of the source into a frame, with gaps where the user has said."""
    notes: list[str] = []
    gaps = declared_gaps(_drawn(source), dialect, notes) if dialect.missing else {}
    for note in notes:
        say(note)
    return partial(_as_frame, gaps)


def only_signals(source: Source, dialect: Dialect, wanted: list[str] | None, say: Say) -> Source:
    """Return the columns that `signal_columns` finds in rows from all over the source."""
    frames = source.map_blocks(frame_reader(source, dialect, say))
    table = TableFile(frame=_drawn(frames))
    doubt_gap_codes(table, dialect)
    if hasattr(source.head, "columns"):
        return frames.map_blocks(itemgetter(list(signal_columns(table, wanted, say))))
    table.require_clear(table.frame)
    return frames.map_blocks(methodcaller("to_numpy")) if dialect.missing else source


def representative_rows(
    frames: Source, dialect: Dialect, scheduler: Scheduler, say: Say
) -> TableFile:
    """Return rows that stand for the source's columns, as they show every label and extreme."""
    from pauca.tables.sampling import sample_source

    with open_runner(scheduler, frames, None) as runner:
        rows = sample_source(frames, _sample_size(frames), None, _MOST_SPELLINGS, runner).rows
    table = TableFile(frame=rows, is_array=has_suffix(frames.files[0], ARRAY))
    examine(table, dialect)
    for note in table.notes:
        say(note)
    return table


def _holds_shards(path: Path) -> bool:
    return any(
        has_suffix(each, SUFFIXES) for each in (path.rglob("*") if path.is_dir() else [path])
    )


def _sample_size(source: Source) -> int:
    return min(_SAMPLE_ROWS, source.rows_in(_SAMPLE_CELLS))


def _drawn(source: Source) -> pd.DataFrame:
    count = _sample_size(source)
    return _as_frame({}, read(source.draw(count, np.random.RandomState(0)), count))


def _as_frame(gaps: dict[str, list], rows: Block) -> pd.DataFrame:
    frame = array_frame(rows) if isinstance(rows, np.ndarray) else rows.rename(columns=str)
    return with_gaps(gaps, frame)
