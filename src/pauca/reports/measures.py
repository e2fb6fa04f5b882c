"""What `pauca measure` says of a recording's sparseness, in the terminal and on its page."""

from collections.abc import Sequence

import pandas as pd

from pauca import measures
from pauca._core.text import counted
from pauca.files.tables.recordings import Recording
from pauca.measures.vectors import Negative

# What each rule does with negative responses.
_NEGATIVE_RULES = {
    "keep": "kept. Measures of rates leave out what holds one; choose a rule with --negative",
    "clip": "taken as zero",
    "absolute": "taken by their size",
    "shift": "removed by shifting all responses until the least is zero",
}

# Each measure's title and definition.
_DEFINITIONS = {
    "activity_ratio": (
        "activity ratio",
        "the share of responses whose size is above {threshold:g}",
    ),
    "kurtosis": ("kurtosis", "the excess over a Gaussian's"),
    "coefficient_of_variation": ("coefficient of variation", "sd / mean, with n and not n - 1"),
    "treves_rolls": ("Treves-Rolls", "T = mean(r)^2 / mean(r^2), which is 1 when flat"),
    "vinje_gallant": ("Vinje-Gallant", "(1 - T) / (1 - 1/n), which is 0 when flat"),
    "hoyer": ("Hoyer", "(sqrt(n) - L1 / L2) / (sqrt(n) - 1)"),
    "gini": ("Gini", "the inequality of the responses' sizes"),
}

# No interval is shown for population sparseness, so it gets the fewest resamples allowed.
_FEWEST_RESAMPLES = 2


class SparsenessReport:
    """The measures of one recording, with the sentences and tables that present them.

    Attributes
    ----------
    conventions : list of str
        How the table was read, how each measure is defined, and then the given `notes`.
    summary : list of list of str
        A row of headings, and a row of population and lifetime figures for each measure.
    findings : list of str
        The sparseness without trial noise, if there were repeated trials.
    """

    def __init__(
        self, recording: Recording, negative: Negative, threshold: float, notes: Sequence[str] = ()
    ) -> None:
        self._means = recording.means
        self._negative = negative
        self._population = measures.table(self._means, 1, threshold=threshold, negative=negative)
        self._lifetime = measures.table(self._means, 0, threshold=threshold, negative=negative)

        self.conventions = [*_conventions(recording, negative, threshold), *notes]
        self.summary = _summary(self._population, self._lifetime)
        self.findings, self._corrected_columns = _trial_noise(recording)

    def unit_table(self) -> pd.DataFrame:
        """Return each unit's lifetime measures, and any that are corrected for trial noise."""
        index_names = [name or "unit" for name in self._lifetime.index.names]
        return self._lifetime.assign(**self._corrected_columns).rename_axis(index_names)

    def page(self, source: str) -> str:
        """Return the HTML page. `source` says where the recording came from."""
        # Matplotlib is slow to import, and only the page needs it.
        from pauca.plot.neural import sparseness
        from pauca.reports.page import render

        # Vinje-Gallant is undefined for negative responses, and Hoyer's measure has the same scale.
        has_negatives = self._negative == "keep" and (self._means < 0).any(axis=None)
        shown = "hoyer" if has_negatives else "vinje_gallant"
        responses = self._means.to_numpy(float)
        figure = sparseness(
            responses, self._population[shown], self._lifetime[shown], _title(shown)
        )
        return render(
            "measures.html",
            source=source,
            figure=figure,
            summary=self.summary,
            findings=self.findings,
            conventions=self.conventions,
        )


def _conventions(recording: Recording, negative: Negative, threshold: float) -> list[str]:
    """Return the sentences on what was measured, and by which formulas."""
    n_stimuli, n_units = recording.means.shape
    lines = [
        f"{counted(n_units, 'unit', 'units')} and {counted(n_stimuli, 'stimulus', 'stimuli')}",
        *recording.conventions,
    ]

    n_missing = int(recording.means.isna().sum().sum())
    if n_missing:
        pairs = counted(n_missing, "pair", "pairs")
        lines.append(f"{pairs} of unit and stimulus were not recorded, and do not count")

    n_negative = int((recording.means < 0).sum().sum())
    if n_negative:
        lines.append(f"Negative responses ({n_negative:,}) are {_NEGATIVE_RULES[negative]}")

    for title, definition in _DEFINITIONS.values():
        lines.append(f"{title}: {definition.format(threshold=threshold)}")
    return lines


def _summary(population: pd.DataFrame, lifetime: pd.DataFrame) -> list[list[str]]:
    """Return the rows of the table that summarises each measure, with the headings first."""
    headings = ["measure"]
    for kind in "population", "lifetime":
        headings += [f"{kind}: mean", "median", "left out"]
    rows = [
        [_title(name), *_summary_cells(population[name]), *_summary_cells(lifetime[name])]
        for name in lifetime
    ]
    return [headings, *rows]


def _summary_cells(values: pd.Series) -> list[str]:
    """Return the mean and median of the defined values, and the number that are undefined."""
    defined = values.dropna()
    n_undefined = f"{len(values) - len(defined):,}"
    if defined.empty:
        return ["undefined", "", n_undefined]
    return [f"{defined.mean():.3f}", f"{defined.median():.3f}", n_undefined]


def _trial_noise(recording: Recording) -> tuple[list[str], dict[str, pd.Series]]:
    """Return sentences on the sparseness without trial noise, and further columns for each unit."""
    if recording.trials is None:
        return [], {}
    if (recording.means < 0).any(axis=None):
        return ["Trial noise is not corrected for, as some means are negative"], {}

    trials = recording.trials
    population = measures.across_trials(trials, over="units", n_resamples=_FEWEST_RESAMPLES)
    lifetime = measures.across_trials(trials, over="stimuli")
    lines = [
        _corrected_finding("population", population["corrected"]),
        _corrected_finding("lifetime", lifetime["corrected"]),
    ]
    return lines, {f"vinje_gallant_{name}": lifetime[name] for name in ("corrected", "low", "high")}


def _corrected_finding(kind: str, values: pd.Series) -> str:
    """Return the sentence on corrected values of population or lifetime sparseness."""
    defined = values.dropna()
    if defined.empty:
        figures = "undefined"
    else:
        figures = f"mean {defined.mean():.3f}, median {defined.median():.3f}"
    n_undefined = len(values) - len(defined)
    return f"Vinje-Gallant without trial noise, {kind}: {figures}; {n_undefined} left out"


def _title(measure: str) -> str:
    """Return the name by which the report calls a column of `measures.table`."""
    title, _ = _DEFINITIONS[measure]
    return title
