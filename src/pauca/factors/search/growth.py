"""Changes to a network's structure. Most give posteriors, from which `warm_start` goes on."""

import numpy as np

from pauca.blocks.estimate import Estimate
from pauca.blocks.matrices import diagonal
from pauca.factors.network import Approximation, Network, Posteriors
from pauca.factors.search.starts import principal_scores
from pauca.tables.encoded import EncodedTable

_SCORE_VARIANCE = 1e-2  # of a first guess at a factor; a wider one would shrink its weights
_NEW_WEIGHT_VARIANCE = 1e-6  # so that a new weight changes nothing until it is fitted
_OF_HIDDEN_UNITS = ("hidden", "hidden noise", "hidden relevance")


def warm_start(table: EncodedTable, start: Posteriors, approximation: Approximation) -> Network:
    """Return a network whose read-out is fitted to the features as they stand.

    Under a read-out that is not yet fitted, the rows would leave their start at the first sweep.
    """
    network = Network(table, start, approximation)
    held = network.named("factors", "hidden", "clusters", "layer", "hidden noise")
    free = [each for each in network.model.variables if each not in held]
    n_sweeps = 2 if network.model.exact else 3  # bounds that are not conjugate settle more slowly
    for _ in range(n_sweeps):
        network.model.sweep(free)
    return network


def from_scores(scores: np.ndarray) -> Posteriors:
    """Return a start that has only these factors, of shape (rows, factors)."""
    return {"factors": Estimate(scores, np.array(_SCORE_VARIANCE))}


def residuals(network: Network) -> np.ndarray:
    """Return what the network leaves unexplained, with each output scaled to variance 1."""
    table = network.table
    return table._replace(values=table.values - network.expected_values()).z_scores()


def factor_reliabilities(network: Network) -> np.ndarray:
    """Return the mean square of each factor's scores: from 0 if nothing is known, up to 1."""
    squares = network.variables["factors"].mean ** 2
    weights = network.table.weights
    if not network.n_clusters:
        return weights @ squares / weights.sum()
    weights = network.variables["clusters"].mean.T * weights
    by_cluster = np.einsum("cn,cnk->ck", weights, squares) / (1 + weights.sum(axis=1))[:, None]
    return by_cluster.max(axis=0)  # a factor counts as far as any cluster uses it


def with_factors(network: Network, count: int) -> Posteriors:
    """Add factors along the directions in which the residuals vary most."""
    scores, _ = principal_scores(residuals(network), network.table.weights, count)
    posteriors, end, zeros = network.posteriors(), network.n_factors, np.zeros(count)
    for name, estimate in posteriors.items():
        if name.startswith("weights"):
            posteriors[name] = _inserted(estimate, network.n_hidden + end, zeros)
        elif name in ("layer", "relevance"):
            posteriors[name] = _inserted(estimate, end, zeros)
    posteriors["factors"] = _inserted(posteriors["factors"], end, scores, _SCORE_VARIANCE)
    return posteriors


def keeping_factors(network: Network, kept: np.ndarray) -> Posteriors:
    """Drop all factors but those with these numbers."""
    inputs = np.append(kept, network.n_factors)
    features = np.append(np.arange(network.n_hidden), network.n_hidden + inputs)
    choices = {"factors": kept, "relevance": kept, "layer": inputs, "weights": features}
    return _selected(network.posteriors(), choices)


def without_weakest_factor(network: Network) -> Network:
    """Return a warm start without the least reliable factor."""
    kept = np.delete(np.arange(network.n_factors), factor_reliabilities(network).argmin())
    return warm_start(network.table, keeping_factors(network, kept), network.approximation)


def with_units(network: Network, layer: np.ndarray, log_precision: float) -> Posteriors:
    """Add hidden units with these incoming weights, (units, factors + 1), and this little noise."""
    posteriors, end, count = network.posteriors(), network.n_hidden, len(layer)
    for name, estimate in posteriors.items():
        if name.startswith("weights"):
            posteriors[name] = _inserted(estimate, end, np.zeros(count))
    noise_variance = np.exp(-log_precision)
    log_precisions = np.full(count, log_precision)
    variances = np.full(layer.shape, noise_variance / network.table.weights.sum())
    if not end:
        return posteriors | {
            "layer": Estimate(layer, variances),
            "hidden noise": Estimate(log_precisions),
        }

    if network.approximation == "diagonal":
        hidden = posteriors["factors"].mean @ layer[:, :-1].T + layer[:, -1]
    else:  # which holds offsets from those values, and a covariance for each unit's weights
        hidden = np.zeros(count)
        variances = variances[..., None] * np.eye(layer.shape[1])
    old = posteriors["layer"]
    old_variances = np.broadcast_to(old.variance, (end, *variances.shape[1:]))
    return posteriors | {
        "layer": Estimate(np.vstack([old.mean, layer]), np.concatenate([old_variances, variances])),
        "hidden": _inserted(posteriors["hidden"], end, hidden, noise_variance),
        "hidden noise": _inserted(posteriors["hidden noise"], end, log_precisions),
        "hidden relevance": _inserted(posteriors["hidden relevance"], end, np.zeros(count)),
    }


def keeping_units(network: Network, kept: np.ndarray) -> Posteriors:
    """Drop all hidden units but those with these numbers."""
    features = np.append(kept, np.arange(network.n_hidden, network.features.shape[-1]))
    choices = {"weights": features} | dict.fromkeys(_OF_HIDDEN_UNITS, kept)
    posteriors = _selected(network.posteriors(), choices)
    layer = posteriors.pop("layer")
    if len(kept) == 0:
        return {name: each for name, each in posteriors.items() if name not in _OF_HIDDEN_UNITS}
    variances = np.broadcast_to(layer.variance, layer.mean.shape + layer.variance.shape[2:])
    return posteriors | {"layer": Estimate(layer.mean[kept], variances[kept])}


def _selected(posteriors: Posteriors, choices: dict[str, np.ndarray]) -> Posteriors:
    """Keep these entries on the last axis of these variables. "weights" means every read-out."""
    for name, (mean, variance) in posteriors.items():
        kept = choices.get("weights" if name.startswith("weights") else name)
        if kept is not None:
            variance = variance[..., kept, :] if variance.ndim > mean.ndim else variance
            posteriors[name] = Estimate(mean[..., kept], variance[..., kept])
    return posteriors


def _inserted(
    estimate: Estimate,
    index: int,
    new_means: np.ndarray,
    new_variance: float = _NEW_WEIGHT_VARIANCE,
) -> Estimate:
    """Return the estimate with independent new entries, from `index` on along its last axis."""
    count = new_means.shape[-1]
    positions, new = [index] * count, slice(index, index + count)
    mean = np.insert(estimate.mean, positions, 0, axis=-1)
    mean[..., new] = new_means
    variance = np.insert(estimate.variance, positions, new_variance, axis=-1)
    if variance.ndim > mean.ndim:  # covariance matrices
        variance[..., new] = 0
        variance = np.insert(variance, positions, 0, axis=-2)
        diagonal(variance)[..., new] = new_variance
    return Estimate(mean, variance)
