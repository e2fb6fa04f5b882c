"""All three factor models, as one declaration over the blocks.

Each row has features, which feed one linear read-out and then one likelihood a column:

    linear     (s, 1)
    HNFA       (exp(-h^2), s, 1), with h = B (s, 1) + noise
    mixture    (s, 1) in each cluster

The weights of each feature share a learned prior precision, its "relevance". That is automatic
relevance determination (ARD; MacKay, 1994), which switches off the factors that are not needed.
"""

from typing import Any, Literal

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
    Term,
    Variable,
)
from pauca.blocks.estimate import Estimate
from pauca.blocks.logistic import logistic_moments, tilted_bound
from pauca.blocks.sampling import ancestral_sample
from pauca.tables.encoded import EncodedTable, OutputGroup
from pauca.tables.types import Likelihood

# Priors, for columns of variance 1 and for logits. All are logarithms of precisions.
_BIAS_PRIOR = -np.log(9)  # a standard deviation of 3 covers any bias
_HYPERPRIOR = -np.log(9)  # of each learned log-precision, so precisions may vary 400-fold
_NOISE_PRIOR_MEAN = 1.0  # about a third of a column's variance is noise
_HIDDEN_NOISE_PRIOR_MEAN = 8.0  # hidden units are all but deterministic
_LOGIT_NOISE_CEILING = 8.0  # beyond this, a binomial column has no overdispersion to speak of
_LOGIT_START_VARIANCE = 0.1  # about that of an empirical logit from 40 trials

# A discrete cell is a threshold on its output plus logistic or Gumbel noise of this variance.
_THRESHOLD_NOISE = {
    Likelihood.BERNOULLI: np.pi**2 / 3,
    Likelihood.BINOMIAL: np.pi**2 / 3,
    Likelihood.SOFTMAX: np.pi**2 / 6,
}

Posteriors = dict[str, Estimate]
"""The posterior of each variable, by its name in the network and in model files.

It must have "factors". With "layer" there are hidden units, and with "shares" clusters.
"""

Approximation = Literal["structured", "diagonal", "point"]
"""The form of the posterior: joint within a row, fully factorised, or maximum likelihood."""

PER_ROW = ("factors", "hidden", "logits", "clusters")


