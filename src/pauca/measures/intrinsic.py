"""Sparseness at its best over invertible linear maps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pauca._core.checks import as_matrix, require_finite
from pauca.measures.formulas import gini, hoyer, kurtosis


class Intrinsic(NamedTuple):
    best: float
    as_given: float
    map: np.ndarray


def intrinsic_sparseness(
    X: Any, measure: Callable[..., Any] = kurtosis, random_state: Any = 0
) -> Intrinsic:
    """The mean lifetime sparseness of `X @ map`, for the best invertible map found, and of `X`.

    A linear read-out cannot tell the two codes apart, so only nonlinear recoding changes `best`.
    The map minimises a sparse penalty less the log of its determinant, which keeps units from
    shrinking or merging; that is infomax ICA. `measure` is `kurtosis`, `hoyer` or `gini`.
    """
    from pauca.ica.estimator import ICA

    if measure not in (kurtosis, hoyer, gini):
        raise ValueError("measure must be kurtosis, hoyer or gini, as mixed units have both signs")
    X = as_matrix(X, "X")
    require_finite(X, "X")
    unmixing = ICA(extended=False, random_state=random_state).fit(X).unmixing_
    if len(unmixing) < X.shape[1]:
        raise ValueError(
            f"The {X.shape[1]} units span only {len(unmixing)} dimensions; drop those that are "
            "constant or follow from the others"
        )
    as_given, best = (float(np.mean(measure(each, 0))) for each in (X, X @ unmixing.T))
    return Intrinsic(
        max(best, as_given), as_given, unmixing.T if best > as_given else np.eye(X.shape[1])
    )
