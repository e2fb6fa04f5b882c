"""Parquet files as shards, and frames written to one. This needs pyarrow."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from pauca._core.aliases import RowBlock
from pauca._core.errors import naming
from pauca.streams.shards import Shard, clip_runs, one_run, row_indices

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("parquet files need pyarrow; run pip install pyarrow") from error

_DECIMAL128_DIGITS = 38  # the greatest precision of Arrow's 128-bit decimals
_CACHED_FOOTERS = 2  # a file's parts are read in turn, so only the latest files' are needed
_BUFFER_BYTES = 2**16  # for each column; without a buffer, a whole row group is read at once


@dataclass(frozen=True)
class ParquetShard(Shard):
    """A parquet file, whose blocks are Arrow tables in the schema that a source's files share."""

    path: Path
    edges: np.ndarray
    schema: pa.Schema
    index: pd.RangeIndex  # stands in for an index column that only the other files store

    @property
    def row_group_edges(self) -> np.ndarray:
        return self.edges

    def _blocks(self, block_rows: int) -> Iterator[pa.Table]:
        with _reporting_damage():
            for batch, indices in self._batches(block_rows):
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                index = pa.array(self.index.start + self.index.step * indices)
                ordered = [columns.get(field.name, index).cast(field.type) for field in self.schema]
                yield pa.table(ordered, schema=self.schema)

    def _batches(self, block_rows: int) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
        """Yield the wanted rows, with their indices in the file. Only their row groups are read."""
        groups = [
            group
            for group, (start, stop) in enumerate(pairwise(self.edges))
            if len(clip_runs(self.runs, start, stop))
        ]
        consecutive_groups = np.split(groups, 1 + np.flatnonzero(np.diff(groups) > 1))

        options = {"metadata": _footer(self.path), "buffer_size": _BUFFER_BYTES}
        with pq.ParquetFile(self.path, pre_buffer=False, **options) as file:
            for stretch in consecutive_groups:
                stop = self.edges[stretch[0]]
                for batch in file.iter_batches(block_rows, stretch.tolist(), use_threads=False):
                    start = stop
                    stop = start + len(batch)
                    wanted = row_indices(clip_runs(self.runs, start, stop))
                    if len(wanted):
                        is_whole = len(wanted) == len(batch)
                        yield batch if is_whole else batch.take(wanted - start), wanted
                    if stop >= self.runs[-1, 1]:
                        return
                if stop < self.edges[stretch[-1] + 1]:
                    raise ValueError("it holds fewer rows than it states")


def parquet_shards(paths: Sequence[Path]) -> list[Shard]:
    """Open files under one schema, in which integers in some and floats in others make floats."""
    schema = None
    layouts = []
    for path in paths:
        with naming(path), _reporting_damage():
            footer = _footer(path)
            own = footer.schema.to_arrow_schema()
            sizes = [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
            index = _range_index(own)
            layouts.append((np.cumsum([0, *sizes]), index))
            if len(paths) > 1 and index.name is not None:
                own = _with_index_column(own, index.name)
            schema = own if schema is None else _unify_schemas(schema, own, paths[0].name)

    return [
        ParquetShard(
            name=str(path),
            runs=one_run(0, edges[-1]),
            path=path.absolute(),
            edges=edges,
            schema=schema,
            index=index,
            prepare=_as_frame_or_vectors,
        )
        for path, (edges, index) in zip(paths, layouts, strict=True)
    ]


def data_positions(schema: pa.Schema) -> list[int]:
    """Return the positions of the columns, other than those that hold a frame's index."""
    index = _index_entries(schema)
    return [position for position, name in enumerate(schema.names) if name not in index]


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Return the rows with their index, in dtypes that hold every value exactly."""
    with _reporting_damage():
        frame = table.to_pandas(types_mapper=_nullable_dtype, use_threads=False)
        stored = [name for name in _index_entries(table.schema) if isinstance(name, str)]
        if stored:
            frame.index = table.select(stored).to_pandas(use_threads=False).index
    return frame


def write_parquet(file: BinaryIO, blocks: Iterable[RowBlock]) -> None:
    """Write arrays, frames or Arrow tables, with a row group for each."""
    blocks = iter(blocks)
    first = next(blocks)
    index = getattr(first, "index", None)
    has_index = isinstance(index, pd.Index) and (
        any(index.names) or type(index) is not pd.RangeIndex
    )

    table = _as_table(first, has_index)
    with pq.ParquetWriter(file, table.schema) as writer:
        writer.write_table(table)
        for block in blocks:
            writer.write_table(_as_table(block, has_index).cast(table.schema))


def _as_table(block: RowBlock, has_index: bool) -> pa.Table:
    """Return a block as an Arrow table, with a frame's index as columns if `has_index`."""
    frame = pd.DataFrame(block) if isinstance(block, np.ndarray) else block
    if isinstance(frame, pd.DataFrame):
        return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=has_index)
    return frame if isinstance(frame, pa.Table) else pa.table(frame)


