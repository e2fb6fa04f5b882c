"""The ways of choosing by cost that the searches share."""

from collections.abc import Callable, Iterable

from pauca.factors.network import Network
from pauca.factors.search.growth import without_weakest_factor


def cheapest(*networks: Network) -> Network:
    return min(networks, key=lambda network: network.model.cost())


def best_size(sizes: Iterable[int], fit: Callable[[int, Network | None], Network]) -> Network:
    """Call `fit(size, best so far)` for each size, until two in a row bring no gain."""
    best, losses = None, 0
    for size in sizes:
        trial = fit(size, best)
        if best is None or trial.model.cost() < best.model.cost():
            best, losses = trial, 0
        elif (losses := losses + 1) == 2:
            break
    assert best is not None
    return best


def with_fewest_factors(best: Network, refit: Callable[[Network, float], Network]) -> Network:
    """Drop the weakest factor while `refit(smaller network, cost to beat)` costs no more."""
    while best.n_factors > 1:
        trial = refit(without_weakest_factor(best), best.model.cost())
        if trial.model.cost() > best.model.cost():
            break
        best = trial
    return best
