"""A text file or a sheet as rows of cells, before anything is known of what they mean."""

from collections.abc import Sequence

import numpy as np

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Grid:
    """Few rows are looked at cell by cell. The rest are read in bulk, as columns."""

    widths: np.ndarray
    """The number of cells in each row."""
    filled_rows: list[int]
    """The positions of the rows that hold more than spaces and separators."""
    line_numbers: Sequence[int]
    """Where each row ends in the file, counted from 1."""
    has_nulls: bool
    """Whether an empty cell is a true null, and not just one way to write a gap."""
    usual_decimal: str | None
    """The decimal mark to assume if no number shows it."""

    def row(self, position: int) -> list[str]:
        """Return a row's cells as text, without the spaces around them."""
        raise NotImplementedError

    def columns(
        self, rows: list[int], width: int, decimals: list[int], mark: str
    ) -> list[np.ndarray]:
        """Return columns of objects. Those among `decimals` that prove to be numbers are floats."""
        raise NotImplementedError

    def is_quoted(self, row: int, column: int) -> bool:
        """Return whether a cell stands between quotes."""
        return False

    def sample(self, rows: Sequence[int], size: int) -> list[list[str]]:
        """Return up to `size` of the rows, at irregular steps that miss no periodic label."""
        chosen = np.unique(len(rows) * (np.arange(size) * _GOLDEN_RATIO % 1) // 1).astype(int)
        indices = chosen if len(rows) > size else range(len(rows))
        return [self.row(rows[index]) for index in indices]
