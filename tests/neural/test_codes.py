import math
from itertools import product

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from pauca import codes, memory


def cube(n):
    return np.array(list(product((0, 1), repeat=n)))


def test_generators_give_distinct_words_of_their_density():
    assert_array_equal(codes.local(2, 2), [[1, 1, 0, 0], [0, 0, 1, 1]])
    assert len(np.unique(codes.sparse(10, 5, 2, 0), axis=0)) == 10
    assert codes.density(codes.sparse(50, 100, 5, 0)) == pytest.approx(0.05)
    assert codes.density(codes.dense(8, 3, 0)) == 0.5
    with pytest.raises(ValueError, match="only 10 such words"):
        codes.sparse(11, 5, 2)
    assert codes.density(scipy.sparse.csr_array([[0, -0.3], [0, 0]]), [3, 1]) == 0.375


def test_capacity():
    assert (codes.capacity(100, 5), codes.capacity(100, 1), codes.capacity(100)) == (
        75_287_520,
        100,
        2**100,
    )
    assert math.log2(codes.capacity(100, 5)) == pytest.approx(26.17, abs=0.005)
    assert 2**28.64 / 101 < codes.capacity(100, 5) < 2**28.64
    assert codes.redundancy(codes.sparse(64, 20, 3, 0)) == 14


@pytest.mark.parametrize(("n_active", "ghosts"), [(5, 0.009205), (50, 0.952)])
def test_interference(n_active, ghosts):
    assert codes.ghost_probability(100, n_active, 10) == pytest.approx(ghosts, rel=5e-4)
    measured = codes.interference(codes.sparse(3000, 100, n_active, 0), 10)
    assert_allclose(measured, [1 - (1 - n_active / 100) ** 10, ghosts], rtol=0.05)
    assert codes.interference(codes.local(30), 10).ghosts == 0


def test_fault_tolerance():
    assert codes.identification_probability(100, 5, 3, 1000) == pytest.approx(0.9401, abs=5e-5)
    checks = [[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]]
    hamming = np.c_[cube(4), cube(4) @ checks % 2]
    assert codes.minimum_distance(hamming) == 3
    assert [codes.fault_tolerance(hamming, flips) for flips in (1, 2)] == [1, 0]
    assert codes.fault_tolerance(codes.local(10), silenced=10) == pytest.approx(0.1)


@pytest.mark.parametrize(("width", "error"), [(0.05, 0.01443), (0.225, 0.00722), (0.25, 0.01443)])
def test_coarse_coding(width, error):
    positions = (np.arange(4000) + 0.5) / 4000
    code = codes.coarse(positions, 20, width)
    assert codes.resolution(code, positions, period=1) == pytest.approx(error, abs=1e-5)
    assert (code != np.roll(code, 160, axis=0)).sum(axis=1).mean() == pytest.approx(2 * 20 * 0.04)


def test_a_small_move_flips_more_of_broader_discs():
    points = np.random.default_rng(0).random((3000, 2))
    here, there = (codes.coarse(each, 500, 0.4, 0) for each in (points, np.add(points, [0.005, 0])))
    assert (here != there).sum(axis=1).mean() == pytest.approx(4 * 500 * 0.2 * 0.005, rel=0.05)


def test_linear_separability():
    general = np.random.default_rng(0).normal(size=(8, 3)) * 1e-9
    assert codes.separable_labellings(8, 3) == 128
    found = [codes.separability(code) for code in (general, cube(3), cube(2), codes.local(4))]
    assert found == [128 / 256, 104 / 256, 14 / 16, 1]
    assert [codes.is_separable(cube(2), list(each)) for each in ("abba", "abbb")] == [False, True]


def test_a_local_code_learns_at_once_and_generalises_not_at_all():
    positions = (np.arange(60) + 0.5) / 60
    assert codes.one_pass_accuracy(codes.local(60)) == 1
    assert codes.one_pass_accuracy(codes.dense(60, 60, 0)) < 0.8
    assert codes.generalisation(codes.local(60), positions < 0.5, 12) < 0.5
    assert codes.generalisation(codes.coarse(positions, 60, 0.3), positions < 0.5, 12) > 0.85


