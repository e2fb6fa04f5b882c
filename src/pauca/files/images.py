"""Find and read image files."""

import glob
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError
from skimage.util import img_as_float32

from pauca.files.suffixes import IMAGE, TIFF, has_suffix

_PREMULTIPLIED_ALPHA, _PLAIN_ALPHA = 1, 2  # TIFF's ExtraSamples


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Files as they are given, and the images in folders and below, less hidden ones."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        # Unlike Path.rglob, this follows links to folders and passes over hidden names.
        inside = [path / name for name in sorted(glob.glob("**", root_dir=path, recursive=True))]  # noqa: PTH207
        images = {
            file.resolve(): file for file in inside if has_suffix(file, IMAGE) and file.is_file()
        }
        if not images:
            raise ValueError(f"{path} holds no images ({', '.join(IMAGE)})")
        found += images.values()
    return found


def count_frames(path: Path) -> int:
    with _frames(path) as frames:
        return len(frames)


def read_frames(path: Path) -> Iterator[np.ndarray]:
    """Each frame as a viewer shows it: upright, grey or RGB, and on white where transparent."""
    with _frames(path) as frames:
        for read in frames:
            yield read()


@contextmanager
def _frames(path: Path) -> Iterator[list[Callable[[], np.ndarray]]]:
    """A reader for each frame that is not just a preview of another."""
    with path.open("rb") as file:
        try:
            if has_suffix(path, TIFF):
                pages = [page.aspage() for page in tifffile.TiffFile(file).pages]
                # Pillow misreads many deep TIFFs, but knows the colour models of 8-bit ones.
                yield [
                    partial(_shallow_page, path, index)
                    if page.dtype in (bool, np.uint8)
                    else partial(_deep_page, page)
                    for index, page in enumerate(pages)
                    if index == 0 or not page.is_reduced
                ]
            else:
                image = _opened(file)
                count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
                yield [partial(_pixels, image, frame) for frame in range(count)]
        except UnidentifiedImageError as error:
            raise ValueError("it is not an image in a format that pauca reads") from error
        except Exception as error:  # decoders report damage with many types
            raise ValueError(f"the image cannot be read ({error})") from error


def _opened(file: BinaryIO) -> Image.Image:
    with warnings.catch_warnings(action="ignore"):  # about odd metadata, or mere size
        return Image.open(file)


def _pixels(image: Image.Image, index: int) -> np.ndarray:
    image.seek(index)
    frame = ImageOps.exif_transpose(image)
    if frame.mode == "F":
        return np.asarray(frame)
    if frame.mode.startswith("I"):  # Pillow widens some 16-bit files to 32
        levels = np.asarray(frame, np.float32)
        return np.where(levels == frame.info.get("transparency", -1), 1, levels / (2**16 - 1))
    grey = frame.mode in ("1", "L", "LA")
    if frame.has_transparency_data:
        frame = Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame.convert("RGBA"))
    return np.asarray(frame.convert("L" if grey else "RGB"))


def _shallow_page(path: Path, index: int) -> np.ndarray:
    with path.open("rb") as file:
        return _pixels(_opened(file), index)


def _deep_page(page: Any) -> np.ndarray:
    channels = {"MINISWHITE": 1, "MINISBLACK": 1, "RGB": 3}.get(page.photometric.name)
    if channels is None or page.axes not in ("YX", "YXS", "SYX"):
        raise ValueError(f"{page.dtype} {page.photometric.name} is not supported; save it as RGB")
    pixels = img_as_float32(page.asarray())
    pixels = np.atleast_3d(np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels)
    shades = (
        1 - pixels[..., :1] if page.photometric.name == "MINISWHITE" else pixels[..., :channels]
    )
    if page.extrasamples and page.extrasamples[0] in (_PREMULTIPLIED_ALPHA, _PLAIN_ALPHA):
        alpha = pixels[..., [channels]]
        shades = shades * (alpha if page.extrasamples[0] == _PLAIN_ALPHA else 1) + 1 - alpha
    elif pixels.shape[-1] != channels:
        raise ValueError(f"it has {pixels.shape[-1]} channels; save it as grey or RGB")
    return upright(shades[..., 0] if channels == 1 else shades, page)


def upright(pixels: np.ndarray, page: Any) -> np.ndarray:
    """Turned as the page of a TIFF says."""
    turn = page.tags.valueof("Orientation", 1) - 1
    return np.flip(pixels.swapaxes(0, 1) if turn > 3 else pixels, [(), 1, (0, 1), 0][turn % 4])
