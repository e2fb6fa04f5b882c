"""A fitted `ICA` reads its rows from files, as the other estimators do."""

import numpy as np
from numpy.testing import assert_allclose

from pauca import ICA


def test_transform_and_its_inverse_take_a_path(tmp_path):
    random = np.random.default_rng(0)
    X = random.laplace(size=(500, 2)) @ random.standard_normal((2, 3))
    model = ICA(random_state=0).fit(X)

    np.save(tmp_path / "rows.npy", X)
    sources = model.transform(tmp_path / "rows.npy")
    assert_allclose(sources, model.transform(X), atol=1e-12)

    np.save(tmp_path / "sources.npy", sources)
    assert_allclose(model.inverse_transform(str(tmp_path / "sources.npy")), X, atol=1e-12)
