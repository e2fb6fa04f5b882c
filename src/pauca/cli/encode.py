"""`pauca encode`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pauca._core.errors import naming
from pauca._core.text import counted
from pauca.cli.learn import MaxError, NonZeros
from pauca.cli.options import DeviceName, Jobs, Scheduler
from pauca.cli.tables import read_file, reads_tables
from pauca.cli.terminal import note, say
from pauca.files.outputs import check_outputs
from pauca.files.suffixes import ARRAY, TABLE, has_suffix
from pauca.files.tables.dialect import Dialect

if TYPE_CHECKING:
    pass

_BLOCK_CELLS = 2**24  # of patches or of their codes, which bounds the memory for a large image


@reads_tables
def encode(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A model that pauca saved.")],
    data: Annotated[
        Path,
        Argument(metavar="DATA", help="An image, a table, an .npy file, or a folder of shards."),
    ],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="The codes: .npz for sparse, .npy for dense, or a folder of shards.",
        ),
    ],
    stride: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Pixels from patch to patch.  [default: the patch size]"),
    ] = None,
    alpha: Annotated[float | None, Option(help="Penalty.  [default: the model's]")] = None,
    n_nonzero: NonZeros = None,
    max_error: MaxError = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: DeviceName = None,
    *,
    dialect: Dialect,
) -> None:
    """Find the sparse codes of an image's patches or a table's rows.

    An image is prepared as the model's own images were. Read sparse codes with
    scipy.sparse.load_npz, and dense ones with numpy.load.

    \b
    Example:
      pauca encode model.npz holiday.jpg -o codes.npz
      pauca encode model.npz signals.npy -o codes.npy
      pauca encode model.npz shards/ -o codes/ --scheduler tcp://localhost:8786
    """
    from pauca._core.progress import progress
    from pauca.files.tables.shards import only_signals, open_shards
    from pauca.files.tables.signals import signal_columns
    from pauca.saving.model import is_model_file
    from pauca.streams.applying import stream
    from pauca.streams.outputs import write_file
    from pauca.streams.source import Source

    if output.suffix.lower() not in (".npz", ".npy", ""):
        raise ValueError(
            f"{output}: the name must end in .npz (sparse) or .npy (dense), or be a folder's"
        )
    is_image = not (has_suffix(data, ARRAY + TABLE) or data.is_dir())
    if stride and not is_image:
        raise ValueError("--stride is for images only")
    if is_image and (scheduler or not output.suffix):
        raise ValueError("--scheduler, and a folder for the codes, are not for images")
    check_outputs([output] if output.suffix else [], [model_file, data])
    if output.is_file() and is_model_file(output):
        raise ValueError(f"{output} holds a model; give the codes another name")
    model = _coder(model_file, alpha, n_nonzero, max_error).set_params(n_jobs=jobs, device=device)
    names = vars(model).pop("feature_names_in_", None)  # columns are matched here, by name
    wanted, shape = None if names is None else list(names), model.components_.shape

    def coded_patches() -> Iterator[Any]:
        from pauca.files.images.patches import patch_blocks

        if (recipe := getattr(model, "recipe_", None)) is None:
            raise ValueError(
                "the model was not learned from images, so it needs an .npy file or a table"
            )
        blocks = patch_blocks(data, recipe, stride or recipe.size, _BLOCK_CELLS // max(shape))
        with progress("Encoding") as advance:
            for rows, share_done in blocks:
                yield model.transform(rows)
                advance(share_done)

    with naming(data):
        if is_image:
            written = write_file(output, coded_patches())
        else:
            if shards := open_shards([data], dialect, scheduler, note):
                X = only_signals(shards, dialect, wanted, note)
            else:
                table = read_file(data, dialect)
                X = Source.of(signal_columns(table, wanted, note))
            if X.shape[1] != shape[1]:
                raise ValueError(f"its shape is {X.shape}, but the atoms have shape {shape}")
            written = stream(model, X.map_blocks(_bare), output, scheduler=scheduler, verbose=True)
    rows = counted(written.rows, "patch", "patches") if is_image else counted(written.rows, "row")
    say(f"Encoded {rows}, with {written.values / written.rows:.1f} non-zeros each on average")
    say(f"Wrote {output}")


def _coder(path: Path, alpha: float | None, n_nonzero: int | None, max_error: float | None) -> Any:
    """Load a model that gives sparse codes, under the options if any is given."""
    from pauca._core.checks import require_number
    from pauca.saving.model import load

    model = load(path)
    if type(model).__name__ != "SparseCoding":
        raise ValueError(f"{path} holds a {type(model).__name__}, which has no sparse codes")
    if alpha is not None:
        require_number(alpha, "--alpha", 0)
    if (alpha, n_nonzero, max_error) != (None, None, None):
        penalty = "l1" if alpha is None else model.penalty
        model.set_params(alpha=alpha, n_nonzero=n_nonzero, max_error=max_error, penalty=penalty)
    return model.set_params(sparse_output=True).set_output(transform="default")


def _bare(rows: Any) -> Any:
    """Return the rows without the names of their columns."""
    return rows.set_axis(range(rows.shape[1]), axis=1) if hasattr(rows, "columns") else rows
