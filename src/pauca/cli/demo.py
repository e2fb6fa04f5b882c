"""`pauca demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pauca.cli.factors import FILES, write_study
from pauca.cli.options import Jobs
from pauca.cli.terminal import say, write_page
from pauca.files.outputs import check_outputs
from pauca.saving.atomic import replacing_all

# These come inside scikit-image's wheel; its other pictures would be downloaded.
_PHOTOGRAPHS = ("astronaut", "brick", "chelsea", "coffee", "coins", "grass", "gravel", "rocket")
_PATCHES_EACH = 25_000  # as many in all as `pauca learn` draws
_ALPHA = 2.0  # sparse enough for atoms like simple cells, and quick to code
_HIDDEN_SHARE = 0.05  # of the wine table's cells, to show that gaps do no harm


def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to write in.")
    ] = Path("pauca-demo"),
    jobs: Jobs = None,
) -> None:
    """Learn a sparse code from photographs, and find the factors behind a table.

    Each gets a page. The data come with scikit-image and scikit-learn, so nothing is downloaded.

    \b
    Example:
      pauca demo -o my-demo
    """
    output.mkdir(parents=True, exist_ok=True)
    for_images = [output / name for name in ("demo.html", "demo-model.npz")]
    for_table = [output / f"wine{end}" for end in (".csv", *(f"-{name}" for name in FILES))]
    check_outputs(for_images + for_table, [])
    with replacing_all(for_images + for_table) as (page, model, *drafts):
        _photographs(page, model, jobs)
        _table(drafts, jobs)
    say(f"Wrote the models and tables in {output}; try: pauca impute {for_table[0]} -o filled.csv")
    for page in for_images[0], for_table[-1]:
        say(f"Open {page.resolve().as_uri()}")


def _table(files: list[Path], jobs: int | None) -> None:
    import numpy as np
    from sklearn.datasets import load_wine

    from pauca._core.progress import progress
    from pauca.files.tables.writing import write_table
    from pauca.reports.factor_study import study

    frame, cultivars = load_wine(return_X_y=True, as_frame=True)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < _HIDDEN_SHARE)
    frame["cultivar"] = cultivars.map(dict(enumerate("ABC")))
    with progress("Factors") as advance:
        found = study(frame, {"cultivar": "ignored"}, None, "promax", True, 0, jobs, advance)
    write_table(files[0], frame)
    notes = ["The wines were analysed by Forina and others (UCI); 5% of the cells are hidden here"]
    write_table(files[1], found.score_table())
    write_study(found, "178 Italian wines", notes, *files[2:])


def _photographs(page_file: Path, model_file: Path, jobs: int | None) -> None:
    import numpy as np
    from skimage import data

    from pauca.images import PatchRecipe
    from pauca.reports.dictionary import dictionary_report
    from pauca.sparse.estimator import SparseCoding

    recipe, random = PatchRecipe(), np.random.default_rng(0)
    photographs = [getattr(data, name)() for name in _PHOTOGRAPHS]
    X = np.concatenate([recipe.sample(each, _PATCHES_EACH, random) for each in photographs])
    model = SparseCoding(2 * X.shape[1], alpha=_ALPHA, random_state=0, n_jobs=jobs, verbose=True)
    model.fit(X).set_params(n_jobs=None, verbose=False).recipe_ = recipe
    source = f"{len(photographs)} photographs in scikit-image; the one below is not among them"
    page = dictionary_report(model, X, source, data.camera())
    model.save(model_file)
    write_page(page_file, page)
