"""`compare`: the models side by side, by evidence and by held-out error."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from pauca._core.checks import require_number
from pauca._core.workers import Workers
from pauca.factors.analysis import FactorAnalysis
from pauca.factors.base import FactorModel
from pauca.factors.hnfa import HNFA
from pauca.factors.layout import Layout, model_columns
from pauca.factors.mixture import FactorMixture
from pauca.sparse.bayesian.estimator import BayesianSparseCoding
from pauca.tables.cells import Cells, read_cells
from pauca.tables.columns import CARRIED, Column

_WIDEST_SPARSE = 64  # columns


def compare(
    X: Any,
    models: Sequence[Any] | None = None,
    *,
    columns: Mapping[Any, Any] | None = None,
    held_out: float = 0.1,
    random_state: int | np.random.RandomState | None = 0,
    n_jobs: int | None = None,
) -> Any:
    """Fit each model with the same cells hidden, and return a pandas frame, least error first.

    Parameters
    ----------
    models : list of unfitted models, optional
        By default `FactorAnalysis`, `FactorMixture` and `HNFA`, each choosing its own size; and
        for up to 64 columns that are all continuous or skewed, `BayesianSparseCoding`.
    columns : dict, optional
        As for `FactorAnalysis`. All the models get these types, or their costs would not compare.
    held_out : float
        The share of the known cells to hide.

    Returns
    -------
    A frame with the columns `model`, `size`, `cost` and `held_out_error`. The cost is in nats,
    for the cells that were not hidden, and the evidence is at least exp(-cost). The error is the
    root mean square over the hidden cells, in units where guessing a column's mean or its levels'
    shares gives about 1.
    """
    import pandas as pd

    require_number(held_out, "held_out", 0.001, 0.5)
    cells, random = read_cells(X), check_random_state(random_state)
    described = model_columns(cells, columns, np.ones(len(cells.numbers)))
    hidden = _cells_to_hide(cells, described, held_out, random)
    gappy, kinds = cells.hiding(hidden), {column.kind for column in described}
    has_density = kinds <= {*CARRIED, "constant", "continuous", "skewed", "positive"}
    if not models:
        sparse = (
            [BayesianSparseCoding()] if has_density and len(described) <= _WIDEST_SPARSE else []
        )
        models = [FactorAnalysis(), FactorMixture(), HNFA(), *sparse]
    if others := [
        each for each in models if not isinstance(each, FactorModel | BayesianSparseCoding)
    ]:
        raise ValueError(f"{others[0]!r} has no evidence to compare; drop it")
    if not has_density and any(isinstance(model, BayesianSparseCoding) for model in models):
        raise ValueError(
            "BayesianSparseCoding has no discrete columns; drop it, or declare them continuous"
        )
    if any(getattr(model, "method", None) == "ml" for model in models):
        raise ValueError("The cost of method='ml' is no evidence, and does not compare; drop it")
    seeds = random.randint(2**31, size=len(models))

    def result(which: slice) -> tuple[str, str, float, float]:
        model = clone(models[which.start]).set_params(random_state=seeds[which.start], n_jobs=1)
        model = _Standardised(model) if isinstance(model, BayesianSparseCoding) else model
        name = type(models[which.start]).__name__
        model._fit(gappy, described, np.ones(len(hidden)))
        squares = [
            _squared_errors(
                cells,
                place,
                described[place],
                hidden[:, place],
                guesses[hidden[gappy.gaps(place), place]],
            )
            for place, guesses in model._guesses(gappy).items()
            if hidden[:, place].any()
        ]
        return (
            name,
            model._size(),
            model.cost_,
            np.concatenate(squares).mean() ** 0.5,
        )

    with Workers(n_jobs) as workers:
        results = list(workers.map(result, len(models), 1))
    frame = pd.DataFrame(results, columns=["model", "size", "cost", "held_out_error"])
    return frame.sort_values("held_out_error", kind="stable", ignore_index=True)


class _Standardised:
    """Sparse coding has one noise level and no mean, so it gets the columns as the others do."""

    def __init__(self, model: BayesianSparseCoding) -> None:
        self._model = model

    def _fit(self, cells: Cells, columns: list[Column], weights: np.ndarray) -> None:
        self._layout = Layout.learn(cells, columns, weights)
        self._table = table = self._layout.table(cells, weights)
        rows = table.values[:, table.groups[0].outputs]
        model = self._model.fit(rows)
        unfitted = -model.score(rows) * (len(rows) - model.n_rows_)
        self.cost_ = model.cost_ + unfitted + self._layout.log_jacobian(cells, table).sum()

    def _guesses(self, cells: Cells) -> dict[int, np.ndarray]:
        model, outputs = self._model, self._table.groups[0].outputs
        means, variances = np.zeros((2, *self._table.values.shape))
        codes, sds = model.transform(self._table.values[:, outputs], return_std=True)
        means[:, outputs] = model.inverse_transform(codes)
        variances[:, outputs] = sds**2 @ model.components_**2 + model.noise_variance_
        return {at: each[cells.gaps(at)] for at, each in self._layout.guesses(means, variances)}

    def _size(self) -> str:
        return f"{self._model.n_components_} atom{'s' * (self._model.n_components_ != 1)}"


def _cells_to_hide(
    cells: Cells, columns: list[Column], share: float, random: np.random.RandomState
) -> np.ndarray:
    """Every column keeps its least and its greatest value, and so still varies."""
    hidden = np.zeros(cells.numbers.shape, bool)
    for place, column in enumerate(columns):
        if column.kind not in (*CARRIED, "constant", "trials"):
            values = _values(cells, place, column)
            known = np.flatnonzero(~np.isnan(values))
            spare = np.setdiff1d(known, [np.nanargmin(values), np.nanargmax(values)])
            hidden[random.permutation(spare)[: int(np.ceil(share * len(known)))], place] = True
    if not hidden.any():
        raise ValueError("X has too few cells that vary to hold any out")
    return hidden


def _values(cells: Cells, place: int, column: Column) -> np.ndarray:
    """As a model guesses them: numbers, shares of trials, or the numbers of labels."""
    if column.kind == "categorical":
        return np.append(np.arange(len(column.levels)), np.nan)[column.codes(cells, place)]
    if column.kind == "binomial":
        trials = column.trials_in(cells, place)
        return cells.numbers[:, place] / np.where(trials > 0, trials, np.nan)
    return column.values(cells, place)


def _squared_errors(
    cells: Cells, place: int, column: Column, hidden: np.ndarray, guesses: np.ndarray
) -> np.ndarray:
    values = _values(cells, place, column)[:, None]
    if column.kind == "categorical":
        values = np.where(np.isnan(values), np.nan, values == np.arange(len(column.levels)))
    else:
        guesses = (guesses @ column.points if column.levels else guesses)[:, None]
    unit = np.nanmax(abs(values))  # unscaled squares could leave float64's range
    spread = np.nanvar(values / unit, axis=0).sum() or 1
    return (((guesses - values[hidden]) / unit) ** 2).sum(axis=1) / spread
