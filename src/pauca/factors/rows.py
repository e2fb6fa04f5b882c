"""The posteriors that each row has of its own: taking some out, and putting some back."""

import numpy as np

from pauca.blocks.estimate import Estimate
from pauca.factors.network import PER_ROW, Network, Posteriors


def row_posteriors(network: Network) -> Posteriors:
    """Return a copy of the rows' own posteriors, in which no two rows share a variance."""
    posteriors = {}
    for name, (mean, variance) in network.posteriors().items():
        if name in PER_ROW:
            shape = mean.shape + np.shape(variance)[mean.ndim :]
            posteriors[name] = Estimate(mean.copy(), np.array(np.broadcast_to(variance, shape)))
    return posteriors


def take_rows(posteriors: Posteriors, rows: np.ndarray) -> Posteriors:
    """Return the posteriors of some rows."""
    return {
        name: Estimate(*(part[_index(estimate, rows)] for part in estimate))
        for name, estimate in posteriors.items()
    }


def put_rows(posteriors: Posteriors, rows: np.ndarray, new: Posteriors) -> None:
    """Replace the posteriors of some rows."""
    for name, estimate in posteriors.items():
        for part, values in zip(estimate, new[name], strict=True):
            part[_index(estimate, rows)] = values


def _index(estimate: Estimate, rows: np.ndarray) -> tuple[slice | np.ndarray, ...]:
    """The axis of rows follows any axis of clusters."""
    return (*[slice(None)] * (estimate.mean.ndim - 2), rows)
