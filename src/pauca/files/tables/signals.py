"""The columns of a table that hold signals, for sparse coding."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pauca.files.tables.table import TableFile
from pauca.tables.codes import numbers_rows


def signal_columns(
    table: TableFile, wanted: list[str] | None, say: Callable[[str], None]
) -> pd.DataFrame:
    """Return the wanted columns, or else all of measurements, and say which were left out."""
    frame = table.frame
    table.require_clear(set(wanted or frame))
    numbers = frame.select_dtypes("number", exclude="timedelta").astype(float)
    if wanted is None:
        wanted = [name for name in numbers if not numbers_rows(name, numbers[name])]
        if not wanted:
            raise ValueError("it has no columns of numbers")
    elif absent := [name for name in wanted if name not in numbers]:
        raise ValueError(f"the model needs a column of numbers named {absent[0]!r}")

    if len(infinite := np.argwhere(np.isinf(numbers[wanted].to_numpy()))):
        row, column = infinite[0]
        raise ValueError(f"column {wanted[column]!r} is infinite in row {row + 1} of the data")
    if left_out := list(map(repr, frame.columns.difference(wanted, sort=False))):
        say(f"Left out the column(s) {', '.join(left_out)}")
    return numbers[wanted]
