"""The kernels for groups of patches: block matching, extraction and aggregation.

Planes have shape (channels, height, width + MARGIN) in float32; the margin is only there so that
vectors may run over the edge. A patch is known by the flat index of its top left corner.
"""

import numpy as np

from pauca._kernels.jit import kernel
from pauca._kernels.simd import argmax_keys, load, store, zeros

# Block matching compares this many neighbouring candidates at once, in the lanes of a vector.
_CANDIDATES_PER_VECTOR = 32
# No vector runs further than its own length over the edge.
MARGIN = _CANDIDATES_PER_VECTOR
# A row of a patch is moved as one vector of this length.
MAX_PATCH_SIZE = 8
# The low 12 bits of a key hold the candidate's index, which is enough for a window of 64 x 64.
_INDEX_MASK = 4095
# No key is greater than the greatest int32.
_MAX_KEY = 2**31 - 1


@kernel
def match_patches(
    guide: np.ndarray, references: np.ndarray, size: int, radius: int, group_size: int
) -> np.ndarray:
    """Return the corners of each reference patch and those most like it, as (references, group).

    Candidates lie within `radius`, a multiple of 16. Each gets an integer key, which sorts by
    squared distance and holds the candidate's index in the window.
    """
    channels, height, row_length = guide.shape
    side = 2 * radius
    groups = np.empty((len(references), group_size + 1), np.int32)
    keys = np.empty(side * side, np.int32)
    for group, reference in enumerate(references):
        y, x = divmod(reference, row_length)
        top = max(0, min(y - radius, height - size + 1 - side))
        left = max(0, min(x - radius, row_length - MARGIN - size + 1 - side))

        # Two rows of candidates at a time share each load of the reference's pixel.
        for row in range(0, side, 2):
            for start in range(0, side, _CANDIDATES_PER_VECTOR):
                upper = lower = zeros(guide, _CANDIDATES_PER_VECTOR)
                for channel in range(channels):
                    for i in range(size):
                        for j in range(size):
                            pixel = guide[channel, y + i, x + j]
                            column = left + start + j
                            upper_index = channel, top + row + i, column
                            lower_index = channel, top + row + i + 1, column
                            upper_error = load(guide, upper_index, _CANDIDATES_PER_VECTOR) - pixel
                            lower_error = load(guide, lower_index, _CANDIDATES_PER_VECTOR) - pixel
                            upper = upper + upper_error * upper_error
                            lower = lower + lower_error * lower_error
                index = row * side + start
                store(keys, index, argmax_keys(upper, index, _INDEX_MASK))
                store(keys, index + side, argmax_keys(lower, index + side, _INDEX_MASK))

        # A negative key keeps the reference in its own group, however many patches tie with it.
        own_index = (y - top) * side + x - left
        keys[own_index] = own_index - _INDEX_MASK - 1

        # The keys all differ, so bisection finds a bound with exactly a group of them within it.
        low: int | np.int32 = -1
        high: int | np.int32 = _MAX_KEY
        n_within = np.int32(0)
        while n_within != group_size:
            bound = np.int32((low + high) // 2)
            n_within = np.int32(0)
            for index in range(len(keys)):
                n_within = np.int32(n_within + (keys[index] <= bound))
            low, high = (bound + 1, high) if n_within < group_size else (low, bound)

        n_found = 0
        for key in keys:
            if key <= bound:
                down, right = divmod(key & _INDEX_MASK, side)
                groups[group, n_found] = (top + down) * row_length + left + right
                n_found += 1
    return groups[:, :group_size].copy()


@kernel
def extract_patches(planes: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    """Return the patches at (groups, members) corners, as (groups, members, channels * size^2)."""
    channels, _, row_length = planes.shape
    n_features = channels * size * size
    flat = planes.reshape(channels, -1)

    # Each store runs past the end of its row, where the next one overwrites it.
    patches = np.empty(groups.size * n_features + MAX_PATCH_SIZE, np.float32)
    offset = 0
    for corner in groups.ravel():
        for channel in range(channels):
            for i in range(size):
                row = load(flat, (channel, corner + i * row_length), MAX_PATCH_SIZE)
                store(patches, offset, row)
                offset += size
    return patches[:offset].reshape(*groups.shape, n_features)


@kernel
def aggregate_patches(
    patches: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    window: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add weighted patches to the planes of `sums`, and the weights to its last plane.

    `window` has shape (size, MAX_PATCH_SIZE), with zeros beyond the patch.
    """
    channels = len(sums) - 1
    size = len(window)
    row_length = sums.shape[2]
    flat = sums.reshape(channels + 1, -1)

    # A copy of one group, with room for a vector to run past its end.
    padded = np.zeros(patches.shape[1] * patches.shape[2] + MAX_PATCH_SIZE, np.float32)
    for group in range(len(groups)):
        values = patches[group].ravel()
        for i in range(len(values)):
            padded[i] = values[i]

        offset = 0
        for corner in groups[group]:
            for channel in range(channels + 1):
                for i in range(size):
                    term = weights[group] * load(window, (i, 0), MAX_PATCH_SIZE)
                    index = channel, corner + i * row_length
                    if channel < channels:
                        term = term * load(padded, offset, MAX_PATCH_SIZE)
                        offset += size
                    store(flat, index, load(flat, index, MAX_PATCH_SIZE) + term)
