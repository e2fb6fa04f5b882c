"""The options and the printing of `pauca measure`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Option

from pauca._core.errors import naming
from pauca.cli.options import Ignored
from pauca.cli.tables import read_file, reads_tables
from pauca.cli.terminal import check_report, say, say_table, write_page
from pauca.files.outputs import check_outputs
from pauca.files.tables.dialect import Dialect, named
from pauca.saving.atomic import replacing_all

_NegativeRule = StrEnum("_NegativeRule", "keep clip absolute shift")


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
        _NegativeRule, Option(help="What to do with negative responses.")
    ] = _NegativeRule.keep,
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
    from pauca.files.tables.labels import Spellings
    from pauca.files.tables.recordings import read_recording
    from pauca.files.tables.writing import require_format, write_table
    from pauca.measures.vectors import Negative
    from pauca.reports.measures import SparsenessReport

    check_report(report)
    if output:
        require_format(output)
    outputs = [path for path in (output, report) if path]
    check_outputs(outputs, [table_file])

    table = read_file(table_file, dialect)
    with naming(table_file):
        frame = table.frame.drop(columns=named(table.frame, ignored or []))
        table.require_clear(frame, ". Or --ignore it")
        spellings = Spellings(frame)
        recording = read_recording(
            spellings.unified(frame),
            unit=unit,
            stimulus=stimulus,
            response=response,
            add_baseline=add_baseline,
            transpose=transpose,
        )
        rule = cast(Negative, negative.value)
        results = SparsenessReport(recording, rule, threshold, spellings.notes)

    for line in results.conventions:
        say(line)
    say("")
    say_table(*results.summary)
    for line in results.findings:
        say(line)

    with replacing_all(outputs) as drafts:
        if output:
            write_table(drafts[0], results.unit_table())
        if report:
            write_page(drafts[-1], results.page(table_file.name))
    for path in outputs:
        say(f"Wrote {path}")
