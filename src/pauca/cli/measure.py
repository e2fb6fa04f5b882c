"""`pauca measure`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pauca.cli.columns import Ignored
from pauca.cli.tables import read_file, reads_tables
from pauca.cli.terminal import (
    about,
    check_report,
    counted,
    say,
    say_table,
    write_page,
)
from pauca.files.outputs import check_outputs
from pauca.files.tables.dialect import Dialect, named
from pauca.reports.recordings import Recording, from_long, from_wide, is_long
from pauca.saving.atomic import replacing_all

if TYPE_CHECKING:
    import pandas as pd

_Negative = StrEnum("_Negative", "keep clip absolute shift")
_RULES = {
    "keep": "kept. Measures of rates leave out what holds one; choose a rule with --negative",
    "clip": "taken as zero",
    "absolute": "taken by their size",
    "shift": "removed by shifting all responses until the least is zero",
}
_FORMULAS = {
    "activity_ratio": "activity ratio: the share of responses whose size is above {:g}",
    "kurtosis": "kurtosis: the excess over a Gaussian's",
    "coefficient_of_variation": "coefficient of variation: sd / mean, with n and not n - 1",
    "treves_rolls": "Treves-Rolls: T = mean(r)^2 / mean(r^2), which is 1 when flat",
    "vinje_gallant": "Vinje-Gallant: (1 - T) / (1 - 1/n), which is 0 when flat",
    "hoyer": "Hoyer: (sqrt(n) - L1 / L2) / (sqrt(n) - 1)",
    "gini": "Gini: the inequality of the responses' sizes",
}


@reads_tables
def measure(
    table_file: Annotated[
        Path, Argument(metavar="TABLE", help="Wide, with a column for each unit, or long.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write each unit's measures here.")
    ] = None,
    report: Annotated[Path | None, Option(help="Also write an HTML report here.")] = None,
    unit: Annotated[
        str | None, Option(metavar="NAMES", help="What names a unit, in a long table.")
    ] = None,
    stimulus: Annotated[str | None, Option(metavar="NAMES", help="What names a stimulus.")] = None,
    response: Annotated[
        str | None, Option(metavar="NAME", help="The responses, in a long table.")
    ] = None,
    negative: Annotated[
        _Negative, Option(help="What to do with negative responses.")
    ] = _Negative.keep,
    threshold: Annotated[float, Option(min=0, help="Above which a response is active.")] = 0.0,
    add_baseline: Annotated[
        bool, Option("--add-baseline", help="Add a wide table's baseline row back.")
    ] = False,
    transpose: Annotated[
        bool, Option("--transpose", help="A wide table has a row for each unit.")
    ] = False,
    ignored: Ignored = None,
    *,
    dialect: Dialect,
) -> None:
    """Measure how sparse neural responses are, and say by which conventions.

    \b
    Example:
      pauca measure rates.csv --negative clip --report rates.html
      pauca measure counts.csv --unit neuron --stimulus object,position --response count
    """
    from pauca import measures
    from pauca.files.tables.labels import Spellings
    from pauca.files.tables.writing import require_format, write_table

    check_report(report)
    if output:
        require_format(output)
    check_outputs(filter(None, (output, report)), [table_file])
    table = read_file(table_file, dialect)
    with about(table_file):
        frame = table.frame.drop(columns=named(table.frame, ignored or []))
        table.require_clear(frame, ". Or --ignore it")
        frame = (spellings := Spellings(frame)).unified(frame)
        long = unit or response or is_long(frame)
        if long and (add_baseline or transpose):
            raise ValueError("it has one response a row, so drop --add-baseline and --transpose")
        recording = (
            from_long(frame, unit, stimulus, response)
            if long
            else from_wide(frame, stimulus, add_baseline, transpose)
        )
        options: dict[str, Any] = {"threshold": threshold, "negative": negative.value}
        by_stimulus, by_unit = (measures.table(recording.means, axis, **options) for axis in (1, 0))
        findings, corrected = _trial_noise(recording)
    conventions = _conventions(recording, negative.value, threshold) + spellings.notes
    rows = _summary(by_stimulus, by_unit)
    for line in conventions:
        say(line)
    say("")
    say_table(*rows)
    for line in findings:
        say(line)
    outputs = list(filter(None, (output, report)))
    with replacing_all(outputs) as drafts:
        if output:
            names = [name or "unit" for name in by_unit.index.names]
            write_table(drafts[0], by_unit.assign(**corrected).rename_axis(names))
        if report:
            from pauca.plot.neural import sparseness
            from pauca.reports.page import render

            has_negatives = negative == "keep" and (recording.means < 0).any(axis=None)
            shown = "hoyer" if has_negatives else "vinje_gallant"
            means = recording.means.to_numpy(float)
            figure = sparseness(means, by_stimulus[shown], by_unit[shown], _name(shown))
            values = {"rows": rows, "findings": findings, "conventions": conventions}
            page = render("measures.html", source=table_file.name, figure=figure, **values)
            write_page(drafts[-1], page)
    for path in outputs:
        say(f"Wrote {path}")


def _conventions(recording: Recording, negative: str, threshold: float) -> list[str]:
    (n_stimuli, n_units), means = recording.means.shape, recording.means
    lines = [
        f"{counted(n_units, 'unit')} and {counted(n_stimuli, 'stimulus', 'stimuli')}",
        *recording.conventions,
    ]
    if gaps := int(means.isna().sum().sum()):
        lines.append(
            f"{counted(gaps, 'pair')} of unit and stimulus were not recorded, and do not count"
        )
    if below := int((means < 0).sum().sum()):
        lines.append(f"Negative responses ({below:,}) are {_RULES[negative]}")
    return lines + [formula.format(threshold) for formula in _FORMULAS.values()]


def _summary(by_stimulus: pd.DataFrame, by_unit: pd.DataFrame) -> list[list[str]]:
    rows = [
        [
            "measure",
            "population: mean",
            "median",
            "left out",
            "lifetime: mean",
            "median",
            "left out",
        ]
    ]
    for name in by_unit:
        rows.append([_name(name)])
        for values in by_stimulus[name], by_unit[name]:
            known = values.dropna()
            figures = (
                [f"{known.mean():.3f}", f"{known.median():.3f}"]
                if len(known)
                else ["undefined", ""]
            )
            rows[-1] += [*figures, f"{len(values) - len(known):,}"]
    return rows


def _trial_noise(recording: Recording) -> tuple[list[str], dict[str, Any]]:
    """What to say of it, and further columns for each unit."""
    from pauca.measures import across_trials

    if recording.trials is None:
        return [], {}
    if (recording.means < 0).any(axis=None):
        return ["Trial noise is not corrected for, as some means are negative"], {}
    lines, columns = [], {}
    for over, title in ("units", "population"), ("stimuli", "lifetime"):
        found = across_trials(
            recording.trials, over=over, n_resamples=200 if over == "stimuli" else 2
        )
        known = found["corrected"].dropna()
        figures = (
            f"mean {known.mean():.3f}, median {known.median():.3f}" if len(known) else "undefined"
        )
        lines.append(
            f"Vinje-Gallant without trial noise, {title}: {figures}; "
            f"{len(found) - len(known)} left out"
        )
        columns = {f"vinje_gallant_{name}": found[name] for name in ("corrected", "low", "high")}
    return lines, columns


def _name(measure: str) -> str:
    return _FORMULAS[measure].split(":")[0]
