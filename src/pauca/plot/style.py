"""The look that all figures share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, FAINT, ACCENT = "#1f5f8b", "#8a8f98", "#c2571a"
_LONGEST_LABEL = 40


def chart(x: str, y: str, size: tuple[float, float] = (4.5, 3.2)) -> tuple[Figure, Axes]:
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def panels(n_rows: int, n_columns: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(10, 3 * n_rows), layout="constrained")
    grid = list(np.ravel(figure.subplots(n_rows, n_columns, squeeze=False)))
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def literal(text: str) -> str:
    """Users' text as a label. Matplotlib would read dollar signs as mathematics."""
    text = "".join(c if c.isprintable() else " " for c in str(text))
    short = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return short.replace("$", r"\$")
