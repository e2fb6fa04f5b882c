"""Figures of factor models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pauca.plot.style import ACCENT, INK, chart, literal

_MOST_POINTS = 20_000
_MARKERS = "osD^vP<>Xh"


def cost_curve(costs: Mapping[int, float], chosen: int) -> Figure:
    """The cost against the number of factors, above the least."""
    figure, axes = chart("Number of factors", "Cost above the best, in nats")
    extra = np.array(list(costs.values())) - min(costs.values())
    axes.plot(list(costs), extra, "o-", color=INK)
    axes.plot(
        chosen, extra[list(costs).index(chosen)], "o", color=ACCENT, markersize=11, fillstyle="none"
    )
    axes.set_yscale("symlog", linthresh=10)
    axes.set_ylim(-1, 2 * max(extra.max(), 10))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def row_map(
    scores: ArrayLike,
    groups: Sequence[Any] | None = None,
    marked: Mapping[int, str] | None = None,
    names: Sequence[str] = ("F1", "F2"),
) -> Figure:
    """Each row at its first two scores, coloured by `groups`, with some rows `marked` by a text.

    A single factor is drawn against the row's number.
    """
    points = np.asarray(scores, float)[:, :2]
    if points.shape[1] == 1:
        points, names = np.c_[1 + np.arange(len(points)), points], ("Row", names[0])
    figure, axes = chart(literal(names[0]), literal(names[1]), size=(8, 5))
    labels = np.array(
        [
            "" if each is None else str(each)
            for each in ([None] * len(points) if groups is None else groups)
        ]
    )
    shown = np.arange(len(points)) % (1 + len(points) // _MOST_POINTS) == 0
    style = {"s": np.clip(8000 / shown.sum(), 3, 24), "alpha": 0.7, "linewidths": 0}
    axes.scatter(*points[shown & (labels == "")].T, color=INK if groups is None else "0.7", **style)
    levels = sorted(set(labels) - {""})
    drawn = [
        axes.scatter(
            *points[shown & (labels == level)].T, marker=_MARKERS[at % 10], color=f"C{at}", **style
        )
        for at, level in enumerate(levels)
    ]
    if drawn:
        scale = (30 / style["s"]) ** 0.5
        axes.legend(
            drawn,
            map(literal, levels),
            frameon=False,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            markerscale=scale,
        )
    for row, text in (marked or {}).items():
        axes.plot(
            *points[row], "o", color="black", fillstyle="none", markersize=8, markeredgewidth=0.8
        )
        axes.annotate(literal(text), points[row], (6, 4), textcoords="offset points", fontsize=8)
    return figure
