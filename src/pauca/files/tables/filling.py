"""A file's columns as the imputer should see them, and its results as values for the gaps."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pauca.files.tables.columns import whole_columns
from pauca.files.tables.labels import Spellings
from pauca.files.tables.table import Fills, with_fills


@dataclass
class Preparation:
    """Gives each label one spelling, and columns of whole numbers a dtype that keeps them whole."""

    spellings: Spellings
    whole: Collection[Any]

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        whole = whole_columns(frame[list(self.whole)])  # a sample may have missed a fraction
        return self.spellings.unified(frame).astype(dict.fromkeys(whole, "Int64"))


@dataclass
class BlockFiller:
    """Fills a block of a source, which is an array, a frame or an Arrow table, in its own types."""

    imputer: Any
    as_frame: Callable[[Any], pd.DataFrame]
    prepare: Preparation

    def __call__(self, block: Any, level: float | None, end: int | None) -> Any:
        """Return the block with the best values, or with one `end` of their intervals."""
        if isinstance(block, np.ndarray):
            return filled_array(block, self._fills(block, level, end))
        if isinstance(block, pd.DataFrame):
            return with_fills(block, self._fills(block, level, end))
        from pauca.files.tables.parquet import as_frame, filled_table

        return filled_table(block, self._fills(as_frame(block), level, end))

    def _fills(self, rows: Any, level: float | None, end: int | None) -> Fills:
        given = self.prepare(self.as_frame(rows))
        if end is None:
            return fills_of(given, self.imputer.transform(given))
        return fills_of(given, self.imputer.interval(given, level)[end])


def fills_of(given: pd.DataFrame, filled: pd.DataFrame) -> Fills:
    """Return the values that `filled` has in the gaps of `given`."""
    is_new = given.isna().to_numpy() & filled.notna().to_numpy()
    fills = {}
    for position in np.flatnonzero(is_new.any(axis=0)).tolist():
        rows = np.flatnonzero(is_new[:, position])
        fills[position] = filled.iloc[rows, position].set_axis(rows)
    return fills


def filled_array(array: np.ndarray, fills: Fills) -> np.ndarray:
    """Return a copy of the array with the values put in."""
    array = array.copy()
    for position, values in fills.items():
        array[values.index, position] = values.to_numpy(float)
    return array


def array_frame(array: np.ndarray) -> pd.DataFrame:
    """Return the array as a frame, with the names of a table that has no header."""
    return pd.DataFrame(array, columns=[f"column {n}" for n in range(1, 1 + array.shape[1])])
