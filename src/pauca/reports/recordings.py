"""A table of neural responses, wide or long, as stimuli by units."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from pauca.files.tables.dialect import named

if TYPE_CHECKING:
    import pandas as pd

_UNIT = re.compile(
    r"(unit|neuron|cell|cluster|roi|channel|receptor|voxel)s?([._ ]?(id|name|no))?", re.I
)
_STIMULUS = re.compile(r"(stimulus|stim|condition|odou?r|image)([._ ]?(id|name|no))?", re.I)
_FEATURE = re.compile(
    r"(object|position|orientation|direction|angle|contrast|frequency|intensity|concentration)"
    r"([._ ].*)?",
    re.I,
)
_NO_RESPONSE = re.compile(r"(depth|time|mean|average|total|sum|layer)([._ ].*)?", re.I)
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
    stimuli = (
        named(frame, [stimulus])
        if stimulus
        else _stimuli(frame, units, [n for n in rest if n != response])
    )
    trials = list(filter(_TRIAL.fullmatch, frame))
    if trials and frame.duplicated(units + stimuli + trials).any():
        others = [name for name in rest if name not in (*stimuli, response)]
        raise ValueError(
            f"a {trials[0]} of one {', '.join(units + stimuli)} comes more than once. Add what "
            f"tells them apart ({', '.join(others) or 'no column does'}) to --unit or --stimulus, "
            f"or --ignore {trials[0]}"
        )
    lines = [
        f"Units are named by {', '.join(units)}, and stimuli by {' x '.join(stimuli)}; "
        f"the response is {response}"
    ]
    if unused := [name for name in frame if name not in (*units, *stimuli, response)]:
        lines.append(f"Not used: {', '.join(unused)}")
    baselines = frame[stimuli[0]].astype(str).str.contains(_BASELINE)
    if baselines.any() and not baselines.all():
        lines.append(f"{frame[stimuli[0]][baselines].iloc[0]!r} is no stimulus, and was left out")
        frame = frame[~baselines]
    return _averaged(frame, units, stimuli, response, lines)


def _stimuli(frame: pd.DataFrame, units: list[str], rest: list[str]) -> list[str]:
    """A label that is fixed for each unit, such as its area, describes the unit."""
    varying = frame.groupby(units)[rest].nunique().max() > 1
    labels = [name for name in rest if varying[name] and name not in frame.select_dtypes("number")]
    features = [name for name in rest if varying[name] and _FEATURE.fullmatch(name)]
    if whole := list(filter(_STIMULUS.fullmatch, rest)):
        if len(others := set(labels) - {*whole, *features}) and not any(
            map(_TRIAL.fullmatch, frame)
        ):
            raise ValueError(f"add {min(others)!r} to --stimulus or to --unit, or --ignore it")
        return whole + features
    return [name for name in rest if name in features + labels] or _one([], "stimulus")


def _alike(names: list[str]) -> list[str]:
    """Beside n1, n2 and so on, a column with no number in its name holds something else."""
    numbered = [name for name in names if re.search(r"\d", name)]
    return numbered if len(numbered) > max(2, 0.6 * len(names)) else names


def from_wide(
    frame: pd.DataFrame, stimulus: str | None, add_baseline: bool, transpose: bool
) -> Recording:
    """Rows with the same `stimulus` are trials. A row named as the baseline is no stimulus."""
    from pauca.tables.codes import numbers_rows

    numbers, first = frame.select_dtypes("number"), frame.columns[0]
    by_unit = bool(_UNIT.fullmatch(first)) and (
        first not in numbers or numbers_rows("row", frame[first])
    )
    transpose, described = transpose or by_unit, (_STIMULUS, _FEATURE)
    keys = [name for name in frame if any(each.fullmatch(name) for each in described)]
    keys = named(frame, [stimulus]) if stimulus else [first] * by_unit if transpose else keys
    others = (*described, _TRIAL, _NO_RESPONSE)
    units = [
        n
        for n in numbers
        if n not in keys
        and not any(each.fullmatch(n) for each in others)
        and not numbers_rows(n, frame[n])
    ]
    if not units:
        raise ValueError("it has no columns of responses")
    units, names = _alike(units), keys or [name for name in frame if name not in numbers][:1]
    responses = (
        frame.set_index(names)[units] if names else frame[units].set_axis(range(1, len(frame) + 1))
    )
    responses = responses.T if transpose else responses
    lines = [
        "Rows are units and columns are stimuli"
        if transpose
        else "Rows are stimuli and columns are units"
    ]
    lines[0] += f": {', '.join(units if len(units) < 9 else [*units[:4], '...', *units[-3:]])}"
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
        ends = counts[counts > 0].min(), counts.max()
        lines.append(
            f"Each response is the mean of {' to '.join(map(str, dict.fromkeys(ends)))} trials"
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
