"""What the three factor models share as scikit-learn transformers."""

import math
import warnings
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca.blocks.matrices import diagonal
from pauca.factors.cells import Cells, fill_gaps, make_table, read_cells
from pauca.factors.columns import Column
from pauca.factors.filling import fillings, matching_cells
from pauca.factors.inference import Fitted
from pauca.factors.layout import Layout, model_columns
from pauca.factors.network import Network
from pauca.factors.sampling import draw_columns
from pauca.factors.table import Table
from pauca.rows.checks import require_number
from pauca.rows.workers import Workers
from pauca.saving.model import Savable

_BLOCK_CELLS = 2**20


class FactorModel(Savable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A subclass gives its parameters, and `_search`."""

    n_components: int | None
    columns: Mapping[Any, Any] | None
    tol: float
    max_iter: int
    random_state: Any
    n_jobs: int | None

    def _search(self, table: Table, random: np.random.RandomState) -> Network:
        """A network of the right size, near its optimum."""
        raise NotImplementedError

    def _tolerance(self) -> float:
        return self.tol

    def _rescales(self) -> bool:
        """Whether numbers may be taken as skewed, counted or graded without being declared so."""
        return True

    def _describe(self, network: Network, table: Table, random: np.random.RandomState) -> None:
        """Set the attributes that are particular to this model."""

    def fit(self, X: Any, y: object = None, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to an array or frame. NaN is missing, and a weight of 2 counts a row twice."""
        with Workers(self.n_jobs):
            cells = read_cells(X)
            weights = row_weights(sample_weight, len(cells.numbers))
            if weights.sum() < min(2, np.count_nonzero(weights)):
                raise ValueError(
                    "sample_weight counts rows, and these add up to under 2; scale them up"
                )
            self._fit(cells, model_columns(cells, self.columns, weights, self._rescales()), weights)
        validate_data(self, X, skip_check_array=True)
        return self

    def _fit(self, cells: Cells, columns: list[Column], weights: np.ndarray) -> None:
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)
        layout = Layout.learn(cells, columns, weights)
        if self.n_components is not None:
            require_number(self.n_components, "n_components", 1, len(layout.scales), Integral)
        table, random = layout.table(cells, weights), check_random_state(self.random_state)
        network = self._search(table, random)
        model = network.model.fit(self.max_iter, self._tolerance())

        self._layout, self._fitted = layout, Fitted.of(network)
        self.column_types_ = {column.name: column.kind for column in layout.columns}
        self.n_components_, self.noise_variance_ = (
            network.n_factors,
            network.noise() * layout.scales**2,
        )
        self.cost_history_ = np.array(model.history) + weights @ layout.log_jacobian(cells, table)
        self.cost_ = float(self.cost_history_[-1])
        self.n_iter_, self.converged_ = len(model.history), model.converged
        self._describe(network, table, random)
        if not self.converged_:
            warnings.warn(
                f"The cost was still falling after max_iter={self.max_iter} sweeps.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _size(self) -> str:
        sizes = {"cluster": "n_clusters_", "factor": "n_components_", "hidden unit": "n_hidden_"}
        counts = {noun: getattr(self, name) for noun, name in sizes.items() if hasattr(self, name)}
        return ", ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items())

    def transform(self, X: Any, return_std: bool = False) -> Any:
        """Each row's posterior mean factors, and with `return_std` their standard deviations."""

        def factors(network: Network) -> np.ndarray:
            mean, cov = self._factors(network)
            return np.stack(np.broadcast_arrays(mean, np.sqrt(diagonal(cov))), axis=1)

        mean, std = self._for_rows(self._table(X), factors).swapaxes(0, 1).copy()
        return (mean, std) if return_std else mean

    def impute(self, X: Any) -> Any:
        """A copy of `X` with its gaps filled.

        Labels, integer dtypes and columns that are declared discrete get valid values, and other
        columns their posterior mean.
        """
        cells = matching_cells(self, X)
        return fill_gaps(X, cells, fillings(cells, self._layout.columns, self._guesses(cells)))

    def score_samples(self, X: Any) -> np.ndarray:
        """A lower bound on the log-probability of each row's observed cells, in its own units."""
        cells = matching_cells(self, X)
        table = self._table(cells)
        costs = self._for_rows(table, lambda network: network.model.row_costs())
        return -costs - self._layout.log_jacobian(cells, table)

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples`."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=row_weights(sample_weight, len(scores))))

    def sample(self, n: int = 1, random_state: Any = None) -> Any:
        """Draw `n` new rows, as a frame if the model was fitted to one.

        `random_state` is the model's own by default.
        """
        check_is_fitted(self)
        require_number(n, "n", 1, kind=Integral)
        random = check_random_state(self.random_state if random_state is None else random_state)
        columns = draw_columns(self._fitted, self._layout, n, random)
        return make_table(list(self.column_types_), columns, self._layout.library)

    def _factors(self, network: Network) -> tuple[np.ndarray, np.ndarray]:
        """Their posterior means and covariances."""
        moments = network.variables["factors"].moments()
        return moments.mean, moments.cov

    def _table(self, X: Any) -> Table:
        cells = X if isinstance(X, Cells) else matching_cells(self, X)
        return self._layout.table(cells, np.ones(len(cells.numbers)))

    def _guesses(self, cells: Cells) -> dict[int, np.ndarray]:
        """For the gaps of each column, their means or their levels' probabilities."""

        def moments(network: Network) -> np.ndarray:
            return np.stack([network.expected_values(), network.expected_variances()], axis=1)

        guesses = self._layout.guesses(*self._for_rows(self._table(cells), moments).swapaxes(0, 1))
        return {place: each[cells.gaps(place)] for place, each in guesses}

    def _for_rows(self, table: Table, result: Callable[[Network], np.ndarray]) -> np.ndarray:
        *clusters, _, n_features = self._fitted.means["weights 0"].shape
        per_row = math.prod(clusters) * (n_features**2 + table.values.shape[1])

        def step(rows: slice) -> np.ndarray:
            return result(self._fitted.infer(table.rows(rows)))

        with Workers(self.n_jobs) as workers:
            block_rows = int(np.clip(_BLOCK_CELLS // per_row, 1, 4096))
            return np.concatenate(list(workers.map(step, len(table.values), block_rows)))

    def _check_loaded(self) -> None:
        empty = Cells(list(self.column_types_), np.full((1, self.n_features_in_), np.nan), {}, None)
        network = self._fitted.infer(self._layout.table(empty, np.ones(1)), most_rounds=1)
        if not all(np.isfinite(part).all() for part in self._factors(network)):
            raise ValueError("its weights are not finite")

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def row_weights(given: ArrayLike | None, n_rows: int) -> np.ndarray:
    weights = np.ones(n_rows) if given is None else np.asarray(given, np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError("sample_weight must be finite, not negative, and not all zero")
    return weights
