"""Solvers for any other penalty. Each finds a local optimum, and each row stops by itself."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from pauca.penalties import L1
from pauca.sparse.solvers.base import Codes, Solver
from pauca.sparse.solvers.goal import Goal
from pauca.sparse.solvers.lasso import Lasso

_MAGNITUDES = np.logspace(-150, 150, 6001)  # to probe a penalty: 20 a decade, with finite squares
_SLOPE_ROUNDING = 1e-12  # a slope that rises by a smaller share is level
_BLOCK_CELLS = 2**16  # rows x atoms, so that the arrays stay in the cache
_TOL = 1e-8  # on a step, as a share of the code: about the square root of float64's precision
_SLACK_PER_TOL = 10  # a step understates the distance that is left, so slack counts for less

_MAX_REWEIGHTINGS = 500  # each is a whole lasso, so this bounds the time that a slow row takes
_DROP_TOL = 1e-2  # an atom is judged only once a step changes the code by less than this share

_MAX_GRADIENT_STEPS = 20_000  # bounds the time that a slow row takes
_STEP_TOL_DIVISOR = 10  # gradient steps are short, so they must fall further below the tolerance
_LEAST_RELATIVE_CODE = 1e-10  # of the row; at zero, a slope over a magnitude has no value
_TINY = 1e-300  # likewise, for a row of zeros
_LEAST_CURVATURE = -0.5  # of the error's, so that the parabola of each step stays convex
_LEAST_SMOOTH_SHARE = 1e-6  # of the slope at zero; less is lost in subtracting that
_LEAST_SMOOTH_SLOPE = 1e-280  # less is near underflow, where its logarithm is coarse
_MAX_DAMPING = 10  # an exponential penalty would otherwise stop all steps
_MOMENTUM_DELAY = 3  # Nesterov's momentum after k steps is k / (k + 3)


def is_concave(goal: Goal) -> bool:
    """Return whether the penalty's slope never rises with |x|."""
    with np.errstate(all="ignore"):
        slopes = replace(goal, alpha=1.0).slope(np.r_[0, _MAGNITUDES])
        return bool((slopes[1:] <= slopes[:-1] * (1 + _SLOPE_ROUNDING)).all())


