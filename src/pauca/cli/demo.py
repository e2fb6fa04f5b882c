"""`pauca demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pauca.cli.terminal import Jobs, check_outputs, say

# These come inside scikit-image's wheel; its other pictures would be downloaded.
_PHOTOGRAPHS = ("astronaut", "brick", "chelsea", "coffee", "coins", "grass", "gravel", "rocket")
_PATCHES_EACH = 25_000
_ALPHA = 2.0


def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to write in.")
    ] = Path("pauca-demo"),
    jobs: Jobs = None,
) -> None:
    """Learn a sparse code from photographs, and show it on one page.

    The photographs come with scikit-image, so nothing is downloaded.

    \b
    Example:
      pauca demo -o my-demo
    """
    import numpy as np
    from skimage import data

    from pauca.images import PatchRecipe
    from pauca.plot.dictionary_report import dictionary_report
    from pauca.saving.atomic import replacing
    from pauca.sparse.estimator import SparseCoding

    output.mkdir(parents=True, exist_ok=True)
    page_file, model_file = output / "demo.html", output / "demo-model.npz"
    check_outputs([page_file, model_file], [])
    recipe, random = PatchRecipe(), np.random.default_rng(0)
    photographs = [getattr(data, name)() for name in _PHOTOGRAPHS]
    X = np.concatenate([recipe.sample(each, _PATCHES_EACH, random) for each in photographs])
    model = SparseCoding(2 * X.shape[1], alpha=_ALPHA, random_state=0, n_jobs=jobs, verbose=True)
    model.fit(X).set_params(n_jobs=None, verbose=False).recipe_ = recipe
    source = f"{len(photographs)} photographs in scikit-image; the one below is not among them"
    page = dictionary_report(model, X, source, data.camera())
    with replacing(page_file) as file:
        file.write(page.encode())
        model.save(model_file)
    say(f"Wrote {model_file}")
    say(f"Open {page_file.resolve().as_uri()}")
