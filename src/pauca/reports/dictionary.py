"""The page that shows a learned dictionary at work."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from pauca._core.order import ShuffledOrder
from pauca.images import PatchRecipe, assemble, fit_gabors, gabor_patches, patches
from pauca.plot import sparse as figures
from pauca.plot.neural import gabor_statistics
from pauca.reports.page import render
from pauca.sparse.estimator import SparseCoding

# These bound the time that a report takes, and the size of its page.
_SAMPLE_ROWS = 10_000  # are coded for the statistics
_MAX_ATOMS_SHOWN = 2048  # in the mosaic or heat map
_MAX_GABOR_PIXELS = 150_000  # in all the atoms to which Gabor functions are fitted
_MAX_PHOTOGRAPH_SIDE = 512  # in pixels, of the crop that is reconstructed

_MIN_GABOR_SIDE = 5  # a smaller patch has few more pixels than a Gabor function has parameters
_GOOD_R_SQUARED = 0.8  # of a Gabor fit that counts as good; the template's text states it too
_GABOR_PAIRS_SHOWN = 24  # atoms above their fits, which fill one row of the page
_STRIDES_PER_PATCH = 3  # more overlap hides the patches' seams better, but takes more coding
_WHITENED_RANGE = (-3, 3)  # shown as black and white, in standard deviations


def dictionary_report(
    model: SparseCoding,
    X: np.ndarray,
    source: str,
    photograph: np.ndarray | None = None,
    n_rows: int = 0,
    features: Sequence[str] = (),
) -> str:
    """Return an HTML page on a model that was learned from `n_rows` rows like those of `X`.

    `source` says where the rows came from, and `features` names their columns. A model of image
    patches also reconstructs the `photograph`, if one is given.
    """
    pick = ShuffledOrder(len(X), np.random.RandomState(0)).starting_at(0)
    sample = X[pick(slice(0, min(len(X), _SAMPLE_ROWS)))].astype(np.float64)
    codes = csr_array(model.transform(sample))
    most_used = np.argsort(-abs(codes).sum(axis=0))[:_MAX_ATOMS_SHOWN]

    recipe = getattr(model, "recipe_", None)
    gabors = None
    example = None
    if recipe:
        atoms = figures.atoms(model.components_[most_used], recipe.patch_shape, features=features)
        if recipe.size >= _MIN_GABOR_SIDE:
            gabors = _gabor_section(model.components_[most_used], recipe)
        if photograph is not None:
            example = _reconstruction_section(model, recipe, photograph)
    else:  # a heat map numbers the atoms, so they keep their order
        atoms = figures.atoms(model.components_[: len(most_used)], None, features=features)

    return render(
        "dictionary.html",
        model=model,
        recipe=recipe,
        source=source,
        n_rows=n_rows or len(X),
        n_shown=len(most_used),
        non_zeros=codes.nnz / len(sample),
        explained=_explained_energy(sample, model.inverse_transform(codes)),
        atoms=atoms,
        activities=figures.activities(codes),
        learning_curve=figures.learning_curve(model),
        gabors=gabors,
        example=example,
    )


def _gabor_section(atoms: np.ndarray, recipe: PatchRecipe) -> dict[str, object]:
    """Return the template's values on how well Gabor functions fit the (atoms, pixels) array."""
    step = 1 + atoms.size // _MAX_GABOR_PIXELS
    atoms = atoms[::step]
    shape = recipe.patch_shape
    fits = fit_gabors(atoms, shape)
    is_good = fits["r_squared"] > _GOOD_R_SQUARED

    shown = np.linspace(0, len(atoms) - 1, min(len(atoms), _GABOR_PAIRS_SHOWN)).astype(int)
    grey_atoms = atoms[shown].reshape(len(shown), recipe.size**2, -1).mean(axis=-1)
    fitted = np.nan_to_num(gabor_patches(fits.iloc[shown], shape))
    return {
        "count": len(atoms),
        "good": is_good.mean(),
        "median": fits[is_good].median(),
        "pairs": figures.atoms(np.vstack([grey_atoms, fitted]), shape[:2], across=len(shown)),
        "statistics": gabor_statistics(fits[is_good]),
    }


def _reconstruction_section(
    model: SparseCoding, recipe: PatchRecipe, photograph: np.ndarray
) -> dict[str, object]:
    """Return the template's values on the middle of a photograph, rebuilt from its codes."""
    side = max(_MAX_PHOTOGRAPH_SIDE, recipe.size)
    top, left = (max(0, (length - side) // 2) for length in photograph.shape[:2])
    crop = photograph[top : top + side, left : left + side]
    prepared = recipe.prepare(crop)
    unwhitened = replace(recipe, whiten=False).prepare(crop)

    stride = max(1, recipe.size // _STRIDES_PER_PATCH)
    codes = model.transform(patches(prepared, recipe.size, stride))
    rebuilt = assemble(model.inverse_transform(codes), prepared.shape, recipe.size, stride)

    own_range = unwhitened.min(), unwhitened.max()
    prepared_range = _WHITENED_RANGE if recipe.whiten else own_range
    return {
        "photograph": _rescale(unwhitened, *own_range),
        "whitened": _rescale(prepared, *prepared_range),
        "rebuilt": _rescale(rebuilt, *prepared_range),
        "explained": _explained_energy(prepared, rebuilt),
    }


def _rescale(image: np.ndarray, black: float, white: float) -> np.ndarray:
    """Return the image on a scale where `black` is 0 and `white` is 1."""
    return (image - black) / (white - black or 1)


def _explained_energy(original: np.ndarray, rebuilt: np.ndarray) -> float:
    """Return `1 - |original - rebuilt|^2 / |original|^2`, over the observed cells."""
    is_observed = ~np.isnan(original)
    residual_norm = scipy.linalg.norm((original - rebuilt)[is_observed])
    original_norm = scipy.linalg.norm(original[is_observed])
    return float(1 - (residual_norm / (original_norm or 1)) ** 2)
