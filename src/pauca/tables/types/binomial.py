"""Columns that count successes out of some trials, and the columns that hold those trials."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from pauca.tables.cells import Cells, Dtype
from pauca.tables.summary import ColumnSummary
from pauca.tables.types.column import Column, Likelihood, Predictions

_TYPICAL_TRIALS = 100  # quantiles that are kept of a column of trials, for drawing new rows
_LEAST_CORRELATION = 1e-3  # between a row's trials; it keeps the prior under 1,000 trials


@dataclass(frozen=True)
class Binomial:
    """Declares, in `columns=`, a column of successes out of some number of trials.

    Counts may be fractional, and may vary more than a binomial distribution allows.

    Parameters
    ----------
    trials : number or str
        The number of trials in every row, or the name of the column that holds it.

    Examples
    --------
    >>> import pandas as pd, pauca
    >>> frame = pd.DataFrame({"n": [9, 5, 8, 6], "right": [7, 1, 4, 6], "age": [9.5, 6, 8, 11]})
    >>> model = pauca.FactorAnalysis(1, columns={"right": pauca.Binomial("n")}).fit(frame)
    >>> model.column_types_
    {'n': 'trials', 'right': 'binomial', 'age': 'continuous'}
    """

    trials: float | Hashable


@dataclass
class Successes(Column):
    """A logistic model with Gaussian noise on the logit. Models predict the share of successes."""

    trials: list[float]
    """One fixed number, or typical ones."""
    trials_column: int | None
    is_discrete: bool

    kind = "binomial"
    is_declarable = False
    may_be_empty = False
    likelihood = Likelihood.BINOMIAL
    is_standardised = False

    @classmethod
    def is_declared_by(cls, declaration: object) -> bool:
        return isinstance(declaration, Binomial)

    @classmethod
    def learn(cls, summary: ColumnSummary, declaration: Binomial) -> Column:
        cells, name, given = summary.cells, summary.name, declaration.trials
        counts = cells.numbers[:, summary.index]
        if np.isnan(counts).all():
            raise ValueError(f"Column {name!r} has no counts")
        is_discrete = not (counts % 1 > 0).any()
        if isinstance(given, Real):
            if not 0 < float(given) < np.inf:
                raise ValueError(f"The trials of column {name!r} must be above 0; got {given}")
            return cls(summary.index, name, [float(given)], None, is_discrete)

        other = cells.index_of(given)
        if other == summary.index or np.isnan(cells.numbers[:, other]).all():
            raise ValueError(f"The trials of column {name!r} must be another column of numbers")
        shares = (np.arange(_TYPICAL_TRIALS) + 0.5) / _TYPICAL_TRIALS
        typical = np.nanquantile(cells.numbers[:, other], shares, method="nearest")
        return cls(summary.index, name, typical.tolist(), other, is_discrete)

    def describe_others(self, columns: list[Column], declared: Mapping[int, object]) -> None:
        if (other := self.trials_column) is None:
            return
        if declared.get(other) not in (None, "count", "continuous"):
            raise ValueError(f"Column {columns[other].name!r} holds trials; give it no other type")
        if other not in declared:
            columns[other] = Trials(other, columns[other].name)

    def trials_in(self, cells: Cells) -> np.ndarray:
        counts, other = self.numbers(cells), self.trials_column
        trials = np.full(len(counts), self.trials[0]) if other is None else cells.numbers[:, other]
        if (is_wrong := (counts < 0) | (counts > trials)).any():
            row = is_wrong.argmax()
            raise ValueError(
                f"X[{row}, {self.name!r}] counts {counts[row]:g} out of {trials[row]:g} trials"
            )
        return trials

    def values(self, cells: Cells) -> np.ndarray:
        trials = self.trials_in(cells)
        return self.numbers(cells) / np.where(trials > 0, trials, np.nan)

    def outputs(self, cells: Cells) -> np.ndarray:
        return self.values(cells)[:, None]

    def draw_conditions(self, cells: Cells, random: np.random.RandomState) -> None:
        if self.trials_column is not None:
            cells.numbers[:, self.trials_column] = random.choice(self.trials, len(cells.numbers))

    def from_outputs(self, outputs: np.ndarray, cells: Cells) -> np.ndarray:
        return np.round(outputs[:, 0] * np.floor(self.trials_in(cells)))

    @property
    def least_value(self) -> float:
        return 0.0

    def shrinkage(self, cells: Cells) -> list[float]:
        """Fit a beta-binomial model by the method of moments.

        Returns the overall rate, the number of trials that it is worth as a prior, and the mean
        weight that is left to a row's own share.
        """
        counts, trials = self.numbers(cells), self.trials_in(cells)
        is_known = ~np.isnan(counts) & (trials > 0)
        counts, trials = counts[is_known], trials[is_known]
        if not len(counts):
            raise ValueError(f"Column {self.name!r} has no counts whose trials are known")

        rate = counts.sum() / trials.sum()
        variance = max(rate * (1 - rate), 1e-12)
        excess = ((counts - rate * trials) ** 2 / trials - variance).sum() / variance
        correlation = np.clip(excess / max((trials - 1).sum(), 1), _LEAST_CORRELATION, 1)
        prior_trials = 1 / correlation - 1
        return [float(rate), float(prior_trials), float(np.mean(trials / (trials + prior_trials)))]

    def regressor(self, cells: Cells, shrinkage: list[float]) -> np.ndarray:
        """A share of few trials is drawn towards the overall rate."""
        rate, prior_trials, mean_weight = shrinkage
        trials = self.trials_in(cells)
        pooled_trials = np.where(trials > 0, trials + prior_trials, np.nan)
        return rate + (self.numbers(cells) - rate * trials) / pooled_trials / mean_weight

    def constrain_others(self, cells: Cells, predictions: Predictions) -> None:
        """Missing trials are at least the successes, and typical ones if they are not predicted."""
        if (other := self.trials_column) in predictions:
            trials = np.nan_to_num(predictions[other], nan=np.median(self.trials))
            successes = np.ceil(cells.numbers[cells.gaps(other), self.index])
            predictions[other] = np.fmax(trials, successes).clip(0).round()

    def in_own_units(self, cells: Cells, predictions: Predictions) -> np.ndarray:
        trials = self.trials_in(cells).copy()
        if (other := self.trials_column) in predictions:
            trials[cells.gaps(other)] = predictions[other]
        return predictions[self.index].clip(0, 1) * trials[cells.gaps(self.index)]

    def needs_valid_values(self, dtype: Dtype) -> bool:
        return self.is_discrete or dtype is not None


@dataclass
class Trials(Column):
    """The trials of a binomial column. A factor model takes them as given."""

    kind = "trials"
    is_declarable = False
    likelihood = None

    def prediction(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return np.full(len(means), np.nan)

    def from_outputs(self, outputs: np.ndarray, cells: Cells) -> np.ndarray:
        return self.numbers(cells)

    @property
    def least_value(self) -> float:
        return 0.0

    def needs_valid_values(self, dtype: Dtype) -> bool:
        return True
