"""Fit a mixture of linear models, and let the cost choose its numbers of clusters and factors."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from pauca._core.summaries import has_gaps
from pauca.blocks.estimate import Estimate
from pauca.factors.network import Network, Posteriors
from pauca.factors.search.growth import warm_start
from pauca.factors.search.linear import fit_linear
from pauca.factors.search.sizes import best_size, cheapest, with_fewest_factors
from pauca.factors.search.starts import principal_scores
from pauca.tables.encoded import EncodedTable

_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32)  # steps of a quarter; pruning fills in
_N_STARTS = 3  # partitions for each size, as k-means has poor optima
_K_MEANS_STEPS = 10  # EM goes on from there, so it need not converge
_SHORT_SWEEPS = 15  # enough to rank starts
_LONG_SWEEPS = 60  # enough to rank sizes
_TOL = 2e-4  # nats a row, for a sweep; sizes differ by far more
_CLUSTERS_TO_DROP = 3  # the smallest; if none of them can go, larger ones seldom can
_MOST_SCORE = 5  # a row's start in a far cluster would otherwise dominate that cluster's weights
_SCORE_VARIANCE = 0.1  # wider than a linear model's start, as the partition is rough
_TRACE = 1e-9  # the weight of a row in clusters other than its own, so that none is empty
_OPENMP = ThreadpoolController().select(user_api="openmp")  # found once, as that takes a while


def fit_mixture(
    table: EncodedTable,
    n_factors: int | None,
    n_clusters: int | None,
    random: np.random.RandomState,
) -> Network:
    """Return a network near its optimum. A size that is given stays fixed."""
    if n_clusters and n_clusters > len(table.values):
        raise ValueError(
            f"n_clusters={n_clusters}, but X has only {len(table.values)} different rows"
        )
    if n_factors and not has_gaps(table.values).any():
        values, linear_size = table.z_scores(), n_factors
    else:
        linear = _fitted(fit_linear(table, n_factors), _LONG_SWEEPS)
        values, linear_size = linear.filled_z_scores(), linear.n_factors

    def with_clusters(size: int, best: Network | None) -> Network:
        # Clusters take over part of what the linear factors explained.
        n_start_factors = n_factors or (best.n_factors if best else linear_size)
        n_starts = _N_STARTS if size > 1 else 1
        partitions = (_k_means(values, table.weights, size, random) for _ in range(n_starts))
        distinct = {_partition_key(labels): labels for labels in partitions}.values()
        starts = (
            _start(values, table.weights, np.eye(size)[each], n_start_factors) for each in distinct
        )
        trials = (
            _fitted(warm_start(table, start, "structured"), _SHORT_SWEEPS) for start in starts
        )
        trial = _fitted(cheapest(*trials), _LONG_SWEEPS)
        if n_factors:
            return trial
        return with_fewest_factors(trial, lambda smaller, _: _fitted(smaller, _SHORT_SWEEPS))

    sizes = [n_clusters] if n_clusters else [size for size in _SIZES if size <= len(values)]
    best = best_size(sizes, with_clusters)
    return best if n_clusters else _with_fewest_clusters(best)


def _k_means(
    values: np.ndarray, weights: np.ndarray, n_clusters: int, random: np.random.RandomState
) -> np.ndarray:
    """Return each row's cluster, after a few steps of k-means."""
    k_means = KMeans(n_clusters, n_init=1, max_iter=_K_MEANS_STEPS, random_state=random)
    # OpenMP's threads would ignore `n_jobs`. Too few distinct rows only leave a cluster empty.
    with (
        _OPENMP.limit(limits=1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return k_means.fit_predict(values, sample_weight=weights)


def _partition_key(labels: np.ndarray) -> bytes:
    """Return what is equal for partitions that differ only in their clusters' numbers."""
    _, first_rows, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return first_rows[inverse].tobytes()


def _start(
    values: np.ndarray, weights: np.ndarray, responsibilities: np.ndarray, n_factors: int
) -> Posteriors:
    """Start each cluster on its own principal axes."""
    counts = responsibilities.T * weights + _TRACE
    scores = np.array([principal_scores(values, each, n_factors)[0] for each in counts])
    return {
        "factors": Estimate(scores.clip(-_MOST_SCORE, _MOST_SCORE), np.array(_SCORE_VARIANCE)),
        "clusters": Estimate(responsibilities),
        "shares": Estimate(1 + counts.sum(axis=1)),
    }


def _with_fewest_clusters(best: Network) -> Network:
    """Try without each of the smallest clusters, for as long as that lowers the cost."""
    while (best.n_clusters or 0) > 1:
        sizes = best.table.weights @ best.variables["clusters"].mean
        smallest = np.argsort(sizes)[:_CLUSTERS_TO_DROP]
        trials = (_fitted(_without_cluster(best, each), 2 * _SHORT_SWEEPS) for each in smallest)
        better = next((each for each in trials if each.model.cost() < best.model.cost()), None)
        if better is None:
            break
        best = better
    return best


def _without_cluster(network: Network, cluster: int) -> Network:
    posteriors = network.posteriors()
    del posteriors["clusters"]
    for name, (mean, variance) in posteriors.items():
        if mean.ndim == 3 or name == "shares":
            if np.shape(variance)[:1] == mean.shape[:1]:
                variance = np.delete(variance, cluster, axis=0)
            posteriors[name] = Estimate(np.delete(mean, cluster, axis=0), variance)
    smaller = Network(network.table, posteriors, network.approximation)
    smaller.model.sweep(smaller.named("clusters"))
    return smaller


def _fitted(network: Network, n_sweeps: int) -> Network:
    network.model.fit(n_sweeps, _TOL)
    return network
