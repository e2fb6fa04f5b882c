"""Names for the types that vary with the array library."""

from typing import Any, TypeAlias

Array: TypeAlias = Any
"""An array of NumPy, PyTorch, CuPy or any other library that follows the array API."""

DType: TypeAlias = Any
"""A dtype of such a library."""

Rows: TypeAlias = Any
"""A user's rows, or a result for each: an `Array`, a frame, or what `pauca.stream` takes."""
