"""Estimate the level of white noise in an image, from the smallest eigenvalues of its patches.

The flattest patches vary least along directions in which there is only noise. As in Chen, Zhu and
Heng (2015), those are the most eigenvalues whose mean is not above their median.
"""

from functools import reduce

import numpy as np

from pauca.images.patching import windows

# Larger patches have more directions that are free of signal, but need more patches to find them.
_PATCH_SIZE = 7
# Patches are taken on a grid that gives at most about this many, which bounds the time.
_MAX_PATCHES = 60_000
# With fewer patches than this for each feature, sampling error scatters the eigenvalues too far.
_MIN_PATCHES_PER_FEATURE = 30
# The flattest patches are this fraction of all: fewer hold less texture, but are a smaller sample.
_FLAT_FRACTION = 0.3
# That fraction rises in a small image, until it holds this many patches for each feature.
_MIN_FLAT_PATCHES_PER_FEATURE = 120
# If under this fraction of the patches keep their noise in all channels, one channel is tried.
_MIN_UNCLIPPED_FRACTION = 0.3
# This spares a direction with no variance a division by zero.
_MIN_VARIANCE = 1e-30


def noise_level(pixels: np.ndarray) -> float:
    """Return the noise's standard deviation, for pixels of shape (height, width, channels).

    Patches that reach an end of the range or a blank margin have lost noise, so they are left out
    if enough others remain, or else one channel that has enough is used.
    """
    height, width, n_channels = pixels.shape
    n_pixels = height * width
    largest_size = (n_pixels / _MIN_PATCHES_PER_FEATURE / n_channels) ** 0.5
    size = int(min(_PATCH_SIZE, height, width, largest_size))
    if size < 2:
        raise ValueError(
            f"An image of shape {pixels.shape[:2]} is too small to show its noise; give sigma"
        )
    stride = 1 + int((n_pixels / _MAX_PATCHES) ** 0.5)
    n_features = size * size * n_channels

    unclipped = _unclipped_patches(pixels, size, stride)
    usable = unclipped.all(axis=1)
    if n_channels > 1 and usable.mean() < _MIN_UNCLIPPED_FRACTION:
        channel_fractions = unclipped.mean(axis=0)
        if channel_fractions.max() > _MIN_UNCLIPPED_FRACTION:
            return noise_level(pixels[..., [channel_fractions.argmax()]])

    patches = windows(pixels, size)[::stride, ::stride]
    if usable.sum() > _MIN_PATCHES_PER_FEATURE * n_features:
        patches = patches[np.reshape(usable, patches.shape[:2])]
    rows = patches.astype(np.float64, "C").reshape(-1, n_features)

    # In units of the image's range, no square can overflow or vanish.
    scale = float(pixels.max()) - float(pixels.min()) or 1
    rows -= np.full(len(rows), 1 / len(rows)) @ rows
    rows *= 1 / scale

    eigenvalues = _flat_patch_eigenvalues(rows, n_channels).clip(0)
    return scale * float(np.sqrt(_noise_variance(eigenvalues)))


def _flat_patch_eigenvalues(rows: np.ndarray, n_channels: int) -> np.ndarray:
    """Return the ascending eigenvalues of the flattest among centred (patches, features) rows."""
    n_patches, n_features = rows.shape
    eigenvalues, eigenvectors = np.linalg.eigh(rows.T @ rows / (n_patches - 1))
    fraction = max(_FLAT_FRACTION, _MIN_FLAT_PATCHES_PER_FEATURE * n_features / n_patches)
    if fraction >= 1:
        return eigenvalues

    # Noise is measured along the weaker half of the directions, and texture along the others, so
    # that the choice does not favour weak noise. The very strongest are only brightness and colour.
    half = n_features // 2
    textured = slice(half, -n_channels)
    deviations = np.sqrt(abs(eigenvalues[textured]) + _MIN_VARIANCE)
    whitened = rows @ (eigenvectors[:, textured] / deviations)
    texture = np.vecdot(whitened, whitened)

    flattest = rows[texture <= np.quantile(texture, fraction)] @ eigenvectors[:, :half]
    return np.linalg.eigvalsh(np.cov(flattest.T))


def _noise_variance(ascending: np.ndarray) -> float:
    """Return the mean of as many of the smallest eigenvalues as keeps it within their median."""
    count = next(
        n
        for n in range(len(ascending), 0, -1)
        if ascending[:n].mean() <= (ascending[(n - 1) // 2] + ascending[n // 2]) / 2
    )
    return ascending[:count].mean()


def _unclipped_patches(pixels: np.ndarray, size: int, stride: int) -> np.ndarray:
    """Return (patches, channels): whether each is inside the range, and has no constant line."""

    def over_windows(combine: np.ufunc, flags: np.ndarray, length: int, axis: int) -> np.ndarray:
        """Combine the flags within each window of this length along one axis."""
        lines = flags.swapaxes(0, axis)
        n_windows = len(lines) - length + 1
        shifted = (lines[offset : offset + n_windows : stride] for offset in range(length))
        return reduce(combine, shifted).swapaxes(0, axis)

    unclipped = (pixels > pixels.min()) & (pixels < pixels.max())
    for axis in 0, 1:
        unclipped = over_windows(np.logical_and, unclipped, size, axis)

    for axis in 0, 1:
        line_varies = over_windows(np.logical_or, np.diff(pixels, axis=axis) != 0, size - 1, axis)
        unclipped = unclipped & over_windows(np.logical_and, line_varies, size, 1 - axis)
    return unclipped.reshape(-1, pixels.shape[2])
