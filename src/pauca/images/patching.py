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

Pair = int | Sequence[int]


def patches(image: ArrayLike, size: Pair, stride: Pair = 1) -> np.ndarray:
    """Cut out patches, left to right and then top to bottom, each flattened into a row.

    Where the stride does not divide the image, a last row or column of patches is set against
    the edge, so that no pixel is lost.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
    size, stride : int or (int, int)
        In pixels; a pair is (down, across).

    Returns
    -------
    array of shape (patches, size * size * channels)
        A copy, with the image's dtype.

    Examples
    --------
    >>> patches([[0, 1, 2], [3, 4, 5]], size=2)
    array([[0, 1, 3, 4],
           [1, 2, 4, 5]])
    """
    image = as_image(image)
    view = windows(image, size)
    if _pair(stride, "stride") == (1, 1):
        return view.copy().reshape(view.shape[0] * view.shape[1], -1)
    tops, lefts = corners(image.shape, size, stride)
    return view[tops[:, None], lefts].reshape(len(tops) * len(lefts), -1)


def assemble(patches: ArrayLike, shape: Sequence[int], size: Pair, stride: Pair = 1) -> np.ndarray:
    """Put patches back into an image of the given shape, averaging where they overlap.

    This is the exact inverse of `patches` with the same `size` and `stride`. The result is in
    float32 if the patches are, and otherwise in float64.
    """
    rows, shape = as_matrix(patches, "patches"), tuple(shape)
    if len(shape) not in (2, 3):
        raise ValueError(f"shape must be (height, width) or (height, width, channels); got {shape}")
    tops, lefts = corners(shape, size, stride)
    height, width = _pair(size, "size")
    channels = shape[2] if len(shape) == 3 else 1
    expected = (len(tops) * len(lefts), height * width * channels)
    if rows.shape != expected:
        raise ValueError(
            f"An image of shape {shape} has patches of shape {expected} at size {size} and "
            f"stride {stride}; got {rows.shape}"
        )
    if (np.diff(tops) > height).any() or (np.diff(lefts) > width).any():
        raise ValueError(f"A stride of {stride} leaves gaps between patches of size {size}")
    means, counts = np.zeros((2, shape[0], shape[1] * channels))
    for part in blocks(len(rows), max(1, 2**18 // rows.shape[1])):
        _average_in(
            as_kernel_array(rows[part]), part.start, tops, lefts * channels, height, means, counts
        )
    return means.reshape(shape).astype(result_dtype(rows))


def windows(image: np.ndarray, size: Pair) -> np.ndarray:
    """A view of every patch, indexed by its top and left."""
    view = sliding_window_view(image, _fitting(size, image.shape) + image.shape[2:])
    return view if image.ndim == 2 else view[:, :, 0]


@kernel
def _average_in(
    rows: np.ndarray,
    first: int,
    tops: np.ndarray,
    lefts: np.ndarray,
    height: int,
    means: np.ndarray,
    counts: np.ndarray,
) -> None:
    """A running mean of equal values is exactly that value; a sum over a count may not be."""
    width = rows.shape[1] // height
    for index in range(len(rows)):
        top, left = tops[(first + index) // len(lefts)], lefts[(first + index) % len(lefts)]
        for line in range(height):
            values = rows[index, line * width :]
            mean, count = means[top + line, left:], counts[top + line, left:]
            for i in range(width):
                count[i] += 1
                if values[i] != mean[i]:
                    mean[i] += (values[i] - mean[i]) / count[i]


def corners(shape: Sequence[int], size: Pair, stride: Pair) -> tuple[np.ndarray, np.ndarray]:
    """The tops and the lefts of the patches."""
    height, width = _fitting(size, shape)
    ends = zip((shape[0] - height, shape[1] - width), _pair(stride, "stride"), strict=True)
    tops, lefts = (np.append(np.arange(0, last, step), last) for last, step in ends)
    return tops, lefts


def _fitting(size: Pair, shape: Sequence[int]) -> tuple[int, int]:
    height, width = _pair(size, "size")
    if height > shape[0] or width > shape[1]:
        raise ValueError(
            f"A patch of {height} x {width} does not fit in an image of {shape[0]} x {shape[1]}"
        )
    return height, width


def _pair(value: Pair, name: str) -> tuple[int, int]:
    if type(value) is int and value > 0:
        return value, value
    pair = np.ravel(value) if np.ndim(value) else np.full(2, value)
    if len(pair) != 2 or pair.dtype.kind not in "iu" or pair.min() < 1:
        raise ValueError(f"{name} must be a whole number above 0, or a pair of them; got {value!r}")
    return int(pair[0]), int(pair[1])
