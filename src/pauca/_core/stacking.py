"""Join blocks of sparse rows into one matrix."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array


def stack_sparse(blocks: Iterable[Sequence], n_columns: int, dtype: DTypeLike) -> csr_array:
    """Each block starts with its rows' counts of non-zeros, their columns and their values.

    The result grows in place: joining the blocks at the end would need twice its memory.
    """
    starts, indices, values = np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0, dtype)
    for block in blocks:
        for whole, part in zip((starts, indices, values), block, strict=False):
            filled = len(whole)
            whole.resize(filled + len(part), refcheck=False)
            whole[filled:] = part
    if len(values) > np.iinfo(np.int32).max:
        starts = starts.astype(np.int64)
    return csr_array((values, indices, np.cumsum(starts, out=starts)), (len(starts) - 1, n_columns))
