"""Join blocks of sparse rows into one matrix."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array


def stack_sparse(blocks: Iterable[Sequence], n_columns: int, dtype: DTypeLike) -> csr_array:
    """Return the blocks' rows as one sparse matrix of shape (rows, n_columns).

    Each block starts with three arrays: its rows' counts of non-zeros, their columns and their
    values. The result grows in place, as joining the blocks at the end would need twice its memory.
    """
    counts = np.zeros(1, np.int32)  # the leading 0 makes their running sum the CSR row pointers
    indices = np.empty(0, np.int32)
    values = np.empty(0, dtype)
    for block in blocks:
        for whole, part in zip((counts, indices, values), block, strict=False):
            filled = len(whole)
            whole.resize(filled + len(part), refcheck=False)
            whole[filled:] = part

    if len(values) > np.iinfo(np.int32).max:
        counts = counts.astype(np.int64)
    indptr = np.cumsum(counts, out=counts)
    return csr_array((values, indices, indptr), (len(indptr) - 1, n_columns))
