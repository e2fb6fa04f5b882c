"""Find and read image files."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import UnidentifiedImageError

from pauca.files.images.arrays import ArrayImage
from pauca.files.images.frames import Frame, ImageFile
from pauca.files.images.pictures import Picture
from pauca.files.images.tiff import SIGNATURES, Tiff
from pauca.files.suffixes import ARRAY, IMAGE, MATLAB, TABLE, has_suffix, unknown_format


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Return files as they are given, and the images in folders and below, less hidden ones."""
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


@contextmanager
def open_image(path: Path, variable: str | None = None) -> Iterator[ImageFile]:
    """Open an image of any format. `variable` chooses among the arrays of a MATLAB file."""
    with path.open("rb") as file:
        with _reporting_damage(path):
            image: ImageFile
            if has_suffix(path, ARRAY + MATLAB):
                image = ArrayImage(path, variable)
            else:
                image = (Tiff if file.peek(4).startswith(SIGNATURES) else Picture)(file)
        yield image


def frames_of(image: ImageFile, path: Path) -> Iterator[Frame]:
    """Yield the frames of an open file, exactly as it holds them."""
    with _reporting_damage(path):
        yield from image.frames()


def read_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield each band of each frame as a viewer shows it, in grey or RGB."""
    with open_image(path) as image:
        for frame in frames_of(image, path):
            yield from frame.as_shown()


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        if has_suffix(path, IMAGE + TABLE):
            raise ValueError("it is not an image in a format that pauca reads") from error
        raise ValueError(unknown_format(path.suffix, IMAGE + ARRAY + TABLE)) from error
    except Exception as error:  # decoders report damage with many types
        raise ValueError(f"the image cannot be read ({error})") from error