def _unify_schemas(schema: pa.Schema, other: pa.Schema, first_file: str) -> pa.Schema:
    """Return a schema that holds both. Only one of them need store its index as a column."""
    names = _data_names(schema)
    other_names = _data_names(other)
    if names != other_names:
        unshared = set(names) ^ set(other_names)
        how = f"in {min(unshared)!r}" if unshared else "in their order"
        raise ValueError(f"its columns differ from those of {first_file}, {how}")

    if len(other) > len(schema):
        schema, other = other, schema
    try:
        pair = [_decode_categories(schema, other), _decode_categories(other, schema)]
        return pa.unify_schemas(pair, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise ValueError(f"its types differ from the earlier shards' ({error})") from error


def _data_names(schema: pa.Schema) -> list[str]:
    """Return the names of the columns, other than those that hold a frame's index."""
    return [schema.names[position] for position in data_positions(schema)]


def _decode_categories(schema: pa.Schema, other: pa.Schema) -> pa.Schema:
    """Return the schema with plain values in each categorical column where `other` has them."""
    plain = {each.name for each in other if not pa.types.is_dictionary(each.type)}
    plain -= {each.name for each in other if pa.types.is_null(each.type)}
    for position, field in enumerate(schema):
        if pa.types.is_dictionary(field.type) and field.name in plain:
            schema = schema.set(position, field.with_type(field.type.value_type))
    return schema


def _index_entries(schema: pa.Schema) -> list[str | dict]:
    """Return pandas's note of each level of the index: a column's name, or a range."""
    return (schema.pandas_metadata or {}).get("index_columns", [])


def _range_index(schema: pa.Schema) -> pd.RangeIndex:
    """Return the range that pandas noted in place of an index column, or an empty one."""
    for entry in _index_entries(schema):
        if isinstance(entry, dict):
            return pd.RangeIndex(entry["start"], entry["stop"], entry["step"], name=entry["name"])
    return pd.RangeIndex(0)


def _with_index_column(schema: pa.Schema, name: Hashable) -> pa.Schema:
    """Return the schema that pandas writes when it stores a named range as a column."""
    stored = pa.Schema.from_pandas(pd.DataFrame(index=pd.Index([0], name=name)))
    metadata = schema.pandas_metadata
    metadata["index_columns"] = stored.pandas_metadata["index_columns"]
    metadata["columns"] += stored.pandas_metadata["columns"]
    return schema.append(stored.field(0)).with_metadata(
        schema.metadata | {b"pandas": json.dumps(metadata)}
    )


@contextmanager
def _reporting_damage() -> Iterator[None]:
    """Turn the errors that damaged metadata causes inside pyarrow into a ValueError."""
    try:
        yield
    except (LookupError, TypeError, NotImplementedError) as error:
        raise ValueError(f"it is damaged ({error})") from error


def _footer(path: Path) -> pq.FileMetaData:
    """Return a file's metadata, which is read again only if the file has changed."""
    status = path.stat()
    return _read_footer(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(_CACHED_FOOTERS)
def _read_footer(path: Path, *version: int) -> pq.FileMetaData:
    """Read a file's metadata. `version` serves only as a part of the cache's key."""
    try:
        return pq.read_metadata(path)
    except pa.ArrowInvalid as error:
        raise ValueError(f"it is cut short, or is not a parquet file ({error})") from error


def _as_frame_or_vectors(table: pa.Table) -> pd.DataFrame | np.ndarray:
    """Return a frame, or an array for a lone column of lists, as vectors are often saved."""
    first, *others = data_positions(table.schema) or [0]
    if others:
        return as_frame(table)
    lists = table.column(first).chunk(0)
    if not hasattr(lists, "value_lengths"):
        return as_frame(table)

    if lists.null_count or len(lists.value_lengths().unique()) > 1:
        raise ValueError("its lists differ in length")
    return lists.flatten().to_numpy(zero_copy_only=False).reshape(len(table), -1)


def _nullable_dtype(kind: pa.DataType) -> pd.api.extensions.ExtensionDtype | None:
    """Return a dtype that stays the same if a block has gaps, or None if the default does."""
    if pa.types.is_integer(kind):
        return pd.api.types.pandas_dtype(str(kind).capitalize().replace("Uint", "UInt"))
    if pa.types.is_boolean(kind):
        return pd.BooleanDtype()
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return pd.StringDtype()
    if pa.types.is_decimal(kind):  # narwhals knows only those of 128 bits, and objects
        fits = kind.precision <= _DECIMAL128_DIGITS
        return pd.ArrowDtype(pa.decimal128(kind.precision, kind.scale)) if fits else None

    nullable = pa.types.is_floating, pa.types.is_dictionary, pa.types.is_timestamp, pa.types.is_null
    return None if any(test(kind) for test in nullable) else pd.ArrowDtype(kind)
