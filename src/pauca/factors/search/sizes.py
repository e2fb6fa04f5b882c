"""The ways of choosing by cost that the searches share."""

from collections.abc import Callable, Iterable

from pauca.factors.network import Network
from pauca.factors.search.growth import without_weakest_factor

_PATIENCE = 2  # sizes in a row without a gain; one may only have had a poor start


def cheapest(*networks: Network) -> Network:
    """Return the network with the least cost."""
    return min(networks, key=lambda network: network.model.cost())


def best_size(sizes: Iterable[int], fit: Callable[[int, Network | None], Network]) -> Network:
    """Call `fit(size, best so far)` for each size, while they gain, and return the best."""
    best = None
    n_losses = 0
    for size in sizes:
        trial = fit(size, best)
        if best is None or trial.model.cost() < best.model.cost():
            best = trial
            n_losses = 0
        else:
            n_losses += 1
        if n_losses == _PATIENCE:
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
