"""Infomax for white data, by the Picard algorithm (Ablin, Cardoso and Gramfort, 2018).

For sources y = W z, it lowers -ln|det W| plus the mean of ln cosh y (Bell and Sejnowski, 1995).
Extended infomax (Lee, Girolami and Sejnowski, 1999) has y^2 / 2 +- ln cosh y instead, with the sign
that suits each source's tails. Steps are relative, as W <- (I + step) W. They come from L-BFGS,
preconditioned by the Hessian that independent sources would give.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from pauca._core.workers import Workers
from pauca._kernels.elementary import exp_neg, log_one_plus
from pauca._kernels.jit import kernel

# The samples are gone through in blocks, whose sizes do not depend on the number of threads.
_BLOCK_CELLS = 2**13  # few enough for a block and its nonlinearities to stay in the cache
_MIN_BLOCK_SAMPLES = 512  # enough for the matrix products to be efficient with many sources
_BLOCKS_PER_TASK = 16  # enough to be worth handing to a thread

# FastICA only supplies a start, so it is stopped early.
_MAX_FASTICA_STEPS = 12
_FASTICA_TOLERANCE = 1e-2  # of 1 - cosine, between a source's directions before and after a step

# These three are the defaults of the authors' own implementation.
_LBFGS_MEMORY = 7
_MIN_HESSIAN_EIGENVALUE = 1e-2
_MAX_LINE_SEARCH_TRIES = 10

_MAX_STEP_NORM = 0.7  # of any row; a longer step risks a rejection, which costs a pass
_LOSS_ROUNDING = 1e-14  # for each source; rounding of this size hides the last gains

_CurvaturePairs = deque[tuple[np.ndarray, np.ndarray]]
"""The memory of L-BFGS: recent steps, each with the change that it made in the gradient."""


class _Iterate(NamedTuple):
    """This holds an unmixing matrix, and means over the samples for its sources y."""

    unmixing: np.ndarray  # (sources, sources)
    tanh_y: np.ndarray  # E[tanh(y_i) y_j]
    derivative_y2: np.ndarray  # E[tanh'(y_i) y_j^2]
    derivative: np.ndarray  # E[tanh'(y_i)]
    log_cosh: np.ndarray  # E[ln cosh y_i], plus a constant


class Infomax:
    """This is the infomax problem for `white` data, of shape (dimensions, samples).

    Throughout, `signs` has +1 for each super-Gaussian source, and -1 for each sub-Gaussian one.
    """

    def __init__(self, white: np.ndarray, extended: bool, workers: Workers) -> None:
        self._extended = extended
        self._workers = workers
        n_sources, self._n_samples = white.shape
        block_size = max(_BLOCK_CELLS // n_sources, _MIN_BLOCK_SAMPLES)
        self._blocks = np.split(white, range(block_size, self._n_samples, block_size), axis=1)

    def solve(self, start: np.ndarray, tol: float, max_steps: int) -> tuple[np.ndarray, int, bool]:
        """Return the unmixing matrix, the number of steps taken, and whether they met `tol`."""
        iterate = self._evaluate(_nearest_orthogonal(start))
        if self._extended:
            iterate = self._fastica(iterate)
        signs = self._signs(iterate)
        memory: _CurvaturePairs = deque(maxlen=_LBFGS_MEMORY)

        for n_steps in range(1, 1 + max_steps):
            gradient = self._relative_gradient(iterate, signs)
            if abs(gradient).max() <= tol:
                return iterate.unmixing, n_steps, True

            direction = _lbfgs_direction(gradient, self._hessian(iterate, signs), memory)
            found = self._line_search(iterate, direction, signs)
            if found is None:
                found = self._line_search(iterate, -gradient, signs)
            if found is None:
                break
            iterate, step = found

            previous_signs = signs
            signs = self._signs(iterate)
            change = self._relative_gradient(iterate, signs) - gradient
            # A change of sign changes the loss, and L-BFGS needs positive curvature.
            if (signs != previous_signs).any() or not np.vdot(step, change) > 0:
                memory.clear()
            else:
                memory.append((step, change))
        return iterate.unmixing, n_steps, False

    def _fastica(self, iterate: _Iterate) -> _Iterate:
        """Take steps of symmetric FastICA (Hyvarinen, 1999), a few of which mostly come close."""
        for _ in range(_MAX_FASTICA_STEPS):
            rotation = _nearest_orthogonal(iterate.tanh_y - np.diag(iterate.derivative))
            iterate = self._evaluate(rotation @ iterate.unmixing)
            if abs(rotation.diagonal()).min() > 1 - _FASTICA_TOLERANCE:
                break
        return iterate

    def _line_search(
        self, iterate: _Iterate, direction: np.ndarray, signs: np.ndarray
    ) -> tuple[_Iterate, np.ndarray] | None:
        """Halve a step until the loss does not rise, and return its end and itself, or None."""
        max_loss = self._loss(iterate, signs) + _LOSS_ROUNDING * len(direction)
        step = direction / max(1, np.linalg.norm(direction, axis=1).max() / _MAX_STEP_NORM)
        for _ in range(_MAX_LINE_SEARCH_TRIES):
            trial = self._evaluate(iterate.unmixing + step @ iterate.unmixing)
            if self._loss(trial, signs) <= max_loss:
                return trial, step
            step = step / 2
        return None

    def _evaluate(self, unmixing: np.ndarray) -> _Iterate:
        """Return all that a step needs to know at this matrix, from one pass over the data."""
        n_sources = len(unmixing)

        def sums(blocks: slice) -> np.ndarray:
            # One array holds the two matrices and then the two vectors, so tasks' results add.
            total = np.zeros((2 * n_sources + 2, n_sources))
            for block in self._blocks[blocks]:
                sources = unmixing @ block
                tanhs, derivatives, squares = _nonlinearities(sources, total[-2], total[-1])
                total[:n_sources] += tanhs @ sources.T
                total[n_sources:-2] += derivatives @ squares.T
            return total

        means = self._workers.add(sums, len(self._blocks), _BLOCKS_PER_TASK) / self._n_samples
        return _Iterate(unmixing, means[:n_sources], means[n_sources:-2], means[-2], means[-1])

    def _signs(self, iterate: _Iterate) -> np.ndarray:
        """Return the sign for each source, by the stability criterion of extended infomax."""
        if not self._extended:
            return np.ones(len(iterate.unmixing))
        is_super_gaussian = iterate.derivative * _variances(iterate) >= iterate.tanh_y.diagonal()
        return np.where(is_super_gaussian, 1.0, -1.0)

    def _loss(self, iterate: _Iterate, signs: np.ndarray) -> float:
        """Return minus the mean log-likelihood, up to a constant."""
        loss = signs @ iterate.log_cosh
        if self._extended:
            loss += _variances(iterate).sum() / 2
        return loss - np.linalg.slogdet(iterate.unmixing)[1]

    def _relative_gradient(self, iterate: _Iterate, signs: np.ndarray) -> np.ndarray:
        """Return E[score(y) y'] - I, of shape (sources, sources)."""
        score_y = signs[:, None] * iterate.tanh_y
        if self._extended:
            # This is E[y y']. Without the copy, BLAS would take another route and round otherwise.
            score_y += iterate.unmixing.copy() @ iterate.unmixing.T
        return score_y - np.eye(len(signs))

    def _hessian(self, iterate: _Iterate, signs: np.ndarray) -> np.ndarray:
        """Return h, for which entries ij and ji of a step have the Hessian [[h_ij, 1], [1, h_ji]].

        Each of those is shifted as far as is needed to make it positive definite.
        """
        h = signs[:, None] * iterate.derivative_y2
        if self._extended:
            h += _variances(iterate)
        least_eigenvalues = (h + h.T - np.hypot(h - h.T, 2)) / 2
        np.fill_diagonal(least_eigenvalues, h.diagonal() + 1)
        return h + np.maximum(_MIN_HESSIAN_EIGENVALUE - least_eigenvalues, 0)


def _lbfgs_direction(gradient: np.ndarray, h: np.ndarray, memory: _CurvaturePairs) -> np.ndarray:
    """Return the descent direction by the two-loop recursion, with `h` as the preconditioner."""
    alphas = []
    for step, change in reversed(memory):
        alphas.append(np.vdot(step, gradient) / np.vdot(step, change))
        gradient = gradient - alphas[-1] * change

    determinants = h * h.T - 1
    np.fill_diagonal(determinants, 1)
    result = (h.T * gradient - gradient.T) / determinants
    np.fill_diagonal(result, gradient.diagonal() / (h.diagonal() + 1))

    for step, change in memory:
        beta = np.vdot(change, result) / np.vdot(step, change)
        result += step * (alphas.pop() - beta)
    return -result


def _variances(iterate: _Iterate) -> np.ndarray:
    """Return each source's variance, which for white data is its row's squared norm."""
    return np.vecdot(iterate.unmixing, iterate.unmixing)


def _nearest_orthogonal(matrix: np.ndarray) -> np.ndarray:
    """Return the orthogonal factor of the polar decomposition."""
    left, _, right = np.linalg.svd(matrix)
    return left @ right


@kernel
def _nonlinearities(
    sources: np.ndarray, derivative_sums: np.ndarray, log_cosh_sums: np.ndarray
) -> np.ndarray:
    """Return tanh(y), tanh'(y) and y^2, of shape (3, sources, samples).

    It also adds to each source's sums of tanh'(y) and of ln(2 cosh y).
    """
    out = np.empty((3, *sources.shape))
    for i in range(len(sources)):
        y = sources[i]
        tanhs = out[0, i]
        derivatives = out[1, i]
        squares = out[2, i]
        derivative_sum = log_cosh_sum = 0.0
        for n in range(len(y)):
            value = y[n]
            odds = exp_neg(2 * abs(value))
            tanh = np.copysign((1 - odds) / (1 + odds), value)
            tanhs[n] = tanh
            derivatives[n] = 1 - tanh * tanh
            squares[n] = value * value
            derivative_sum += 1 - tanh * tanh
            log_cosh_sum += abs(value) + log_one_plus(odds)
        derivative_sums[i] += derivative_sum
        log_cosh_sums[i] += log_cosh_sum
    return out
