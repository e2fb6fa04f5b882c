"""`stream`: apply a fitted model to more rows than memory holds."""

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pauca._core.aliases import DaskCollection, RowBlock, SourceLike
from pauca._core.progress import progress
from pauca.saving.atomic import replacing_folder, require_replaceable, require_writable
from pauca.streams.lazy import map_lazily
from pauca.streams.outputs import FORMATS, Written, number_shards, write_file, write_shard
from pauca.streams.runners import BlockStep, Runner, Scheduler, open_runner
from pauca.streams.shards import BlockFunction, concatenate_rows, is_dask
from pauca.streams.source import BLOCK_CELLS, Source, is_streamed

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

Method = TypeVar("Method", bound=Callable[..., Any])
Result = TypeVar("Result")


def stream(
    model: "BaseEstimator | BlockFunction",
    X: SourceLike,
    output: str | os.PathLike[str] | None = None,
    *,
    scheduler: Scheduler = None,
    verbose: bool = False,
) -> RowBlock | Written:
    """Transform `X` a block at a time, in memory that does not grow with its rows.

    Parameters
    ----------
    model : fitted estimator, or function
        An estimator's `transform` is used, and `SparseCoding` gives sparse codes. A function, such
        as `model.impute`, gets an array or frame and must return a row for each of its rows.
    X : path, list of paths, memory map, Dask array or frame, array or frame
        The data, of shape (rows, columns). A path is an .npy or .parquet file, or a folder of
        those.
    output : path, optional
        An .npz file for a sparse matrix, an .npy or .parquet file, or without a suffix a folder
        of shards, which a cluster's workers write themselves. It takes the place of any earlier
        output only when it is complete. By default the results are gathered in memory.
    scheduler : str, or a Dask client or cluster, optional
        The address of a Dask scheduler whose workers can reach `X` and `output`. By default a
        Dask collection uses the current client, if any, and other data stays in this process.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    result : array, sparse array, frame or named tuple
        Without `output`, a row for each row of `X`, in order. With it, the numbers of `rows` and
        `values` that were written; of a sparse result, only the non-zeros count as values.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np, pauca
    >>> X = np.random.default_rng(0).laplace(size=(1000, 3))
    >>> model = pauca.SparseCoding(6, n_nonzero=2, random_state=0).fit(X)
    >>> with tempfile.TemporaryDirectory() as name:
    ...     folder = pathlib.Path(name)
    ...     np.save(folder / "rows.npy", X)
    ...     pauca.stream(model, folder / "rows.npy", folder / "codes.npz")
    Written(rows=1000, values=2000)
    >>> pauca.stream(np.sign, [[3, -1], [0, 2]])
    array([[ 1, -1],
           [ 0,  1]])
    """
    target = None if output is None else Path(output)
    function, block_cells = _block_function(model)
    source = Source.of(X)
    if target is not None:
        check_output(target, source)

    estimator = getattr(model, "__self__", model)  # of a method such as `model.impute`
    n_jobs = getattr(estimator, "n_jobs", None)
    with (
        # Outermost, so that after a failure no thread still writes in the folder as it is removed.
        replacing_folder(target) if target and not target.suffix else nullcontext(Path()) as folder,
        open_runner(scheduler, source, n_jobs) as runner,
        progress("Working", verbose) as advance,
    ):
        map_blocks = partial(_map_blocks, runner, source, source.rows_in(block_cells), advance)
        if target is None:
            return _with_unique_index(concatenate_rows(list(map_blocks(partial(_apply, function)))))
        if target.suffix:
            return write_file(target, map_blocks(partial(_apply, function)))

        names, sizes = zip(*map_blocks(partial(_apply_and_write, function, folder)), strict=True)
        number_shards(folder, names)
        return Written.total(sizes)


