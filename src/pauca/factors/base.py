"""What the three factor models share as scikit-learn transformers.

The cost that they minimise is the negative evidence lower bound (ELBO), in nats.
"""

import os
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca._core.checks import RandomStateLike, require_number
from pauca._core.text import counted
from pauca._core.workers import Workers
from pauca.blocks.matrices import broadcast_to, diagonal
from pauca.factors.complete_rows import FactorPosterior
from pauca.factors.inference import FittedWeights
from pauca.factors.network import Network, shared_part
from pauca.factors.streaming import FitState, StreamingFit
from pauca.saving.checkpoint import Checkpoint
from pauca.saving.model import Learned
from pauca.streams.applying import mean_score, streamable
from pauca.streams.runners import Runner, Scheduler, open_runner
from pauca.streams.source import Source, is_streamed
from pauca.tables.cells import Cells, TableLike, read_cells
from pauca.tables.covariances import refuse_covariance_matrix
from pauca.tables.describing import Declarations, kinds
from pauca.tables.encoded import EncodedTable
from pauca.tables.encoding import MOST_LEVELS, Encoder, describe_for_factors
from pauca.tables.filling import fill_values, matching_cells, warn_of_unfilled_gaps
from pauca.tables.frames import fill_gaps, make_table
from pauca.tables.sampling import sample_source
from pauca.tables.types.column import Column, Predictions
from pauca.transformer import Transformer

_SAMPLE_CELLS = 2**21  # of a source, on which sizes are chosen within seconds
_LEAST_SAMPLED_ROWS = 2000  # however wide the table is, or weak factors would be missed


