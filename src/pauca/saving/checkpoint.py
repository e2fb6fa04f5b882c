"""Checkpoints: the state of a long fit, kept so that it can go on after being stopped."""

import os
import time
import zlib
from numbers import Integral
from pathlib import Path
from typing import NoReturn

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from pauca._core.aliases import AnyArray
from pauca._core.checks import RandomStateLike
from pauca._core.devices import on_host
from pauca._core.workers import blocks
from pauca.saving.atomic import require_writable
from pauca.saving.model import Learned, read_file, write_file

# These parameters may differ when a fit is resumed.
_FREE_TO_CHANGE = ("n_jobs", "verbose", "sparse_output", "device", "max_iter", "tol")
_TIME_PER_WRITE_TIME = 20  # so that writing takes at most about a twentieth of the time
_CHECKSUM_ROWS = 4096  # copied at a time, which bounds the memory and does not change the checksum
_SEED_LIMIT = 2**31  # seeds below this fit a C long on every platform


class Checkpoint:
    """The file in which a fit keeps its state. With no path it keeps nothing.

    A fit must take all its randomness from `seed`, so that it goes on as it would have.
    """

    def __init__(self, path: str | os.PathLike[str] | None, model: BaseEstimator) -> None:
        self._path = None if path is None else Path(path)
        self._next_write = 0.0
        self._saved: Learned = {}
        self.seed = _seed_from(model.random_state)
        if self._path is None:
            return

        require_writable(self._path)
        self._settings = {"model": type(model).__name__}
        for name, value in model.get_params().items():
            if name not in _FREE_TO_CHANGE:
                self._settings[name] = _fingerprint(value)

        if self._path.exists():
            self._saved = read_file(self._path)
            if not isinstance(self._saved, dict):
                raise ValueError(f"{path} holds a model, and is no checkpoint; give another name")
            self._require_same_settings()
            self.seed = self._saved["seed"]

    def load(self, *data: AnyArray | int) -> Learned | None:
        """Return the state that was kept, if any. `data` identify the rows, and must match."""
        if self._path is None:
            return None
        self._checksum = _checksum(*data)
        if self._saved and self._saved["checksum"] != self._checksum:
            self._refuse("to other data")
        return self._saved.get("state")

    def save(self, state: Learned, final: bool = False) -> None:
        """Write the state, unless that was done too short a while ago and it is not `final`."""
        start = time.monotonic()
        if self._path is not None and (final or start >= self._next_write):
            identity = {"settings": self._settings, "checksum": self._checksum, "seed": self.seed}
            write_file(self._path, identity | {"state": state})
            duration = time.monotonic() - start
            self._next_write = start + _TIME_PER_WRITE_TIME * duration

    def _require_same_settings(self) -> None:
        """Refuse a file that was written for another kind of model or other parameters."""
        if not self._saved:
            self._refuse("by an earlier release")
        for name, value in self._settings.items():
            saved = self._saved["settings"].get(name)
            if saved != value:
                self._refuse(f"whose {name} was {saved}, and not {value}")

    def _refuse(self, difference: str) -> NoReturn:
        """Raise the error which says how the file's fit differs from this one."""
        raise ValueError(
            f"{self._path} is the checkpoint of a fit {difference}; remove it to start afresh"
        )


def _seed_from(random_state: RandomStateLike) -> int:
    """Return `random_state` if it is a whole number, and else a seed that is drawn from it."""
    random = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else random.randint(_SEED_LIMIT))


def _fingerprint(value: object) -> str:
    """Return text that identifies a parameter's value, and is the same in every process."""
    if len(getattr(value, "shape", ())) == 2:
        return f"an array with checksum {_checksum(np.asarray(on_host(value), float))}"
    has_own_repr = type(value).__repr__ is not object.__repr__
    if isinstance(value, np.random.RandomState) or not has_own_repr:  # it would show an address
        return type(value).__name__
    return repr(value.item() if isinstance(value, np.generic) else value)


def _checksum(*data: AnyArray | int) -> int:
    """Return the CRC-32 of the bytes of some arrays and numbers, row by row."""
    checksum = 0
    for each in data:
        array: AnyArray = each if hasattr(each, "shape") else np.atleast_1d(each)
        for rows in blocks(array.shape[0], _CHECKSUM_ROWS):
            block = np.ascontiguousarray(on_host(array[rows, ...]))
            checksum = zlib.crc32(block.data, checksum)
    return checksum
