"""Read a table of neural responses, wide or long, as mean responses of stimuli by units.

A long table has one response in each row. A wide one has a column for each unit, or for each
stimulus. The role of a column that the user does not name is guessed from its heading.
"""

import re
from typing import NamedTuple

import pandas as pd

from pauca.files.tables.dialect import named
from pauca.measures.trials import Trials, trial_array, trial_counts, trial_means
from pauca.tables.codes import numbers_rows

# These must match a whole heading.
_UNIT = re.compile(
    r"(unit|neuron|cell|cluster|roi|channel|receptor|voxel)s?([._ ]?(id|name|no))?", re.I
)
_STIMULUS = re.compile(r"(stimulus|stim|condition|odou?r|image)([._ ]?(id|name|no))?", re.I)
_STIMULUS_FEATURE = re.compile(
    r"(object|position|orientation|direction|angle|contrast|frequency|intensity|concentration)"
    r"([._ ].*)?",
    re.I,
)
_TRIAL = re.compile(r"(trial|repeat|rep|repetition)([._ ]?(id|no|number))?", re.I)
_NOT_A_RESPONSE = re.compile(r"(depth|time|mean|average|total|sum|layer)([._ ].*)?", re.I)

# These may match any part of a heading or label.
_RESPONSE = re.compile(r"response|count|rate|spike|activity|value|dff", re.I)
_BASELINE = re.compile(r"baseline|spontaneous", re.I)

# Headings such as n1, n2 and n3 are a series if they are more than this fraction of all: a clear
# majority, which leaves room for a few other columns.
_SERIES_FRACTION = 0.6
# Fewer numbered headings than this could be a coincidence.
_MIN_SERIES_LENGTH = 3
# A longer list of columns is shown by its two ends, so that it fits on a line.
_MAX_LISTED_COLUMNS = 8


class Recording(NamedTuple):
    """The responses that a table holds, and how it was read."""

    means: pd.DataFrame  # stimuli by units
    trials: Trials | None  # None unless a stimulus was repeated
    conventions: list[str]  # sentences for the user


def read_recording(
    frame: pd.DataFrame,
    *,
    unit: str | None,
    stimulus: str | None,
    response: str | None,
    add_baseline: bool,
    transpose: bool,
) -> Recording:
    """Return the recording in a long or wide table. The options are those of `pauca measure`."""
    if not (unit or response or _has_repeated_units(frame)):
        return _from_wide(frame, stimulus, add_baseline, transpose)
    if add_baseline or transpose:
        raise ValueError("it has one response a row, so drop --add-baseline and --transpose")
    return _from_long(frame, unit, stimulus, response)


def _has_repeated_units(frame: pd.DataFrame) -> bool:
    """Return whether a column names the same unit in several rows, as a long table's does."""
    return any(_UNIT.fullmatch(name) and frame[name].dropna().duplicated().any() for name in frame)


def _from_long(
    frame: pd.DataFrame, unit: str | None, stimulus: str | None, response: str | None
) -> Recording:
    """Return the recording in a table that has one response in each row."""
    if unit:
        unit_columns = named(frame, [unit])
    else:
        unit_columns = [_only_column(list(filter(_UNIT.fullmatch, frame)), "unit")]
    trial_columns = list(filter(_TRIAL.fullmatch, frame))
    remaining = [name for name in frame if name not in unit_columns + trial_columns]

    candidates = named(frame, [response]) if response else _guess_responses(frame, remaining)
    response = _only_column(candidates, "response")
    remaining = [name for name in remaining if name != response]

    if stimulus:
        stimulus_columns = named(frame, [stimulus])
    else:
        stimulus_columns = _guess_stimuli(frame, unit_columns, remaining)

    key_columns = unit_columns + stimulus_columns
    if trial_columns and frame.duplicated(key_columns + trial_columns).any():
        others = [name for name in remaining if name not in stimulus_columns]
        raise ValueError(
            f"a {trial_columns[0]} of one {', '.join(key_columns)} comes more than once. Add what "
            f"tells them apart ({', '.join(others) or 'no column does'}) to --unit or --stimulus, "
            f"or --ignore {trial_columns[0]}"
        )

    conventions = [
        f"Units are named by {', '.join(unit_columns)}, and stimuli by "
        f"{' x '.join(stimulus_columns)}; the response is {response}",
        *_note_on_unused(frame, [*key_columns, response]),
    ]
    labels = frame[stimulus_columns[0]]
    is_baseline = labels.astype(str).str.contains(_BASELINE)
    if is_baseline.any() and not is_baseline.all():
        conventions.append(f"{labels[is_baseline].iloc[0]!r} is no stimulus, and was left out")
        frame = frame[~is_baseline]
    return _average_trials(frame, unit_columns, stimulus_columns, response, conventions)


