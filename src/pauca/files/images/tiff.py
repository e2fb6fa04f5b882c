"""TIFF files, page by page.

Each page is written again in its place and with its tags. So whatever describes the pages, such as
the axes of ImageJ, OME's XML or a GeoTIFF's coordinates, stays true without being understood.
"""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image, ImageOps
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from pauca.files.images.frames import Frame, ImageFile, as_stored, upright, without_lone_channel
from pauca.files.images.pictures import shallow_pixels
from pauca.files.suffixes import TIFF, has_suffix
from pauca.saving.atomic import replacing

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_RESOLUTION_TAGS = {282, 283, 296}
_COLOUR_MAP_TAG = 320
# These tell how the old pixels were compressed, or point to places in the old file.
_STORAGE_TAGS = {288, 289, 292, 293, 347, *range(512, 533), *range(33628, 33632), 34412, 50674}
_NOT_COPIED = {*tifffile.TIFF.TAG_FILTERED, *_RESOLUTION_TAGS, _COLOUR_MAP_TAG, *_STORAGE_TAGS}
_MOST_PLAIN_BYTES = 2**32 - 2**25  # beyond this, only a BigTIFF can point to its pages
_PER_INCH = {RESUNIT.INCH: 1, RESUNIT.CENTIMETER: 2.54}


class Tiff(ImageFile):
    """The pages of a file, other than previews."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._tiff = file, tifffile.TiffFile(file)
        pages = [page.aspage() for page in self._tiff.pages]
        self._pages = [page for page in pages if page.index == 0 or not page.is_reduced]
        # A long stack may have one page only, after whose pixels all the other slices follow.
        may_be_truncated = self._tiff.is_imagej or self._tiff.is_shaped or self._tiff.is_stk
        all_series = self._tiff.series if may_be_truncated else []
        self._truncated = {each.keyframe.index: each for each in all_series if each.is_truncated}
        self.n_frames = sum(map(self._n_frames_in, self._pages))

        first = self._pages[0]
        self.notes = {}
        if first.iccprofile and first.photometric != PHOTOMETRIC.SEPARATED:
            self.notes["icc_profile"] = first.iccprofile
        if "XResolution" in first.tags and (scale := _PER_INCH.get(first.resolutionunit)):
            self.notes["dpi"] = tuple(scale * each for each in first.resolution)

    def frames(self) -> Iterator[Frame]:
        for page in self._pages:
            if self._needs_converting(page):
                yield self._converted(page)
                continue
            stored = self._truncated.get(page.index, page).asarray().reshape(-1, *page.shaped)
            shape = -1, page.imagelength, page.imagewidth, page.samplesperpixel
            for pixels in np.moveaxis(stored, 1, -1).reshape(shape):
                yield _frame(upright(pixels, _orientation(page)), page)

    def can_rewrite(self, path: Path) -> bool:
        return has_suffix(path, TIFF)

    def rewrite(self, path: Path, frames: Sequence[Frame]) -> None:
        options = {
            "byteorder": self._tiff.byteorder,
            "bigtiff": self._tiff.is_bigtiff or _is_big(frames),
        }
        remaining = iter(frames)
        with replacing(path) as file, tifffile.TiffWriter(file, ome=False, **options) as writer:
            for page in self._pages:
                own = list(islice(remaining, self._n_frames_in(page)))
                if self._needs_converting(page):
                    _write_frames(
                        writer, own, iccprofile=self.notes.get("icc_profile"), **_resolution(page)
                    )
                else:
                    self._write_like(page, own, writer)

    def as_array(self, frames: Sequence[Frame]) -> np.ndarray:
        array, series = super().as_array(frames), self._tiff.series[0]
        n_outer = series.ndim - len(series.keyframe.shape)
        if np.prod(series.shape[:n_outer]) != len(frames) or len(frames) == 1:
            return array
        return array.reshape(*series.shape[:n_outer], *array.shape[1:])

    def _n_frames_in(self, page: Any) -> int:
        return page.imagedepth * self._truncated.get(page.index, page).size // page.size

    def _needs_converting(self, page: Any) -> bool:
        """Return whether its numbers are no shades. A microscope's palette only colours them."""
        if page.photometric == PHOTOMETRIC.PALETTE:
            return not (self._tiff.is_imagej or self._tiff.is_ome)
        shades = PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB
        return page.bitspersample in (1, 2, 4) or not (page.photometric in shades or _is_rgb(page))

    def _converted(self, page: Any) -> Frame:
        if page.dtype.itemsize > 1:
            raise ValueError(
                f"{page.dtype} {page.photometric.name} is not supported; save it as RGB"
            )
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(self._file)
            image.seek(page.index)
            return Frame.plain(shallow_pixels(ImageOps.exif_transpose(image)))

    def _write_like(self, page: Any, frames: list[Frame], writer: Any) -> None:
        stack = np.stack([as_stored(frame.pixels, _orientation(page)) for frame in frames])
        planes, *inner = page.shaped
        stored = np.moveaxis(stack.reshape(-1, *inner, planes), -1, 1).reshape(-1, *page.shape)
        tags = [tag for tag in page.tags if tag.code not in _NOT_COPIED]
        is_truncated = page.index in self._truncated
        writer.write(
            stored if is_truncated else stored[0],
            photometric=PHOTOMETRIC.RGB if _is_rgb(page) else page.photometric,
            planarconfig=page.planarconfig if page.samplesperpixel > 1 else None,
            extrasamples=page.extrasamples or None,
            volumetric=page.imagedepth > 1,
            colormap=page.colormap if page.photometric == PHOTOMETRIC.PALETTE else None,
            extratags=[tag.astuple() for tag in tags],
            # ImageJ takes uncompressed slices to follow one another, with no tags in between.
            compression=None if is_truncated else "zlib",
            truncate=is_truncated,
            software=False,
            metadata=None,
            **_resolution(page),
        )


