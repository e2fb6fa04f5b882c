"""Infomax for white data, by the method of Picard (Ablin, Cardoso and Gramfort, 2018).

For sources y = W z, it lowers -ln|det W| plus the mean of ln cosh y or, if `extended`, of
y^2 / 2 +- ln cosh y, with the sign that suits each source's tails. Steps are relative, as
W <- (I + step) W. They come from L-BFGS, on the curvature that independent sources would give.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from pauca._core.workers import Workers
from pauca._kernels.elementary import exp_neg, log_one_plus
from pauca._kernels.jit import kernel

_BLOCK_CELLS, _LEAST_BLOCK_ROWS, _BLOCKS_A_TASK = 2**13, 512, 16
_MOST_TURNS, _SETTLED_TURN = 12, 1e-2
_REMEMBERED_STEPS, _LEAST_CURVATURE, _LONGEST_STEP = 7, 1e-2, 0.7


class _Point(NamedTuple):
    """An unmixing matrix, with means over the rows, for t = tanh y."""

    unmixing: np.ndarray
    t_by_y: np.ndarray
    slope_by_square: np.ndarray  # of t, by y^2
    slope: np.ndarray
    log_cosh: np.ndarray


class Infomax:
    def __init__(self, white: np.ndarray, extended: bool, workers: Workers) -> None:
        """`white` has a row for each dimension, and a column for each sample."""
        self._extended, self._workers, (size, self._n_samples) = extended, workers, white.shape
        step = max(_BLOCK_CELLS // size, _LEAST_BLOCK_ROWS)
        self._blocks = np.split(white, range(step, self._n_samples, step), axis=1)

    def solve(self, start: np.ndarray, tol: float, max_steps: int) -> tuple[np.ndarray, int, bool]:
        """The unmixing matrix, the steps that it took, and whether they met `tol`."""
        point = self._at(_orthogonal(start))
        point = self._turned(point) if self._extended else point
        memory = deque[tuple[np.ndarray, np.ndarray]](maxlen=_REMEMBERED_STEPS)
        signs = self._signs(point)
        for count in range(1, 1 + max_steps):
            gradient = self._gradient(point, signs)
            if abs(gradient).max() <= tol:
                return point.unmixing, count, True
            step = _direction(gradient, self._curvature(point, signs), memory)
            found = self._lower(point, step, signs) or self._lower(point, -gradient, signs)
            if found is None:
                break
            (point, step), before, signs = found, signs, self._signs(found[0])
            change = self._gradient(point, signs) - gradient
            if (signs != before).any() or not np.vdot(step, change) > 0:
                memory.clear()
            else:
                memory.append((step, change))
        return point.unmixing, count, False

    def _turned(self, point: _Point) -> _Point:
        """FastICA's steps, which mostly come near the optimum in a few."""
        for _ in range(_MOST_TURNS):
            turn = _orthogonal(point.t_by_y - np.diag(point.slope))
            point = self._at(turn @ point.unmixing)
            if abs(turn.diagonal()).min() > 1 - _SETTLED_TURN:
                break
        return point

    def _lower(
        self, point: _Point, step: np.ndarray, signs: np.ndarray
    ) -> tuple[_Point, np.ndarray] | None:
        highest = self._loss(point, signs) + 1e-14 * len(step)  # rounding hides the last gains
        step = step / max(1, np.linalg.norm(step, axis=1).max() / _LONGEST_STEP)
        for _ in range(10):
            trial = self._at(point.unmixing + step @ point.unmixing)
            if self._loss(trial, signs) <= highest:
                return trial, step
            step = step / 2
        return None

    def _at(self, unmixing: np.ndarray) -> _Point:
        def sums(part: slice) -> np.ndarray:
            size = len(unmixing)
            total = np.zeros((2 * size + 2, size))
            for block in self._blocks[part]:
                sources = unmixing @ block
                tanhs, slopes, squares = _responses(sources, total[-2], total[-1])
                total[:size] += tanhs @ sources.T
                total[size:-2] += slopes @ squares.T
            return total

        means = self._workers.add(sums, len(self._blocks), _BLOCKS_A_TASK) / self._n_samples
        return _Point(unmixing, *means[:-2].reshape(2, *unmixing.shape), *means[-2:])

    def _signs(self, point: _Point) -> np.ndarray:
        heavy = point.slope * _variances(point) >= point.t_by_y.diagonal()
        return np.where(heavy | (not self._extended), 1.0, -1.0)

    def _loss(self, point: _Point, signs: np.ndarray) -> float:
        gaussian = self._extended * _variances(point).sum() / 2
        return signs @ point.log_cosh + gaussian - np.linalg.slogdet(point.unmixing)[1]

    def _gradient(self, point: _Point, signs: np.ndarray) -> np.ndarray:
        gaussian = self._extended * point.unmixing @ point.unmixing.T
        return signs[:, None] * point.t_by_y + gaussian - np.eye(len(signs))

    def _curvature(self, point: _Point, signs: np.ndarray) -> np.ndarray:
        """Entries ij and ji of a step have the Hessian [[h_ij, 1], [1, h_ji]], made positive."""
        h = signs[:, None] * point.slope_by_square + self._extended * _variances(point)
        least = (h + h.T - np.hypot(h - h.T, 2)) / 2
        np.fill_diagonal(least, h.diagonal() + 1)
        return h + np.maximum(_LEAST_CURVATURE - least, 0)


def _direction(gradient: np.ndarray, h: np.ndarray, memory: deque) -> np.ndarray:
    """The two loops of L-BFGS."""
    shares = []
    for step, change in reversed(memory):
        shares.append(np.vdot(step, gradient) / np.vdot(step, change))
        gradient = gradient - shares[-1] * change
    determinants = h * h.T - 1
    np.fill_diagonal(determinants, 1)
    result = (h.T * gradient - gradient.T) / determinants
    np.fill_diagonal(result, gradient.diagonal() / (h.diagonal() + 1))
    for step, change in memory:
        result += step * (shares.pop() - np.vdot(change, result) / np.vdot(step, change))
    return -result


def _variances(point: _Point) -> np.ndarray:
    return np.vecdot(point.unmixing, point.unmixing)


def _orthogonal(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


@kernel
def _responses(
    sources: np.ndarray, slope_sums: np.ndarray, log_cosh_sums: np.ndarray
) -> np.ndarray:
    """tanh y, its slope, and y^2. It adds to each source's sums, less a constant for ln cosh."""
    out = np.empty((3, *sources.shape))
    for i in range(len(sources)):
        y, tanhs, slopes, squares = sources[i], out[0, i], out[1, i], out[2, i]
        slope_sum = log_cosh_sum = 0.0
        for n in range(len(y)):
            value = y[n]
            odds = exp_neg(2 * abs(value))
            tanh = np.copysign((1 - odds) / (1 + odds), value)
            tanhs[n], slopes[n], squares[n] = tanh, 1 - tanh * tanh, value * value
            slope_sum += 1 - tanh * tanh
            log_cosh_sum += abs(value) + log_one_plus(odds)
        slope_sums[i] += slope_sum
        log_cosh_sums[i] += log_cosh_sum
    return out
