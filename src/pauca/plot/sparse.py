"""Figures of dictionaries and their codes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogFormatter
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix
from pauca.plot.style import FAINT, INK, chart, literal


def atoms(
    D: ArrayLike,
    shape: Sequence[int] | None = None,
    across: int | None = None,
    features: Sequence[str] = (),
) -> Figure:
    """Draw each atom as a patch of the given shape, or else as one line of a heat map.

    Every atom is scaled to its own range, with mid-grey at zero. `across` is the number in a row,
    and `features` names the columns of a heat map.
    """
    D = as_matrix(D, "D").astype(np.float64)
    peaks = np.abs(D).max(axis=1, keepdims=True)
    shades = 0.5 + 0.5 * D / np.where(peaks > 0, peaks, 1)
    if shape is None:
        figure, axes = chart("Feature", "Atom", size=(9, 6))
        axes.imshow(shades, cmap="gray", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        axes.locator_params(integer=True)
        if named := range(len(features))[:: 1 + len(features) // 50]:
            axes.set_xticks(named, [literal(features[at]) for at in named], rotation=90)
        return figure
    if math.prod(shape) != D.shape[1]:
        raise ValueError(f"Atoms of {D.shape[1]} features are not patches of shape {tuple(shape)}")
    sheet = _contact_sheet(shades.reshape(len(D), shape[0], shape[1], -1), across)
    figure = Figure(figsize=(9, 9 * sheet.shape[0] / sheet.shape[1]))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(sheet, interpolation="nearest")
    axes.set_axis_off()
    return figure


def activities(codes: Any) -> Figure:
    """The distribution of all entries of dense or sparse codes, beside a Gaussian's."""
    codes = scipy.sparse.csr_array(codes)
    cells, values = math.prod(codes.shape), codes.data.astype(np.float64)
    spread = scipy.linalg.norm(values) / math.sqrt(cells) or 1.0
    reach = np.quantile(np.abs(values), 0.999) / spread if len(values) else 1.0
    edges = np.linspace(-reach, reach, 82)
    counts = np.histogram(values / spread, edges)[0]
    counts[len(counts) // 2] += cells - len(values)
    gaussian = np.diff([math.erf(edge / math.sqrt(2)) for edge in edges]) / 2
    figure, axes = chart("Activity, in standard deviations", "Share of activities")
    axes.stairs(counts / cells, edges, fill=True, color=INK, label="Codes")
    axes.plot((edges[1:] + edges[:-1]) / 2, gaussian, color=FAINT, label="Gaussian")
    axes.set_ylim(counts[counts > 0].min() / cells / 2, 1.5)
    axes.set_yscale("log")
    axes.legend(frameon=False)
    return figure


def learning_curve(model: Any) -> Figure:
    """The objective against the rows seen, for a fitted `SparseCoding`."""
    if not hasattr(model, "learning_curve_"):
        raise ValueError("The model has no learning curve; only fit records one")
    seen, objective = model.learning_curve_.T
    figure, axes = chart("Rows seen", "Objective")
    axes.semilogx(seen, objective, marker="o", markersize=4, color=INK)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(0, 0)))
    return figure


def _contact_sheet(tiles: np.ndarray, across: int | None) -> np.ndarray:
    """Grey or RGB tiles in a grid, by default twice as wide as high, with white lines between."""
    count, height, width, _ = tiles.shape
    across = across or math.ceil(math.sqrt(2 * count))
    down = math.ceil(count / across)
    cells = np.ones((down * across, height + 1, width + 1, 3))
    cells[:count, :height, :width] = tiles
    grid = cells.reshape(down, across, height + 1, width + 1, 3).swapaxes(1, 2)
    return grid.reshape(down * (height + 1), across * (width + 1), 3)[:-1, :-1]