def write_tiff(path: Path, frames: Sequence[Frame], notes: dict[str, Any]) -> None:
    """Write frames that came from another format."""
    resolution = {"resolution": notes["dpi"], "resolutionunit": "inch"} if "dpi" in notes else {}
    with replacing(path) as file, tifffile.TiffWriter(file, bigtiff=_is_big(frames)) as writer:
        _write_frames(writer, frames, iccprofile=notes.get("icc_profile"), **resolution)


def _write_frames(writer: Any, frames: Sequence[Frame], **options: Any) -> None:
    for frame in frames:
        extras = range(3 if frame.is_rgb else 1, frame.pixels.shape[2])
        writer.write(
            without_lone_channel(frame.pixels),
            photometric="rgb" if frame.is_rgb else "minisblack",
            extrasamples=["unassalpha" if at == frame.alpha else "unspecified" for at in extras]
            or None,
            compression="zlib",
            metadata=None,
            **options,
        )


def _frame(pixels: np.ndarray, page: Any) -> Frame:
    extras = enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples))
    alpha, kind = next(
        (each for each in extras if each[1] != EXTRASAMPLE.UNSPECIFIED), (None, None)
    )
    no_data = page.nodata if "GDAL_NODATA" in page.tags else np.nan
    zero_is_white = page.photometric == PHOTOMETRIC.MINISWHITE
    return Frame(
        pixels, _is_rgb(page), alpha, kind == EXTRASAMPLE.ASSOCALPHA, zero_is_white, no_data
    )


def _is_rgb(page: Any) -> bool:
    is_decoded = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    return is_decoded or page.photometric == PHOTOMETRIC.RGB


def _is_big(frames: Sequence[Frame]) -> bool:
    return sum(frame.pixels.nbytes for frame in frames) > _MOST_PLAIN_BYTES


def _orientation(page: Any) -> int:
    return int(page.tags.valueof("Orientation", 1))


def _resolution(page: Any) -> dict[str, Any]:
    fractions = [page.tags.valueof(name) for name in ("XResolution", "YResolution")]
    if not all(each and each[1] for each in fractions):
        return {}
    return {"resolution": fractions, "resolutionunit": page.resolutionunit}