class FactorModel(Transformer):
    """A subclass gives its parameters, and `_search`."""

    _TAKES_GAPS = True
    _IS_LINEAR = False
    _MOST_SAMPLED_ROWS = 5000  # of a source; a nonlinear search takes minutes on more

    n_components: int | None
    columns: Declarations | None
    tol: float
    max_iter: int
    random_state: RandomStateLike
    n_jobs: int | None

    def _search(self, table: EncodedTable, random: np.random.RandomState) -> Network:
        """Return a network of the right size, near its optimum."""
        raise NotImplementedError

    def _tolerance(self) -> float:
        """Return the gain in nats a row at which sweeps stop."""
        return self.tol

    def _may_transform(self) -> bool:
        """Return whether numbers may be inferred to be skewed, counted or ordinal."""
        return True

    def _set_attributes(
        self, network: Network, table: EncodedTable, random: np.random.RandomState
    ) -> None:
        """Set the attributes that are particular to this model."""

    def _shown_factors(self, posterior: FactorPosterior) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and covariances of the factors as users see them."""
        return posterior.mean, posterior.covariance

    def fit(
        self,
        X: TableLike,
        y: object = None,
        *,
        sample_weight: ArrayLike | None = None,
        scheduler: Scheduler = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Fit the model, and choose any of its sizes that were not given.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes
            NaN is missing.
        y : ignored
        sample_weight : array of shape (rows,), optional
            A weight of 2 counts a row twice. It needs `X` in memory.
        scheduler : str, or a Dask client or cluster, optional
            Where to go through the rows.
        checkpoint : path, optional
            The file in which the fit keeps its state, and from which it resumes.

        Returns
        -------
        The fitted model.
        """
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)
        is_weighted_map = sample_weight is not None and isinstance(X, np.ndarray)
        is_source = is_streamed(X) and not is_weighted_map
        with Workers(self.n_jobs):
            if is_source or scheduler is not None or checkpoint is not None:
                if sample_weight is not None:
                    raise ValueError(
                        "sample_weight needs X in memory, with no scheduler or checkpoint"
                    )
                kept = Checkpoint(checkpoint, self)
                source = Source.of(X)
                with open_runner(scheduler, source, self.n_jobs) as runner:
                    X = self._fit_source(source, runner, kept)
            else:
                cells = read_cells(X)
                weights = row_weights(sample_weight, len(cells.numbers))
                if weights.sum() < min(2, np.count_nonzero(weights)):
                    raise ValueError(
                        "sample_weight counts rows, and these add up to under 2; scale them up"
                    )
                self._fit_cells(cells, self._described(cells, weights), weights)
        validate_data(self, X, skip_check_array=True)
        return self

    @streamable
    def transform(
        self, X: TableLike, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, ...]:
        """Return each row's factor scores, which are posterior means.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes
        return_std : bool
            Also return the posterior standard deviations.

        Returns
        -------
        An array of shape (rows, factors), or with `return_std` two of them.
        """

        def moments(posterior: FactorPosterior) -> np.ndarray:
            mean, covariance = self._shown_factors(posterior)
            sds = [broadcast_to(np.sqrt(diagonal(covariance)), mean.shape)] if return_std else []
            return np.array([mean, *sds])

        results = self._map_factors(self._encoded(X), moments, axis=1)
        return tuple(results) if return_std else results[0]

    @streamable
    def impute(self, X: TableLike) -> TableLike:
        """Fill in the gaps.

        Labels, integer dtypes and columns that are declared discrete get valid values, and other
        columns their posterior mean. A warning names any identifiers, dates or text that keep gaps.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes

        Returns
        -------
        A copy of `X`, of its own type.
        """
        cells = matching_cells(self, X)
        warn_of_unfilled_gaps(cells, self._encoder.columns)
        return fill_gaps(X, cells, fill_values(cells, self._encoder.columns, self._predict(cells)))

    @streamable
    def score_samples(self, X: TableLike) -> np.ndarray:
        """Return a lower bound on the log-probability of each row's observed cells.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes

        Returns
        -------
        An array of shape (rows,), with densities in the data's own units.
        """
        cells = matching_cells(self, X)
        table = self._encoder.encode(cells)
        costs = self._map_factors(table, lambda posterior: posterior.costs())
        return -costs - self._encoder.log_jacobian(cells, table)

    def score(
        self, X: TableLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the mean of `score_samples`.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes
        y : ignored
        sample_weight : array of shape (rows,), optional

        Returns
        -------
        A number of nats a row. Higher is better.
        """
        if sample_weight is None and is_streamed(X):
            return mean_score(self, X)
        scores = self.score_samples(X)
        return float(np.average(scores, weights=row_weights(sample_weight, len(scores))))

    def sample(self, n: int = 1, random_state: RandomStateLike = None) -> TableLike:
        """Draw new rows, at the posterior means of the weights.

        Parameters
        ----------
        n : int
            The number of rows.
        random_state : int or RandomState, optional
            The model's own by default.

        Returns
        -------
        A table of shape (n, columns), which is a frame if the model was fitted to one.
        """
        check_is_fitted(self)
        require_number(n, "n", 1, kind=Integral)
        random = check_random_state(self.random_state if random_state is None else random_state)
        cells = Cells.blank(list(self.column_types_), n)
        for column in self._encoder.columns:
            column.draw_conditions(cells, random)

        def draw(rows: slice) -> np.ndarray:
            return self._weights.network(self._encoder.encode(cells.rows(rows))).sample(random)

        block_rows = self._weights.block_rows(len(self._encoder.scales))
        outputs = np.concatenate(list(Workers(1).map(draw, n, block_rows)))
        return make_table(cells.names, self._encoder.decode(outputs, cells), self._encoder.library)

    def _described(self, cells: Cells, weights: np.ndarray) -> list[Column]:
        refuse_covariance_matrix(cells)
        return describe_for_factors(cells, self.columns, weights, self._may_transform())

    def _fit_cells(self, cells: Cells, columns: list[Column], weights: np.ndarray) -> None:
        """Fit to rows in memory whose columns have been described."""
        random = check_random_state(self.random_state)
        encoder = Encoder.learn(cells, columns, weights)
        table = encoder.encode(cells, weights)
        network, state = self._fit_table(
            table, weights @ encoder.log_jacobian(cells, table), random
        )
        self._keep(encoder, table, network, state, random)

    def _fit_source(self, source: Source, runner: Runner, kept: Checkpoint) -> TableLike:
        """Choose sizes on a sample, and then fit to all the rows. Returns the sample."""
        size = _SAMPLE_CELLS // source.shape[1]
        size = int(np.clip(size, _LEAST_SAMPLED_ROWS, self._MOST_SAMPLED_ROWS))
        rows, _, weights, _ = sample_source(source, size, self.columns, MOST_LEVELS, runner)
        cells = read_cells(rows)
        encoder = Encoder.learn(cells, self._described(cells, weights), weights)
        sample = encoder.encode(cells, weights)
        passes = StreamingFit(source, encoder, runner, self.n_jobs)

        if saved := kept.load(sample.values, len(source)):
            state = FitState.from_saved(saved)
        else:
            state = self._first_state(cells, sample, passes, size, np.random.RandomState(kept.seed))
        while state.candidates and len(state.costs) < self.max_iter:
            kept.save(state.saved())
            state = passes.after_pass(state, sample, self._tolerance())
        kept.save(state.saved(), final=True)

        network = state.best.infer(sample, most_rounds=1)
        self._keep(encoder, sample, network, state, np.random.RandomState(kept.seed))
        return rows

    def _first_state(
        self,
        cells: Cells,
        sample: EncodedTable,
        passes: StreamingFit,
        most_rows: int,
        random: np.random.RandomState,
    ) -> FitState:
        """Return the finished fit if a few rows can stand for all, and else a fit to the sample."""
        whole: tuple[EncodedTable, float] | None = None
        if len(sample.values) == len(passes.source):
            whole = sample, passes.encoder.log_jacobian(cells, sample).sum()
        elif self._IS_LINEAR and sample.is_nearly_complete():
            whole = passes.summary(most_rows)
        if whole:
            return self._fit_table(*whole, random)[1]

        # Sizes are chosen on the evidence of the sample, and not of the rows that it stands for.
        as_itself = sample._replace(weights=sample.weights / sample.weights.max())
        best = self._fit_table(as_itself, 0.0, random)[1].best
        return FitState(best, costs=[], candidates=[best])

    def _fit_table(
        self, table: EncodedTable, log_jacobian: float, random: np.random.RandomState
    ) -> tuple[Network, FitState]:
        if self.n_components is not None:
            require_number(self.n_components, "n_components", 1, table.values.shape[1], Integral)
        network = self._search(table, random)
        model = network.model.fit(self.max_iter, self._tolerance())
        costs = [cost + log_jacobian for cost in model.history]
        return network, FitState(FittedWeights.of(network), costs, [], model.converged)

    def _keep(
        self,
        encoder: Encoder,
        table: EncodedTable,
        network: Network,
        state: FitState,
        random: np.random.RandomState,
    ) -> None:
        self._encoder = encoder
        self._weights = state.best
        self.column_types_ = kinds(encoder.columns)
        self.n_components_ = network.n_factors
        self.noise_variance_ = network.noise_variances() * encoder.scales**2
        self.cost_history_ = np.array(state.costs)
        self.cost_ = float(state.costs[-1])
        self.n_iter_ = len(state.costs)
        self.converged_ = bool(state.converged)
        self._set_attributes(network, table, random)
        if not self.converged_:
            message = f"The cost was still falling after max_iter={self.max_iter} sweeps."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _size(self) -> str:
        """Return the model's sizes in words."""
        sizes = {"cluster": "n_clusters_", "factor": "n_components_", "hidden unit": "n_hidden_"}
        counts = {noun: getattr(self, name) for noun, name in sizes.items() if hasattr(self, name)}
        return ", ".join(counted(count, noun) for noun, count in counts.items())

    def _encoded(self, X: TableLike) -> EncodedTable:
        cells = matching_cells(self, X)
        return self._encoder.encode(cells)

    def _predict(self, cells: Cells) -> Predictions:
        def moments(network: Network) -> np.ndarray:
            return np.stack([network.expected_values(), network.predictive_variances()], axis=1)

        means, variances = self._map_networks(self._encoder.encode(cells), moments).swapaxes(0, 1)
        return self._encoder.predictions(means, variances, cells)

    def _map_networks(
        self, table: EncodedTable, result: Callable[[Network], np.ndarray]
    ) -> np.ndarray:
        with Workers(self.n_jobs) as workers:
            return np.concatenate(list(self._weights.map_networks(table, result, workers)))

    def _map_factors(
        self, table: EncodedTable, result: Callable[[FactorPosterior], np.ndarray], axis: int = 0
    ) -> np.ndarray:
        with Workers(self.n_jobs) as workers:
            return np.concatenate(list(self._weights.map_factors(table, result, workers)), axis)

    def _learned(self) -> Learned:
        return {"encoding": self._encoder.saved(), "weights": self._weights.saved()}

    def _restore(self, learned: Learned) -> None:
        self._encoder = Encoder.from_saved(learned["encoding"])
        self._weights = FittedWeights.from_saved(learned["weights"])

    def _check_loaded(self) -> None:
        table = self._encoder.encode(Cells.blank(list(self.column_types_), 1))
        network = self._weights.infer(table, most_rounds=1)
        if absent := shared_part(network.posteriors()).keys() - self._weights.posteriors.keys():
            raise ValueError(f"it lacks {min(absent)!r}")
        posterior = FactorPosterior.of(network)
        if not all(np.isfinite(part).all() for part in self._shown_factors(posterior)):
            raise ValueError("its weights are not finite")

    @property
    def _n_features_out(self) -> int:
        return self.n_components_


def row_weights(given: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Return a user's `sample_weight` as floats of shape (rows,), with ones by default."""
    weights = np.ones(n_rows) if given is None else np.asarray(given, np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError("sample_weight must be finite, not negative, and not all zero")
    return weights
