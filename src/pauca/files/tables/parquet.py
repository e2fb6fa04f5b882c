"""Parquet tables. Values are put into their Arrow columns, so every type and null is kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pauca.files.suffixes import PARQUET, has_suffix
from pauca.files.tables.dialect import Dialect
from pauca.files.tables.table import Fills, TableFile
from pauca.streams.outputs import write_file
from pauca.streams.parquet import as_frame, data_positions, pa
from pauca.streams.source import Source


@dataclass(kw_only=True)
class ParquetTable(TableFile):
    stored: pa.Table

    def can_rewrite(self, path: Path) -> bool:
        return has_suffix(path, PARQUET)

    def _rewrite(self, path: Path, fills: Fills) -> None:
        write_file(path, [filled_table(self.stored, fills)])

    def _converted(self, fills: Fills) -> pd.DataFrame:
        return as_frame(filled_table(self.stored, fills))


def read(path: Path, dialect: Dialect) -> ParquetTable:
    """Read the whole of a file, as its shards would be read."""
    source = Source.of(path)
    dialect.require_width(source.shape[1])
    stored = source.as_stored().read()
    return ParquetTable(frame=as_frame(stored).rename(columns=str), stored=stored)


def filled_table(table: pa.Table, fills: Fills) -> pa.Table:
    """Return the table with the values put in, in the types of its columns."""
    positions = data_positions(table.schema)
    for index, values in fills.items():
        field, column = table.field(positions[index]), table.column(positions[index])
        value_type = getattr(field.type, "value_type", field.type)  # that of a category
        new = pa.array(values.tolist()).cast(value_type, safe=False).cast(field.type)
        sources = np.arange(len(table))
        sources[values.index] = len(table) + np.arange(len(values))
        filled = pa.chunked_array([*column.chunks, new]).take(sources)
        table = table.set_column(positions[index], field, filled)
    return table
