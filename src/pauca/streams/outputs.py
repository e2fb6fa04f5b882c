"""Write results a block at a time, to one file or to a folder of shards."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import scipy.sparse
from numpy.lib import format as npy

from pauca._core.workers import blocks as slices
from pauca.saving.atomic import replacing

FORMATS = (".npz", ".npy", ".parquet")
_DENSE_CELLS = 2**22


class Written(NamedTuple):
    rows: int
    values: int  # for a sparse result, the non-zeros

    @classmethod
    def total(cls, parts: Iterable["Written"]) -> "Written":
        return cls(*map(sum, zip(*parts, strict=True)))


def write_file(path: Path, results: Iterable[Any]) -> Written:
    """Whole or not at all, in the format that its suffix names."""
    sizes: list[Written] = []

    def counted(block: Any) -> Any:
        sizes[:] = [Written.total([*sizes, _size(block)])]
        return block

    blocks = map(counted, results)
    with replacing(path) as file:
        if path.suffix.lower() == ".npz":
            _write_sparse(file, map(scipy.sparse.csr_array, blocks), path.resolve().parent)
        elif path.suffix.lower() == ".npy":
            _write_dense(file, _dense(blocks))
        else:
            from pauca.streams.parquet import write_parquet

            write_parquet(file, _dense(blocks))
    return sizes[0]


def write_shard(folder: Path, start: int, block: Any) -> tuple[str, Written]:
    """In the format that suits the block. Returns the file's name too."""
    size = _size(block)
    if scipy.sparse.issparse(block):
        with replacing(path := folder / f"{start}.npz") as file:
            scipy.sparse.save_npz(file, block, compressed=False)
    else:
        plain = isinstance(block, np.ndarray) and block.dtype != object
        write_file(path := folder / f"{start}{'.npy' if plain else '.parquet'}", [block])
    return path.name, size


def number_shards(folder: Path, names: Sequence[str]) -> None:
    """Give them names that sort in order and show when one is missing, and remove all else."""
    digits, kept = max(5, len(str(len(names)))), set(names)
    for stray in [path for path in folder.iterdir() if path.name not in kept]:
        shutil.rmtree(stray, ignore_errors=True)  # the draft of a worker that was killed
    for number, name in enumerate(names, 1):
        numbered = f"part-{number:0{digits}}-of-{len(names):0{digits}}{Path(name).suffix}"
        (folder / name).rename(folder / numbered)


def _size(block: Any) -> Written:
    if not hasattr(block, "shape"):
        raise TypeError(
            f"Only arrays and frames can be written, but a result is a {type(block).__name__}"
        )
    sparse = scipy.sparse.issparse(block)
    return Written(block.shape[0], int(block.nnz if sparse else np.prod(block.shape)))


def _dense(blocks: Iterable[Any]) -> Iterator[Any]:
    for block in blocks:
        if scipy.sparse.issparse(block):
            pieces = slices(block.shape[0], max(1, _DENSE_CELLS // block.shape[1]))
            yield from (block[rows].toarray() for rows in pieces)
        else:
            yield block


def _write_dense(file: BinaryIO, blocks: Iterable[Any]) -> None:
    n_rows, first = 0, None
    for block in map(np.ascontiguousarray, blocks):
        if block.dtype == object:
            raise ValueError("an .npy file holds only numbers; write labels to .parquet")
        if first is None:
            first = block
            npy.write_array_header_1_0(file, header := npy.header_data_from_array_1_0(block))
        if block.shape[1:] != first.shape[1:]:
            raise ValueError(f"results of shape {first.shape} and {block.shape} do not stack")
        file.write(block.astype(first.dtype, casting="safe", copy=False).data)
        n_rows += len(block)
    # The format pads its header so that the number of rows can grow in place.
    file.seek(0)
    npy.write_array_header_1_0(file, header | {"shape": (n_rows, *header["shape"][1:])})


def _write_sparse(file: BinaryIO, blocks: Iterable[Any], scratch: Path) -> None:
    """As `scipy.sparse.save_npz` would. An archive takes arrays in turn, so they wait on disk."""
    with ExitStack() as stack:
        spools = [stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for _ in range(3)]
        n_rows, n_values = 0, 0
        spools[0].write(np.zeros(1, np.int64).data)
        for block in blocks:
            ends = block.indptr[1:] + np.int64(n_values)
            parts = ends, block.indices.astype(np.int32, copy=False), block.data
            for spool, part in zip(spools, parts, strict=True):
                spool.write(part.data)
            n_rows, n_values = n_rows + block.shape[0], n_values + block.nnz
        np.savez(file, format=b"csr", shape=(n_rows, block.shape[1]), _is_array=True)
        archive = stack.enter_context(zipfile.ZipFile(file, "a"))
        for name, spool, part in zip(("indptr", "indices", "data"), spools, parts, strict=True):
            header = npy.header_data_from_array_1_0(part) | {
                "shape": (spool.tell() // part.itemsize,)
            }
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                npy.write_array_header_1_0(entry, header)
                spool.seek(0)
                shutil.copyfileobj(spool, entry, 2**20)
            spool.close()
