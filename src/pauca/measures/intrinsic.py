"""Sparseness at its best over invertible linear maps, by infomax ICA (Bell and Sejnowski, 1995)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix, require_finite
from pauca.measures.formulas import gini, hoyer, kurtosis
from pauca.measures.vectors import PerVector


class Intrinsic(NamedTuple):
    """The result of `intrinsic_sparseness`."""

    best: float
    as_given: float
    map: np.ndarray


def intrinsic_sparseness(
    X: ArrayLike,
    measure: Callable[..., PerVector] = kurtosis,
    random_state: int | np.random.RandomState | None = 0,
) -> Intrinsic:
    """Return the mean lifetime sparseness of `X @ map`, for the best invertible map found.

    A linear read-out cannot tell the two codes apart, so only nonlinear recoding changes `best`.
    The map minimises a sparse penalty less the log of its determinant, which keeps units from
    shrinking or merging; that is infomax ICA.

    Parameters
    ----------
    X : array-like of shape (stimuli, units)
        Dense and complete responses, of linearly independent units.
    measure : callable, default=kurtosis
        One of `kurtosis`, `hoyer` and `gini`, which take values of both signs.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    best : float
        The sparseness of `X @ map`.
    as_given : float
        The sparseness of `X`.
    map : ndarray of shape (units, units)
        The best map, which is the identity if none was found to improve on `X`.

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import measures
    >>> sources = np.random.default_rng(0).laplace(size=(20_000, 2))  # their kurtosis is 3
    >>> found = measures.intrinsic_sparseness(sources @ [[1, 1], [1, -1]])
    >>> round(found.best), round(found.best / found.as_given)
    (3, 2)
    """
    from pauca.ica.estimator import ICA

    if measure not in (kurtosis, hoyer, gini):
        raise ValueError("measure must be kurtosis, hoyer or gini, as mixed units have both signs")
    X = as_matrix(X, "X")
    require_finite(X, "X")
    n_units = X.shape[1]

    unmixing = ICA(extended=False, random_state=random_state).fit(X).unmixing_
    if len(unmixing) < n_units:
        raise ValueError(
            f"The {n_units} units span only {len(unmixing)} dimensions; drop those that are "
            "constant or follow from the others"
        )

    as_given = float(np.mean(measure(X, 0)))
    unmixed = float(np.mean(measure(X @ unmixing.T, 0)))
    best_map = unmixing.T if unmixed > as_given else np.eye(n_units)
    return Intrinsic(max(unmixed, as_given), as_given, best_map)
