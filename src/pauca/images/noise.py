"""Estimate the level of white noise in an image."""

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
    rows = windows(shades, side)[::step, ::step].reshape(-1, side * side * shades.shape[2])
    inside = ((rows > rows.min()) & (rows < rows.max())).reshape(len(rows), -1, shades.shape[2])
    squares = rows.reshape(len(rows), side, side, -1)
    flat = [(np.diff(squares, axis=axis) == 0).all(axis=axis).any(axis=1) for axis in (1, 2)]
    whole = inside.all(axis=1) & ~flat[0] & ~flat[1]
    if shades.shape[2] > 1 and whole.all(axis=1).mean() < 0.3 < whole.mean(axis=0).max():
        return noise_level(shades[..., [whole.mean(axis=0).argmax()]])
    whole = whole.all(axis=1)
    rows = rows[whole] if whole.sum() > 30 * rows.shape[1] else rows
    unit = float(rows.max()) - float(rows.min()) or 1
    rows = rows.astype(np.float64) / unit
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    if (share := max(_FLATTEST, _ROWS_A_DIRECTION * len(axes) / len(rows))) < 1:
        # Flatness is judged along the other directions, so it does not pick weak noise.
        half, codes = len(axes) // 2, (rows - rows.mean(axis=0)) @ axes
        busy = slice(half, -shades.shape[2])
        detail = (codes[:, busy] ** 2 / (abs(variances[busy]) + 1e-30)).sum(axis=1)
        variances = np.linalg.eigvalsh(np.cov(codes[detail <= np.quantile(detail, share), :half].T))
    variances = variances.clip(0)
    count = next(
        n for n in range(len(variances), 0, -1) if variances[:n].mean() <= np.median(variances[:n])
    )
    return unit * float(np.sqrt(variances[:count].mean()))
