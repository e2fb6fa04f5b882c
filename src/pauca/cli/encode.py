"""`pauca encode`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pauca.cli.learn import MaxError, NonZeros
from pauca.cli.tables import Decimal, Header, Missing, Separator, Sheet, read_file, signal_columns
from pauca.cli.terminal import Jobs, about, check_outputs, counted, say
from pauca.files.suffixes import ARRAY, TABLE, has_suffix

if TYPE_CHECKING:
    import numpy as np

_BLOCK_CELLS = 2**24


def encode(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A model that pauca saved.")],
    data: Annotated[Path, Argument(metavar="DATA", help="An image, an .npy file or a table.")],
    output: Annotated[
        Path, Option("--output", "-o", help="The codes: .npz for sparse, or .npy for dense.")
    ],
    stride: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Pixels from patch to patch.  [default: the patch size]"),
    ] = None,
    alpha: Annotated[float | None, Option(help="Penalty.  [default: the model's]")] = None,
    n_nonzero: NonZeros = None,
    max_error: MaxError = None,
    missing: Missing = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    jobs: Jobs = None,
) -> None:
    """Find the sparse codes of an image's patches or a table's rows.

    An image is prepared as the model's own images were. Read sparse codes with
    scipy.sparse.load_npz, and dense ones with numpy.load.

    \b
    Example:
      pauca encode model.npz holiday.jpg -o codes.npz
      pauca encode model.npz signals.npy -o codes.npy
    """
    from pauca.files.arrays import read_rows, write_dense, write_sparse
    from pauca.rows.checks import require_number
    from pauca.rows.progress import progress
    from pauca.saving.model import is_model_file, load

    write = {".npy": write_dense, ".npz": write_sparse}.get(output.suffix.lower())
    if write is None:
        raise ValueError(f"{output}: the name must end in .npz for sparse codes, or .npy for dense")
    is_image = not has_suffix(data, ARRAY + TABLE)
    if stride and not is_image:
        raise ValueError("--stride is for images only")
    check_outputs([output], [model_file, data])
    if is_model_file(output):
        raise ValueError(f"{output} holds a model; give the codes another name")
    model: Any = load(model_file)
    if type(model).__name__ != "SparseCoding":
        raise ValueError(f"{model_file} holds a {type(model).__name__}, which has no sparse codes")
    model.set_params(sparse_output=True, n_jobs=jobs)
    model.set_output(transform="default")
    if alpha is not None:
        require_number(alpha, "--alpha", 0)
    if (alpha, n_nonzero, max_error) != (None, None, None):
        penalty = "l1" if alpha is None else model.penalty
        model.set_params(alpha=alpha, n_nonzero=n_nonzero, max_error=max_error, penalty=penalty)
    names = vars(model).pop("feature_names_in_", None)  # columns are matched here, by name
    table = (
        read_file(data, separator, decimal, header, sheet, missing)
        if has_suffix(data, TABLE)
        else None
    )
    with about(data):
        if is_image:
            blocks = _patches(model, data, stride)
        elif table is None:
            blocks = _array_rows(model, read_rows(data))
        else:
            signals = signal_columns(table, None if names is None else list(names))
            blocks = _array_rows(model, signals.to_numpy())
    n_rows = n_used = 0

    def coded() -> Iterator[Any]:
        nonlocal n_rows, n_used
        with about(data), progress("Encoding") as advance:
            for rows, share_done in blocks:
                codes = model.transform(rows)
                n_rows, n_used = n_rows + len(rows), n_used + codes.nnz
                yield codes
                advance(share_done)

    write(output, coded())
    rows = counted(n_rows, "patch", "patches") if is_image else counted(n_rows, "row")
    say(f"Encoded {rows}, with {n_used / n_rows:.1f} non-zeros each on average")
    say(f"Wrote {output}")


def _array_rows(model: Any, X: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    from pauca.rows.checks import require_finite
    from pauca.rows.workers import blocks

    shape = model.components_.shape
    if X.shape[1] != shape[1]:
        raise ValueError(f"its shape is {X.shape}, but the model's atoms have shape {shape}")
    for rows in blocks(len(X), max(1, _BLOCK_CELLS // max(shape))):
        require_finite(X[rows], "X", rows.start, allow_nan=True)
        yield X[rows], rows.stop / len(X)


def _patches(model: Any, path: Path, stride: int | None) -> Iterator[tuple[np.ndarray, float]]:
    from pauca.files.images import count_frames, read_frames
    from pauca.images.patching import corners, windows
    from pauca.rows.workers import blocks

    n_frames = count_frames(path)
    if not hasattr(model, "recipe_"):
        raise ValueError(
            "the model was not learned from images, so it needs an .npy file or a table"
        )
    recipe, shape = model.recipe_, model.components_.shape
    for done, frame in enumerate(read_frames(path)):
        view = windows(recipe.prepare(frame), recipe.size)
        tops, lefts = corners(frame.shape, recipe.size, stride or recipe.size)
        for band in blocks(len(tops), max(1, _BLOCK_CELLS // (max(shape) * len(lefts)))):
            rows = view[tops[band, None], lefts].reshape(-1, shape[1])
            yield rows, (done + band.stop / len(tops)) / n_frames
