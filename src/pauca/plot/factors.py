"""Figures of factor models."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pauca.plot.style import ACCENT, INK, chart, literal

# The axis of costs is linear up to this many nats, where models are close, and then logarithmic.
_LINEAR_COST_RANGE = 10

# More points than this only hide one another, and are slow to draw.
_MAX_POINTS = 20_000
# The markers share this area, in points squared, so that they shrink as they crowd.
_TOTAL_MARKER_AREA = 8000
# Each marker's area stays within these bounds, so that it is visible and not clumsy.
_MARKER_AREA_BOUNDS = (3, 24)
# Markers in the legend have this area, at which their shapes can be told apart.
_LEGEND_MARKER_AREA = 30
# Groups differ in shape as well as in colour, for readers who cannot rely on colour.
_MARKERS = "osD^vP<>Xh"


def cost_curve(costs: Mapping[int, float], chosen: int) -> Figure:
    """Plot the cost, which is the negative evidence lower bound, against the number of factors.

    Parameters
    ----------
    costs : mapping from int to float
        The cost in nats for each number of factors. It is drawn as its excess over the least.
    chosen : int
        The number of factors to ring.

    Returns
    -------
    figure : matplotlib.figure.Figure

    Examples
    --------
    >>> from pauca import plot
    >>> figure = plot.cost_curve({1: 950.0, 2: 900.0, 3: 904.0}, chosen=2)
    >>> figure.axes[0].lines[0].get_ydata()
    array([50.,  0.,  4.])
    """
    sizes = list(costs)
    excess = np.array(list(costs.values())) - min(costs.values())
    chosen_excess = excess[sizes.index(chosen)]

    figure, axes = chart("Number of factors", "Cost above the best, in nats")
    axes.plot(sizes, excess, "o-", color=INK)
    axes.plot(chosen, chosen_excess, "o", color=ACCENT, markersize=11, fillstyle="none")
    axes.set_yscale("symlog", linthresh=_LINEAR_COST_RANGE)
    axes.set_ylim(-1, 2 * max(excess.max(), _LINEAR_COST_RANGE))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def row_map(
    scores: ArrayLike,
    groups: Sequence[object] | None = None,
    marked: Mapping[int, str] | None = None,
    names: Sequence[str] = ("F1", "F2"),
) -> Figure:
    """Plot each row at its first two factor scores.

    Parameters
    ----------
    scores : array-like of shape (rows, factors)
        A single factor is drawn against the row's number. At most 20,000 evenly spaced rows show.
    groups : sequence of length rows, optional
        A label for each row, which sets its colour and marker. None is no group.
    marked : mapping from int to str, optional
        The indices of rows to ring, with a text for each.
    names : sequence of str, default=("F1", "F2")
        The names of the factors.

    Returns
    -------
    figure : matplotlib.figure.Figure

    Examples
    --------
    >>> from pauca import plot
    >>> figure = plot.row_map([[0, 1], [1, 0], [2, 2]], groups=["a", "b", "a"], marked={2: "odd"})
    >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    ['a', 'b']
    """
    points = np.asarray(scores, float)[:, :2]
    n_rows = len(points)
    if points.shape[1] == 1:
        points = np.c_[1 + np.arange(n_rows), points]
        names = "Row", names[0]
    row_groups = [None] * n_rows if groups is None else groups
    labels = np.array(["" if group is None else str(group) for group in row_groups])

    is_shown = np.arange(n_rows) % (1 + n_rows // _MAX_POINTS) == 0
    marker_area = np.clip(_TOTAL_MARKER_AREA / is_shown.sum(), *_MARKER_AREA_BOUNDS)
    style = {"s": marker_area, "alpha": 0.7, "linewidths": 0}

    figure, axes = chart(literal(names[0]), literal(names[1]), size=(8, 5))
    ungrouped = points[is_shown & (labels == "")]
    axes.scatter(*ungrouped.T, color=INK if groups is None else "0.7", **style)

    levels = sorted(set(labels) - {""})
    handles = []
    for index, level in enumerate(levels):
        members = points[is_shown & (labels == level)]
        marker = _MARKERS[index % len(_MARKERS)]
        handles.append(axes.scatter(*members.T, marker=marker, color=f"C{index}", **style))
    if handles:
        axes.legend(
            handles,
            map(literal, levels),
            frameon=False,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            markerscale=(_LEGEND_MARKER_AREA / marker_area) ** 0.5,
        )

    for row, text in (marked or {}).items():
        axes.plot(
            *points[row], "o", color="black", fillstyle="none", markersize=8, markeredgewidth=0.8
        )
        axes.annotate(literal(text), points[row], (6, 4), textcoords="offset points", fontsize=8)
    return figure
