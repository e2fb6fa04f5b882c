"""Names for the kinds of value that come from several libraries, which share no base class."""

from typing import Any, TypeAlias

AnyArray: TypeAlias = Any
"""An array of NumPy, or of another library that follows the array API, such as PyTorch or CuPy."""

RowBlock: TypeAlias = Any
"""Rows in memory: a dense or sparse array, a data frame, or an Arrow table."""

DaskCollection: TypeAlias = Any
"""A Dask array or a Dask data frame."""

SourceLike: TypeAlias = Any
"""Rows anywhere: a `RowBlock`, path, list of paths, memory map, `DaskCollection` or `Source`."""
