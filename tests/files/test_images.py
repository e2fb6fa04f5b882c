import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

from pauca.files.images import find_images, read_frames
from pauca.images import PatchRecipe

GREY = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
DEEP = GREY * np.uint16(257)


def as_tiff(array, **options):
    return lambda path: tifffile.imwrite(path, array, **options)


def with_preview(path):
    tifffile.imwrite(path, GREY)
    tifffile.imwrite(path, GREY[::8, ::8], subfiletype=1, append=True)


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # viewers turn it clockwise
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)


def ink_on_nothing(path):
    Image.fromarray(np.dstack([0 * GREY, 255 - GREY])).save(path)


def in_mode(mode):
    return lambda path: Image.fromarray(GREY).convert(mode).save(path, lossless=True)


def from_array(array):
    return lambda path: Image.fromarray(array).save(path)


WAYS_TO_SAVE = {
    "grey.png": in_mode("L"),
    "rgb.bmp": in_mode("RGB"),
    "rgba.PNG": in_mode("RGBA"),
    "palette.gif": in_mode("P"),
    "lossless.webp": in_mode("RGB"),
    "cmyk.tif": in_mode("CMYK"),
    "16-bit.png": from_array(DEEP),
    "16-bit.pgm": from_array(DEEP),
    "big-endian.tif": from_array(DEEP.astype(">u2")),
    "float.tiff": from_array(np.float32(GREY / 255)),
    "32-bit.tif": as_tiff(GREY * np.uint32(16843009)),
    "float64.tif": as_tiff(GREY / 255),
    "big-endian zlib.tif": as_tiff(np.float32(GREY / 255), byteorder=">", compression="zlib"),
    "inverted lzw.tif": as_tiff(~DEEP, photometric="miniswhite", compression="lzw"),
    "planar.tif": as_tiff(np.stack([DEEP] * 3), photometric="rgb", planarconfig="separate"),
    "deep alpha.tif": as_tiff(np.dstack([0 * DEEP] * 3 + [~DEEP]), photometric="rgb"),
    "deep turned.tif": as_tiff(np.rot90(DEEP), extratags=[(274, "H", 1, 6)]),
    "with preview.tif": with_preview,
    "turned.png": turned,
    "turned.tif": turned,
    "transparent.png": ink_on_nothing,
}


@pytest.mark.parametrize("name", WAYS_TO_SAVE)
def test_a_picture_reads_alike_however_it_was_saved(tmp_path, name):
    WAYS_TO_SAVE[name](tmp_path / name)
    (frame,) = read_frames(*find_images([tmp_path]))
    assert_allclose(PatchRecipe(whiten=False).prepare(frame), GREY / 255, atol=1e-6)


def test_every_page_of_a_stack_is_read(tmp_path):
    first, *rest = (Image.fromarray(GREY // n) for n in (1, 2, 3))
    first.save(tmp_path / "stack.tif", save_all=True, append_images=rest)
    assert_allclose(list(read_frames(tmp_path / "stack.tif")), [GREY // n for n in (1, 2, 3)])


def test_folders_are_searched_in_order_and_without_hidden_files(tmp_path):
    for name in "b.JPG", "a/c.png", "._b.JPG", ".thumbnails/d.png", "notes.txt":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_images([tmp_path]) == [tmp_path / "a/c.png", tmp_path / "b.JPG"]
