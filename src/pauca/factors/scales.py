"""The hidden Gaussian scale behind a skewed, counted or graded column."""

import numpy as np
from scipy.special import ndtr, ndtri

from pauca.tables.columns import Column

CENSORED = ("count", "ordinal")


def hidden(column: Column, values: np.ndarray) -> np.ndarray:
    """A typical hidden value for each cell. An ordinal column's values are its `points`."""
    if column.kind != "ordinal":
        return np.arcsinh(values / column.bend)
    middles = ndtri(np.cumsum(column.shares) - np.divide(column.shares, 2))
    return np.where(np.isnan(values), np.nan, middles[_nearest(column, values)])


def limits(column: Column, values: np.ndarray) -> np.ndarray:
    """The interval of hidden values that gives each count or grade, with shape (rows, 2)."""
    if column.kind == "count":
        ends = hidden(column, np.maximum(values, 0)[:, None] + [-0.5, 0.5])
        return np.where(ends < 0, -np.inf, ends)
    ends = _cuts(column)[_nearest(column, values)[:, None] + [0, 1]]
    return np.where(np.isnan(values)[:, None], np.nan, ends)


def log_stretch(column: Column, values: np.ndarray) -> np.ndarray:
    """The logarithm of the slope of a skewed column's values against its hidden ones."""
    return np.log(np.hypot(values, column.bend))


def expected(column: Column, mean: np.ndarray, var: np.ndarray) -> np.ndarray:
    """The mean value, or each level's probability, for a Gaussian hidden value."""
    if column.kind != "ordinal":
        return column.bend * np.sinh(mean) * np.exp(var / 2)
    return np.diff(ndtr((_cuts(column) - mean[:, None]) / np.sqrt(var)[:, None]))


def shown(column: Column, values: np.ndarray) -> np.ndarray:
    """The cells that these hidden values give."""
    if column.kind == "ordinal":
        return column.labels(np.searchsorted(_cuts(column)[1:-1], values))
    numbers = np.maximum(column.bend * np.sinh(values), column.least)
    return numbers.round() if column.kind == "count" else numbers


def _cuts(column: Column) -> np.ndarray:
    """Thresholds at which a standard Gaussian gives each level its share of the rows."""
    return ndtri([0, *np.cumsum(column.shares[:-1]), 1])


def _nearest(column: Column, values: np.ndarray) -> np.ndarray:
    order = np.argsort(column.points)
    points = column.points[order]
    return order[np.searchsorted((points[1:] + points[:-1]) / 2, values)]
