"""Denoising and inpainting, by coding groups of similar patches together."""

from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np
import scipy.ndimage
from numpy.typing import ArrayLike

from pauca._core.checks import require_finite, require_number
from pauca._core.progress import progress
from pauca._core.workers import Workers
from pauca.images.checks import as_image
from pauca.images.groups import LEAST_SIDE, Grouping, Groups
from pauca.images.groups_kernel import MARGIN
from pauca.images.noise import noise_level

_TILE, _HALO = 1024, 40

# Brightness and two colour differences: orthonormal, so that noise stays white.
_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])

# For grey and for colour. Denoising takes three passes, each guided by the one before.
_PASSES = {
    1: (Grouping(8, 5, 48), Grouping(8, 5, 64, reach=32), Grouping(6, 3, 32, reach=32)),
    3: (Grouping(6, 4, 48), Grouping(5, 4, 64), Grouping(6, 4, 32)),
}
_FOR_GAPS = {1: Grouping(7, 5, 64), 3: Grouping(5, 4, 64)}
_GAP_NOISE = (
    np.geomspace(0.25, 0.03, 12).reshape(4, 3) ** 2
)  # patches are matched anew for each row


def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Remove white Gaussian noise.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Grey or RGB, of any real dtype. A second or fourth channel is alpha, and is kept as it is.
    sigma : float, optional
        The noise's standard deviation, in the image's units. It is estimated by default.

    Returns
    -------
    An image of the same shape and dtype, within the same range of values.
    """
    image = _checked(image)
    if image.dtype.kind == "f" and np.isnan(image.min()):
        raise ValueError("The image holds NaN; fill those pixels first, with inpaint")
    require_finite(image, "image")
    sigma = estimate_noise(image) if sigma is None else sigma
    require_number(sigma, "sigma", 0)

    def restore(planes: np.ndarray, _: Any, workers: Workers) -> np.ndarray:
        first, second, third = _PASSES[len(planes)]
        rough = Groups(planes, first, workers).sparse_coded(planes)
        broad = Groups(rough, second, workers).filtered(planes, rough, noise=1.15)
        return (broad + Groups(broad, third, workers).filtered(planes, broad, noise=0.85)) / 2

    shades = _shades(image)
    span = float(shades.min()), float(shades.max())
    if sigma <= 1e-6 * (span[1] - span[0]) or span[0] == span[1]:
        return image.copy()
    return _by_tiles(image, None, span, sigma, restore, n_jobs, verbose)


def estimate_noise(image: ArrayLike) -> float:
    """The standard deviation of white noise in an image, in its units."""
    image = _checked(image)
    require_finite(image, "image")
    return noise_level(_distinct_shades(image))


def inpaint(
    image: ArrayLike, mask: ArrayLike, *, n_jobs: int | None = None, verbose: bool = False
) -> np.ndarray:
    """Fill in the pixels at which `mask`, of shape (height, width), is true.

    What they held is ignored, and may be NaN. All else is as for `denoise`, and the other pixels
    stay exactly as they are. A hole much wider than 20 pixels gets a smooth middle.
    """
    image, mask = _checked(image), np.asarray(mask)
    if mask.shape != image.shape[:2] or mask.dtype.kind not in "biuf":
        raise ValueError(
            f"mask must have the image's height and width, {image.shape[:2]}; got {mask.shape}"
        )
    mask, shades = mask != 0, _shades(image)
    if mask.all():
        raise ValueError("mask is true everywhere, so there is nothing to go by")
    known = shades[~mask]
    if not np.isfinite(known).all():
        require_finite(np.where(mask[..., None], 0, shades), "Outside the mask, image")
    span = float(known.min()), float(known.max())
    spread = float(np.std(known[:: 1 + len(known) // 10**5] / (span[1] - span[0] or 1))) * (
        span[1] - span[0]
    )

    def restore(planes: np.ndarray, gaps: np.ndarray, workers: Workers) -> np.ndarray:
        """Treat the gaps' errors as noise that fades. Long steps and momentum save many passes."""
        move = np.zeros_like(planes)
        for variances in _GAP_NOISE.tolist():
            groups = Groups(planes, _FOR_GAPS[len(planes)], workers)
            for variance in variances:
                move = 0.6 * move + 2.3 * gaps * (
                    groups.filtered(planes, planes, variance) - planes
                )
                planes = planes + move
        return planes

    return _by_tiles(image, mask, span, spread or span[1] - span[0] or 1, restore, n_jobs, verbose)


