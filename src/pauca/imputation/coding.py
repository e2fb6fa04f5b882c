"""A table as Gaussian coordinates, and the way back to each column's values."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pauca._core.summaries import mean_and_sd
from pauca.tables.cells import Cells
from pauca.tables.columns import CARRIED, Column

_KNOTS = 65
_STRAIGHT = np.arange(_KNOTS, dtype=float)
_ROWS_TO_CODE_A_LEVEL = 4


class Coded(NamedTuple):
    values: np.ndarray  # (rows, coordinates), with NaN for gaps
    levels: np.ndarray  # (rows, columns with levels), counted through all columns; -1 for gaps

    def rows(self, chosen: np.ndarray | slice) -> "Coded":
        return Coded(self.values[chosen], self.levels[chosen])


class Plan(NamedTuple):
    """What kernels need to read columns off coordinates. `first_*` have one more entry at the end.

    A column's prediction takes a slot for each level, or two for its first two moments.
    """

    first_coordinate: np.ndarray
    first_level: np.ndarray
    first_slot: np.ndarray
    nominal: np.ndarray  # whether a column has a coordinate for each common level
    homes: np.ndarray  # each level's coordinate, or -1
    points: np.ndarray  # each level's value there, and for a nominal one, the other levels' value
    grids: np.ndarray  # for each coordinate, where its first knot lies, and the step to the next
    knots: np.ndarray  # the standardised values of its column at those places


@dataclass
class Coding:
    """Numbers are standardised, and if `warped` also bent halfway towards their normal scores."""

    columns: dict[int, Column]  # those that are modelled, by place
    places: list[int]
    centres: np.ndarray
    scales: np.ndarray
    level_shares: np.ndarray
    arrays: list[np.ndarray]
    pooling: dict[int, tuple[float, float, float]]

    @property
    def plan(self) -> Plan:
        return Plan(*self.arrays)

    @classmethod
    def learn(cls, cells: Cells, described: list[Column], warped: bool) -> "Coding":
        columns = {at: c for at, c in enumerate(described) if c.kind not in (*CARRIED, "constant")}
        pooling = {at: _pooling(cells, at, c) for at, c in columns.items() if c.kind == "binomial"}
        read = [_read(cells, at, column, pooling) for at, column in columns.items()]
        numbers = np.transpose([each[0] for each in read])
        centres, scales = mean_and_sd(numbers, np.ones(len(numbers)))
        scales[scales == 0] = 1
        # Coordinates cost time. They matter most where labels can predict other labels.
        n_nominal = sum(column.kind == "categorical" for column in columns.values())
        most_coded = 8 if n_nominal < 2 else int(np.clip(64 // n_nominal, 4, 16))
        parts, shares = [], [np.empty(0)]
        for index, (column, (values, codes)) in enumerate(zip(columns.values(), read, strict=True)):
            counts = np.bincount(codes[codes >= 0], minlength=len(column.levels)) + 0.5
            shares.append(counts / counts.sum())
            if column.kind == "categorical":
                parts.append(_for_labels(counts, most_coded))
            else:
                points = (column.points - centres[index]) / scales[index]
                parts.append(
                    _for_numbers(
                        (values - centres[index]) / scales[index],
                        points,
                        warped,
                        _origin(column, centres[index], scales[index]),
                    )
                )
        nominal = np.array([column.kind == "categorical" for column in columns.values()])
        arrays = list(_joined(parts, nominal))
        return cls(columns, list(columns), centres, scales, np.concatenate(shares), arrays, pooling)

    def encode(self, cells: Cells) -> Coded:
        """A label that was not seen in fitting counts as a gap."""
        plan, n_rows = self.plan, len(cells.numbers)
        values, levels = np.empty((len(plan.grids), n_rows)), []
        for index, (place, column) in enumerate(self.columns.items()):
            numbers, codes = _read(cells, place, column, self.pooling)
            at, end = plan.first_coordinate[index : index + 2]
            first, last = plan.first_level[index : index + 2]
            if column.levels:
                levels.append(np.where(codes < 0, -1, first + codes))
            if plan.nominal[index]:
                for level in first + np.flatnonzero(plan.homes[first:last] >= 0):
                    values[plan.homes[level]] = np.where(levels[-1] == level, *plan.points[level])
                values[at:end, codes < 0] = np.nan
            else:
                standard = (numbers - self.centres[index]) / self.scales[index]
                values[at] = _through(standard, plan.grids[at], plan.knots[at])
        return Coded(values.T.copy(), np.array(levels, int).reshape(-1, n_rows).T.copy())

    def hide(self, coded: Coded, hidden: np.ndarray) -> Coded:
        """With gaps in these cells of the first rows."""
        plan, (values, levels) = self.plan, (each.copy() for each in coded)
        values[: len(hidden)][hidden.repeat(np.diff(plan.first_coordinate), axis=1)] = np.nan
        levels[: len(hidden)][hidden[:, np.diff(plan.first_level) > 0]] = -1
        return Coded(values, levels)

    def truth(self, cells: Cells) -> np.ndarray:
        """The columns as predictions give them: standardised values, or levels by number."""
        truth = np.empty((len(cells.numbers), len(self.columns)))
        for index, (place, column) in enumerate(self.columns.items()):
            numbers, codes = _read(cells, place, column, self.pooling)
            standard = (numbers - self.centres[index]) / self.scales[index]
            truth[:, index] = np.where(codes < 0, np.nan, codes) if column.levels else standard
        return truth

    def check(self) -> None:
        plan, n_columns = self.plan, len(self.columns)
        levels = np.array([len(column.levels) for column in self.columns.values()])
        owners = np.arange(n_columns).repeat(levels)
        inside = (plan.homes >= plan.first_coordinate[owners]) | (
            plan.nominal[owners] & (plan.homes == -1)
        )
        shapes = [
            (n_columns,),
            (levels.sum(), 2),
            (plan.first_coordinate[-1], 2),
            (len(plan.grids), _KNOTS),
        ]
        if not (
            [each.shape for each in (plan.nominal, plan.points, plan.grids, plan.knots)] == shapes
            and np.array_equal(plan.first_level, np.r_[0, levels.cumsum()])
            and np.array_equal(plan.first_slot, np.r_[0, np.where(levels, levels, 2).cumsum()])
            and (np.diff(plan.first_coordinate, prepend=-1) > 0).all()
            and (inside & (plan.homes < plan.first_coordinate[owners + 1])).all()
            and self.level_shares.shape == plan.homes.shape
        ):
            raise ValueError("the arrays that code its columns do not fit together")

    def points(self, index: int) -> np.ndarray:
        """A column's levels as standardised values."""
        column = self.columns[self.places[index]]
        return (column.points - self.centres[index]) / self.scales[index]

    def moments(self, index: int, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standardised mean and standard deviation, from a column's slots."""
        points = self.points(index)
        mean, square = (predicted @ np.c_[points, points**2] if len(points) else predicted).T
        return mean, np.sqrt(np.maximum(square - mean**2, 1e-14))

    def origin(self, index: int) -> float | None:
        """For a skewed column, the standardised value from which its sizes count as ratios."""
        return _origin(self.columns[self.places[index]], self.centres[index], self.scales[index])

    def unscaled(self, index: int, values: np.ndarray) -> np.ndarray:
        return self.centres[index] + self.scales[index] * values


class _Part(NamedTuple):
    """One column's share of a `Plan`."""

    homes: np.ndarray
    points: np.ndarray
    grids: np.ndarray
    knots: np.ndarray


def _origin(column: Column, centre: float, scale: float) -> float | None:
    return -(centre + column.bend / 2) / scale if column.bend and column.least >= 0 else None


def _for_labels(counts: np.ndarray, most_coded: int) -> _Part:
    size = int(np.clip(np.count_nonzero(counts >= _ROWS_TO_CODE_A_LEVEL), 1, most_coded))
    ranks = np.argsort(-counts, kind="stable").argsort()
    odds = np.sqrt((counts.sum() - counts) / counts)  # gives each coordinate mean 0 and variance 1
    grids, knots = np.tile([0.0, 1.0], (size, 1)), np.tile(_STRAIGHT, (size, 1))
    return _Part(np.where(ranks < size, ranks, -1), np.c_[odds, -1 / odds], grids, knots)


def _for_numbers(
    values: np.ndarray, levels: np.ndarray, warped: bool, origin: float | None
) -> _Part:
    grid, knots = _curve(values, warped, origin)
    points = np.c_[_through(levels, grid, knots), 0 * levels]
    return _Part(np.zeros(len(levels), int), points, np.array([grid]), knots[None])


def _joined(parts: list[_Part], nominal: np.ndarray) -> Plan:
    homes, points, grids, knots = map(np.concatenate, zip(*parts, strict=True))
    widths, n_levels = np.transpose([(len(part.grids), len(part.homes)) for part in parts])
    counts = widths, n_levels, np.where(n_levels, n_levels, 2)
    coordinates, levels, slots = (np.r_[0, each.cumsum()] for each in counts)
    homes = np.where(homes < 0, -1, homes + coordinates[:-1].repeat(n_levels))
    return Plan(coordinates, levels, slots, nominal, homes, points, grids, knots)


def _read(
    cells: Cells, place: int, column: Column, pooling: dict[int, tuple[float, float, float]]
) -> tuple[np.ndarray, np.ndarray]:
    """A column as numbers, and as levels."""
    codes = column.codes(cells, place) if column.levels else np.full(len(cells.numbers), -1)
    if column.kind == "binomial":
        trials, (rate, prior, usual) = column.trials_in(cells, place), pooling[place]
        excess = (cells.numbers[:, place] - rate * trials) / np.where(
            trials > 0, trials + prior, np.nan
        )
        return rate + excess / usual, codes
    if column.levels and (
        column.kind == "categorical" or not column.numeric or place in cells.labels
    ):
        return np.append(column.points, np.nan)[codes], codes
    return column.numbers(cells, place), codes


def _pooling(cells: Cells, place: int, column: Column) -> tuple[float, float, float]:
    """A share of few trials is drawn towards the overall rate, as in a beta-binomial model.

    Returns that rate, the number of trials that it is worth, and the mean weight left to a share.
    """
    counts, trials = cells.numbers[:, place], column.trials_in(cells, place)
    counts, trials = (each[~np.isnan(counts) & (trials > 0)] for each in (counts, trials))
    if not len(counts):
        raise ValueError(f"Column {column.name!r} has no counts whose trials are known")
    rate = counts.sum() / trials.sum()
    spread = max(rate * (1 - rate), 1e-12)
    excess = ((counts - rate * trials) ** 2 / trials - spread).sum() / spread
    prior = 1 / np.clip(excess / max((trials - 1).sum(), 1), 1e-3, 1) - 1
    return float(rate), float(prior), float(np.mean(trials / (trials + prior)))


def _curve(
    values: np.ndarray, warped: bool, origin: float | None
) -> tuple[tuple[float, float], np.ndarray]:
    """A broken line from evenly spaced coordinates to values."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if not warped or len(distinct) < 3:
        return (0.0, 1.0), _STRAIGHT
    shares = counts / counts.sum()

    def standard(numbers: np.ndarray) -> np.ndarray:
        centred = numbers - shares @ numbers
        return centred / np.sqrt(shares @ centred**2)

    plain = distinct if origin is None else np.log(distinct - origin)
    bent = standard(standard(plain) + ndtri(np.cumsum(shares) - shares / 2))
    places, step = np.linspace(bent[0], bent[-1], _KNOTS - 2, retstep=True)
    inner = np.interp(places, bent, distinct)
    # Beyond the data the line goes on at the mean slope of its outer quarter.
    quarter = len(inner) // 4
    below, above = (
        (inner[quarter] - inner[0]) / quarter,
        (inner[-1] - inner[-1 - quarter]) / quarter,
    )
    return (bent[0] - step, float(step)), np.r_[inner[0] - below, inner, inner[-1] + above]


def _through(values: np.ndarray, grid: tuple[float, float], knots: np.ndarray) -> np.ndarray:
    """The coordinates of these values."""
    piece = np.searchsorted(knots[1:-1], values)
    return grid[0] + grid[1] * (piece + (values - knots[piece]) / np.diff(knots)[piece])
