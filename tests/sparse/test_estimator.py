import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import objective, peak_memory, planted, recovered
from sklearn.decomposition import DictionaryLearning
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import estimator_checks

from pauca import SparseCoding


@estimator_checks.parametrize_with_checks([SparseCoding(), SparseCoding(5, positive=True)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_get_feature_names_out_error",
        "check_dataframe_column_names_consistency",
    ],
)
def test_scikit_learn_frame_checks(check):
    getattr(estimator_checks, check)("SparseCoding", SparseCoding())


@pytest.mark.parametrize("n_rows", [1500, 20_000])
def test_defaults_recover_a_planted_dictionary(n_rows):
    counts = []
    for seed in range(5):
        X, D = planted(seed, n_rows)
        model = SparseCoding(32, random_state=seed).fit(X)
        assert model.converged_
        assert_allclose(np.linalg.norm(model.components_, axis=1), 1, rtol=1e-14)
        counts.append(recovered(D, model.components_))
    assert np.mean(counts) >= 31


def test_a_small_penalty_also_recovers_it():
    X, D = planted(0)
    model = SparseCoding(32, alpha=0.01, random_state=0).fit(X)
    assert recovered(D, model.components_) >= 30


def test_one_atom_with_a_small_penalty_is_the_principal_axis():
    X = np.random.default_rng(0).standard_normal((400, 5)) * [1, 3, 1, 1, 1]
    (atom,) = SparseCoding(1, alpha=1e-6, random_state=0).fit(X).components_
    assert abs(atom @ np.linalg.svd(X).Vh[0]) == pytest.approx(1, abs=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_objective_matches_scikit_learn():
    X, _ = planted(1, n_rows=200, n_features=8, n_atoms=6, noise=0.2)
    peer = DictionaryLearning(6, alpha=0.3, max_iter=60, random_state=0).fit(X)
    model = SparseCoding(6, alpha=0.3, random_state=0).fit(X)
    assert -model.score(X) < 1.005 * peer.error_[-1] / len(X)


@pytest.mark.parametrize("alpha", [None, 0.1, 1e-3])
@pytest.mark.parametrize("n_rows", [30, 6000])
def test_a_dead_atom_is_revived(n_rows, alpha):
    random = np.random.default_rng(0)
    X = np.eye(3)[np.arange(n_rows) % 3] * random.uniform(1, 2, (n_rows, 1))
    model = SparseCoding(alpha=alpha, dict_init=np.eye(3)[[0, 0, 1]], random_state=0).fit(X)
    assert recovered(np.eye(3), model.components_, cosine=1 - 1e-9) == 3


def test_a_stream_revives_a_dead_atom_too():
    model = SparseCoding(alpha=0.1, dict_init=np.eye(3)[[0, 0, 1]], random_state=0)
    for _ in range(5):
        model.partial_fit(np.eye(3))
    assert recovered(np.eye(3), model.components_, cosine=1 - 1e-9) == 3


def test_coding_uses_the_penalty_of_learning():
    X = np.array([[0.5, 0], [0, 2], [3, 0], [0, 1]])
    model = SparseCoding(alpha=0.1, dict_init=np.eye(2))
    assert_allclose(model.fit_transform(X)[0], [0.4, 0])
    assert_allclose(model.transform([[0.5, 0]]), [[0.4, 0]])
    assert_allclose(model.set_params(alpha=0.2).transform([[0.5, 0]]), [[0.3, 0]])


@pytest.mark.parametrize("unit", [1e-100, 1e-8, 1e8, 1e100])
@pytest.mark.parametrize("alpha", [None, 0.2])
def test_units_do_not_change_the_atoms(unit, alpha):
    X, _ = planted(2, n_rows=3000)
    model = SparseCoding(20, alpha=alpha, random_state=0).fit(X)
    scaled = SparseCoding(20, alpha=alpha and alpha * unit, random_state=0).fit(X * unit)
    assert_allclose(scaled.components_, model.components_, atol=1e-9)
    assert scaled.alpha_ / unit == pytest.approx(model.alpha_)


def test_threads_and_layout_do_not_change_the_atoms():
    X, _ = planted(3, n_rows=20_000, n_features=40, n_atoms=60)
    one = SparseCoding(60, random_state=0, n_jobs=1).fit(X)
    three = SparseCoding(60, random_state=0, n_jobs=3).fit(np.asfortranarray(X))
    assert_array_equal(three.components_, one.components_)


@pytest.mark.parametrize("batch_rows", [10, 500, 30_000])
def test_a_stream_learns_the_dictionary(batch_rows):
    X, D = planted(4, n_rows=30_000)
    model = SparseCoding(32, alpha=0.3, random_state=0)
    for start in range(0, len(X), batch_rows):
        model.partial_fit(X[start : start + batch_rows])
    assert recovered(D, model.components_, cosine=0.98) >= 30


def test_a_stream_that_starts_with_zeros_chooses_its_penalty_later():
    X, _ = planted(5)
    model = SparseCoding(8, random_state=0).partial_fit(0 * X).partial_fit(X)
    assert model.alpha_ == SparseCoding(8).partial_fit(X).alpha_ > 0


def test_a_few_more_rows_do_not_undo_a_fit():
    X, _ = planted(6, n_rows=5000)
    model = SparseCoding(32, random_state=0).fit(X)
    before = model.components_
    assert recovered(before, model.partial_fit(X[:3]).components_) == 32


def test_sorted_rows_are_all_learned():
    X = np.repeat(np.eye(8), 5000, axis=0)
    assert recovered(np.eye(8), SparseCoding(8, random_state=0).fit(X).components_) == 8


@pytest.mark.parametrize("value", [999, 1e9])
def test_a_wild_cell_costs_at_most_one_atom(value):
    X, D = planted(7, n_rows=5000)
    X[7, 3] = value
    model = SparseCoding(32, random_state=0).fit(X)
    assert recovered(D, model.components_) >= 30
    assert model.n_iter_ < 1000


def test_a_wild_row_does_not_set_the_penalty():
    X, _ = planted(7)
    usual = SparseCoding(4).partial_fit(X).alpha_
    X[0] *= 1e6
    assert SparseCoding(4).partial_fit(X).alpha_ == pytest.approx(usual, rel=0.05)


@pytest.mark.parametrize(
    "X", [np.zeros((5, 3)), np.ones((5, 3)), [[1, 2, 3]], np.eye(3, dtype=bool), np.ones((4, 1))]
)
def test_degenerate_data_gives_unit_atoms_that_explain_it(X):
    model = SparseCoding(6, random_state=0).fit(X)
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1)
    error = model.inverse_transform(model.transform(X)) - X
    assert np.linalg.norm(error, axis=1).max() <= model.alpha_ * (1 + 1e-6)


