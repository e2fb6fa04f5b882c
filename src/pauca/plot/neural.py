"""Figures of neural codes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from pauca.plot.style import ACCENT, INK, panels

if TYPE_CHECKING:
    import pandas as pd

# For each column of `against_density`, the panel's title and the label of its vertical axis.
_TRADE_OFF_PANELS = {
    "capacity": ("Capacity", "Bits"),
    "ghosts": ("Interference", "Absent items seen among ten"),
    "associations": ("Memory", "Pairs in a Willshaw net"),
    "fault_tolerance": ("Fault tolerance", "Right, with a quarter flipped"),
    "generalisation": ("Generalisation", "Right on unseen items"),
    "one_pass_accuracy": ("Ease of learning", "Right after one pass"),
}

# For each of three columns of `fit_gabors`, the histogram's label and the top of its range.
_GABOR_PANELS = {
    "orientation": ("Orientation, in degrees", 180),
    "frequency": ("Frequency, in cycles a pixel", 0.5),  # the Nyquist frequency
    "bandwidth": ("Bandwidth, in octaves up to 4", 4),
}
_GABOR_BINS = 18  # ten degrees of orientation each

_MAX_PROFILES = 200  # the lines of more units would merge
_MAX_PROFILE_POINTS = 300  # a panel is too narrow to show more
_SPARSENESS_BINS = 25  # fine enough for a shape, with the hundred or so units of a recording


def trade_offs(survey: pd.DataFrame) -> Figure:
    """Plot six properties of codes against their density.

    Parameters
    ----------
    survey : DataFrame
        The result of `pauca.codes.against_density`.

    Returns
    -------
    figure : matplotlib.figure.Figure

    Examples
    --------
    >>> from pauca import codes, plot
    >>> figure = plot.trade_offs(codes.against_density(12))
    >>> [axes.get_title() for axes in figure.axes[:3]]
    ['Capacity', 'Interference', 'Memory']
    """
    figure, grid = panels(2, 3)
    for axes, (column, (title, label)) in zip(grid, _TRADE_OFF_PANELS.items(), strict=True):
        axes.semilogx(survey["density"], survey[column], "o-", color=INK, markersize=4)
        axes.set(xlabel="Density", ylabel=label, title=title)
        axes.xaxis.set_major_formatter("{x:g}")
    return figure


def gabor_statistics(fits: pd.DataFrame) -> Figure:
    """Plot histograms of the orientations, frequencies and bandwidths of Gabor fits.

    Parameters
    ----------
    fits : DataFrame
        The result of `pauca.images.fit_gabors`.

    Returns
    -------
    figure : matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import images, plot
    >>> atoms = np.random.default_rng(0).normal(size=(5, 36))
    >>> figure = plot.gabor_statistics(images.fit_gabors(atoms, shape=(6, 6)))
    >>> figure.axes[0].get_xlabel()
    'Orientation, in degrees'
    """
    figure, grid = panels(1, 3)
    for axes, (column, (label, top)) in zip(grid, _GABOR_PANELS.items(), strict=True):
        axes.hist(fits[column].dropna().clip(upper=top), _GABOR_BINS, range=(0, top), color=INK)
        axes.set_xlabel(label)
    grid[0].set(ylabel="Atoms", xticks=range(0, 181, 45))
    return figure


def sparseness(
    responses: np.ndarray, population: pd.Series, lifetime: pd.Series, measure: str
) -> Figure:
    """Plot each unit's responses from strongest to weakest, and the distributions of one measure.

    `responses` has shape (stimuli, units). `population` has the named measure for each stimulus,
    and `lifetime` for each unit.
    """
    figure, (profile_axes, population_axes, lifetime_axes) = panels(1, 3)

    magnitudes = abs(responses[:, :: 1 + responses.shape[1] // _MAX_PROFILES])
    peaks = np.fmax.reduce(magnitudes, axis=0)
    profiles = -np.sort(-magnitudes[:, peaks > 0] / peaks[peaks > 0], axis=0)
    ranks = np.unique(np.linspace(0, len(profiles) - 1, _MAX_PROFILE_POINTS).astype(int))
    profile_axes.plot(1 + ranks, profiles[ranks], color=INK, alpha=0.25, linewidth=0.8)
    profile_axes.set(xlabel="Stimuli, strongest first", ylabel="Response over the unit's peak")

    for axes, values, kind, counted in (
        (population_axes, population, "Population", "Stimuli"),
        (lifetime_axes, lifetime, "Lifetime", "Units"),
    ):
        axes.hist(values.dropna(), _SPARSENESS_BINS, range=(0, 1), color=INK)
        axes.axvline(values.mean(), color=ACCENT)
        axes.set(xlabel=f"{kind} sparseness ({measure})", ylabel=counted)
    return figure
