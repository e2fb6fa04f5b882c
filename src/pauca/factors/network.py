"""All three factor models, as one declaration over the blocks.

Each row has features, which feed one linear read-out and then one likelihood a column:

    linear     (s, 1)
    HNFA       (exp(-h^2), s, 1), with h = B (s, 1) + noise
    mixture    (s, 1) in each cluster

A network takes its sizes and its starting point from a `State`.
"""

from typing import Any

import numpy as np

from pauca.blocks import (
    Binary,
    Block,
    Bump,
    Censored,
    Gaussian,
    HiddenLayer,
    Linear,
    LogShares,
    Mixture,
    Model,
    Observation,
    Regression,
    Rotation,
    Softmax,
    Stack,
    Variable,
)
from pauca.blocks.estimate import Estimate
from pauca.blocks.logistic import logistic_moments, tilted_bound
from pauca.factors.table import Group, Table

# Priors, for columns of variance 1 and for logits. All four are logarithms of precisions.
_BIAS = -np.log(9)
_LOG_PRECISION = -np.log(9)  # of the log-precisions that are learned
_USUAL_NOISE, _USUAL_HIDDEN_NOISE = 1.0, 8.0

_THRESHOLD_NOISE = {
    "continuous": 0,
    "censored": 0,
    "binary": np.pi**2 / 3,
    "binomial": np.pi**2 / 3,
    "categorical": np.pi**2 / 6,
}


State = dict[str, Estimate]
"""Posteriors by name. It must have "factors"; "layer" adds hidden units, and "shares" clusters."""

PER_ROW = ("factors", "hidden", "logits", "clusters")


