"""All that a report on a table's factors says: the model, its rivals, and its odd rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from pauca._core.workers import Workers
from pauca.factors.analysis import FactorAnalysis
from pauca.factors.comparison import compare
from pauca.factors.hnfa import HNFA
from pauca.factors.mixture import FactorMixture
from pauca.reports.unusual_rows import unusual_rows
from pauca.streams.runners import Scheduler, open_runner
from pauca.streams.source import Source
from pauca.tables.cells import read_cells
from pauca.tables.describing import Declarations
from pauca.tables.encoding import MOST_LEVELS, describe_for_factors
from pauca.tables.sampling import sample_source
from pauca.tables.types.carried import Date, Identifier, Text

LEVEL = 0.9  # of the loadings' intervals
SALIENT = 0.4  # the customary least size of a loading that marks a factor
_LEAST_MARKERS = 3  # the customary least number of salient loadings for a factor that matters

# Limits that keep a report to about a minute.
MOST_ROWS = 20_000  # further rows get scores, but are not fitted to
MOST_COLUMNS = 2000
_COMPARED_ROWS = 1000
MOST_COMPARED_COLUMNS = 120
_RESAMPLES = 30  # enough for a standard deviation to within about an eighth
_RESAMPLED_ROWS = 4000
_SIZES_BELOW = 6  # that the chart shows, beside the best and two above it
_CHART_NATS = 0.05  # gained in a sweep, at which a fit is good enough to draw


@dataclass
class Study:
    """A linear factor model of a table, with what a reader needs to judge it."""

    frame: pd.DataFrame
    """All the rows, or a sample of a source."""
    row_numbers: np.ndarray
    n_rows: int
    model: FactorAnalysis
    n_fitted: int
    costs: dict[int, float]
    """By the number of factors."""
    outputs: list[str]
    """The modelled columns, with an entry for each level of a categorical one."""
    loadings: np.ndarray
    """Of shape (3, outputs, factors): the estimates, their lower limits and their upper limits."""
    uniquenesses: np.ndarray
    scores: np.ndarray
    score_sds: np.ndarray
    unusual: pd.DataFrame
    comparison: pd.DataFrame | None
    n_compared: int

    @property
    def factors(self) -> list[str]:
        return _factor_names(self.model)

    @property
    def shares(self) -> np.ndarray:
        """Each factor's share of the variance. Correlated ones split what they have in common."""
        pattern = self.loadings[0]
        return (pattern * (pattern @ self.model.factor_correlation_)).mean(axis=0)

    def markers(self) -> list[list[str]]:
        """Return for each factor the columns that load clearly on it, with the strongest first."""
        return [
            [
                self.outputs[output] + (" (-)" if loadings[output] < 0 else "")
                for output in np.argsort(-abs(loadings))
                if abs(loadings[output]) >= SALIENT
            ]
            for loadings in self.loadings[0].T
        ]

    def minor(self) -> list[bool]:
        """Return for each factor whether it has too few markers to be more than a detail."""
        return [len(markers) < _LEAST_MARKERS for markers in self.markers()]

    def by_type(self) -> dict[str, list[str]]:
        """Return the names of the columns of each type."""
        names: dict[str, list[str]] = {}
        for name, kind in self.model.column_types_.items():
            names.setdefault(kind, []).append(str(name))
        return names

    def identifiers(self) -> list[str]:
        """Return the names of the columns that tell which row is which."""
        return _identifiers(self.model)

    def score_table(self) -> pd.DataFrame:
        """Return each row's number and identifiers, and its scores with their sds."""
        table = _score_table(self.model, self.frame, self.scores, self.score_sds)
        table.insert(0, "row", 1 + self.row_numbers)
        return table

    def loading_table(self) -> pd.DataFrame:
        """Return each output's loadings with their limits, and its uniqueness."""
        names = [factor + end for end in ("", " low", " high") for factor in self.factors]
        table = pd.DataFrame(np.hstack(list(self.loadings)), columns=names)
        table.insert(0, "column", self.outputs)
        return table.assign(uniqueness=self.uniquenesses).round(4)


