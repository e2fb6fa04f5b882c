"""`pauca learn`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pauca.cli.tables import Decimal, Header, Missing, Separator, Sheet, read_file, signal_columns
from pauca.cli.terminal import Jobs, Seed, about, check_outputs, counted, say
from pauca.files.suffixes import ARRAY, IMAGE, TABLE, has_suffix

if TYPE_CHECKING:
    import numpy as np

    from pauca.images import PatchRecipe

_SIZE, _PATCHES = 12, 200_000

NonZeros = Annotated[
    int | None,
    Option("--nonzero", min=1, metavar="N", help="Atoms for each row, in place of a penalty."),
]
MaxError = Annotated[
    float | None, Option(min=0, help="The error that a row may keep, in place of a penalty.")
]


def learn(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT", help="Images, folders of them, or one .npy file or table."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    atoms: Annotated[
        int | None,
        Option(
            min=1, max=32768, metavar="N", help="Number of atoms.  [default: twice the features]"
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
    seed: Seed = 0,
    missing: Missing = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    jobs: Jobs = None,
) -> None:
    """Learn a dictionary from images, an array or a table.

    \b
    Example:
      pauca learn photos/ -o model.npz --report model.html
      pauca learn signals.npy -o model.npz --atoms 100
    """
    from pauca.files.arrays import read_rows
    from pauca.files.images import find_images, read_frames
    from pauca.images import PatchRecipe
    from pauca.saving.atomic import replacing
    from pauca.sparse.estimator import SparseCoding

    files = find_images(inputs)
    if has_suffix(output, IMAGE + TABLE + ARRAY):  # `-o *.png` would replace a photograph
        raise ValueError(f"{output} is a name for data; give the model one such as model.npz")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{report}: a report's name must end in .html")
    check_outputs(filter(None, (output, report)), files)
    names = None
    if any(has_suffix(file, ARRAY + TABLE) for file in files):
        if len(files) > 1:
            raise ValueError("give either images or one .npy file or table")
        if size or patches or colour or no_whiten:
            raise ValueError("--size, --patches, --colour and --no-whiten are for images only")
        recipe, is_table = None, has_suffix(files[0], TABLE)
        table = (
            read_file(files[0], separator, decimal, header, sheet, missing) if is_table else None
        )
        with about(files[0]):
            if table is None:
                X = read_rows(files[0])
            else:
                signals = signal_columns(table)
                X, names = signals.to_numpy(), signals.columns.to_numpy(object)
    else:
        recipe = PatchRecipe(size or _SIZE, colour, not no_whiten)
        X = _sample_patches(files, recipe, patches or _PATCHES, seed)
    source = files[0].name if len(files) == 1 else counted(len(files), "image")
    if not X.any():
        raise ValueError(f"nothing to learn from {source}: all is {'flat' if recipe else 'zero'}")

    model = SparseCoding(
        atoms or 2 * X.shape[1],
        alpha=alpha,
        n_nonzero=n_nonzero,
        max_error=max_error,
        positive=positive,
        positive_atoms=positive_atoms,
        random_state=seed,
        n_jobs=jobs,
        verbose=True,
    ).fit(X)
    model.set_params(n_jobs=None, verbose=False)
    if recipe:
        model.recipe_ = recipe
    if report:
        from pauca.plot.dictionary_report import dictionary_report

        photograph = next(read_frames(files[0])) if recipe else None
        page = dictionary_report(model, X, source, photograph)
    if names is not None:
        model.feature_names_in_ = names
    model.save(output)
    rows = counted(len(X), "patch", "patches") if recipe else counted(len(X), "row")
    penalty = "" if model.alpha_ is None else f", alpha {model.alpha_:.3g}"
    say(f"Learned {counted(len(model.components_), 'atom')} from {rows}{penalty}")
    say(f"Wrote {output}")
    if report:
        with replacing(report) as file:
            file.write(page.encode(errors="replace"))
        say(f"Wrote {report}")


def _sample_patches(files: list[Path], recipe: PatchRecipe, count: int, seed: int) -> np.ndarray:
    """An equal share from each file, with one image in memory at a time."""
    import numpy as np

    from pauca.files.images import count_frames, read_frames
    from pauca.rows.progress import progress

    frames = []
    for path in files:  # finds most bad files before any work
        with about(path):
            frames.append(count_frames(path))
    random, samples = np.random.default_rng(seed), []
    with progress("Reading") as advance:
        for done, path in enumerate(files):
            share = max(1, count // (len(files) * frames[done]))
            with about(path):
                samples += [recipe.sample(frame, share, random) for frame in read_frames(path)]
            advance((done + 1) / len(files))
    return np.concatenate(samples)
