"""A table of neural responses, wide or long, as stimuli by units."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from pauca.cli.columns import named

if TYPE_CHECKING:
    import pandas as pd

_UNIT = re.compile(
    r"(unit|neuron|cell|cluster|roi|channel|receptor|voxel)s?([._ ]?(id|name|no))?", re.I
)
_STIMULUS = re.compile(r"(stimulus|stim|condition|odou?r|image|object)([._ ]?(id|name|no))?", re.I)
_RESPONSE = re.compile(r"response|count|rate|spike|activity|value|dff", re.I)
_BASELINE = re.compile(r"baseline|spontaneous", re.I)
_TRIAL = re.compile(r"(trial|repeat|rep|repetition)([._ ]?(id|no|number))?", re.I)


class Recording(NamedTuple):
    means: pd.DataFrame  # stimuli by units
    trials: Any  # None unless a stimulus was repeated
    conventions: list[str]


def is_long(frame: pd.DataFrame) -> bool:
    return any(_UNIT.fullmatch(name) and frame[name].dropna().duplicated().any() for name in frame)


def from_long(
    frame: pd.DataFrame, unit: str | None, stimulus: str | None, response: str | None
) -> Recording:
    """A column that is not named is found by its heading, or for stimuli, by holding labels."""
    units = named(frame, [unit]) if unit else _one(list(filter(_UNIT.fullmatch, frame)), "unit")
    rest = [name for name in frame if name not in units and not _TRIAL.fullmatch(name)]
    numbers = [
        name
        for name in rest
        if name in frame.select_dtypes("number") and not _BASELINE.search(name)
    ]
    responses = named(frame, [response]) if response else list(filter(_RESPONSE.search, numbers))
    (response,) = _one(responses, "response")
    if stimulus:
        stimuli = named(frame, [stimulus])
    else:  # a label that is fixed for each unit, such as its area, describes the unit
        varying = frame.groupby(units)[rest].nunique().max() > 1
        labels = [
            name for name in rest if varying[name] and name not in frame.select_dtypes("number")
        ]
        stimuli = [name for name in rest if _STIMULUS.fullmatch(name) or name in labels] or _one(
            [], "stimulus"
        )
    lines = [
        f"Units are named by {', '.join(units)}, and stimuli by {' x '.join(stimuli)}; "
        f"the response is {response}"
    ]
    if unused := [name for name in frame if name not in (*units, *stimuli, response)]:
        lines.append(f"Not used: {', '.join(unused)}")
    return _averaged(frame, units, stimuli, response, lines)


def from_wide(
    frame: pd.DataFrame, stimulus: str | None, add_baseline: bool, transpose: bool
) -> Recording:
    """Rows with the same `stimulus` are trials. A row named as the baseline is no stimulus."""
    from pauca.cli.tables import labels_rows

    keys = named(frame, [stimulus]) if stimulus else list(filter(_STIMULUS.fullmatch, frame))[:1]
    numbers = frame.select_dtypes("number")
    units = [
        n
        for n in numbers
        if n not in keys and not _TRIAL.fullmatch(n) and not labels_rows(n, frame[n])
    ]
    if not units:
        raise ValueError("it has no columns of responses")
    names = keys or [name for name in frame if name not in numbers][:1]
    responses = (
        frame.set_index(names)[units] if names else frame[units].set_axis(range(1, len(frame) + 1))
    )
    responses = responses.T if transpose else responses
    lines = [
        "Rows are units and columns are stimuli"
        if transpose
        else "Rows are stimuli and columns are units"
    ]
    if unused := [name for name in frame if name not in units + names]:
        lines.append(f"Not used: {', '.join(unused)}")
    baselines = [bool(_BASELINE.search(str(label))) for label in responses.index]
    if add_baseline and sum(baselines) != 1:
        raise ValueError(
            "--add-baseline needs one stimulus whose name has 'baseline' or 'spontaneous'"
        )
    if sum(baselines) == 1:
        rates, responses = responses[baselines].iloc[0], responses[[not each for each in baselines]]
        responses = responses + rates if add_baseline else responses
        fate = (
            "was added to the responses"
            if add_baseline
            else "was left out; --add-baseline adds it to them"
        )
        lines.append(f"{rates.name!r} is no stimulus, and {fate}")
    if transpose or not responses.index.has_duplicates:
        return Recording(responses, None, lines)
    if not keys:
        raise ValueError(
            f"column {names[0]!r} repeats its labels. If those rows are trials, say --stimulus "
            f"{names[0]}; if each is a stimulus of its own, --ignore {names[0]}"
        )
    long = responses.melt(
        var_name="unit ", value_name="response ", ignore_index=False
    ).reset_index()
    return _averaged(long, ["unit "], keys, "response ", lines)


def _averaged(
    frame: pd.DataFrame, units: list[str], stimuli: list[str], response: str, lines: list[str]
) -> Recording:
    import numpy as np
    import pandas as pd

    from pauca.measures import trial_array

    whole = [
        name
        for name in frame[units + stimuli].select_dtypes("float")
        if (frame[name] % 1 == 0).all()
    ]
    trials = trial_array(frame.astype(dict.fromkeys(whole, int)), units, stimuli, response)
    counts = np.count_nonzero(~np.isnan(trials.responses), axis=0)
    means = np.nansum(trials.responses, axis=0) / np.where(counts, counts, np.nan)
    if counts.max() > 1:
        lines.append(
            f"Each response is the mean of {counts[counts > 0].min()} to {counts.max()} trials"
        )
    return Recording(
        pd.DataFrame(means, trials.stimuli, trials.units),
        trials if counts.max() > 1 else None,
        lines,
    )


def _one(names: list[str], role: str) -> list[str]:
    if len(names) != 1:
        found = f"it could be {' or '.join(names)}" if names else "none has a telling name"
        raise ValueError(f"say which column is the {role} with --{role}; {found}")
    return names
