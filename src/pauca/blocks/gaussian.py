"""Gaussian variables, and the one rule that updates them.

For C the cost without the posterior's entropy, the new precision is 2 dC/dcovariance, and the mean
takes a Newton step (Opper and Archambeau, 2009). With conjugate children that is the exact optimum.
A log-precision's children also depend on E[exp], so its optimum is found by iteration (Raiko,
Valpola, Harva and Karhunen, 2007).
"""

from typing import Literal, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from pauca._core.checks import require_choice
from pauca._kernels.jit import kernel
from pauca.blocks.block import BlockLike, ParentSlopes, WiringError, as_block
from pauca.blocks.estimate import START_VARIANCE
from pauca.blocks.matrices import (
    Shape,
    Values,
    broadcast_to,
    diagonal,
    diagonal_matrices,
    invert,
    matvec,
    plus_diagonal,
    row_sums,
)
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.normal_density import (
    draw_normal,
    expected_deviance,
    normal_slopes,
    require_log_precision,
)
from pauca.blocks.term import Step, Variable, variable_shape

# A precision of 1e-100 keeps a point estimate finite where the data say nothing.
_FLAT_LOG_PRECISION = -230.0

# These govern the iteration for a log-precision.
_MIN_PRECISION = 1e-12  # keeps the quadratic part of its cost convex
_MAX_EXPONENT = 300.0  # keeps exp, and its product with a slope, finite in float64
_MAX_NEWTON_STEP = 4.0  # from below, Newton's method overshoots an exponential without limit
_TOLERANCE = 1e-9  # of the mean, and relative for the variance: far below a fit's own
_MAX_ITERATIONS = 100  # only a safeguard, as the iteration converges in far fewer


class GaussianPosterior(NamedTuple):
    """This is a Gaussian's posterior, with matrices for `variance` and `precision` if it is joint.

    In those two, one row may stand for all. `log_det`, of the precision, lacks the last axis.
    """

    mean: np.ndarray
    variance: np.ndarray
    precision: np.ndarray
    log_det: np.ndarray


