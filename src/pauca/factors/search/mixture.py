"""Fit a mixture of linear models, and let the cost choose its numbers of clusters and factors."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from pauca._core.summaries import has_gaps
from pauca.factors.network import Estimate, Network, State
from pauca.factors.search.growth import settled
from pauca.factors.search.linear import fit_linear
from pauca.factors.search.sizes import best_size, cheapest, with_fewest_factors
from pauca.factors.search.starts import principal_scores
from pauca.factors.table import Table

_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32)
_STARTS = 3
_SHORT, _LONG, _TOL = 15, 60, 2e-4


def fit_mixture(
    table: Table, n_factors: int | None, n_clusters: int | None, random: np.random.RandomState
) -> Network:
    """A network near its optimum. A size that is given stays fixed."""
    if n_clusters and n_clusters > len(table.values):
        raise ValueError(
            f"n_clusters={n_clusters}, but X has only {len(table.values)} different rows"
        )
    if n_factors and not has_gaps(table.values).any():
        values, first_size = table.centred(), n_factors
    else:
        linear = _fitted(fit_linear(table, n_factors), _LONG)
        values, first_size = linear.filled(), linear.n_factors

    def with_clusters(size: int, best: Network | None) -> Network:
        # Clusters take over part of what the linear factors explained.
        k = n_factors or (best.n_factors if best else first_size)
        n_starts = _STARTS if size > 1 else 1
        partitions = (_partition(values, table.weights, size, random) for _ in range(n_starts))
        different = {_groups(owners): owners for owners in partitions}.values()
        starts = (_start(values, table.weights, np.eye(size)[owners], k) for owners in different)
        trials = (_fitted(settled(table, state, "structured"), _SHORT) for state in starts)
        trial = _fitted(cheapest(*trials), _LONG)
        if n_factors:
            return trial
        return with_fewest_factors(trial, lambda smaller, _: _fitted(smaller, _SHORT))

    sizes = [n_clusters] if n_clusters else [size for size in _SIZES if size <= len(values)]
    best = best_size(sizes, with_clusters)
    return best if n_clusters else _with_fewest_clusters(best)


def _partition(
    values: np.ndarray, weights: np.ndarray, n_clusters: int, random: np.random.RandomState
) -> np.ndarray:
    """Each row's cluster, after a few steps of k-means."""
    centres = kmeans_plusplus(values, n_clusters, sample_weight=weights, random_state=random)[0]
    owners = np.full(len(values), -1)
    for _ in range(10):
        owners, before = ((centres**2).sum(1) - 2 * (values @ centres.T)).argmin(1), owners
        if np.array_equal(owners, before):
            break
        counts = np.eye(n_clusters)[:, owners] * weights + 1e-9
        centres = counts @ values / counts.sum(1, keepdims=True)
    return owners


def _groups(owners: np.ndarray) -> bytes:
    """The same for partitions that differ only in their clusters' numbers."""
    _, firsts, numbers = np.unique(owners, return_index=True, return_inverse=True)
    return firsts[numbers].tobytes()


def _start(values: np.ndarray, weights: np.ndarray, members: np.ndarray, n_factors: int) -> State:
    """Each cluster on its own principal axes."""
    counts = members.T * weights + 1e-9
    scores = [principal_scores(values, each, n_factors)[0].clip(-5, 5) for each in counts]
    return {
        "factors": Estimate(np.array(scores), 0.1),
        "clusters": Estimate(members),
        "shares": Estimate(1 + counts.sum(1)),
    }


def _with_fewest_clusters(best: Network) -> Network:
    """Try without each of the three smallest clusters, for as long as that lowers the cost."""
    while (best.n_clusters or 0) > 1:
        smallest = np.argsort(best.table.weights @ best.variables["clusters"].mean)[:3]
        trials = (_fitted(_without_cluster(best, cluster), 2 * _SHORT) for cluster in smallest)
        better = next((each for each in trials if each.model.cost() < best.model.cost()), None)
        if better is None:
            break
        best = better
    return best


def _without_cluster(network: Network, cluster: int) -> Network:
    state = network.state()
    del state["clusters"]
    for name, (mean, spread) in state.items():
        if mean.ndim == 3 or name == "shares":
            spread = (
                np.delete(spread, cluster, 0) if np.shape(spread)[:1] == mean.shape[:1] else spread
            )
            state[name] = Estimate(np.delete(mean, cluster, 0), spread)
    smaller = Network(network.table, state, network.posterior)
    smaller.model.sweep(smaller.named("clusters"))
    return smaller


def _fitted(network: Network, sweeps: int) -> Network:
    network.model.fit(sweeps, _TOL)
    return network