def test_ranked_words():
    chances = 1 / np.random.default_rng(0).permutation(np.arange(1, 17))
    code = codes.ranked(chances, 4)
    figures = (
        codes.energy(code, chances),
        codes.energy(code),
        codes.description_length(code, chances),
    )
    assert_allclose(figures, [1.154, 2, 4.630], atol=5e-4)
    assert 3.403 < codes.description_length(code, chances, as_set=True) < 4.630
    assert (np.diff(code.sum(axis=1)[np.argsort(-chances)]) >= 0).all()
    with pytest.raises(ValueError, match="only 15 words"):
        codes.ranked(chances, 4, allow_silence=False)


def test_factorial_and_explicit_codes():
    a, b = cube(2).T
    found = [
        codes.total_correlation(code, [1] * 4) for code in (cube(2), np.c_[a, b, a ^ b], np.eye(4))
    ]
    assert_allclose(found, [0, 1, 1.245], atol=5e-4)
    with pytest.warns(UserWarning, match="occurs only once"):
        codes.total_correlation(codes.dense(50, 30, 0))
    assert [codes.local_decodability(cube(2), each) for each in (a, a ^ b)] == [1, 2]
    assert codes.local_decodability(cube(2)[:, :1], b) == np.inf
    assert [codes.superposition_error([[1, 0]], [[0, 1]], [both]) for both in ([1, 1], [0, 0])] == [
        0,
        2,
    ]


def test_similarity_preservation():
    positions = (np.arange(100) + 0.3) / 100
    distances = abs((positions - positions[:, None] + 0.5) % 1 - 0.5)
    assert codes.similarity_preservation(codes.coarse(positions, 100, 0.5), distances) > 0.99
    assert abs(codes.similarity_preservation(codes.dense(100, 50, 0), distances)) < 0.05
    assert np.isnan(codes.similarity_preservation(codes.local(100), distances))


def test_sparse_codes_lie_between_the_extremes():
    survey = codes.against_density(30)
    local, dense = survey.iloc[0], survey.iloc[-1]
    for name in "capacity", "ghosts", "fault_tolerance", "generalisation":
        assert dense[name] > local[name]
    assert local["one_pass_accuracy"] > dense["one_pass_accuracy"]


def test_the_willshaw_net_agrees_with_its_formulas():
    found = memory.willshaw_experiment(512, 9, [2243]).iloc[0]
    assert_allclose(
        found[["predicted_fill", "predicted_spurious", "bits_per_synapse"]],
        [0.5, 1.38, 0.534],
        rtol=4e-3,
    )
    assert_allclose(found[["fill", "spurious"]], [0.5, 1.38], rtol=0.07)
    assert abs(memory.willshaw_capacity(512, 9, 1.38) - 2243) < 3


def test_the_willshaw_net_misses_nothing_and_completes_a_cue():
    x, y = codes.sparse(20, 200, 8, 0), codes.dense(20, 30, 0)
    assert_array_equal(memory.Willshaw(20, 30).store(codes.local(20), y).recall(codes.local(20)), y)
    net = memory.Willshaw(200, 200).store(x[:10]).store(x[10:])
    assert_array_equal(net.recall(x & (x.cumsum(axis=1) <= 4)), x)
    assert not net.recall(np.zeros((1, 200))).any()


@pytest.mark.parametrize(
    ("rule", "snr"), [("covariance", 5.56), ("postsynaptic", 5), ("presynaptic", 5)]
)
def test_the_covariance_rule_agrees_with_its_formulas(rule, snr):
    found = memory.covariance_experiment(2000, 0.1, [4000], rule).iloc[0]
    assert found["predicted_snr"] == pytest.approx(snr, abs=0.005)
    assert found["snr"] == pytest.approx(snr, rel=0.03)
    x, y = codes.sparse(30, 1000, 100, 0), codes.sparse(30, 100, 10, 1)
    assert_array_equal(memory.CovarianceMemory(1000, 100, 0.1, 0.1, rule).store(x, y).recall(x), y)