def study(
    table: pd.DataFrame | Source,
    columns: Declarations,
    n_factors: int | None,
    rotation: Any,
    nonlinear: bool,
    seed: int,
    n_jobs: int | None,
    advance: Callable[[float], None] = lambda share: None,
    scheduler: Scheduler = None,
) -> Study:
    """Fit and examine a table's factors. `advance` is told about what share of the work is done."""
    sample, row_numbers, columns = _sample(table, columns, scheduler)
    frame = sample
    if not isinstance(table, Source):
        frame, row_numbers = table, np.arange(len(table))

    unfitted = FactorAnalysis(rotation=rotation, columns=columns, random_state=seed, n_jobs=n_jobs)
    model = clone(unfitted).fit(sample)
    outputs = _modelled_outputs(model)
    if len(outputs) < 2:
        raise ValueError("only one of its columns can be modelled, and factors need several")
    if (n_factors or 0) > len(outputs):
        raise ValueError(
            f"--factors is {n_factors}, but it has only {len(outputs)} columns to model"
        )
    advance(0.1)

    costs = _costs(model, _sizes(model.n_components_, n_factors, len(outputs)), sample)
    size = n_factors or min(costs, key=costs.__getitem__)
    if size != model.n_components_:
        model = unfitted.set_params(n_components=size).fit(sample)
        costs[size] = model.cost_
    advance(0.25)

    limits = _loading_limits(model, sample)
    scores, score_sds = model.transform(frame, return_std=True)
    unusual = unusual_rows(model, frame)
    advance(0.6)

    is_long = len(sample) > _COMPARED_ROWS
    compared = sample.sample(_COMPARED_ROWS, random_state=seed) if is_long else sample
    comparison = None
    if nonlinear and len(outputs) <= MOST_COMPARED_COLUMNS:
        rivals = [FactorAnalysis(), FactorMixture(), HNFA()]
        comparison = compare(compared, rivals, columns=columns, random_state=seed, n_jobs=n_jobs)
    return Study(
        frame=frame,
        row_numbers=row_numbers,
        n_rows=len(table),
        model=model.set_params(n_jobs=None),
        n_fitted=len(sample),
        costs=costs,
        outputs=list(outputs.values()),
        loadings=np.array([model.loadings_, *limits])[:, list(outputs)],
        uniquenesses=model.uniquenesses_[list(outputs)],
        scores=scores,
        score_sds=score_sds,
        unusual=unusual,
        comparison=comparison,
        n_compared=len(compared),
    )


def scores_of(model: FactorAnalysis, frame: pd.DataFrame) -> pd.DataFrame:
    """Return `Study.score_table` for any rows, without their numbers."""
    return _score_table(model, frame, *model.transform(frame, return_std=True))


def _score_table(model: FactorAnalysis, frame: pd.DataFrame, *values: np.ndarray) -> pd.DataFrame:
    names = [factor + end for end in ("", " sd") for factor in _factor_names(model)]
    scores = pd.DataFrame(np.hstack(values).round(4), columns=names)
    given = frame[_identifiers(model)]
    given = given.reset_index(drop=not any(given.index.names), allow_duplicates=True)
    given = given.rename(columns={name: f"{name} (given)" for name in ("row", *names)})
    return pd.concat([given, scores], axis=1)


def _factor_names(model: FactorAnalysis) -> list[str]:
    return [f"F{number}" for number in range(1, 1 + model.n_components_)]


def _identifiers(model: FactorAnalysis) -> list[str]:
    columns = model._encoder.columns
    return [str(each.name) for each in columns if isinstance(each, Identifier | Date | Text)]


def _modelled_outputs(model: FactorAnalysis) -> dict[int, str]:
    """Return the name of each output that has loadings, by its number."""
    names: dict[int, str] = {}
    for column, span in zip(model._encoder.columns, model._encoder.spans, strict=True):
        if column.likelihood:
            names |= dict(enumerate(column.output_names(), span.start))
    return names


def _sample(
    table: pd.DataFrame | Source, columns: Declarations, scheduler: Scheduler
) -> tuple[pd.DataFrame, np.ndarray, Declarations]:
    """Return rows that show every level, their numbers, and types that only all rows show."""
    if isinstance(table, pd.DataFrame) and len(table) <= MOST_ROWS:
        return table, np.arange(len(table)), columns
    source = Source.of(table)
    with open_runner(scheduler, source, None) as runner:
        rows, numbers, weights, is_typical = sample_source(
            source, MOST_ROWS, columns, MOST_LEVELS, runner
        )
    described = describe_for_factors(read_cells(rows), columns, weights)
    carried = {column.name: column.kind for column in described if column.is_carried}
    return rows[is_typical], numbers[is_typical], {**columns, **carried}


def _costs(best: FactorAnalysis, sizes: list[int], rows: pd.DataFrame) -> dict[int, float]:
    """Return the cost of each number of factors, for a chart."""

    def cost(which: slice) -> float:
        if (size := sizes[which.start]) == best.n_components_:
            return best.cost_
        rough = clone(best).set_params(
            n_components=size, rotation=None, tol=_CHART_NATS / len(rows)
        )
        return rough.fit(rows).cost_

    with Workers(best.n_jobs) as workers:
        return dict(zip(sizes, workers.map(cost, len(sizes), 1), strict=True))


def _loading_limits(model: FactorAnalysis, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Of a long table, fewer rows are resampled, each as the many that it stands for."""
    with open_runner(None, None, model.n_jobs) as runner:
        sample = sample_source(
            Source.of(frame), _RESAMPLED_ROWS, model.columns, MOST_LEVELS, runner
        )
    return model.loadings_interval(
        sample.rows, LEVEL, n_resamples=_RESAMPLES, sample_weight=sample.weights
    )


def _sizes(best: int, asked: int | None, n_outputs: int) -> list[int]:
    below = np.linspace(1, max(best - 1, 1), _SIZES_BELOW).round().astype(int).tolist()
    sizes = {*below, best + 1, best + 2}
    return sorted({size for size in sizes if size < n_outputs} | {best, asked or best})
