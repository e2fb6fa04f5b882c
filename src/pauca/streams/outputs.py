"""Write results a block at a time, to one file or to a folder of shards."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple

import numpy as np
import scipy.sparse
from numpy.lib import format as npy

from pauca._core.aliases import RowBlock
from pauca._core.workers import blocks as slices
from pauca.saving.atomic import replacing

FORMATS = (".npz", ".npy", ".parquet")

_DENSE_CELLS = 2**22  # of a sparse block are made dense at a time, 32 MiB in float64
_COPY_BYTES = 2**20  # are copied into an archive at a time: little memory, and few system calls
_MIN_DIGITS = 5  # in a shard's number, as in the names that Hadoop and Spark write
_CSR_ARRAYS = ("indptr", "indices", "data")


class Written(NamedTuple):
    """The size of what was written. Of a sparse result, only the non-zeros count as values."""

    rows: int
    values: int

    @classmethod
    def total(cls, sizes: Iterable["Written"]) -> "Written":
        """Return the sum of one or more sizes."""
        return cls(*map(sum, zip(*sizes, strict=True)))


def write_file(path: Path, results: Iterable[RowBlock]) -> Written:
    """Write blocks to one file, atomically, in the format of its suffix, and return their size."""
    written = Written(0, 0)

    def count(block: RowBlock) -> RowBlock:
        nonlocal written
        written = Written.total([written, _size(block)])
        return block

    blocks = map(count, results)
    with replacing(path) as file:
        if path.suffix.lower() == ".npz":
            _write_npz(file, map(scipy.sparse.csr_array, blocks), path.resolve().parent)
        elif path.suffix.lower() == ".npy":
            _write_npy(file, _as_dense(blocks))
        else:
            from pauca.streams.parquet import write_parquet

            write_parquet(file, _as_dense(blocks))
    return written


def write_shard(folder: Path, start: int, block: RowBlock) -> tuple[str, Written]:
    """Write a block in the format that suits it, and return the file's name and the block's size.

    The file is named after `start`, the index of the block's first row, until `number_shards`.
    """
    size = _size(block)
    if scipy.sparse.issparse(block):
        path = folder / f"{start}.npz"
        with replacing(path) as file:
            scipy.sparse.save_npz(file, block, compressed=False)
    else:
        fits_npy = isinstance(block, np.ndarray) and block.dtype != object
        path = folder / f"{start}{'.npy' if fits_npy else '.parquet'}"
        write_file(path, [block])
    return path.name, size


def number_shards(folder: Path, names: Sequence[str]) -> None:
    """Rename the shards so that they sort in order and a missing one shows, and remove all else."""
    kept = set(names)
    for stray in [path for path in folder.iterdir() if path.name not in kept]:
        shutil.rmtree(stray, ignore_errors=True)  # the draft of a worker that was killed

    digits = max(_MIN_DIGITS, len(str(len(names))))
    for number, name in enumerate(names, 1):
        numbered = f"part-{number:0{digits}}-of-{len(names):0{digits}}{Path(name).suffix}"
        (folder / name).rename(folder / numbered)


def _size(block: RowBlock) -> Written:
    """Return the numbers of rows and values in a block."""
    if not hasattr(block, "shape"):
        raise TypeError(
            f"Only arrays and frames can be written, but a result is a {type(block).__name__}"
        )
    n_values = block.nnz if scipy.sparse.issparse(block) else np.prod(block.shape)
    return Written(block.shape[0], int(n_values))


def _as_dense(blocks: Iterable[RowBlock]) -> Iterator[RowBlock]:
    """Yield the blocks, with each sparse one as dense pieces of bounded size."""
    for block in blocks:
        if scipy.sparse.issparse(block):
            piece_rows = max(1, _DENSE_CELLS // block.shape[1])
            for rows in slices(block.shape[0], piece_rows):
                yield block[rows].toarray()
        else:
            yield block


def _write_npy(file: BinaryIO, blocks: Iterable[RowBlock]) -> None:
    """Write dense blocks as one .npy array, in the dtype of the first."""
    n_rows = 0
    first = None
    for block in map(np.ascontiguousarray, blocks):
        if block.dtype == object:
            raise ValueError("an .npy file holds only numbers; write labels to .parquet")
        if first is None:
            first = block
            header = npy.header_data_from_array_1_0(block)
            npy.write_array_header_1_0(file, header)
        if block.shape[1:] != first.shape[1:]:
            raise ValueError(f"results of shape {first.shape} and {block.shape} do not stack")
        file.write(block.astype(first.dtype, casting="safe", copy=False).data)
        n_rows += len(block)

    # The format pads its header so that the number of rows can grow in place.
    file.seek(0)
    npy.write_array_header_1_0(file, header | {"shape": (n_rows, *header["shape"][1:])})


def _write_npz(file: BinaryIO, blocks: Iterable[scipy.sparse.csr_array], scratch: Path) -> None:
    """Write sparse blocks as one matrix, in the format of `scipy.sparse.save_npz`.

    An archive takes one array at a time, so the three of the CSR format are first spooled to
    temporary files in the folder `scratch`.
    """
    with ExitStack() as stack:
        spools = [stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for _ in _CSR_ARRAYS]
        spools[0].write(np.zeros(1, np.int64).data)  # the first row pointer
        n_rows = 0
        n_values = 0
        for block in blocks:
            row_ends = block.indptr[1:] + np.int64(n_values)
            arrays = row_ends, block.indices.astype(np.int32, copy=False), block.data
            for spool, array in zip(spools, arrays, strict=True):
                spool.write(array.data)
            n_rows += block.shape[0]
            n_values += block.nnz

        np.savez(file, format=b"csr", shape=(n_rows, block.shape[1]), _is_array=True)
        archive = stack.enter_context(zipfile.ZipFile(file, "a"))
        for name, spool, array in zip(_CSR_ARRAYS, spools, arrays, strict=True):
            _add_to_archive(archive, name, spool, like=array)
            spool.close()  # which frees its space on disk


def _add_to_archive(
    archive: zipfile.ZipFile, name: str, spool: IO[bytes], like: np.ndarray
) -> None:
    """Add all that was written to `spool` to an .npz archive, as a vector of `like`'s dtype."""
    length = spool.tell() // like.itemsize
    header = npy.header_data_from_array_1_0(like) | {"shape": (length,)}
    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
        npy.write_array_header_1_0(entry, header)
        spool.seek(0)
        shutil.copyfileobj(spool, entry, _COPY_BYTES)
