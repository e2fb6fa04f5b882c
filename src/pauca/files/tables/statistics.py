"""SPSS, Stata and SAS files, with their value labels and declared missing codes."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from pauca.files.tables.dialect import Dialect
from pauca.files.tables.table import Fills, TableFile, with_fills
from pauca.saving.atomic import replacing_all
from pauca.tables.encoding import MOST_LEVELS

_READERS: dict[str, Any] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}
_SPARSENESS = 10  # of codes: the numbers in their range, for each that occurs
_MOST_ORDINAL_LEVELS = 11  # as on a scale from 0 to 10; longer lists of labels have no order


@dataclass(kw_only=True)
class StatisticsTable(TableFile):
    """A column whose every value has a label holds those labels, and any other its numbers."""

    content: bytes
    suffix: str
    codes: dict[int, dict[str, Any]]
    """For the position of a column of labels, what the file stores for each."""

    def can_rewrite(self, path: Path) -> bool:
        return path.suffix.lower() == self.suffix and self.suffix in (".sav", ".zsav", ".dta")

    def _rewrite(self, path: Path, fills: Fills) -> None:
        stored, meta = _READERS[self.suffix](
            io.BytesIO(self.content), user_missing=True, disable_datetime_conversion=True
        )
        coded = {
            column: values.astype(object).map(self.codes[column])
            if column in self.codes
            else values
            for column, values in fills.items()
        }
        stored = with_fills(stored, coded)
        options = {
            "file_label": meta.file_label or "",
            "column_labels": meta.column_names_to_labels,
            "variable_value_labels": meta.variable_value_labels,
            "variable_format": meta.original_variable_types,
        }
        if self.suffix == ".dta":
            stored = stored.apply(lambda cells: _for_stata(cells, meta))
            write = partial(pyreadstat.write_dta, missing_user_values=meta.missing_user_values)
        else:
            write = partial(
                pyreadstat.write_sav,
                compress=self.suffix == ".zsav",
                note=meta.notes,
                missing_ranges=meta.missing_ranges,
                variable_measure=meta.variable_measure,
                variable_display_width=meta.variable_display_width,
            )
        with replacing_all([path]) as (draft,):
            try:
                write(stored, draft, **options)
            except (pyreadstat.PyreadstatError, pyreadstat.ReadstatError) as error:
                raise ValueError(f"{path.name} cannot be written ({error}); use .csv") from error


def read(content: bytes, suffix: str, dialect: Dialect) -> StatisticsTable:
    """Read a file. Its declared missing codes and its empty strings are gaps."""
    try:
        frame, meta = _READERS[suffix](io.BytesIO(content))
    except (pyreadstat.PyreadstatError, pyreadstat.ReadstatError, OverflowError) as error:
        raise ValueError(f"it cannot be read as a {suffix} file ({error})") from error
    dialect.require_width(frame.shape[1])
    if frame.empty:
        raise ValueError("it is empty")
    columns, codes, column_types = {}, {}, {}
    for position, (name, cells) in enumerate(frame.items()):
        cells = _typed(cells, meta.readstat_variable_types[name])
        labels = meta.variable_value_labels.get(name, {})
        is_nominal = meta.variable_measure[name] == "nominal" or cells.dtype == object
        if own := _codes_of_labels(cells, labels):
            is_ordered = not is_nominal and len(own) <= _MOST_ORDINAL_LEVELS
            cells = cells.map(labels).astype(pd.CategoricalDtype(list(own), is_ordered))
            codes[position] = own
        elif is_nominal and _are_scattered(cells):
            column_types[name] = "categorical" if cells.nunique() <= MOST_LEVELS else "identifier"
        columns[name] = cells
    return StatisticsTable(
        frame=pd.DataFrame(columns),
        content=content,
        suffix=suffix,
        codes=codes,
        column_types=column_types,
    )


def _typed(cells: pd.Series, stored_type: str) -> pd.Series:
    if stored_type == "string":
        return cells.astype(object).where(cells.notna() & (cells != ""), None)
    if pd.api.types.infer_dtype(cells) not in ("integer", "floating", "empty"):  # such as dates
        return cells
    return cells.astype(
        {"float": "float32", "double": "float64"}.get(stored_type, stored_type.title())
    )


def _codes_of_labels(cells: pd.Series, labels: Mapping[Any, str]) -> dict[str, Any] | None:
    """Return each label's code in order, if every value that occurs has a label of its own."""
    values = sorted(cells.dropna().unique().tolist()) if labels else []
    codes = {labels[value]: value for value in values if value in labels}
    return codes if len(codes) == len(values) else None


def _are_scattered(cells: pd.Series) -> bool:
    """Return whether whole numbers lie far apart, as SPSS calls plain scales nominal too."""
    if cells.dtype.kind not in "iuf" or cells.nunique() < 3 or (cells.dropna() % 1).any():
        return False
    return bool(cells.max() - cells.min() > _SPARSENESS * cells.nunique())


def _for_stata(cells: pd.Series, meta: Any) -> pd.Series:
    """Give a column the types from which pyreadstat writes it as integers, floats or text."""
    stored_type = meta.readstat_variable_types[cells.name]
    if stored_type == "string":
        return cells
    number = int if stored_type.startswith("int") else float
    typed = [
        cell if isinstance(cell, str) else np.nan if pd.isna(cell) else number(cell)
        for cell in cells
    ]
    return pd.Series(typed, dtype=object)
