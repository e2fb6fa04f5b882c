"""What the commands share: plain one-line messages, and checks on where they write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from pauca._core.text import printable
from pauca.saving.atomic import replacing

Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Threads to use.  [default: every core]"),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Random seed.")]


def say(message: str, err: bool = False) -> None:
    """Print one line. Control characters in users' text are shown, not obeyed."""
    typer.echo(printable(message), err=err)


def say_table(*rows: Sequence[str]) -> None:
    """Print rows in columns that line up."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [min(max(map(len, column)), 40) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"out of memory. {error}" if isinstance(error, MemoryError) else str(error)


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file that bad input came from, unless the error does."""
    try:
        yield
    except ValueError as error:
        if str(error).startswith(str(path)):
            raise
        raise ValueError(f"{path}: {error}") from error


def check_report(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{path}: a report's name must end in .html")


def write_page(path: Path, page: str) -> None:
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
