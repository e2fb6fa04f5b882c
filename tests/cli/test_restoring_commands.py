from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data

import pauca

CLEAN = data.astronaut()[60:132, 170:250]
NOISY = (CLEAN + 20 * np.random.default_rng(0).standard_normal(CLEAN.shape)).clip(0, 255)
WITH_ALPHA = np.dstack([NOISY, CLEAN[..., 0]])
FILES = {
    "grey.png": np.uint8(NOISY[..., 0]),
    "grey-alpha.png": np.uint8(WITH_ALPHA[..., 2:]),
    "alpha.png": np.uint8(WITH_ALPHA),
    "deep.png": np.uint16(257 * WITH_ALPHA),
    "deep-grey.png": np.uint16(257 * NOISY[..., 0]),
    "deep.tif": np.uint16(16 * NOISY),
    "float.tif": np.float32(NOISY[..., 0] - 1000),
    "array.npy": NOISY,
}
READ = {".png": imagecodecs.imread, ".tif": tifffile.imread, ".npy": np.load}
WRITE = {".png": imagecodecs.imwrite, ".tif": tifffile.imwrite, ".npy": np.save}


@pytest.mark.parametrize("name", FILES)
def test_denoise_keeps_depth_range_and_alpha(run, name):
    suffix = Path(name).suffix
    WRITE[suffix](name, np.ascontiguousarray(FILES[name]))
    status, printed, _ = run("denoise", name, "-o", f"out{suffix}")
    assert (status, "standard deviation of about" in printed) == (0, True)
    assert_array_equal(READ[suffix](f"out{suffix}"), pauca.images.denoise(FILES[name]), strict=True)


@pytest.mark.parametrize("way", ["1", "L", "RGB", "RGBA"])
def test_inpaint_reads_any_mask(run, way):
    mask = np.eye(*CLEAN.shape[:2], dtype=bool)
    Image.fromarray(CLEAN * ~mask[..., None]).save("in.png")
    strokes = np.uint8(mask[..., None] * [0, 0, 0, 255])
    (Image.fromarray(strokes) if way == "RGBA" else Image.fromarray(mask).convert(way)).save(
        "mask.png"
    )
    status, printed, _ = run("inpaint", "in.png", "mask.png", "-o", "out.png")
    assert (status, "72 pixels" in printed) == (0, True)
    assert_array_equal(imagecodecs.imread("out.png"), pauca.images.inpaint(CLEAN, mask))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("denoise alpha.png -o out.jpg", "cannot hold the alpha"),
        ("denoise deep.png -o out.webp", "cannot hold uint16"),
        ("denoise alpha.png -o alpha.png", "named twice"),
        ("denoise text.png -o out.png", "not an image"),
        ("inpaint alpha.png black.png -o out.png", "marks no pixel"),
        ("inpaint alpha.png small.png -o out.png", "height and width"),
    ],
)
def test_mistakes_are_named(run, arguments, cause):
    extra = {"black.png": 0 * CLEAN, "small.png": CLEAN[:9]}
    for name, pixels in ({each: FILES[each] for each in ("alpha.png", "deep.png")} | extra).items():
        imagecodecs.imwrite(name, np.ascontiguousarray(pixels))
    Path("text.png").write_text("hello")
    status, _, errors = run(*arguments.split())
    assert (status, cause in errors) == (1, True)
    assert not list(Path().glob("out*"))


def test_learn_and_encode_by_pursuit_with_gaps(run):
    rows = np.random.default_rng(0).standard_normal((200, 6))
    np.save("rows.npy", np.where(np.eye(200, 6) > 0, np.nan, rows))
    assert run("learn", "rows.npy", "-o", "model.npz", "--nonzero", 2, "--report", "r.html")[0] == 0
    assert "2.0 non-zeros" in run("encode", "model.npz", "rows.npy", "-o", "a.npy")[1]
    assert (
        "3.0 non-zeros" in run("encode", "model.npz", "rows.npy", "-o", "a.npy", "--nonzero", 3)[1]
    )
    assert "nan" not in Path("r.html").read_text("utf-8").split("<h2>")[0]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_calibration_is_kept(run, dtype):
    options = {"imagej": True, "resolution": (2.5, 2.5), "metadata": {"unit": "um"}}
    tifffile.imwrite("in.tif", NOISY[..., 0].astype(dtype), **options)
    assert run("denoise", "in.tif", "-o", "out.tif")[0] == 0
    with tifffile.TiffFile("out.tif") as file:
        assert (file.pages[0].resolution, file.imagej_metadata["unit"]) == ((2.5, 2.5), "um")
