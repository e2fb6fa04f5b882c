"""Harpur and Prager's network, in which units see only what is still unexplained."""

from numbers import Integral

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from pauca._core.checks import require_number
from pauca.networks.base import Network
from pauca.penalties import Penalty
from pauca.sparse.learning.start import default_alpha, spread_of, unit_rows
from pauca.sparse.solvers.goal import Goal


class ErrorCorrecting(Network):
    """Units feed their prediction back, and the same weights carry the residual forward.

    With r = x - a @ D, activities settle by `n_steps` of a += mu (r @ D.T - alpha S'(a)), with mu
    1 over the square of D's largest singular value. The penalty acts through its proximal step,
    so that an activity can rest at zero. Then D += learning_rate a' r, summed over `batch_size`
    rows and divided by their mean squared length, and the atoms return to length 1.

    Parameters
    ----------
    alpha, penalty, positive
        As for `SparseCoding`, except that alpha may be 0.

    Attributes
    ----------
    components_, alpha_, n_seen_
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
        """What the activities `X` predict."""
        check_is_fitted(self)
        return check_array(X) @ self.components_

    def _goal(self) -> Goal:
        return Goal.checked(self.alpha, None, None, self.penalty, self.positive)

    def _check_parameters(self) -> None:
        self._goal()
        require_number(self.learning_rate, "learning_rate", 0)
        require_number(self.n_steps, "n_steps", 1, 100_000, Integral)
        require_number(self.batch_size, "batch_size", 1, 256, Integral)

    def _start(self, rows: np.ndarray, random: np.random.RandomState) -> None:
        self.components_ = unit_rows(random.standard_normal((self.n_components, rows.shape[1])))
        self.alpha_ = self.alpha or 0.0

    def _learn(self, rows: np.ndarray) -> None:
        if self.alpha is None and not self.alpha_:  # from the first rows that are not all zero
            self.alpha_ = default_alpha(spread_of(rows), rows.shape[1], self._goal().penalty)
        for batch in np.split(rows, range(self.batch_size, len(rows), self.batch_size)):
            activities, length = self._respond(batch), scipy.linalg.norm(batch.ravel()) or 1
            change = (activities.T / length) @ ((batch - activities @ self.components_) / length)
            self.components_ = unit_rows(
                self.components_ + self.learning_rate * len(batch) * change
            )

    def _respond(self, rows: np.ndarray) -> np.ndarray:
        D, penalty = self.components_, self._goal().penalty
        rate, alpha = (
            scipy.linalg.norm(D, 2) ** -2,
            self.alpha_ if self.alpha is None else self.alpha,
        )
        activities = np.zeros((len(rows), len(D)))
        for _ in range(self.n_steps):
            activities += rate * (rows - activities @ D) @ D.T
            activities = penalty.prox(
                np.maximum(activities, 0) if self.positive else activities, rate * alpha
            )
        return activities
