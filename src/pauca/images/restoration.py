"""Denoising and inpainting, by estimating groups of similar patches together.

`groups` has the estimators and names their papers. The sizes, noise levels and step lengths here
trade error against time, and were chosen on the benchmarks.
"""

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.checks import require_finite, require_number
from pauca._core.workers import Workers
from pauca.images.checks import as_grey_or_rgb, colour_channels, distinct_channels
from pauca.images.groups import BlockMatching, PatchGroups
from pauca.images.noise import noise_level
from pauca.images.tiling import restore_by_tiles

# The three passes of denoising, by the number of channels. A colour patch has three times the
# features, so it is smaller.
_DENOISING_PASSES = {
    1: (
        BlockMatching(patch_size=8, stride=5, group_size=48),
        BlockMatching(patch_size=8, stride=5, group_size=64, search_radius=32),
        BlockMatching(patch_size=6, stride=3, group_size=32, search_radius=32),
    ),
    3: (
        BlockMatching(patch_size=6, stride=4, group_size=48),
        BlockMatching(patch_size=5, stride=4, group_size=64),
        BlockMatching(patch_size=6, stride=4, group_size=32),
    ),
}
# The second pass assumes more noise than the true variance of 1, as its pilot still holds some.
_SECOND_PASS_VARIANCE = 1.15
# The third assumes less, as its pilot has lost some detail.
_THIRD_PASS_VARIANCE = 0.85
# Noise below this fraction of the image's range is lost in the rounding of float32.
_NEGLIGIBLE_NOISE = 1e-6

# The groups for inpainting, by the number of channels.
_INPAINTING_MATCHING = {
    1: BlockMatching(patch_size=7, stride=5, group_size=64),
    3: BlockMatching(patch_size=5, stride=4, group_size=64),
}
# The missing pixels' errors count as noise, in units of the known pixels' standard deviation.
_FIRST_INPAINTING_SIGMA = 0.25  # high, so that coarse structure fills in quickly
_LAST_INPAINTING_SIGMA = 0.03  # low, so that fine detail survives
_N_MATCHINGS = 4  # patches are matched anew as the estimate improves
_STEPS_PER_MATCHING = 3  # these share the cost of one matching
# A filter moves the missing pixels only a little, so each step goes this many times as far.
_OVER_RELAXATION = 2.3
# Each step also repeats this fraction of the last, which saves further passes.
_MOMENTUM = 0.6
# The known pixels' standard deviation only sets a scale, so about this many of them are enough.
_MAX_SCALE_SAMPLE = 10**5


