"""Prediction intervals, calibrated by the quantiles of errors on held-out cells.

Errors are in predicted standard deviations, as in normalised conformal prediction. Those of a
skewed column are taken on the logarithmic scale.
"""

import numpy as np
from scipy.special import ndtri

from pauca.imputation.coordinates import CoordinateMap

LEVELS = np.linspace(0, 1, 201)[1:-1]  # of the quantiles that are kept; saved models have these


def interval_ends(
    coordinate_map: CoordinateMap,
    number: int,
    slots: np.ndarray,
    quantiles: np.ndarray,
    level: float,
) -> np.ndarray:
    """Return both ends for each prediction of a column, as (2, gaps), in its own units."""
    mean, sd = coordinate_map.moments(number, slots)
    errors = _error_limits(quantiles, level)[:, None]
    if (origin := coordinate_map.log_origin(number)) is None:
        return coordinate_map.unstandardised(number, mean + sd * errors)
    mean, sd = log_normal_parameters(mean - origin, sd, coordinate_map.least_size(number))
    return coordinate_map.unstandardised(number, origin + np.exp(mean + sd * errors))


def log_normal_parameters(
    mean: np.ndarray, sd: np.ndarray, least_mean: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and sd of the logarithm of a log-normal that has these moments."""
    mean = np.maximum(mean, least_mean)
    variance = np.log1p((sd / mean) ** 2)
    return np.log(mean) - variance / 2, np.sqrt(variance)


def quantiles_with_prior(errors: np.ndarray, prior: np.ndarray, prior_cells: float) -> np.ndarray:
    """Return the errors' quantiles at `LEVELS`, with prior ones that count as so many cells."""
    values = np.r_[errors, prior]
    weights = np.r_[np.ones(len(errors)), np.full(len(prior), prior_cells / len(prior))]
    order = values.argsort()
    plotting_positions = (np.cumsum(weights[order]) - weights[order] / 2 + 0.5) / (
        weights.sum() + 1
    )
    return np.interp(LEVELS, plotting_positions, values[order])


def _error_limits(quantiles: np.ndarray, level: float) -> np.ndarray:
    """Return the errors, below and above zero, between which this share lies.

    Tails beyond the quantiles that were kept are taken as normal.
    """
    tail = (1 - level) / 2
    known_tail = max(tail, LEVELS[0])
    low, high = np.interp([known_tail, 1 - known_tail], LEVELS, quantiles)
    stretch = ndtri(tail) / ndtri(known_tail) if tail < known_tail else 1
    return np.array([min(low, 0), max(high, 0)]) * stretch
