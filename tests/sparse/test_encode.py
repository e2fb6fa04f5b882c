import warnings
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from references import (
    lasso_by_enumeration,
    peak_memory,
    planted,
    relative_gap,
    resizing_counts_twice,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso

import pauca


def test_tied_correlations_enter_together():
    assert_allclose(pauca.encode([[2, 2, 2]], np.eye(3), alpha=0.5), [[1.5, 1.5, 1.5]], rtol=1e-14)


def read_only(array):
    array.flags.writeable = False
    return array


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(np.repeat(a, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable frame": lambda a: pd.DataFrame(a).astype("Int64"),
    "masked": np.ma.masked_invalid,
    **{name: methodcaller("astype", name) for name in ["f2", "f4", ">f8", "g", "u1", "i8", "O"]},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_and_type_change_nothing(layout):
    X, D = (LAYOUTS[layout](np.array(a, float)) for a in ([[3, 1], [1, 2]], np.eye(2)))
    codes = pauca.encode(X, D, alpha=0.5)
    assert_allclose(codes, [[2.5, 0.5], [0.5, 1.5]], rtol=1e-14)
    assert codes.dtype == (np.float32 if layout == "f4" else np.float64)
    assert_array_equal(X, [[3, 1], [1, 2]])


def test_repeated_atoms_share_one_weight():
    ((first, second, third),) = pauca.encode([[2, 1]], [[1, 0], [1, 0], [0, 1]], alpha=0.5)
    assert min(first, second) >= 0
    assert_allclose([first + second, third], [1.5, 0.5])


def test_atoms_of_any_length_follow_the_closed_form():
    codes = pauca.encode([[3.0, -1.0]], [[2, 0], [0, 0.1], [0, 0]], alpha=0.05)
    assert_allclose(codes, [[(6 - 0.05) / 4, -(0.1 - 0.05) / 0.01, 0]])


@pytest.mark.parametrize("unit", [1e-200, 1e-8, 1e8, 1e200])
def test_units_change_nothing(unit):
    X, D = planted(0, n_rows=100)
    codes = pauca.encode(X, D, alpha=0.1)
    assert_allclose(pauca.encode(X * unit, D, alpha=0.1 * unit) / unit, codes, atol=1e-9)
    assert_allclose(pauca.encode(X, D * unit, alpha=0.1 * unit) * unit, codes, atol=1e-9)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_enumeration(seed, positive):
    random = np.random.default_rng(seed)
    x, D = random.standard_normal(4), random.standard_normal((5, 4))
    (code,) = pauca.encode([x], D, alpha=0.2, positive=positive)
    assert_allclose(code, lasso_by_enumeration(x, D, 0.2, positive), atol=1e-9)


def test_agrees_with_coordinate_descent():
    X, D = planted(1, n_rows=20, noise=0.3)
    peer = Lasso(0.1 / X.shape[1], fit_intercept=False, tol=1e-13, max_iter=10**6).fit(D.T, X.T)
    assert_allclose(pauca.encode(X, D, alpha=0.1), peer.coef_, atol=1e-8)


def test_no_penalty_gives_least_squares():
    X, D = planted(2, n_rows=30, n_atoms=10, noise=1)
    assert_allclose(pauca.encode(X, D, alpha=0), np.linalg.lstsq(D.T, X.T)[0].T, atol=1e-12)
    expected = [scipy.optimize.nnls(D.T, x)[0] for x in X]
    assert_allclose(pauca.encode(X, D, alpha=0, positive=True), expected, atol=1e-12)


def awkward_problem(kind, random):
    features = random.choice([1, 2, 3, 5, 16, 17, 33, 64])
    atoms, rows = random.choice([1, 2, 5, 16, 31, 64, 65, 150, 300]), random.choice([1, 30])
    X, D = random.standard_normal((rows, features)), random.standard_normal((atoms, features))
    repeated = D[random.integers(0, atoms // 3 + 1, atoms)]
    match kind:
        case "tied":
            return np.round(X), np.sign(np.round(D))
        case "low rank":
            basis = random.standard_normal((features // 3 + 1, features))
            return X, D[:, : len(basis)] @ basis
        case "repeated":
            return X, repeated * random.choice([-1, 1], (atoms, 1))
        case "nearly repeated":
            return X, repeated + 10 ** random.uniform(-12, -2) * D
        case "midpoints":
            return X, (repeated + repeated[::-1]) / 2
        case "atoms in many units":
            return X, D * 10 ** random.uniform(-4, 4, (atoms, 1))
        case "features in many units":
            units = 10 ** random.uniform(-3, 3, features)
            return X * units, D * units
        case "far from zero":
            return X + 30, D + 30
        case "smooth":
            distance = np.linspace(0, 1, features) - np.linspace(0, 1, atoms)[:, None]
            return X.cumsum(axis=1), np.exp(-(distance**2) / random.choice([0.003, 0.03, 0.3]))
    return X, D


KINDS = [
    "random",
    "tied",
    "low rank",
    "repeated",
    "nearly repeated",
    "midpoints",
    "atoms in many units",
    "features in many units",
    "far from zero",
    "smooth",
]


@pytest.mark.parametrize("share", [0.5, 1e-2, 1e-4])
@pytest.mark.parametrize("kind", KINDS)
def test_duality_gap_is_closed(kind, share):
    for seed in range(60):
        X, D = awkward_problem(kind, np.random.default_rng(seed))
        alpha, positive = share * max(np.abs(X @ D.T).max(), 1e-3), seed % 2 == 1
        codes = pauca.encode(X, D, alpha=alpha, positive=positive)
        assert relative_gap(X, D, codes, alpha, positive).max() < 1e-8, seed
        assert not positive or codes.min() >= 0


NEARLY_SINGULAR = ["nearly repeated", "smooth"]


@pytest.mark.parametrize(
    ("kind", "share"),
    [(kind, 1e-7) for kind in KINDS] + [(kind, 0) for kind in KINDS if kind not in NEARLY_SINGULAR],
)
def test_optimality_conditions_hold_to_rounding_when_the_penalty_vanishes(kind, share):
    for seed in range(30):
        X, D = awkward_problem(kind, np.random.default_rng(seed))
        alpha, lengths = share * np.abs(X @ D.T).max(), np.linalg.norm(D, axis=1)
        codes = pauca.encode(X, D, alpha=alpha)
        pull = (X - codes @ D) @ D.T
        error = np.where(codes != 0, np.abs(pull - alpha * np.sign(codes)), np.abs(pull) - alpha)
        magnitude = np.linalg.norm(X, axis=1) + np.abs(codes) @ lengths
        assert (error <= 1e-8 * alpha + 1e-14 * np.outer(magnitude, lengths)).all(), seed


@pytest.mark.parametrize("kind", NEARLY_SINGULAR)
def test_rows_beyond_float64_are_reported_and_the_rest_are_optimal(kind):
    warned = 0
    for seed in range(60):
        X, D = awkward_problem(kind, np.random.default_rng(seed))
        with warnings.catch_warnings(record=True, action="always") as caught:
            codes = pauca.encode(X, D, alpha=0)
        assert all(issubclass(warning.category, ConvergenceWarning) for warning in caught)
        warned += len(caught)
        residual = X - codes @ D
        assert (np.linalg.norm(residual, axis=1) <= np.linalg.norm(X, axis=1)).all(), seed
        if not caught:
            assert np.abs(residual @ D.T).max() <= 1e-12 * (np.abs(codes).sum() + np.abs(X).sum())
    assert 0 < warned < 30


def test_a_violation_too_small_for_float32_is_found():
    codes = pauca.encode([[10, 1 + 1e-8, 1 - 1e-8]], np.eye(3), alpha=1)
    assert_allclose(codes, [[9, 1e-8, 0]], atol=1e-14)


def test_more_atoms_than_a_gram_matrix_allows():
    X, D = planted(3, n_rows=400, n_atoms=9000)
    assert relative_gap(X, D, pauca.encode(X, D, alpha=0.2), 0.2).max() < 1e-8


def test_dense_codes_that_overflow_one_buffer():
    X, D = planted(4, n_rows=300, n_features=100, n_atoms=120, noise=1)
    codes = pauca.encode(X, D, alpha=0.01, sparse_output=True)
    assert codes.nnz > 90 * len(X)
    assert relative_gap(X, D, codes.toarray(), 0.01).max() < 1e-8


def test_a_row_is_coded_alike_alone_and_on_any_number_of_threads():
    X, D = planted(5, n_rows=5000, n_features=64, n_atoms=200, noise=0.1)
    codes = pauca.encode(X, D, alpha=0.2, n_jobs=1)
    assert_array_equal(pauca.encode(X, D, alpha=0.2, n_jobs=3), codes)
    for row in 0, 2500, 4999:
        assert_allclose(pauca.encode(X[[row]], D, alpha=0.2)[0], codes[row], atol=1e-9)
    with ThreadPoolExecutor(4) as callers:
        for result in callers.map(lambda _: pauca.encode(X, D, alpha=0.2), range(4)):
            assert_allclose(result, codes, atol=1e-11)  # BLAS may round otherwise on two threads


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_output_is_canonical_csr(dtype):
    X, D = planted(6, n_rows=5000)
    X[::7] = 0
    sparse = pauca.encode(X.astype(dtype), D, alpha=0.1, sparse_output=True)
    assert isinstance(sparse, scipy.sparse.csr_array)
    assert sparse.has_canonical_format
    assert sparse.data.all()
    assert sparse.dtype == dtype
    assert_array_equal(sparse.toarray(), pauca.encode(X.astype(dtype), D, alpha=0.1))


@pytest.mark.parametrize("sparse_output", [False, True])
def test_no_rows_give_no_codes(sparse_output):
    codes = pauca.encode(np.empty((0, 2)), np.eye(3, 2), alpha=1, sparse_output=sparse_output)
    assert codes.shape == (0, 3)


@pytest.mark.parametrize("sparse_output", [False, True])
def test_working_memory_does_not_grow_with_the_rows(sparse_output):
    X, D = planted(7, n_rows=1000)

    def working_memory(repeats):
        rows = np.asfortranarray(np.tile(X, (repeats, 1)), np.float32)
        options = {"alpha": 0.1, "sparse_output": sparse_output, "n_jobs": 1}
        codes, peak = peak_memory(lambda: pauca.encode(rows, D, **options))
        parts = (codes.data, codes.indices, codes.indptr) if sparse_output else (codes,)
        twice = codes.data.nbytes if sparse_output and resizing_counts_twice() else 0
        return peak - sum(part.nbytes for part in parts) - twice

    assert working_memory(300) < working_memory(30) + 200_000


def with_cell(value):
    X = np.ones((5000, 2))
    X[4321, 1] = value
    return X


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": with_cell(np.inf)}, r"X\[4321, 1\] is infinite"),
        ({"D": [[1, np.nan]]}, r"D\[0, 1\] is NaN"),
        ({"D": [[1, -np.inf]]}, r"D\[0, 1\] is infinite"),
        ({"D": np.eye(3)}, r"\(1, 2\) and \(3, 3\)"),
        ({"D": np.empty((0, 2))}, "at least one atom"),
        ({"X": [1, 2]}, r"shape \(2,\); pass a single row"),
        ({"X": [[1j, 2]]}, "real numbers"),
        ({"X": [["a", "b"]]}, "real numbers"),
        ({"X": pd.DataFrame({"a": [1], "b": ["x"]})}, "real numbers"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"alpha": np.inf}, "alpha must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pauca.encode(**{"X": [[1, 2]], "D": np.eye(2), "alpha": 0.1} | arguments)


def test_a_sparse_signal_matrix_is_refused():
    with pytest.raises(TypeError, match="toarray"):
        pauca.encode(scipy.sparse.eye_array(2), np.eye(2), alpha=0.1)
