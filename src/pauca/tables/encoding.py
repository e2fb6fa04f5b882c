"""How a user's cells become an `EncodedTable`, and a model's outputs become cells again."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from pauca._core.summaries import has_gaps, mean_and_sd, resolution, standardised
from pauca.saving.model import Learned
from pauca.tables.cells import Cells
from pauca.tables.describing import Declarations, describe, require_varying
from pauca.tables.encoded import EncodedTable, OutputGroup
from pauca.tables.merging import merge_equal_rows
from pauca.tables.types import Column, Likelihood
from pauca.tables.types.column import Predictions
from pauca.tables.types.continuous import Continuous

MOST_LEVELS = 100  # a soft-max keeps levels^2 numbers a row
MOST_TRANSFORMED_COLUMNS = 50  # wider tables, such as pixels, are mostly of one kind and scale
_SAMPLE_ROWS = 500  # enough to show the step to which a column was recorded
_NOISE_FLOOR = 1e-8  # of a column's variance; it keeps an exact relation from an endless density
_CENSORED_NOISE_FLOOR = 1e-2  # intervals cannot show less noise, and a fit would crawl towards it


def describe_for_factors(
    cells: Cells, declared: Declarations | None, weights: np.ndarray, may_transform: bool = True
) -> list[Column]:
    """Return the columns as a factor model takes them."""
    is_narrow = len(cells.names) <= MOST_TRANSFORMED_COLUMNS
    columns = describe(cells, declared, weights, MOST_LEVELS, may_transform and is_narrow)
    require_varying(columns, len(weights))
    return columns


@dataclass
class Encoder:
    """The columns of a table, with the centre, scale and noise floor of each of their outputs."""

    columns: list[Column]
    centres: np.ndarray
    scales: np.ndarray
    noise_floors: np.ndarray
    library: str | None
    """That of the training frame, in which new rows are drawn."""

    @classmethod
    def learn(cls, cells: Cells, columns: list[Column], weights: np.ndarray) -> "Encoder":
        """Return the encoder that standardises these rows."""
        latent = cells.numbers
        if others := _other_than_continuous(columns):
            latent = latent.copy()
            for column in others:
                latent[:, column.index] = column.latent_values(cells)

        step = 1 + np.count_nonzero(weights) // _SAMPLE_ROWS
        some = np.flatnonzero(weights)[::step]
        distinct, counts = merge_equal_rows(latent[some], weights[some])
        sample = latent[some[distinct]]
        centres, sds = mean_and_sd(sample, counts) if step == 1 else mean_and_sd(latent, weights)
        is_standardised = [bool(each.likelihood) and each.is_standardised for each in columns]
        centres = np.where(is_standardised, centres, 0)
        sds = np.where(is_standardised, sds, 1)

        # Rounding to a step adds noise of variance step^2 / 12.
        floors = np.maximum((resolution(sample) / sds) ** 2 / 12, _NOISE_FLOOR)
        floors[[each.likelihood is Likelihood.CENSORED for each in columns]] = _CENSORED_NOISE_FLOOR
        n_outputs = [column.n_outputs for column in columns]
        centres, sds, floors = np.repeat([centres, sds, floors], n_outputs, axis=1)
        return cls(columns, centres, sds, floors, cells.library)

    def saved(self) -> Learned:
        """Return it as a model file holds it."""
        return {
            "columns": [column.saved() for column in self.columns],
            "centres": self.centres,
            "scales": self.scales,
            "noise_floors": self.noise_floors,
            "library": self.library,
        }

    @classmethod
    def from_saved(cls, saved: Learned) -> "Encoder":
        """Undo `saved`."""
        columns = Column.from_saved(saved["columns"])
        return cls(
            columns, saved["centres"], saved["scales"], saved["noise_floors"], saved["library"]
        )

    @cached_property
    def spans(self) -> list[slice]:
        """The outputs of each column."""
        edges = accumulate((column.n_outputs for column in self.columns), initial=0)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @cached_property
    def groups(self) -> list[OutputGroup]:
        """The outputs that are modelled, by their likelihoods."""
        groups = []
        for likelihood in Likelihood:
            spans = [span for _, span in self._with_likelihood(likelihood)]
            if likelihood is Likelihood.SOFTMAX:
                groups += [OutputGroup(likelihood, span, span.stop - span.start) for span in spans]
            elif len(spans) == len(self.scales):
                groups.append(OutputGroup(likelihood, slice(None), len(spans)))
            elif spans:
                groups.append(OutputGroup(likelihood, [span.start for span in spans], len(spans)))
        return groups

    def encode(self, cells: Cells, weights: np.ndarray | None = None) -> EncodedTable:
        """Return the rows as a model fits them. By default each counts once."""
        weights = np.ones(len(cells.numbers)) if weights is None else weights
        outputs = cells.numbers
        if asked := self._others + [self.columns[index] for index in cells.labels]:
            outputs = outputs.repeat([column.n_outputs for column in self.columns], axis=1)
            for column in {each.index: each for each in asked}.values():
                outputs[:, self.spans[column.index]] = (
                    column.outputs(cells) if column.likelihood else 0
                )
        values = standardised(outputs, self.centres, self.scales)

        trials = [
            column.trials_in(cells) for column, _ in self._with_likelihood(Likelihood.BINOMIAL)
        ]
        intervals = [
            (column.latent_intervals(cells) - self.centres[span]) / self.scales[span]
            for column, span in self._with_likelihood(Likelihood.CENSORED)
        ]
        return EncodedTable(
            self.groups,
            values,
            np.nan_to_num(np.transpose(trials)) if trials else values[:, :0],
            weights,
            self.noise_floors,
            np.stack(intervals, axis=1) if intervals else None,
        )

    def decode(self, outputs: np.ndarray, cells: Cells) -> list[np.ndarray]:
        """Return the columns that drawn outputs, of shape (rows, outputs), stand for."""
        outputs = outputs * self.scales + self.centres
        return [
            each.from_outputs(outputs[:, self.spans[each.index]], cells) for each in self.columns
        ]

    def predictions(self, means: np.ndarray, variances: np.ndarray, cells: Cells) -> Predictions:
        """Return what to expect in each gap, given the outputs' moments, each (rows, outputs)."""
        means = means * self.scales + self.centres
        variances = variances * self.scales**2
        return {
            column.index: column.prediction(means[:, span], variances[:, span])[
                cells.gaps(column.index)
            ]
            for column, span in zip(self.columns, self.spans, strict=True)
            if not column.is_carried
        }

    def log_jacobian(self, cells: Cells, table: EncodedTable) -> np.ndarray:
        """Return what each row's cost gains in going from standard units to the data's own."""
        logs = np.log(self.scales)
        for _, span in self._with_likelihood(Likelihood.CENSORED):
            logs[span] = 0  # an interval's probability has no units
        if has_gaps(table.values).any():
            total = ~np.isnan(table.values) @ logs
        else:
            total = np.full(len(table.values), logs.sum())
        for column in self._others:
            if (own := column.log_jacobian(cells)) is not None:
                total += np.nan_to_num(own)
        return total

    @cached_property
    def _others(self) -> list[Column]:
        return _other_than_continuous(self.columns)

    def _with_likelihood(self, likelihood: Likelihood) -> Iterator[tuple[Column, slice]]:
        columns = self.columns if likelihood is Continuous.likelihood else self._others
        return ((each, self.spans[each.index]) for each in columns if each.likelihood is likelihood)


def _other_than_continuous(columns: list[Column]) -> list[Column]:
    """Continuous columns are their own outputs, so a wide table need not ask each in turn."""
    return [column for column in columns if type(column) is not Continuous]
