"""Any array, sparse matrix or frame as a set of vectors to measure, without a copy."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse

from pauca._core.checks import as_matrix, require_choice, unmasked
from pauca._core.workers import Workers

Negative = Literal["keep", "clip", "absolute", "shift"]
_BLOCK_CELLS = 2**17
_CELLS_A_THREAD = 2**20


class Vectors:
    """The rows of `matrix`. If it is dense, it may be the transpose of what lies in memory."""

    def __init__(self, x: Any, axis: int, negative: Negative = "keep") -> None:
        require_choice(negative, "negative", ("keep", "clip", "absolute", "shift"))
        self.sparse, self._negative, self._shift = scipy.sparse.issparse(x), negative, 0.0
        values = x if self.sparse or type(x) is np.ndarray else _as_array(x)
        if not -values.ndim <= axis < values.ndim:
            raise ValueError(f"axis is {axis}, but x has {values.ndim} dimension(s)")
        axis %= values.ndim
        self._shape = values.shape[:axis] + values.shape[axis + 1 :]
        self.labels = x.axes[1 - axis] if isinstance(x, pd.DataFrame) else None
        self.matrix: Any
        if self.sparse:
            rows = values.reshape(1, -1) if values.ndim == 1 else values if axis else values.T
            self.matrix = scipy.sparse.csr_array(rows, dtype=np.float64, copy=True)
            self.matrix.sum_duplicates()
        else:
            last = values.transpose(*range(axis), *range(axis + 1, values.ndim), axis)
            self.matrix = as_matrix(last.reshape(math.prod(self._shape), last.shape[-1]), "x")
        if 0 in self.matrix.shape:
            raise ValueError(f"x has no cells: its shape is {values.shape}")
        if negative == "shift":
            cells = self.matrix.data if self.sparse else self.matrix
            self._shift = -float(np.fmin.reduce(cells, None, initial=0))
            if self.sparse and self._shift:
                raise ValueError(
                    "negative='shift' would fill a sparse matrix; clip, or make it dense"
                )
        if self.sparse:
            self.matrix.data = self.ruled(self.matrix.data)

    @property
    def owners(self) -> np.ndarray:
        """The vector of each stored cell of a sparse matrix."""
        return np.repeat(np.arange(self.matrix.shape[0]), np.diff(self.matrix.indptr))

    def ruled(self, cells: np.ndarray) -> np.ndarray:
        """In float64, under the rule for negative values."""
        cells = np.asarray(cells, np.float64)
        if self._negative == "keep":
            return cells
        if self._negative == "shift":
            return cells + self._shift
        return np.maximum(cells, 0) if self._negative == "clip" else abs(cells)

    def by_blocks(
        self, step: Callable[[np.ndarray], np.ndarray], transposed: bool = False
    ) -> Iterator[np.ndarray]:
        """The step's result for each block of dense rows, or of columns, in turn."""
        matrix = self.matrix.T if transposed else self.matrix
        block_rows = max(16 if len(matrix) < 2**14 else 1, _BLOCK_CELLS // matrix.shape[1])
        if len(matrix) <= block_rows:
            yield step(self.ruled(matrix))
            return
        with Workers(most=1 + matrix.size // _CELLS_A_THREAD) as workers:
            yield from workers.map(
                lambda rows: step(self.ruled(matrix[rows])), len(matrix), block_rows
            )

    def each(self) -> Iterator[tuple[np.ndarray, int]]:
        """Each vector's known cells, less some zeros, and the number of those."""
        matrix = self.matrix
        for row in range(matrix.shape[0]):
            cells = (
                matrix.data[slice(*matrix.indptr[row : row + 2])]
                if self.sparse
                else self.ruled(matrix[row])
            )
            yield cells[~np.isnan(cells)], matrix.shape[1] - len(cells)

    def shaped(self, results: np.ndarray) -> Any:
        """One result a vector: as a number, an array, or a series with a frame's labels."""
        if self.labels is not None:
            return pd.Series(results, self.labels)
        return results.reshape(self._shape) if self._shape else float(results[0])


def _as_array(x: Any) -> np.ndarray:
    frame = nw.from_native(x, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return np.asarray(unmasked(x))
    for name, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            raise ValueError(
                f"Column {name!r} does not hold numbers; drop it, or make it the index"
            )
    return x.to_numpy(float, na_value=np.nan) if isinstance(x, pd.DataFrame) else frame.to_numpy()
