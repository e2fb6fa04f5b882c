"""Read and write NumPy and SciPy array files."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import scipy.sparse

from pauca.rows.checks import as_matrix
from pauca.rows.stacking import stack_sparse
from pauca.saving.atomic import replacing


def read_rows(path: Path) -> np.ndarray:
    """Map a 2-D .npy file into memory, without reading it yet."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception as error:  # a damaged header fails in many ways
        raise ValueError(f"it is damaged, or is not an .npy file of numbers ({error})") from error
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"it must hold one signal a row, but its shape is {array.shape}")
    return as_matrix(array, "it")


def write_dense(path: Path, blocks: Iterator[scipy.sparse.csr_array]) -> None:
    """Write blocks of rows as one .npy file, with one block in memory at a time."""
    with replacing(path) as file:
        n_rows, header = 0, {}
        for block in blocks:
            header = np.lib.format.header_data_from_array_1_0(dense := block.toarray())
            if not n_rows:
                np.lib.format.write_array_header_1_0(file, header)
            file.write(dense.data)
            n_rows += len(dense)
        # The format pads its header so that the number of rows can grow in place.
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (n_rows, dense.shape[1])})


def write_sparse(path: Path, blocks: Iterator[scipy.sparse.csr_array]) -> None:
    """Write blocks of rows as one matrix, for `scipy.sparse.load_npz`."""
    first = next(blocks)
    parts = ((np.diff(each.indptr), each.indices, each.data) for each in chain([first], blocks))
    matrix = stack_sparse(parts, first.shape[1], first.dtype)
    with replacing(path) as file:
        scipy.sparse.save_npz(file, matrix, compressed=False)
