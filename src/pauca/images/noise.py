"""Estimate the level of white noise in an image."""

import numpy as np

from pauca.images.patching import windows

_SIDE, _MOST_PATCHES = 7, 60_000


def noise_level(shades: np.ndarray) -> float:
    """From the directions in which patches vary least, where noise is nearly all that there is.

    As in Chen, Zhu and Heng (2015), those are the most eigenvalues whose mean is not above their
    median. Patches with a pixel at the end of an integer type's range have lost noise, so they are
    left out if enough others remain.
    """
    pixels = shades.shape[0] * shades.shape[1]
    side = int(min(_SIDE, *shades.shape[:2], (pixels / 30 / shades.shape[2]) ** 0.5))
    if side < 2:
        raise ValueError(
            f"An image of shape {shades.shape[:2]} is too small to show its noise; give sigma"
        )
    step = 1 + int((pixels / _MOST_PATCHES) ** 0.5)
    rows = windows(shades, side)[::step, ::step].reshape(-1, side * side * shades.shape[2])
    if shades.dtype.kind in "iu":
        limits = np.iinfo(shades.dtype)
        whole = ((rows > limits.min) & (rows < limits.max)).all(axis=1)
        rows = rows[whole] if whole.sum() > 30 * rows.shape[1] else rows
    unit = float(rows.max()) - float(rows.min()) or 1
    variances = np.linalg.eigvalsh(np.cov((rows.astype(np.float64) / unit).T)).clip(0)
    count = next(
        n for n in range(len(variances), 0, -1) if variances[:n].mean() <= np.median(variances[:n])
    )
    return unit * float(np.sqrt(variances[:count].mean()))
