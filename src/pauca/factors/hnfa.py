"""`HNFA`: hierarchical nonlinear factor analysis."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal

import numpy as np

from pauca._core.checks import require_choice, require_number
from pauca.factors.base import FactorModel
from pauca.factors.network import Network
from pauca.factors.search.nonlinear import fit_nonlinear
from pauca.factors.table import Table


class HNFA(FactorModel):
    """h = B s + b + noise, and x = A exp(-h^2) + C s + a + noise, with Bayesian weights.

    Parameters
    ----------
    n_components : int, optional
        The number of factors s. By default the evidence chooses it.
    n_hidden : int, optional
        The number of hidden units h, at most 200. By default up to 64 are added and pruned by
        cost; if none is left, the model is linear.
    posterior : {"structured", "diagonal"}
        "diagonal" is the published method (Valpola, Ostman and Karhunen, 2003). "structured"
        keeps each row's s and h jointly Gaussian, which fits far better.
    columns, tol, max_iter, random_state, n_jobs
        As for `FactorAnalysis`, except that the fit is random.

    Attributes
    ----------
    n_components_, n_hidden_, noise_variance_, column_types_, n_iter_, converged_
    cost_, cost_history_
        In nats, and comparable with those of the other models for the same column types.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_hidden: int | None = None,
        posterior: Literal["structured", "diagonal"] = "structured",
        columns: Mapping[Any, Any] | None = None,
        tol: float = 2e-3,
        max_iter: int = 2000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_hidden = n_hidden
        self.posterior = posterior
        self.columns = columns
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _search(self, table: Table, random: np.random.RandomState) -> Network:
        require_choice(self.posterior, "posterior", ("structured", "diagonal"))
        if self.n_hidden is not None:
            require_number(self.n_hidden, "n_hidden", 0, 200, Integral)
        return fit_nonlinear(
            table.merged(), self.n_components, self.n_hidden, self.posterior, random
        )

    def _describe(self, network: Network, table: Table, random: np.random.RandomState) -> None:
        self.n_hidden_ = network.n_hidden
