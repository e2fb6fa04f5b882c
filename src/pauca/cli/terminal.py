"""What the commands share: plain one-line messages, and checks on where they write."""

from collections.abc import Sequence
from pathlib import Path

import typer

from pauca._core.text import printable
from pauca.saving.atomic import replacing

_WIDEST_COLUMN = 40  # characters; one long name should not push every row off the screen


def say(message: str, err: bool = False) -> None:
    """Print one line. Control characters in users' text are shown, not obeyed."""
    typer.echo(printable(message), err=err)


def note(message: str) -> None:
    """Print one line, of what was worked out, on standard error."""
    say(message, err=True)


def say_table(*rows: Sequence[str]) -> None:
    """Print rows in columns that line up."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def describe(error: BaseException) -> str:
    """Return an error as one line for a user."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def check_report(path: Path | None) -> None:
    """Refuse a name that a browser would not open as a page."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{path}: a report's name must end in .html")


def write_page(path: Path, page: str) -> None:
    """Write a report, whole or not at all."""
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
