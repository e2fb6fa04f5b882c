"""Say which file an error is about. `pauca --help` loads this module, so it imports little."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def naming(name: str | os.PathLike[str]) -> Iterator[None]:
    """Add the name of a file, or of other input, to the errors that a `with` block raises.

    A ValueError gets the name before its message, unless the message already starts with it. An
    OSError gets it as its `filename`, unless it has one. A ConnectionError is about no file, so
    it passes unchanged.
    """
    try:
        yield
    except ValueError as error:
        if str(error).startswith(str(name)):
            raise
        raise ValueError(f"{name}: {error}") from error
    except OSError as error:
        if error.filename or isinstance(error, ConnectionError) or str(error).startswith(str(name)):
            raise
        if error.errno is None:  # which is how pyarrow reports damage
            raise ValueError(f"{name}: it is damaged ({error})") from error
        raise OSError(error.errno, error.strerror, str(name)) from error
