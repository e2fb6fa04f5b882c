"""`compare`: the models side by side, by evidence and by held-out error."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_random_state

from pauca._core.checks import RandomStateLike, require_number
from pauca._core.text import counted
from pauca._core.workers import Workers
from pauca.factors.analysis import FactorAnalysis
from pauca.factors.base import FactorModel
from pauca.factors.hnfa import HNFA
from pauca.factors.mixture import FactorMixture
from pauca.sparse.bayesian.estimator import BayesianSparseCoding
from pauca.tables.cells import Cells, TableLike, read_cells
from pauca.tables.describing import Declarations
from pauca.tables.encoding import Encoder, describe_for_factors
from pauca.tables.holding_out import held_out_folds
from pauca.tables.types.column import Column, Likelihood, Measurement, Predictions

_Model = FactorModel | BayesianSparseCoding
_WIDEST_SPARSE = 64  # columns; with gaps, each row's posterior grows with the square of the atoms


def compare(
    X: TableLike,
    models: Sequence[_Model] | None = None,
    *,
    columns: Declarations | None = None,
    held_out: float = 0.1,
    random_state: RandomStateLike = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Fit each model with the same cells hidden, and return a pandas frame, least error first.

    Parameters
    ----------
    X : array or frame of shape (rows, columns)
    models : list of unfitted models, optional
        By default `FactorAnalysis`, `FactorMixture` and `HNFA`, each choosing its own size; and
        for up to 64 columns that are all continuous or skewed, `BayesianSparseCoding`.
    columns : dict, optional
        As for `FactorAnalysis`. All the models get these types, or their costs would not compare.
    held_out : float
        The share of the known cells to hide.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        The number of models to fit at once; as many as there are cores by default.

    Returns
    -------
    A frame with the columns `model`, `size`, `cost` and `held_out_error`. The cost is in nats,
    for the cells that were not hidden, and the evidence is at least exp(-cost). The error is the
    root mean square over the hidden cells, in units where guessing a column's mean or its levels'
    shares gives about 1.

    Examples
    --------
    >>> import numpy as np, pauca
    >>> random = np.random.default_rng(0)
    >>> X = random.standard_normal((300, 2)).repeat(3, axis=1) + random.normal(0, 0.5, (300, 6))
    >>> pauca.compare(X, [pauca.FactorAnalysis(1), pauca.FactorAnalysis(2)])["size"].tolist()
    ['2 factors', '1 factor']
    """
    require_number(held_out, "held_out", 0.001, 0.5)
    random = check_random_state(random_state)
    cells = read_cells(X)
    weights = np.ones(len(cells.numbers))
    described = describe_for_factors(cells, columns, weights)
    hidden = _cells_to_hide(cells, described, held_out, random)
    training = cells.hiding(hidden)
    rivals = _checked_models(models, described)
    seeds = random.randint(2**31, size=len(rivals))

    def result(which: slice) -> tuple[str, str, float, float]:
        unfitted = clone(rivals[which.start]).set_params(random_state=seeds[which.start], n_jobs=1)
        model = _Standardised(unfitted) if isinstance(unfitted, BayesianSparseCoding) else unfitted
        model._fit_cells(training, described, weights)
        squares = [
            _squared_errors(cells, described[index], hidden[:, index], prediction[is_hidden])
            for index, prediction in model._predict(training).items()
            if (is_hidden := hidden[training.gaps(index), index]).any()
        ]
        error = np.concatenate(squares).mean() ** 0.5
        return type(unfitted).__name__, model._size(), model.cost_, error

    with Workers(n_jobs) as workers:
        results = list(workers.map(result, len(rivals), 1))
    frame = pd.DataFrame(results, columns=["model", "size", "cost", "held_out_error"])
    return frame.sort_values("held_out_error", kind="stable", ignore_index=True)


