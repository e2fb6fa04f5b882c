"""The disk cache of compiled kernels, which may save time but never stops a run."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile


@cache
def _source_digest(folder: Path) -> str:
    files = sorted(folder.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


class KernelCache(FunctionCache):
    """Numba's cache, with files of their own for each signature, processor and version.

    Numba numbers a function's files in the order of compiling, so two processes can give one
    number to different code. Here a file's name follows from what it holds.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled kernel, or None if its files are absent or damaged."""
        self._use_files_for(signature, context.codegen())
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle fails in many ways
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep the compiled kernel if the disk allows."""
        self._use_files_for(signature, compiled.codegen)
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            self.flush()  # saving reads the index, which may be the damaged file
            super().save_overload(signature, compiled)

    def _use_files_for(self, signature: Any, codegen: Any) -> None:
        """Numba holds its compiler lock meanwhile, so no other thread uses the cache."""
        source = self._impl.locator.get_source_stamp()
        # Numba notices changes to a kernel's own file, but not to the routines that it calls.
        own_folder = Path(self._py_func.__code__.co_filename).parent
        folders = [Path(__file__).parent] + [own_folder] * (own_folder.name == "kernels")
        routines = list(map(_source_digest, folders))
        contents = self._index_key(signature, codegen), source, routines, numba.__version__
        digest = hashlib.sha256(repr(contents).encode()).hexdigest()[:16]
        name = f"{self._impl.filename_base}.{digest}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, source)
