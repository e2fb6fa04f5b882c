import numpy as np
import pytest
from numpy.testing import assert_allclose

import pauca


def test_atoms_are_drawn_upright_with_zero_as_mid_grey():
    figure = pauca.plot.atoms([[4, 0, 0, -2], [0, 0, 0, 0]], shape=(2, 2))
    shades = figure.axes[0].images[0].get_array()[:, :, 0]
    assert_allclose(shades, [[1, 0.5, 1, 0.5, 0.5], [0.5, 0.25, 1, 0.5, 0.5]])
    with pytest.raises(ValueError, match=r"4 features .* \(3, 3\)"):
        pauca.plot.atoms(np.eye(4), shape=(3, 3))


def test_activities_count_the_zeros():
    shares = pauca.plot.activities([[0, 0, 1, 0], [0, -1, 0, 0]]).axes[0].patches[0].get_data()[0]
    assert shares[shares > 0].tolist() == [0.125, 0.75, 0.125]
