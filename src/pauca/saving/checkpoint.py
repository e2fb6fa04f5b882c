"""Where a long fit stands, so that it can go on after being stopped."""

import os
import time
import zlib
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from pauca.rows.devices import on_host
from pauca.rows.workers import blocks
from pauca.saving.atomic import require_writable
from pauca.saving.model import read_file, write_file

_FREE_TO_CHANGE = ("n_jobs", "verbose", "sparse_output", "device", "max_iter", "tol")
_WORK_PER_WRITING = 20  # so that writing takes at most about a twentieth of the time


@dataclass
class Saved:
    """What the file holds. The first two tell whether it belongs to a fit."""

    settings: dict[str, Any]
    data: int
    seed: int
    state: Any


class Checkpoint:
    """With no path it keeps nothing. Take all of a fit's randomness from `seed`."""

    def __init__(self, path: str | os.PathLike[str] | None, model: Any) -> None:
        self._path, self._due = None if path is None else Path(path), 0.0
        seed, random = model.random_state, check_random_state(model.random_state)
        self.seed = int(seed if isinstance(seed, Integral) else random.randint(2**31))
        self._saved: Saved | None = None
        if self._path is None:
            return
        require_writable(self._path)
        chosen = {k: _mark(v) for k, v in model.get_params().items() if k not in _FREE_TO_CHANGE}
        self._settings = {"model": type(model).__name__} | chosen
        if self._path.exists():
            self._saved = saved = read_file(self._path)
            if not isinstance(saved, Saved):
                raise ValueError(f"{path} holds a model, and is no checkpoint; give another name")
            for name, value in self._settings.items():
                if saved.settings.get(name) != value:
                    self._refuse(f"whose {name} was {saved.settings.get(name)}, and not {value}")
            self.seed = saved.seed

    def resumed(self, *data: Any) -> Any:
        """The state that was kept, if any. `data` are numbers and arrays that identify the rows."""
        if self._path is None:
            return None
        self._data = _checksum(*data)
        if self._saved and self._saved.data != self._data:
            self._refuse("to other data")
        return self._saved and self._saved.state

    def keep(self, state: Any, final: bool = False) -> None:
        start = time.monotonic()
        if self._path is not None and (final or start >= self._due):
            write_file(self._path, Saved(self._settings, self._data, self.seed, state))
            self._due = start + _WORK_PER_WRITING * (time.monotonic() - start)

    def _refuse(self, difference: str) -> None:
        raise ValueError(
            f"{self._path} is the checkpoint of a fit {difference}; remove it to start afresh"
        )


def _mark(value: Any) -> str:
    if len(getattr(value, "shape", ())) == 2:
        return f"an array with checksum {_checksum(np.asarray(on_host(value), float))}"
    plain = type(value).__repr__ is not object.__repr__
    if isinstance(value, np.random.RandomState) or not plain:  # it would show an address
        return type(value).__name__
    return repr(value.item() if isinstance(value, np.generic) else value)


def _checksum(*data: Any) -> int:
    total = 0
    for each in data:
        each = each if hasattr(each, "shape") else np.atleast_1d(each)
        for rows in blocks(each.shape[0], 4096):
            total = zlib.crc32(np.ascontiguousarray(on_host(each[rows, ...])).data, total)
    return total