class Network:
    """`posterior` is "structured", "diagonal", or "point" for maximum likelihood."""

    def __init__(self, table: Table, state: State, posterior: str) -> None:
        self.table, self.posterior, self._start = table, posterior, state
        self.variables: dict[str, Variable] = {}
        self.read_outs: list[Gaussian] = []
        self.n_rows, self.n_factors = len(table.values), state["factors"].mean.shape[-1]
        self.n_hidden = len(state["layer"].mean) if "layer" in state else 0
        self.n_clusters = len(state["shares"].mean) if "shares" in state else None
        self._for_weights = "joint" if posterior == "structured" else posterior

        kind = "diagonal" if posterior == "diagonal" else "joint"
        factors = self._gaussian(
            "factors", self.n_factors, rows=self.n_rows, clusters=self.n_clusters, posterior=kind
        )
        prior: Block = Stack(
            self._log_precision("relevance", self.n_factors, clusters=self.n_clusters), _BIAS
        )
        features: Block = Stack(factors, 1)
        if self.n_hidden:
            features, prior = self._hidden_layer(factors, prior)
        self.features = features
        self.observations = [
            self._observe(*each, features, prior) for each in enumerate(table.groups)
        ]

        terms: list[Any] = self.observations
        if self.n_clusters:
            shares = LogShares(self.n_clusters, start=state["shares"].mean)
            start = state["clusters"].mean if "clusters" in state else 1 / self.n_clusters
            terms = [Mixture(*self.observations, start=start, log_shares=shares)]
            self.variables |= {"shares": shares, "clusters": terms[0]}
        fed = self.read_outs + ([self.variables["layer"]] if self.n_hidden else [])
        self.rotations = [Rotation(factors, fed)] if factors.joint else []  # type: ignore[arg-type]
        weights = None if (table.weights == 1).all() else table.weights
        self.terms, self.model = terms, Model(*terms, weights=weights, moves=self.rotations)

    def _hidden_layer(self, factors: Gaussian, prior: Block) -> tuple[Block, Block]:
        shape = (self.n_hidden, self.n_factors + 1)
        layer = self._gaussian("layer", shape, 0.0, prior, posterior=self._for_weights)
        noise = self._log_precision("hidden noise", self.n_hidden, _USUAL_HIDDEN_NOISE)
        prior = Stack(self._log_precision("hidden relevance", self.n_hidden), prior)
        if self.posterior == "structured":
            start = self._start.get(
                "hidden", Estimate(np.zeros(()), 1 / self._start_precision("hidden noise"))
            )
            features = HiddenLayer(
                factors, layer, noise, start=start.mean, start_spread=start.variance
            )
            self.variables["hidden"] = features.offset
            return features, prior
        inputs = Stack(factors, 1)
        hidden = self._gaussian(
            "hidden", self.n_hidden, Linear(inputs, layer), noise, rows=self.n_rows
        )
        if "hidden" not in self._start:
            mean = factors.mean @ layer.mean[:, :-1].T + layer.mean[:, -1]
            hidden.posterior = hidden.belief(mean, 1 / self._start_precision("hidden noise"))
        return Stack(Bump(hidden), inputs), prior

    def _observe(self, index: int, group: Group, features: Block, prior: Block) -> Observation:
        shape, data = (group.size, features.shape[-1]), self.table.values[:, group.outputs]
        weights = self._gaussian(
            f"weights {index}",
            shape,
            0.0,
            prior,
            clusters=self.n_clusters,
            posterior=self._for_weights,
        )
        self.read_outs.append(weights)
        if group.kind == "categorical":
            return Softmax(data, Linear(features, weights, joint=True))
        if group.kind == "binary":
            return Binary(data, Linear(features, weights))
        ceiling = (
            8.0 if group.kind == "binomial" else -np.log(self.table.least_noise[group.outputs])
        )
        noise = self._log_precision(f"noise {index}", group.size, _USUAL_NOISE, ceiling=ceiling)
        if group.kind == "continuous":
            return Regression(data, features, weights, noise)
        output = Linear(features, weights)
        if self.table.limits is not None and group.kind == "censored":
            return Censored(self.table.limits[..., 0], self.table.limits[..., 1], output, noise)
        logits = self._gaussian(
            "logits",
            group.size,
            output,
            noise,
            rows=self.n_rows,
            clusters=self.n_clusters,
            where=~np.isnan(data),
        )
        if "logits" not in self._start:
            ones, trials = np.nan_to_num(data) * self.table.trials, self.table.trials
            logits.posterior = logits.belief(np.log((ones + 0.5) / (trials - ones + 0.5)), 0.1)
        return Binary(data, logits, weight=self.table.trials)

    def _log_precision(self, name: str, size: int, usual: float = 0.0, **options: Any) -> Gaussian:
        kind = "point" if self.posterior == "point" else "diagonal"
        return self._gaussian(name, size, usual, _LOG_PRECISION, posterior=kind, **options)

    def _gaussian(self, name: str, *arguments: Any, **options: Any) -> Gaussian:
        mean, spread = self._start.get(name, Estimate(np.zeros(())))
        self.variables[name] = variable = Gaussian(
            *arguments, start=mean, start_spread=spread, **options
        )
        return variable

    def _start_precision(self, name: str) -> np.ndarray:
        return np.exp(self._start[name].mean)

    def state(self) -> State:
        return {
            name: Estimate(*variable.posterior[:2]) for name, variable in self.variables.items()
        }

    def named(self, *names: str) -> list[Variable]:
        return [variable for name, variable in self.variables.items() if name in names]

    def weights(self) -> np.ndarray:
        """The read-out's mean, with a row of zeros for each output that is not modelled."""
        *clusters, _, n_features = self.read_outs[0].shape
        weights = np.zeros((*clusters, self.table.values.shape[1], n_features))
        for group, read_out in zip(self.table.groups, self.read_outs, strict=True):
            weights[..., group.outputs, :] = read_out.mean
        return weights

    def noise(self) -> np.ndarray:
        """Each output's variance. A discrete one is a threshold on logistic or Gumbel noise."""
        noise = np.zeros(self.table.values.shape[1])
        for index, group in enumerate(self.table.groups):
            noise[group.outputs] = _THRESHOLD_NOISE[group.kind]
            for variable in self.named(f"noise {index}"):
                noise[group.outputs] += 1 / variable.moments().exp
        return noise

    def filled(self) -> np.ndarray:
        """`Table.centred`, with expected values in the gaps."""
        values = self.table.values
        return self.table._replace(
            values=np.where(np.isnan(values), self.expected_values(), values)
        ).centred()

    def expected_values(self) -> np.ndarray:
        """Every output's posterior mean; for a binary or categorical one, a probability."""
        expected = np.zeros(self.table.values.shape)
        for group, observation in zip(self.table.groups, self.observations, strict=True):
            first, *others = map(self.model.moments, observation.parents)
            if group.kind == "continuous":
                values = first.mean @ others[0].mean.mT
            elif group.kind == "censored":
                values = first.mean
            elif group.kind == "categorical":
                values = tilted_bound(first)[1]
            else:
                values = logistic_moments(first)[1]
            expected[:, group.outputs] = self._over_clusters(values)
        return expected

    def expected_variances(self) -> np.ndarray:
        """Of a new value of each continuous or censored output, with its noise."""
        variances = np.tile(self.noise(), (self.n_rows, 1))
        for group, weights in zip(self.table.groups, self.read_outs, strict=True):
            if group.kind in ("continuous", "censored"):
                inputs = map(self.model.moments, (self.features, weights))
                output = Linear(self.features, weights).forward(*inputs)
                spread = output.var + (output.mean - self._over_clusters(output.mean)) ** 2
                variances[:, group.outputs] += self._over_clusters(spread)
        return variances

    def _over_clusters(self, values: np.ndarray) -> np.ndarray:
        if not self.n_clusters:
            return values
        return np.einsum("nc,cnd->nd", self.variables["clusters"].mean, values)


def shared_part(state: State) -> State:
    return {name: estimate for name, estimate in state.items() if name not in PER_ROW}
