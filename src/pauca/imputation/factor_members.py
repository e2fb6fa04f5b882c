"""The linear factor model and HNFA as members of the imputer's ensemble."""

from dataclasses import dataclass

import numpy as np

from pauca.factors.inference import FittedWeights
from pauca.factors.network import Network
from pauca.factors.search.linear import fit_linear, from_principal_axes, roughly_fitted
from pauca.factors.search.nonlinear import fit_nonlinear
from pauca.imputation import kernel
from pauca.imputation.coordinates import CoordinateMap, Coordinates
from pauca.tables.encoded import EncodedTable

_NOISE_FLOOR = 1e-6  # of a coordinate's variance, so that indicators that add up to 1 do no harm
_FEW_FACTORS = 10  # with more, a full covariance does as well
# Members go on from a fit to nearly the same rows, and their average hides what is left.
_REFIT_SWEEPS = 30
_REFIT_TOL = 1e-3
_ROUNDS_FOR_NEW_ROWS = 3


@dataclass
class FactorMember:
    """A factor model of the coordinates, which takes them all as Gaussian."""

    weights: FittedWeights

    def refitted(self, rows: Coordinates, row_weights: np.ndarray) -> "FactorMember":
        """Return a member of the same size, fitted to other rows from where this one stands."""
        network = self.weights.infer(_table(rows, row_weights), most_rounds=1)
        network.model.fit(_REFIT_SWEEPS, _REFIT_TOL)
        return FactorMember(FittedWeights.of(network))

    def check(self, coordinate_map: CoordinateMap) -> None:
        """Refuse arrays from a file that would lead a kernel out of bounds."""
        if len(self.weights.posteriors["weights 0"].mean) != coordinate_map.n_coordinates:
            raise ValueError("a linear model's arrays do not fit together")

    def predict(self, rows: Coordinates, coordinate_map: CoordinateMap) -> np.ndarray:
        """Return the slots of `ColumnLayout` for each row, with zeros where a column is known."""
        network = self._infer(rows)
        moments = np.stack([network.expected_values(), network.predictive_variances()], axis=1)
        return _read_off(rows, coordinate_map, moments, np.empty((0, 0, 0)), coordinate_map.n_slots)

    def draw(
        self,
        rows: Coordinates,
        coordinate_map: CoordinateMap,
        variates: np.ndarray,
        random: np.random.RandomState,
    ) -> np.ndarray:
        """Draw each row's features from their posterior, given which its gaps are independent."""
        network = self._infer(rows)
        features = network.model.moments(network.features)
        variances, axes = np.linalg.eigh(features.cov)
        steps = np.sqrt(variances.clip(0)) * random.standard_normal(features.mean.shape)
        means = (features.mean + (axes @ steps[..., None])[..., 0]) @ network.weights().T
        moments = np.stack(np.broadcast_arrays(means, network.noise_variances()), axis=1)
        return _read_off(rows, coordinate_map, moments, variates, len(coordinate_map.columns))

    def _infer(self, rows: Coordinates) -> Network:
        return self.weights.infer(_table(rows), most_rounds=_ROUNDS_FOR_NEW_ROWS)


def linear_member(rows: Coordinates) -> FactorMember:
    """Return a linear model whose size the evidence has chosen."""
    return FactorMember(FittedWeights.of(roughly_fitted(fit_linear(_table(rows), None))))


def small_linear_member(rows: Coordinates) -> FactorMember:
    """Return one without a search, to serve only where few factors beat a full covariance."""
    network = from_principal_axes(_table(rows), None, "structured")
    if network.n_factors > _FEW_FACTORS:
        network = from_principal_axes(network.table, _FEW_FACTORS, "structured")
    network.model.fit(_REFIT_SWEEPS, _REFIT_TOL)
    return FactorMember(FittedWeights.of(network))


def nonlinear_member(rows: Coordinates, random: np.random.RandomState) -> FactorMember:
    """Return an HNFA whose sizes the evidence has chosen."""
    network = fit_nonlinear(_table(rows), None, None, "structured", random)
    return FactorMember(FittedWeights.of(network))


def _table(rows: Coordinates, weights: np.ndarray | None = None) -> EncodedTable:
    n_rows, size = rows.values.shape
    weights = np.ones(n_rows) if weights is None else weights
    return EncodedTable.gaussian(rows.values, weights, np.full(size, _NOISE_FLOOR))


def _read_off(
    rows: Coordinates,
    coordinate_map: CoordinateMap,
    moments: np.ndarray,
    variates: np.ndarray,
    width: int,
) -> np.ndarray:
    result = np.zeros((len(moments), width))
    log_shares = np.log(coordinate_map.level_shares)
    work = kernel.workspace(rows, 0, len(log_shares))
    kernel.read_off(rows.values, moments, log_shares, coordinate_map.layout, work, variates, result)
    return result
