"""The one progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LABEL_WIDTH = 9  # characters, so that the bars of successive stages line up


@contextmanager
def progress(label: str, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Show a bar, and yield a function that takes the share done. The bar never moves back."""
    if not shown:
        yield lambda share: None
        return

    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    with bars.Progress(
        label.ljust(_LABEL_WIDTH), *columns, console=Console(stderr=True)
    ) as display:
        task = display.add_task(label, total=1.0)

        def advance(share: float) -> None:
            display.update(task, completed=max(share, display.tasks[0].completed))

        yield advance
        advance(1.0)
