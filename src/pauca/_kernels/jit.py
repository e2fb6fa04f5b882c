"""The two decorators that compile pauca's kernels with Numba."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher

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
        _notice.advice = "to keep them, set NUMBA_CACHE_DIR to a folder that you can write in"
    _notice.kernels.add(compiled)
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined, and may not allocate."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, _nrt=False, **options, **_OPTIONS))


class _CompilationNotice(event.Listener):
    """A listener that explains the pause, once, when a kernel is not in the cache."""

    def __init__(self) -> None:
        self.kernels: set[Dispatcher] = set()
        self.announced = False
        self.advice = "later runs reuse them"

    def on_start(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"] in self.kernels and not self.announced:
            self.announced = True
            logging.getLogger("pauca").warning(
                f"pauca is compiling its kernels for this machine; {self.advice}."
            )

    def on_end(self, compilation: event.Event) -> None:
        """Do nothing; Numba requires this method of every listener."""


_notice = _CompilationNotice()
event.register("numba:compile", _notice)
