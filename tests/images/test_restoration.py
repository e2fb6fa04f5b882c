import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data, restoration
from skimage.metrics import peak_signal_noise_ratio

from pauca.images import denoise, estimate_noise, inpaint
from pauca.images.groups_kernel import MARGIN, extract_patches, match_patches

GREY, COLOUR = data.camera()[100:228, 180:308], data.astronaut()[60:160, 170:290]


def psnr(clean, restored):
    return peak_signal_noise_ratio(np.float64(clean), np.float64(restored), data_range=255)


def noisy(image, sigma=25):
    return image + sigma * np.random.default_rng(0).standard_normal(image.shape)


def test_groups_are_the_nearest_patches():
    planes = np.random.default_rng(0).random((1, 40, 50 + MARGIN), np.float32)
    corner, window = 20 * 82 + 30, (82 * np.arange(4, 36)[:, None] + np.arange(14, 46)).ravel()
    (found,) = match_patches(planes, np.array([corner]), 5, 16, 10)
    patches = np.array([planes[0, at // 82 :, at % 82 :][:5, :5].ravel() for at in window])
    nearest = np.argsort(((patches - planes[0, 20:25, 30:35].ravel()) ** 2).sum(axis=1))[:10]
    assert set(found) == set(window[nearest])
    assert_array_equal(extract_patches(planes, found[None], 5)[0], patches[np.sort(nearest)])


@pytest.mark.parametrize("sigma", [8, 25, 60])
@pytest.mark.parametrize("image", [GREY, COLOUR], ids=["grey", "colour"])
def test_denoising_beats_non_local_means_and_needs_no_sigma(image, sigma):
    given, axis = noisy(image, sigma), -1 if image.ndim == 3 else None
    peer = restoration.denoise_nl_means(given, 5, 6, 0.7 * sigma, sigma=sigma, channel_axis=axis)
    told = psnr(image, denoise(given, sigma))
    assert told > psnr(image, peer) + 0.7
    assert estimate_noise(given) == pytest.approx(
        sigma, rel=0.05, abs=2
    )  # the photograph has its own
    assert psnr(image, denoise(given)) > told - 0.2


@pytest.mark.parametrize("image", [GREY, COLOUR], ids=["grey", "colour"])
def test_inpainting_beats_biharmonic_filling(image):
    mask, axis = (
        np.random.default_rng(0).random(image.shape[:2]) < 0.5,
        -1 if image.ndim == 3 else None,
    )
    given = image.astype(float)
    given[mask] = np.nan
    filled = inpaint(given, mask)
    assert_array_equal(filled[~mask], image[~mask])
    peer = restoration.inpaint_biharmonic(np.nan_to_num(given), mask, channel_axis=axis)
    assert psnr(image, filled) > psnr(image, peer) + 1


def test_a_scratch_across_stripes_is_mended_and_a_wide_hole_is_smooth():
    stripes = np.tile(100 + 80 * np.sin(np.arange(96) / 2), (96, 1))
    mask = np.zeros((96, 96), bool)
    mask[40:45] = True
    assert abs(inpaint(stripes, mask) - stripes).max() < 16
    mask[10:90, 10:90] = True
    assert abs(inpaint(stripes, mask)[40:60, 40:60].mean() - 100) < 25


@pytest.mark.parametrize(
    ("dtype", "unit", "zero"),
    [(np.uint16, 100, 0), (np.float32, 1e-12, 0), (np.int32, 1000, -(10**9))],
)
def test_type_range_and_alpha_are_kept(dtype, unit, zero):
    image = np.dstack([noisy(COLOUR).clip(0, 255), COLOUR[..., 0]]).astype(np.uint8)
    other = (image * float(unit) + zero).astype(dtype)
    mask = np.eye(*image.shape[:2], dtype=bool)
    for restore in lambda x, unit: denoise(x, 25 * unit), lambda x, _: inpaint(x, mask):
        plain, restored = restore(image, 1), restore(other, unit)
        assert (plain.dtype, restored.dtype) == (np.uint8, dtype)
        assert_array_equal(restored[..., 3], other[..., 3])
        assert np.mean(abs((restored - float(zero)) / unit - plain)) < 0.3


def test_tiles_leave_no_seam_and_threads_change_nothing(monkeypatch):
    given = noisy(data.camera()[100:260, 100:300])
    whole = denoise(given, 25, n_jobs=1)
    assert_array_equal(denoise(given, 25, n_jobs=3), whole)
    monkeypatch.setattr("pauca.images.tiling._TILE_SIDE", 100)
    differences = abs(denoise(given, 25) - whole)
    assert differences[78:82].mean() < 1.3 * differences[100:].mean() < 2.5


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (5, 4, 3), (9, 200, 1), (20, 20, 2)])
def test_tiny_and_flat_images(shape):
    flat, mask = np.full(shape, 7, np.uint8), np.eye(*shape[:2], 1, dtype=bool)
    assert_array_equal(denoise(flat, 3), flat)
    assert_array_equal(inpaint(flat, mask), flat)
    assert denoise(noisy(flat, 3), 3)[..., :1].std() <= noisy(flat, 3)[..., :1].std()


def test_a_blank_margin_or_a_burnt_out_half_hides_no_noise():
    given = noisy(GREY, 15)
    for image in np.pad(given, 64), np.hstack([given, np.full(GREY.shape, 255)]):
        assert estimate_noise(image) == pytest.approx(estimate_noise(given), rel=0.07)


def test_grey_that_was_saved_as_colour_is_denoised_as_grey():
    given = noisy(GREY)
    assert_allclose(denoise(np.dstack([given] * 3)), np.dstack([denoise(given)] * 3))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: denoise(np.where(GREY > 200, np.nan, GREY)), "with inpaint"),
        (lambda: denoise(GREY, -1), "sigma must be"),
        (lambda: denoise(np.zeros((3, 40, 40))), "40 channels"),
        (lambda: denoise(np.eye(4)), "give sigma"),
        (lambda: inpaint(GREY, np.ones((3, 3), bool)), r"\(128, 128\); got \(3, 3\)"),
        (lambda: inpaint(GREY, GREY >= 0), "nothing to go by"),
        (lambda: inpaint(np.where(GREY > 200, np.inf, GREY), GREY < 9), "Outside the mask"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
