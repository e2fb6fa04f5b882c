import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import bars_found, plain_anti_hebbian, planted, recovered
from sklearn.utils import estimator_checks

import pauca
from pauca.images import fit_gabors, gabor_patches
from pauca.networks import AntiHebbian, ErrorCorrecting, bars


@estimator_checks.parametrize_with_checks(
    [AntiHebbian(3, n_patterns=50), ErrorCorrecting(3, n_patterns=50, n_steps=10)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("size", [16, 19])
def test_the_anti_hebbian_rule_is_the_plain_one_however_the_rows_arrive(size):
    X, model = bars(200, random_state=0)[0], AntiHebbian(size, random_state=0)
    for part in np.split(X, [1, 60, 130]):
        model.partial_fit(part)
    expected = plain_anti_hebbian(X, size, seed=0)
    for found, weights in zip(
        (model.components_, model.lateral_, model.thresholds_), expected, strict=True
    ):
        assert_allclose(found, weights, atol=1e-12)


def test_it_finds_every_bar_and_gives_each_a_unit(tmp_path):
    X, lines = bars(2400, random_state=0)
    AntiHebbian(random_state=0).fit(X).save(tmp_path / "net.npz")
    model = pauca.load(tmp_path / "net.npz")
    assert bars_found(model.components_, lines) == 16
    firing = model.transform(lines)
    assert_array_equal([firing.sum(axis=0), firing.sum(axis=1)], np.ones((2, 16)))


def test_error_correction_settles_at_the_pseudo_inverse_or_the_lasso():
    X = np.random.default_rng(0).normal(size=(5, 6))
    model = ErrorCorrecting(12, alpha=0, learning_rate=0, n_steps=3000, random_state=0).partial_fit(
        X
    )
    assert_allclose(model.transform(X), X @ np.linalg.pinv(model.components_), atol=1e-9)
    for positive in False, True:
        expected = pauca.encode(X, model.components_, alpha=0.3, positive=positive)
        assert_allclose(
            model.set_params(alpha=0.3, positive=positive).transform(X), expected, atol=1e-6
        )


@pytest.mark.parametrize("unit", [1, 1e-8])
def test_error_correction_learns_planted_atoms(unit, tmp_path):
    X, atoms = planted(0, n_rows=5000)
    ErrorCorrecting(32, alpha=0.4 * unit, random_state=0).fit(X * unit).save(tmp_path / "net.npz")
    assert recovered(atoms, pauca.load(tmp_path / "net.npz").components_, 0.95) >= 30


def test_gabor_functions_are_recovered():
    random, (down, right) = np.random.default_rng(0), np.indices((12, 14)).reshape(2, -1)
    limits = (4, 9), (4, 7), (0, np.pi), (0.15, 0.35), (-3, 3), (1.5, 3)
    x, y, angle, frequency, phase, length = (random.uniform(*each, (40, 1)) for each in limits)
    u = (right - x) * np.cos(angle) + (down - y) * np.sin(angle)
    w = (down - y) * np.cos(angle) - (right - x) * np.sin(angle)
    atoms = np.exp(-((u * frequency / 0.5622) ** 2 + (w / length) ** 2) / 2) * np.cos(
        2 * np.pi * frequency * u + phase
    )
    fits = fit_gabors(atoms, (12, 14))
    assert_allclose(gabor_patches(fits, (12, 14)), atoms, atol=1e-4)
    found = fits[["orientation", "frequency", "bandwidth"]]
    assert_allclose(found, np.c_[np.degrees(angle), frequency, np.ones(40)], atol=2e-3)


def test_noise_and_nothing_are_no_gabor_functions():
    atoms = np.r_[np.zeros((1, 144)), np.random.default_rng(0).normal(size=(20, 144))]
    shares = fit_gabors(atoms, (12, 12))["r_squared"]
    assert np.isnan(shares[0])
    assert shares.max() < 0.3