class Gaussian(Variable):
    """An unknown with the prior N(mean, exp(-log_precision)), and a Gaussian posterior.

    A matrix of weights whose `log_precision` is another `Gaussian`, with a unit for each input, has
    an automatic relevance determination (ARD) prior, which switches off inputs that are not needed.

    Parameters
    ----------
    size : int or (int, int)
        The number of units, or the shape (outputs, inputs) of a matrix of weights.
    mean, log_precision : blocks, numbers or arrays
        The parameters of the prior, which broadcast to the variable's shape.
    rows, clusters : int, optional
        Give each row of data, or each cluster of a mixture, a copy of its own. With both, the
        shape is (clusters, rows, size).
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

    Attributes
    ----------
    mean, var : arrays of the variable's shape
        The posterior means and variances.

    Examples
    --------
    >>> from pauca.blocks import Gaussian, Model, Normal
    >>> centre = Gaussian(1)
    >>> model = Model(Normal([[3.0], [4.0], [5.0]], centre, 0)).fit()
    >>> centre.mean.round(2), centre.var.round(2)
    (array([3.]), array([0.25]))

    Three values of precision 1 pull their mean three quarters of the way from its prior.
    """

    has_exp = True
    exact = True
    uses_momentum = True

    def __init__(
        self,
        size: int | Shape,
        mean: BlockLike = 0.0,
        log_precision: BlockLike = 0.0,
        *,
        rows: int | None = None,
        clusters: int | None = None,
        posterior: Literal["diagonal", "joint", "point"] = "diagonal",
        start: Values | None = None,
        start_spread: ArrayLike = START_VARIANCE,
        ceiling: Values = np.inf,
        where: ArrayLike = 1.0,
    ) -> None:
        require_choice(posterior, "posterior", ("diagonal", "joint", "point"))
        self.kind = posterior
        self.ceiling = ceiling
        self.where = np.asarray(where, np.float64)

        prior = (0.0, _FLAT_LOG_PRECISION) if posterior == "point" else (mean, log_precision)
        shape = variable_shape(size, rows, clusters)
        super().__init__(shape, list(map(as_block, prior)), per_row=rows is not None)
        self.check()

        self._needs_start = start is None and len(self.shape) > 1 and rows is None
        self.posterior = self.posterior_from(0.0 if start is None else start, start_spread)

    @property
    def joint(self) -> bool:
        return self.kind == "joint"

    def check(self) -> None:
        super().check()
        require_log_precision(self, self.parents[1])

    def initialise(self, random: np.random.RandomState) -> None:
        if self._needs_start:
            mean = random.standard_normal(self.shape) / np.sqrt(self.shape[-1])
            self.posterior = self.posterior._replace(mean=mean)
            self._needs_start = False

    def posterior_from(self, mean: Values, variance: ArrayLike) -> GaussianPosterior:
        """Return the posterior with this mean, and these variances or covariance matrices."""
        mean = broadcast_to(mean, self.shape).astype(np.float64)
        variance = np.asarray(variance, np.float64)
        if variance.ndim > mean.ndim and not self.joint:
            variance = diagonal(variance)
        if variance.ndim <= mean.ndim:
            variance = self._for_each_unit(variance)
            if self.joint:
                variance = diagonal_matrices(variance, self.shape[-1])

        if self.kind == "point":
            return self._from_precision(mean, np.ones(variance.shape))
        precision, log_det = self._invert(variance)
        return GaussianPosterior(mean, variance, precision, -log_det)

    def moments(self) -> Moments:
        mean, variance = self.posterior[:2]
        var = diagonal(variance) if self.joint else variance
        cov = variance if self.joint else None
        return Moments(mean, var, cov, exp=lambda: np.exp(mean + var / 2))

    def cost(self, *parents: Moments) -> np.ndarray:
        """Return the expected KL divergence from the prior, summed over the last axis."""
        if self.kind == "point":
            return np.zeros(self.shape[:-1])
        if self.where.ndim:
            return self.unit_costs(*parents).sum(-1)
        deviance = expected_deviance(self.moments(), *parents)
        return 0.5 * (row_sums(deviance) - self.shape[-1] + self.posterior.log_det)

    def unit_costs(self, *parents: Moments) -> np.ndarray:
        """Return each unit's part of the cost, for a diagonal posterior."""
        own = self.moments()
        return 0.5 * self.where * (expected_deviance(own, *parents) - 1 - np.log(own.var))

    def slopes(self, *parents: Moments) -> ParentSlopes:
        return normal_slopes(self.where, self.moments(), *parents)

    def propose(self, slopes: Slopes, *parents: Moments) -> Step:
        """Return the step to precision = 2 dC/dcovariance, and mean -= covariance dC/dmean."""
        old = self.posterior
        prior_precision = parents[1].exp
        gradient = prior_precision * (old.mean - parents[0].mean)
        gradient += 0.0 if slopes.mean is None else slopes.mean

        precision = self._best_precision(slopes, prior_precision)
        if slopes.exp is not None:
            return self._propose_with_exp(gradient, precision, slopes.exp)
        newton_step = self._coupled_newton_step(slopes, prior_precision, gradient)

        def step(sizes: np.ndarray) -> GaussianPosterior:
            new = self._step_precision(precision, sizes)
            if newton_step is not None:
                full_step = newton_step
            elif self.joint:
                full_step = matvec(new.variance, gradient)
            else:
                full_step = gradient / new.precision
            return new._replace(mean=old.mean - sizes[..., None] * full_step)

        return step

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return a draw from the prior, for the units that `where` leaves out too."""
        if self.kind == "point":
            raise WiringError(f"{self} is a point estimate, and has no prior to be drawn from")
        return draw_normal(random, self.shape, *parents)

    def _best_precision(self, slopes: Slopes, prior_precision: np.ndarray) -> np.ndarray:
        """Return the prior's precision plus the children's, as matrices if this is joint."""
        from_var = 0.0 if slopes.var is None else 2 * slopes.var
        unit_precisions = self._for_each_unit(prior_precision + from_var)
        if slopes.cov is None and self.joint:
            return diagonal_matrices(unit_precisions, self.shape[-1])
        if slopes.cov is None:
            return unit_precisions
        if self.joint:
            return plus_diagonal(2 * slopes.cov, unit_precisions)
        return unit_precisions + 2 * diagonal(slopes.cov)

    def _coupled_newton_step(
        self, slopes: Slopes, prior_precision: np.ndarray, gradient: np.ndarray
    ) -> np.ndarray | None:
        """Return the Hessian's inverse times the gradient, or None if the precision is the Hessian.

        The two differ where the cost couples units that the posterior takes as independent.
        """
        if slopes.curvature is not None:
            from_prior = broadcast_to(prior_precision, self.shape).ravel()
            hessian = plus_diagonal(slopes.curvature, from_prior)
            factors = scipy.linalg.lu_factor(hessian, check_finite=False)
            solution = scipy.linalg.lu_solve(factors, gradient.ravel(), check_finite=False)
            return solution.reshape(self.shape)
        if slopes.cov is not None and not self.joint:  # the units still explain the same data
            from_var = 0.0 if slopes.var is None else np.maximum(2 * slopes.var, 0)
            hessian = plus_diagonal(2 * slopes.cov, prior_precision + from_var)
            return matvec(invert(hessian)[0], gradient)
        return None

    def _step_precision(self, precision: np.ndarray, sizes: np.ndarray) -> GaussianPosterior:
        """Return the posterior with its precision moved towards this one, and the same mean.

        Where a concave cost would make the precision negative, it is lowered by up to half instead.
        """
        old = self.posterior
        sizes = sizes[..., None, None] if self.joint else sizes[..., None]
        if sizes.size > 1 or sizes.item() < 1:
            precision = old.precision + sizes * (precision - old.precision)

        if self.joint:
            new = self._from_precision(old.mean, precision)
            is_indefinite = np.isnan(new.log_det)
            if not is_indefinite.any():
                return new
            is_valid = ~is_indefinite[..., None, None]
        else:
            is_valid = precision > 0
        lowered = old.precision * (1 - sizes / 2)
        return self._from_precision(old.mean, np.where(is_valid, precision, lowered))

    def _propose_with_exp(
        self, gradient: np.ndarray, precision: np.ndarray, by_exp: Values
    ) -> Step:
        """Return the step for a log-precision, whose cost depends on its exponential too."""
        old = self.posterior
        mean = old.mean.copy()
        var = self.var.copy()
        given = (gradient, np.maximum(precision, _MIN_PRECISION), by_exp, self.ceiling)
        coefficients = np.array([broadcast_to(each, self.shape).ravel() for each in given])
        _minimise_with_exp(mean.reshape(-1), var.reshape(-1), coefficients, self.kind == "point")

        def step(sizes: np.ndarray) -> GaussianPosterior:
            sizes = sizes[..., None]
            return self.posterior_from(
                old.mean + sizes * (mean - old.mean), old.variance + sizes * (var - old.variance)
            )

        return step

    def _for_each_unit(self, values: np.ndarray) -> np.ndarray:
        """Return the values with all of the variable's axes, and filled out along the last."""
        return values * np.ones((1,) * (len(self.shape) - 1) + self.shape[-1:])

    def _from_precision(self, mean: np.ndarray, precision: np.ndarray) -> GaussianPosterior:
        """Return the posterior with this mean and precision. A point estimate has no variance."""
        variance, log_det = self._invert(precision)
        if self.kind == "point":
            variance = 0 * variance
        return GaussianPosterior(mean, variance, precision, log_det)

    def _invert(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the inverses and log-determinants of matrices, or of their diagonals alone."""
        return invert(values) if self.joint else (1 / values, row_sums(np.log(values)))


@kernel
def _minimise_with_exp(
    means: np.ndarray, variances: np.ndarray, coefficients: np.ndarray, is_point: bool
) -> None:
    """Minimise g m + p ((m - m0)^2 + v) / 2 + e exp(m + v / 2) - ln(v) / 2 in place, for each unit.

    `coefficients` has the shape (4, units), and holds g, p, e and the ceiling on m. Newton steps
    for the mean m alternate with damped fixed-point steps for the variance v.
    """
    for i in range(len(means)):
        gradient = coefficients[0, i]
        precision = coefficients[1, i]
        by_exp = coefficients[2, i]
        ceiling = coefficients[3, i]
        mean = means[i]
        var = 0.0 if is_point else min(variances[i], 1 / precision)
        for _ in range(_MAX_ITERATIONS):
            exp_term = by_exp * np.exp(min(mean + var / 2, _MAX_EXPONENT))
            step = -(gradient + precision * (mean - means[i]) + exp_term) / (precision + exp_term)
            new_mean = min(mean + max(-_MAX_NEWTON_STEP, min(step, _MAX_NEWTON_STEP)), ceiling)

            new_var = var
            if not is_point:
                exp_term = by_exp * np.exp(min(new_mean + var / 2, _MAX_EXPONENT))
                damping = var * max(1 - precision * var, 0.0) / 2
                new_var = (damping * var + 1 / (precision + exp_term)) / (1 + damping)

            converged = abs(new_mean - mean) < _TOLERANCE and abs(new_var - var) <= _TOLERANCE * var
            mean = new_mean
            var = new_var
            if converged:
                break
        means[i] = mean
        variances[i] = var
