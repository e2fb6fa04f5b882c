"""One array of numbers in a MATLAB file."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from pauca.saving.atomic import replacing


class MatFile:
    """The variables of a file. `array` is the one called `name`, or else its only matrix."""

    def __init__(self, content: bytes, name: str | None) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                variables = scipy.io.loadmat(io.BytesIO(content), mat_dtype=True)
        except NotImplementedError as error:
            raise ValueError("it is in MATLAB's format 7.3; save it with the flag -v7") from error
        except Exception as error:  # damage is reported with many types
            raise ValueError(f"it cannot be read as a MATLAB file ({error})") from error
        self._variables = {key: each for key, each in variables.items() if key[:2] != "__"}
        arrays = [key for key, each in self._variables.items() if each.dtype.kind in "biuf"]
        if not arrays:
            raise ValueError("it holds no array of real numbers, outside any cells and structs")
        matrices = [key for key in arrays if min(variables[key].shape) > 1] or arrays
        if name not in arrays and (name or len(matrices) > 1):
            raise ValueError(f"its arrays are {', '.join(arrays)}; choose one with --sheet")
        self.name = name or matrices[0]
        stored = variables[self.name]
        self._is_sparse = scipy.sparse.issparse(stored)
        self.array: np.ndarray = stored.toarray() if self._is_sparse else stored

    def write(self, path: Path, array: np.ndarray) -> None:
        """Write all the variables, with `array` in place of the chosen one."""
        stored: Any = scipy.sparse.csc_array(array) if self._is_sparse else array
        with replacing(path) as file:
            variables = self._variables | {self.name: stored}
            scipy.io.savemat(file, variables, long_field_names=True, do_compression=True)
