"""Cut an image into patches, and put it together again."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix, result_dtype
from pauca._core.workers import blocks
from pauca._kernels.dense import as_kernel_array
from pauca._kernels.jit import kernel
from pauca.images.checks import as_image

IntOrPair = int | Sequence[int]
"""A number of pixels for both axes, or one for down and one for across."""

# Patches are converted for the kernel in blocks of this many cells, so they are never all copied.
_BLOCK_CELLS = 2**18


def patches(image: ArrayLike, size: IntOrPair, stride: IntOrPair = 1) -> np.ndarray:
    """Cut out patches, left to right and then top to bottom, each flattened into a row.

    Where the stride does not divide the image, a last row or column of patches is set against
    the edge, so that no pixel is lost.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        The image, of any real dtype.
    size : int or (int, int)
        The side of a patch in pixels; a pair is (down, across).
    stride : int or (int, int), default=1
        The distance between patches, likewise.

    Returns
    -------
    patches : ndarray of shape (patches, size * size * channels)
        A copy, with the image's dtype.

    Examples
    --------
    >>> from pauca import images
    >>> images.patches([[0, 1, 2], [3, 4, 5]], size=2)
    array([[0, 1, 3, 4],
           [1, 2, 4, 5]])
    """
    image = as_image(image)
    view = windows(image, size)
    if _as_pair(stride, "stride") == (1, 1):
        return view.copy().reshape(view.shape[0] * view.shape[1], -1)
    tops, lefts = corners(image.shape, size, stride)
    return view[tops[:, None], lefts].reshape(len(tops) * len(lefts), -1)


def assemble(
    patches: ArrayLike, shape: Sequence[int], size: IntOrPair, stride: IntOrPair = 1
) -> np.ndarray:
    """Put patches back into an image, averaging where they overlap.

    This is the exact inverse of `patches` with the same `size` and `stride`.

    Parameters
    ----------
    patches : array-like of shape (patches, size * size * channels)
        Flattened patches, in the order that `patches` gives.
    shape : (height, width) or (height, width, channels)
        The shape of the image.
    size : int or (int, int)
        The side of a patch in pixels; a pair is (down, across).
    stride : int or (int, int), default=1
        The distance between patches, likewise. It may not leave gaps between them.

    Returns
    -------
    image : ndarray of the given shape
        It is in float32 if the patches are, and otherwise in float64.

    Examples
    --------
    >>> from pauca import images
    >>> images.assemble([[0, 0, 0, 0], [2, 2, 2, 2]], shape=(2, 3), size=2)
    array([[0., 1., 2.],
           [0., 1., 2.]])
    """
    rows = as_matrix(patches, "patches")
    shape = tuple(shape)
    if len(shape) not in (2, 3):
        raise ValueError(f"shape must be (height, width) or (height, width, channels); got {shape}")
    tops, lefts = corners(shape, size, stride)
    height, width = _as_pair(size, "size")
    channels = shape[2] if len(shape) == 3 else 1

    expected = (len(tops) * len(lefts), height * width * channels)
    if rows.shape != expected:
        raise ValueError(
            f"An image of shape {shape} has patches of shape {expected} at size {size} and "
            f"stride {stride}; got {rows.shape}"
        )
    if (np.diff(tops) > height).any() or (np.diff(lefts) > width).any():
        raise ValueError(f"A stride of {stride} leaves gaps between patches of size {size}")

    # Channels lie side by side in memory, so the kernel sees a wider grey image.
    means, counts = np.zeros((2, shape[0], shape[1] * channels))
    for block in blocks(len(rows), max(1, _BLOCK_CELLS // rows.shape[1])):
        values = as_kernel_array(rows[block])
        _update_running_means(values, block.start, tops, lefts * channels, height, means, counts)
    return means.reshape(shape).astype(result_dtype(rows))


def windows(image: np.ndarray, size: IntOrPair) -> np.ndarray:
    """Return a view of every patch, with shape (tops, lefts, *patch shape)."""
    view = sliding_window_view(image, _patch_size(size, image.shape) + image.shape[2:])
    return view if image.ndim == 2 else view[:, :, 0]


def corners(
    shape: Sequence[int], size: IntOrPair, stride: IntOrPair
) -> tuple[np.ndarray, np.ndarray]:
    """Return the top rows and the left columns of the patches. The last of each is at the edge."""
    height, width = _patch_size(size, shape)
    stride_down, stride_across = _as_pair(stride, "stride")
    last_top = shape[0] - height
    last_left = shape[1] - width
    tops = np.append(np.arange(0, last_top, stride_down), last_top)
    lefts = np.append(np.arange(0, last_left, stride_across), last_left)
    return tops, lefts


@kernel
def _update_running_means(
    rows: np.ndarray,
    first: int,
    tops: np.ndarray,
    lefts: np.ndarray,
    height: int,
    means: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Take the patches from number `first` on into each pixel's mean and count.

    A running mean of equal values is exactly that value; a sum over a count may not be.
    """
    width = rows.shape[1] // height
    for index in range(len(rows)):
        top = tops[(first + index) // len(lefts)]
        left = lefts[(first + index) % len(lefts)]
        for line in range(height):
            values = rows[index, line * width :]
            mean = means[top + line, left:]
            count = counts[top + line, left:]
            for i in range(width):
                count[i] += 1
                if values[i] != mean[i]:
                    mean[i] += (values[i] - mean[i]) / count[i]


def _patch_size(size: IntOrPair, shape: Sequence[int]) -> tuple[int, int]:
    """Return a patch's height and width, which must fit in an image of this shape."""
    height, width = _as_pair(size, "size")
    if height > shape[0] or width > shape[1]:
        raise ValueError(
            f"A patch of {height} x {width} does not fit in an image of {shape[0]} x {shape[1]}"
        )
    return height, width


def _as_pair(value: IntOrPair, name: str) -> tuple[int, int]:
    """Return the option of this name as two positive integers."""
    if type(value) is int and value > 0:
        return value, value
    pair = np.ravel(value) if np.ndim(value) else np.full(2, value)
    if len(pair) != 2 or pair.dtype.kind not in "iu" or pair.min() < 1:
        raise ValueError(f"{name} must be a whole number above 0, or a pair of them; got {value!r}")
    return int(pair[0]), int(pair[1])
