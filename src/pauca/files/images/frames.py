"""An image file as a series of frames, each with any number of channels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt
from skimage.util import img_as_float32, invert


@dataclass(frozen=True)
class Frame:
    """One picture, upright and in the file's own dtype."""

    pixels: np.ndarray
    """Of shape (height, width, channels)."""
    is_rgb: bool = False
    """Whether the first three channels are colours. Any others are grey bands, or alpha."""
    alpha: int | None = None
    is_premultiplied: bool = False
    zero_is_white: bool = False
    no_data: float = np.nan
    """The value that marks a pixel as unknown, as maps declare it. NaN always does."""

    @classmethod
    def plain(cls, pixels: np.ndarray) -> "Frame":
        """Take up to four channels as grey or RGB with any alpha last, and more as grey bands."""
        pixels = np.atleast_3d(pixels)
        channels = pixels.shape[2]
        return cls(pixels, channels in (3, 4), channels - 1 if channels in (2, 4) else None)

    @property
    def bands(self) -> list[slice]:
        """The channels that make a picture together: the three colours, and each other alone."""
        others = range(3 * self.is_rgb, self.pixels.shape[2])
        bands = [slice(channel, channel + 1) for channel in others if channel != self.alpha]
        return [slice(3), *bands] if self.is_rgb else bands

    def changed(
        self, change: Callable[[np.ndarray], np.ndarray], repainted: np.ndarray | bool = False
    ) -> "Frame":
        """Return a copy in which `change` has been made to each band, and alpha is as it was.

        A pixel with no data is shown to `change` as its nearest neighbour that has any. It stays as
        it was, unless it is `repainted`, which is a mask of shape (height, width).
        """
        pixels = self.pixels.copy()
        for band in self.bands:
            shades = self.pixels[..., band]
            is_void = np.isnan(shades).any(axis=2) | (shades == self.no_data).all(axis=2)
            if not is_void.any():
                pixels[..., band] = change(shades)
            elif not is_void.all():
                nearest = distance_transform_edt(
                    is_void, return_distances=False, return_indices=True
                )
                new = change(shades[tuple(nearest)])
                pixels[..., band] = np.where(
                    (is_void & ~np.asarray(repainted))[..., None], shades, new
                )
        return replace(self, pixels=pixels)

    def as_shown(self) -> Iterator[np.ndarray]:
        """Yield each band as a viewer shows it: grey or RGB, and on white where transparent."""
        for band in self.bands:
            shades = self.pixels[..., band]
            shades = invert(shades) if self.zero_is_white else shades
            if shades.dtype != np.uint8 or self.alpha is not None:
                shades = img_as_float32(shades)
            if self.alpha is not None:
                alpha = img_as_float32(self.pixels[..., [self.alpha]])
                shades = shades * (1 if self.is_premultiplied else alpha) + (1 - alpha)
            yield without_lone_channel(shades)


class ImageFile:
    """An open file. Each family of formats has a subclass."""

    n_frames: int
    notes: dict[str, Any]
    """What other formats can hold too, as Pillow names it: `dpi`, `icc_profile` and `exif`."""

    def frames(self) -> Iterator[Frame]:
        """Yield the frames, reading few at a time."""
        raise NotImplementedError

    def can_rewrite(self, path: Path) -> bool:
        """Return whether `path` names the file's own format, in which all else can be kept."""
        raise NotImplementedError

    def rewrite(self, path: Path, frames: Sequence[Frame]) -> None:
        """Write the file again with new pixels."""
        raise NotImplementedError

    def as_array(self, frames: Sequence[Frame]) -> np.ndarray:
        """Return frames like its own as one array, with the file's axes."""
        pictures = [without_lone_channel(frame.pixels) for frame in frames]
        if len({each.shape for each in pictures}) > 1:
            raise ValueError("its frames differ in size, so they make no array")
        return np.stack(pictures) if len(pictures) > 1 else pictures[0]


def without_lone_channel(pixels: np.ndarray) -> np.ndarray:
    """Return a grey picture with two axes, and any other as it is."""
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn stored pixels as the orientation tag of Exif and TIFF says."""
    return _flipped(pixels.swapaxes(0, 1) if orientation > 4 else pixels, orientation)


def as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo `upright`."""
    flipped = _flipped(pixels, orientation)
    return flipped.swapaxes(0, 1) if orientation > 4 else flipped


def _flipped(pixels: np.ndarray, orientation: int) -> np.ndarray:
    axes: list[tuple[int, ...]] = [(), (1,), (0, 1), (0,)]
    return np.flip(pixels, axes[(max(orientation, 1) - 1) % 4])
