"""`pauca learn`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pauca._core.errors import naming
from pauca._core.text import counted
from pauca.cli.options import DeviceName, Jobs, Scheduler, Seed
from pauca.cli.tables import read_file, reads_tables
from pauca.cli.terminal import check_report, note, say, write_page
from pauca.files.outputs import check_outputs
from pauca.files.suffixes import ARRAY, IMAGE, TABLE, has_suffix
from pauca.files.tables.dialect import Dialect
from pauca.saving.atomic import replacing_all

if TYPE_CHECKING:
    pass

_SIZE = 12  # pixels, as in Olshausen and Field's experiments
_PATCHES = 200_000  # learning mostly converges before it has seen them all
_SHOWN_ROWS = 10_000  # of a source, which are enough for the report's histograms

NonZeros = Annotated[
    int | None,
    Option("--nonzero", min=1, metavar="N", help="Atoms for each row, in place of a penalty."),
]
MaxError = Annotated[
    float | None, Option(min=0, help="The error that a row may keep, in place of a penalty.")
]


@reads_tables
def learn(
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="INPUT", help="Images, .npy or parquet files, folders of those, or a table."
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    atoms: Annotated[
        int | None,
        Option(
            min=1, max=2**20, metavar="N", help="Number of atoms.  [default: twice the features]"
        ),
    ] = None,
    alpha: Annotated[
        float | None, Option(help="Penalty; larger is sparser.  [default: from the data]")
    ] = None,
    n_nonzero: NonZeros = None,
    max_error: MaxError = None,
    positive: Annotated[bool, Option("--positive", help="Allow no negative codes.")] = False,
    positive_atoms: Annotated[
        bool, Option("--positive-atoms", help="Allow no negative atoms.")
    ] = False,
    size: Annotated[
        int | None,
        Option(min=2, max=128, metavar="N", help=f"Side of a patch in pixels.  [default: {_SIZE}]"),
    ] = None,
    patches: Annotated[
        int | None,
        Option(min=1, metavar="N", help=f"Patches to draw in all.  [default: {_PATCHES}]"),
    ] = None,
    colour: Annotated[bool, Option("--colour", "--color", help="Keep colour.")] = False,
    no_whiten: Annotated[bool, Option("--no-whiten", help="Do not whiten images.")] = False,
    report: Annotated[Path | None, Option(help="Also write an HTML report here.")] = None,
    steps: Annotated[int, Option(min=1, metavar="N", help="The most updates to make.")] = 10_000,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Keep progress here, and resume from it.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: DeviceName = None,
    *,
    dialect: Dialect,
) -> None:
    """Learn a dictionary from images, arrays or tables.

    \b
    Example:
      pauca learn photos/ -o model.npz --report model.html
      pauca learn signals.npy -o model.npz --atoms 100
      pauca learn shards/ -o model.npz --atoms 4096 --nonzero 32 --checkpoint fit.npz
    """
    import numpy as np

    from pauca._core.progress import progress
    from pauca.files.images import find_images, read_frames
    from pauca.files.images.patches import sample_patches
    from pauca.files.tables.shards import only_signals, open_shards
    from pauca.files.tables.signals import signal_columns
    from pauca.images import PatchRecipe
    from pauca.sparse.estimator import SparseCoding
    from pauca.streams.source import read

    if has_suffix(output, IMAGE + TABLE + ARRAY):  # `-o *.png` would replace a photograph
        raise ValueError(f"{output} is a name for data; give the model one such as model.npz")
    check_report(report)
    shards = open_shards(inputs, dialect, scheduler, note)
    files = shards.files if shards else find_images(inputs)
    check_outputs(filter(None, (output, report, checkpoint)), files)
    X: Any
    recipe = None
    if any(has_suffix(file, ARRAY + TABLE) for file in files):
        if len(files) > 1 and not shards:
            raise ValueError("give either images, or one table, or .npy or parquet files")
        if size or patches or colour or no_whiten:
            raise ValueError("--size, --patches, --colour and --no-whiten are for images only")
        with naming(inputs[0]):
            if shards:
                X = only_signals(shards, dialect, None, note)
            else:
                X = signal_columns(read_file(files[0], dialect), None, note)
    else:
        recipe = PatchRecipe(size or _SIZE, colour, not no_whiten)
        with progress("Reading") as advance:
            X = sample_patches(files, recipe, patches or _PATCHES, seed, advance)
    source = (
        files[0].name if len(files) == 1 else counted(len(files), "image" if recipe else "file")
    )
    some = read(X.draw(_SHOWN_ROWS, np.random.RandomState(0)), _SHOWN_ROWS) if shards else X
    if len(some) == len(X) and not np.any(some):
        raise ValueError(f"nothing to learn from {source}: all is {'flat' if recipe else 'zero'}")

    model = SparseCoding(
        atoms or 2 * X.shape[1],
        alpha=alpha,
        n_nonzero=n_nonzero,
        max_error=max_error,
        positive=positive,
        positive_atoms=positive_atoms,
        max_iter=steps,
        random_state=seed,
        n_jobs=jobs,
        device=device,
        verbose=True,
    ).fit(X, scheduler=scheduler, checkpoint=checkpoint)
    model.set_params(n_jobs=None, device=None, verbose=False)
    if recipe:
        model.recipe_ = recipe
    outputs = list(filter(None, (output, report)))
    with replacing_all(outputs) as drafts:
        model.save(drafts[0])
        if report:
            from pauca.reports.dictionary import dictionary_report

            photograph = next(read_frames(files[0])) if recipe else None
            names = model.__dict__.pop("feature_names_in_", ())
            some = some.to_numpy(float, na_value=np.nan) if hasattr(some, "columns") else some
            write_page(drafts[1], dictionary_report(model, some, source, photograph, len(X), names))
    rows = counted(len(X), "patch", "patches") if recipe else counted(len(X), "row")
    penalty = "" if model.alpha_ is None else f", alpha {model.alpha_:.3g}"
    say(f"Learned {counted(len(model.components_), 'atom')} from {rows}{penalty}")
    for path in outputs:
        say(f"Wrote {path}")