def streamable(method: Method) -> Method:
    """Decorate a method that gives a result for each row, so that it takes all `stream` takes."""

    @wraps(method)
    def for_any_rows(
        model: "BaseEstimator", X: SourceLike, *args: object, **options: object
    ) -> RowBlock:
        if not is_streamed(X):
            return method(model, X, *args, **options)
        return by_blocks(_BoundMethod(model, method.__name__, args, options), X)

    return cast(Method, for_any_rows)


def by_blocks(function: BlockFunction, X: SourceLike) -> RowBlock | DaskCollection:
    """Return the function's results for all of `X`: in memory, or lazily for a Dask collection."""
    return map_lazily(function, X) if is_dask(X) else stream(function, X)


def mean_score(model: "BaseEstimator", X: SourceLike) -> float:
    """Return `model.score` for all the rows of `X`, as the weighted mean of its blocks' scores."""
    source = Source.of(X)
    with open_runner(None, source, model.n_jobs) as runner:
        totals = runner.blocks(partial(_total_score, model), source, source.rows_in(BLOCK_CELLS))
        return sum(totals) / len(source)


def check_output(target: Path, source: Source) -> None:
    """Raise an error if `target` cannot be written, or would change what `source` reads."""
    if target.suffix and target.suffix.lower() not in FORMATS:
        raise ValueError(f"{target} must end in .npz, .npy or .parquet, or name a folder")
    for path in source.files:
        if path.resolve().is_relative_to(target.resolve()):
            raise ValueError(f"Writing {target} would replace {path}, which is being read")

    could_pass_for_shard = target.suffix.lower() != ".npz"
    for folder in source.folders:
        if could_pass_for_shard and target.resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"{target} would count among the shards of {folder}; put it elsewhere")

    if target.suffix:
        require_writable(target)
    else:
        require_replaceable(target)


class _BoundMethod:
    """A model's method with all its arguments but the rows, which can be sent to a worker."""

    def __init__(
        self,
        model: "BaseEstimator",
        name: str,
        args: tuple[object, ...],
        options: dict[str, object],
    ) -> None:
        self.__self__ = model  # as on Python's own bound methods, where `stream` finds `n_jobs`
        self._name = name
        self._args = args
        self._options = options

    def __call__(self, rows: RowBlock) -> RowBlock:
        return getattr(self.__self__, self._name)(rows, *self._args, **self._options)


def _block_function(model: "BaseEstimator | BlockFunction") -> tuple[BlockFunction, int]:
    """Return the function that `stream` applies for a model, and the cells in each block."""
    if hasattr(model, "_for_streams"):
        return model._for_streams()
    return getattr(model, "transform", model), BLOCK_CELLS


def _map_blocks(
    runner: Runner,
    source: Source,
    block_rows: int,
    advance: Callable[[float], None],
    step: BlockStep[Result],
) -> Iterator[Result]:
    """Yield the step's result for each block, and tell `advance` the share of rows done."""
    for stop, result in runner.blocks(partial(_with_stop, step), source, block_rows):
        yield result
        advance(stop / len(source))


def _with_stop(step: BlockStep[Result], rows: RowBlock, start: int) -> tuple[int, Result]:
    """Return the index of the row after a block, and the step's result for that block."""
    result = step(rows, start)
    return start + rows.shape[0], result


def _apply(function: BlockFunction, rows: RowBlock, start: int) -> RowBlock:
    """Return the function's result for a block, wherever it starts."""
    return function(rows)


def _apply_and_write(
    function: BlockFunction, folder: Path, rows: RowBlock, start: int
) -> tuple[str, Written]:
    """Write the function's result for a block as a shard, and return that file's name and size."""
    return write_shard(folder, start, function(rows))


def _total_score(model: "BaseEstimator", rows: RowBlock, start: int) -> float:
    """Return the sum of the scores of a block's rows."""
    return model.score(rows) * rows.shape[0]


def _with_unique_index(result: RowBlock) -> RowBlock:
    """Return the result, renumbered if it is a frame whose blocks were each numbered from 0."""
    if hasattr(result, "iloc") and not any(result.index.names) and not result.index.is_unique:
        return result.reset_index(drop=True)
    return result
