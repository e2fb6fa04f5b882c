"""The one progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(label: str, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar never moves back."""
    if not shown:
        yield lambda share: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    with bars.Progress(f"{label:<9}", *columns, console=Console(stderr=True)) as display:
        task = display.add_task(label, total=1.0)

        def advance(share: float) -> None:
            display.update(task, completed=max(share, display.tasks[0].completed))

        yield advance
        advance(1.0)
