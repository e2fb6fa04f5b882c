"""The look that all figures share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK = "#1f5f8b"  # blue, for the data
FAINT = "#8a8f98"  # grey, for what they are compared with
ACCENT = "#c2571a"  # orange, for the one thing to notice

# Two charts of this size, in inches, fit side by side in a report.
_CHART_SIZE = (4.5, 3.2)
# A row of panels has this size, in inches, and fills a report's width.
_PANEL_ROW_SIZE = (10, 3)
# A label of more characters than this would squeeze the axes.
_MAX_LABEL_LENGTH = 40


def chart(x: str, y: str, size: tuple[float, float] = _CHART_SIZE) -> tuple[Figure, Axes]:
    """Return a new figure and its single axes, which have the labels `x` and `y`."""
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def panels(n_rows: int, n_columns: int) -> tuple[Figure, list[Axes]]:
    """Return a new figure and its grid of axes, in reading order."""
    width, row_height = _PANEL_ROW_SIZE
    figure = Figure(figsize=(width, row_height * n_rows), layout="constrained")
    grid = list(np.ravel(figure.subplots(n_rows, n_columns, squeeze=False)))
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def literal(text: str) -> str:
    """Return a user's text as a short label, in which dollar signs do not start mathematics."""
    label = "".join(character if character.isprintable() else " " for character in str(text))
    if len(label) > _MAX_LABEL_LENGTH:
        label = label[: _MAX_LABEL_LENGTH - 1] + "…"
    return label.replace("$", r"\$")
