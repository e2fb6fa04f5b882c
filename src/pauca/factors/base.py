"""What the three factor models share as scikit-learn transformers."""

import os
import warnings
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca._core.checks import require_number
from pauca._core.workers import Workers
from pauca.blocks.matrices import diagonal, filled_out
from pauca.factors.complete_rows import Posterior
from pauca.factors.inference import Fitted
from pauca.factors.layout import MOST_LEVELS, Layout, model_columns
from pauca.factors.network import Network
from pauca.factors.passes import Passes, Standing
from pauca.factors.sampling import draw_columns
from pauca.factors.table import Table
from pauca.saving.checkpoint import Checkpoint
from pauca.streams.applying import mean_score, streamable
from pauca.streams.runners import Runner, running
from pauca.streams.source import Source, is_streamed
from pauca.tables.cells import Cells, fill_gaps, make_table, read_cells
from pauca.tables.columns import Column
from pauca.tables.filling import fillings, matching_cells
from pauca.tables.sampling import survey
from pauca.transformer import Transformer

_SAMPLE_CELLS = 2**21


class FactorModel(Transformer):
    """A subclass gives its parameters, and `_search`."""

    _TAKES_GAPS, _IS_LINEAR = True, False
    _MOST_SAMPLED_ROWS = 5000  # of a source, on which sizes are chosen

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

    def fit(
        self,
        X: Any,
        y: object = None,
        *,
        sample_weight: ArrayLike | None = None,
        scheduler: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Fit to an array or frame. NaN is missing, and a weight of 2 counts a row twice.

        Without weights, `X` and `scheduler` may be anything that `pauca.stream` takes, and the fit
        keeps its state in the file `checkpoint`, from which it resumes.
        """
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)
        weighted_map = sample_weight is not None and isinstance(X, np.ndarray)
        with Workers(self.n_jobs):
            if (
                scheduler is not None
                or checkpoint is not None
                or (is_streamed(X) and not weighted_map)
            ):
                if sample_weight is not None:
                    raise ValueError(
                        "sample_weight needs X in memory, with no scheduler or checkpoint"
                    )
                kept, source = Checkpoint(checkpoint, self), Source.of(X)
                with running(scheduler, source, self.n_jobs) as runner:
                    X = self._fit_source(source, runner, kept)
            else:
                cells = read_cells(X)
                weights = row_weights(sample_weight, len(cells.numbers))
                if weights.sum() < min(2, np.count_nonzero(weights)):
                    raise ValueError(
                        "sample_weight counts rows, and these add up to under 2; scale them up"
                    )
                self._fit(
                    cells, model_columns(cells, self.columns, weights, self._rescales()), weights
                )
        validate_data(self, X, skip_check_array=True)
        return self

    def _fit(self, cells: Cells, columns: list[Column], weights: np.ndarray) -> None:
        layout = Layout.learn(cells, columns, weights)
        table, random = layout.table(cells, weights), check_random_state(self.random_state)
        network, standing = self._fitted_to(
            table, weights @ layout.log_jacobian(cells, table), random
        )
        self._keep(layout, table, network, standing, random)

    def _fit_source(self, source: Source, runner: Runner, kept: Checkpoint) -> Any:
        """Choose sizes on a sample, and then fit to all the rows. Returns the sample."""
        size = int(np.clip(_SAMPLE_CELLS // source.shape[1], 2000, self._MOST_SAMPLED_ROWS))
        rows, _, weights, _ = survey(source, size, self.columns, MOST_LEVELS, runner)
        cells = read_cells(rows)
        layout = Layout.learn(
            cells, model_columns(cells, self.columns, weights, self._rescales()), weights
        )
        table, passes = layout.table(cells, weights), Passes(source, layout, runner, self.n_jobs)
        standing = kept.resumed(table.values, len(source))
        if standing is None:
            whole: Any = None
            if len(weights) == len(source):
                whole = table, layout.log_jacobian(cells, table).sum()
            elif self._IS_LINEAR and table.is_plain():
                whole = passes.summary(size)
            start, jacobian = whole or (table._replace(weights=weights / weights.max()), 0.0)
            standing = self._fitted_to(start, jacobian, np.random.RandomState(kept.seed))[1]
            standing = standing if whole else Standing(standing.best, [], [standing.best])
        while standing.trials and len(standing.costs) < self.max_iter:
            kept.keep(standing)
            standing = passes.advanced(standing, table, self._tolerance())
        kept.keep(standing, final=True)
        self._keep(
            layout,
            table,
            standing.best.infer(table, most_rounds=1),
            standing,
            np.random.RandomState(kept.seed),
        )
        return rows

    def _fitted_to(
        self, table: Table, jacobian: float, random: np.random.RandomState
    ) -> tuple[Network, Standing]:
        if self.n_components is not None:
            require_number(self.n_components, "n_components", 1, table.values.shape[1], Integral)
        network = self._search(table, random)
        model = network.model.fit(self.max_iter, self._tolerance())
        costs = [cost + jacobian for cost in model.history]
        return network, Standing(Fitted.of(network), costs, [], model.converged)

    def _keep(
        self,
        layout: Layout,
        table: Table,
        network: Network,
        standing: Standing,
        random: np.random.RandomState,
    ) -> None:
        self._layout, self._fitted = layout, standing.best
        self.column_types_ = {column.name: column.kind for column in layout.columns}
        self.n_components_ = network.n_factors
        self.noise_variance_ = network.noise() * layout.scales**2
        self.cost_history_, self.cost_ = np.array(standing.costs), float(standing.costs[-1])
        self.n_iter_, self.converged_ = len(standing.costs), bool(standing.converged)
        self._describe(network, table, random)
        if not self.converged_:
            warnings.warn(
                f"The cost was still falling after max_iter={self.max_iter} sweeps.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _size(self) -> str:
        sizes = {"cluster": "n_clusters_", "factor": "n_components_", "hidden unit": "n_hidden_"}
        counts = {noun: getattr(self, name) for noun, name in sizes.items() if hasattr(self, name)}
        return ", ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items())

    @streamable
    def transform(self, X: Any, return_std: bool = False) -> Any:
        """Each row's posterior mean factors, and with `return_std` their standard deviations."""

        def factors(posterior: Posterior) -> np.ndarray:
            mean, cov = self._factors(posterior)
            sds = [filled_out(np.sqrt(diagonal(cov)), mean.shape)] if return_std else []
            return np.array([mean, *sds])

        results = self._for_posteriors(self._table(X), factors, axis=1)
        return tuple(results) if return_std else results[0]

    @streamable
    def impute(self, X: Any) -> Any:
        """A copy of `X` with its gaps filled.

        Labels, integer dtypes and columns that are declared discrete get valid values, and other
        columns their posterior mean.
        """
        cells = matching_cells(self, X)
        return fill_gaps(X, cells, fillings(cells, self._layout.columns, self._guesses(cells)))

    @streamable
    def score_samples(self, X: Any) -> np.ndarray:
        """A lower bound on the log-probability of each row's observed cells, in its own units."""
        cells = matching_cells(self, X)
        table = self._table(cells)
        costs = self._for_posteriors(table, lambda posterior: posterior.costs())
        return -costs - self._layout.log_jacobian(cells, table)

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples`."""
        if sample_weight is None and is_streamed(X):
            return mean_score(self, X)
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

    def _factors(self, posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
        """Their means and covariances, as users see them."""
        return posterior.mean, posterior.cov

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
        with Workers(self.n_jobs) as workers:
            return np.concatenate(list(self._fitted.by_blocks(table, result, workers)))

    def _for_posteriors(
        self, table: Table, result: Callable[[Posterior], np.ndarray], axis: int = 0
    ) -> np.ndarray:
        with Workers(self.n_jobs) as workers:
            return np.concatenate(list(self._fitted.posteriors(table, result, workers)), axis)

    def _check_loaded(self) -> None:
        empty = Cells(list(self.column_types_), np.full((1, self.n_features_in_), np.nan), {}, None)
        network = self._fitted.infer(self._layout.table(empty, np.ones(1)), most_rounds=1)
        if not all(np.isfinite(part).all() for part in self._factors(Posterior.of(network))):
            raise ValueError("its weights are not finite")

    @property
    def _n_features_out(self) -> int:
        return self.n_components_


def row_weights(given: ArrayLike | None, n_rows: int) -> np.ndarray:
    weights = np.ones(n_rows) if given is None else np.asarray(given, np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError("sample_weight must be finite, not negative, and not all zero")
    return weights
