"""The formats that Pillow opens, at their full depth."""

import io
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from pauca.files.images.frames import Frame, ImageFile, as_stored, upright, without_lone_channel
from pauca.saving.atomic import replacing

# Pillow cuts colour to 8 bits, so deeper files go to other decoders.
_DEEP_DECODERS = {"PNG": "png_decode", "JPEG2000": "jpeg2k_decode"}
_PNG_DEPTH_BYTE = 24  # where the format keeps the bits of a channel
_PNG_HEADER_BYTES = 33  # its signature and first chunk
_JPEG_QUALITY = 95  # Pillow's highest useful one
_OF_THE_OLD_PIXELS = {b"tRNS", b"bKGD", b"sBIT", b"hIST", b"acTL", b"fcTL", b"fdAT"}  # PNG chunks


class Picture(ImageFile):
    """A photograph or an animation."""

    def __init__(self, file: BinaryIO) -> None:
        with warnings.catch_warnings(action="ignore"):  # about odd metadata, or mere size
            self._image = Image.open(file)
        self._file = file
        self._format = "JPEG" if self._image.format == "MPO" else self._image.format
        self.n_frames = 1 if self._format == "JPEG" else getattr(self._image, "n_frames", 1)

    @property
    def notes(self) -> dict[str, Any]:  # type: ignore[override]
        exif = Image.Exif()
        exif.load(self._exif.tobytes())
        exif.pop(ExifTags.Base.Orientation, None)
        return self._info("dpi", "icc_profile") | ({"exif": exif.tobytes()} if exif else {})

    def frames(self) -> Iterator[Frame]:
        for index in range(self.n_frames):
            self._image.seek(index)
            pixels = self._deep_pixels()
            pixels = shallow_pixels(self._image) if pixels is None else pixels
            yield Frame.plain(upright(pixels, self._orientation))

    def can_rewrite(self, path: Path) -> bool:
        return self._format in ("PNG", "JPEG", "WEBP") and format_of(path) == self._format

    def rewrite(self, path: Path, frames: Sequence[Frame]) -> None:
        pixels = as_stored(frames[0].pixels, self._orientation)
        if self._format == "PNG":
            _write_png(path, pixels, self._content())
        else:
            write_picture(path, pixels, self._info("dpi", "icc_profile", "exif", "xmp", "comment"))

    @property
    def _exif(self) -> Image.Exif:
        with warnings.catch_warnings(action="ignore"):
            return self._image.getexif()

    @property
    def _orientation(self) -> int:
        return self._exif.get(ExifTags.Base.Orientation, 1)

    def _info(self, *keys: str) -> dict[str, Any]:
        info = {key: self._image.info[key] for key in keys if key in self._image.info}
        if self._image.mode == "CMYK":  # which becomes RGB
            info.pop("icc_profile", None)
        return info

    def _content(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    def _deep_pixels(self) -> np.ndarray | None:
        """Return the pixels of a file with over 8 bits in a channel, and None for any other."""
        if self._format == "PPM" and self._image.mode == "RGB" and self._image.tile:
            decoder, _, offset, options = self._image.tile[0]
            if decoder == "ppm" and isinstance(options, tuple) and (white := options[-1]) > 255:
                levels = np.frombuffer(self._content(), ">u2", offset=offset) * (65535 / white)
                return levels.round().astype(np.uint16).reshape(self._image.height, -1, 3)
        if self._format not in _DEEP_DECODERS or self.n_frames > 1:
            return None
        content = self._content()
        if self._format == "PNG" and content[_PNG_DEPTH_BYTE] <= 8:
            return None
        pixels = getattr(imagecodecs, _DEEP_DECODERS[self._format])(content)
        return pixels if pixels.itemsize > 1 else None


def shallow_pixels(image: Image.Image) -> np.ndarray:
    """Return Pillow's pixels as grey or RGB, with alpha if they have any."""
    if image.mode.startswith(("I", "F")):  # Pillow widens some 16-bit files to 32
        return np.asarray(image).astype(np.float32 if image.mode == "F" else np.uint16)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image.convert(mode + "A" * image.has_transparency_data))


def format_of(path: Path) -> str | None:
    """Return Pillow's name for the format that a suffix stands for."""
    return Image.registered_extensions().get(path.suffix.lower())


def write_picture(path: Path, pixels: np.ndarray, notes: dict[str, Any]) -> None:
    """Write one frame with the least loss that its format allows."""
    if format_of(path) == "PNG":
        Image.new("L", (1, 1)).save(with_notes := io.BytesIO(), "PNG", **notes)
        _write_png(path, pixels, with_notes.getvalue())
        return
    image = Image.fromarray(without_lone_channel(pixels))
    with replacing(path) as file:
        image.save(
            file,
            format_of(path),
            quality=_JPEG_QUALITY,
            subsampling=0,
            lossless=True,
            exact=True,
            **notes,
        )


def _write_png(path: Path, pixels: np.ndarray, other: bytes) -> None:
    """Write the pixels, with the metadata of another PNG file."""
    encoded = bytes(imagecodecs.png_encode(np.ascontiguousarray(without_lone_channel(pixels))))
    chunks = PngImagePlugin.ChunkStream(stream := io.BytesIO(other[_PNG_HEADER_BYTES:]))
    with replacing(path) as file:
        file.write(encoded[:_PNG_HEADER_BYTES])
        while (chunk := chunks.read())[0] != b"IEND":
            kind, _, length = chunk
            body = stream.read(length + 4)[:length]  # less its checksum
            if kind[:1].islower() and kind not in _OF_THE_OLD_PIXELS:
                PngImagePlugin.putchunk(file, kind, body)
        file.write(encoded[_PNG_HEADER_BYTES:])
