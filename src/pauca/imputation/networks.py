"""The linear model and HNFA, fitted to an imputer's coordinates."""

from dataclasses import dataclass

import numpy as np

from pauca.factors.inference import Fitted
from pauca.factors.network import Network
from pauca.factors.search.linear import fit_linear, from_axes, roughly_fitted
from pauca.factors.search.nonlinear import fit_nonlinear
from pauca.factors.table import Group, Table
from pauca.imputation import kernel
from pauca.imputation.coding import Coded, Coding

_LEAST_NOISE, _FEW = 1e-6, 10
_SWEEPS, _TOL = 30, 1e-3


@dataclass
class Factors:
    fitted: Fitted

    def refitted(self, coded: Coded, weights: np.ndarray) -> "Factors":
        network = self.fitted.infer(_table(coded, weights), most_rounds=1)
        network.model.fit(_SWEEPS, _TOL)
        return Factors(Fitted.of(network))

    def predict(self, coded: Coded, coding: Coding) -> np.ndarray:
        network = self._infer(coded)
        moments = np.stack([network.expected_values(), network.expected_variances()], axis=1)
        return _read_off(coded, coding, moments, np.empty((0, 0, 0)), coding.plan.first_slot[-1])

    def draw(
        self, coded: Coded, coding: Coding, luck: np.ndarray, random: np.random.RandomState
    ) -> np.ndarray:
        """Given a draw of the row's features, its gaps are independent."""
        network = self._infer(coded)
        features = network.model.moments(network.features)
        sizes, axes = np.linalg.eigh(features.cov)
        steps = np.sqrt(sizes.clip(0)) * random.standard_normal(features.mean.shape)
        means = (features.mean + (axes @ steps[..., None])[..., 0]) @ network.weights().T
        moments = np.stack(np.broadcast_arrays(means, network.noise()), axis=1)
        return _read_off(coded, coding, moments, luck, len(coding.columns))

    def check(self, coding: Coding) -> None:
        if len(self.fitted.means["weights 0"]) != len(coding.plan.grids):
            raise ValueError("a linear model's arrays do not fit together")

    def _infer(self, coded: Coded) -> Network:
        return self.fitted.infer(_table(coded), most_rounds=3)


def linear(coded: Coded) -> Factors:
    return Factors(Fitted.of(roughly_fitted(fit_linear(_table(coded), None))))


def few_factors(coded: Coded) -> Factors:
    """Without a search, as it need only serve where a few factors beat a full covariance."""
    network = from_axes(_table(coded), None, "structured")
    if network.n_factors > _FEW:
        network = from_axes(network.table, _FEW, "structured")
    network.model.fit(_SWEEPS, _TOL)
    return Factors(Fitted.of(network))


def nonlinear(coded: Coded, random: np.random.RandomState) -> Factors:
    return Factors(Fitted.of(fit_nonlinear(_table(coded), None, None, "structured", random)))


def _table(coded: Coded, weights: np.ndarray | None = None) -> Table:
    n_rows, size = coded.values.shape
    weights = np.ones(n_rows) if weights is None else weights
    groups, noise = [Group("continuous", slice(None), size)], np.full(size, _LEAST_NOISE)
    return Table(groups, coded.values, coded.values[:, :0], weights, noise)


def _read_off(
    coded: Coded, coding: Coding, moments: np.ndarray, luck: np.ndarray, width: int
) -> np.ndarray:
    out, logs = np.zeros((len(moments), width)), np.log(coding.level_shares)
    row = kernel.workspace(coded, 0, len(logs))
    kernel.read_off(coded.values, moments, logs, coding.plan, row, luck, out)
    return out