class Network:
    """The blocks of a model for one table. It takes its sizes and its start from `start`."""

    def __init__(
        self, table: EncodedTable, start: Posteriors, approximation: Approximation
    ) -> None:
        self.table = table
        self.approximation = approximation
        self.n_rows = len(table.values)
        self.n_factors = start["factors"].mean.shape[-1]
        self.n_hidden = len(start["layer"].mean) if "layer" in start else 0
        self.n_clusters = len(start["shares"].mean) if "shares" in start else None
        self.variables: dict[str, Variable] = {}
        self.read_outs: list[Gaussian] = []
        self._start = start
        self._weight_posterior = "joint" if approximation == "structured" else approximation

        factors = self._gaussian(
            "factors",
            self.n_factors,
            rows=self.n_rows,
            clusters=self.n_clusters,
            posterior="diagonal" if approximation == "diagonal" else "joint",
        )
        relevance = self._log_precision("relevance", self.n_factors, clusters=self.n_clusters)
        prior: Block = Stack(relevance, _BIAS_PRIOR)
        self.features: Block = Stack(factors, 1)
        if self.n_hidden:
            self.features, prior = self._hidden_layer(factors, prior)
        self.observations = [
            self._observe(index, group, prior) for index, group in enumerate(table.groups)
        ]

        self.terms: list[Term] = [self._mixture()] if self.n_clusters else [*self.observations]
        fed_by_factors: list[Any] = self.read_outs + self.named("layer")
        self.rotations = [Rotation(factors, fed_by_factors)] if factors.joint else []
        weights = None if (table.weights == 1).all() else table.weights
        self.model = Model(*self.terms, weights=weights, moves=self.rotations)

    def posteriors(self) -> Posteriors:
        """Return the posteriors as they stand, from which another network can start."""
        return {name: Estimate(*each.posterior[:2]) for name, each in self.variables.items()}

    def named(self, *names: str) -> list[Variable]:
        """Return those of these variables that the network has."""
        return [variable for name, variable in self.variables.items() if name in names]

    def weights(self) -> np.ndarray:
        """Return the read-out's mean, as ([clusters,] outputs, features), with 0 if unmodelled."""
        *clusters, _, n_features = self.read_outs[0].shape
        weights = np.zeros((*clusters, self.table.values.shape[1], n_features))
        for group, read_out in zip(self.table.groups, self.read_outs, strict=True):
            weights[..., group.outputs, :] = read_out.mean
        return weights

    def noise_variances(self) -> np.ndarray:
        """Return each output's noise variance, with the noise behind any threshold."""
        variances = np.zeros(self.table.values.shape[1])
        for index, group in enumerate(self.table.groups):
            variances[group.outputs] = _THRESHOLD_NOISE.get(group.likelihood, 0)
            for log_precision in self.named(f"noise {index}"):
                variances[group.outputs] += 1 / log_precision.moments().exp
        return variances

    def filled_z_scores(self) -> np.ndarray:
        """Return `EncodedTable.z_scores`, with expected values in the gaps."""
        values = self.table.values
        filled = np.where(np.isnan(values), self.expected_values(), values)
        return self.table._replace(values=filled).z_scores()

    def expected_values(self) -> np.ndarray:
        """Return the posterior means, (rows, outputs). Discrete outputs have probabilities."""
        expected = np.zeros(self.table.values.shape)
        for group, observation in zip(self.table.groups, self.observations, strict=True):
            first, *others = map(self.model.moments, observation.parents)
            match group.likelihood:
                case Likelihood.GAUSSIAN:
                    values = first.mean @ others[0].mean.mT
                case Likelihood.CENSORED:
                    values = first.mean
                case Likelihood.SOFTMAX:
                    values = tilted_bound(first)[1]
                case _:
                    values = logistic_moments(first)[1]
            expected[:, group.outputs] = self._over_clusters(values)
        return expected

    def predictive_variances(self) -> np.ndarray:
        """Return the variance of a new value of each output, with its noise, as (rows, outputs)."""
        variances = np.tile(self.noise_variances(), (self.n_rows, 1))
        for group, weights in zip(self.table.groups, self.read_outs, strict=True):
            if group.likelihood in (Likelihood.GAUSSIAN, Likelihood.CENSORED):
                inputs = map(self.model.moments, (self.features, weights))
                output = Linear(self.features, weights).forward(*inputs)
                between_clusters = (output.mean - self._over_clusters(output.mean)) ** 2
                variances[:, group.outputs] += self._over_clusters(output.var + between_clusters)
        return variances

    def sample(self, random: np.random.RandomState) -> np.ndarray:
        """Draw outputs of shape (rows, outputs) from the model, whatever the table holds."""
        outputs = np.zeros(self.table.values.shape)
        for group, drawn in zip(
            self.table.groups, ancestral_sample(self.terms, random), strict=True
        ):
            outputs[:, group.outputs] = drawn
        return outputs

    def _hidden_layer(self, factors: Gaussian, prior: Block) -> tuple[Block, Block]:
        """Return the features of HNFA, and the prior of the weights that read them out."""
        shape = (self.n_hidden, self.n_factors + 1)
        layer = self._gaussian("layer", shape, 0.0, prior, posterior=self._weight_posterior)
        noise = self._log_precision("hidden noise", self.n_hidden, _HIDDEN_NOISE_PRIOR_MEAN)
        prior = Stack(self._log_precision("hidden relevance", self.n_hidden), prior)
        noise_variance = 1 / np.exp(self._start["hidden noise"].mean)

        if self.approximation == "structured":
            start = self._start.get("hidden", Estimate(np.zeros(()), noise_variance))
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
            hidden.posterior = hidden.posterior_from(mean, noise_variance)
        return Stack(Bump(hidden), inputs), prior

    def _observe(self, index: int, group: OutputGroup, prior: Block) -> Observation:
        """Return the likelihood of one group of outputs, with a read-out of its own."""
        data = self.table.values[:, group.outputs]
        weights = self._gaussian(
            f"weights {index}",
            (group.size, self.features.shape[-1]),
            0.0,
            prior,
            clusters=self.n_clusters,
            posterior=self._weight_posterior,
        )
        self.read_outs.append(weights)
        if group.likelihood is Likelihood.SOFTMAX:
            return Softmax(data, Linear(self.features, weights, joint=True))
        if group.likelihood is Likelihood.BERNOULLI:
            return Binary(data, Linear(self.features, weights))

        is_binomial = group.likelihood is Likelihood.BINOMIAL
        ceiling = (
            _LOGIT_NOISE_CEILING if is_binomial else -np.log(self.table.noise_floors[group.outputs])
        )
        noise = self._log_precision(
            f"noise {index}", group.size, _NOISE_PRIOR_MEAN, ceiling=ceiling
        )
        if group.likelihood is Likelihood.GAUSSIAN:
            return Regression(data, self.features, weights, noise)
        output = Linear(self.features, weights)
        if is_binomial:
            return self._overdispersed_binomial(data, output, noise)
        assert self.table.intervals is not None
        return Censored(self.table.intervals[..., 0], self.table.intervals[..., 1], output, noise)

    def _overdispersed_binomial(self, shares: np.ndarray, output: Block, noise: Block) -> Binary:
        trials = self.table.trials
        logits = self._gaussian(
            "logits",
            shares.shape[1],
            output,
            noise,
            rows=self.n_rows,
            clusters=self.n_clusters,
            where=~np.isnan(shares),
        )
        if "logits" not in self._start:
            successes = np.nan_to_num(shares) * trials
            empirical_logits = np.log((successes + 0.5) / (trials - successes + 0.5))
            logits.posterior = logits.posterior_from(empirical_logits, _LOGIT_START_VARIANCE)
        return Binary(shares, logits, weight=trials)

    def _mixture(self) -> Mixture:
        counts = self._start["shares"].mean
        shares = LogShares(len(counts), start=counts)
        start = self._start["clusters"].mean if "clusters" in self._start else 1 / len(counts)
        clusters = Mixture(*self.observations, start=start, log_shares=shares)
        self.variables |= {"shares": shares, "clusters": clusters}
        return clusters

    def _log_precision(self, name: str, size: int, mean: float = 0.0, **options: Any) -> Gaussian:
        posterior = "point" if self.approximation == "point" else "diagonal"
        return self._gaussian(name, size, mean, _HYPERPRIOR, posterior=posterior, **options)

    def _gaussian(self, name: str, *arguments: Any, **options: Any) -> Gaussian:
        mean, variance = self._start.get(name, Estimate(np.zeros(())))
        variable = Gaussian(*arguments, start=mean, start_spread=variance, **options)
        self.variables[name] = variable
        return variable

    def _over_clusters(self, values: np.ndarray) -> np.ndarray:
        """Average values of shape (clusters, rows, outputs) by each row's responsibilities."""
        if not self.n_clusters:
            return values
        return np.einsum("nc,cnd->nd", self.variables["clusters"].mean, values)


def shared_part(posteriors: Posteriors) -> Posteriors:
    """Return the posteriors of the variables that all rows share."""
    return {name: estimate for name, estimate in posteriors.items() if name not in PER_ROW}
