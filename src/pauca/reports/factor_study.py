"""All that a report on a table's factors says: the model, its rivals, and its odd rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from pauca._core.workers import Workers
from pauca.factors.analysis import FactorAnalysis
from pauca.factors.comparison import compare
from pauca.factors.hnfa import HNFA
from pauca.factors.layout import MOST_LEVELS, model_columns
from pauca.factors.mixture import FactorMixture
from pauca.reports.unusual_rows import unusual_rows
from pauca.streams.runners import running
from pauca.streams.source import Source
from pauca.tables.cells import read_cells
from pauca.tables.columns import CARRIED
from pauca.tables.sampling import survey

LEVEL, SALIENT = 0.9, 0.4
MOST_ROWS, MOST_COLUMNS = 20_000, 2000  # rows beyond these get scores, but are not fitted to
_COMPARED_ROWS, MOST_COMPARED_COLUMNS = 1000, 120
_RESAMPLES, _RESAMPLED_ROWS, _SIZES_SHOWN = 30, 4000, 9
_UNMODELLED = (*CARRIED, "constant", "trials")


@dataclass
class Study:
    frame: pd.DataFrame  # all the rows, or a sample of a source
    row_numbers: np.ndarray
    n_rows: int
    model: FactorAnalysis
    n_fitted: int
    costs: dict[int, float]  # by the number of factors
    outputs: list[str]  # the modelled columns, with one entry for each level of a categorical one
    loadings: np.ndarray  # the estimates, their lower limits and their upper limits
    uniquenesses: np.ndarray
    scores: np.ndarray
    score_sds: np.ndarray
    unusual: pd.DataFrame
    comparison: pd.DataFrame | None
    n_compared: int

    @property
    def factors(self) -> list[str]:
        return [f"F{number}" for number in range(1, 1 + self.model.n_components_)]

    @property
    def shares(self) -> np.ndarray:
        """Each factor's share of the variance. Correlated ones split what they have in common."""
        pattern = self.loadings[0]
        return (pattern * (pattern @ self.model.factor_correlation_)).mean(axis=0)

    def markers(self) -> list[list[str]]:
        """For each factor, the columns that load clearly on it, with the strongest first."""
        return [
            [
                self.outputs[at] + " (-)" * int(own[at] < 0)
                for at in np.argsort(-abs(own))
                if abs(own[at]) >= SALIENT
            ]
            for own in self.loadings[0].T
        ]

    def minor(self) -> list[bool]:
        """A factor needs three clear columns to be more than a detail."""
        return [len(markers) < 3 for markers in self.markers()]

    def by_type(self) -> dict[str, list[str]]:
        """The names of the columns of each type."""
        names: dict[str, list[str]] = {}
        for name, kind in self.model.column_types_.items():
            names.setdefault(kind, []).append(name)
        return names

    def identifiers(self) -> list[str]:
        return _identifiers(self.model)

    def score_table(self) -> pd.DataFrame:
        table = _score_table(self.model, self.frame, self.scores, self.score_sds)
        table.insert(0, "row", 1 + self.row_numbers)
        return table

    def loading_table(self) -> pd.DataFrame:
        names = [factor + end for end in ("", " low", " high") for factor in self.factors]
        table = pd.DataFrame(np.hstack(list(self.loadings)), columns=names)
        table.insert(0, "column", self.outputs)
        return table.assign(uniqueness=self.uniquenesses).round(4)


def study(
    table: pd.DataFrame | Source,
    columns: Mapping[Any, Any],
    n_factors: int | None,
    rotation: Any,
    nonlinear: bool,
    seed: int,
    n_jobs: int | None,
    advance: Callable[[float], None] = lambda share: None,
    scheduler: Any = None,
) -> Study:
    sample, numbers, columns = _sample(table, columns, scheduler)
    frame, numbers = (
        (sample, numbers) if isinstance(table, Source) else (table, np.arange(len(table)))
    )

    unfitted = FactorAnalysis(rotation=rotation, columns=columns, random_state=seed, n_jobs=n_jobs)
    best = clone(unfitted).fit(sample)
    outputs = _outputs(best)
    if len(outputs) < 2:
        raise ValueError("only one of its columns can be modelled, and factors need several")
    if (n_factors or 0) > len(outputs):
        raise ValueError(
            f"--factors is {n_factors}, but it has only {len(outputs)} columns to model"
        )
    advance(0.1)
    costs = _costs(best, _sizes(best.n_components_, n_factors, len(outputs)), sample)
    size, model = n_factors or min(costs, key=costs.__getitem__), best
    if size != best.n_components_:
        model = unfitted.set_params(n_components=size).fit(sample)
        costs[size] = model.cost_
    advance(0.25)
    limits = _limits(model, sample)
    scores, score_sds = model.transform(frame, return_std=True)
    unusual = unusual_rows(model, frame)
    advance(0.6)
    compared, comparison = sample, None
    if len(sample) > _COMPARED_ROWS:
        compared = sample.sample(_COMPARED_ROWS, random_state=seed)
    if nonlinear and len(outputs) <= MOST_COMPARED_COLUMNS:
        rivals = [FactorAnalysis(), FactorMixture(), HNFA()]
        comparison = compare(compared, rivals, columns=columns, random_state=seed, n_jobs=n_jobs)
    rows = list(outputs)
    return Study(
        frame,
        numbers,
        len(table),
        model.set_params(n_jobs=None),
        len(sample),
        costs,
        list(outputs.values()),
        np.array([model.loadings_, *limits])[:, rows],
        model.uniquenesses_[rows],
        scores,
        score_sds,
        unusual,
        comparison,
        len(compared),
    )


