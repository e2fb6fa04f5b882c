"""Ancestral sampling: new rows from a model, each block drawn given the values of its parents."""

from collections.abc import Sequence

import numpy as np

from pauca.blocks.block import Block, WiringError
from pauca.blocks.graph import with_members
from pauca.blocks.observations import Observation
from pauca.blocks.term import Term, Variable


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

    return [from_own_cluster(term) for term in with_members(terms) if isinstance(term, Observation)]
