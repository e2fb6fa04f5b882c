"""A file's columns as the imputer should see them, and its results as the file had them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pauca.files.labels import Spellings


def whole_columns(frame: pd.DataFrame) -> list[Any]:
    """Those that hold whole numbers as floats, as a column with gaps mostly does."""
    numbers = frame.select_dtypes("float").fillna(0)
    return numbers.columns[((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()].tolist()


@dataclass
class Filler:
    spellings: Spellings
    whole: Collection[Any]

    def prepared(self, frame: pd.DataFrame) -> pd.DataFrame:
        whole = whole_columns(frame[list(self.whole)])  # a sample may have missed a fraction
        return self.spellings.unified(frame).astype(dict.fromkeys(whole, "Int64"))

    def restored(self, frame: pd.DataFrame, filled: pd.DataFrame) -> pd.DataFrame:
        """With the frame's own types, and its own spelling in every cell that was not filled."""
        filled, known = filled.copy(deep=False), self.spellings.unified(frame).notna()
        for name, cells in frame.items():
            if name in self.whole:
                filled[name] = filled[name].astype("Float64").astype(cells.dtype)
            elif filled[name].dtype == object:
                labels = cells.astype(object).where(known[name] | filled[name].isna(), filled[name])
                is_text = isinstance(cells.dtype, pd.StringDtype | pd.ArrowDtype)
                kind = (
                    "category" if cells.dtype == "category" else cells.dtype if is_text else object
                )
                filled[name] = labels.astype(kind)
        return filled
