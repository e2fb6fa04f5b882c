"""`Imputer`: fill a table's gaps, with intervals, probabilities and multiple imputations."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from pauca._core.checks import require_choice, require_number
from pauca._core.workers import Workers
from pauca.imputation.coding import Coding
from pauca.imputation.ensemble import Member
from pauca.imputation.stacking import interval
from pauca.imputation.training import Trainer
from pauca.saving.model import Savable
from pauca.streams.applying import streamable
from pauca.streams.runners import running
from pauca.streams.source import Source, is_streamed
from pauca.tables.cells import Cells, fill_gaps, frame_like, read_cells
from pauca.tables.columns import CARRIED
from pauca.tables.describing import describe, require_varying
from pauca.tables.filling import fillings, limits, matching_cells
from pauca.tables.sampling import survey

MODELS = ("linear", "mixture", "hnfa")
MOST_LEVELS, MOST_COLUMNS = 1000, 20_000
_FITTED_CELLS, _LEAST_FITTED_ROWS, _MOST_FITTED_ROWS = 500_000, 2000, 30_000
_BLOCK_CELLS = 2**19


class Imputer(Savable, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """An average of linear, mixture and HNFA models, weighted by how well each predicts a column.

    Labels, integer dtypes and columns that are declared discrete get valid values, and other
    columns their posterior mean. Identifiers, dates and free text pass through untouched.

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
    predictability_ : dict
        For each modelled column, on cells hidden while fitting: the share of its variance that
        was explained, or for a binary or categorical one the share of labels that were right.
    model_weights_ : dict
        Each model's weight, averaged over the columns.
    """

    def __init__(
        self,
        *,
        columns: Mapping[Any, Any] | None = None,
        models: Sequence[str] = ("linear", "mixture"),
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.models = models
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None, *, scheduler: Any = None) -> Self:
        """Fit to an array or frame, with or without gaps, or to what `pauca.stream` takes."""
        models = [self.models] if isinstance(self.models, str) else self.models
        for model in models or [""]:
            require_choice(model, "Each of models", MODELS)
        with Workers(self.n_jobs) as workers:
            random = check_random_state(self.random_state)
            if scheduler is not None or is_streamed(X):
                source = Source.of(X)
                with running(scheduler, source, self.n_jobs) as runner:
                    size = _sample_size(source.shape[1])
                    X, _, counts, typical = survey(source, size, self.columns, MOST_LEVELS, runner)
                cells, chosen = read_cells(X), random.permutation(np.flatnonzero(typical))
            else:
                if len(getattr(X, "shape", ())) == 2:
                    _require_width(X.shape[1])  # before a frame's columns are read one by one
                cells = read_cells(X)
                counts, chosen = np.ones(len(cells.numbers)), _sample(cells, random)
            columns = describe(cells, self.columns, counts, MOST_LEVELS)
            require_varying(columns, len(counts))
            for place, column in enumerate(columns):
                if column.kind == "continuous" and np.nanmin(cells.numbers[:, place]) >= 0:
                    column.least = 0.0
                elif column.bend and column.least == 0:  # or large values' noise would give 0
                    column.least = float(np.nanmin(cells.numbers[:, place]))
            trainer = Trainer(cells.rows(chosen), columns, random, workers)
            ensemble, weights = trainer.fit(models)
            skill, quantiles = trainer.checks.skill(weights), trainer.checks.quantiles(weights)
        validate_data(self, X, skip_check_array=True)
        self._columns, self._ensemble, self._quantiles = columns, ensemble, quantiles
        self.column_types_ = {column.name: column.kind for column in columns}
        names = [column.name for column in ensemble.coding.columns.values()]
        self.predictability_ = dict(zip(names, skill.tolist(), strict=True))
        self.model_weights_ = dict.fromkeys(MODELS, 0.0)
        for family, own in zip(ensemble.families, ensemble.weights, strict=True):
            self.model_weights_[family.model] += float(own.mean())
        return self

    @streamable
    def transform(self, X: Any) -> Any:
        """A copy of `X` with its gaps filled. A label that was not seen in `fit` tells nothing."""
        cells = self._cells_to_fill(X)
        return fill_gaps(X, cells, fillings(cells, self._columns, self._guesses(cells)))

    @streamable
    def interval(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Two copies of `X`, with each gap's lower and upper limit. Unordered labels stay missing.

        The widths are set so that this share of the cells hidden in `fit` fell within them.
        """
        require_number(level, "level", 0, 0.9999)
        cells = matching_cells(self, X)
        predicted, coding = self._predicted(cells), self._ensemble.coding
        ends = {
            place: interval(coding, index, predicted[place], self._quantiles[index], level)
            for index, place in enumerate(coding.places)
        }
        low, high = limits(cells, self._columns, self._guesses(cells, predicted), ends)
        return fill_gaps(X, cells, low), fill_gaps(X, cells, high)

    def predict_proba(self, X: Any) -> dict[Any, Any]:
        """For each binary, ordinal and categorical column, a frame of its levels' probabilities.

        It has a row for each row of `X`, and is certain where that holds one of the levels.
        """
        cells, frames = matching_cells(self, X), {}
        graded = {at: c for at, c in self._ensemble.coding.columns.items() if c.levels}
        codes = {place: column.codes(cells, place) for place, column in graded.items()}
        unknown = np.zeros(cells.numbers.shape, bool)
        for place, each in codes.items():
            unknown[:, place] = each < 0
        predicted = self._predicted(cells.hiding(unknown))
        for place, column in graded.items():
            chances = 1.0 * (codes[place][:, None] == np.arange(len(column.levels)))
            chances[unknown[:, place]] = predicted[place]
            names = [int(n) if column.numeric and n % 1 == 0 else n for n in column.levels]
            frames[column.name] = frame_like(X, names, chances)
        return frames

    def draw(self, X: Any, n: int = 5, random_state: Any = None) -> list[Any]:
        """`n` copies of `X` with the gaps drawn at random: multiple imputations.

        Each uses weights that were fitted to a resample of the rows, so pooling by Rubin's rules
        counts their uncertainty too. `random_state` is the imputer's own by default.
        """
        require_number(n, "n", 1, kind=Integral)
        cells = self._cells_to_fill(X)
        random = check_random_state(self.random_state if random_state is None else random_state)
        members = self._ensemble.drawing_members()
        turns = np.resize(random.permutation(len(members)), n)
        drawn = (self._drawn(cells, random.randint(2**31), *members[turn]) for turn in turns)
        return [fill_gaps(X, cells, each) for each in drawn]

    def _cells_to_fill(self, X: Any) -> Cells:
        cells = matching_cells(self, X)
        carried = [(at, c) for at, c in enumerate(self._columns) if c.kind in CARRIED]
        if left := [
            f"{c.name!r} ({c.kind})"
            for at, c in carried
            if c.kind != "ignored" and cells.gaps(at).any()
        ]:
            warnings.warn(
                f"Gaps stay in the columns that are not modelled: {', '.join(left)}", stacklevel=3
            )
        return cells

    def _predicted(self, cells: Cells) -> dict[int, np.ndarray]:
        return self._for_gaps(cells, lambda rows, _: self._ensemble.predict(rows))

    def _guesses(
        self, cells: Cells, predicted: dict[int, np.ndarray] | None = None
    ) -> dict[int, np.ndarray]:
        """For the gaps of each column, their means or their levels' probabilities."""
        guesses, coding = dict(predicted or self._predicted(cells)), self._ensemble.coding
        for index, (place, column) in enumerate(coding.columns.items()):
            if not column.levels:
                guesses[place] = coding.unscaled(index, guesses[place][:, 0])
        return guesses | self._constants(cells)

    def _drawn(
        self, cells: Cells, seed: int, member: Member, coding: Coding
    ) -> dict[int, np.ndarray]:
        def step(rows: Cells, first_row: int) -> Any:
            random = np.random.RandomState([seed, first_row])
            shape = len(rows.numbers), len(coding.columns) + 1
            luck = np.stack([random.random(shape), random.standard_normal(shape)], axis=-1)
            return member.draw(coding.encode(rows), coding, luck, random).T

        drawn = self._for_gaps(cells, step)
        for index, (place, column) in enumerate(coding.columns.items()):
            if column.levels:
                drawn[place] = drawn[place][:, None] == np.arange(len(column.levels))
            else:
                values = coding.unscaled(index, drawn[place])
                drawn[place] = values.round() if column.kind == "count" else values
        return fillings(cells, self._columns, drawn | self._constants(cells))

    def _constants(self, cells: Cells) -> dict[int, np.ndarray]:
        places = (at for at, column in enumerate(self._columns) if column.kind == "constant")
        return {place: np.ones((cells.gaps(place).sum(), 1)) for place in places}

    def _for_gaps(self, cells: Cells, result: Callable[[Cells, int], Any]) -> dict[int, np.ndarray]:
        """`result` gives a part for each modelled column; keep what is about its gaps."""
        coding = self._ensemble.coding
        gaps = np.transpose([cells.gaps(place) for place in coding.places])
        wanted = np.union1d(np.flatnonzero(gaps.any(axis=1)), [0])  # one row gives the shapes

        def step(block: slice) -> list[np.ndarray]:
            parts = result(cells.rows(wanted[block]), block.start)
            return [part[own] for part, own in zip(parts, gaps[wanted[block]].T, strict=True)]

        with Workers(self.n_jobs) as workers:
            block_rows = int(np.clip(_BLOCK_CELLS // coding.plan.first_slot[-1], 16, 4096))
            by_column = zip(*workers.map(step, len(wanted), block_rows), strict=True)
            return dict(zip(coding.places, map(np.concatenate, by_column), strict=True))

    def _check_loaded(self) -> None:
        self._ensemble.check()
        empty = Cells(list(self.column_types_), np.full((1, self.n_features_in_), np.nan), {}, None)
        if not all(np.isfinite(each).all() for each in self._guesses(empty).values()):
            raise ValueError("its weights are not finite")

    def __sklearn_tags__(self) -> Any:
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


def _sample(cells: Cells, random: np.random.RandomState) -> np.ndarray:
    """Rows in random order. A large table gives some, among them known cells of every column."""
    n_rows, n_columns = cells.numbers.shape
    order = random.permutation(n_rows)
    size = _sample_size(n_columns)
    chosen = np.arange(n_rows) < size
    for place in range(n_columns if size < n_rows else 0):
        chosen[np.flatnonzero(~cells.gaps(place)[order])[: size // 20]] = True
    return order[chosen]
