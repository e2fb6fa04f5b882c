"""All the measures at once, as pandas frames."""

import numpy as np
import pandas as pd

from pauca._core.checks import require_number
from pauca.measures.formulas import CLOSED_FORMS, closed_form, gini_of
from pauca.measures.moments import moments_of
from pauca.measures.vectors import Negative, Responses, Vectors


def table(
    X: Responses,
    axis: int = -1,
    *,
    threshold: float = 0.0,
    negative: Negative = "keep",
    gini: bool = True,
) -> pd.DataFrame:
    """Return every scale-free measure of every vector.

    Parameters
    ----------
    X : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    threshold : float, default=0.0
        A cell is active if its magnitude is above this.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero.
    gini : bool, default=True
        Whether to include the Gini index. It sorts, so leaving it out saves most of the time.

    Returns
    -------
    table : DataFrame of shape (vectors, measures)
        The columns are `activity_ratio`, `kurtosis`, `coefficient_of_variation`, `treves_rolls`,
        `vinje_gallant`, `hoyer` and `gini`. A measure is NaN where it is undefined, as a measure of
        rates is for a vector with a negative value.

    Examples
    --------
    >>> from pauca import measures
    >>> measures.table([[0, 0, 1, 3], [2, 2, 2, 2]])[["vinje_gallant", "gini"]].round(3)
       vinje_gallant   gini
    0            0.8  0.625
    1            0.0  0.000
    """
    require_number(threshold, "threshold", 0)
    vectors = Vectors(X, axis, negative)
    moments = moments_of(vectors, threshold)
    columns = {name: closed_form(name, moments) for name in CLOSED_FORMS}
    if gini:
        columns["gini"] = gini_of(vectors)
    return pd.DataFrame(columns, vectors.labels)


def summary(
    X: Responses, *, threshold: float = 0.0, negative: Negative = "keep", gini: bool = True
) -> pd.DataFrame:
    """Return the mean population sparseness and the mean lifetime sparseness, by each measure.

    Parameters
    ----------
    X : array-like, sparse matrix or frame of shape (stimuli, units)
        The responses, with NaN where one was not recorded.
    threshold : float, default=0.0
        A cell is active if its magnitude is above this.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero.
    gini : bool, default=True
        Whether to include the Gini index. It sorts, so leaving it out saves most of the time.

    Returns
    -------
    summary : DataFrame of shape (measures, 4)
        `population` is the mean over the stimuli, and `lifetime` that over the units. Vectors for
        which a measure is undefined do not count, and `population_left_out` and
        `lifetime_left_out` say how many there were.

    Examples
    --------
    >>> from pauca import measures
    >>> means = measures.summary([[1, 1], [2, 2]])
    >>> means.loc["treves_rolls", ["population", "lifetime"]].round(3).tolist()
    [1.0, 0.9]
    """
    if np.ndim(X) != 2:
        raise ValueError(
            f"X must have stimuli as rows and units as columns; its shape is {np.shape(X)}"
        )
    tables = {
        name: table(X, axis, threshold=threshold, negative=negative, gini=gini)
        for name, axis in (("population", 1), ("lifetime", 0))
    }
    means = {name: each.mean() for name, each in tables.items()}
    n_undefined = {f"{name}_left_out": each.isna().sum() for name, each in tables.items()}
    return pd.DataFrame(means | n_undefined).rename_axis("measure")