def _guess_responses(frame: pd.DataFrame, candidates: list[str]) -> list[str]:
    """Return the numeric candidates whose headings speak of a response, and not of a baseline."""
    numeric = frame.select_dtypes("number")
    return [
        name
        for name in candidates
        if name in numeric and _RESPONSE.search(name) and not _BASELINE.search(name)
    ]


def _guess_stimuli(
    frame: pd.DataFrame, unit_columns: list[str], candidates: list[str]
) -> list[str]:
    """Return the candidates that name a stimulus, by their headings or by their holding labels.

    A label that is fixed for each unit, such as its area, describes the unit instead.
    """
    varies = frame.groupby(unit_columns)[candidates].nunique().max() > 1
    numeric = frame.select_dtypes("number")
    labels = [name for name in candidates if varies[name] and name not in numeric]
    features = [name for name in candidates if varies[name] and _STIMULUS_FEATURE.fullmatch(name)]

    identifiers = list(filter(_STIMULUS.fullmatch, candidates))
    if identifiers:
        # Without trial numbers, nothing shows whether another label splits the stimuli further.
        unexplained = set(labels) - {*identifiers, *features}
        if unexplained and not any(map(_TRIAL.fullmatch, frame)):
            raise ValueError(f"add {min(unexplained)!r} to --stimulus or to --unit, or --ignore it")
        return identifiers + features

    columns = [name for name in candidates if name in features + labels]
    if not columns:
        raise _unclear_role(columns, "stimulus")
    return columns


def _from_wide(
    frame: pd.DataFrame, stimulus: str | None, add_baseline: bool, transpose: bool
) -> Recording:
    """Return the recording in a table with a column for each unit, or for each stimulus.

    Rows with the same stimulus are trials.
    """
    numeric = frame.select_dtypes("number")
    first = frame.columns[0]
    first_names_units = bool(_UNIT.fullmatch(first)) and (
        first not in numeric or numbers_rows("row", frame[first])
    )
    transpose = transpose or first_names_units

    # Key columns are known to name the rows. Failing those, the first column of text labels them.
    if stimulus:
        key_columns = named(frame, [stimulus])
    elif transpose:
        key_columns = [first] if first_names_units else []
    else:
        key_columns = [name for name in frame if _describes_stimulus(name)]
    label_columns = key_columns or [name for name in frame if name not in numeric][:1]
    response_columns = _wide_response_columns(numeric, key_columns)

    if label_columns:
        responses = frame.set_index(label_columns)[response_columns]
    else:
        responses = frame[response_columns].set_axis(range(1, len(frame) + 1))
    if transpose:
        responses = responses.T
        layout = "Rows are units and columns are stimuli"
    else:
        layout = "Rows are stimuli and columns are units"

    responses, baseline_notes = _without_baseline(responses, add_baseline)
    conventions = [
        f"{layout}: {_abridged(response_columns)}",
        *_note_on_unused(frame, response_columns + label_columns),
        *baseline_notes,
    ]
    if transpose or not responses.index.has_duplicates:
        return Recording(responses, None, conventions)

    if not key_columns:
        label = label_columns[0]
        raise ValueError(
            f"column {label!r} repeats its labels. If those rows are trials, say --stimulus "
            f"{label}; if each is a stimulus of its own, --ignore {label}"
        )
    # The trailing spaces keep these two names apart from the user's headings.
    long = responses.melt(var_name="unit ", value_name="response ", ignore_index=False)
    return _average_trials(long.reset_index(), ["unit "], key_columns, "response ", conventions)


