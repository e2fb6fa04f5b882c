"""How batches get their rows: from an array, from a source, or on a cluster's workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_array

from pauca._core.order import Shuffled
from pauca._core.workers import Workers
from pauca.sparse.learning.learner import Learner, Rules
from pauca.sparse.learning.schedule import Batch
from pauca.sparse.learning.start import peak_of, require_range, unit_rows
from pauca.sparse.learning.sums import Memory
from pauca.streams import source as sources
from pauca.streams.runners import Runner
from pauca.streams.shards import Shard, joined, naming, numbers_in
from pauca.streams.source import Source

Portion = tuple[list[Shard], list[Batch]]
"""Rows that fit in memory together, and the batches that they make."""


def sample_of(source: Source, n_atoms: int, random: np.random.RandomState, runner: Runner) -> Any:
    """Rows from all over a source, or all of a small one."""
    count = max(source.rows_in(sources.SMALL_CELLS), 2 * n_atoms)
    return joined(list(runner.map(signals, source.draw(count, random, dear=True))))


def portions(
    source: Source, batches: Iterable[Batch], random: np.random.RandomState
) -> Iterator[Portion]:
    most, own = source.rows_in(sources.SMALL_CELLS), list[Batch]()
    for batch in [*batches, None]:
        size = sum(each.size for each in own)
        if own and (batch is None or size + batch.size > most):
            yield source.draw(size, random), own
            own = []
        own += [batch] if batch else []


def learn_from(
    learner: Learner, portions: Iterable[Portion], scale: float, workers: Workers, revive: bool
) -> None:
    """The next portion is read while one is learned from."""

    def read(portion: Portion) -> tuple[np.ndarray, list[Batch]]:
        return joined([signals(shard, scale) for shard in portion[0]]), portion[1]

    for X, batches in workers.each(read, portions, at_once=2):
        learner.learn(X, Shuffled(len(X), np.random.RandomState(learner.steps)), 0, batches, revive)
        del X  # before another is read


def learned_apart(
    memory: Memory, rules: Rules, jobs: Sequence[list[Portion]], runner: Runner
) -> Memory:
    """Each job starts from the same atoms, and moves them by itself. Then their sums are added."""
    totals: Any = 0, 0, 0, 0
    for own in runner.map(partial(_learned, memory.share(len(jobs)), rules), jobs):
        weights = own.energies[:, None] + np.float32(1e-20)
        parts = weights * own.atoms, own.average / len(jobs), own.energies, own.uses
        totals = [total + part for total, part in zip(totals, parts, strict=True)]
    atoms, average, energies, uses = totals
    seen = memory.rows_seen + len(jobs) * (own.rows_seen - memory.rows_seen)
    atoms = unit_rows(atoms).astype(np.float32)
    return Memory(memory.scale, atoms, average, energies, uses, None, seen, own.steps)


def signals(shard: Shard, scale: float = np.inf) -> np.ndarray:
    """Its rows as one checked array."""
    blocks = list(
        shard.blocks(max(len(shard) // 8, 4096) if shard.units is not None else len(shard))
    )
    with naming(shard.name):
        X = joined([check_array(block, ensure_all_finite=False) for block in blocks])
        if not np.isfinite(peak := peak_of(X)):
            row, column = np.argwhere(np.isinf(X))[0]
            raise ValueError(f"X[{numbers_in(shard.runs)[row]}, {column}] is infinite")
        require_range(peak, scale)
    return X


def _learned(memory: Memory, rules: Rules, portions: list[Portion]) -> Memory:
    """Dead atoms are left to the caller, as each job would revive them in a way of its own."""
    with Workers() as workers:
        learner = Learner(memory, rules, workers)
        learn_from(learner, portions, memory.scale, workers, revive=False)
    return replace(learner.memory(), sums=None)
