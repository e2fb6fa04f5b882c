"""Write an image's new pixels, in its own format or in another that can hold them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from skimage.util import invert

from pauca.files.images.frames import Frame, ImageFile
from pauca.files.images.pictures import write_picture
from pauca.files.images.tiff import write_tiff
from pauca.files.suffixes import ARRAY, IMAGE, TIFF, has_suffix
from pauca.saving.atomic import replacing


def require_format(path: Path, source: ImageFile, frames: Sequence[Frame]) -> None:
    """Refuse, before any work, a name whose format would lose frames, channels or depth."""
    if has_suffix(path, ARRAY + TIFF) or (source.can_rewrite(path) and not has_suffix(path, IMAGE)):
        return
    if not has_suffix(path, IMAGE):
        raise ValueError(f"{path}: the name must end in one of {', '.join(IMAGE + ARRAY)}")
    frame, dtype = frames[0], frames[0].pixels.dtype
    if len(frames) > 1:
        raise ValueError(f"{path}: {len(frames)} frames can be written only to .tif or .npy")
    if len(frame.bands) > 1 or frame.is_premultiplied:
        raise ValueError(f"{path}: this format cannot hold the image's channels; use .tif")
    if dtype != np.uint8 and not (dtype == np.uint16 and has_suffix(path, (".png",))):
        raise ValueError(f"{path}: this format cannot hold {dtype} pixels; use .tif")
    if frame.alpha is not None and not has_suffix(path, (".png", ".webp")):
        raise ValueError(f"{path}: this format cannot hold the alpha channel; use .png")


def write_image(path: Path, source: ImageFile, frames: Sequence[Frame]) -> None:
    """Write frames that take the place of the source's own."""
    if source.can_rewrite(path):
        source.rewrite(path, frames)
    elif has_suffix(path, ARRAY):
        with replacing(path) as file:
            np.save(file, source.as_array(frames))
    elif has_suffix(path, TIFF):
        write_tiff(path, frames, source.notes)
    else:
        (frame,) = frames
        frame = frame.changed(invert) if frame.zero_is_white else frame
        write_picture(path, frame.pixels, source.notes)
