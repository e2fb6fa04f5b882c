"""Changes to a network's structure. Most give a state, which `settled` makes ready to fit."""

import numpy as np

from pauca.blocks.matrices import diagonal
from pauca.factors.network import Estimate, Network, State
from pauca.factors.search.starts import principal_scores
from pauca.factors.table import Table

_START_VARIANCE = 1e-2


def settled(table: Table, state: State, posterior: str) -> Network:
    """Fit the read-out to the features as they stand, or the rows would flee from their start."""
    network = Network(table, state, posterior)
    held = network.named("factors", "hidden", "clusters", "layer", "hidden noise")
    free = [each for each in network.model.variables if each not in held]
    for _ in range(2 if network.model.exact else 3):
        network.model.sweep(free)
    return network


def from_scores(scores: np.ndarray) -> State:
    return {"factors": Estimate(scores, _START_VARIANCE)}


def residuals(network: Network) -> np.ndarray:
    """What the network leaves unexplained, with each output scaled to variance 1."""
    table = network.table
    return table._replace(values=table.values - network.expected_values()).centred()


def factor_strengths(network: Network) -> np.ndarray:
    """How far the data narrow each factor's posterior, from 0 to 1, averaged over the rows."""
    factors, weights = network.variables["factors"], network.table.weights
    squares = factors.mean**2
    if network.n_clusters:  # a factor counts as far as any cluster uses it
        weights = network.variables["clusters"].mean.T * weights
        return (np.einsum("cn,cnk->ck", weights, squares) / (1 + weights.sum(1))[:, None]).max(0)
    return weights @ squares / weights.sum()


def with_factors(network: Network, count: int) -> State:
    """Add factors along the directions in which the residuals vary most."""
    scores, _ = principal_scores(residuals(network), network.table.weights, count)
    end = network.n_hidden + network.n_factors
    state = network.state()
    for name, estimate in state.items():
        if name.startswith("weights") or name == "layer":
            state[name] = _inserted(
                estimate, network.n_factors if name == "layer" else end, np.zeros(count)
            )
    state["factors"] = _inserted(state["factors"], network.n_factors, scores, _START_VARIANCE)
    state["relevance"] = _inserted(state["relevance"], network.n_factors, np.zeros(count))
    return state


def keeping_factors(network: Network, kept: np.ndarray) -> State:
    inputs = np.append(kept, network.n_factors)
    features = np.append(np.arange(network.n_hidden), network.n_hidden + inputs)
    choices = {"factors": kept, "relevance": kept, "layer": inputs, "weights": features}
    return _chosen(network.state(), choices)


def without_weakest_factor(network: Network) -> Network:
    kept = np.delete(np.arange(network.n_factors), factor_strengths(network).argmin())
    return settled(network.table, keeping_factors(network, kept), network.posterior)


def with_units(network: Network, layer: np.ndarray, log_precision: float) -> State:
    """Add hidden units with these incoming weights, and this little noise."""
    state, end, count = network.state(), network.n_hidden, len(layer)
    for name, estimate in state.items():
        if name.startswith("weights"):
            state[name] = _inserted(estimate, end, np.zeros(count))
    variance = np.exp(-log_precision)
    spread = np.full(layer.shape, variance / network.table.weights.sum())
    if not end:
        noise = Estimate(np.full(count, log_precision))
        return state | {"layer": Estimate(layer, spread), "hidden noise": noise}
    hidden = np.zeros(count)
    if network.posterior == "diagonal":
        hidden = state["factors"].mean @ layer[:, :-1].T + layer[:, -1]
    else:
        spread = spread[..., None] * np.eye(layer.shape[1])
    old = state["layer"]
    old_spread = np.broadcast_to(old.variance, (end, *spread.shape[1:]))
    return state | {
        "layer": Estimate(np.vstack([old.mean, layer]), np.concatenate([old_spread, spread])),
        "hidden": _inserted(state["hidden"], end, hidden, variance),
        "hidden noise": _inserted(state["hidden noise"], end, np.full(count, log_precision)),
        "hidden relevance": _inserted(state["hidden relevance"], end, np.zeros(count)),
    }


def keeping_units(network: Network, kept: np.ndarray) -> State:
    features = np.append(kept, np.arange(network.n_hidden, network.features.shape[-1]))
    own = ("hidden", "hidden noise", "hidden relevance")
    state = _chosen(network.state(), {"weights": features} | dict.fromkeys(own, kept))
    layer = state.pop("layer")
    if len(kept) == 0:
        return {name: estimate for name, estimate in state.items() if name not in own}
    spread = np.broadcast_to(layer.variance, layer.mean.shape + layer.variance.shape[2:])
    return state | {"layer": Estimate(layer.mean[kept], spread[kept])}


def _chosen(state: State, choices: dict[str, np.ndarray]) -> State:
    """Keep these units of these variables; "weights" stands for every read-out."""
    for name, (mean, spread) in state.items():
        units = choices.get("weights" if name.startswith("weights") else name)
        if units is not None:
            spread = spread[..., units, :] if spread.ndim > mean.ndim else spread
            state[name] = Estimate(mean[..., units], spread[..., units])
    return state


def _inserted(
    estimate: Estimate, place: int, means: np.ndarray, variance: float = 1e-6
) -> Estimate:
    """With new units, independent of the old ones, at `place` on the last axis."""
    mean, spread = estimate
    places, new = [place] * means.shape[-1], slice(place, place + means.shape[-1])
    mean, spread = np.insert(mean, places, 0, axis=-1), np.insert(spread, places, variance, axis=-1)
    mean[..., new] = means
    if spread.ndim > mean.ndim:
        spread[..., new] = 0
        spread = np.insert(spread, places, 0, axis=-2)
        diagonal(spread)[..., new] = variance
    return Estimate(mean, spread)
