"""`pauca impute`."""

from __future__ import annotations

import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pauca.cli.columns import Chosen, Ignored, Types, prepared
from pauca.cli.shards import Scheduler, as_frame, open_shards, telling_rows
from pauca.cli.tables import Decimal, Header, Missing, Separator, Sheet, read_file
from pauca.cli.terminal import Jobs, Seed, about, check_outputs, counted, say, say_table
from pauca.files.suffixes import has_suffix

if TYPE_CHECKING:
    import pandas as pd

    from pauca.files.restoring import Filler
    from pauca.files.tables import TableFile
    from pauca.streams.source import Source


def impute(
    table_file: Annotated[
        Path,
        Argument(
            metavar="TABLE",
            help="A text table, workbook, parquet or .npy file, or folder of shards.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The filled table to write.")],
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Also write OUT-low and OUT-high, at a level such as 0.9."),
    ] = None,
    draws: Annotated[
        int,
        Option(
            min=0, max=1000, metavar="N", help="Also write N multiple imputations, OUT-1 and on."
        ),
    ] = 0,
    hnfa: Annotated[
        bool, Option("--hnfa", help="Weigh HNFA too: slow, but good on smooth data.")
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
    """Fill in a table's gaps, and say how well each column can be predicted.

    All else in the file stays as it is. A column of whole numbers gets whole numbers.

    \b
    Example:
      pauca impute survey.csv -o filled.csv
      pauca impute survey.xlsx -o filled.xlsx --interval 0.9 --draws 20
      pauca impute shards/ -o filled/ --scheduler tcp://localhost:8786
    """
    from pauca.files.rewriting import write_filled
    from pauca.files.writing import require_format
    from pauca.imputation.estimator import MODELS, Imputer
    from pauca.streams.applying import check_output

    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"--interval must lie between 0 and 1, as 0.9 does; got {interval:g}")
    endings = ["low", "high"] * bool(interval) + list(map(str, range(1, draws + 1)))
    outputs = [output, *(output.with_stem(f"{output.stem}-{ending}") for ending in endings)]
    models = MODELS if hnfa else MODELS[:2]
    imputer = Imputer(models=models, random_state=seed, n_jobs=jobs)
    shards = open_shards([table_file], missing, scheduler)
    needs_memory = draws or output.suffix.lower() not in ("", ".npy", ".parquet")
    if shards and not (needs_memory and has_suffix(table_file, (".parquet",))):
        if needs_memory:
            raise ValueError(
                "shards and .npy files are filled into a folder, .parquet or .npy, without --draws"
            )
        with about(table_file):
            for path in outputs:
                check_output(path, shards)
            filler = _set_up(imputer, telling_rows(shards, scheduler), types, chosen, ignored)
            _impute_shards(imputer, filler, shards, outputs, interval, scheduler)
        return
    require_format(output)
    check_outputs(outputs, [table_file])
    table = read_file(table_file, separator, decimal, header, sheet, missing)
    require_format(output, table.frame.shape)
    with about(table_file), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gaps stay")  # the summary says so
        filler = _set_up(imputer, table, types, chosen, ignored)
        imputer.fit(frame := filler.prepared(table.frame))
        results = [
            imputer.transform(frame),
            *(imputer.interval(frame, interval) if interval else ()),
        ]
        results += imputer.draw(frame, draws) if draws else []
    _summarise(imputer, frame, results[0])
    for path, result in zip(outputs, results, strict=True):
        write_filled(path, table, filler.restored(table.frame, result))
        say(f"Wrote {path}")


def _set_up(imputer: Any, table: TableFile, *options: list[str] | None) -> Filler:
    from pauca.files.restoring import Filler, whole_columns

    spellings, declared = prepared(table, *options)
    imputer.set_params(columns=declared)
    whole = [name for name in whole_columns(table.frame) if declared.get(name) != "continuous"]
    return Filler(spellings, whole)


def _impute_shards(
    imputer: Any,
    filler: Filler,
    source: Source,
    outputs: list[Path],
    level: float | None,
    scheduler: str | None,
) -> None:
    from pauca.streams.applying import stream

    imputer.fit(source.through(as_frame).through(filler.spellings.unified), scheduler=scheduler)
    say_table(
        ("column", "type", "on cells that were hidden"),
        *(
            (str(name), kind, _verdict(imputer, name))
            for name, kind in imputer.column_types_.items()
        ),
    )
    for path, end in zip(outputs, (None, 0, 1), strict=False):
        fill = partial(_filled_block, imputer, filler, level, end)
        stream(fill, source, path, scheduler=scheduler, verbose=True)
        say(f"Wrote {path}")


def _filled_block(imputer: Any, filler: Filler, level: Any, end: int | None, rows: Any) -> Any:
    """With the best values in its gaps, or one end of their intervals."""
    given = filler.prepared(frame := as_frame(rows))
    filled = imputer.transform(given) if end is None else imputer.interval(given, level)[end]
    filled = filler.restored(frame, filled)
    return filled if frame is rows else filled.to_numpy()


def _summarise(imputer: Any, frame: pd.DataFrame, filled: pd.DataFrame) -> None:
    rows, gaps, left = (
        [("column", "type", "gaps", "on cells that were hidden")],
        frame.isna().sum(),
        filled.isna().sum(),
    )
    for name, kind in imputer.column_types_.items():
        verdict = _verdict(imputer, name)
        if verdict.endswith("right"):
            verdict += (
                f"; the commonest value is {frame[name].value_counts(normalize=True).max():.0%}"
            )
        rows.append((name, kind, f"{gaps[name]:,}", verdict))
    say_table(*rows)
    remaining = f"; {left.sum():,} in columns that are not modelled stay" if left.any() else ""
    say(f"Filled {counted(int((gaps - left).sum()), 'gap')}{remaining}")


def _verdict(imputer: Any, name: Any) -> str:
    skill, kind = imputer.predictability_.get(name), imputer.column_types_[name]
    if skill is None:
        return "always the same" if kind == "constant" else "left as it is"
    if skill != skill:
        return "too few cells to tell"
    if kind in ("binary", "categorical"):
        return f"{skill:4.0%} right"
    return f"{max(skill, 0):4.0%} of the variance predicted"
