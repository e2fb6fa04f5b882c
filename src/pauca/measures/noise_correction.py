"""Sparseness from repeated trials, whose noise would otherwise pass for selectivity.

The square of a trial mean exceeds that of the true mean by its squared standard error, on average.
So for n means m, whose squared standard errors sum to e, the corrected Treves-Rolls ratio is

    (sum(m)^2 - e) / (n (sum(m^2) - e))

Intervals are basic bootstrap intervals, from resampling the trials of each unit and stimulus.
"""

from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pauca._core.checks import require_choice, require_number, unmasked
from pauca._core.order import as_random_state
from pauca.measures.formulas import CLOSED_FORMS, FROM_TREVES_ROLLS, require_rates
from pauca.measures.tables import table
from pauca.measures.trials import Trials, trial_counts, trial_means
from pauca.measures.vectors import Negative, Vectors

# The quantiles of a higher level would lie beyond any practical number of resamples.
_MAX_LEVEL = 0.999


def across_trials(
    trials: Trials | ArrayLike,
    measure: str = "vinje_gallant",
    over: str = "stimuli",
    *,
    level: float = 0.9,
    n_resamples: int = 200,
    negative: Negative = "keep",
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Return a measure of the trial means, corrected for their noise, with a bootstrap interval.

    The correction takes each mean's squared standard error out of the squares. So it needs two
    trials of every recorded stimulus, and it can land beyond the flat end of the scale, where it is
    left so that averages stay unbiased. It exists for `treves_rolls`, `vinje_gallant`, `hoyer` and
    `coefficient_of_variation`; for other measures, the interval is around the plain value.

    Parameters
    ----------
    trials : array-like of shape (trials, stimuli, units), or the result of `trial_array`
        The responses, with NaN where there were fewer trials.
    measure : str, default="vinje_gallant"
        The name of a column of `table`.
    over : {"stimuli", "units"}, default="stimuli"
        "stimuli" gives each unit's lifetime sparseness, and "units" each stimulus's population one.
    level : float, default=0.9
        The confidence level of the interval.
    n_resamples : int, default=200
        The number of bootstrap resamples.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    estimates : DataFrame of shape (units, 4) or (stimuli, 4)
        The columns are the `plain` and `corrected` values, and the interval's `low` and `high`.

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import measures
    >>> counts = np.random.default_rng(0).poisson(2.0, (5, 30, 200))  # no unit is selective
    >>> found = measures.across_trials(counts, n_resamples=20)
    >>> found[["plain", "corrected"]].mean().abs().round(2).tolist()
    [0.09, 0.0]
    """
    require_choice(over, "over", ("stimuli", "units"))
    require_choice(measure, "measure", (*CLOSED_FORMS, "gini"))
    require_number(level, "level", 0, _MAX_LEVEL)
    require_number(n_resamples, "n_resamples", 2, kind=Integral)
    labels = getattr(trials, "units" if over == "stimuli" else "stimuli", None)
    responses = np.asarray(unmasked(getattr(trials, "responses", trials)), float)
    if responses.ndim != 3:
        raise ValueError(f"trials must have shape (trials, stimuli, units); got {responses.shape}")

    # From here the shape is (trials, vectors, length). Sorting puts the recorded trials first.
    responses = Vectors(responses, 0, negative).apply_negative_rule(responses)
    responses = np.sort(responses.swapaxes(1, 2) if over == "stimuli" else responses, axis=0)
    n_trials = trial_counts(responses)
    random = as_random_state(random_state)

    with np.errstate(invalid="ignore", divide="ignore"):
        if measure in FROM_TREVES_ROLLS:
            require_rates(measure, (np.nansum(responses, axis=0) < 0).sum())
        plain, corrected = _plain_and_corrected(responses, n_trials, measure)

        errors = _bootstrap_errors(responses, n_trials, measure, plain, n_resamples, random)
        quantiles = [0.5 + level / 2, 0.5 - level / 2]
        upper_error, lower_error = pd.DataFrame(errors).quantile(quantiles).to_numpy()

        if measure in FROM_TREVES_ROLLS:
            lengths = np.count_nonzero(n_trials, axis=1)
            ratios = plain, corrected, corrected - upper_error, corrected - lower_error
            plain, corrected, low, high = (
                FROM_TREVES_ROLLS[measure](ratio, lengths) for ratio in ratios
            )
            if measure != "treves_rolls":  # the others fall as the ratio rises
                low, high = high, low
        else:
            half_width = (upper_error - lower_error) / 2
            low, high = plain - half_width, plain + half_width
            corrected = np.full_like(plain, np.nan)
    return pd.DataFrame({"plain": plain, "corrected": corrected, "low": low, "high": high}, labels)


def _bootstrap_errors(
    responses: np.ndarray,
    n_trials: np.ndarray,
    measure: str,
    plain: np.ndarray,
    n_resamples: int,
    random: np.random.RandomState,
) -> np.ndarray:
    """Return the errors of the corrected estimates in resamples, with shape (resamples, vectors).

    Resamples are drawn from the recorded trials, so their true value is `plain`.
    """
    estimates = []
    for _ in range(n_resamples):
        drawn_trials = (random.random(responses.shape) * n_trials).astype(int)
        resample = np.take_along_axis(responses, drawn_trials, 0)
        resample = np.where(np.isnan(responses), np.nan, resample)
        _, corrected = _plain_and_corrected(resample, n_trials, measure)
        estimates.append(corrected)

    # Resamples of n trials have only (n - 1) / n of the true variance.
    mean_trials = n_trials.sum(axis=1) / np.count_nonzero(n_trials, axis=1)
    return (np.array(estimates) - plain) * np.sqrt(mean_trials / (mean_trials - 1))


def _plain_and_corrected(
    responses: np.ndarray, n_trials: np.ndarray, measure: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the plain and the corrected Treves-Rolls ratios, each with shape (vectors,).

    A measure that does not follow from that ratio has no correction, and is itself returned twice.
    """
    means = trial_means(responses, n_trials)
    if measure not in FROM_TREVES_ROLLS:
        plain = table(means, gini=measure == "gini")[measure].to_numpy()
        return plain, plain

    variances = np.nansum((responses - means) ** 2, axis=0) / (n_trials - 1)
    noise_power = np.where(n_trials, variances / n_trials, 0).sum(axis=1)

    lengths = np.count_nonzero(n_trials, axis=1)
    squared_sum = np.nansum(means, axis=1) ** 2
    sum_of_squares = np.nansum(means**2, axis=1)
    signal_power = np.where(sum_of_squares > noise_power, sum_of_squares - noise_power, np.nan)
    plain = squared_sum / (lengths * sum_of_squares)
    corrected = (squared_sum - noise_power) / (lengths * signal_power)
    return plain, corrected
