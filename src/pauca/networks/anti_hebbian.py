"""Földiák's (1990) network: Hebbian input, anti-Hebbian inhibition, and adapting thresholds."""

from numbers import Integral

import numpy as np
from sklearn.utils import check_random_state

from pauca._core.checks import require_number
from pauca._kernels.dense import LANES, as_kernel_array, padded
from pauca._kernels.elementary import exp_neg
from pauca._kernels.jit import kernel
from pauca._kernels.simd import load, store
from pauca.networks.base import OnlineNetwork

# Euler's method takes this many steps, which span ten time constants of the dynamics.
_N_EULER_STEPS = 100
# Each is a tenth of the time constant, which is short enough to be stable.
_EULER_STEP = 0.1
# For this many first patterns only the thresholds learn, so that units start near their density.
_WARM_UP_PATTERNS = 100
# They learn at this higher rate meanwhile.
_WARM_UP_THRESHOLD_RATE = 0.1
# The bars of larger images than this would take over 256 MB.
_MAX_BARS_SIDE = 256


class AntiHebbian(OnlineNetwork):
    """Földiák's network, whose binary units each learn one feature and seldom fire together.

    For an input x of values from 0 to 1, activities follow dz/dt = f(Q x + W z - t) - z, with
    f(u) = 1 / (1 + exp(-steepness u)), and a unit fires if z ends above 1/2. With y for that and p
    for `density`, the rules are

        W_ij -= lateral_rate (y_i y_j - p^2), at most 0 and with no diagonal
        Q_ij += forward_rate y_i (x_j - Q_ij)
        t_i += threshold_rate (y_i - p)

    Parameters
    ----------
    n_components : int, default=16
        The number of units.
    density : float, default=0.125
        The probability with which each unit should fire, p.
    lateral_rate : float, default=0.1
        The learning rate of the anti-Hebbian inhibition, which is the paper's alpha.
    forward_rate : float, default=0.02
        The learning rate of the Hebbian input weights, which is the paper's beta.
    threshold_rate : float, default=0.02
        The learning rate of the thresholds, which is the paper's gamma.
    steepness : float, default=10.0
        The gain of the logistic function, which is the paper's lambda.
    n_patterns : int, default=2400
        The least number of patterns that `fit` presents.
    random_state : int, RandomState or None, default=None
        The seed of the first weights, and of the patterns' order.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The forward weights, Q.
    lateral_ : ndarray of shape (n_components, n_components)
        The lateral weights, W.
    thresholds_ : ndarray of shape (n_components,)
        The thresholds, t.
    n_seen_ : int
        The number of patterns presented so far.

    References
    ----------
    Földiák (1990), "Forming sparse representations by local anti-Hebbian learning".

    Examples
    --------
    >>> from pauca.networks import AntiHebbian, bars
    >>> images, lines = bars(2400, random_state=0)
    >>> firing = AntiHebbian(16, random_state=0).fit(images).transform(lines)
    >>> firing.sum(axis=1)  # one unit fires for each bar
    array([1., 1., 1., 1., 1., 1., 1., 1., 1., 1., 1., 1., 1., 1., 1., 1.])
    """

    def __init__(
        self,
        n_components: int = 16,
        *,
        density: float = 1 / 8,
        lateral_rate: float = 0.1,
        forward_rate: float = 0.02,
        threshold_rate: float = 0.02,
        steepness: float = 10.0,
        n_patterns: int = 2400,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.density = density
        self.lateral_rate = lateral_rate
        self.forward_rate = forward_rate
        self.threshold_rate = threshold_rate
        self.steepness = steepness
        self.n_patterns = n_patterns
        self.random_state = random_state

    def _check_parameters(self) -> None:
        for name in "density", "lateral_rate", "forward_rate", "threshold_rate":
            require_number(getattr(self, name), name, 0, 1)
        require_number(self.steepness, "steepness", 0)

    def _initialise_weights(self, n_features: int, random: np.random.RandomState) -> None:
        weights = random.random((self.n_components, n_features))
        self.components_ = weights / np.linalg.norm(weights, axis=1, keepdims=True)
        self.lateral_ = np.zeros((self.n_components, self.n_components))
        self.thresholds_ = np.zeros(self.n_components)

    def _learn(self, rows: np.ndarray) -> None:
        n_warm_up = max(_WARM_UP_PATTERNS - self.n_seen_, 0)
        self._present(rows[:n_warm_up], threshold_rate=_WARM_UP_THRESHOLD_RATE)
        self._present(rows[n_warm_up:], self.lateral_rate, self.forward_rate, self.threshold_rate)

    def _respond(self, rows: np.ndarray) -> np.ndarray:
        return self._present(rows)

    def _present(
        self,
        rows: np.ndarray,
        lateral_rate: float = 0,
        forward_rate: float = 0,
        threshold_rate: float = 0,
    ) -> np.ndarray:
        """Present the rows in turn, learn at these rates, and return (patterns, units) firing."""
        # The kernel writes to the weights even at rates of 0, and threads share the network.
        n_units = len(self.components_)
        forward = self.components_.copy()
        lateral = np.pad(self.lateral_, [(0, 0), (0, padded(n_units) - n_units)])
        thresholds = self.thresholds_.copy()

        rates = lateral_rate, forward_rate, threshold_rate
        settings = np.array([self.density, self.steepness, *rates], float)
        firing = _simulate(as_kernel_array(rows), forward, lateral, thresholds, settings)
        if any(rates):
            self.components_ = forward
            self.lateral_ = lateral[:, :n_units]
            self.thresholds_ = thresholds
        return firing

    def _check_loaded(self) -> None:
        super()._check_loaded()
        n_units = len(self.components_)
        if self.lateral_.shape != (n_units, n_units) or self.thresholds_.shape != (n_units,):
            raise ValueError("its weights do not fit together")


def bars(
    n_patterns: int, side: int = 8, random_state: int | np.random.RandomState | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Generate Földiák's bars problem: each row and column is lit with probability `1 / side`.

    Parameters
    ----------
    n_patterns : int
        The number of images.
    side : int, default=8
        The side of an image, in pixels.
    random_state : int, RandomState or None, default=None
        The seed of the random draws.

    Returns
    -------
    images : ndarray of shape (n_patterns, side * side)
        Flattened images of zeros and ones.
    lines : ndarray of shape (2 * side, side * side)
        Each bar alone, with the horizontal ones first.

    Examples
    --------
    >>> from pauca.networks import bars
    >>> images, lines = bars(100, side=3, random_state=0)
    >>> images.shape
    (100, 9)
    >>> lines[0].reshape(3, 3)
    array([[1., 1., 1.],
           [0., 0., 0.],
           [0., 0., 0.]])
    """
    require_number(n_patterns, "n_patterns", 1, kind=Integral)
    require_number(side, "side", 2, _MAX_BARS_SIDE, Integral)
    horizontal = np.eye(side).repeat(side, axis=1)
    vertical = np.tile(np.eye(side), side)
    lines = np.vstack([horizontal, vertical])
    is_present = check_random_state(random_state).random((n_patterns, 2 * side)) < 1 / side
    return np.minimum(is_present @ lines, 1), lines


@kernel
def _simulate(
    X: np.ndarray,
    forward: np.ndarray,
    lateral: np.ndarray,
    thresholds: np.ndarray,
    settings: np.ndarray,
) -> np.ndarray:
    """Return the (patterns, units) firing, and update the weights in place after each pattern.

    The rows of `lateral` are padded with zeros to a whole number of vectors.
    """
    density, steepness, lateral_rate, forward_rate, threshold_rate = settings
    n_units, n_padded = lateral.shape
    firing = np.zeros((len(X), n_units))
    forward_inputs = np.zeros(n_padded)
    logits = np.zeros(n_padded)
    z = np.zeros(n_padded)
    for pattern in range(len(X)):
        x, y = X[pattern], firing[pattern]

        # Q x - t is constant during the dynamics.
        for i in range(n_units):
            forward_input = -thresholds[i]
            for j in range(len(x)):
                forward_input += forward[i, j] * x[j]
            forward_inputs[i] = forward_input
            z[i] = 0.0

        for _ in range(_N_EULER_STEPS):
            for start in range(0, n_padded, LANES):
                total = load(forward_inputs, start, LANES)
                for j in range(n_units):  # W is symmetric, so its rows serve as its columns
                    total += z[j] * load(lateral, (j, start), LANES)
                store(logits, start, total * steepness)
            for start in range(0, n_padded, LANES):
                logit = load(logits, start, LANES)
                activity = load(z, start, LANES)
                # The logistic function is on / (on + off), in a form that cannot overflow.
                on = exp_neg(max(0 - logit, 0.0))
                off = exp_neg(max(logit, 0.0))
                store(z, start, activity + _EULER_STEP * (on / (on + off) - activity))
        for i in range(n_units):
            y[i] = z[i] > 0.5

        # The three learning rules.
        for i in range(n_units):
            thresholds[i] += threshold_rate * (y[i] - density)
            for j in range(n_units):
                lateral[i, j] = min(lateral[i, j] - lateral_rate * (y[i] * y[j] - density**2), 0.0)
            lateral[i, i] = 0.0
            if y[i]:
                for j in range(len(x)):
                    forward[i, j] += forward_rate * (x[j] - forward[i, j])
    return firing
