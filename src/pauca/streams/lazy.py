"""Apply a function to the rows of a Dask collection, giving another that is not yet computed."""

from functools import partial

from pauca._core.aliases import DaskCollection, RowBlock
from pauca.streams.shards import BlockFunction, is_dask_frame, take
from pauca.streams.source import Source


def map_lazily(function: BlockFunction, X: DaskCollection) -> DaskCollection:
    """Return a collection of the function's results, or a tuple of those if it returns a tuple.

    The function runs on the first row now, as Dask must know the type and shape of its results.
    """
    if is_dask_frame(X):
        first_row = X.head(1)
        if not len(first_row):  # the first partition is empty
            first_row = X.head(1, npartitions=-1)
    else:
        if len(X.chunks[1]) > 1:
            X = X.rechunk({1: -1})
        first_row = Source.of(X).head

    example = function(first_row)
    if isinstance(example, tuple):
        return tuple(
            map_lazily(partial(_nth_result, function, index), X) for index in range(len(example))
        )

    empty = take(example, slice(0))
    on_chunk = partial(_unless_empty, function, empty)
    if is_dask_frame(X):
        return X.map_partitions(on_chunk, meta=empty)
    chunks = (X.chunks[0], *((size,) for size in example.shape[1:]))
    dropped_axes = [1] if example.ndim == 1 else []
    return X.map_blocks(on_chunk, meta=empty, chunks=chunks, drop_axis=dropped_axes)


def _nth_result(function: BlockFunction, index: int, rows: RowBlock) -> RowBlock:
    """Return one item of the tuple that the function returns."""
    return function(rows)[index]


def _unless_empty(function: BlockFunction, empty: RowBlock, rows: RowBlock) -> RowBlock:
    """Return the function's result, or `empty` for a chunk of no rows, which models refuse."""
    return function(rows) if rows.shape[0] else empty
