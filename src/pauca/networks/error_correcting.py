"""Recurrent error correction, after Harpur and Prager (1996): units see only the residual."""

from numbers import Integral

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from pauca._core.checks import require_number
from pauca.networks.base import BLOCK_ROWS, OnlineNetwork
from pauca.penalties import Penalty
from pauca.sparse.learning.initialisation import default_alpha, robust_scale, unit_rows
from pauca.sparse.solvers.goal import Goal

# More steps than this for every pattern are surely a mistake, and would never seem to finish.
_MAX_STEPS = 100_000


class ErrorCorrecting(OnlineNetwork):
    """A network whose units feed their prediction back, and learn from the residual.

    With the residual r = x - a @ D, activities take `n_steps` of a += mu (r @ D.T - alpha S'(a)),
    with mu 1 over the square of D's largest singular value. The penalty S acts through its proximal
    step, as in ISTA, so that an activity can rest at zero. Then D += learning_rate a' r, summed
    over `batch_size` rows and divided by their mean squared length, and atoms return to length 1.

    Parameters
    ----------
    n_components : int, default=16
        The number of units.
    alpha : float, optional
        The weight of the penalty, which may be 0. By default, it follows from the data's scale.
    penalty : str or Penalty, default="l1"
        The penalty S on the activities, as for `SparseCoding`.
    positive : bool, default=False
        Whether activities are kept from being negative.
    learning_rate : float, default=0.3
        The size of the Hebbian step.
    n_steps : int, default=100
        The number of steps of the dynamics for each pattern.
    batch_size : int, default=32
        The number of patterns between updates of the weights, up to 256.
    n_patterns : int, default=40000
        The least number of patterns that `fit` presents.
    random_state : int, RandomState or None, default=None
        The seed of the first weights, and of the patterns' order.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights D, with an atom of length 1 in each row.
    alpha_ : float
        The weight of the penalty that was used.
    n_seen_ : int
        The number of patterns presented so far.

    References
    ----------
    Harpur and Prager (1996), "Development of low entropy coding in a recurrent network".

    Examples
    --------
    >>> import numpy as np
    >>> from pauca.networks import ErrorCorrecting
    >>> random = np.random.default_rng(0)
    >>> X = random.laplace(size=(500, 4)) * (random.random((500, 4)) < 0.3)  # causes on the axes
    >>> network = ErrorCorrecting(4, alpha=0.3, n_patterns=2000, random_state=0).fit(X)
    >>> abs(network.components_).max(axis=0).round(1)
    array([1., 1., 1., 1.])
    """

    def __init__(
        self,
        n_components: int = 16,
        *,
        alpha: float | None = None,
        penalty: str | Penalty = "l1",
        positive: bool = False,
        learning_rate: float = 0.3,
        n_steps: int = 100,
        batch_size: int = 32,
        n_patterns: int = 40_000,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.penalty = penalty
        self.positive = positive
        self.learning_rate = learning_rate
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.n_patterns = n_patterns
        self.random_state = random_state

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return the patterns that activities predict.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            The activities.

        Returns
        -------
        predictions : ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        return check_array(X) @ self.components_

    def _goal(self) -> Goal:
        """Return the checked options of the sparse coding problem that the dynamics solve."""
        return Goal.checked(self.alpha, None, None, self.penalty, self.positive)

    def _check_parameters(self) -> None:
        self._goal()
        require_number(self.learning_rate, "learning_rate", 0)
        require_number(self.n_steps, "n_steps", 1, _MAX_STEPS, Integral)
        require_number(self.batch_size, "batch_size", 1, BLOCK_ROWS, Integral)

    def _initialise_weights(self, n_features: int, random: np.random.RandomState) -> None:
        self.components_ = unit_rows(random.standard_normal((self.n_components, n_features)))
        self.alpha_ = self.alpha or 0.0

    def _learn(self, rows: np.ndarray) -> None:
        if self.alpha is None and not self.alpha_:  # from the first rows that are not all zero
            self.alpha_ = default_alpha(robust_scale(rows), rows.shape[1], self._goal().penalty)

        for batch in np.split(rows, range(self.batch_size, len(rows), self.batch_size)):
            activities = self._respond(batch)
            residuals = batch - activities @ self.components_

            # Each factor is divided by the norm, as its square could overflow.
            norm = scipy.linalg.norm(batch.ravel()) or 1
            hebbian_term = (activities.T / norm) @ (residuals / norm)
            update = self.learning_rate * len(batch) * hebbian_term
            self.components_ = unit_rows(self.components_ + update)

    def _respond(self, rows: np.ndarray) -> np.ndarray:
        D = self.components_
        penalty = self._goal().penalty
        alpha = self.alpha_ if self.alpha is None else self.alpha
        step_size = scipy.linalg.norm(D, 2) ** -2

        activities = np.zeros((len(rows), len(D)))
        for _ in range(self.n_steps):
            activities += step_size * (rows - activities @ D) @ D.T
            if self.positive:
                activities = np.maximum(activities, 0)
            activities = penalty.prox(activities, step_size * alpha)
        return activities
