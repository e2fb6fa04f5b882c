"""Solvers for any other penalty. Each finds a local optimum, and each row stops by itself."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from pauca.penalties import L1
from pauca.sparse.solvers.coder import Coder, Codes
from pauca.sparse.solvers.goal import Goal
from pauca.sparse.solvers.lasso import Lasso

_SIZES = np.logspace(-150, 150, 6001)
_BLOCK_CELLS = 2**16  # rows x atoms, so that the arrays stay in the cache
_TOL = 1e-8


def is_concave(goal: Goal) -> bool:
    """Whether the penalty's slope never rises with |x|."""
    with np.errstate(all="ignore"):
        slopes = replace(goal, alpha=1.0).slope(np.r_[0, _SIZES])
        return bool((slopes[1:] <= slopes[:-1] * (1 + 1e-12)).all())


class _Iterative(Coder):
    trouble = "had not settled when the solver reached its limit of steps."

    def _first_rows(self, X: np.ndarray, *by_row: np.ndarray) -> Codes:
        X = np.asarray(X[: max(1, _BLOCK_CELLS // self._shape[0])], np.float64)
        return Codes.of(*self._solve(X, max(self._slack / 10, _TOL)))

    def _solve(self, X: np.ndarray, tol: float) -> tuple[np.ndarray, int]:
        raise NotImplementedError


class Reweighted(_Iterative):
    """For a concave penalty: lassos, each weighted by its slopes at the last one's codes.

    Each step lowers the objective. Between steps, an atom goes if the row is better without it.
    """

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        goal, self._atoms = self._goal, np.asarray(D, np.float64)
        self._lasso = Lasso(D, replace(goal, penalty=L1()), n_rows, self._workers)
        # The first lasso has the slope at the least code that one atom alone would ever take.
        squares = np.median((self._atoms**2).sum(axis=1)) or 1
        with np.errstate(all="ignore"):
            least = _SIZES[np.nanargmin(squares * _SIZES / 2 + goal.cost(_SIZES) / _SIZES)]
        self._first, self._at_zero = goal.slope(np.array([least, 0.0]))

    def _solve(self, X: np.ndarray, tol: float) -> tuple[np.ndarray, int]:
        dense, rows = np.zeros((len(X), self._shape[0])), np.arange(len(X))
        alphas: np.ndarray = np.full(dense.shape, self._first)
        squares = ~np.isnan(X) @ self._atoms.T**2
        for _ in range(500):
            codes = self._lasso(X[rows], alphas)
            if self._workers.stopped:
                break
            owners, atoms, sizes = codes.owners, codes.indices, abs(codes.values)
            before, after = dense[rows], codes.into(np.zeros(alphas.shape))
            change, scale = (abs(each).max(axis=1) for each in (after - before, after))
            # Taking a code out loses what the lasso gained by it, and saves its penalty.
            gains = np.zeros(after.shape)
            loss = sizes * (alphas[owners, atoms] + sizes * squares[rows[owners], atoms] / 2)
            gains[owners, atoms] = self._goal.cost(sizes) - loss
            drops = np.flatnonzero((gains.max(axis=1) > 0) & (change <= max(tol, 1e-2) * scale))
            alphas = np.full(after.shape, self._at_zero)
            alphas[owners, atoms] = self._goal.slope(sizes)
            alphas[drops, gains[drops].argmax(axis=1)] = self._at_zero
            dense[rows], going = after, change > tol * scale
            going[drops] = True
            rows, alphas = rows[going], alphas[going]
            if not len(rows):
                break
        return dense, len(rows)


class Descent(_Iterative):
    """Gradient steps on the error, with momentum.

    Each step takes the penalty as its corner at zero plus the parabola that has its present slope.
    """

    def _prepare(self, D: np.ndarray, n_rows: int) -> None:
        self._atoms = np.asarray(D, np.float64)
        self._squares = (self._atoms**2).sum(axis=1)
        self._squares[self._squares == 0] = self._squares.max() or 1
        self._steepest = (
            scipy.linalg.norm(self._atoms / np.sqrt(self._squares)[:, None], 2) ** 2 or 1
        )
        self._corner = float(self._goal.slope(np.zeros(1))[0])
        # A penalty that steepens faster than a parabola needs shorter steps.
        with np.errstate(all="ignore"):
            rest = self._goal.slope(_SIZES) - self._corner
            powers = np.diff(np.log(rest)) / np.diff(np.log(_SIZES))
        clear = np.isfinite(powers) & (rest[:-1] > 1e-6 * self._corner) & (rest[:-1] > 1e-280)
        # A code that starts at zero can stay in a dip there. So the atoms that would keep half of
        # their correlation alone start from the lasso, at the least correlation for which they do.
        goal, square = self._goal, np.median(self._squares)
        with np.errstate(all="ignore"):
            kept = (
                goal.penalty.prox(_SIZES * goal.unit, goal.alpha * goal.unit / square) / goal.unit
            )
        self._jump = _SIZES[np.argmax(kept > _SIZES / 2)]
        self._lasso = (
            Lasso(D, Goal(self._jump * square, positive=goal.positive), n_rows, self._workers)
            if self._jump > _SIZES[0]
            else None
        )
        self._caution = float(np.clip(powers[clear].max(initial=1) - 1, 0, 10))

    def _solve(self, X: np.ndarray, tol: float) -> tuple[np.ndarray, int]:
        D, known = self._atoms, ~np.isnan(X)
        start = self._lasso(X).into(np.zeros((len(X), len(D)))) if self._lasso else 0.0
        X, rows, result = np.where(known, X, 0), np.arange(len(X)), np.zeros((len(X), len(D)))
        codes = ahead = result + start + self._jump * np.sign(start)
        run = np.zeros(len(X))
        rates = 1 / (self._steepest * self._squares)
        least = (
            1e-10 * np.linalg.norm(X, axis=1, keepdims=True) / np.sqrt(self._squares.max()) + 1e-300
        )
        enough = (tol / 10 / self._steepest) ** 2 * (X**2).sum(axis=1)
        for _ in range(20_000):
            sizes = np.maximum(abs(ahead), least)
            bends = rates * (self._goal.slope(sizes) - self._corner) / sizes
            bends = np.maximum(bends, -0.5 / (1 + self._caution))
            new = ahead * (1 + self._caution * bends) - rates * (((ahead @ D - X) * known) @ D.T)
            new = np.maximum(new, 0) if self._goal.positive else new
            if self._corner:
                new -= new.clip(-rates * self._corner, rates * self._corner)
            new /= 1 + (1 + self._caution) * bends
            pull, move = new - ahead, new - codes
            run = (run + 1) * ((pull * move) @ self._squares > 0)  # it starts afresh if it overshot
            codes, ahead = new, new + (run / (run + 3))[:, None] * move
            if (settled := pull**2 @ self._squares <= enough).any():
                result[rows[settled]] = codes[settled]
                state = rows, X, known, codes, ahead, run, least, enough
                rows, X, known, codes, ahead, run, least, enough = (
                    each[~settled] for each in state
                )
            if not len(rows) or self._workers.stopped:
                break
        result[rows] = codes
        return result, len(rows)
