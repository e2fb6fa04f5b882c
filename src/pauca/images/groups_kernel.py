"""Find similar patches, cut them out, and lay them back.

Planes have shape (channels, height, width + MARGIN) in float32; the margin is only there so that
vectors may run over the edge. A patch is known by the flat index of its top left corner.
"""

from typing import Any

import numpy as np

from pauca._kernels.jit import kernel
from pauca._kernels.simd import load, store, tagged, zeros

MARGIN = 32
LARGEST = 8  # side of a patch
_PLACES = 4095  # a window has fewer candidates than this


@kernel
def similar_patches(
    guide: np.ndarray, corners: np.ndarray, size: int, reach: int, count: int
) -> np.ndarray:
    """For each patch, itself and those most like it within `reach`, a multiple of 16, of it."""
    channels, height, stride = guide.shape
    side, groups = 2 * reach, np.empty((len(corners), count + 1), np.int32)
    keys = np.empty(side * side, np.int32)
    for group, corner in enumerate(corners):
        y, x = divmod(corner, stride)
        top = max(0, min(y - reach, height - size + 1 - side))
        left = max(0, min(x - reach, stride - MARGIN - size + 1 - side))
        for row in range(0, side, 2):
            for start in range(0, side, MARGIN):
                upper = lower = zeros(guide, MARGIN)
                for channel in range(channels):
                    for i in range(size):
                        for j in range(size):
                            own, at = guide[channel, y + i, x + j], left + start + j
                            first = load(guide, (channel, top + row + i, at), MARGIN) - own
                            second = load(guide, (channel, top + row + i + 1, at), MARGIN) - own
                            upper, lower = upper + first * first, lower + second * second
                place = row * side + start
                store(keys, place, tagged(upper, place, _PLACES))
                store(keys, place + side, tagged(lower, place + side, _PLACES))
        own = (y - top) * side + x - left
        keys[own] = own - _PLACES - 1
        low: Any = -1
        high: Any = 2**31 - 1
        below: Any = np.int32(0)
        while below != count:  # the keys differ, so some bound has just so many below it
            bound: Any = np.int32((low + high) // 2)
            below = np.int32(0)
            for at in range(len(keys)):
                below = np.int32(below + (keys[at] <= bound))
            low, high = (bound + 1, high) if below < count else (low, bound)
        found = 0
        for key in keys:
            if key <= bound:
                down, right = divmod(key & _PLACES, side)
                groups[group, found] = (top + down) * stride + left + right
                found += 1
    return groups[:, :count].copy()


@kernel
def cut_out(planes: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    """With shape (groups, patches, channels * size * size)."""
    channels, _, stride = planes.shape
    length, flat = channels * size * size, planes.reshape(channels, -1)
    patches, at = np.empty(groups.size * length + LARGEST, np.float32), 0
    for corner in groups.ravel():
        for channel in range(channels):
            for i in range(size):
                store(patches, at, load(flat, (channel, corner + i * stride), LARGEST))
                at += size
    return patches[:at].reshape(*groups.shape, length)


@kernel
def lay_back(
    patches: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    window: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add weighted patches to `sums`, and the weights to its last plane.

    `window` has shape (size, LARGEST), with zeros beyond the patch.
    """
    channels, size, stride = len(sums) - 1, len(window), sums.shape[2]
    flat, at = sums.reshape(channels + 1, -1), 0
    values = np.zeros(patches.shape[1] * patches.shape[2] + LARGEST, np.float32)
    for group in range(len(groups)):
        given, at = patches[group].ravel(), 0
        for i in range(len(given)):
            values[i] = given[i]
        for corner in groups[group]:
            for channel in range(channels + 1):
                for i in range(size):
                    part, place = (
                        weights[group] * load(window, (i, 0), LARGEST),
                        (channel, corner + i * stride),
                    )
                    if channel < channels:
                        part, at = part * load(values, at, LARGEST), at + size
                    store(flat, place, load(flat, place, LARGEST) + part)
