"""A table as Gaussian coordinates, and the way back to each column's values.

A column of numbers or ordered levels has one coordinate. A nominal column has an indicator for each
of its commonest levels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pauca._core.summaries import mean_and_sd
from pauca.imputation.warping import N_KNOTS, UNWARPED, Warp, warp_towards_normal
from pauca.saving.model import Learned
from pauca.tables.cells import Cells
from pauca.tables.types import Column, Measurement

_ROWS_FOR_AN_INDICATOR = 4  # a rarer level's regression would be mostly noise
_PRIOR_COUNT = 0.5  # of each level (Jeffreys), so that none has a share of 0

# Coordinates cost time. They matter most where labels can predict other labels.
_INDICATORS_OF_A_LONE_COLUMN = 8
_INDICATORS_IN_ALL = 64
_LEAST_INDICATORS = 4
_MOST_INDICATORS = 16


class Coordinates(NamedTuple):
    """Some rows, as the imputer's models take them."""

    values: np.ndarray
    """Of shape (rows, coordinates), with NaN for gaps."""
    levels: np.ndarray
    """Of shape (rows, columns with levels). Levels count through all columns; -1 is a gap."""

    def rows(self, chosen: np.ndarray | slice) -> "Coordinates":
        """Return some of the rows."""
        return Coordinates(self.values[chosen], self.levels[chosen])


class ColumnLayout(NamedTuple):
    """What kernels need to read columns off coordinates. Each `first_*` ends with the total.

    A column's prediction takes a slot for each level, or two for its first two moments.
    """

    first_coordinate: np.ndarray
    first_level: np.ndarray
    first_slot: np.ndarray
    is_nominal: np.ndarray
    level_coordinates: np.ndarray
    """The coordinate of each level, or -1 if it has no indicator."""
    level_values: np.ndarray
    """Of shape (levels, 2): each level's value there, and for a nominal one the other levels'."""
    grids: np.ndarray
    """Of shape (coordinates, 2): where the warp's first knot lies, and the step to the next."""
    knots: np.ndarray
    """Of shape (coordinates, N_KNOTS): the column's standardised values at those knots."""

    @classmethod
    def of(
        cls, columns: list[Column], n_coordinates: np.ndarray, *arrays: np.ndarray
    ) -> "ColumnLayout":
        """Return the layout of these columns, given its last four arrays."""
        n_levels = np.array([column.n_levels for column in columns])
        counts = n_coordinates, n_levels, np.where(n_levels, n_levels, 2)
        first_coordinate, first_level, first_slot = (np.r_[0, each.cumsum()] for each in counts)
        is_nominal = np.array([column.measurement is Measurement.NOMINAL for column in columns])
        return cls(first_coordinate, first_level, first_slot, is_nominal, *arrays)


