"""Denoising changes an image's noise, and nothing else in its file."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from pauca.files.images import read_frames

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
LUT = np.tile(np.arange(256, dtype="u2") * 257, (3, 1)) * np.uint16([[0], [1], [0]])
GEO = [(33550, "d", 3, (30.0, 30.0, 0.0)), (42113, "s", 0, "0")]
OME = {"axes": "ZCYX", "PhysicalSizeX": 0.25, "Channel": {"Name": ["DAPI", "GFP µ"]}}
TIFFS = {
    "one page for all": (
        (3, 40, 48),
        {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}},
    ),
    "shaped, one page": ((2, 40, 48), {"truncate": True}),
    "hyperstack": (
        (2, 2, 40, 48),
        {"imagej": True, "metadata": {"axes": "TCYX", "finterval": 2, "Labels": list("abcd")}},
    ),
    "big-endian": ((2, 40, 48), {"imagej": True, "byteorder": ">", "metadata": {"Info": "Größe"}}),
    "lookup table": ((40, 48), {"imagej": True, "colormap": LUT}),
    "ome": ((2, 2, 40, 48), {"ome": True, "metadata": OME}),
    "infrared": ((40, 48, 4), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
    "two bands": (
        (40, 48, 2),
        {"photometric": "minisblack", "planarconfig": "contig", "extrasamples": [0]},
    ),
    "six planes": (
        (6, 40, 48),
        {"photometric": "minisblack", "planarconfig": "separate", "extratags": GEO},
    ),
    "turned": (
        (40, 48),
        {"extratags": [(274, "H", 1, 6)], "iccprofile": PROFILE, "resolution": (7, 9)},
    ),
    "white is zero": (
        (40, 48),
        {"photometric": "miniswhite", "compression": "lzw", "tile": (16, 16)},
    ),
    "volume": ((2, 40, 48), {"volumetric": True, "tile": (16, 16)}),
}


def noisy(shape, dtype):
    """Each plane is flat, at a level of its own."""
    axes = shape.index(40), shape.index(48)
    levels = np.random.default_rng(0).uniform(60, 190, np.where(np.isin(shape, (40, 48)), 1, shape))
    return np.random.default_rng(1).normal(levels, 10, shape).astype(dtype), axes


def assert_denoised(result, pixels, axes):
    assert (result.shape, result.dtype) == (pixels.shape, pixels.dtype)
    assert abs(result.mean(axes) - pixels.mean(axes)).max() < 1
    assert result.std(axes).max() < 3


def denoise(run, source, target):
    status, _, errors = run("denoise", source, "-o", target)
    assert status == 0, errors


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("name", TIFFS)
def test_a_tiff_keeps_its_axes_and_metadata(run, name, dtype):
    shape, options = TIFFS[name]
    pixels, axes = noisy(shape, "u1" if "colormap" in options else dtype)
    tifffile.imwrite("in.tif", pixels, **options)
    denoise(run, "in.tif", "out.tif")

    def description(file):
        tags = {tag.name: tag.value for tag in file.pages[0].tags}
        storage = ("Strip", "Tile", "Compression", "Predictor")
        kept = {name: str(tags[name]) for name in tags if not any(each in name for each in storage)}
        return [each.axes for each in file.series], file.imagej_metadata, file.ome_metadata, kept

    with tifffile.TiffFile("in.tif") as old, tifffile.TiffFile("out.tif") as new:
        assert_denoised(new.asarray(), pixels, axes)
        assert description(new) == description(old)


@pytest.mark.parametrize("shape", [(3, 40, 48), (40, 48, 7), (2, 2, 40, 48), (2, 40, 48, 3)])
def test_arrays_with_slices_or_many_channels(run, shape):
    pixels, axes = noisy(shape, "f4")
    np.save("in.npy", pixels)
    scipy.io.savemat("in.mat", {"stack": pixels})
    for source, target in ("in.npy", "out.npy"), ("in.mat", "out.mat"), ("in.npy", "out.tif"):
        denoise(run, source, target)
    assert_denoised(result := np.load("out.npy"), pixels, axes)
    assert_array_equal(scipy.io.loadmat("out.mat")["stack"], result)
    assert_array_equal(tifffile.imread("out.tif").reshape(shape), result)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("target", ["out.png", "out.tif"])
def test_a_png_keeps_its_resolution_profile_and_rotation(run, dtype, target):
    pixels, _ = noisy((40, 48), dtype)
    pixels[:, :10] += 50
    (exif := Image.Exif())[0x0112] = 6
    (text := PngImagePlugin.PngInfo()).add_text("Author", "the lab")
    Image.fromarray(pixels).save(
        "in.png", dpi=(300, 300), icc_profile=PROFILE, exif=exif, pnginfo=text
    )
    denoise(run, "in.png", target)
    with Image.open("in.png") as old, Image.open(target) as new:
        assert (round(new.info["dpi"][0]), new.info["icc_profile"]) == (300, PROFILE)
        assert target == "out.tif" or new.info == old.info
        before, after = (np.array(ImageOps.exif_transpose(each), float) for each in (old, new))
    assert np.std(after - before) < 11


@pytest.mark.parametrize("name", ["deep.png", "deep.ppm", "deep.tif", "deep.jp2"])
def test_deep_colour_is_read_with_all_its_bits(tmp_path, name):
    pixels, path = noisy((40, 48, 3), "u2")[0], tmp_path / name
    if name == "deep.ppm":
        path.write_bytes(b"P6 48 40 65535\n" + pixels.astype(">u2").tobytes())
    else:
        path.write_bytes(
            getattr(
                imagecodecs, {"png": "png", "tif": "tiff", "jp2": "jpeg2k"}[name[5:]] + "_encode"
            )(pixels)
        )
    (frame,) = read_frames(path)
    assert_array_equal(np.round(65535 * frame), pixels)


@pytest.mark.parametrize(("name", "cause"), [("hyperstack", "4 frames"), ("infrared", "channels")])
def test_a_format_that_would_lose_slices_or_bands_is_refused(run, name, cause):
    shape, options = TIFFS[name]
    tifffile.imwrite("in.tif", noisy(shape, "u1")[0], **options)
    assert cause in run("denoise", "in.tif", "-o", "out.png")[2]
    assert not Path("out.png").exists()
    assert len(list(read_frames(Path("in.tif")))) == {"hyperstack": 4, "infrared": 2}[name]


@pytest.mark.parametrize(
    ("dtype", "no_data"), [("f4", -9999), ("i2", -32768), ("u1", 0), ("f4", np.nan)]
)
def test_a_maps_pixels_with_no_data_stay_and_mislead_nothing(run, dtype, no_data):
    pixels, _ = noisy((40, 48), dtype)
    level = pixels.mean()
    pixels[:12, :15] = no_data
    tifffile.imwrite("in.tif", pixels, extratags=[(42113, "s", 0, str(no_data))])
    denoise(run, "in.tif", "out.tif")
    result = tifffile.imread("out.tif")
    assert_array_equal(result[:12, :15], pixels[:12, :15])
    assert max(np.std(part - level) for part in (result[12:], result[:, 15:])) < 4
