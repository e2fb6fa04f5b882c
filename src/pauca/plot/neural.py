"""Figures of neural codes."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pauca.plot.style import ACCENT, INK, panels

_TRADE_OFFS = {
    "capacity": ("Capacity", "bits"),
    "ghosts": ("Interference", "absent items seen among ten"),
    "associations": ("Memory", "pairs in a Willshaw net"),
    "fault_tolerance": ("Fault tolerance", "right, with a quarter flipped"),
    "generalisation": ("Generalisation", "right on unseen items"),
    "one_pass_accuracy": ("Ease of learning", "right after one pass"),
}


def trade_offs(survey: Any) -> Figure:
    """Each column of `pauca.codes.against_density` against the density."""
    figure, grid = panels(2, 3)
    for axes, (name, (title, unit)) in zip(grid, _TRADE_OFFS.items(), strict=True):
        axes.semilogx(survey["density"], survey[name], "o-", color=INK, markersize=4)
        axes.set(xlabel="Density", ylabel=unit[0].upper() + unit[1:], title=title)
        axes.xaxis.set_major_formatter("{x:g}")
    return figure


def gabor_statistics(fits: Any) -> Figure:
    """The orientations, frequencies and bandwidths in a frame from `pauca.images.fit_gabors`."""
    figure, grid = panels(1, 3)
    labels = (
        "Orientation, in degrees",
        "Frequency, in cycles a pixel",
        "Bandwidth, in octaves up to 4",
    )
    for axes, name, label, end in zip(
        grid, ("orientation", "frequency", "bandwidth"), labels, (180, 0.5, 4), strict=True
    ):
        axes.hist(fits[name].dropna().clip(upper=end), 18, range=(0, end), color=INK)
        axes.set_xlabel(label)
    grid[0].set(ylabel="Atoms", xticks=range(0, 181, 45))
    return figure


def sparseness(responses: np.ndarray, population: Any, lifetime: Any, measure: str) -> Figure:
    """Each unit's responses from strongest to weakest, and how one measure is distributed."""
    figure, (profile, *histograms) = panels(1, 3)
    sizes = abs(responses[:, :: 1 + responses.shape[1] // 200])
    peaks = np.fmax.reduce(sizes, axis=0)
    ranked = -np.sort(-sizes[:, peaks > 0] / peaks[peaks > 0], axis=0)
    ranks = np.unique(np.linspace(0, len(ranked) - 1, 300).astype(int))
    profile.plot(1 + ranks, ranked[ranks], color=INK, alpha=0.25, linewidth=0.8)
    profile.set(xlabel="Stimuli, strongest first", ylabel="Response over the unit's peak")
    titles = ("Population", "Stimuli"), ("Lifetime", "Units")
    for axes, values, (title, counted) in zip(
        histograms, (population, lifetime), titles, strict=True
    ):
        axes.hist(values.dropna(), 25, range=(0, 1), color=INK)
        axes.axvline(values.mean(), color=ACCENT)
        axes.set(xlabel=f"{title} sparseness ({measure})", ylabel=counted)
    return figure
