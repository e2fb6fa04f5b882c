"""Read and write one image with its depth, range and alpha channel as they are."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageOps

from pauca.files.images import count_frames, upright
from pauca.files.suffixes import ARRAY, IMAGE, TIFF, has_suffix
from pauca.saving.atomic import replacing

_NOTES: tuple[str, ...] = ("icc_profile", "dpi")
_PNG_DEPTH_BYTE = 24
_WITH_ALPHA, _DEEP = (".png", ".webp", *TIFF), (".png", *TIFF)


class Picture(NamedTuple):
    pixels: np.ndarray
    notes: dict[
        str, Any
    ]  # the colour profile, resolution and such, as Pillow and tifffile name them


def read_picture(path: Path) -> Picture:
    """Grey or RGB, perhaps with alpha, and upright."""
    if has_suffix(path, ARRAY):
        return Picture(np.load(path, allow_pickle=False), {})
    if (frames := count_frames(path)) > 1:
        raise ValueError(f"it has {frames} frames; save each as a file of its own")
    try:
        notes: dict[str, Any] = {}
        if has_suffix(path, TIFF):
            with tifffile.TiffFile(path) as file:
                page: Any = file.pages[0]
                notes["tiff"] = {
                    "resolution": page.resolution,
                    "resolutionunit": page.resolutionunit,
                    "description": page.description.encode() if page.is_imagej else None,
                    "iccprofile": page.iccprofile if page.photometric.name != "SEPARATED" else None,
                }
                if page.dtype not in (bool, np.uint8):
                    return Picture(_deep_tiff(page), notes)
        with warnings.catch_warnings(action="ignore"), Image.open(path) as opened:
            notes |= {key: opened.info[key] for key in _NOTES if key in opened.info}
            if opened.format == "PNG" and (content := path.read_bytes())[_PNG_DEPTH_BYTE] == 16:
                return Picture(imagecodecs.png_decode(content), notes)
            image = ImageOps.exif_transpose(opened)
        if "exif" in image.info:
            notes["exif"] = image.info["exif"]
        if image.mode.startswith(("I", "F")):
            return Picture(
                np.asarray(image).astype(np.float32 if image.mode == "F" else np.uint16), notes
            )
        if image.mode == "CMYK":
            notes.pop("icc_profile", None)
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return Picture(np.asarray(image.convert(mode + "A" * image.has_transparency_data)), notes)
    except Exception as error:  # decoders report damage with many types
        raise ValueError(f"the image cannot be read ({error})") from error


def _deep_tiff(page: Any) -> np.ndarray:
    if page.photometric.name not in ("MINISBLACK", "RGB") or page.axes not in ("YX", "YXS", "SYX"):
        raise ValueError(f"{page.dtype} {page.photometric.name} is not supported; save it as RGB")
    pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
    return upright(pixels, page)


def require_format(path: Path, pixels: np.ndarray) -> None:
    """Refuse a name whose format would lose the image's depth or alpha channel."""
    if has_suffix(path, ARRAY + TIFF):
        return
    if not has_suffix(path, IMAGE):
        raise ValueError(f"{path}: the name must end in one of {', '.join(IMAGE + ARRAY)}")
    if pixels.dtype != np.uint8 and not (pixels.dtype == np.uint16 and has_suffix(path, _DEEP)):
        raise ValueError(f"{path}: this format cannot hold {pixels.dtype} pixels; use .tif")
    if pixels.shape[2:] in ((2,), (4,)) and not has_suffix(path, _WITH_ALPHA):
        raise ValueError(f"{path}: this format cannot hold the alpha channel; use .png")


def write_picture(path: Path, picture: Picture) -> None:
    pixels, notes = picture
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    with replacing(path) as file:
        if has_suffix(path, ARRAY):
            np.save(file, pixels)
        elif has_suffix(path, TIFF):
            tifffile.imwrite(
                file,
                pixels,
                photometric="rgb" if channels > 2 else "minisblack",
                extrasamples=None if channels % 2 else ["unassalpha"],
                **notes.get("tiff", {"iccprofile": notes.get("icc_profile")}),
                metadata=None,
                compression="zlib",
            )
        elif pixels.dtype == np.uint16:
            file.write(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
        else:
            image = Image.fromarray(pixels.reshape(pixels.shape[:2]) if channels == 1 else pixels)
            kind = Image.registered_extensions()[path.suffix.lower()]
            image.save(file, kind, quality=95, subsampling=0, lossless=True, exact=True, **notes)
