"""What cells that were hidden from a model say of it: its weight, its error and its intervals."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from pauca.imputation.coding import Coding
from pauca.tables.cells import Cells

_FOLD_SHARE = 0.045  # of the known cells
_SMALL_TABLE = 4000  # cells; it needs twice the folds to have checks enough
# What the errors of all columns are worth, in cells, to one column's weights and its quantiles.
_POOLED_PRODUCTS, _POOLED_SCORES = 120, 40
QUANTILES = np.linspace(0, 1, 201)[1:-1]


class Checks:
    """Known cells in folds, and each family's predictions for them while they were hidden."""

    def __init__(self, cells: Cells, coding: Coding, random: np.random.RandomState) -> None:
        self._coding, self._predictions = coding, list[np.ndarray]()
        self._truth = coding.truth(cells)
        known = ~np.isnan(self._truth)
        n_folds = 8 if known.sum() < _SMALL_TABLE else 4
        # Each column's known cells, in random order, are dealt out to the folds.
        ranks = np.where(known, random.random(known.shape), 2).argsort(axis=0).argsort(axis=0)
        wanted = np.maximum(_FOLD_SHARE * n_folds * known.sum(axis=0), n_folds)
        self._checked = known & (ranks < wanted) & (known.sum(axis=0) > 2)
        turns = (ranks + np.arange(known.shape[1])) % n_folds
        self.folds = [self._checked & (turns == fold) for fold in range(n_folds)]

    def add(self, predictions: Sequence[np.ndarray]) -> None:
        """A family's predictions, from members that took the folds in turn."""
        slots, n_folds = np.diff(self._coding.plan.first_slot), len(self.folds)
        hidden = [fold.repeat(slots, axis=1) for fold in self.folds]
        total = sum(each * hidden[at % n_folds] for at, each in enumerate(predictions))
        self._predictions.append(np.multiply(total, n_folds / len(predictions)))

    def weights(self) -> np.ndarray:
        """For each column, the average of the families with the least squared error.

        A column has few checks, so it borrows from how the families' errors go together in all.
        """
        errors = [self._errors_to_weigh(column) for column in range(self._truth.shape[1])]
        products = np.array([each @ each.T for each in errors])
        counts, size = self._checked.sum(axis=0), len(self._predictions)
        levels = (np.diagonal(products, 0, 1, 2).min(axis=1) + 1e-12) / np.maximum(counts, 1)
        # A column that one family gets exactly right says nothing of the other columns.
        usual = np.median(np.diagonal(products, 0, 1, 2), axis=1) / np.maximum(counts, 1) + 1e-12
        pooled = (products / usual[:, None, None]).sum(axis=0) / max(counts.sum(), 1)
        # With only a hundred checks in all, equal weights do better than fitted ones. But not in a
        # skewed column, whose small values the families that see it unbent would swamp.
        total = max(counts.sum(), 1)
        plain = np.array([self._coding.origin(index) is None for index in range(len(counts))])
        ridges = (3 / total + plain * (100 / total) ** 3)[:, None, None] * np.eye(size)
        products = products / levels[:, None, None] + _POOLED_PRODUCTS * (pooled + ridges)
        weights = np.transpose([_best_average(each) for each in products])
        not_worth_keeping = (weights.mean(axis=1) < 0.02) & (weights.max(axis=1) < 0.3)
        weights[not_worth_keeping] = 0
        return weights / weights.sum(axis=0)

    def skill(self, weights: np.ndarray) -> np.ndarray:
        """Each column's share of variance explained, or of labels right."""
        skill = np.full(weights.shape[1], np.nan)
        for index, column in enumerate(self._coding.columns.values()):
            predictions, truth = self._column(index)
            if len(truth) and column.kind in ("binary", "categorical"):
                likeliest = np.tensordot(weights[:, index], predictions, 1).argmax(axis=1)
                skill[index] = np.mean(likeliest == truth)
            elif len(truth):
                values, errors = self._values(index, truth), weights[:, index] @ self._errors(index)
                skill[index] = 1 - np.mean(errors**2) / max(np.mean(values**2), 0.5)
        return skill

    def quantiles(self, weights: np.ndarray) -> np.ndarray:
        """Of each column's errors, in predicted standard deviations."""
        scores = [self._scores(index, own) for index, own in enumerate(weights.T)]
        graded = np.diff(self._coding.plan.first_level) > 0
        quantiles = np.empty((len(scores), len(QUANTILES)))
        for kind in True, False:
            own = np.flatnonzero(graded == kind)
            pool = _quantiles(
                np.concatenate([[], *(scores[at] for at in own)]), ndtri(QUANTILES), 5
            )
            for at in own:
                quantiles[at] = _quantiles(scores[at], pool, _POOLED_SCORES * (1 + kind))
        return quantiles

    def _scores(self, index: int, weights: np.ndarray) -> np.ndarray:
        if self._coding.plan.nominal[index]:
            return np.empty(0)
        (predictions, truth), points = self._column(index), self._coding.points(index)
        mean, sd = self._coding.moments(index, np.tensordot(weights, predictions, 1))
        # A check has few members, whose disagreement the full average mostly evens out.
        errors, alike = self._errors(index), min(weights @ weights, 0.5)
        chance = weights @ (errors - weights @ errors) ** 2 * alike / (1 - alike)
        values, sd = self._values(index, truth), np.sqrt(sd**2 + chance)
        if (origin := self._coding.origin(index)) is not None:
            values, (mean, sd) = (
                np.log(values - origin),
                _log_moments(mean - origin, sd, _floor(self._coding, index)),
            )
        scores = (values - mean) / sd
        if not len(points):
            return scores
        scores[abs(points - mean[:, None]).argmin(axis=1) == truth] = 0  # it is in any interval
        return np.r_[scores, -scores]

    def _values(self, index: int, truth: np.ndarray) -> np.ndarray:
        points = self._coding.points(index)
        return points[truth.astype(int)] if len(points) else truth

    def _column(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        rows, slots = (
            self._checked[:, index],
            slice(*self._coding.plan.first_slot[index : index + 2]),
        )
        return np.array([each[rows, slots] for each in self._predictions]), self._truth[rows, index]

    def _errors_to_weigh(self, index: int) -> np.ndarray:
        """A skewed column's ratios count too, or its small values would be lost in the large."""
        errors, origin = self._errors(index), self._coding.origin(index)
        if origin is None or not errors.size:
            return errors
        truth = self._column(index)[1] - origin
        ratios = np.log(np.maximum(errors + truth, _floor(self._coding, index)) / truth)
        return np.hstack(
            [each / (np.median(np.linalg.norm(each, axis=1)) + 1e-12) for each in (errors, ratios)]
        )

    def _errors(self, index: int) -> np.ndarray:
        predictions, truth = self._column(index)
        points = self._coding.points(index)
        if not len(points):
            return predictions[..., 0] - truth
        misses = predictions - (truth[:, None] == np.arange(len(points)))
        return (
            misses.reshape(len(misses), -1) if self._coding.plan.nominal[index] else misses @ points
        )


def interval(
    coding: Coding, index: int, predicted: np.ndarray, quantiles: np.ndarray, level: float
) -> np.ndarray:
    """Both ends for each prediction of a column, in its own units."""
    (mean, sd), origin = coding.moments(index, predicted), coding.origin(index)
    reach = _error_limits(quantiles, level)[:, None]
    if origin is None:
        return coding.unscaled(index, mean + sd * reach)
    mean, sd = _log_moments(mean - origin, sd, _floor(coding, index))
    return coding.unscaled(index, origin + np.exp(mean + sd * reach))


def _floor(coding: Coding, index: int) -> float:
    """A skewed column's least value, from its origin."""
    column = coding.columns[coding.places[index]]
    return (column.least + column.bend / 2) / coding.scales[index]


def _log_moments(mean: np.ndarray, sd: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Of the log-normal distribution with this mean and standard deviation."""
    mean = np.maximum(mean, floor)
    var = np.log1p((sd / mean) ** 2)
    return np.log(mean) - var / 2, np.sqrt(var)


def _error_limits(quantiles: np.ndarray, level: float) -> np.ndarray:
    """Errors below and above zero, between which this share lies. Far tails are taken as normal."""
    tail = (1 - level) / 2
    known = max(tail, QUANTILES[0])
    low, high = np.interp([known, 1 - known], QUANTILES, quantiles)
    return np.array([min(low, 0), max(high, 0)]) * (
        ndtri(tail) / ndtri(known) if tail < known else 1
    )


def _best_average(products: np.ndarray) -> np.ndarray:
    """The weights, none negative and adding up to 1, that make w' products w least."""
    sizes, axes = np.linalg.eigh(products)
    root = (axes * np.sqrt(sizes.clip(0))).T / np.sqrt(products.diagonal().min())
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1])[0]
    return weights / weights.sum()


def _quantiles(scores: np.ndarray, prior: np.ndarray, prior_cells: float) -> np.ndarray:
    values = np.r_[scores, prior]
    weights = np.r_[np.ones(len(scores)), np.full(len(prior), prior_cells / len(prior))]
    order = values.argsort()
    places = (np.cumsum(weights[order]) - weights[order] / 2 + 0.5) / (weights.sum() + 1)
    return np.interp(QUANTILES, places, values[order])
