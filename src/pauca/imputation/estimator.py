"""`Imputer`: fill a table's gaps, with intervals, probabilities and multiple imputations."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import validate_data

from pauca._core.checks import RandomStateLike, require_choice, require_number
from pauca._core.workers import Workers
from pauca.imputation.coordinates import CoordinateMap
from pauca.imputation.ensemble import Ensemble, Member
from pauca.imputation.intervals import interval_ends
from pauca.imputation.training import Trainer
from pauca.saving.model import Learned, Savable
from pauca.streams.applying import streamable
from pauca.streams.runners import Scheduler, open_runner
from pauca.streams.source import Source, is_streamed
from pauca.tables.cells import Cells, TableLike, read_cells
from pauca.tables.describing import Declarations, describe, kinds, require_varying
from pauca.tables.filling import (
    GapValues,
    fill_limits,
    fill_values,
    matching_cells,
    warn_of_unfilled_gaps,
)
from pauca.tables.frames import fill_gaps, frame_like
from pauca.tables.sampling import sample_cells, sample_source
from pauca.tables.types.column import Column, Predictions
from pauca.tables.types.levels import Discrete

MODELS = ("linear", "mixture", "hnfa")
MOST_LEVELS = 1000  # each takes a slot in every row's prediction
MOST_COLUMNS = 20_000  # a wider table's least sample would take gigabytes

# A large table is fitted on a sample of its rows. More would add time, and hardly any accuracy.
_FITTED_CELLS = 500_000
_LEAST_FITTED_ROWS = 2000
_MOST_FITTED_ROWS = 30_000

# New rows go in blocks that stay in the cache, and are long enough to repay each call.
_BLOCK_SLOTS = 2**19
_LEAST_BLOCK_ROWS = 16
_MOST_BLOCK_ROWS = 4096

_ByColumn = dict[int, np.ndarray]


class Imputer(Savable, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill a table's gaps, with intervals, probabilities and multiple imputations.

    It averages linear, mixture and HNFA models, which are stacked by how well each predicts a
    column's held-out cells. Labels, integer dtypes and columns that are declared discrete get valid
    values, and other columns their posterior mean. Identifiers, dates and free text pass through.

    Parameters
    ----------
    columns : dict, optional
        Types that replace the inferred ones, as for `FactorAnalysis`.
    models : list of {"linear", "mixture", "hnfa"}
        The models to weigh. HNFA takes over ten times as long as the others, and pays where the
        columns are smooth functions of a few causes. Mixtures are left out of very wide tables.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        Threads; every core by default.

    Attributes
    ----------
    column_types_ : dict
        The type of each column.
    predictability_ : dict
        For each modelled column, on cells hidden while fitting: the share of its variance that
        was explained, or for a binary or categorical one the share of labels that were right.
    model_weights_ : dict
        Each model's weight, averaged over the columns.

    See Also
    --------
    pool : Combines the analyses of its draws.
    FactorAnalysis : One model of a table, whose `impute` fills gaps too.

    Examples
    --------
    >>> import numpy as np, pauca
    >>> random = np.random.default_rng(0)
    >>> x = random.standard_normal(200)
    >>> X = np.c_[x, 2 * x + 0.1 * random.standard_normal(200)]
    >>> pauca.Imputer(random_state=0).fit(X).transform([[1.0, np.nan]]).round(1)
    array([[1., 2.]])
    """

    def __init__(
        self,
        *,
        columns: Declarations | None = None,
        models: Sequence[str] = ("linear", "mixture"),
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.models = models
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: TableLike, y: object = None, *, scheduler: Scheduler = None) -> Self:
        """Fit the models, and weigh them.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes
            NaN is missing. It need not have any gaps.
        y : ignored
        scheduler : str, or a Dask client or cluster, optional
            Where to go through the rows for a sample.

        Returns
        -------
        The fitted imputer.
        """
        models = [self.models] if isinstance(self.models, str) else self.models
        for model in models or [""]:
            require_choice(model, "Each of models", MODELS)
        random = check_random_state(self.random_state)
        with Workers(self.n_jobs) as workers:
            X, cells, row_weights, fitted_rows = self._read(X, scheduler, random)

            columns = describe(cells, self.columns, row_weights, MOST_LEVELS)
            require_varying(columns, len(row_weights))
            for column in columns:
                column.bound_by_observed(cells)

            trainer = Trainer(cells.rows(fitted_rows), columns, random, workers)
            ensemble, weights = trainer.fit(models)
            skill = trainer.validation.skill(weights)
            error_quantiles = trainer.validation.error_quantiles(weights)

        validate_data(self, X, skip_check_array=True)
        self._columns = columns
        self._ensemble = ensemble
        self._error_quantiles = error_quantiles
        self.column_types_ = kinds(columns)
        names = [column.name for column in ensemble.plain_map.columns]
        self.predictability_ = dict(zip(names, skill.tolist(), strict=True))
        self.model_weights_ = dict.fromkeys(MODELS, 0.0)
        for family, own in zip(ensemble.families, ensemble.stacking_weights, strict=True):
            self.model_weights_[family.model] += float(own.mean())
        return self

    @streamable
    def transform(self, X: TableLike) -> TableLike:
        """Fill in the gaps. A label that was not seen in `fit` tells nothing.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes

        Returns
        -------
        A copy of `X`, of its own type.
        """
        cells = matching_cells(self, X)
        warn_of_unfilled_gaps(cells, self._columns)
        predictions = self._predictions(cells, self._slots(cells))
        return fill_gaps(X, cells, fill_values(cells, self._columns, predictions))

    @streamable
    def interval(self, X: TableLike, level: float = 0.9) -> tuple[TableLike, TableLike]:
        """Fill in each gap's lower and upper limit. Unordered labels stay missing.

        Parameters
        ----------
        X : array or frame of shape (rows, columns), or what `pauca.stream` takes
        level : float
            The widths are set so that this share of the cells hidden in `fit` fell within them.

        Returns
        -------
        Two copies of `X`.
        """
        require_number(level, "level", 0, 0.9999)
        cells = matching_cells(self, X)
        slots, plain_map = self._slots(cells), self._ensemble.plain_map
        ends = {}
        for number, column in enumerate(plain_map.columns):
            quantiles = self._error_quantiles[number]
            ends[column.index] = interval_ends(
                plain_map, number, slots[column.index], quantiles, level
            )
        low, high = fill_limits(cells, self._columns, self._predictions(cells, slots), ends)
        return fill_gaps(X, cells, low), fill_gaps(X, cells, high)

    def predict_proba(self, X: TableLike) -> dict[Hashable, TableLike]:
        """Return the probability of each level in the binary, ordinal and categorical columns.

        Parameters
        ----------
        X : array or frame of shape (rows, columns)

        Returns
        -------
        For each such column's name, a frame of shape (rows, levels). It is certain in the rows
        where `X` holds one of the levels.
        """
        cells = matching_cells(self, X)
        discrete = [each for each in self._ensemble.plain_map.columns if isinstance(each, Discrete)]
        codes = {column.index: column.codes(cells) for column in discrete}
        is_unknown = np.zeros(cells.numbers.shape, bool)
        for index, own in codes.items():
            is_unknown[:, index] = own < 0
        slots = self._slots(cells.hiding(is_unknown))

        frames = {}
        for column in discrete:
            probabilities = 1.0 * (codes[column.index][:, None] == np.arange(column.n_levels))
            probabilities[is_unknown[:, column.index]] = slots[column.index]
            frames[column.name] = frame_like(X, column.level_names(), probabilities)
        return frames

    def draw(
        self, X: TableLike, n: int = 5, random_state: RandomStateLike = None
    ) -> list[TableLike]:
        """Draw multiple imputations, with the gaps filled at random.

        Each uses weights that were fitted to a resample of the rows, so pooling by Rubin's rules
        counts their uncertainty too.

        Parameters
        ----------
        X : array or frame of shape (rows, columns)
        n : int
            The number of imputations.
        random_state : int or RandomState, optional
            The imputer's own by default.

        Returns
        -------
        A list of `n` copies of `X`.
        """
        require_number(n, "n", 1, kind=Integral)
        cells = matching_cells(self, X)
        warn_of_unfilled_gaps(cells, self._columns)
        random = check_random_state(self.random_state if random_state is None else random_state)
        members = self._ensemble.bootstrap_members()
        order = np.resize(random.permutation(len(members)), n)
        drawn = (self._drawn(cells, random.randint(2**31), *members[number]) for number in order)
        return [fill_gaps(X, cells, each) for each in drawn]

    def _read(
        self, X: TableLike, scheduler: Scheduler, random: np.random.RandomState
    ) -> tuple[TableLike, Cells, np.ndarray, np.ndarray]:
        """Return `X` or a sample of it, its cells and weights, and the rows to fit, shuffled."""
        if scheduler is not None or is_streamed(X):
            source = Source.of(X)
            size = _sample_size(source.shape[1])
            with open_runner(scheduler, source, self.n_jobs) as runner:
                rows, _, weights, is_typical = sample_source(
                    source, size, self.columns, MOST_LEVELS, runner
                )
            return rows, read_cells(rows), weights, random.permutation(np.flatnonzero(is_typical))

        if len(getattr(X, "shape", ())) == 2:
            _require_width(X.shape[1])  # before a frame's columns are read one by one
        cells = read_cells(X)
        n_rows, n_columns = cells.numbers.shape
        fitted_rows = sample_cells(
            cells, _sample_size(n_columns), self.columns, MOST_LEVELS, random
        )
        return X, cells, np.ones(n_rows), fitted_rows

    def _slots(self, cells: Cells) -> _ByColumn:
        """Return the ensemble's slots for the gaps of each modelled column, as (gaps, slots)."""
        return self._for_gaps(cells, lambda rows, _: self._ensemble.predict(rows))

    def _predictions(self, cells: Cells, slots: _ByColumn) -> Predictions:
        predictions, plain_map = dict(slots), self._ensemble.plain_map
        for number, column in enumerate(plain_map.columns):
            if not column.n_levels:
                predictions[column.index] = plain_map.unstandardised(
                    number, slots[column.index][:, 0]
                )
        return predictions | self._constants(cells)

    def _drawn(
        self, cells: Cells, seed: int, member: Member, coordinate_map: CoordinateMap
    ) -> GapValues:
        def draw_block(rows: Cells, first_row: int) -> np.ndarray:
            random = np.random.RandomState([seed, first_row])
            shape = len(rows.numbers), len(coordinate_map.columns) + 1
            variates = np.stack([random.random(shape), random.standard_normal(shape)], axis=-1)
            return member.draw(coordinate_map.encode(rows), coordinate_map, variates, random).T

        # A draw is a prediction that is certain.
        drawn = self._for_gaps(cells, draw_block)
        for number, column in enumerate(coordinate_map.columns):
            own = drawn[column.index]
            if column.n_levels:
                drawn[column.index] = own[:, None] == np.arange(column.n_levels)
            else:
                drawn[column.index] = column.as_drawn(coordinate_map.unstandardised(number, own))
        return fill_values(cells, self._columns, drawn | self._constants(cells))

    def _constants(self, cells: Cells) -> Predictions:
        constants = (each for each in self._columns if each.n_levels == 1)
        return {each.index: np.ones((cells.gaps(each.index).sum(), 1)) for each in constants}

    def _for_gaps(
        self, cells: Cells, result: Callable[[Cells, int], Iterable[np.ndarray]]
    ) -> _ByColumn:
        """Apply `result` to blocks of the rows with gaps, and keep each column's part for its gaps.

        It takes the rows and the position of the first, and gives a part for each modelled column.
        """
        plain_map = self._ensemble.plain_map
        indices = [column.index for column in plain_map.columns]
        gaps = np.transpose([cells.gaps(index) for index in indices])
        wanted = np.union1d(np.flatnonzero(gaps.any(axis=1)), [0])  # one row gives the shapes

        def step(block: slice) -> list[np.ndarray]:
            parts = result(cells.rows(wanted[block]), block.start)
            return [part[own] for part, own in zip(parts, gaps[wanted[block]].T, strict=True)]

        block_rows = int(
            np.clip(_BLOCK_SLOTS // plain_map.n_slots, _LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS)
        )
        with Workers(self.n_jobs) as workers:
            by_column = zip(*workers.map(step, len(wanted), block_rows), strict=True)
            return dict(zip(indices, map(np.concatenate, by_column), strict=True))

    def _learned(self) -> Learned:
        columns = [column.saved() for column in self._columns]
        return {
            "columns": columns,
            "error_quantiles": self._error_quantiles,
        } | self._ensemble.saved()

    def _restore(self, learned: Learned) -> None:
        self._columns = Column.from_saved(learned["columns"])
        self._ensemble = Ensemble.from_saved(learned, self._columns)
        self._error_quantiles = learned["error_quantiles"]

    def _check_loaded(self) -> None:
        blank = Cells.blank(list(self.column_types_), 1)
        predictions = self._predictions(blank, self._slots(blank))
        if not all(np.isfinite(each).all() for each in predictions.values()):
            raise ValueError("its weights are not finite")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _require_width(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise ValueError(f"X has {n_columns:,} columns, but the limit is {MOST_COLUMNS:,}")


def _sample_size(n_columns: int) -> int:
    _require_width(n_columns)
    return int(np.clip(_FITTED_CELLS // n_columns, _LEAST_FITTED_ROWS, _MOST_FITTED_ROWS))
