"""`pauca factors`."""

from __future__ import annotations

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pauca.cli.columns import Chosen, Ignored, Types, prepared
from pauca.cli.shards import Scheduler, as_frame, open_shards, telling_rows
from pauca.cli.tables import Decimal, Header, Missing, Separator, Sheet, read_file
from pauca.cli.terminal import Jobs, Seed, about, check_outputs, counted, say, say_table, write_page

if TYPE_CHECKING:
    from pauca.factors.study import Study

_Rotation = StrEnum("_Rotation", "promax oblimin varimax none")
FILES = ("scores.csv", "loadings.csv", "model.npz", "report.html")


def factors(
    table_file: Annotated[
        Path,
        Argument(
            metavar="TABLE",
            help="A text table, workbook, parquet or .npy file, or folder of shards.",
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
    missing: Missing = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the few factors behind a table, and report on them.

    Writes report.html, scores.csv, loadings.csv and model.npz; for shards, scores.parquet.

    \b
    Example:
      pauca factors survey.csv -o results
      pauca factors survey.csv -o results --columns q1:q25 --factors 5
    """
    from pauca.factors.study import scores_of, study
    from pauca.files.writing import write_table
    from pauca.rows.progress import progress
    from pauca.streams.applying import check_output, stream

    if output.is_file():
        raise ValueError(f"{output} is a file; -o needs a folder")
    shards = open_shards([table_file], missing, scheduler)
    if not shards:
        table = read_file(table_file, separator, decimal, header, sheet, missing)
    had_model = (output / "model.npz").exists()
    output.mkdir(parents=True, exist_ok=True)
    scores, *others = (output / name for name in FILES)
    stale = scores.with_suffix(".parquet")
    scores, stale = (stale, scores) if shards else (scores, stale)
    check_outputs([scores, stale, *others], [table_file])
    if shards:
        check_output(scores, shards)
        table = telling_rows(shards, scheduler)
    with about(table_file):
        spellings, declared = prepared(table, types, chosen, ignored)
        rows: Any = (
            shards.through(as_frame).through(spellings.unified)
            if shards
            else spellings.unified(table.frame)
        )
        turn = None if rotation == "none" else rotation.value
        with progress("Fitting") as advance:
            found = study(
                rows,
                declared,
                n_factors,
                turn,
                not linear,
                seed,
                jobs,
                advance,
                scheduler,
            )
    spellings.spare(found.identifiers())  # two that differ only in case name different rows
    found.frame = found.frame if shards else spellings.unified(table.frame)
    _summarise(found)
    if shards:
        stream(partial(scores_of, found.model), rows, scores, scheduler=scheduler, verbose=True)
    else:
        write_table(scores, found.score_table())
    write_study(found, table_file.name, table.notes[1:] + spellings.notes, *others)
    if had_model and stale.exists():
        stale.unlink()
        say(f"Removed {stale}, which belonged to the model that was there")
    say(f"Wrote {', '.join((scores.name, *FILES[1:]))} in {output}")
    say(f"Open {(output / FILES[-1]).resolve().as_uri()}")


def write_study(
    found: Study, source: str, notes: list[str], loadings: Path, model: Path, report: Path
) -> None:
    from pauca.files.writing import write_table
    from pauca.plot.factor_report import factor_report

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