def _describes_stimulus(heading: str) -> bool:
    """Return whether the heading is that of a stimulus, or of one of its features."""
    return bool(_STIMULUS.fullmatch(heading) or _STIMULUS_FEATURE.fullmatch(heading))


def _wide_response_columns(numeric: pd.DataFrame, key_columns: list[str]) -> list[str]:
    """Return those of a wide table's numeric columns that hold responses."""
    columns = [
        name
        for name in numeric
        if name not in key_columns
        and not _describes_stimulus(name)
        and not _TRIAL.fullmatch(name)
        and not _NOT_A_RESPONSE.fullmatch(name)
        and not numbers_rows(name, numeric[name])
    ]
    if not columns:
        raise ValueError("it has no columns of responses")

    # Beside n1, n2 and so on, a column with no number in its name holds something else.
    series = [name for name in columns if re.search(r"\d", name)]
    is_series = len(series) >= _MIN_SERIES_LENGTH and len(series) > _SERIES_FRACTION * len(columns)
    return series if is_series else columns


def _without_baseline(
    responses: pd.DataFrame, add_baseline: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Take out the one stimulus that is named as the baseline, if there is one, and say so."""
    is_baseline = [bool(_BASELINE.search(str(label))) for label in responses.index]
    if sum(is_baseline) != 1:
        if add_baseline:
            raise ValueError(
                "--add-baseline needs one stimulus whose name has 'baseline' or 'spontaneous'"
            )
        return responses, []

    baseline = responses[is_baseline].iloc[0]
    evoked = responses[[not flag for flag in is_baseline]]
    note = f"{baseline.name!r} is no stimulus, and was"
    if add_baseline:
        return evoked + baseline, [f"{note} added to the responses"]
    return evoked, [f"{note} left out; --add-baseline adds it to them"]


def _average_trials(
    frame: pd.DataFrame,
    unit_columns: list[str],
    stimulus_columns: list[str],
    response: str,
    conventions: list[str],
) -> Recording:
    """Return the recording of a long table's trial means, given the role of each column."""
    # Labels that are whole numbers should show as 3, not as 3.0.
    float_keys = frame[unit_columns + stimulus_columns].select_dtypes("float")
    integer_dtypes = {name: int for name in float_keys if (frame[name] % 1 == 0).all()}
    trials = trial_array(frame.astype(integer_dtypes), unit_columns, stimulus_columns, response)

    n_trials = trial_counts(trials.responses)
    means = pd.DataFrame(trial_means(trials.responses, n_trials), trials.stimuli, trials.units)
    fewest, most = n_trials[n_trials > 0].min(), n_trials.max()
    if most == 1:
        return Recording(means, None, conventions)
    count = f"{most}" if fewest == most else f"{fewest} to {most}"
    return Recording(means, trials, [*conventions, f"Each response is the mean of {count} trials"])


def _note_on_unused(frame: pd.DataFrame, used: list[str]) -> list[str]:
    """Return a sentence that lists the other columns, or none if all are used."""
    unused = [name for name in frame if name not in used]
    return [f"Not used: {', '.join(unused)}"] if unused else []


def _abridged(names: list[str]) -> str:
    """Return the names as one line, with the middle of a long list left out."""
    shown = names if len(names) <= _MAX_LISTED_COLUMNS else [*names[:4], "...", *names[-3:]]
    return ", ".join(shown)


def _only_column(candidates: list[str], role: str) -> str:
    """Return the one candidate for a role, or else raise an error that asks the user."""
    if len(candidates) != 1:
        raise _unclear_role(candidates, role)
    return candidates[0]


def _unclear_role(candidates: list[str], role: str) -> ValueError:
    """Return the error for a role that has no candidate, or several."""
    found = f"it could be {' or '.join(candidates)}" if candidates else "none has a telling name"
    return ValueError(f"say which column is the {role} with --{role}; {found}")
