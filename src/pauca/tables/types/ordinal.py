"""Columns of levels in order, such as answers from 1 to 5."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr, ndtri

from pauca.tables.cells import Cells, Label
from pauca.tables.summary import MOST_ORDINAL_LEVELS, ColumnSummary
from pauca.tables.types.binary import Binary
from pauca.tables.types.column import Column, Likelihood, Measurement
from pauca.tables.types.levels import Constant, Discrete, require_few_levels


@dataclass
class Ordinal(Discrete):
    """A latent Gaussian value, cut at the thresholds that give each level its share of the rows."""

    shares: list[float] = field(default_factory=list)

    kind = "ordinal"
    precedence = 60
    likelihood = Likelihood.CENSORED
    measurement = Measurement.ORDINAL

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        has_few_values = len(summary.values) <= MOST_ORDINAL_LEVELS and summary.is_whole
        return summary.may_transform and has_few_values and summary.has_enough_rows

    @classmethod
    def is_declared_by(cls, declaration: object) -> bool:
        """A list gives the levels from low to high."""
        return isinstance(declaration, list | tuple) or super().is_declared_by(declaration)

    @classmethod
    def learn(cls, summary: ColumnSummary, declaration: list[Label] | str | None) -> Column:
        order = _order(summary, declaration)
        levels, counts = [summary.levels[index] for index in order], summary.counts[order]
        require_few_levels(summary, summary.most_levels, f"the limit is {summary.most_levels:,}")
        fields = summary.index, summary.name, levels, declaration is not None
        if len(levels) == 2:
            return Binary(*fields)
        return Constant.of(summary) or cls(*fields, shares=(counts / counts.sum()).tolist())

    def latent_values(self, cells: Cells) -> np.ndarray:
        """Return the normal score of the middle of each cell's level."""
        values = self.values(cells)
        scores = ndtri(np.cumsum(self.shares) - np.divide(self.shares, 2))
        return np.where(np.isnan(values), np.nan, scores[self._nearest_level(values)])

    def outputs(self, cells: Cells) -> np.ndarray:
        return self.latent_values(cells)[:, None]

    def latent_intervals(self, cells: Cells) -> np.ndarray:
        values = self.values(cells)
        ends = self._thresholds[self._nearest_level(values)[:, None] + [0, 1]]
        return np.where(np.isnan(values)[:, None], np.nan, ends)

    def prediction(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return np.diff(ndtr((self._thresholds - means) / np.sqrt(variances)))

    def from_outputs(self, outputs: np.ndarray, cells: Cells) -> np.ndarray:
        return self.labels(np.searchsorted(self._thresholds[1:-1], outputs[:, 0]))

    @property
    def _thresholds(self) -> np.ndarray:
        """The edges of the levels on the latent scale, from minus to plus infinity."""
        return ndtri([0, *np.cumsum(self.shares[:-1]), 1])

    def _nearest_level(self, values: np.ndarray) -> np.ndarray:
        order = np.argsort(self.points)
        points = self.points[order]
        return order[np.searchsorted((points[1:] + points[:-1]) / 2, values)]


def _order(summary: ColumnSummary, declaration: list[Label] | str | None) -> np.ndarray:
    """Return the positions of the summary's levels from low to high."""
    name, levels = summary.name, summary.levels
    if isinstance(declaration, list | tuple):
        ranks = {level: rank for rank, level in enumerate(declaration)}
        if unlisted := [level for level in levels if level not in ranks]:
            raise ValueError(
                f"Column {name!r} holds {unlisted[0]!r}, which is not in {declaration}"
            )
        return np.argsort([ranks[level] for level in levels])
    if any(isinstance(level, str) for level in levels):
        raise ValueError(
            f"The labels of column {name!r} have no known order; in place of 'ordinal', list "
            f"them from low to high. They include {levels[:10]}"
        )
    return np.arange(len(levels))