class _IterativeSolver(Solver):
    """A solver that iterates on dense codes, a few rows at a time."""

    unsolved_message = "had not settled when the solver reached its limit of steps."

    def _code_first_rows(self, X: np.ndarray, *row_data: np.ndarray) -> Codes:
        X = np.asarray(X[: max(1, _BLOCK_CELLS // self._n_atoms)], np.float64)
        return Codes.from_dense(*self._solve(X, max(self._slack / _SLACK_PER_TOL, _TOL)))

    def _solve(self, X: np.ndarray, tol: float) -> tuple[np.ndarray, int]:
        """Return the (rows, atoms) codes, and the number of rows that did not converge."""
        raise NotImplementedError


class ReweightedLasso(_IterativeSolver):
    """The solver for a concave penalty: lassos, each weighted by its slopes at the last codes.

    This is the local linear approximation of Zou and Li (2008), so each step lowers the objective.
    Between steps, an atom goes if the row is better without it.
    """

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        goal = self._goal
        self._atoms = np.asarray(D, np.float64)
        self._lasso = Lasso(D, replace(goal, penalty=L1()), n_rows, self._workers)

        # The first lasso has the slope at the least code that one atom alone would ever take.
        squared_norm = np.median((self._atoms**2).sum(axis=1)) or 1
        with np.errstate(all="ignore"):
            break_even = squared_norm * _MAGNITUDES / 2 + goal.cost(_MAGNITUDES) / _MAGNITUDES
            least_code = _MAGNITUDES[np.nanargmin(break_even)]
        self._first_alpha, self._slope_at_zero = goal.slope(np.array([least_code, 0.0]))

    def _solve(self, X: np.ndarray, tol: float) -> tuple[np.ndarray, int]:
        result = np.zeros((len(X), self._n_atoms))
        pending = np.arange(len(X))
        alphas: np.ndarray = np.full(result.shape, self._first_alpha)
        squared_norms = ~np.isnan(X) @ self._atoms.T**2  # of each atom, where each row is observed
        for _ in range(_MAX_REWEIGHTINGS):
            codes = self._lasso(X[pending], alphas)
            if self._workers.stopped:
                break
            rows, atoms = codes.row_indices, codes.indices
            magnitudes = abs(codes.values)
            dense = codes.scatter_into(np.zeros(alphas.shape))
            change = abs(dense - result[pending]).max(axis=1)
            scale = abs(dense).max(axis=1)
            result[pending] = dense

            # Taking a code out loses what the lasso gained by it, and saves its penalty.
            curvatures = squared_norms[pending[rows], atoms]
            losses = magnitudes * (alphas[rows, atoms] + magnitudes * curvatures / 2)
            gains = np.zeros(dense.shape)
            gains[rows, atoms] = self._goal.cost(magnitudes) - losses
            is_steady = change <= max(tol, _DROP_TOL) * scale
            dropping = np.flatnonzero((gains.max(axis=1) > 0) & is_steady)

            alphas = np.full(dense.shape, self._slope_at_zero)
            alphas[rows, atoms] = self._goal.slope(magnitudes)
            alphas[dropping, gains[dropping].argmax(axis=1)] = self._slope_at_zero

            continuing = change > tol * scale
            continuing[dropping] = True
            pending = pending[continuing]
            alphas = alphas[continuing]
            if not len(pending):
                break
        return result, len(pending)


class ProximalGradient(_IterativeSolver):
    """The solver for any penalty: accelerated proximal gradient steps (Beck and Teboulle, 2009).

    Each step takes the penalty as its corner at zero plus the parabola that has its present slope.
    The momentum restarts when it overshoots (O'Donoghue and Candes, 2015).
    """

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        self._atoms = np.asarray(D, np.float64)
        self._squared_norms = (self._atoms**2).sum(axis=1)
        self._squared_norms[self._squared_norms == 0] = self._squared_norms.max() or 1
        unit_atoms = self._atoms / np.sqrt(self._squared_norms)[:, None]
        self._lipschitz = scipy.linalg.norm(unit_atoms, 2) ** 2 or 1
        self._slope_at_zero = float(self._goal.slope(np.zeros(1))[0])
        self._damping = self._needed_damping()

        # A code that starts at zero can stay in a dip there. So the atoms that would keep half of
        # their correlation alone start from the lasso, at the least correlation for which they do.
        goal = self._goal
        squared_norm = np.median(self._squared_norms)
        with np.errstate(all="ignore"):
            step = goal.alpha * goal.unit / squared_norm
            shrunk = goal.penalty.prox(_MAGNITUDES * goal.unit, step) / goal.unit
        self._start_threshold = _MAGNITUDES[np.argmax(shrunk > _MAGNITUDES / 2)]
        self._lasso = None
        if self._start_threshold > _MAGNITUDES[0]:
            start_goal = Goal(self._start_threshold * squared_norm, positive=goal.positive)
            self._lasso = Lasso(D, start_goal, n_rows, self._workers)

    def _needed_damping(self) -> float:
        """Return by how many powers of |x| the penalty can outgrow a parabola, to shorten steps."""
        with np.errstate(all="ignore"):
            smooth_slopes = self._goal.slope(_MAGNITUDES) - self._slope_at_zero
            exponents = np.diff(np.log(smooth_slopes)) / np.diff(np.log(_MAGNITUDES))
        is_reliable = np.isfinite(exponents)
        is_reliable &= smooth_slopes[:-1] > _LEAST_SMOOTH_SHARE * self._slope_at_zero
        is_reliable &= smooth_slopes[:-1] > _LEAST_SMOOTH_SLOPE
        return float(np.clip(exponents[is_reliable].max(initial=1) - 1, 0, _MAX_DAMPING))

    def _solve(self, X: np.ndarray, tol: float) -> tuple[np.ndarray, int]:
        D = self._atoms
        result = np.zeros((len(X), len(D)))
        start = self._lasso(X).scatter_into(np.zeros(result.shape)) if self._lasso else 0.0
        codes = extrapolated = result + start + self._start_threshold * np.sign(start)

        observed = ~np.isnan(X)
        X = np.where(observed, X, 0)
        pending = np.arange(len(X))
        since_restart = np.zeros(len(X))
        step_sizes = 1 / (self._lipschitz * self._squared_norms)
        row_norms = np.linalg.norm(X, axis=1, keepdims=True)
        least_codes = _LEAST_RELATIVE_CODE * row_norms / np.sqrt(self._squared_norms.max()) + _TINY
        tolerances = (tol / _STEP_TOL_DIVISOR / self._lipschitz) ** 2 * (X**2).sum(axis=1)

        for _ in range(_MAX_GRADIENT_STEPS):
            gradient = ((extrapolated @ D - X) * observed) @ D.T
            updated = self._proximal_step(extrapolated, gradient, step_sizes, least_codes)
            step = updated - extrapolated
            change = updated - codes
            is_downhill = (step * change) @ self._squared_norms > 0
            since_restart = np.where(is_downhill, since_restart + 1, 0.0)
            momentum = since_restart / (since_restart + _MOMENTUM_DELAY)
            codes = updated
            extrapolated = updated + momentum[:, None] * change

            converged = step**2 @ self._squared_norms <= tolerances
            if converged.any():
                result[pending[converged]] = codes[converged]
                keep = ~converged
                pending, X, observed = pending[keep], X[keep], observed[keep]
                codes, extrapolated = codes[keep], extrapolated[keep]
                since_restart = since_restart[keep]
                least_codes, tolerances = least_codes[keep], tolerances[keep]
            if not len(pending) or self._workers.stopped:
                break
        result[pending] = codes
        return result, len(pending)

    def _proximal_step(
        self,
        codes: np.ndarray,
        gradient: np.ndarray,
        step_sizes: np.ndarray,
        least_codes: np.ndarray,
    ) -> np.ndarray:
        """Return the (rows, atoms) codes after one step, given the gradient of the error there."""
        magnitudes = np.maximum(abs(codes), least_codes)
        curvatures = step_sizes * (self._goal.slope(magnitudes) - self._slope_at_zero) / magnitudes
        curvatures = np.maximum(curvatures, _LEAST_CURVATURE / (1 + self._damping))

        updated = codes * (1 + self._damping * curvatures) - step_sizes * gradient
        if self._goal.positive:
            updated = np.maximum(updated, 0)
        if self._slope_at_zero:
            thresholds = step_sizes * self._slope_at_zero
            updated -= updated.clip(-thresholds, thresholds)
        updated /= 1 + (1 + self._damping) * curvatures
        return updated
