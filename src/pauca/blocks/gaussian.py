"""Gaussian variables, and the one rule that updates them."""

from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.linalg

from pauca._core.checks import require_choice
from pauca._kernels.jit import kernel
from pauca.blocks.block import Block, Reply, Step, Variable, WiringError, as_block, shape_of
from pauca.blocks.matrices import (
    diagonal,
    diagonal_matrices,
    filled_out,
    invert,
    plus_diagonal,
    row_sums,
    times,
)
from pauca.blocks.messages import Moments, Shape, Slopes

_FLAT = -230.0  # the log-precision that keeps a point estimate finite where the data say nothing


class Belief(NamedTuple):
    """A Gaussian posterior. `spread` and `precision` are matrices if it is joint."""

    mean: np.ndarray
    spread: np.ndarray
    precision: np.ndarray
    log_det: np.ndarray  # of the precision


class Gaussian(Variable):
    """An unknown with the prior N(mean, exp(-log_precision)), and a Gaussian posterior.

    Parameters
    ----------
    size : int or (int, int)
        The number of units, or the shape (outputs, inputs) of a matrix of weights.
    mean, log_precision : blocks or numbers
    rows, clusters : int, optional
        Give each row of data, or each cluster of a mixture, a copy of its own.
    posterior : {"diagonal", "joint", "point"}
        "joint" keeps the covariance over the last axis. "point" is a maximum-likelihood
        estimate: it ignores the prior, and the cost then no longer bounds the evidence.
    start, start_spread : arrays, optional
        The first posterior mean, and its variances or covariances. Matrices, and what clusters
        have of their own, start at random.
    ceiling : number or array, optional
        The highest mean that a log-precision may take.
    where : boolean array, optional
        Which units exist. Leave out those whose only child is missing.
    """

    has_exp = exact = coasts = True

    def __init__(
        self,
        size: int | Shape,
        mean: Any = 0.0,
        log_precision: Any = 0.0,
        *,
        rows: int | None = None,
        clusters: int | None = None,
        posterior: Literal["diagonal", "joint", "point"] = "diagonal",
        start: Any = None,
        start_spread: Any = 1e-3,
        ceiling: Any = np.inf,
        where: Any = 1.0,
    ) -> None:
        require_choice(posterior, "posterior", ("diagonal", "joint", "point"))
        self.kind, self.ceiling, self.where = posterior, ceiling, np.asarray(where, np.float64)
        prior = (0.0, _FLAT) if posterior == "point" else (mean, log_precision)
        super().__init__(
            shape_of(size, rows, clusters), list(map(as_block, prior)), rows is not None
        )
        self.check()
        self._needs_start = start is None and len(self.shape) > 1 and rows is None
        self.posterior = self.belief(0.0 if start is None else start, start_spread)

    @property
    def joint(self) -> bool:
        return self.kind == "joint"

    def check(self) -> None:
        super().check()
        require_exp(self, self.parents[1])

    def begin(self, random: np.random.RandomState) -> None:
        if self._needs_start:
            mean = random.standard_normal(self.shape) / np.sqrt(self.shape[-1])
            self.posterior, self._needs_start = self.posterior._replace(mean=mean), False

    def belief(self, mean: Any, spread: Any) -> Belief:
        """The posterior with this mean, and these variances or covariances."""
        mean, size = filled_out(mean, self.shape).astype(np.float64), self.shape[-1]
        spread = np.asarray(spread, np.float64)
        if spread.ndim > mean.ndim and not self.joint:
            spread = diagonal(spread)
        if spread.ndim <= mean.ndim:
            spread = spread * np.ones((1,) * (mean.ndim - 1) + (size,))
            spread = diagonal_matrices(spread, size) if self.joint else spread
        if self.kind == "point":
            return self._from_precision(mean, np.ones(spread.shape))
        precision, log_det = self._invert(spread)
        return Belief(mean, spread, precision, -log_det)

    def moments(self) -> Moments:
        mean, spread = self.posterior[:2]
        var = diagonal(spread) if self.joint else spread
        return Moments(mean, var, spread if self.joint else None, lambda: np.exp(mean + var / 2))

    def cost(self, *parents: Moments) -> np.ndarray:
        if self.kind == "point":
            return np.zeros(self.shape[:-1])
        if self.where.ndim:
            return self.unit_costs(*parents).sum(-1)
        misfit = expected_misfit(self.moments(), *parents)
        return 0.5 * (row_sums(misfit) - self.shape[-1] + self.posterior.log_det)

    def unit_costs(self, *parents: Moments) -> np.ndarray:
        """Each unit's share of the cost, for a diagonal posterior."""
        own = self.moments()
        return 0.5 * self.where * (expected_misfit(own, *parents) - 1 - np.log(own.var))

    def slopes(self, *parents: Moments) -> Reply:
        return misfit_slopes(self.where, self.moments(), *parents)

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        """Precision = 2 dC/dcovariance, and mean -= covariance dC/dmean."""
        old, prior_precision = self.posterior, parents[1].exp
        gradient = prior_precision * (old.mean - parents[0].mean)
        gradient += 0.0 if slopes.mean is None else slopes.mean
        from_var = 0.0 if slopes.var is None else 2 * slopes.var
        own = (prior_precision + from_var) * np.ones((1,) * (old.mean.ndim - 1) + self.shape[-1:])
        if slopes.cov is None:
            precision = diagonal_matrices(own, self.shape[-1]) if self.joint else own
        elif self.joint:
            precision = plus_diagonal(2 * slopes.cov, own)
        else:
            precision = own + 2 * diagonal(slopes.cov)
        if slopes.exp is not None:
            return self._propose_with_exp(gradient, precision, slopes.exp)

        direction = None
        if slopes.curvature is not None:
            curvature = plus_diagonal(
                slopes.curvature, filled_out(prior_precision, self.shape).ravel()
            )
            factor = scipy.linalg.lu_factor(curvature, check_finite=False)
            direction = scipy.linalg.lu_solve(factor, gradient.ravel(), check_finite=False).reshape(
                self.shape
            )
        elif slopes.cov is not None and not self.joint:  # the units still explain the same data
            curvature = plus_diagonal(2 * slopes.cov, prior_precision + np.maximum(from_var, 0))
            direction = times(invert(curvature)[0], gradient)

        def step(shares: np.ndarray) -> Belief:
            new = self._part_way(precision, shares)
            move = direction
            if move is None:
                move = times(new.spread, gradient) if self.joint else gradient / new.precision
            return new._replace(mean=old.mean - shares[..., None] * move)

        return step

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return a draw from the prior, for the units that `where` leaves out too."""
        if self.kind == "point":
            raise WiringError(f"{self} is a point estimate, and has no prior to be drawn from")
        return draw_normal(random, self.shape, *parents)

    def _part_way(self, precision: np.ndarray, shares: np.ndarray) -> Belief:
        """Move the precision. Where a concave cost would make it negative, only lower it."""
        old = self.posterior
        shares = shares[(..., None, None) if self.joint else (..., None)]
        if shares.size > 1 or shares.item() < 1:
            precision = old.precision + shares * (precision - old.precision)
        if not self.joint:
            lowered = old.precision * (1 - shares / 2)
            return self._from_precision(old.mean, np.where(precision > 0, precision, lowered))
        new = self._from_precision(old.mean, precision)
        failed = np.isnan(new.log_det)
        if not failed.any():
            return new
        lowered = old.precision * (1 - shares / 2)
        return self._from_precision(old.mean, np.where(failed[..., None, None], lowered, precision))

    def _propose_with_exp(self, gradient: np.ndarray, precision: np.ndarray, by_exp: Any) -> Step:
        old = self.posterior
        mean, var = old.mean.copy(), self.var.copy()
        known = (gradient, np.maximum(precision, 1e-12), by_exp, self.ceiling)
        arrays = np.array([filled_out(each, self.shape).ravel() for each in known])
        _minimise_with_exp(mean.reshape(-1), var.reshape(-1), arrays, self.kind == "point")

        def step(shares: np.ndarray) -> Belief:
            shares = shares[..., None]
            return self.belief(
                old.mean + shares * (mean - old.mean), old.spread + shares * (var - old.spread)
            )

        return step

    def _from_precision(self, mean: np.ndarray, precision: np.ndarray) -> Belief:
        spread, log_det = self._invert(precision)
        return Belief(mean, 0 * spread if self.kind == "point" else spread, precision, log_det)

    def _invert(self, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return invert(spread) if self.joint else (1 / spread, row_sums(np.log(spread)))


def require_exp(block: Block, log_precision: Block) -> None:
    if not log_precision.has_exp or log_precision.joint:
        raise WiringError(
            f"{log_precision} cannot be the log-precision of {block}, as the mean of its "
            "exponential cannot be fitted. Make it the mean of a diagonal Gaussian, and use that."
        )


def draw_normal(
    random: np.random.RandomState, shape: Shape, mean: np.ndarray, log_precision: np.ndarray
) -> np.ndarray:
    """Return an array of this shape, drawn from N(mean, exp(-log_precision))."""
    return mean + random.standard_normal(shape) * np.exp(-log_precision / 2)


def expected_misfit(value: Moments, mean: Moments, log_precision: Moments) -> np.ndarray:
    """Minus twice the expected log-density of each unit, less ln(2 pi)."""
    misfit = _squared_error(value, mean)
    misfit *= log_precision.exp
    misfit -= log_precision.mean
    return misfit


def misfit_slopes(weight: Any, value: Moments, mean: Moments, log_precision: Moments) -> Reply:
    """The slopes of half of `expected_misfit`, for the mean and the log-precision."""

    def for_mean() -> Slopes:
        by_var, by_mean = weight * (log_precision.exp / 2), mean.mean - value.mean
        by_mean *= by_var  # in place: these can be as large as the data
        by_mean *= 2
        return Slopes(by_mean, by_var)

    def for_log_precision() -> Slopes:
        by_exp = _squared_error(value, mean)
        by_exp *= weight
        by_exp /= 2
        return Slopes(mean=weight * -0.5, exp=by_exp)

    return for_mean, for_log_precision


def _squared_error(value: Moments, mean: Moments) -> np.ndarray:
    error = value.mean - mean.mean
    error *= error
    for var in value.var, mean.var:
        if np.ndim(var) or var:
            error += var
    return error


@kernel
def _minimise_with_exp(
    means: np.ndarray, variances: np.ndarray, known: np.ndarray, point: bool
) -> None:
    """Minimise g m + p ((m - m0)^2 + v) / 2 + e exp(m + v / 2) - ln(v) / 2, for each unit."""
    for i in range(len(means)):
        gradient, precision, by_exp, ceiling = known[0, i], known[1, i], known[2, i], known[3, i]
        mean, var = means[i], 0.0 if point else min(variances[i], 1 / precision)
        for _ in range(100):
            pull = by_exp * np.exp(min(mean + var / 2, 300.0))
            step = -(gradient + precision * (mean - means[i]) + pull) / (precision + pull)
            new_mean, new_var = min(mean + max(-4.0, min(step, 4.0)), ceiling), var
            if not point:
                pull = by_exp * np.exp(min(new_mean + var / 2, 300.0))
                damping = var * max(1 - precision * var, 0.0) / 2
                new_var = (damping * var + 1 / (precision + pull)) / (1 + damping)
            settled = abs(new_mean - mean) < 1e-9 and abs(new_var - var) <= 1e-9 * var
            mean, var = new_mean, new_var
            if settled:
                break
        means[i], variances[i] = mean, var
