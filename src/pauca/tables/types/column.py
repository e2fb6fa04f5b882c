"""`Column`: all that a type of column says, with the answers that hold for plain numbers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from enum import Enum, auto
from typing import Any, ClassVar

import numpy as np

from pauca.tables.cells import Cells, Dtype
from pauca.tables.summary import ColumnSummary

Predictions = dict[int, np.ndarray]
"""For a column's index, what a model expects in its gaps.

That is a mean of shape (gaps,), or for a column with levels their probabilities, (gaps, levels).
"""


class Likelihood(Enum):
    """How a factor model's outputs give a column's cells. Groups of outputs come in this order."""

    GAUSSIAN = auto()
    CENSORED = auto()  # a Gaussian value of which only an interval is seen
    BERNOULLI = auto()
    BINOMIAL = auto()
    SOFTMAX = auto()


class Measurement(Enum):
    """The level of measurement (Stevens, 1946), by which the imputer treats a column."""

    NOMINAL = auto()
    BINARY = auto()
    ORDINAL = auto()
    INTERVAL = auto()


@dataclass
class Column:
    """One column of a fitted table. Each type is a subclass, whose fields are saved."""

    index: int
    name: Hashable

    kind: ClassVar[str]
    """The type's name, in `columns=`, in `column_types_` and in model files."""
    is_declarable: ClassVar[bool] = True
    may_be_empty: ClassVar[bool] = True
    """Whether a declared column with no value is carried, and not left to `learn`."""
    precedence: ClassVar[int | None] = None
    """Types are asked whether they recognise a column in this order. None is never inferred."""
    likelihood: ClassVar[Likelihood | None] = Likelihood.GAUSSIAN
    """None leaves the column out of factor models."""
    measurement: ClassVar[Measurement | None] = Measurement.INTERVAL
    """None leaves the column out of the imputer's models."""
    is_carried: ClassVar[bool] = False
    """Whether the column passes through with its gaps unfilled."""
    is_standardised: ClassVar[bool] = True
    """Whether a factor model centres and scales its latent values."""
    types: ClassVar[dict[str, type["Column"]]] = {}
    """Every type, by its `kind`."""

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            Column.types[cls.kind] = cls

    # Describing

    @classmethod
    def recognises(cls, summary: ColumnSummary) -> bool:
        """Return whether a column has this type, given that no earlier type has claimed it."""
        return False

    @classmethod
    def is_declared_by(cls, declaration: object) -> bool:
        """Return whether an entry of `columns=` asks for this type."""
        return cls.is_declarable and isinstance(declaration, str) and declaration == cls.kind

    @classmethod
    def learn(cls, summary: ColumnSummary, declaration: Any) -> "Column":
        """Return the column, or a simpler one that fits. `declaration` is None if inferred."""
        return cls(summary.index, summary.name)

    def describe_others(self, columns: list["Column"], declared: Mapping[int, object]) -> None:
        """Replace any other columns whose type follows from this one's."""

    def saved(self) -> dict[str, Any]:
        """Return the column as plain values, for a model file."""
        return {"type": self.kind} | {
            each.name: getattr(self, each.name) for each in fields(self)[1:]
        }

    @staticmethod
    def from_saved(saved: list[dict[str, Any]]) -> list["Column"]:
        """Return a table's columns from what `saved` gave for each."""
        return [
            Column.types[each["type"]](index, **{k: v for k, v in each.items() if k != "type"})
            for index, each in enumerate(saved)
        ]

    # The cells as numbers

    @property
    def n_levels(self) -> int:
        """The number of values that the column can take, or 0 if it is not limited to a list."""
        return 0

    @property
    def points(self) -> np.ndarray:
        """Its levels as numbers, of shape (levels,)."""
        return np.empty(0)

    def numbers(self, cells: Cells) -> np.ndarray:
        """Return the cells' own numbers, of shape (rows,), and refuse labels."""
        if self.index in cells.labels and not cells.gaps(self.index).all():
            raise ValueError(f"Column {self.name!r} must hold numbers, but holds labels")
        return cells.numbers[:, self.index]

    def values(self, cells: Cells) -> np.ndarray:
        """Return the cells in the units of every model's `Predictions`, with NaN for gaps.

        These are its `numbers`, unless they depend on another column, as a share of trials does.
        `in_own_units` is the way back. The shape is (rows,).
        """
        return self.numbers(cells)

    def codes(self, cells: Cells) -> np.ndarray:
        """Return each cell's level by number, or -1 if it is missing or is none of the levels."""
        return np.full(len(cells.numbers), -1)

    # For factor models

    @property
    def n_outputs(self) -> int:
        """The number of a factor model's outputs that stand for the column."""
        return 1

    def output_names(self) -> list[str]:
        """Return a name for each output, for a report."""
        return [str(self.name)]

    def latent_values(self, cells: Cells) -> np.ndarray:
        """Return the cells on the scale on which they are Gaussian, of shape (rows,)."""
        return cells.numbers[:, self.index]

    def outputs(self, cells: Cells) -> np.ndarray:
        """Return what the likelihood observes, before it is standardised, as (rows, n_outputs)."""
        self.numbers(cells)
        return self.latent_values(cells)[:, None]

    def latent_intervals(self, cells: Cells) -> np.ndarray:
        """For the censored likelihood, return the ends of each cell's interval, as (rows, 2)."""
        raise NotImplementedError

    def trials_in(self, cells: Cells) -> np.ndarray:
        """For the binomial likelihood, return each row's number of trials."""
        raise NotImplementedError

    def log_jacobian(self, cells: Cells) -> np.ndarray | None:
        """Return log |d cell / d latent value| for each row, or None if no density is changed."""
        return None

    def prediction(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return the means of `values`, or the levels' probabilities, given the outputs' moments.

        Those have the shape (rows, n_outputs), and are no longer standardised.
        """
        return means[:, 0]

    def draw_conditions(self, cells: Cells, random: np.random.RandomState) -> None:
        """Put into new, empty rows whatever the column's likelihood takes as given."""

    def from_outputs(self, outputs: np.ndarray, cells: Cells) -> np.ndarray:
        """Return the cells that drawn outputs of shape (rows, n_outputs) stand for."""
        return outputs[:, 0]

    # For the imputer

    @property
    def log_origin(self) -> float | None:
        """The value from which the sizes of errors count as ratios, or None if they do not."""
        return None

    def bound_by_observed(self, cells: Cells) -> None:
        """Narrow the values that gaps may get to what the training cells suggest."""

    def shrinkage(self, cells: Cells) -> list[float]:
        """Return any parameters that `regressor` needs, as learned from the training cells."""
        return []

    def regressor(self, cells: Cells, shrinkage: list[float]) -> np.ndarray:
        """Return the numbers by which the column predicts others, of shape (rows,)."""
        return self.values(cells)

    def as_drawn(self, values: np.ndarray) -> np.ndarray:
        """Return continuous random draws as the column would have recorded them."""
        return values

    # Filling gaps, under any model

    @property
    def least_value(self) -> float:
        """The least value that a gap may get."""
        return -np.inf

    @property
    def greatest_value(self) -> float:
        """The greatest value that a gap may get."""
        return np.inf

    def constrain_others(self, cells: Cells, predictions: Predictions) -> None:
        """Change the predictions for other columns where this column's cells rule them out."""

    def in_own_units(self, cells: Cells, predictions: Predictions) -> np.ndarray:
        """Turn the column's prediction from the units of `values` into those of its cells."""
        return predictions[self.index]

    def needs_valid_values(self, dtype: Dtype) -> bool:
        """Return whether its gaps must get whole numbers or levels, and may not get means."""
        return dtype is not None

    def fill_values(self, prediction: np.ndarray, dtype: Dtype) -> np.ndarray:
        """Return a valid value for each gap, from its prediction or from a random draw."""
        means = prediction.clip(self.least_value, self.greatest_value)
        return means.round() if self.needs_valid_values(dtype) else means

    def fill_limits(
        self, ends: np.ndarray, prediction: np.ndarray, best: np.ndarray, dtype: Dtype
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Move the `ends` of the imputer's intervals to values around `best` that a gap may take.

        They have the shape (2, gaps). Returns None if the column's values have no order.
        """
        low, high = ends
        if self.needs_valid_values(dtype):
            low, high = np.ceil(low), np.floor(high)
        return low.clip(self.least_value, best), high.clip(best, self.greatest_value)