@dataclass
class CoordinateMap:
    """The map from the modelled columns to coordinates. Its methods number those columns from 0."""

    columns: list[Column]
    centres: np.ndarray
    scales: np.ndarray
    level_shares: np.ndarray
    shrinkage: dict[int, list[float]]
    """By the index in the table of a column that has any."""
    layout: ColumnLayout

    @classmethod
    def learn(cls, cells: Cells, described: list[Column], warped: bool) -> "CoordinateMap":
        """Standardise the columns, and if `warped` also take them halfway to normal scores."""
        columns = _modelled(described)
        shrinkage = {each.index: own for each in columns if (own := each.shrinkage(cells))}
        numbers = np.transpose(
            [each.regressor(cells, shrinkage.get(each.index, [])) for each in columns]
        )
        centres, scales = mean_and_sd(numbers, np.ones(len(numbers)))
        scales[scales == 0] = 1
        most_indicators = _most_indicators(columns)

        parts, shares = [], [np.empty(0)]
        for column, values, centre, scale in zip(columns, numbers.T, centres, scales, strict=True):
            codes = column.codes(cells)
            counts = np.bincount(codes[codes >= 0], minlength=column.n_levels) + _PRIOR_COUNT
            shares.append(counts / counts.sum())
            if column.measurement is Measurement.NOMINAL:
                parts.append(_indicators(counts, most_indicators))
                continue
            origin = _standard_origin(column, centre, scale)
            warp = warp_towards_normal((values - centre) / scale, origin) if warped else UNWARPED
            parts.append(_one_coordinate((column.points - centre) / scale, warp))
        return cls(
            columns, centres, scales, np.concatenate(shares), shrinkage, _joined(columns, parts)
        )

    def saved(self) -> Learned:
        """Return it as a model file holds it, without its columns."""
        return {
            "centres": self.centres,
            "scales": self.scales,
            "level_shares": self.level_shares,
            "n_coordinates": np.diff(self.layout.first_coordinate),
            "level_coordinates": self.layout.level_coordinates,
            "level_values": self.layout.level_values,
            "grids": self.layout.grids,
            "knots": self.layout.knots,
            "shrinkage": self.shrinkage,
        }

    @classmethod
    def from_saved(cls, saved: Learned, described: list[Column]) -> "CoordinateMap":
        """Undo `saved`. Kernels check no bounds, so the arrays must fit together."""
        columns = _modelled(described)
        names = "n_coordinates", "level_coordinates", "level_values", "grids", "knots"
        layout = ColumnLayout.of(columns, *(saved[name] for name in names))
        if (
            not _is_consistent(layout)
            or saved["level_shares"].shape != layout.level_coordinates.shape
        ):
            raise ValueError("the arrays that code its columns do not fit together")
        return cls(
            columns,
            saved["centres"],
            saved["scales"],
            saved["level_shares"],
            saved["shrinkage"],
            layout,
        )

    @property
    def n_coordinates(self) -> int:
        return len(self.layout.grids)

    @property
    def n_slots(self) -> int:
        return int(self.layout.first_slot[-1])

    def encode(self, cells: Cells) -> Coordinates:
        """Return the rows' coordinates. A label that was not seen in fitting counts as a gap."""
        layout, n_rows = self.layout, len(cells.numbers)
        values = np.empty((self.n_coordinates, n_rows))
        levels = []
        for number, column in enumerate(self.columns):
            start, stop = layout.first_coordinate[number : number + 2]
            first_level = layout.first_level[number]
            if column.n_levels:
                codes = column.codes(cells)
                levels.append(np.where(codes < 0, -1, first_level + codes))
            if layout.is_nominal[number]:
                for level in range(first_level, first_level + column.n_levels):
                    if (coordinate := layout.level_coordinates[level]) >= 0:
                        values[coordinate] = np.where(
                            levels[-1] == level, *layout.level_values[level]
                        )
                values[start:stop, codes < 0] = np.nan
            else:
                warp = Warp(layout.grids[start], layout.knots[start])
                values[start] = warp.coordinates(self._standardised(cells, number))
        return Coordinates(values.T.copy(), np.array(levels, int).reshape(-1, n_rows).T.copy())

    def hide(self, rows: Coordinates, hidden: np.ndarray) -> Coordinates:
        """Return a copy with gaps in the first rows, where `hidden` (rows, columns) is true."""
        values, levels = rows.values.copy(), rows.levels.copy()
        values[: len(hidden)][hidden.repeat(np.diff(self.layout.first_coordinate), axis=1)] = np.nan
        levels[: len(hidden)][hidden[:, np.diff(self.layout.first_level) > 0]] = -1
        return Coordinates(values, levels)

    def targets(self, cells: Cells) -> np.ndarray:
        """Return the (rows, columns) to predict: standardised values, or levels by number."""
        targets = np.empty((len(cells.numbers), len(self.columns)))
        for number, column in enumerate(self.columns):
            if column.n_levels:
                codes = column.codes(cells)
                targets[:, number] = np.where(codes < 0, np.nan, codes)
            else:
                targets[:, number] = self._standardised(cells, number)
        return targets

    def points(self, number: int) -> np.ndarray:
        """Return a column's levels as standardised values."""
        return (self.columns[number].points - self.centres[number]) / self.scales[number]

    def moments(self, number: int, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the standardised means and standard deviations that a column's slots predict."""
        points = self.points(number)
        mean, mean_square = (slots @ np.c_[points, points**2] if len(points) else slots).T
        return mean, np.sqrt(np.maximum(mean_square - mean**2, 1e-14))

    def log_origin(self, number: int) -> float | None:
        """Return `Column.log_origin` as a standardised value."""
        return _standard_origin(self.columns[number], self.centres[number], self.scales[number])

    def least_size(self, number: int) -> float:
        """Return how far above its `log_origin` a skewed column's least value lies."""
        column = self.columns[number]
        return (column.least_value - (column.log_origin or 0)) / self.scales[number]

    def unstandardised(self, number: int, values: np.ndarray) -> np.ndarray:
        """Undo the standardising of a column's values."""
        return self.centres[number] + self.scales[number] * values

    def _standardised(self, cells: Cells, number: int) -> np.ndarray:
        column = self.columns[number]
        values = column.regressor(cells, self.shrinkage.get(column.index, []))
        return (values - self.centres[number]) / self.scales[number]


class _ColumnPart(NamedTuple):
    """One column's share of a `ColumnLayout`, with its coordinates numbered from 0."""

    level_coordinates: np.ndarray
    level_values: np.ndarray
    grids: np.ndarray
    knots: np.ndarray


def _modelled(columns: list[Column]) -> list[Column]:
    return [column for column in columns if column.measurement]


def _standard_origin(column: Column, centre: float, scale: float) -> float | None:
    return None if column.log_origin is None else (column.log_origin - centre) / scale


def _most_indicators(columns: list[Column]) -> int:
    n_nominal = sum(column.measurement is Measurement.NOMINAL for column in columns)
    if n_nominal < 2:
        return _INDICATORS_OF_A_LONE_COLUMN
    return int(np.clip(_INDICATORS_IN_ALL // n_nominal, _LEAST_INDICATORS, _MOST_INDICATORS))


def _indicators(counts: np.ndarray, most: int) -> _ColumnPart:
    size = int(np.clip(np.count_nonzero(counts >= _ROWS_FOR_AN_INDICATOR), 1, most))
    ranks = np.argsort(-counts, kind="stable").argsort()
    root_odds = np.sqrt((counts.sum() - counts) / counts)  # for mean 0 and variance 1
    grids, knots = (np.tile(each, (size, 1)) for each in UNWARPED)
    return _ColumnPart(
        np.where(ranks < size, ranks, -1), np.c_[root_odds, -1 / root_odds], grids, knots
    )


def _one_coordinate(points: np.ndarray, warp: Warp) -> _ColumnPart:
    level_values = np.c_[warp.coordinates(points), np.zeros(len(points))]
    return _ColumnPart(np.zeros(len(points), int), level_values, warp.grid[None], warp.knots[None])


def _joined(columns: list[Column], parts: list[_ColumnPart]) -> ColumnLayout:
    own_numbers, *others = map(np.concatenate, zip(*parts, strict=True))
    sizes = np.array([len(part.grids) for part in parts])
    offsets = (sizes.cumsum() - sizes).repeat([column.n_levels for column in columns])
    return ColumnLayout.of(
        columns, sizes, np.where(own_numbers < 0, -1, own_numbers + offsets), *others
    )


def _is_consistent(layout: ColumnLayout) -> bool:
    """Return whether the shapes agree, and each level's coordinate is one of its column's."""
    n_coordinates, n_levels = layout.first_coordinate[-1], layout.first_level[-1]
    shapes = [
        layout.first_level.shape,
        (n_levels,),
        (n_levels, 2),
        (n_coordinates, 2),
        (n_coordinates, N_KNOTS),
    ]
    if [each.shape for each in (layout.first_coordinate, *layout[-4:])] != shapes:
        return False
    columns = np.arange(len(layout.is_nominal)).repeat(np.diff(layout.first_level))
    start, stop = layout.first_coordinate[columns], layout.first_coordinate[columns + 1]
    is_own = (start <= layout.level_coordinates) & (layout.level_coordinates < stop)
    has_none = layout.is_nominal[columns] & (layout.level_coordinates == -1)
    return bool((np.diff(layout.first_coordinate) > 0).all() and (is_own | has_none).all())