def scores_of(model: FactorAnalysis, frame: pd.DataFrame) -> pd.DataFrame:
    return _score_table(model, frame, *model.transform(frame, return_std=True))


def _score_table(model: FactorAnalysis, frame: pd.DataFrame, *values: np.ndarray) -> pd.DataFrame:
    """What identifies each row, and its scores with their standard deviations."""
    names = [f"F{n}{end}" for end in ("", " sd") for n in range(1, 1 + model.n_components_)]
    scores = pd.DataFrame(np.hstack(values).round(4), columns=names)
    given = frame[_identifiers(model)]
    given = given.reset_index(drop=not any(given.index.names), allow_duplicates=True)
    given = given.rename(columns={name: f"{name} (given)" for name in ("row", *names)})
    return pd.concat([given, scores], axis=1)


def _identifiers(model: FactorAnalysis) -> list[str]:
    return [name for name, kind in model.column_types_.items() if kind in CARRIED[:3]]


def _sample(
    table: Any, columns: Mapping[Any, Any], scheduler: Any
) -> tuple[pd.DataFrame, np.ndarray, Mapping[Any, Any]]:
    """Rows that show every level, their numbers, and the types that only the whole table shows."""
    if isinstance(table, pd.DataFrame) and len(table) <= MOST_ROWS:
        return table, np.arange(len(table)), columns
    source = Source.of(table)
    with running(scheduler, source, None) as runner:
        rows, numbers, weights, typical = survey(source, MOST_ROWS, columns, MOST_LEVELS, runner)
    described = model_columns(read_cells(rows), columns, weights)
    carried = {column.name: column.kind for column in described if column.kind in CARRIED}
    return rows[typical], numbers[typical], {**columns, **carried}


def _costs(best: FactorAnalysis, sizes: list[int], rows: pd.DataFrame) -> dict[int, float]:
    """For the chart, which can do without the last few nats."""

    def cost(which: slice) -> float:
        if (size := sizes[which.start]) == best.n_components_:
            return best.cost_
        rough = clone(best).set_params(n_components=size, rotation=None, tol=0.05 / len(rows))
        return rough.fit(rows).cost_

    with Workers(best.n_jobs) as workers:
        return dict(zip(sizes, workers.map(cost, len(sizes), 1), strict=True))


def _limits(model: FactorAnalysis, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Of a long table, fewer rows are resampled, each as the many that it stands for."""
    with running(None, None, model.n_jobs) as runner:
        rows, _, weights, _ = survey(
            Source.of(frame), _RESAMPLED_ROWS, model.columns, MOST_LEVELS, runner
        )
    return model.loadings_interval(rows, LEVEL, n_resamples=_RESAMPLES, sample_weight=weights)


def _sizes(best: int, asked: int | None, n_outputs: int) -> list[int]:
    below = np.linspace(1, max(best - 1, 1), _SIZES_SHOWN - 3).round().astype(int).tolist()
    sizes = {*below, best + 1, best + 2}
    return sorted({size for size in sizes if size < n_outputs} | {best, asked or best})


def _outputs(model: FactorAnalysis) -> dict[int, str]:
    names: dict[int, str] = {}
    for _, column, start in model._layout.outputs():
        if column.kind == "categorical" or (column.kind == "binary" and not column.numeric):
            levels = (str(level).removesuffix(".0") for level in column.levels[-column.width :])
            names |= {at: f"{column.name}: {level}" for at, level in enumerate(levels, start)}
        elif column.kind not in _UNMODELLED:
            names[start] = column.name
    return names
