"""Figures of dictionaries and their codes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy.linalg
import scipy.sparse
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogFormatter
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix
from pauca.plot.style import FAINT, INK, chart, literal

if TYPE_CHECKING:
    from pauca.sparse.estimator import SparseCoding

# A figure of atoms has this width, in inches, and fills a report's.
_ATOMS_WIDTH = 9
# More names than this under a heat map would overlap.
_MAX_FEATURE_LABELS = 50
# The histogram of activities spans this quantile of their magnitudes, so outliers do not squash it.
_ACTIVITY_QUANTILE = 0.999
# It has an odd number of bins, so that the middle one is centred on zero.
_ACTIVITY_BINS = 81


def atoms(
    D: ArrayLike,
    shape: Sequence[int] | None = None,
    across: int | None = None,
    features: Sequence[str] = (),
) -> Figure:
    """Draw each atom as a patch, or else as one line of a heat map.

    Every atom is scaled to its own range, with mid-grey at zero.

    Parameters
    ----------
    D : array-like of shape (atoms, features)
        The dictionary, such as a model's `components_`.
    shape : (height, width) or (height, width, 3), optional
        The shape of a patch. Without it, the figure is a heat map.
    across : int, optional
        The number of patches in a row. By default, the grid is twice as wide as high.
    features : sequence of str, optional
        The names of a heat map's columns.

    Returns
    -------
    figure : matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import plot
    >>> figure = plot.atoms(np.eye(16), shape=(4, 4), across=8)
    >>> figure.axes[0].images[0].get_size()  # 2 x 8 patches, with lines between them
    (9, 39)
    """
    D = as_matrix(D, "D").astype(np.float64)
    peaks = np.abs(D).max(axis=1, keepdims=True)
    intensities = 0.5 + 0.5 * D / np.where(peaks > 0, peaks, 1)
    if shape is None:
        return _heat_map(intensities, features)
    if math.prod(shape) != D.shape[1]:
        raise ValueError(f"Atoms of {D.shape[1]} features are not patches of shape {tuple(shape)}")

    montage = _montage(intensities.reshape(len(D), shape[0], shape[1], -1), across)
    figure = Figure(figsize=(_ATOMS_WIDTH, _ATOMS_WIDTH * montage.shape[0] / montage.shape[1]))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(montage, interpolation="nearest")
    axes.set_axis_off()
    return figure


def activities(codes: ArrayLike | scipy.sparse.sparray) -> Figure:
    """Plot the distribution of all the entries of codes, beside a Gaussian of the same power.

    Parameters
    ----------
    codes : array-like or sparse matrix of shape (rows, atoms)
        The codes, such as a model's `transform` returns. Their zeros count too.

    Returns
    -------
    figure : matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import plot
    >>> figure = plot.activities(np.random.default_rng(0).laplace(size=(100, 20)))
    >>> figure.axes[0].get_legend_handles_labels()[1]
    ['Codes', 'Gaussian']
    """
    matrix = scipy.sparse.csr_array(codes)
    n_cells = math.prod(matrix.shape)
    nonzeros = matrix.data.astype(np.float64)
    rms = scipy.linalg.norm(nonzeros) / math.sqrt(n_cells) or 1.0

    limit = np.quantile(np.abs(nonzeros), _ACTIVITY_QUANTILE) / rms if len(nonzeros) else 1.0
    edges = np.linspace(-limit, limit, _ACTIVITY_BINS + 1)
    counts, _ = np.histogram(nonzeros / rms, edges)
    counts[_ACTIVITY_BINS // 2] += n_cells - len(nonzeros)
    gaussian = np.diff([math.erf(edge / math.sqrt(2)) for edge in edges]) / 2

    figure, axes = chart("Activity, in standard deviations", "Share of activities")
    axes.stairs(counts / n_cells, edges, fill=True, color=INK, label="Codes")
    axes.plot((edges[1:] + edges[:-1]) / 2, gaussian, color=FAINT, label="Gaussian")
    axes.set_ylim(bottom=counts[counts > 0].min() / n_cells / 2, top=1.5)
    axes.set_yscale("log")
    axes.legend(frameon=False)
    return figure


def learning_curve(model: SparseCoding) -> Figure:
    """Plot the objective of dictionary learning against the number of rows seen.

    Parameters
    ----------
    model : SparseCoding
        A model that was fitted by `fit`, which records its `learning_curve_`.

    Returns
    -------
    figure : matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> import pauca
    >>> X = np.random.default_rng(0).laplace(size=(200, 4))
    >>> figure = pauca.plot.learning_curve(pauca.SparseCoding(4, random_state=0).fit(X))
    >>> figure.axes[0].get_xlabel()
    'Rows seen'
    """
    if not hasattr(model, "learning_curve_"):
        raise ValueError("The model has no learning curve; only fit records one")
    rows_seen, objective = model.learning_curve_.T
    figure, axes = chart("Rows seen", "Objective")
    axes.semilogx(rows_seen, objective, marker="o", markersize=4, color=INK)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(0, 0)))
    return figure


def _heat_map(intensities: np.ndarray, features: Sequence[str]) -> Figure:
    """Draw (atoms, features) intensities from 0 to 1, with as many features named as will fit."""
    figure, axes = chart("Feature", "Atom", size=(_ATOMS_WIDTH, 6))
    axes.imshow(intensities, cmap="gray", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    axes.locator_params(integer=True)
    ticks = range(0, len(features), 1 + len(features) // _MAX_FEATURE_LABELS)
    if ticks:
        axes.set_xticks(ticks, [literal(features[index]) for index in ticks], rotation=90)
    return figure


def _montage(tiles: np.ndarray, across: int | None) -> np.ndarray:
    """Return (tiles, height, width, channels) tiles as one RGB grid, with white lines between."""
    count, height, width, _ = tiles.shape
    across = across or math.ceil(math.sqrt(2 * count))
    down = math.ceil(count / across)

    cells = np.ones((down * across, height + 1, width + 1, 3))
    cells[:count, :height, :width] = tiles
    grid = cells.reshape(down, across, height + 1, width + 1, 3).swapaxes(1, 2)
    return grid.reshape(down * (height + 1), across * (width + 1), 3)[:-1, :-1]
