"""Find and read image files."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm")


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Files as they are given, and the images in folders and below, less hidden ones."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in SUFFIXES
            and file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not inside:
            raise ValueError(f"{path} holds no images ({', '.join(SUFFIXES)})")
        found += inside
    return found


def count_frames(path: Path) -> int:
    with _opened(path) as image:
        return _frames_in(image)


def read_frames(path: Path) -> Iterator[np.ndarray]:
    """Each frame as a viewer shows it: upright, grey or RGB, and on white where transparent."""
    with _opened(path) as image:
        for frame in range(_frames_in(image)):
            image.seek(frame)
            yield _pixels(ImageOps.exif_transpose(image))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # about odd metadata, or mere size
                image = Image.open(file)
            yield image
        except UnidentifiedImageError as error:
            raise ValueError("it is not an image in a format that pauca reads") from error
        except Exception as error:  # decoders report damage with many types
            raise ValueError(f"the image cannot be read ({error})") from error


def _frames_in(image: Image.Image) -> int:
    """The further frames of a camera's JPEG are only previews and depth maps."""
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _pixels(frame: Image.Image) -> np.ndarray:
    if frame.mode == "F":
        return np.asarray(frame)
    if frame.mode.startswith("I"):  # Pillow widens some 16-bit files to 32
        return np.asarray(frame, np.float32) / np.float32(2**16 - 1)
    grey = frame.mode in ("1", "L", "LA")
    if frame.has_transparency_data:
        frame = Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame.convert("RGBA"))
    return np.asarray(frame.convert("L" if grey else "RGB"))
