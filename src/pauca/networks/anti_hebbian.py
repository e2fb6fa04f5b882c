"""Foldiak's (1990) network: Hebbian input, anti-Hebbian inhibition, and adapting thresholds."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from pauca._core.checks import require_number
from pauca._kernels.dense import LANES, as_kernel_array, padded
from pauca._kernels.elementary import exp_neg
from pauca._kernels.jit import kernel
from pauca._kernels.simd import load, store
from pauca.networks.base import Network

_STEPS, _STEP = 100, 0.1  # of Euler's method
_WARM_UP, _WARM_UP_RATE = 100, 0.1  # at first only the thresholds learn


class AntiHebbian(Network):
    """Binary units that each learn one feature of inputs from 0 to 1, and seldom fire together.

    Activities settle by dz/dt = f(Q x + W z - t) - z, with f(u) = 1 / (1 + exp(-steepness u)), and
    a unit fires if z > 1/2. With y for that and p for `density`, the rules are

        W_ij -= lateral_rate (y_i y_j - p^2), at most 0 and with no diagonal
        Q_ij += forward_rate y_i (x_j - Q_ij)
        t_i += threshold_rate (y_i - p)

    Attributes
    ----------
    components_, lateral_, thresholds_
        Q, W and t.
    n_seen_ : int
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

    def _start(self, rows: np.ndarray, random: np.random.RandomState) -> None:
        size, weights = self.n_components, random.random((self.n_components, rows.shape[1]))
        self.components_ = weights / np.linalg.norm(weights, axis=1, keepdims=True)
        self.lateral_, self.thresholds_ = np.zeros((size, size)), np.zeros(size)

    def _learn(self, rows: np.ndarray) -> None:
        early = max(_WARM_UP - self.n_seen_, 0)
        self._run(rows[:early], (0, 0, _WARM_UP_RATE))
        self._run(rows[early:], (self.lateral_rate, self.forward_rate, self.threshold_rate))

    def _respond(self, rows: np.ndarray) -> np.ndarray:
        return self._run(rows, (0, 0, 0))

    def _run(self, rows: np.ndarray, rates: tuple[float, float, float]) -> np.ndarray:
        size = len(self.components_)
        spare = (0, padded(size) - size)
        forward, thresholds = self.components_.copy(), self.thresholds_.copy()
        lateral = np.pad(self.lateral_, [(0, 0), spare])
        settings = np.array([self.density, self.steepness, *rates], float)
        firing = _present(as_kernel_array(rows), forward, lateral, thresholds, settings)
        if any(rates):
            self.components_, self.lateral_, self.thresholds_ = (
                forward,
                lateral[:, :size],
                thresholds,
            )
        return firing

    def _check_loaded(self) -> None:
        super()._check_loaded()
        size = len(self.components_)
        if (self.lateral_.shape, self.thresholds_.shape) != ((size, size), (size,)):
            raise ValueError("its weights do not fit together")


def bars(n_patterns: int, side: int = 8, random_state: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Images with each row and column lit by a chance of 1 / side, and those bars one by one."""
    require_number(n_patterns, "n_patterns", 1, kind=Integral)
    require_number(side, "side", 2, 256, Integral)
    lines = np.vstack([np.eye(side).repeat(side, axis=1), np.tile(np.eye(side), side)])
    present = check_random_state(random_state).random((n_patterns, 2 * side)) < 1 / side
    return np.minimum(present @ lines, 1), lines


@kernel
def _present(
    X: np.ndarray,
    forward: np.ndarray,
    lateral: np.ndarray,
    thresholds: np.ndarray,
    settings: np.ndarray,
) -> np.ndarray:
    density, steepness, lateral_rate, forward_rate, threshold_rate = settings
    size, width = lateral.shape
    firing, drives, inputs, z = (
        np.zeros((len(X), size)),
        np.zeros(width),
        np.zeros(width),
        np.zeros(width),
    )
    for n in range(len(X)):
        x, y = X[n], firing[n]
        for i in range(size):
            drive = -thresholds[i]
            for j in range(len(x)):
                drive += forward[i, j] * x[j]
            drives[i], z[i] = drive, 0.0
        for _ in range(_STEPS):
            for start in range(0, width, LANES):
                total = load(drives, start, LANES)
                for j in range(size):  # the weights stay symmetric
                    total += z[j] * load(lateral, (j, start), LANES)
                store(inputs, start, total * steepness)
            for start in range(0, width, LANES):
                u, old = load(inputs, start, LANES), load(z, start, LANES)
                up, down = exp_neg(max(0 - u, 0.0)), exp_neg(max(u, 0.0))
                store(z, start, old + _STEP * (up / (up + down) - old))
        for i in range(size):
            y[i] = z[i] > 0.5
        for i in range(size):
            thresholds[i] += threshold_rate * (y[i] - density)
            for j in range(size):
                lateral[i, j] = min(lateral[i, j] - lateral_rate * (y[i] * y[j] - density**2), 0.0)
            lateral[i, i] = 0.0
            for j in range(len(x) if y[i] else 0):
                forward[i, j] += forward_rate * (x[j] - forward[i, j])
    return firing
