"""How a user's cells become a `Table`, and a model's outputs become cells again."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from pauca.factors.cells import Cells
from pauca.factors.columns import Column
from pauca.factors.summaries import distinct_rows, has_gaps, mean_and_sd, resolution, standardised
from pauca.factors.table import Group, Table

_SAMPLE_ROWS = 500
_LEAST_NOISE = 1e-8  # of a column's variance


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
        continuous = np.array([column.kind == "continuous" for column in columns])
        widths = [column.width for column in columns]
        every = 1 + np.count_nonzero(weights) // _SAMPLE_ROWS
        some = np.flatnonzero(weights)[::every]
        sample, counts = distinct_rows(cells.numbers[some], weights[some])
        whole = (sample, counts) if every == 1 else (cells.numbers, weights)
        centres, scales = mean_and_sd(*whole)
        centres, scales = np.where(continuous, centres, 0), np.where(continuous, scales, 1)
        least = np.maximum((resolution(sample) / scales) ** 2 / 12, _LEAST_NOISE)
        centres, scales, least = np.repeat([centres, scales, least], widths, axis=1)
        layout = cls(columns, centres, scales, least, cells.library)
        if not layout.groups():
            raise ValueError(
                f"No column varies over these {len(weights)} samples, so there is nothing to fit"
            )
        return layout

    def starts(self) -> list[int]:
        """Each column's first output, and then the number of outputs."""
        return [0, *accumulate(column.width for column in self.columns)]

    def groups(self) -> list[Group]:
        starts, groups = self.starts(), []
        for kind in "continuous", "binary", "binomial":
            outputs = [
                at for at, column in zip(starts, self.columns, strict=False) if column.kind == kind
            ]
            if outputs:
                groups.append(
                    Group(
                        kind, slice(None) if len(outputs) == starts[-1] else outputs, len(outputs)
                    )
                )
        for at, column in zip(starts, self.columns, strict=False):
            if column.kind == "categorical":
                groups.append(Group(column.kind, slice(at, at + column.width), column.width))
        return groups

    def table(self, cells: Cells, weights: np.ndarray) -> Table:
        starts, trials = self.starts(), []
        widths = np.diff(starts)
        numbers = cells.numbers if widths.max() == 1 else cells.numbers.repeat(widths, 1)
        values = standardised(numbers, self.centres, self.scales)
        for place, column in enumerate(self.columns):
            outputs = slice(starts[place], starts[place + 1])
            if column.kind in ("binary", "categorical"):
                values[:, outputs] = _shares(cells, place, column)[:, -column.width :]
            elif (
                column.kind != "constant" and place in cells.labels and not cells.gaps(place).all()
            ):
                raise ValueError(f"Column {column.name!r} must hold numbers, but holds labels")
            elif column.kind == "binomial":
                trials.append(_trials(cells, place, column))
                values[:, outputs] /= np.where(trials[-1] > 0, trials[-1], np.nan)[:, None]
        counts = np.transpose(trials) if trials else values[:, :0]
        return Table(self.groups(), values, np.nan_to_num(counts), weights, self.least_noise)

    def cells_from(self, outputs: np.ndarray) -> list[np.ndarray]:
        """Each column in its own units, or as its likeliest level. Counts stay shares."""
        values, columns = outputs * self.scales + self.centres, []
        for start, column in zip(self.starts(), self.columns, strict=False):
            own = values[:, start : start + column.width]
            if column.levels:
                codes = (own[:, 0] > 0.5) * 1 if column.kind == "binary" else own.argmax(axis=1)
                columns.append(column.labels(codes))
            else:
                columns.append(own[:, 0])
        return columns

    def log_jacobian(self, table: Table) -> np.ndarray:
        """What each row's cost gains in going from standard units to the data's own."""
        logs = np.log(self.scales)
        if has_gaps(table.values).any():
            return ~np.isnan(table.values) @ logs
        return np.full(len(table.values), logs.sum())


def _shares(cells: Cells, place: int, column: Column) -> np.ndarray:
    """One output for each level. A column of zeros and ones may hold shares in between."""
    numbers = cells.numbers[:, [place]]
    if (
        place not in cells.labels
        and column.levels == [0, 1]
        and not ((numbers < 0) | (numbers > 1)).any()
    ):
        return np.hstack([1 - numbers, numbers])
    codes = {level: code for code, level in enumerate([*column.levels, None])}
    try:
        found = [codes[value] for value in cells.column(place)]
    except KeyError as error:
        raise ValueError(
            f"Column {column.name!r} holds {error.args[0]!r}, which is not among its levels "
            f"{column.levels[:10]}. Make it missing, or fit with another type in columns=."
        ) from None
    return np.vstack([np.eye(len(column.levels)), np.full(len(column.levels), np.nan)])[found]


def _trials(cells: Cells, place: int, column: Column) -> np.ndarray:
    counts = cells.numbers[:, place]
    fixed = column.trials_column is None
    trials = (
        np.full(len(counts), column.trials[0]) if fixed else cells.numbers[:, column.trials_column]
    )
    if (wrong := ~np.isnan(counts) & ~((counts >= 0) & (counts <= trials))).any():
        row = wrong.argmax()
        raise ValueError(
            f"X[{row}, {column.name!r}] counts {counts[row]:g} out of {trials[row]:g} trials"
        )
    return trials
