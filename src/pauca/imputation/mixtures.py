"""A mixture of Student-t clusters with full covariances, and what it says of rows with gaps."""

from dataclasses import dataclass

import numpy as np

from pauca._kernels.dense import aligned_zeros, padded
from pauca._kernels.sweep import SWEEP_LANES
from pauca.blocks.matrices import diagonal, invert
from pauca.imputation import kernel
from pauca.imputation.coordinates import CoordinateMap, Coordinates
from pauca.saving.model import Learned


@dataclass
class StudentMixture:
    """A member of the imputer's ensemble. With one cluster and light tails, it is a Gaussian."""

    lanes: kernel.MixtureLanes

    @classmethod
    def from_moments(
        cls,
        sizes: np.ndarray,
        means: np.ndarray,
        covariances: np.ndarray,
        level_shares: np.ndarray,
        degrees_of_freedom: float,
    ) -> "StudentMixture":
        """Return clusters of so many rows. Each array has an axis of clusters first."""
        precisions, log_determinants = invert(covariances)
        parameters = {
            "means": means,
            "precisions": precisions,
            "variances": diagonal(covariances),
            "log_normalisers": np.log(sizes) - log_determinants / 2,
            "level_log_probabilities": np.log(level_shares),
            "degrees_of_freedom": degrees_of_freedom,
        }
        return cls.from_saved(parameters)

    @classmethod
    def from_saved(cls, saved: Learned) -> "StudentMixture":
        """Undo `saved`. Spare lanes repeat the last cluster, but have no weight."""
        n_clusters = len(saved["log_normalisers"])
        clusters = np.minimum(np.arange(padded(n_clusters, SWEEP_LANES)), n_clusters - 1)
        log_normalisers = saved["log_normalisers"][clusters]
        log_normalisers[n_clusters:] = -np.inf
        lanes = kernel.MixtureLanes(
            _in_bundles(saved["means"][clusters]),
            _in_bundles(saved["precisions"][clusters]),
            saved["variances"][clusters],
            log_normalisers,
            saved["level_log_probabilities"][clusters].T.copy(),
            float(saved["degrees_of_freedom"]),
        )
        return cls(lanes)

    def saved(self) -> Learned:
        """Return the parameters with an axis of clusters first, as a model file holds them."""
        lanes, is_used = self.lanes, self._is_used
        return {
            "means": _by_cluster(lanes.means)[is_used],
            "precisions": _by_cluster(lanes.precisions)[is_used],
            "variances": lanes.variances[is_used],
            "log_normalisers": lanes.log_normalisers[is_used],
            "level_log_probabilities": lanes.level_log_probabilities.T[is_used],
            "degrees_of_freedom": lanes.degrees_of_freedom,
        }

    def check(self, coordinate_map: CoordinateMap) -> None:
        """Refuse arrays from a file that would lead a kernel out of bounds."""
        size, n_bundles = coordinate_map.n_coordinates, len(self.lanes.means)
        n_lanes = n_bundles * SWEEP_LANES
        expected = [
            (n_bundles, size, SWEEP_LANES),
            (n_bundles, size, size, SWEEP_LANES),
            (n_lanes, size),
            (n_lanes,),
            (len(coordinate_map.level_shares), n_lanes),
        ]
        if [np.shape(each) for each in self.lanes[:-1]] != expected or not n_bundles:
            raise ValueError("a mixture's arrays do not fit together")

    def predict(self, rows: Coordinates, coordinate_map: CoordinateMap) -> np.ndarray:
        """Return the slots of `ColumnLayout` for each row, with zeros where a column is known."""
        slots = np.zeros((len(rows.values), coordinate_map.n_slots))
        kernel.predict(rows, self.lanes, coordinate_map.layout, self._workspace(rows), slots)
        return slots

    def draw(
        self, rows: Coordinates, coordinate_map: CoordinateMap, variates: np.ndarray, _: object
    ) -> np.ndarray:
        """Return a standardised value or a level's number for each gap, as (rows, columns)."""
        drawn = np.zeros((len(variates), len(coordinate_map.columns)))
        kernel.draw(rows, self.lanes, coordinate_map.layout, self._workspace(rows), variates, drawn)
        return drawn

    def filled(self, rows: Coordinates) -> np.ndarray:
        """Return the coordinates with the first cluster's conditional means in the gaps."""
        filled = np.empty(rows.values.shape)
        kernel.fill(rows, self.lanes, self._workspace(rows), filled)
        return filled

    def e_step(self, rows: Coordinates, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each cluster's expected sum of (x, 1)(x, 1)', and its count of each level."""
        size = rows.values.shape[1] + 1
        counts = np.zeros(self.lanes.level_log_probabilities.T.shape)
        sums = aligned_zeros((len(counts), size, padded(size, SWEEP_LANES)))
        kernel.e_step(rows, weights, self.lanes, self._workspace(rows), sums, counts)
        lower = sums[self._is_used, :, :size]
        return np.where(np.tri(size, dtype=bool), lower, lower.mT), counts[self._is_used]

    def conditional_variances(self) -> np.ndarray:
        """Return each coordinate's variance given all the others, in the first cluster."""
        return 1 / diagonal(self.lanes.precisions[0, :, :, 0])

    @property
    def _is_used(self) -> np.ndarray:
        return self.lanes.log_normalisers > -np.inf

    def _workspace(self, rows: Coordinates) -> kernel.Workspace:
        return kernel.workspace(
            rows, len(self.lanes.means), len(self.lanes.level_log_probabilities)
        )


def _in_bundles(values: np.ndarray) -> np.ndarray:
    """Return an array of (clusters, ...) as (bundles, ..., lanes)."""
    bundles = aligned_zeros((len(values) // SWEEP_LANES, *values.shape[1:], SWEEP_LANES))
    bundles[...] = np.moveaxis(values.reshape(-1, SWEEP_LANES, *values.shape[1:]), 1, -1)
    return bundles


def _by_cluster(bundles: np.ndarray) -> np.ndarray:
    return np.moveaxis(bundles, -1, 1).reshape(-1, *bundles.shape[1:-1])
