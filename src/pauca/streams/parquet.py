"""Parquet files as shards, and frames written to one. This needs pyarrow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from pauca.streams.shards import Shard, clipped, naming, numbers_in

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("parquet files need pyarrow; run pip install pyarrow") from error

_BUFFER_BYTES = 2**16  # for each column; without a buffer, a whole row group is read at once


@dataclass(frozen=True)
class Parquet(Shard):
    path: Path
    edges: np.ndarray  # of its row groups
    schema: Any

    @property
    def units(self) -> np.ndarray:
        return self.edges

    def _blocks(self, block_rows: int) -> Iterator[Any]:
        try:
            yield from self._decoded(block_rows)
        except (LookupError, TypeError, NotImplementedError) as error:
            raise ValueError(f"it is damaged ({error})") from error

    def _decoded(self, block_rows: int) -> Iterator[Any]:
        groups = [
            i for i, ends in enumerate(pairwise(self.edges)) if len(clipped(self.runs, *ends))
        ]
        options = {"metadata": _footer(self.path), "buffer_size": _BUFFER_BYTES}
        with pq.ParquetFile(self.path, pre_buffer=False, **options) as file:
            for stretch in np.split(groups, 1 + np.flatnonzero(np.diff(groups) > 1)):
                stop = self.edges[stretch[0]]
                for batch in file.iter_batches(block_rows, stretch.tolist(), use_threads=False):
                    start, stop = stop, stop + len(batch)
                    wanted = numbers_in(clipped(self.runs, start, stop)) - start
                    if len(wanted):
                        batch = batch if len(wanted) == len(batch) else batch.take(wanted)
                        yield _rows(batch.cast(self.schema))
                    if stop >= self.runs[-1, 1]:
                        return
                if stop < self.edges[stretch[-1] + 1]:
                    raise ValueError("it holds fewer rows than it states")


def parquet_shards(paths: Sequence[Path]) -> list[Shard]:
    """They share one schema, where integers in some and floats in others make floats."""
    shards: list[Parquet] = []
    schema = None
    for path in paths:
        with naming(path):
            footer = _footer(path)
            own = footer.schema.to_arrow_schema()
            schema = schema or own
            if own.names != schema.names:
                odd = set(own.names) ^ set(schema.names)
                how = f"in {min(odd)!r}" if odd else "in their order"
                raise ValueError(f"its columns differ from those of {paths[0].name}, {how}")
            try:
                schema = pa.unify_schemas([schema, own], promote_options="permissive")
            except pa.ArrowTypeError as error:
                raise ValueError(f"its types differ from the earlier shards' ({error})") from error
        edges = np.cumsum(
            [0, *(footer.row_group(i).num_rows for i in range(footer.num_row_groups))]
        )
        shards.append(Parquet(str(path), np.array([[0, edges[-1]]]), path.absolute(), edges, None))
    return [replace(shard, schema=schema) for shard in shards]


def write_parquet(file: BinaryIO, blocks: Iterable[Any]) -> None:
    """A row group for each block."""
    tables = map(_table, blocks)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _table(block: Any) -> Any:
    frame = pd.DataFrame(block) if isinstance(block, np.ndarray) else block
    if not isinstance(frame, pd.DataFrame):
        return pa.table(frame)
    return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=any(frame.index.names))


def _footer(path: Path) -> Any:
    status = path.stat()
    return _read_footer(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(2)
def _read_footer(path: Path, *version: int) -> Any:
    try:
        return pq.read_metadata(path)
    except pa.ArrowInvalid as error:
        raise ValueError(f"it is cut short, or is not a parquet file ({error})") from error


def _rows(batch: Any) -> Any:
    """A lone column of lists, as vectors are often saved, is an array."""
    if batch.num_columns > 1 or not hasattr(batch[0], "value_lengths"):
        return batch.to_pandas(types_mapper=_steady_dtype, use_threads=False)
    if batch[0].null_count or len(batch[0].value_lengths().unique()) > 1:
        raise ValueError("its lists differ in length")
    return batch[0].flatten().to_numpy(zero_copy_only=False).reshape(len(batch), -1)


def _steady_dtype(kind: Any) -> Any:
    """One that does not depend on whether a block has gaps."""
    if pa.types.is_integer(kind):
        return pd.api.types.pandas_dtype(str(kind).capitalize().replace("Uint", "UInt"))
    if pa.types.is_boolean(kind):
        return pd.BooleanDtype()
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return pd.StringDtype()
    steady = pa.types.is_floating, pa.types.is_dictionary, pa.types.is_timestamp, pa.types.is_null
    return None if any(test(kind) for test in steady) else pd.ArrowDtype(kind)
