import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d

from pauca.images import assemble, patches


def test_a_stride_that_does_not_divide_the_image_loses_nothing():
    image = np.arange(25).reshape(5, 5)
    rows = patches(image, 2, stride=2)
    assert rows[:, 0].tolist() == [0, 2, 3, 10, 12, 13, 15, 17, 18]
    assert_array_equal(assemble(rows, image.shape, 2, stride=2), image)


@pytest.mark.parametrize("seed", range(40))
def test_assemble_inverts_patches_to_the_last_bit(seed):
    random = np.random.default_rng(seed)
    shape = (*random.integers(1, 30, 2), *[(), (1,), (3,), (4,)][seed % 4])
    size = tuple(random.integers(1, np.add(shape[:2], 1)))
    stride = tuple(random.integers(1, np.add(size, 1)))
    image = (255 * random.random(shape)).astype(["f8", "f4", "u1"][seed % 3], order="CF"[seed % 2])
    rows = patches(image, size, stride)
    assert rows.dtype == image.dtype
    assert not np.shares_memory(rows, image)
    assert_array_equal(assemble(rows, shape, size, stride), image)


def test_order_and_averaging_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    image = random.random((90, 110, 3))
    expected = extract_patches_2d(image, (4, 5))
    assert_array_equal(patches(image, (4, 5)), expected.reshape(len(expected), -1))
    noisy = random.random(expected.shape)
    assert_allclose(
        assemble(noisy.reshape(len(noisy), -1), image.shape, (4, 5)),
        reconstruct_from_patches_2d(noisy, image.shape),
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: patches(np.ones((4, 9)), 5), "5 x 5 does not fit in an image of 4 x 9"),
        (lambda: patches(np.ones(9), 2), r"got \(9,\)"),
        (lambda: patches(np.ones((4, 4)), 0), "size must be"),
        (lambda: patches(np.ones((4, 4)), 2.5), "size must be"),
        (lambda: patches(np.ones((4, 4)), 2, (1, 1, 1)), "stride must be"),
        (lambda: assemble(np.ones((8, 4)), (4, 4), 2), r"\(9, 4\).*\(8, 4\)"),
        (lambda: assemble(np.ones((4, 4)), (5, 5), 2, 3), "leaves gaps"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
