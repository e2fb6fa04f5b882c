"""What held-out cells say of the model families: their weights, their skill and their errors.

The weights are those of stacked regression (Breiman, 1996): non-negative least squares. Each column
has weights of its own, which are shrunk towards what is best for all the columns.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from pauca.imputation.coordinates import CoordinateMap
from pauca.imputation.intervals import LEVELS, log_normal_parameters, quantiles_with_prior
from pauca.tables.cells import Cells
from pauca.tables.holding_out import held_out_folds
from pauca.tables.types import Measurement

_FOLD_SHARE = 0.045  # of the known cells; hiding more would make the members themselves worse
_N_FOLDS = 4  # each costs a fit in every family, and together they hold out nearly a fifth
_SMALL_TABLE = 4000  # known cells; it needs twice the folds to hold enough out
_LEAST_KNOWN = 3  # cells that a column needs if any is to be held out

# What priors are worth, in held-out cells. They were chosen on the benchmark's tables.
_POOLED_ERROR_PRODUCTS = 120  # all columns' errors, to one column's weights
_POOLED_QUANTILES = 40  # the same, to its quantiles
_NORMAL_QUANTILES = 5  # the normal distribution, to the quantiles of all columns
_EQUAL_WEIGHTS = 3  # equal weights, to those of all columns
_FEW_HELD_OUT = 100  # with so few in all, equal weights do better than fitted ones

# A family is not worth its time if both its mean weight and its greatest are below these.
_LEAST_MEAN_WEIGHT = 0.02
_LEAST_TOP_WEIGHT = 0.3

_LEAST_VARIANCE = 0.5  # of standardised held-out values; a few cells may have less by chance
_MOST_CONCENTRATION = 0.5  # of the weights, which is that of two equal families


class ValidationFolds:
    """Known cells in folds, and each family's predictions for them while they were hidden."""

    def __init__(
        self, cells: Cells, coordinate_map: CoordinateMap, random: np.random.RandomState
    ) -> None:
        self._map = coordinate_map
        self._targets = coordinate_map.targets(cells)
        self._predictions: list[np.ndarray] = []

        is_known = ~np.isnan(self._targets)
        n_known = is_known.sum(axis=0)
        n_folds = 2 * _N_FOLDS if n_known.sum() < _SMALL_TABLE else _N_FOLDS
        n_cells = np.maximum(_FOLD_SHARE * n_folds * n_known, n_folds) * (n_known >= _LEAST_KNOWN)
        self.folds = held_out_folds(is_known, n_cells, n_folds, random)
        """Masks of shape (rows, modelled columns)."""
        self._held_out = np.any(self.folds, axis=0)

    def add_family(self, predictions: Sequence[np.ndarray]) -> None:
        """Record the (rows, slots) predictions of members that took the folds in turn."""
        n_folds, n_slots = len(self.folds), np.diff(self._map.layout.first_slot)
        hidden = [fold.repeat(n_slots, axis=1) for fold in self.folds]
        total = sum(each * hidden[number % n_folds] for number, each in enumerate(predictions))
        self._predictions.append(np.multiply(total, n_folds / len(predictions)))

    def stacking_weights(self) -> np.ndarray:
        """Return (families, columns) weights, which are non-negative and sum to 1 by column."""
        errors = [self._errors_to_minimise(number) for number in range(len(self._map.columns))]
        products = np.array([each @ each.T for each in errors])
        squares = np.diagonal(products, 0, 1, 2)
        n_cells = self._held_out.sum(axis=0)
        n_in_all = max(n_cells.sum(), 1)

        # Columns are pooled in units of their median family's error, as one that a single family
        # gets exactly right says nothing of the others.
        median_errors = np.median(squares, axis=1) / np.maximum(n_cells, 1) + 1e-12
        pooled = (products / median_errors[:, None, None]).sum(axis=0) / n_in_all
        priors = pooled + self._ridges(n_in_all)[:, None, None] * np.eye(len(self._predictions))
        least_errors = (squares.min(axis=1) + 1e-12) / np.maximum(n_cells, 1)
        products = products / least_errors[:, None, None] + _POOLED_ERROR_PRODUCTS * priors

        weights = np.transpose([_best_convex_weights(each) for each in products])
        is_minor = (weights.mean(axis=1) < _LEAST_MEAN_WEIGHT) & (
            weights.max(axis=1) < _LEAST_TOP_WEIGHT
        )
        weights[is_minor] = 0
        return weights / weights.sum(axis=0)

    def skill(self, weights: np.ndarray) -> np.ndarray:
        """Return each column's share of variance explained, or of labels right, or else NaN."""
        skill = np.full(weights.shape[1], np.nan)
        for number, column in enumerate(self._map.columns):
            predictions, targets = self._column(number)
            if not len(targets):
                continue
            if column.measurement in (Measurement.BINARY, Measurement.NOMINAL):
                likeliest = np.tensordot(weights[:, number], predictions, 1).argmax(axis=1)
                skill[number] = np.mean(likeliest == targets)
            else:
                errors = weights[:, number] @ self._errors(number)
                variance = max(np.mean(self._values(number, targets) ** 2), _LEAST_VARIANCE)
                skill[number] = 1 - np.mean(errors**2) / variance
        return skill

    def error_quantiles(self, weights: np.ndarray) -> np.ndarray:
        """Return the quantiles of each column's errors, (columns, `LEVELS`), in predicted sds."""
        errors = [self._standardised_errors(number, own) for number, own in enumerate(weights.T)]
        has_levels = np.diff(self._map.layout.first_level) > 0
        quantiles = np.empty((len(errors), len(LEVELS)))
        # The errors of a column with levels come with their mirror images, and so count twice.
        for is_pooled, copies in (has_levels, 2), (~has_levels, 1):
            numbers = np.flatnonzero(is_pooled)
            together = np.concatenate([[], *(errors[number] for number in numbers)])
            pooled = quantiles_with_prior(together, ndtri(LEVELS), _NORMAL_QUANTILES)
            for number in numbers:
                quantiles[number] = quantiles_with_prior(
                    errors[number], pooled, copies * _POOLED_QUANTILES
                )
        return quantiles

    def _ridges(self, n_in_all: int) -> np.ndarray:
        """Return how far each column's weights are drawn towards equal ones.

        A skewed column is spared the most, as unwarped families would swamp its small values.
        """
        is_plain = np.array([column.log_origin is None for column in self._map.columns])
        return _EQUAL_WEIGHTS / n_in_all + is_plain * (_FEW_HELD_OUT / n_in_all) ** 3

    def _column(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a column's predictions, (families, held-out cells, slots), and their targets."""
        rows = self._held_out[:, number]
        slots = slice(*self._map.layout.first_slot[number : number + 2])
        return np.array([each[rows, slots] for each in self._predictions]), self._targets[
            rows, number
        ]

    def _values(self, number: int, targets: np.ndarray) -> np.ndarray:
        points = self._map.points(number)
        return points[targets.astype(int)] if len(points) else targets

    def _errors(self, number: int) -> np.ndarray:
        """Return each family's errors in a column: of its mean, or of every nominal probability."""
        predictions, targets = self._column(number)
        points = self._map.points(number)
        if not len(points):
            return predictions[..., 0] - targets
        by_level = predictions - (targets[:, None] == np.arange(len(points)))
        if self._map.layout.is_nominal[number]:
            return by_level.reshape(len(by_level), -1)
        return by_level @ points

    def _errors_to_minimise(self, number: int) -> np.ndarray:
        """A skewed column's log ratios count too, or its large values would swamp the small."""
        errors, origin = self._errors(number), self._map.log_origin(number)
        if origin is None or not errors.size:
            return errors
        sizes = self._column(number)[1] - origin
        log_ratios = np.log(np.maximum(errors + sizes, self._map.least_size(number)) / sizes)
        both = errors, log_ratios
        return np.hstack(
            [each / (np.median(np.linalg.norm(each, axis=1)) + 1e-12) for each in both]
        )

    def _standardised_errors(self, number: int, weights: np.ndarray) -> np.ndarray:
        """Return the errors of the weighted average in a column, in its predicted sds."""
        if self._map.layout.is_nominal[number]:
            return np.empty(0)
        predictions, targets = self._column(number)
        values = self._values(number, targets)
        mean, sd = self._map.moments(number, np.tensordot(weights, predictions, 1))

        # A held-out cell has few members, whose disagreement the full average evens out.
        errors = self._errors(number)
        concentration = min(weights @ weights, _MOST_CONCENTRATION)
        disagreement = (
            weights @ (errors - weights @ errors) ** 2 * concentration / (1 - concentration)
        )
        sd = np.sqrt(sd**2 + disagreement)
        if (origin := self._map.log_origin(number)) is not None:
            values = np.log(values - origin)
            mean, sd = log_normal_parameters(mean - origin, sd, self._map.least_size(number))

        standardised = (values - mean) / sd
        if not len(points := self._map.points(number)):
            return standardised
        is_nearest = abs(points - mean[:, None]).argmin(axis=1) == targets
        standardised[is_nearest] = 0  # that level lies in any interval
        return np.r_[standardised, -standardised]


def _best_convex_weights(products: np.ndarray) -> np.ndarray:
    """Return the weights w, none negative and adding up to 1, that make w' products w least."""
    eigenvalues, axes = np.linalg.eigh(products)
    root = (axes * np.sqrt(eigenvalues.clip(0))).T / np.sqrt(products.diagonal().min())
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1])[0]
    return weights / weights.sum()
