"""`pauca impute`."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pauca._core.errors import naming
from pauca._core.text import counted
from pauca.cli.options import Chosen, Ignored, Jobs, Scheduler, Seed, Types
from pauca.cli.tables import declare_columns, read_file, reads_tables
from pauca.cli.terminal import note, say, say_table
from pauca.files.outputs import check_outputs, replacing_results
from pauca.files.suffixes import ARRAY, PARQUET, has_suffix, with_ending
from pauca.files.tables.dialect import Dialect

if TYPE_CHECKING:
    import pandas as pd

    from pauca.files.tables import TableFile
    from pauca.files.tables.declaring import ColumnChoices
    from pauca.files.tables.filling import BlockFiller, Preparation
    from pauca.files.tables.table import Fills
    from pauca.imputation.estimator import Imputer
    from pauca.streams.source import Source

_MOST_DRAWS = 1000  # each is a file


@reads_tables
def impute(
    table_file: Annotated[
        Path,
        Argument(
            metavar="TABLE",
            help="A table in any usual format, an .npy file, or a folder of shards.",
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
            min=0,
            max=_MOST_DRAWS,
            metavar="N",
            help="Also write N multiple imputations, OUT-1 and on.",
        ),
    ] = 0,
    hnfa: Annotated[
        bool, Option("--hnfa", help="Weigh HNFA too: slow, but good on smooth data.")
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
    """Fill in a table's gaps, and say how well each column can be predicted.

    All else in the file stays as it is. A column of whole numbers gets whole numbers.

    \b
    Example:
      pauca impute survey.csv -o filled.csv
      pauca impute survey.xlsx -o filled.xlsx --interval 0.9 --draws 20
      pauca impute shards/ -o filled/ --scheduler tcp://localhost:8786
    """
    from pauca.files.tables.declaring import ColumnChoices
    from pauca.files.tables.shards import open_shards
    from pauca.imputation.estimator import MODELS, MOST_COLUMNS, Imputer

    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"--interval must lie between 0 and 1, as 0.9 does; got {interval:g}")
    endings = ["low", "high", *map(str, range(1, _MOST_DRAWS + 1))]
    related = [with_ending(output, ending) for ending in endings]
    outputs = [output, *related[0 if interval else 2 : 2 + draws]]
    imputer = Imputer(models=MODELS if hnfa else MODELS[:2], random_state=seed, n_jobs=jobs)
    dialect = replace(dialect, most_columns=MOST_COLUMNS)
    columns = ColumnChoices(types, chosen, ignored)
    warnings.filterwarnings("ignore", "Gaps stay")  # the summary says so

    shards = open_shards([table_file], dialect, scheduler, note)
    needs_memory = draws or not has_suffix(output, ("", *ARRAY, *PARQUET))
    if not shards or (needs_memory and has_suffix(table_file, PARQUET)):
        table = _read(table_file, dialect, outputs)
        with naming(table_file):
            results = _impute_table(imputer, table, columns, interval, draws)
        with replacing_results(outputs, related, [table_file], say) as drafts:
            for draft, fills in zip(drafts, results, strict=True):
                table.write_filled(draft, fills)
    elif needs_memory:
        raise ValueError(
            "shards and .npy files are filled into a folder, .parquet or .npy, without --draws"
        )
    else:
        from pauca.streams.applying import check_output, stream

        with naming(table_file):
            for path in outputs:
                check_output(path, shards)
            filler = _fit_shards(imputer, shards, dialect, columns, scheduler)
            keeps_schema = hasattr(shards.head, "columns") and not has_suffix(output, ARRAY)
            blocks = shards.as_stored() if keeps_schema else shards
            with replacing_results(outputs, related, shards.files, say) as drafts:
                for draft, end in zip(drafts, (None, 0, 1), strict=False):
                    fill = partial(filler, level=interval, end=end)
                    stream(fill, blocks, draft, scheduler=scheduler, verbose=True)
    for path in outputs:
        say(f"Wrote {path}")


def _read(table_file: Path, dialect: Dialect, outputs: list[Path]) -> TableFile:
    from pauca.files.tables.writing import require_format

    check_outputs(outputs, [table_file])
    table = read_file(table_file, dialect)
    if not table.can_rewrite(outputs[0]):
        require_format(outputs[0], table.frame.shape)
    return table


def _set_up(imputer: Imputer, table: TableFile, columns: ColumnChoices) -> Preparation:
    from pauca.files.tables.columns import whole_columns
    from pauca.files.tables.filling import Preparation

    spellings, declared = declare_columns(table, columns)
    imputer.set_params(columns=declared)
    whole = [name for name in whole_columns(table.frame) if declared.get(name) != "continuous"]
    return Preparation(spellings, whole)


def _impute_table(
    imputer: Imputer, table: TableFile, columns: ColumnChoices, level: float | None, draws: int
) -> list[Fills]:
    """Return the best values for the gaps, then any ends of their intervals, then any draws."""
    from pauca.files.tables.filling import fills_of

    frame = _set_up(imputer, table, columns)(table.frame)
    results = [imputer.fit(frame).transform(frame)]
    results += imputer.interval(frame, level) if level else []
    results += imputer.draw(frame, draws) if draws else []
    fills = [table.fillable(fills_of(frame, result)) for result in results]
    _summarise(imputer, frame, table.count_gaps(), fills[0])
    return fills


def _fit_shards(
    imputer: Imputer,
    source: Source,
    dialect: Dialect,
    columns: ColumnChoices,
    scheduler: str | None,
) -> BlockFiller:
    from pauca.files.tables.filling import BlockFiller
    from pauca.files.tables.shards import frame_reader, representative_rows

    as_frame = frame_reader(source, dialect, note)
    frames = source.map_blocks(as_frame)
    prepare = _set_up(imputer, representative_rows(frames, dialect, scheduler, note), columns)
    imputer.fit(frames.map_blocks(prepare.spellings.unified), scheduler=scheduler)
    rows = [
        (str(name), kind, _verdict(imputer, name)) for name, kind in imputer.column_types_.items()
    ]
    say_table(("column", "type", "on cells that were hidden"), *rows)
    return BlockFiller(imputer, as_frame, prepare)


def _summarise(imputer: Imputer, frame: pd.DataFrame, gaps: pd.Series, fills: Fills) -> None:
    rows = [("column", "type", "gaps", "on cells that were hidden")]
    for name, kind in imputer.column_types_.items():
        verdict = _verdict(imputer, name)
        if verdict.endswith("right"):
            commonest = frame[name].value_counts(normalize=True).max()
            verdict += f"; the commonest value is {commonest:.0%}"
        rows.append((str(name), kind, f"{gaps[name]:,}", verdict))
    say_table(*rows)
    n_filled = sum(map(len, fills.values()))
    n_left = gaps.sum() - n_filled
    remaining = f"; {n_left:,} in columns that are not modelled stay" if n_left else ""
    say(f"Filled {counted(n_filled, 'gap')}{remaining}")


def _verdict(imputer: Imputer, name: Hashable) -> str:
    skill, kind = imputer.predictability_.get(name), imputer.column_types_[name]
    if skill is None:
        return "always the same" if kind == "constant" else "left as it is"
    if skill != skill:
        return "too few cells to tell"
    if kind in ("binary", "categorical"):
        return f"{skill:4.0%} right"
    return f"{max(skill, 0):4.0%} of the variance predicted"
