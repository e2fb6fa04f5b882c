"""`stream`: apply a fitted model to more rows than memory holds."""

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from pauca._core.progress import progress
from pauca.saving.atomic import replacing_folder, require_replaceable, require_writable
from pauca.streams.outputs import FORMATS, Written, number_shards, write_file, write_shard
from pauca.streams.runners import running
from pauca.streams.shards import is_dask, joined, take
from pauca.streams.source import BLOCK_CELLS, Source, is_streamed

Method = TypeVar("Method", bound=Callable[..., Any])


def stream(
    model: Any,
    X: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    scheduler: Any = None,
    verbose: bool = False,
) -> Any:
    """Transform `X` a block at a time, in memory that does not grow with its rows.

    Parameters
    ----------
    model : fitted estimator, or function
        An estimator's `transform` is used, and `SparseCoding` gives sparse codes. A function, such
        as `model.impute`, gets an array or frame and must return a row for each of its rows.
    X : path, list of paths, memory map, Dask array or frame, array or frame
        A path is an .npy or .parquet file, or a folder of those.
    output : path, optional
        An .npz file for a sparse matrix, an .npy or .parquet file, or without a suffix a folder
        of shards, which a cluster's workers write themselves. It takes the place of any earlier
        output only when it is complete.
    scheduler : str, or a Dask client or cluster, optional
        The address of a Dask scheduler whose workers can reach `X` and `output`.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    The result, or with `output` the numbers of `rows` and `values` that were written.

    Examples
    --------
    >>> import numpy as np
    >>> stream(np.sign, [[3, -1], [0, 2]])
    array([[ 1, -1],
           [ 0,  1]])
    """
    target = None if output is None else Path(output)
    function, cells = getattr(model, "transform", model), BLOCK_CELLS
    if hasattr(model, "_for_streams"):
        function, cells = model._for_streams()
    source = Source.of(X)
    if target is not None:
        check_output(target, source)
    n_jobs = getattr(getattr(model, "__self__", model), "n_jobs", None)
    with (
        # Outermost, so that after a failure no thread still writes in the folder as it is removed.
        replacing_folder(target) if target and not target.suffix else nullcontext(Path()) as folder,
        running(scheduler, source, n_jobs) as runner,
        progress("Working", verbose) as advance,
    ):

        def results(keep: Callable[[int, Any], Any] | None = None) -> Iterator[Any]:
            step = partial(_applied, function, keep)
            for stop, result in runner.blocks(step, source, source.rows_in(cells)):
                yield result
                advance(stop / len(source))

        if target is None:
            return _renumbered(joined(list(results())))
        if target.suffix:
            return write_file(target, results())
        names, sizes = zip(*results(partial(write_shard, folder)), strict=True)
        number_shards(folder, names)
        return Written.total(sizes)


def streamable(method: Method) -> Method:
    """Let a method that gives a result for each row take all that `stream` takes."""

    @wraps(method)
    def for_any_rows(model: Any, X: Any, *args: Any, **options: Any) -> Any:
        if not is_streamed(X):
            return method(model, X, *args, **options)
        return by_blocks(_Bound(model, method.__name__, args, options), X)

    return cast(Method, for_any_rows)


def by_blocks(function: Callable[[Any], Any], X: Any) -> Any:
    """A Dask collection gives another, which is not yet computed."""
    return _lazily(function, X) if is_dask(X) else stream(function, X)


def mean_score(model: Any, X: Any) -> float:
    """`model.score` over all of a source."""
    source = Source.of(X)
    with running(None, source, model.n_jobs) as runner:
        totals = runner.blocks(partial(_total_score, model), source, source.rows_in(BLOCK_CELLS))
        return sum(totals) / len(source)


class _Bound:
    """A model's method with its options, which can be sent to a worker."""

    def __init__(self, model: Any, name: str, args: tuple[Any, ...], options: dict[str, Any]):
        self.__self__, self._call = model, (name, args, options)

    def __call__(self, rows: Any) -> Any:
        name, args, options = self._call
        return getattr(self.__self__, name)(rows, *args, **options)


def _total_score(model: Any, rows: Any, start: int) -> float:
    return model.score(rows) * rows.shape[0]


def _applied(function: Callable[[Any], Any], keep: Any, rows: Any, start: int) -> tuple[int, Any]:
    result = function(rows)
    return start + rows.shape[0], keep(start, result) if keep else result


def _renumbered(result: Any) -> Any:
    """Blocks that had no index of their own were each numbered from 0."""
    restarts = (
        hasattr(result, "iloc") and not any(result.index.names) and not result.index.is_unique
    )
    return result.reset_index(drop=True) if restarts else result


def _lazily(function: Callable[[Any], Any], X: Any) -> Any:
    if hasattr(X, "map_partitions"):
        head = X.head(1)
        example = function(head if len(head) else X.head(1, npartitions=-1))
    else:
        X = X.rechunk({1: -1}) if len(X.chunks[1]) > 1 else X
        example = function(Source.of(X).head)
    if isinstance(example, tuple):
        return tuple(_lazily(partial(_item, function, i), X) for i in range(len(example)))
    empty = take(example, slice(0))
    safe = partial(_unless_empty, function, empty)
    if hasattr(X, "map_partitions"):
        return X.map_partitions(safe, meta=empty)
    chunks = (X.chunks[0], *((size,) for size in example.shape[1:]))
    return X.map_blocks(safe, meta=empty, chunks=chunks, drop_axis=[1] * (example.ndim == 1))


def _item(function: Callable[[Any], Any], index: int, rows: Any) -> Any:
    return function(rows)[index]


def _unless_empty(function: Callable[[Any], Any], empty: Any, rows: Any) -> Any:
    return function(rows) if rows.shape[0] else empty


def check_output(target: Path, source: Source) -> None:
    if target.suffix and target.suffix.lower() not in FORMATS:
        raise ValueError(f"{target} must end in .npz, .npy or .parquet, or name a folder")
    for path in source.files:
        if path.resolve().is_relative_to(target.resolve()):
            raise ValueError(f"Writing {target} would replace {path}, which is being read")
    for folder in source.folders if target.suffix.lower() != ".npz" else ():
        if target.resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"{target} would count among the shards of {folder}; put it elsewhere")
    (require_writable if target.suffix else require_replaceable)(target)
