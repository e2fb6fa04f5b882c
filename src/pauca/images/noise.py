"""Estimate the level of white noise in an image."""

from functools import reduce
from typing import Any

import numpy as np

from pauca.images.patching import windows

_SIDE, _MOST_PATCHES = 7, 60_000
_FLATTEST, _ROWS_A_DIRECTION = 0.3, 120


def noise_level(shades: np.ndarray) -> float:
    """From the directions in which the flattest patches vary least, where there is only noise.

    As in Chen, Zhu and Heng (2015), those are the most eigenvalues whose mean is not above their
    median. Patches that reach an end of the range or a blank margin have lost noise, so they are
    left out if enough others remain, or else one channel that has enough is used.
    """
    pixels = shades.shape[0] * shades.shape[1]
    side = int(min(_SIDE, *shades.shape[:2], (pixels / 30 / shades.shape[2]) ** 0.5))
    if side < 2:
        raise ValueError(
            f"An image of shape {shades.shape[:2]} is too small to show its noise; give sigma"
        )
    step = 1 + int((pixels / _MOST_PATCHES) ** 0.5)
    whole = _with_all_their_noise(shades, side, step)
    if shades.shape[2] > 1 and whole.all(axis=1).mean() < 0.3 < whole.mean(axis=0).max():
        return noise_level(shades[..., [whole.mean(axis=0).argmax()]])
    view = windows(shades, side)[::step, ::step]
    kept = np.reshape(whole.all(axis=1), view.shape[:2])
    view = view[kept] if kept.sum() > 30 * view[0, 0].size else view
    rows = view.astype(np.float64, "C").reshape(-1, side * side * shades.shape[2])
    unit = float(shades.max()) - float(shades.min()) or 1
    rows -= np.full(len(rows), 1 / len(rows)) @ rows
    rows *= 1 / unit

    variances, axes = np.linalg.eigh(rows.T @ rows / (len(rows) - 1))
    if (share := max(_FLATTEST, _ROWS_A_DIRECTION * len(axes) / len(rows))) < 1:
        # Flatness is judged along the other directions, so it does not pick weak noise.
        half = len(axes) // 2
        busy = slice(half, -shades.shape[2])
        codes = rows @ (axes[:, busy] / np.sqrt(abs(variances[busy]) + 1e-30))
        detail = np.vecdot(codes, codes)
        flattest = rows[detail <= np.quantile(detail, share)] @ axes[:, :half]
        variances = np.linalg.eigvalsh(np.cov(flattest.T))
    variances = variances.clip(0)
    count = next(
        n
        for n in range(len(variances), 0, -1)
        if variances[:n].mean() <= (variances[(n - 1) // 2] + variances[n // 2]) / 2
    )
    return unit * float(np.sqrt(variances[:count].mean()))


def _with_all_their_noise(shades: np.ndarray, side: int, step: int) -> np.ndarray:
    """For each patch and channel: whether it is inside the range, and has no constant line."""

    def over(combine: Any, cells: np.ndarray, length: int, axis: int) -> np.ndarray:
        lines = cells.swapaxes(0, axis)
        runs = (lines[start : len(lines) - length + 1 + start : step] for start in range(length))
        return reduce(combine, runs).swapaxes(0, axis)

    inside = (shades > shades.min()) & (shades < shades.max())
    whole = over(np.logical_and, over(np.logical_and, inside, side, 0), side, 1)
    for axis in 0, 1:
        varies = over(np.logical_or, np.diff(shades, axis=axis) != 0, side - 1, axis)
        whole = whole & over(np.logical_and, varies, side, 1 - axis)
    return whole.reshape(-1, shades.shape[2])