def _checked(image: ArrayLike) -> np.ndarray:
    image = as_image(image)
    if image.ndim == 3 and image.shape[2] > 4:
        raise ValueError(
            f"The image has {image.shape[2]} channels on its last axis, but may have up to 4: "
            "grey or RGB, with or without alpha"
        )
    return image


def _shades(image: np.ndarray) -> np.ndarray:
    """A view with one channel or three."""
    return image[..., None] if image.ndim == 2 else image[..., : 1 if image.shape[2] < 3 else 3]


def _distinct_shades(image: np.ndarray) -> np.ndarray:
    """Grey that was saved as RGB has the same noise in all three channels, so it counts as one."""
    shades = _shades(image)
    return shades[..., :1] if all((row == row[:, :1]).all() for row in shades) else shades


def _by_tiles(
    image: np.ndarray,
    mask: np.ndarray | None,
    span: tuple[float, float],
    unit: float,
    restore: Callable[[np.ndarray, Any, Workers], np.ndarray],
    n_jobs: int | None,
    verbose: bool,
) -> np.ndarray:
    result, shades, middle = image.copy(), _distinct_shades(image), span[0] / 2 + span[1] / 2
    turn = _OPPONENT if shades.shape[2] == 3 else np.eye(1)
    tiles = list(product(*map(_spans, image.shape[:2])))
    with Workers(n_jobs) as workers, progress("Restoring", verbose) as advance:
        for done, ((rows, inner_rows), (columns, inner_columns)) in enumerate(tiles, 1):
            inner, gaps = (inner_rows, inner_columns), None if mask is None else mask[rows, columns]
            if gaps is None or gaps[inner].any():
                pixels = (shades[rows, columns].astype(np.float64) - middle) / unit
                pixels = pixels if gaps is None else _smoothly_filled(pixels, gaps)
                planes = _planes(pixels @ turn.T)
                planes = restore(planes, gaps is None or _planes(gaps[..., None]), workers)
                restored = np.moveaxis(planes, 0, -1)[inner] @ turn * unit + middle
                restored = (restored if image.dtype.kind == "f" else restored.round()).clip(*span)
                where = True if gaps is None else gaps[inner][..., None]
                np.copyto(_shades(result)[rows, columns][inner], restored, "unsafe", where)
            advance(done / len(tiles))
    return result


def _spans(length: int) -> Iterator[tuple[slice, slice]]:
    """Along one axis, each tile with its halo, and the tile within that."""
    edges = np.linspace(0, length, 1 + -(-length // _TILE)).astype(int).tolist()
    for start, stop in pairwise(edges):
        first = max(0, start - _HALO)
        yield slice(first, stop + _HALO), slice(start - first, stop - first)


def _planes(pixels: np.ndarray) -> np.ndarray:
    """A small image is mirrored until a search fits in it."""
    extra = [(0, max(0, LEAST_SIDE - length)) for length in pixels.shape[:2]]
    planes = np.moveaxis(np.pad(pixels, [*extra, (0, 0)], "symmetric"), -1, 0)
    return np.ascontiguousarray(np.pad(planes.astype(np.float32), [(0, 0), (0, 0), (0, MARGIN)]))


def _smoothly_filled(pixels: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """With a mean of the known pixels in each gap, over a wider area where they are far off."""
    if gaps.all():
        return np.zeros(pixels.shape)
    weighted = np.dstack([np.where(gaps[..., None], 0, pixels), ~gaps])
    sums = _spread(weighted)
    return np.where(gaps[..., None], sums[..., :-1] / sums[..., -1:], pixels)


def _spread(weighted: np.ndarray) -> np.ndarray:
    blurred = scipy.ndimage.gaussian_filter(weighted, 0.7, axes=(0, 1))
    if blurred[..., -1].min() > 0.05 or max(weighted.shape[:2]) < 2:
        return blurred
    coarse = (
        _spread(blurred[::2, ::2]).repeat(2, 0).repeat(2, 1)[: len(weighted), : weighted.shape[1]]
    )
    return blurred + 0.05 * scipy.ndimage.gaussian_filter(coarse, 1, axes=(0, 1))
