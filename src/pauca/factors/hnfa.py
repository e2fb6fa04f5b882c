"""`HNFA`: hierarchical nonlinear factor analysis."""

from numbers import Integral
from typing import Literal

import numpy as np

from pauca._core.checks import RandomStateLike, require_choice, require_number
from pauca.factors.base import FactorModel
from pauca.factors.network import Network
from pauca.factors.search.nonlinear import fit_nonlinear
from pauca.tables.describing import Declarations
from pauca.tables.encoded import EncodedTable

_MOST_HIDDEN = 200  # each row's second moments grow with the square of this


class HNFA(FactorModel):
    """Hierarchical nonlinear factor analysis, for data that lie near a curved surface.

    The model is `h = B s + b + noise` and `x = A exp(-h^2) + C s + a + noise`, with Gaussian
    factors `s`, hidden units `h`, and posteriors over all the weights.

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
    n_hidden_ : int
    n_components_ : int
    noise_variance_ : array of shape (outputs,)
        In the data's units, or on the scale of a discrete column's logits.
    column_types_ : dict
        The type of each column.
    cost_ : float
        The negative ELBO in nats, so the evidence is at least `exp(-cost_)`. It compares between
        models that have the same column types.
    cost_history_ : array of shape (n_iter_,)
    n_iter_ : int
        The number of sweeps once the sizes were chosen.
    converged_ : bool

    See Also
    --------
    FactorAnalysis : The linear model.
    compare : Tells whether the curves are worth having.

    References
    ----------
    Valpola, Ostman and Karhunen (2003), Nonlinear independent factor analysis by hierarchical
    models.

    Examples
    --------
    >>> import numpy as np, pauca
    >>> random = np.random.default_rng(0)
    >>> cause = random.uniform(-2, 2, 200)
    >>> X = np.c_[cause, np.cos(2 * cause)] + 0.05 * random.standard_normal((200, 2))
    >>> model = pauca.HNFA(1, n_hidden=4, random_state=0).fit(X)
    >>> float(model.impute([[0.0, np.nan]])[0, 1].round())
    1.0
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_hidden: int | None = None,
        posterior: Literal["structured", "diagonal"] = "structured",
        columns: Declarations | None = None,
        tol: float = 2e-3,
        max_iter: int = 2000,
        random_state: RandomStateLike = None,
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

    def _search(self, table: EncodedTable, random: np.random.RandomState) -> Network:
        require_choice(self.posterior, "posterior", ("structured", "diagonal"))
        if self.n_hidden is not None:
            require_number(self.n_hidden, "n_hidden", 0, _MOST_HIDDEN, Integral)
        return fit_nonlinear(
            table.merged(), self.n_components, self.n_hidden, self.posterior, random
        )

    def _set_attributes(
        self, network: Network, table: EncodedTable, random: np.random.RandomState
    ) -> None:
        self.n_hidden_ = network.n_hidden
