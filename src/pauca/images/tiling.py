"""Restore an image one tile at a time, as the standardised planes that `groups` works on."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product

import numpy as np

from pauca._core.progress import progress
from pauca._core.workers import Workers
from pauca.images.checks import colour_channels, distinct_channels
from pauca.images.groups import MIN_PLANE_SIDE
from pauca.images.groups_kernel import MARGIN
from pauca.images.interpolation import interpolate_missing

# Tiles of at most this side bound the working memory, and are large beside their halos.
_TILE_SIDE = 1024
# A tile sees this many pixels beyond its edges: the widest search, and a patch. So no seam shows.
_HALO = 40

# Brightness and two colour differences: orthonormal, so that noise stays white.
_RGB_TO_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])

Restorer = Callable[[np.ndarray, np.ndarray | None, Workers], np.ndarray]
"""Takes a tile's planes, and one of ones where pixels are missing. Gives the restored planes."""


def restore_by_tiles(
    image: np.ndarray,
    missing: np.ndarray | None,
    restore: Restorer,
    value_range: tuple[float, float],
    scale: float,
    n_jobs: int | None,
    verbose: bool,
) -> np.ndarray:
    """Return a copy of the image with all its pixels restored, or only the `missing` ones.

    `restore` sees opponent colours, centred on the middle of `value_range` and divided by `scale`.
    Its results are clipped to that range.
    """
    result = image.copy()
    channels = distinct_channels(image)
    centre = value_range[0] / 2 + value_range[1] / 2  # halved first, as the sum could overflow
    colour_transform = _RGB_TO_OPPONENT if channels.shape[2] == 3 else np.eye(1)

    def restore_tile(
        outer: tuple[slice, slice], inner: tuple[slice, slice], workers: Workers
    ) -> None:
        """Write one tile into the result. `outer` has its halo, and `inner` is relative to that."""
        if missing is not None and not missing[outer][inner].any():
            return

        pixels = (channels[outer].astype(np.float64) - centre) / scale
        missing_plane = None
        if missing is not None:
            pixels = interpolate_missing(pixels, missing[outer])
            missing_plane = _as_planes(missing[outer][..., None])

        planes = restore(_as_planes(pixels @ colour_transform.T), missing_plane, workers)

        restored = np.moveaxis(planes, 0, -1)[inner] @ colour_transform * scale + centre
        if image.dtype.kind != "f":
            restored = restored.round()
        where = True if missing is None else missing[outer][inner][..., None]
        target = colour_channels(result)[outer][inner]
        np.copyto(target, restored.clip(*value_range), casting="unsafe", where=where)

    tiles = list(product(_tile_slices(image.shape[0]), _tile_slices(image.shape[1])))
    with Workers(n_jobs) as workers, progress("Restoring", verbose) as advance:
        for n_done, ((rows, inner_rows), (columns, inner_columns)) in enumerate(tiles, 1):
            restore_tile((rows, columns), (inner_rows, inner_columns), workers)
            advance(n_done / len(tiles))
    return result


def _tile_slices(length: int) -> Iterator[tuple[slice, slice]]:
    """Yield, along one axis, each tile with its halo, and the tile within that."""
    n_tiles = math.ceil(length / _TILE_SIDE)
    edges = np.linspace(0, length, n_tiles + 1).astype(int).tolist()
    for start, stop in pairwise(edges):
        first = max(0, start - _HALO)
        yield slice(first, stop + _HALO), slice(start - first, stop - first)


def _as_planes(pixels: np.ndarray) -> np.ndarray:
    """Return (height, width, channels) pixels in the layout that `groups_kernel` describes.

    A small image is mirrored until a search window fits in it.
    """
    padding = [(0, max(0, MIN_PLANE_SIDE - length)) for length in pixels.shape[:2]]
    mirrored = np.pad(pixels, [*padding, (0, 0)], "symmetric")
    planes = np.moveaxis(mirrored, -1, 0).astype(np.float32)
    return np.ascontiguousarray(np.pad(planes, [(0, 0), (0, 0), (0, MARGIN)]))
