"""The two decorators that compile pauca's kernels."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from pauca._kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: cached on disk, and free of the GIL.

    It may call routines from its own file, from `pauca._kernels`, and from its own folder if that
    is named `kernels`. The cache notices changes in those places only.
    """
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    try:
        compiled._cache = KernelCache(function)
    except RuntimeError:  # no cache folder is writable
        _announcer.outlook = "to keep them, set NUMBA_CACHE_DIR to a folder that you can write in"
    _announcer.kernels.add(compiled)
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined, and may not allocate."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, _nrt=False, **options, **_OPTIONS))


class _Announcer(event.Listener):
    """Explains the pause, once, when a kernel is not in the cache."""

    def __init__(self) -> None:
        self.kernels: set[Any] = set()
        self.announced, self.outlook = False, "later runs reuse them"

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] in self.kernels and not self.announced:
            self.announced = True
            logging.getLogger("pauca").warning(
                f"pauca is compiling its kernels for this machine; {self.outlook}."
            )

    def on_end(self, compilation: Any) -> None:
        pass


_announcer = _Announcer()
event.register("numba:compile", _announcer)