def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Remove white Gaussian noise from an image.

    A first pass codes each group of similar patches on a few shared atoms. Two more take each
    group's posterior mean, under a Gaussian with the covariance of the last estimate.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        Grey or RGB, of any real dtype. A second or fourth channel is alpha, and is left alone.
    sigma : float, optional
        The noise's standard deviation, in the image's units. By default, `estimate_noise` finds it.
    n_jobs : int, optional
        The number of threads, which changes no result. By default, every core is used.
    verbose : bool, default=False
        Whether to show progress.

    Returns
    -------
    denoised : ndarray
        An image of the same shape and dtype, within the same range of values.

    References
    ----------
    Mairal, Bach, Ponce, Sapiro and Zisserman (2009), "Non-local sparse models for image
    restoration". Lebrun, Buades and Morel (2013), "A nonlocal Bayesian image denoising algorithm".

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import images
    >>> clean = 100 * np.tri(64)
    >>> noisy = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
    >>> [round(np.std(image - clean)) for image in (noisy, images.denoise(noisy))]
    [20, 2]
    """
    image = as_grey_or_rgb(image)
    if image.dtype.kind == "f" and np.isnan(image.min()):
        raise ValueError("The image holds NaN; fill those pixels first, with inpaint")
    require_finite(image, "image")
    sigma = estimate_noise(image) if sigma is None else sigma
    require_number(sigma, "sigma", 0)

    pixels = colour_channels(image)
    low, high = float(pixels.min()), float(pixels.max())
    if sigma <= _NEGLIGIBLE_NOISE * (high - low) or low == high:
        return image.copy()
    return restore_by_tiles(image, None, _denoise_planes, (low, high), sigma, n_jobs, verbose)


def estimate_noise(image: ArrayLike) -> float:
    """Estimate the level of white noise, from the directions in which flat patches vary least.

    Fine texture raises the estimate. The noise of a compressed photograph is not white, and is
    underestimated.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        Grey or RGB, of any real dtype. A second or fourth channel is alpha, and is left alone.

    Returns
    -------
    sigma : float
        The noise's standard deviation, in the image's units.

    References
    ----------
    Chen, Zhu and Heng (2015), "An efficient statistical method for image noise level estimation".

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import images
    >>> noisy = 100 * np.tri(128) + np.random.default_rng(0).normal(0, 5, (128, 128))
    >>> round(images.estimate_noise(noisy))
    5
    """
    image = as_grey_or_rgb(image)
    require_finite(image, "image")
    return noise_level(distinct_channels(image))


def inpaint(
    image: ArrayLike, mask: ArrayLike, *, n_jobs: int | None = None, verbose: bool = False
) -> np.ndarray:
    """Fill in an image's missing pixels, from groups of similar patches.

    A hole much wider than 20 pixels gets a smooth middle.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        Grey or RGB, of any real dtype. A second or fourth channel is alpha, and is left alone.
    mask : array-like of shape (height, width)
        True where a pixel is missing. What the image holds there is ignored, and may be NaN.
    n_jobs : int, optional
        The number of threads, which changes no result. By default, every core is used.
    verbose : bool, default=False
        Whether to show progress.

    Returns
    -------
    filled : ndarray
        An image of the same shape and dtype, within the range of the known pixels. Those stay
        exactly as they are.

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import images
    >>> stripes = 100 * np.tile(np.sin(np.arange(64) / 2), (64, 1))
    >>> mask = np.random.default_rng(0).random(stripes.shape) < 0.5
    >>> filled = images.inpaint(np.where(mask, np.nan, stripes), mask)
    >>> bool(np.std(filled - stripes) < 1)
    True
    """
    image = as_grey_or_rgb(image)
    mask = np.asarray(mask)
    if mask.shape != image.shape[:2] or mask.dtype.kind not in "biuf":
        raise ValueError(
            f"mask must have the image's height and width, {image.shape[:2]}; got {mask.shape}"
        )
    missing = mask != 0
    if missing.all():
        raise ValueError("mask is true everywhere, so there is nothing to go by")
    pixels = colour_channels(image)
    known = pixels[~missing]
    if not np.isfinite(known).all():
        require_finite(np.where(missing[..., None], 0, pixels), "Outside the mask, image")

    # In units of the range, no square can overflow or vanish.
    low, high = float(known.min()), float(known.max())
    sample = known[:: 1 + len(known) // _MAX_SCALE_SAMPLE]
    deviation = float(np.std(sample / (high - low or 1))) * (high - low)
    scale = deviation or high - low or 1
    return restore_by_tiles(image, missing, _inpaint_planes, (low, high), scale, n_jobs, verbose)


def _denoise_planes(noisy: np.ndarray, _missing: np.ndarray | None, workers: Workers) -> np.ndarray:
    """Denoise planes whose noise has variance 1, in three passes, each the pilot of the next."""
    first_matching, second_matching, third_matching = _DENOISING_PASSES[len(noisy)]
    first = PatchGroups(noisy, first_matching, workers).sparse_code(noisy)
    second = PatchGroups(first, second_matching, workers).wiener_filter(
        noisy, first, _SECOND_PASS_VARIANCE
    )
    third = PatchGroups(second, third_matching, workers).wiener_filter(
        noisy, second, _THIRD_PASS_VARIANCE
    )
    return (second + third) / 2


def _inpaint_planes(planes: np.ndarray, missing: np.ndarray | None, workers: Workers) -> np.ndarray:
    """Refine the missing pixels by repeated Wiener filtering, at a noise level that fades."""
    assert missing is not None
    n_steps = _N_MATCHINGS * _STEPS_PER_MATCHING
    sigmas = np.geomspace(_FIRST_INPAINTING_SIGMA, _LAST_INPAINTING_SIGMA, n_steps)
    schedule = sigmas.reshape(_N_MATCHINGS, _STEPS_PER_MATCHING) ** 2

    step = np.zeros_like(planes)
    for variances in schedule.tolist():
        groups = PatchGroups(planes, _INPAINTING_MATCHING[len(planes)], workers)
        for variance in variances:
            correction = groups.wiener_filter(planes, planes, variance) - planes
            step = _MOMENTUM * step + _OVER_RELAXATION * missing * correction
            planes = planes + step
    return planes
