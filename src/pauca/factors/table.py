"""A table as the models see it: standardised numbers, shares of ones, and one-hot classes."""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from pauca._core.summaries import has_gaps, mean_and_sd, standardised

_RIDGE = 1e-14  # above rounding, for dependent columns, and far below any noise level


class Group(NamedTuple):
    """Outputs that share one read-out: all of a kind, or one categorical column's levels."""

    kind: str
    outputs: Any  # indices, or a slice
    size: int


class Table(NamedTuple):
    """One output for each column, or for each level of a categorical one. NaN is missing."""

    groups: list[Group]
    values: np.ndarray
    trials: np.ndarray  # for the binomial outputs
    weights: np.ndarray
    least_noise: np.ndarray
    limits: np.ndarray | None = None  # of the censored outputs, with shape (rows, outputs, 2)

    def rows(self, chosen: Any) -> "Table":
        return self._replace(
            values=self.values[chosen],
            trials=self.trials[chosen],
            weights=self.weights[chosen],
            limits=None if self.limits is None else self.limits[chosen],
        )

    def above(self, other: "Table") -> "Table":
        by_row = [
            name
            for name in ("values", "trials", "weights", "limits")
            if getattr(self, name) is not None
        ]
        both: Any = {n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in by_row}
        return self._replace(**both)

    def centred(self) -> np.ndarray:
        """Each modelled output at mean 0 and variance 1, with zeros where it is missing."""
        values = np.hstack([self.values[:, group.outputs] for group in self.groups])
        mean, sd = mean_and_sd(values, self.weights)
        return np.nan_to_num(standardised(values, mean, np.where(sd > 0, sd, 1)), copy=False)

    def merged(self) -> "Table":
        """Equal rows as one, and none without weight, in an order that the rows decide."""
        table = self if self.weights.all() else self.rows(self.weights > 0)
        cells = np.hstack([table.values, table.trials])
        cells[np.isnan(cells)] = np.pi
        keys = np.einsum("ij,j->i", cells, np.cos(np.arange(1.0, 1 + cells.shape[1])))
        order = np.argsort(keys)
        starts = np.append(True, np.diff(keys[order]) != 0)
        tied = np.flatnonzero(~starts)
        starts[tied] = (cells[order[tied]] != cells[order[tied - 1]]).any(axis=1)
        weights = np.add.reduceat(table.weights[order], np.flatnonzero(starts))
        return table.rows(order[starts])._replace(weights=weights)

    @property
    def is_gaussian(self) -> bool:
        return [group.kind for group in self.groups] == ["continuous"]

    def is_plain(self) -> bool:
        """Whether nearly all rows are complete, and Gaussian."""
        return self.is_gaussian and has_gaps(self.values).mean() < 0.05

    def for_linear_model(self) -> "Table":
        """Complete Gaussian rows count only by their number, mean and covariance.

        So a few made-up rows with the same three can stand for them all.
        """
        n_outputs = self.values.shape[1]
        if not self.is_gaussian:
            return self.merged()
        (group,) = self.groups
        complete = ~has_gaps(self.values[:, group.outputs]) & (self.weights > 0)
        if complete.sum() <= 4 * n_outputs:
            return self.merged()
        whole = self if complete.all() else self.rows(complete)
        total, values = whole.weights.sum(), whole.values[:, group.outputs]
        mean = whole.weights @ values / total
        scaled = values if (whole.weights == 1).all() else values * np.sqrt(whole.weights)[:, None]
        cov = scaled.T @ scaled / total - np.outer(mean, mean)
        root = np.linalg.cholesky(cov + _RIDGE * np.trace(cov + mean**2 + 1) * np.eye(group.size))
        corners = scipy.linalg.helmert(group.size + 1).T * np.sqrt(group.size + 1)
        stand_ins = np.zeros((len(corners), n_outputs))
        stand_ins[:, group.outputs] = mean + corners @ root.T
        rest = self.rows(~complete & (self.weights > 0))
        weights = np.append(np.full(len(corners), total / len(corners)), rest.weights)
        values = np.vstack([stand_ins, rest.values])
        return self._replace(values=values, trials=values[:, :0], weights=weights)
