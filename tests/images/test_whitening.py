import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pauca.images import whiten


def test_agrees_with_the_fourier_filter_on_the_mirrored_image():
    image = np.random.default_rng(0).random((21, 34, 3))
    mirrored = np.pad(image, [(0, 21), (0, 34), (0, 0)], "symmetric")
    f = np.hypot(np.fft.fftfreq(42)[:, None], np.fft.fftfreq(68))[:, :, None]
    spectrum = np.fft.fft2(mirrored, axes=(0, 1)) * f * np.exp(-((f / 0.4) ** 4))
    expected = np.fft.ifft2(spectrum, axes=(0, 1)).real[:21, :34]
    assert_allclose(whiten(image), expected / expected.std(), atol=1e-12)


def test_gain_peaks_at_the_cutoff_over_root_two():
    impulse = np.zeros((1, 1001))
    impulse[0, 500] = 1
    peak = np.fft.rfftfreq(1001)[np.abs(np.fft.rfft(whiten(impulse)[0])).argmax()]
    assert peak == pytest.approx(0.4 / np.sqrt(2), abs=1e-3)


@pytest.mark.parametrize("unit", [1e-200, 1 / 255, 1e200])
def test_units_change_nothing(unit):
    image = np.random.default_rng(1).integers(0, 256, (16, 16), np.uint8)
    assert_allclose(whiten(image * unit), whiten(image), atol=1e-12)


def test_a_flat_image_gives_zeros_rather_than_amplified_rounding():
    assert_array_equal(whiten(np.full((17, 23, 3), [0.1, 0.7, 0.3])), 0)


def test_a_bad_pixel_is_named():
    with pytest.raises(ValueError, match=r"image\[1, 0\] is NaN"):
        whiten([[0, 1], [np.nan, 2]])
