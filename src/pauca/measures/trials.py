"""Repeated trials as one array of shape (trials, stimuli, units), and their means."""

from collections.abc import Sequence
from typing import NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.typing import IntoDataFrame

# That is 400 MB in float64. A wrong choice of columns could otherwise exhaust the memory.
_MAX_CELLS = 50_000_000


class Trials(NamedTuple):
    """The result of `trial_array`."""

    responses: np.ndarray
    stimuli: pd.Index
    units: pd.Index


def trial_array(
    frame: IntoDataFrame, unit: str | Sequence[str], stimulus: str | Sequence[str], response: str
) -> Trials:
    """Arrange a long table, with one response in each row, as the input of `across_trials`.

    Parameters
    ----------
    frame : frame
        A pandas, polars or other frame. Rows with the same unit and stimulus are trials.
    unit : str or list of str
        The column, or the columns, that name a unit.
    stimulus : str or list of str
        The column, or the columns, that name a stimulus.
    response : str
        The column of responses.

    Returns
    -------
    responses : ndarray of shape (trials, stimuli, units)
        It holds NaN where a unit had fewer trials of a stimulus.
    stimuli : pandas.Index
        The sorted labels of the second axis.
    units : pandas.Index
        The sorted labels of the third axis.

    Examples
    --------
    >>> import pandas as pd
    >>> from pauca import measures
    >>> frame = pd.DataFrame({"cell": 1, "odour": ["a", "a", "b"], "count": [3, 5, 0]})
    >>> measures.trial_array(frame, "cell", "odour", "count").responses[:, :, 0]
    array([[ 3.,  0.],
           [ 5., nan]])
    """
    given = nw.from_native(frame, eager_only=True)
    stimulus_columns = [stimulus] if isinstance(stimulus, str) else list(stimulus)
    unit_columns = [unit] if isinstance(unit, str) else list(unit)
    key_columns = stimulus_columns + unit_columns
    names = [*key_columns, response]
    absent = [name for name in names if name not in given.columns]
    if absent:
        raise ValueError(f"The table has no column {absent[0]!r}")
    if not given[response].dtype.is_numeric():
        raise ValueError(f"Column {response!r} must hold the responses as numbers")

    rows = pd.DataFrame({name: given[name].to_numpy() for name in names}).dropna(subset=response)
    if rows.empty or rows.isna().any(axis=None):
        name = response if rows.empty else rows.isna().any().idxmax()
        raise ValueError(f"Column {name!r} has gaps, so some responses cannot be placed")

    by_stimulus = rows.groupby(stimulus_columns)
    by_unit = rows.groupby(unit_columns)
    indices = rows.groupby(key_columns).cumcount(), by_stimulus.ngroup(), by_unit.ngroup()
    shape = tuple(int(index.max()) + 1 for index in indices)
    if np.prod(shape, dtype=float) > _MAX_CELLS:
        raise ValueError(
            f"Trials x stimuli x units is {shape}, but the limit is {_MAX_CELLS:,} in all"
        )

    responses = np.full(shape, np.nan)
    responses[indices] = rows[response].to_numpy(float)
    return Trials(responses, by_stimulus.size().index, by_unit.size().index)


def trial_counts(responses: np.ndarray) -> np.ndarray:
    """Return the number of trials, along the first axis, that are not NaN."""
    return np.count_nonzero(~np.isnan(responses), axis=0)


@np.errstate(invalid="ignore")
def trial_means(responses: np.ndarray, n_trials: np.ndarray) -> np.ndarray:
    """Return the means over the first axis, given its `trial_counts`; NaN where there are none."""
    return np.nansum(responses, axis=0) / n_trials
