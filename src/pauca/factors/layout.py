"""How a user's cells become a `Table`, and a model's outputs become cells again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from pauca._core.summaries import distinct_rows, has_gaps, mean_and_sd, resolution, standardised
from pauca.factors import scales
from pauca.factors.table import Group, Table
from pauca.tables.cells import Cells
from pauca.tables.columns import CARRIED, Column
from pauca.tables.describing import describe, require_varying

MOST_LEVELS = 100  # a soft-max keeps levels^2 numbers a row
MOST_RESCALED_COLUMNS = 50
_SAMPLE_ROWS = 500
_LEAST_NOISE = 1e-8  # of a column's variance
_LEAST_CENSORED_NOISE = 1e-2

# The likelihood that each type of column has.
_GROUPS = {
    "continuous": ("continuous", "skewed", "positive"),
    "censored": scales.CENSORED,
    "binary": ("binary",),
    "binomial": ("binomial",),
}


def model_columns(
    cells: Cells, declared: Mapping[Any, Any] | None, weights: np.ndarray, rescale: bool = True
) -> list[Column]:
    """A wide table is mostly of one kind, such as pixels, whose columns should share a scale."""
    narrow = len(cells.names) <= MOST_RESCALED_COLUMNS
    columns = describe(cells, declared, weights, MOST_LEVELS, rescale and narrow)
    require_varying(columns, len(weights))
    return columns


@dataclass
class Layout:
    """How cells become a `Table`, as learned from the training rows."""

    columns: list[Column]
    centres: np.ndarray
    scales: np.ndarray
    least_noise: np.ndarray
    library: str | None

    @classmethod
    def learn(cls, cells: Cells, columns: list[Column], weights: np.ndarray) -> "Layout":
        kinds = np.array([column.kind for column in columns])
        numbers, scaled = (
            _numbers(cells, columns),
            np.isin(kinds, [*_GROUPS["continuous"], "count"]),
        )
        every = 1 + np.count_nonzero(weights) // _SAMPLE_ROWS
        some = np.flatnonzero(weights)[::every]
        sample, counts = distinct_rows(numbers[some], weights[some])
        centres, sds = mean_and_sd(*((sample, counts) if every == 1 else (numbers, weights)))
        centres, sds = np.where(scaled, centres, 0), np.where(scaled, sds, 1)
        least = np.maximum((resolution(sample) / sds) ** 2 / 12, _LEAST_NOISE)
        least[np.isin(kinds, scales.CENSORED)] = _LEAST_CENSORED_NOISE
        widths = [column.width for column in columns]
        centres, sds, least = np.repeat([centres, sds, least], widths, axis=1)
        return cls(columns, centres, sds, least, cells.library)

    def outputs(self, *kinds: str) -> Iterator[tuple[int, Column, int]]:
        """Each column of these kinds, or of any, with its place and its first output."""
        starts = accumulate((column.width for column in self.columns), initial=0)
        for place, (column, start) in enumerate(zip(self.columns, starts, strict=False)):
            if not kinds or column.kind in kinds:
                yield place, column, start

    def groups(self) -> list[Group]:
        groups = []
        for group, kinds in _GROUPS.items():
            if outputs := [start for _, _, start in self.outputs(*kinds)]:
                everything = len(outputs) == len(self.scales)
                groups.append(Group(group, slice(None) if everything else outputs, len(outputs)))
        for _, column, start in self.outputs("categorical"):
            groups.append(Group(column.kind, slice(start, start + column.width), column.width))
        return groups

    def table(self, cells: Cells, weights: np.ndarray) -> Table:
        if not cells.labels and all(column.kind == "continuous" for column in self.columns):
            values = standardised(cells.numbers, self.centres, self.scales)
            groups = [Group("continuous", slice(None), len(self.columns))]
            return Table(groups, values, values[:, :0], weights, self.least_noise)
        numbers, widths = _numbers(cells, self.columns), [column.width for column in self.columns]
        numbers = numbers if max(widths) == 1 else numbers.repeat(widths, 1)
        values, trials, limits = standardised(numbers, self.centres, self.scales), [], []
        for place, column, start in self.outputs():
            if column.kind in ("binary", "categorical"):
                shares = _shares(cells, place, column)[:, -column.width :]
                values[:, start : start + column.width] = shares
            elif column.kind in (*CARRIED, "constant", "trials"):
                values[:, start] = 0
            elif column.kind in scales.CENSORED:
                ends = scales.limits(column, column.values(cells, place))
                limits.append((ends - self.centres[start]) / self.scales[start])
            elif column.kind == "binomial":
                trials.append(column.trials_in(cells, place))
                values[:, start] /= np.where(trials[-1] > 0, trials[-1], np.nan)
            elif place in cells.labels:
                column.numbers(cells, place)
        counts = np.nan_to_num(np.transpose(trials)) if trials else values[:, :0]
        stacked = np.stack(limits, axis=1) if limits else None
        return Table(self.groups(), values, counts, weights, self.least_noise, stacked)

    def guesses(self, means: np.ndarray, variances: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each column's mean in its own units, or its levels' probabilities. Counts stay shares."""
        means, variances = means * self.scales + self.centres, variances * self.scales**2
        for place, column, start in self.outputs():
            own = means[:, start]
            if column.bend or column.kind == "ordinal":
                yield place, scales.expected(column, own, variances[:, start])
            elif column.kind == "binary":
                yield place, np.column_stack([1 - own, own])
            elif column.kind == "trials":
                typical = next(c.trials for c in self.columns if c.trials_column == place)
                yield place, np.full(len(own), np.median(typical))
            elif column.kind not in CARRIED:
                yield place, means[:, start : start + column.width] if column.levels else own

    def log_jacobian(self, cells: Cells, table: Table) -> np.ndarray:
        """What each row's cost gains in going from standard units to the data's own."""
        logs = np.log(self.scales)
        logs[[start for _, _, start in self.outputs("count")]] = 0
        gappy = has_gaps(table.values).any()
        total = ~np.isnan(table.values) @ logs if gappy else np.full(len(table.values), logs.sum())
        for place, column, _ in self.outputs("skewed", "positive"):
            total += np.nan_to_num(scales.log_stretch(column, cells.numbers[:, place]))
        return total


def _numbers(cells: Cells, columns: list[Column]) -> np.ndarray:
    """The cells' numbers, on the hidden scale of the columns that have one."""
    numbers = cells.numbers
    for place, column in enumerate(columns):
        if column.bend or column.kind == "ordinal":
            numbers = numbers.copy() if numbers is cells.numbers else numbers
            numbers[:, place] = scales.hidden(column, column.values(cells, place))
    return numbers


def _shares(cells: Cells, place: int, column: Column) -> np.ndarray:
    """One output for each level. A column of zeros and ones may hold shares in between."""
    numbers = cells.numbers[:, [place]]
    if (
        place not in cells.labels
        and column.levels == [0, 1]
        and not ((numbers < 0) | (numbers > 1)).any()
    ):
        return np.hstack([1 - numbers, numbers])
    one_hot = np.vstack([np.eye(len(column.levels)), np.full(len(column.levels), np.nan)])
    return one_hot[column.known_codes(cells, place)]
