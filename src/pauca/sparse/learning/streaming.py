"""Learning from more rows than memory holds: in this process, or on a cluster's workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from pauca._core.order import ShuffledOrder
from pauca._core.workers import Workers
from pauca.sparse.learning.initialisation import largest_magnitude, require_range, unit_rows
from pauca.sparse.learning.learner import Learner, LearnerConfig
from pauca.sparse.learning.schedule import Batch
from pauca.sparse.learning.state import LearnerState
from pauca.streams import source as sources
from pauca.streams.runners import Runner
from pauca.streams.shards import Shard, concatenate_rows, naming, row_indices
from pauca.streams.source import Source

_SAMPLE_ROWS_PER_ATOM = 2  # at least, so that every atom can start from a row
_LEAST_WEIGHT = np.float32(1e-20)  # an atom that no task used is the plain mean of their copies

# Rows in row groups or chunks are read in pieces: more are smaller, but each has an overhead.
_READ_PIECES = 8
_MIN_PIECE_ROWS = 4096  # fewer do not repay the checks of a piece


class Portion(NamedTuple):
    """Rows that fit in memory together, and the batches that they make."""

    shards: list[Shard]
    batches: list[Batch]


def draw_sample(
    source: Source, n_atoms: int, random: np.random.RandomState, runner: Runner
) -> np.ndarray:
    """Return a (rows, features) sample from all over a source, or all of a small one."""
    count = max(source.rows_in(sources.SMALL_CELLS), _SAMPLE_ROWS_PER_ATOM * n_atoms)
    return concatenate_rows(
        list(runner.map(_read_checked, source.draw(count, random, read_all_groups=True)))
    )


def draw_portions(
    source: Source, batches: Iterable[Batch], random: np.random.RandomState
) -> Iterator[Portion]:
    """Yield the batches in groups that fit in memory, with rows drawn at random for each group."""
    max_rows = source.rows_in(sources.SMALL_CELLS)
    group: list[Batch] = []
    n_rows = 0
    for batch in batches:
        if group and n_rows + batch.size > max_rows:
            yield Portion(source.draw(n_rows, random), group)
            group = []
            n_rows = 0
        group.append(batch)
        n_rows += batch.size
    if group:
        yield Portion(source.draw(n_rows, random), group)


def learn_from_portions(
    learner: Learner,
    portions: Iterable[Portion],
    scale: float,
    workers: Workers,
    replace_dead: bool,
) -> None:
    """Learn from each portion in turn, while the next one is read."""

    def read(portion: Portion) -> tuple[np.ndarray, list[Batch]]:
        return concatenate_rows(
            [_read_checked(shard, scale) for shard in portion.shards]
        ), portion.batches

    for X, batches in workers.map_jobs(read, portions, max_pending=2):
        order = ShuffledOrder(len(X), np.random.RandomState(learner.steps))
        learner.learn(X, order, 0, batches, replace_dead)
        del X  # before another is read


def learn_in_parallel(
    state: LearnerState, config: LearnerConfig, tasks: Sequence[list[Portion]], runner: Runner
) -> LearnerState:
    """Let each task move its own copy of the atoms, and return the state that merges them.

    This is parameter averaging, in which each copy of an atom is weighted by its energy.
    """
    n_tasks = len(tasks)
    totals: Any = 0, 0, 0, 0
    for result in runner.map(partial(_run_task, state.divided_among(n_tasks), config), tasks):
        weighted_atoms = (result.energies[:, None] + _LEAST_WEIGHT) * result.atoms
        terms = weighted_atoms, result.averaged_atoms / n_tasks, result.energies, result.use_counts
        totals = [total + term for total, term in zip(totals, terms, strict=True)]

    atoms, averaged_atoms, energies, use_counts = totals
    return LearnerState(
        scale=state.scale,
        atoms=unit_rows(atoms).astype(np.float32),
        averaged_atoms=averaged_atoms,
        energies=energies,
        use_counts=use_counts,
        rows_seen=state.rows_seen + n_tasks * (result.rows_seen - state.rows_seen),
        steps=result.steps,
    )


def _run_task(state: LearnerState, config: LearnerConfig, portions: list[Portion]) -> LearnerState:
    """Return the state after learning from these portions, without its large sums.

    Dead atoms are left to the caller, as each task would replace them in a way of its own.
    """
    with Workers() as workers:
        learner = Learner(state, config, workers)
        learn_from_portions(learner, portions, state.scale, workers, replace_dead=False)
    return replace(learner.state(), sums=None)


def _read_checked(shard: Shard, scale: float = np.inf) -> np.ndarray:
    """Return a shard's (rows, features), in which no value may be infinite or far above `scale`."""
    piece_rows = len(shard)
    if shard.row_group_edges is not None:
        piece_rows = max(len(shard) // _READ_PIECES, _MIN_PIECE_ROWS)
    pieces = list(shard.blocks(piece_rows))

    with naming(shard.name):
        X = concatenate_rows([check_array(piece, ensure_all_finite=False) for piece in pieces])
        peak = largest_magnitude(X)
        if not np.isfinite(peak):
            row, column = np.argwhere(np.isinf(X))[0]
            raise ValueError(f"X[{row_indices(shard.runs)[row]}, {column}] is infinite")
        require_range(peak, scale)
    return X
