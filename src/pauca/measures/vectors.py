"""Present any array, sparse matrix or frame as a set of vectors to measure, without a copy."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias, get_args

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse

from pauca._core.checks import as_matrix, require_choice, unmasked
from pauca._core.workers import Workers

Responses: TypeAlias = Any
"""Anything that NumPy takes as an array, a SciPy sparse matrix, or a frame of any library."""

PerVector: TypeAlias = float | np.ndarray | pd.Series
"""One result for each vector: a number, an array, or a series with a pandas frame's labels."""

Negative = Literal["keep", "clip", "absolute", "shift"]
"""The rules for values below zero."""

# A block of this many float64 cells takes 1 MB, so it stays in the cache between passes.
_BLOCK_CELLS = 2**17
# With fewer cells than this, a further thread costs more to start than it saves.
_CELLS_PER_THREAD = 2**20
# Each block yields sums as long as a row, so blocks of very long rows must still hold several.
_MIN_BLOCK_ROWS = 16
# That minimum applies to matrices with fewer rows than this.
_FEW_ROWS = 2**14


class Vectors:
    """The vectors that lie along one axis of the responses, as the rows of a matrix.

    Attributes
    ----------
    matrix : ndarray or csr_array of shape (vectors, length)
        A dense one may be the transpose of what lies in memory, and the rule for negative values is
        applied to it block by block. A sparse one is a copy, with the rule applied.
    sparse : bool
        Whether `matrix` is sparse.
    labels : pandas.Index or None
        The vectors' labels, if they came from a pandas frame.
    """

    matrix: np.ndarray | scipy.sparse.csr_array

    def __init__(self, x: Responses, axis: int, negative: Negative = "keep") -> None:
        require_choice(negative, "negative", get_args(Negative))
        self._negative = negative
        self.sparse = scipy.sparse.issparse(x)

        values = x if self.sparse or type(x) is np.ndarray else _as_array(x)
        if not -values.ndim <= axis < values.ndim:
            raise ValueError(f"axis is {axis}, but x has {values.ndim} dimension(s)")
        axis %= values.ndim
        self._result_shape = values.shape[:axis] + values.shape[axis + 1 :]
        self.labels = x.axes[1 - axis] if isinstance(x, pd.DataFrame) else None

        if self.sparse:
            self.matrix = _sparse_rows(values, axis)
        else:
            moved = values.transpose(*range(axis), *range(axis + 1, values.ndim), axis)
            rows = moved.reshape(math.prod(self._result_shape), moved.shape[-1])
            self.matrix = as_matrix(rows, "x")
        if 0 in self.matrix.shape:
            raise ValueError(f"x has no cells: its shape is {values.shape}")

        self._shift = self._shift_to_zero() if negative == "shift" else 0.0
        if self.sparse:
            self.csr.data = self.apply_negative_rule(self.csr.data)

    @property
    def csr(self) -> scipy.sparse.csr_array:
        """The matrix, for callers that know it to be sparse."""
        return self.matrix

    @property
    def row_indices(self) -> np.ndarray:
        """The row of each stored cell of a sparse matrix, with shape (stored cells,)."""
        return np.repeat(np.arange(self.csr.shape[0]), np.diff(self.csr.indptr))

    def apply_negative_rule(self, cells: np.ndarray) -> np.ndarray:
        """Return the cells in float64, with negative values treated as the rule says."""
        cells = np.asarray(cells, np.float64)
        if self._negative == "keep":
            return cells
        if self._negative == "shift":
            return cells + self._shift
        return np.maximum(cells, 0) if self._negative == "clip" else abs(cells)

    def map_blocks(
        self, step: Callable[[np.ndarray], np.ndarray], transposed: bool = False
    ) -> Iterator[np.ndarray]:
        """Yield the step's result for each block of rows of the dense matrix, or its transpose."""
        matrix = self.matrix.T if transposed else self.matrix
        min_rows = _MIN_BLOCK_ROWS if len(matrix) < _FEW_ROWS else 1
        block_rows = max(min_rows, _BLOCK_CELLS // matrix.shape[1])
        if len(matrix) <= block_rows:
            yield step(self.apply_negative_rule(matrix))
            return

        def step_on(rows: slice) -> np.ndarray:
            return step(self.apply_negative_rule(matrix[rows]))

        with Workers(max_threads=1 + matrix.size // _CELLS_PER_THREAD) as workers:
            yield from workers.map(step_on, len(matrix), block_rows)

    def observed_cells(self) -> Iterator[tuple[np.ndarray, int]]:
        """Yield each vector's stored cells that are not NaN, and its number of implicit zeros."""
        n_vectors, length = self.matrix.shape
        for row in range(n_vectors):
            if self.sparse:
                cells = self.csr.data[self.csr.indptr[row] : self.csr.indptr[row + 1]]
            else:
                cells = self.apply_negative_rule(self.matrix[row])
            yield cells[~np.isnan(cells)], length - len(cells)

    def as_result(self, values: np.ndarray) -> PerVector:
        """Return values of shape (vectors,) in the shape, and with the labels, of the input."""
        if self.labels is not None:
            return pd.Series(values, self.labels)
        return values.reshape(self._result_shape) if self._result_shape else float(values[0])

    def _shift_to_zero(self) -> float:
        """Return the least amount whose addition leaves no cell negative."""
        cells = self.csr.data if self.sparse else self.matrix
        shift = -float(np.fmin.reduce(cells, None, initial=0))
        if self.sparse and shift:
            raise ValueError("negative='shift' would fill a sparse matrix; clip, or make it dense")
        return shift


def _sparse_rows(values: scipy.sparse.sparray, axis: int) -> scipy.sparse.csr_array:
    """Return a float64 copy with the vectors as rows, in which no cell is stored twice."""
    if values.ndim == 1:
        values = values.reshape(1, -1)
    elif axis == 0:
        values = values.T
    rows = scipy.sparse.csr_array(values, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    return rows


def _as_array(x: Responses) -> np.ndarray:
    """Return a frame, masked array or list as an array, with NaN for its missing cells."""
    frame = nw.from_native(x, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return np.asarray(unmasked(x))
    for name, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            raise ValueError(
                f"Column {name!r} does not hold numbers; drop it, or make it the index"
            )
    return x.to_numpy(float, na_value=np.nan) if isinstance(x, pd.DataFrame) else frame.to_numpy()
