"""`pauca factors`."""

from __future__ import annotations

from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pauca._core.errors import naming
from pauca._core.text import counted
from pauca.cli.options import Chosen, Ignored, Jobs, Scheduler, Seed, Types
from pauca.cli.tables import declare_columns, read_file, reads_tables
from pauca.cli.terminal import note, say, say_table, write_page
from pauca.files.outputs import check_outputs, replacing_results
from pauca.files.tables.dialect import Dialect

if TYPE_CHECKING:
    from pauca.reports.factor_study import Study

_Rotation = StrEnum("_Rotation", "promax oblimin varimax none")
FILES = ("scores.csv", "loadings.csv", "model.npz", "report.html")


@reads_tables
def factors(
    table_file: Annotated[
        Path,
        Argument(
            metavar="TABLE",
            help="A table in any usual format, an .npy file, or a folder of shards.",
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to write in.")
    ],
    n_factors: Annotated[
        int | None,
        Option(
            "--factors", min=1, max=100, metavar="N", help="How many.  [default: by the evidence]"
        ),
    ] = None,
    rotation: Annotated[
        _Rotation, Option(help="The first two let factors correlate.")
    ] = _Rotation.promax,
    linear: Annotated[
        bool, Option("--linear", help="Save time, and try no nonlinear model.")
    ] = False,
    types: Types = None,
    chosen: Chosen = None,
    ignored: Ignored = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    *,
    dialect: Dialect,
) -> None:
    """Find the few factors behind a table, and report on them.

    Writes report.html, scores.csv, loadings.csv and model.npz; for shards, scores.parquet.

    \b
    Example:
      pauca factors survey.csv -o results
      pauca factors survey.csv -o results --columns q1:q25 --factors 5
    """
    from pauca._core.progress import progress
    from pauca.files.tables.declaring import ColumnChoices
    from pauca.files.tables.shards import frame_reader, open_shards, representative_rows
    from pauca.files.tables.writing import write_table
    from pauca.reports.factor_study import MOST_COLUMNS, scores_of, study
    from pauca.streams.applying import check_output, stream

    if output.is_file():
        raise ValueError(f"{output} is a file; -o needs a folder")
    dialect = replace(dialect, most_columns=MOST_COLUMNS)
    shards = open_shards([table_file], dialect, scheduler, note)
    with naming(table_file):
        if shards:
            shards = shards.map_blocks(frame_reader(shards, dialect, note))
            table = representative_rows(shards, dialect, scheduler, note)
        else:
            table = read_file(table_file, dialect)
        spellings, declared = declare_columns(table, ColumnChoices(types, chosen, ignored))

    scores, loadings, model, report = (output / name for name in FILES)
    kinds_of_scores = scores, scores.with_suffix(".parquet")
    scores = kinds_of_scores[bool(shards)]
    outputs = [report, scores, loadings, model]
    inputs = shards.files if shards else [table_file]
    output.mkdir(parents=True, exist_ok=True)
    check_outputs(outputs, inputs)
    if shards:
        check_output(scores, shards)

    rows: Any = shards.map_blocks(spellings.unified) if shards else spellings.unified(table.frame)
    rotation_name = None if rotation == "none" else rotation.value
    with naming(table_file), progress("Fitting") as advance:
        found = study(
            rows, declared, n_factors, rotation_name, not linear, seed, jobs, advance, scheduler
        )
    spellings.spare(found.identifiers())  # two that differ only in case name different rows
    found.frame = found.frame if shards else spellings.unified(table.frame)
    _summarise(found)

    with replacing_results(outputs, kinds_of_scores, inputs, say) as (page, draft, *others):
        if shards:
            stream(partial(scores_of, found.model), rows, draft, scheduler=scheduler, verbose=True)
        else:
            write_table(draft, found.score_table())
        write_study(found, table_file.name, table.notes + spellings.notes, *others, page)
    say(f"Wrote {', '.join((scores.name, *FILES[1:]))} in {output}")
    say(f"Open {report.resolve().as_uri()}")


def write_study(found: Study, source: str, notes: list[str], *paths: Path) -> None:
    """Write the loadings, the model and the report, to three paths in that order."""
    from pauca.files.tables.writing import write_table
    from pauca.reports.factors import factor_report

    loadings, model, report = paths
    page = factor_report(found, source, notes)
    write_table(loadings, found.loading_table())
    found.model.save(model)
    write_page(report, page)


def _summarise(found: Study) -> None:
    say_table(*((kind, _listed(names)) for kind, names in found.by_type().items()))
    count, share = counted(len(found.factors), "factor"), found.shares.sum()
    say(f"Found {count}, with {share:.0%} of the variance:")
    lines = zip(found.factors, found.shares, found.markers(), found.minor(), strict=True)
    say_table(
        *(
            (name, f"{share:3.0%}", "minor" if minor else "", _listed(markers))
            for name, share, markers, minor in lines
        )
    )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
