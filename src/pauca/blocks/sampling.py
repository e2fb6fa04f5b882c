"""Ancestral sampling: new rows from a model, each block drawn given the values of its parents."""

from collections.abc import Sequence

import numpy as np

from pauca.blocks.block import Block, Term, Variable, WiringError
from pauca.blocks.observations import Observation


def ancestral_sample(terms: Sequence[Term], random: np.random.RandomState) -> list[np.ndarray]:
    """Return a new array of shape (rows, outputs) for each observation, in order.

    `terms` is what `Model` is given: observations, or a `Mixture` of them. A variable that all rows
    share is held at its posterior mean, and each row's own variables and cluster are drawn from
    their priors. The data are not looked at, so missing cells are drawn like any other.
    """
    values: dict[Block, np.ndarray] = {}

    def value_of(block: Block) -> np.ndarray:
        if block.links_rows:
            raise WiringError(f"{block} links rows, so they cannot be drawn independently")
        if block not in values:
            if isinstance(block, Variable) and not block.per_row:
                values[block] = block.point_estimate()
            else:
                values[block] = block.sample(random, *map(value_of, block.parents))
        return values[block]

    def from_own_cluster(observation: Observation) -> np.ndarray:
        if observation.gate is None:
            return value_of(observation)
        clusters = value_of(observation.gate).argmax(axis=1)
        return value_of(observation)[clusters, np.arange(len(clusters))]

    members = [member for term in terms for member in getattr(term, "members", [term])]
    return [from_own_cluster(member) for member in members if isinstance(member, Observation)]
