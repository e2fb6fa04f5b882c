"""Where a long fit stands, so that it can go on after being stopped."""

import os
import time
import zlib
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from pauca._core.devices import on_host
from pauca._core.workers import blocks
from pauca.saving.atomic import require_writable
from pauca.saving.model import Learned, read_file, write_file

_FREE_TO_CHANGE = ("n_jobs", "verbose", "sparse_output", "device", "max_iter", "tol")
_WORK_PER_WRITING = 20  # so that writing takes at most about a twentieth of the time


class Checkpoint:
    """The file in which a fit keeps its state. With no path it keeps nothing.

    A fit must take all its randomness from `seed`, so that it goes on as it would have.
    """

    def __init__(self, path: str | os.PathLike[str] | None, model: BaseEstimator) -> None:
        self._path = None if path is None else Path(path)
        self._due = 0.0
        self._saved: Learned = {}
        seed, random = model.random_state, check_random_state(model.random_state)
        self.seed = int(seed if isinstance(seed, Integral) else random.randint(2**31))
        if self._path is None:
            return

        require_writable(self._path)
        chosen = {k: _mark(v) for k, v in model.get_params().items() if k not in _FREE_TO_CHANGE}
        self._settings = {"model": type(model).__name__} | chosen
        if self._path.exists():
            self._saved = read_file(self._path)
            if not isinstance(self._saved, dict):
                raise ValueError(f"{path} holds a model, and is no checkpoint; give another name")
            if not self._saved:
                self._refuse("by an earlier release")
            for name, value in self._settings.items():
                if (saved := self._saved["settings"].get(name)) != value:
                    self._refuse(f"whose {name} was {saved}, and not {value}")
            self.seed = self._saved["seed"]

    def resumed(self, *data: Any) -> Learned | None:
        """Return the state that was kept, if any. `data` are what identifies the rows."""
        if self._path is None:
            return None
        self._checksum = _checksum(*data)
        if self._saved and self._saved["checksum"] != self._checksum:
            self._refuse("to other data")
        return self._saved.get("state")

    def keep(self, state: Learned, final: bool = False) -> None:
        """Write the state, unless that was done too short a while ago and it is not `final`."""
        start = time.monotonic()
        if self._path is not None and (final or start >= self._due):
            identity = {"settings": self._settings, "checksum": self._checksum, "seed": self.seed}
            write_file(self._path, identity | {"state": state})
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
