"""The page that shows a learned dictionary at work."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from pauca._core.order import Shuffled
from pauca.images import assemble, fit_gabors, gabor_patches, patches
from pauca.plot import sparse as figures
from pauca.plot.neural import gabor_statistics
from pauca.reports.page import render
from pauca.sparse.estimator import SparseCoding

_SAMPLE_ROWS = 10_000
_LARGEST_SIDE = 512
_MOST_ATOMS_SHOWN, _MOST_FITTED_CELLS = 2048, 150_000


def dictionary_report(
    model: SparseCoding,
    X: np.ndarray,
    source: str,
    photograph: np.ndarray | None = None,
    n_rows: int = 0,
    features: Sequence[str] = (),
) -> str:
    """Describe a model learned from `n_rows` rows like `X`; `source` says where those came from."""
    pick = Shuffled(len(X), np.random.RandomState(0)).following(0)
    sample = X[pick(slice(0, min(len(X), _SAMPLE_ROWS)))].astype(np.float64)
    codes = csr_array(model.transform(sample))
    busiest_first = np.argsort(-abs(codes).sum(axis=0))[:_MOST_ATOMS_SHOWN]
    recipe = getattr(model, "recipe_", None)
    shown = busiest_first if recipe else np.arange(len(busiest_first))  # a heat map numbers them
    atoms = figures.atoms(
        model.components_[shown], recipe and recipe.patch_shape, features=features
    )
    return render(
        "dictionary.html",
        model=model,
        recipe=recipe,
        source=source,
        n_rows=n_rows or len(X),
        n_shown=len(busiest_first),
        non_zeros=codes.nnz / len(sample),
        explained=_explained(sample, model.inverse_transform(codes)),
        atoms=atoms,
        activities=figures.activities(codes),
        learning_curve=figures.learning_curve(model),
        gabors=_gabors(model.components_[busiest_first], recipe)
        if recipe and recipe.size > 4
        else None,
        example=None if photograph is None else _example(model, recipe, photograph),
    )


def _gabors(atoms: np.ndarray, recipe: Any) -> dict[str, Any]:
    atoms, shape = atoms[:: 1 + atoms.size // _MOST_FITTED_CELLS], recipe.patch_shape
    fits = fit_gabors(atoms, shape)
    good, some = (
        fits["r_squared"] > 0.8,
        np.linspace(0, len(atoms) - 1, min(len(atoms), 24)).astype(int),
    )
    greys = atoms[some].reshape(len(some), recipe.size**2, -1).mean(axis=-1)
    fitted = np.nan_to_num(gabor_patches(fits.iloc[some], shape))
    return {
        "count": len(atoms),
        "good": good.mean(),
        "median": fits[good].median(),
        "pairs": figures.atoms(np.vstack([greys, fitted]), shape[:2], across=len(some)),
        "statistics": gabor_statistics(fits[good]),
    }


def _example(model: SparseCoding, recipe: Any, photograph: np.ndarray) -> dict[str, Any]:
    side = max(_LARGEST_SIDE, recipe.size)
    top, left = (max(0, (length - side) // 2) for length in photograph.shape[:2])
    photograph = photograph[top : top + side, left : left + side]
    seen, plain = recipe.prepare(photograph), replace(recipe, whiten=False).prepare(photograph)
    stride = max(1, recipe.size // 3)
    rows = model.inverse_transform(model.transform(patches(seen, recipe.size, stride)))
    rebuilt = assemble(rows, seen.shape, recipe.size, stride)
    black, white = (-3, 3) if recipe.whiten else (plain.min(), plain.max())
    return {
        "photograph": _shades(plain, plain.min(), plain.max()),
        "whitened": _shades(seen, black, white),
        "rebuilt": _shades(rebuilt, black, white),
        "explained": _explained(seen, rebuilt),
    }


def _shades(image: np.ndarray, black: float, white: float) -> np.ndarray:
    return (image - black) / (white - black or 1)


def _explained(original: np.ndarray, rebuilt: np.ndarray) -> float:
    error, whole = (
        scipy.linalg.norm(each[~np.isnan(original)]) for each in (original - rebuilt, original)
    )
    return float(1 - (error / (whole or 1)) ** 2)
