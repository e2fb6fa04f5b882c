"""What one linear unit can learn from a code."""

from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.optimize import linprog
from sklearn.linear_model import RidgeClassifier
from sklearn.utils import check_array, check_random_state

from pauca._core.checks import require_number


def is_separable(code: Any, labels: ArrayLike) -> bool:
    """Whether a plane parts the two classes. Like the rest of these, it uses graded values."""
    rows = _with_bias(code)
    return _parted(rows, _signs(labels, rows.shape[0]))


def separability(code: Any, n_labellings: int = 256, random_state: Any = 0) -> float:
    """The share of all labellings that are separable: exact if they are no more than asked for."""
    require_number(n_labellings, "n_labellings", 1, kind=Integral)
    rows = _with_bias(code)
    if 2 ** rows.shape[0] <= n_labellings:
        labellings = np.array(list(product((-1, 1), repeat=rows.shape[0])))
    else:
        labellings = check_random_state(random_state).choice([-1, 1], (n_labellings, rows.shape[0]))
    return float(np.mean([_parted(rows, signs) for signs in labellings]))


def generalisation(
    code: Any, labels: ArrayLike, n_seen: int, n_trials: int = 50, random_state: Any = 0
) -> float:
    """The accuracy on unseen items of a ridge read-out that was taught `n_seen` random ones."""
    rows, classes = check_array(code, "csr", dtype=float), np.asarray(labels)
    if classes.shape != rows.shape[:1]:
        raise ValueError(
            f"labels has shape {classes.shape}, but the code has {rows.shape[0]} items"
        )
    require_number(n_seen, "n_seen", 1, len(classes) - 1, Integral)
    require_number(n_trials, "n_trials", 1, kind=Integral)
    random, rights = check_random_state(random_state), []
    rows = rows / (
        np.sqrt(rows.multiply(rows).sum() if scipy.sparse.issparse(rows) else (rows**2).sum()) or 1
    )
    for _ in range(n_trials):
        seen, unseen = np.split(random.permutation(len(classes)), [n_seen])
        guesses = classes[seen[0]]
        if len(set(classes[seen].tolist())) > 1:
            guesses = (
                RidgeClassifier(0.1 / len(classes))
                .fit(rows[seen], classes[seen])
                .predict(rows[unseen])
            )
        rights.append(np.mean(guesses == classes[unseen]))
    return float(np.mean(rights))


def one_pass_accuracy(code: Any, n_trials: int = 50, random_state: Any = 0) -> float:
    """How much of a random labelling is kept, if each item is learned once and in full, in turn.

    The delta rule then disturbs earlier items only as far as their words overlap.
    """
    require_number(n_trials, "n_trials", 1, kind=Integral)
    rows = scipy.sparse.csr_array(check_array(code, "csr", dtype=float))
    signs = check_random_state(random_state).choice([-1.0, 1.0], (rows.shape[0], n_trials))
    weights = np.zeros((rows.shape[1], n_trials))
    for item, wanted in enumerate(signs):
        own = slice(*rows.indptr[item : item + 2])
        units, values = rows.indices[own], rows.data[own]
        weights[units] += np.outer(
            values / (values @ values or 1), wanted - values @ weights[units]
        )
    return float(np.mean(1 + np.sign(rows @ weights) * signs) / 2)


def _with_bias(code: Any) -> scipy.sparse.csr_array:
    rows = scipy.sparse.csr_array(check_array(code, "csr", dtype=float))
    peaks = abs(rows).max(axis=0).toarray().ravel()
    scaled = rows.multiply(
        1 / np.where(peaks > 0, peaks, 1)
    )  # the solver's tolerances are absolute
    return scipy.sparse.hstack([scaled, np.ones((rows.shape[0], 1))], "csr")


def _signs(labels: ArrayLike, n_items: int) -> np.ndarray:
    classes, numbers = np.unique(labels, return_inverse=True)
    if np.shape(labels) != (n_items,) or len(classes) > 2:
        raise ValueError(f"labels must give each of the {n_items} items one of two classes")
    return 2 * numbers - 1


def _parted(rows: scipy.sparse.csr_array, signs: np.ndarray) -> bool:
    margins = rows.multiply(-signs[:, None])
    return linprog(
        np.zeros(rows.shape[1]), margins, -np.ones(len(signs)), bounds=(None, None)
    ).success
