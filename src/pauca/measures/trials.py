"""Sparseness from repeated trials, whose noise would otherwise pass for selectivity."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from pauca._core.checks import require_choice, require_number, unmasked
from pauca._core.order import random_from
from pauca.measures.formulas import CLOSED_FORMS, FROM_TREVES_ROLLS, require_rates
from pauca.measures.tables import table
from pauca.measures.vectors import Negative, Vectors

MOST_CELLS = 50_000_000


class Trials(NamedTuple):
    """`responses` has shape (trials, stimuli, units), with NaN where a unit had fewer trials."""

    responses: np.ndarray
    stimuli: pd.Index
    units: pd.Index


def trial_array(
    frame: Any, unit: str | Sequence[str], stimulus: str | Sequence[str], response: str
) -> Trials:
    """From a long frame with one response a row. Several columns may name a unit or a stimulus."""
    given = nw.from_native(frame, eager_only=True)
    keys = [[each] if isinstance(each, str) else list(each) for each in (stimulus, unit)]
    names = [*keys[0], *keys[1], response]
    if absent := [name for name in names if name not in given.columns]:
        raise ValueError(f"The table has no column {absent[0]!r}")
    if not given[response].dtype.is_numeric():
        raise ValueError(f"Column {response!r} must hold the responses as numbers")
    rows = pd.DataFrame({name: given[name].to_numpy() for name in names}).dropna(subset=response)
    if rows.empty or rows.isna().any(axis=None):
        name = response if rows.empty else rows.isna().any().idxmax()
        raise ValueError(f"Column {name!r} has gaps, so some responses cannot be placed")
    groups = [rows.groupby(each) for each in keys]
    places = rows.groupby(names[:-1]).cumcount(), *(each.ngroup() for each in groups)
    shape = tuple(int(each.max()) + 1 for each in places)
    if np.prod(shape, dtype=float) > MOST_CELLS:
        raise ValueError(
            f"Trials x stimuli x units is {shape}, but the limit is {MOST_CELLS:,} in all"
        )
    responses = np.full(shape, np.nan)
    responses[places] = rows[response].to_numpy(float)
    return Trials(responses, groups[0].size().index, groups[1].size().index)


def across_trials(
    trials: Any,
    measure: str = "vinje_gallant",
    over: str = "stimuli",
    *,
    level: float = 0.9,
    n_resamples: int = 200,
    negative: Negative = "keep",
    random_state: Any = 0,
) -> pd.DataFrame:
    """A measure of the trial means, corrected for their noise, with a bootstrap interval.

    Parameters
    ----------
    trials : array of shape (trials, stimuli, units), or the result of `trial_array`
    measure : the name of a column of `table`
    over : {"stimuli", "units"}
        "stimuli" gives each unit's lifetime sparseness, and "units" each stimulus's population one.

    Returns
    -------
    A frame with `plain`, `corrected`, `low` and `high`. The correction takes each mean's squared
    standard error out of the squares. So it needs two trials of every recorded stimulus, and it can
    land beyond the flat end of the scale, where it is left so that averages stay unbiased. It
    exists for Treves-Rolls and its three relatives; for others, the interval is around `plain`.
    """
    require_choice(over, "over", ("stimuli", "units"))
    require_choice(measure, "measure", (*CLOSED_FORMS, "gini"))
    require_number(level, "level", 0, 0.999)
    require_number(n_resamples, "n_resamples", 2, kind=Integral)
    labels = getattr(trials, "units" if over == "stimuli" else "stimuli", None)
    responses = np.asarray(unmasked(getattr(trials, "responses", trials)), float)
    if responses.ndim != 3:
        raise ValueError(f"trials must have shape (trials, stimuli, units); got {responses.shape}")
    responses = Vectors(responses, 0, negative).ruled(responses)
    responses = np.sort(responses.swapaxes(1, 2) if over == "stimuli" else responses, axis=0)
    counts, random = (
        np.count_nonzero(responses == responses, axis=0),
        random_from(random_state),
    )

    with np.errstate(invalid="ignore", divide="ignore"):
        if measure in FROM_TREVES_ROLLS:
            require_rates(measure, (np.nansum(responses, axis=0) < 0).sum())
        plain, best = _estimates(responses, counts, measure)
        resampled = []
        for _ in range(n_resamples):
            chosen = np.take_along_axis(
                responses, (random.random(responses.shape) * counts).astype(int), 0
            )
            resampled.append(
                _estimates(np.where(np.isnan(responses), np.nan, chosen), counts, measure)[1]
            )
        # For a resample, the truth is `plain`.
        usual = counts.sum(axis=1) / np.count_nonzero(
            counts, axis=1
        )  # resamples vary (n - 1) / n as much
        errors = pd.DataFrame((np.array(resampled) - plain) * np.sqrt(usual / (usual - 1)))
        above, below = errors.quantile([0.5 + level / 2, 0.5 - level / 2]).to_numpy()
        if measure in FROM_TREVES_ROLLS:
            length = np.count_nonzero(counts, axis=1)
            values = [
                FROM_TREVES_ROLLS[measure](each, length)
                for each in (plain, best, best - above, best - below)
            ]
        else:
            values = [
                plain,
                np.nan * plain,
                plain - (above - below) / 2,
                plain + (above - below) / 2,
            ]
    ends = (
        values[2:]
        if measure == "treves_rolls" or measure not in FROM_TREVES_ROLLS
        else values[:1:-1]
    )
    return pd.DataFrame(
        dict(zip(("plain", "corrected", "low", "high"), (*values[:2], *ends), strict=True)), labels
    )


def _estimates(
    responses: np.ndarray, counts: np.ndarray, measure: str
) -> tuple[np.ndarray, np.ndarray]:
    """Plain and corrected: of Treves-Rolls if the measure follows from it, or else of itself."""
    means = np.nansum(responses, axis=0) / counts
    if measure not in FROM_TREVES_ROLLS:
        plain = table(means, gini=measure == "gini")[measure].to_numpy()
        return plain, plain
    errors = np.where(
        counts, np.nansum((responses - means) ** 2, axis=0) / (counts - 1) / counts, 0
    ).sum(axis=1)
    length, squared, squares = (
        np.count_nonzero(counts, axis=1),
        np.nansum(means, 1) ** 2,
        np.nansum(means**2, 1),
    )
    signal = np.where(squares > errors, squares - errors, np.nan)
    return squared / (length * squares), (squared - errors) / (length * signal)
