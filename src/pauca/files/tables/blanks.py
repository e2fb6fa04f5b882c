"""Columns in which a blank is an answer and no missing value: tick boxes and remarks."""

import re

import numpy as np
import pandas as pd

from pauca.files.tables.labels import holds_labels
from pauca.files.tables.table import TableFile, listed

_TICKS = np.arange(1, 100)  # a ticked box holds a label, 1, or the number of its option
_TICK_MARKS = {"x", "y", "yes", "ja", "oui", "true", "checked", "1", "✓", "✔"}
_NAMES_REMARKS = re.compile(
    r"(?<![a-z])(comments?|remarks?|notes?|feedback|specify|open.ended|bemerkung(en)?"
    r"|kommentare?|commentaires?|remarques?|comentarios?|observaciones)(?![a-z])|_text$",
    re.IGNORECASE,
)
# Shares of blank cells. Labels that are blank so often are more likely optional than lost.
_MOSTLY_BLANK = 1 / 2
_NEARLY_ALL_BLANK = 3 / 4
_EMPTIER = 1 / 4  # than the table's median column
_LONGEST_NAME = 3  # words; a longer name is a question, which may well ask about comments


def carry_blank_answers(table: TableFile) -> None:
    """Mark the tick boxes and remarks as columns that are not to be modelled, and say so."""
    shares = table.frame.isna().mean()
    with_blanks = table.frame.loc[:, (shares > 0) & (shares < 1)]
    numbers = with_blanks.select_dtypes("number", exclude="timedelta")
    values = numbers.to_numpy(float, na_value=np.nan)
    least, most = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    ticks = numbers.columns[(least == most) & np.isin(least, _TICKS)].tolist()
    remarks = []
    for name, cells in with_blanks.drop(columns=numbers.columns).items():
        if _holds_only_ticks(cells):
            ticks.append(name)
        elif holds_labels(cells) and _holds_remarks(name, cells, shares.median()):
            remarks.append(name)
    for names, kind, reason in (
        (ticks, "ignored", "have one value or none, as tick boxes do"),
        (remarks, "text", "hold remarks"),
    ):
        if names:
            table.column_types |= dict.fromkeys(names, kind)
            table.notes.append(
                f"Blanks are no gaps in {listed(names)}, which {reason}; a --type overrules that"
            )


def _holds_only_ticks(cells: pd.Series) -> bool:
    if holds_labels(cells):
        labels = {str(each).strip().casefold() for each in cells.dropna().unique()}
        return len(labels) == 1 or labels <= _TICK_MARKS
    return pd.api.types.infer_dtype(cells) == "boolean" and bool(cells.dropna().all())


def _holds_remarks(name: str, cells: pd.Series, usual_share: float) -> bool:
    """Judge by the name, or else by how seldom the column is filled and how wordy it is."""
    blank_share, labels = cells.isna().mean(), [str(each) for each in cells.dropna().unique()]
    is_named = _NAMES_REMARKS.search(name.rpartition(" - ")[2])
    if is_named and (len(name.split()) <= _LONGEST_NAME or blank_share > _MOSTLY_BLANK):
        return True
    sentences = [each for each in labels if each.count(" ") > 1 or each.endswith((".", "!"))]
    is_wordy = len(sentences) > len(labels) / 2
    least_share = _MOSTLY_BLANK if is_wordy else _NEARLY_ALL_BLANK
    return blank_share > max(least_share, usual_share + _EMPTIER)