def test_score_and_inverse_transform_follow_their_formulas():
    X, _ = planted(8, n_rows=5000)
    model = SparseCoding(10, positive=True, sparse_output=True, random_state=0).fit(X)
    codes, D = model.transform(X), model.components_
    assert codes.min() >= 0
    assert_allclose(model.inverse_transform(codes), codes.toarray() @ D, atol=1e-14)
    assert model.score(X) == pytest.approx(-objective(X, D, codes.toarray(), model.alpha_).mean())
    assert model.learning_curve_[-1, 1] == pytest.approx(-model.score(X), rel=0.05)
    with pytest.raises(ValueError, match=r"\(1, 3\).*\(10, 16\)"):
        model.inverse_transform([[1, 2, 3]])


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model = SparseCoding(max_iter=3).fit(planted(9)[0])
    assert (model.converged_, model.n_iter_) == (False, 3)


def test_working_memory_does_not_grow_with_the_rows():
    X = (100 * planted(10, n_rows=1000)[0]).astype(np.int16)

    def working_memory(repeats):
        rows = np.tile(X, (repeats, 1))
        return peak_memory(lambda: SparseCoding(8, random_state=0, n_jobs=1).fit(rows))[1]

    assert working_memory(1000) < working_memory(50) + 200_000


@pytest.mark.parametrize(
    ("value", "message"),
    [(-np.inf, r"X\[700, 3\] is inf"), (1e30, "size 1e\\+30")],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_bad_cell_is_named_and_leaves_the_model_as_it_was(method, value, message):
    X, _ = planted(11)
    model = SparseCoding(4).fit(X)
    before = pickle.dumps(model)
    X[700, 3] = value
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(X)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_components": 0}, "n_components must be a whole number"),
        ({"n_components": 2.5}, "n_components must be a whole number"),
        ({"n_components": 10**7}, "from 1 to 1048576"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": 0}, "alpha must be above 0"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"dict_init": np.eye(3)}, r"\(3, 3\), but \(3, 2\)"),
        ({"dict_init": np.eye(2), "n_components": 3}, r"\(2, 2\), but \(3, 2\)"),
        ({"dict_init": [[1, 0], [0, 0]]}, r"dict_init\[1\] is all zeros"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    model = SparseCoding(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(2))
    with pytest.raises(NotFittedError):
        model.transform(np.eye(2))


def test_a_penalty_that_silences_every_row_warns():
    with pytest.warns(ConvergenceWarning, match="alpha=100 every code is zero"):
        SparseCoding(alpha=100).fit(np.eye(3))


def test_partial_fit_says_when_alpha_silences_every_row():
    with pytest.warns(ConvergenceWarning, match="Nothing was learned"):
        SparseCoding(3, alpha=1e3).partial_fit(np.random.default_rng(0).random((100, 4)))