def _checked_models(models: Sequence[_Model] | None, columns: list[Column]) -> Sequence[_Model]:
    """Return the given models, if their costs compare, or else the default ones."""
    is_gaussian = all(
        each.measurement is None or each.likelihood is Likelihood.GAUSSIAN for each in columns
    )
    if not models:
        sparse = [BayesianSparseCoding()] if is_gaussian and len(columns) <= _WIDEST_SPARSE else []
        return [FactorAnalysis(), FactorMixture(), HNFA(), *sparse]
    if others := [each for each in models if not isinstance(each, _Model)]:
        raise ValueError(f"{others[0]!r} has no evidence to compare; drop it")
    if not is_gaussian and any(isinstance(model, BayesianSparseCoding) for model in models):
        raise ValueError(
            "BayesianSparseCoding has no discrete columns; drop it, or declare them continuous"
        )
    if any(getattr(model, "method", None) == "ml" for model in models):
        raise ValueError("The cost of method='ml' is no evidence, and does not compare; drop it")
    return models


class _Standardised:
    """Sparse coding with a factor model's private methods, on columns encoded as theirs are.

    It has one noise level and no mean, so it could not compete on the raw columns.
    """

    def __init__(self, model: BayesianSparseCoding) -> None:
        self._model = model

    def _fit_cells(self, cells: Cells, columns: list[Column], weights: np.ndarray) -> None:
        self._encoder = Encoder.learn(cells, columns, weights)
        self._table = self._encoder.encode(cells, weights)
        rows = self._table.values[:, self._table.groups[0].outputs]
        model = self._model.fit(rows)
        cost_of_unsampled = -model.score(rows) * (len(rows) - model.n_rows_)
        log_jacobian = self._encoder.log_jacobian(cells, self._table).sum()
        self.cost_ = model.cost_ + cost_of_unsampled + log_jacobian

    def _predict(self, cells: Cells) -> Predictions:
        model, outputs = self._model, self._table.groups[0].outputs
        codes, sds = model.transform(self._table.values[:, outputs], return_std=True)
        means, variances = np.zeros((2, *self._table.values.shape))
        means[:, outputs] = model.inverse_transform(codes)
        variances[:, outputs] = sds**2 @ model.components_**2 + model.noise_variance_
        return self._encoder.predictions(means, variances, cells)

    def _size(self) -> str:
        return counted(self._model.n_components_, "atom")


def _cells_to_hide(
    cells: Cells, columns: list[Column], share: float, random: np.random.RandomState
) -> np.ndarray:
    """Return a mask that leaves every column its least and greatest value, so it varies."""
    is_eligible = np.zeros(cells.numbers.shape, bool)
    n_known = np.zeros(len(columns))
    for column in (each for each in columns if each.likelihood):
        values = column.values(cells)
        is_eligible[:, column.index] = ~np.isnan(values)
        n_known[column.index] = is_eligible[:, column.index].sum()
        is_eligible[[np.nanargmin(values), np.nanargmax(values)], column.index] = False
    (hidden,) = held_out_folds(is_eligible, share * n_known, 1, random)
    if not hidden.any():
        raise ValueError("X has too few cells that vary to hold any out")
    return hidden


def _squared_errors(
    cells: Cells, column: Column, is_hidden: np.ndarray, prediction: np.ndarray
) -> np.ndarray:
    """Return the hidden cells' squared errors, in units of the column's variance."""
    values = column.values(cells)[:, None]
    if column.measurement is Measurement.NOMINAL:  # whose squared error is the Brier score
        values = np.where(np.isnan(values), np.nan, values == np.arange(column.n_levels))
    else:
        prediction = (prediction @ column.points if column.n_levels else prediction)[:, None]
    unit = np.nanmax(abs(values))  # unscaled squares could leave float64's range
    variance = np.nanvar(values / unit, axis=0).sum() or 1
    return (((prediction - values[is_hidden]) / unit) ** 2).sum(axis=1) / variance
