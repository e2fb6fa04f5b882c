"""What one linear unit can learn from a code. These measures use graded values as they are."""

from itertools import product
from numbers import Integral

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.optimize import linprog
from sklearn.linear_model import RidgeClassifier
from sklearn.utils import check_array, check_random_state

from pauca._core.checks import require_number
from pauca.codes.words import Code

# The ridge penalty over a word's mean squared length: it steadies the fit, but shrinks it little.
_RELATIVE_RIDGE = 0.1


def is_separable(code: Code, labels: ArrayLike) -> bool:
    """Return whether two classes of items are linearly separable, by linear programming.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        Graded values are used as they are.
    labels : array-like of shape (items,)
        One of two classes for each item.

    Returns
    -------
    separable : bool

    Examples
    --------
    >>> from pauca import codes
    >>> xor = [0, 1, 1, 0]
    >>> codes.is_separable([[0, 0], [0, 1], [1, 0], [1, 1]], xor)
    False
    >>> codes.is_separable(codes.local(4), xor)
    True
    """
    design = _design_matrix(code)
    return _has_separating_plane(design, _label_signs(labels, design.shape[0]))


def separability(
    code: Code, n_labellings: int = 256, random_state: int | np.random.RandomState | None = 0
) -> float:
    """Return the fraction of two-class labellings of the items that are linearly separable.

    `separable_labellings` gives the theory for points in general position.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        Graded values are used as they are.
    n_labellings : int, default=256
        The number of random labellings to try. If there are no more in all, the result is exact.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    fraction : float

    Examples
    --------
    >>> from pauca import codes
    >>> codes.separability([[0, 0], [0, 1], [1, 0], [1, 1]])  # 14 of 16
    0.875
    """
    require_number(n_labellings, "n_labellings", 1, kind=Integral)
    design = _design_matrix(code)
    n_items = design.shape[0]
    if 2**n_items <= n_labellings:
        labellings = np.array(list(product((-1, 1), repeat=n_items)))
    else:
        labellings = check_random_state(random_state).choice([-1, 1], (n_labellings, n_items))
    return float(np.mean([_has_separating_plane(design, signs) for signs in labellings]))


def generalisation(
    code: Code,
    labels: ArrayLike,
    n_seen: int,
    n_trials: int = 50,
    random_state: int | np.random.RandomState | None = 0,
) -> float:
    """Return the accuracy on unseen items of a ridge classifier trained on `n_seen` random ones.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        Graded values are used as they are.
    labels : array-like of shape (items,)
        The class of each item.
    n_seen : int
        The number of items to train on. All the others are the test set.
    n_trials : int, default=50
        The number of random splits to average over.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    accuracy : float

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import codes
    >>> positions = (np.arange(100) + 0.5) / 100
    >>> broad = codes.coarse(positions, n_units=50, width=0.3)
    >>> round(codes.generalisation(broad, positions < 0.5, n_seen=20), 1)
    0.9
    >>> round(codes.generalisation(codes.local(100), positions < 0.5, n_seen=20), 1)
    0.5
    """
    rows = check_array(code, "csr", dtype=float)
    classes = np.asarray(labels)
    n_items = rows.shape[0]
    if classes.shape != (n_items,):
        raise ValueError(f"labels has shape {classes.shape}, but the code has {n_items} items")
    require_number(n_seen, "n_seen", 1, n_items - 1, Integral)
    require_number(n_trials, "n_trials", 1, kind=Integral)
    random = check_random_state(random_state)

    # With a Frobenius norm of 1, a word's mean squared length is 1 / n_items.
    squares = rows.multiply(rows) if scipy.sparse.issparse(rows) else rows**2
    rows = rows / (np.sqrt(squares.sum()) or 1)
    ridge = _RELATIVE_RIDGE / n_items

    accuracies = []
    for _ in range(n_trials):
        seen, unseen = np.split(random.permutation(n_items), [n_seen])
        if len(set(classes[seen].tolist())) > 1:
            classifier = RidgeClassifier(ridge).fit(rows[seen], classes[seen])
            predictions = classifier.predict(rows[unseen])
        else:
            predictions = classes[seen[0]]
        accuracies.append(np.mean(predictions == classes[unseen]))
    return float(np.mean(accuracies))


def one_pass_accuracy(
    code: Code, n_trials: int = 50, random_state: int | np.random.RandomState | None = 0
) -> float:
    """Return how much of a random labelling is kept after one pass of the normalised delta rule.

    Each item is learned once and in full, in turn. That disturbs earlier items only as far as their
    words overlap.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        Graded values are used as they are.
    n_trials : int, default=50
        The number of random two-class labellings to average over.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    accuracy : float
        An output of exactly zero counts as half right.

    Examples
    --------
    >>> from pauca import codes
    >>> codes.one_pass_accuracy(codes.local(20))
    1.0
    """
    require_number(n_trials, "n_trials", 1, kind=Integral)
    rows = scipy.sparse.csr_array(check_array(code, "csr", dtype=float))
    n_items, n_units = rows.shape
    signs = check_random_state(random_state).choice([-1.0, 1.0], (n_items, n_trials))

    weights = np.zeros((n_units, n_trials))
    for item, targets in enumerate(signs):
        stored = slice(rows.indptr[item], rows.indptr[item + 1])
        units, values = rows.indices[stored], rows.data[stored]
        errors = targets - values @ weights[units]
        weights[units] += np.outer(values / (values @ values or 1), errors)
    return float(np.mean(1 + np.sign(rows @ weights) * signs) / 2)


def _design_matrix(code: Code) -> scipy.sparse.csr_array:
    """Return the code with a column of ones for the bias, with shape (items, units + 1).

    Each unit is scaled to a peak of 1, as the tolerances of the linear programme are absolute.
    """
    rows = scipy.sparse.csr_array(check_array(code, "csr", dtype=float))
    peaks = abs(rows).max(axis=0).toarray().ravel()
    scaled = rows.multiply(1 / np.where(peaks > 0, peaks, 1))
    return scipy.sparse.hstack([scaled, np.ones((rows.shape[0], 1))], "csr")


def _label_signs(labels: ArrayLike, n_items: int) -> np.ndarray:
    """Return labels of two classes as -1 and 1, with shape (items,)."""
    classes, class_indices = np.unique(labels, return_inverse=True)
    if np.shape(labels) != (n_items,) or len(classes) > 2:
        raise ValueError(f"labels must give each of the {n_items} items one of two classes")
    return 2 * class_indices - 1


def _has_separating_plane(design: scipy.sparse.csr_array, signs: np.ndarray) -> bool:
    """Return whether any weights w give every item a margin `sign * (row @ w)` of at least 1."""
    result = linprog(
        np.zeros(design.shape[1]),
        A_ub=design.multiply(-signs[:, None]),
        b_ub=-np.ones(len(signs)),
        bounds=(None, None),
    )
    return result.success
