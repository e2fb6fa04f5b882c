"""Columns of numbers that are Gaussian as they stand."""

from dataclasses import dataclass

import numpy as np

from pauca.tables.cells import Cells
from pauca.tables.summary import ColumnSummary
from pauca.tables.types.column import Column
from pauca.tables.types.levels import Constant


@dataclass
class Numeric(Column):
    """A column of numbers, which may have a lower bound."""

    lower: float = -np.inf

    @classmethod
    def learn(cls, summary: ColumnSummary, declaration: object) -> Column:
        if summary.holds_labels:
            raise ValueError(
                f"Column {summary.name!r} holds labels such as {summary.levels[-1]!r}, "
                f"so it is not {cls.kind}"
            )
        return Constant.of(summary) or cls.learn_numbers(summary, declaration is not None)

    @classmethod
    def learn_numbers(cls, summary: ColumnSummary, is_declared: bool) -> Column:
        """Return the column, given that it holds several different numbers."""
        return cls(summary.index, summary.name)

    @property
    def least_value(self) -> float:
        return self.lower


@dataclass
class Continuous(Numeric):
    """Any numbers that no other type recognises."""

    kind = "continuous"
    precedence = 1000

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        return True

    def bound_by_observed(self, cells: Cells) -> None:
        if np.nanmin(self.numbers(cells)) >= 0:
            self.lower = 0.0
