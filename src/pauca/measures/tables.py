"""All the measures at once."""

from typing import Any

import numpy as np
import pandas as pd

from pauca._core.checks import require_number
from pauca.measures.formulas import CLOSED_FORMS, closed_form, gini_of
from pauca.measures.sums import sums_of
from pauca.measures.vectors import Negative, Vectors


def table(
    X: Any,
    axis: int = -1,
    *,
    threshold: float = 0.0,
    negative: Negative = "keep",
    gini: bool = True,
) -> pd.DataFrame:
    """A row for each vector, and a column for each measure; NaN where one is undefined.

    A measure of rates is undefined for a vector with a negative value. Gini's measure sorts, so
    `gini=False` saves most of the time.
    """
    require_number(threshold, "threshold", 0)
    vectors = Vectors(X, axis, negative)
    sums = sums_of(vectors, threshold)
    results = {name: closed_form(name, sums) for name in CLOSED_FORMS}
    return pd.DataFrame(results | ({"gini": gini_of(vectors)} if gini else {}), vectors.labels)


def summary(
    X: Any, *, threshold: float = 0.0, negative: Negative = "keep", gini: bool = True
) -> pd.DataFrame:
    """For stimuli as rows and units as columns: each measure's mean over the rows and the columns.

    `population` is the mean over the rows, and `lifetime` that over the columns. Vectors for which
    a measure is undefined do not count, and `population_left_out` and `lifetime_left_out` say how
    many there were. The options are those of `table`.

    >>> summary([[1, 1], [2, 2]]).loc["treves_rolls", ["population", "lifetime"]].round(3).tolist()
    [1.0, 0.9]
    """
    if np.ndim(X) != 2:
        raise ValueError(
            f"X must have stimuli as rows and units as columns; its shape is {np.shape(X)}"
        )
    options: dict[str, Any] = {"threshold": threshold, "negative": negative, "gini": gini}
    tables = {"population": table(X, 1, **options), "lifetime": table(X, 0, **options)}
    means = {name: each.mean() for name, each in tables.items()}
    counts = {f"{name}_left_out": each.isna().sum() for name, each in tables.items()}
    return pd.DataFrame(means | counts).rename_axis("measure")
