"""What a given code costs, and what it survives."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from pauca._core.checks import require_number
from pauca._core.order import random_from
from pauca._core.workers import blocks
from pauca.codes.making import binarise, random_words, shares


class Interference(NamedTuple):
    density: float
    ghosts: float


def density(code: Any, probabilities: ArrayLike | None = None) -> float:
    """The mean share of active units. Above a half, the opposite code is sparser and as good."""
    return energy(code, probabilities) / np.shape(code)[1]


def energy(code: Any, probabilities: ArrayLike | None = None) -> float:
    """The expected number of active units."""
    words = binarise(code)
    return float(shares(probabilities, len(words)) @ words.sum(axis=1))


def description_length(
    code: Any, probabilities: ArrayLike | None = None, as_set: bool = False
) -> float:
    """The expected bits to store a word as a count and its units' numbers, or `as_set` of them."""
    words = binarise(code)
    n, k = words.shape[1], words.sum(axis=1)
    which = (
        (gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)) / np.log(2)
        if as_set
        else k * np.log2(n)
    )
    return float(np.log2(n + 1) + shares(probabilities, len(words)) @ which)


def redundancy(code: Any) -> float:
    """The units, less the bits that it takes to tell the different words apart."""
    words = binarise(code)
    return float(words.shape[1] - np.log2(1 + word_numbers(words).max()))


def minimum_distance(code: Any) -> int:
    """The fewest units in which two words differ.

    With d of them, the nearest word is right after any (d - 1) // 2 flips or d - 1 known erasures.
    """
    words = _several(code)
    return int(min(np.partition(each, 1, axis=1)[:, 1].min() for each in _distances(words, words)))


def interference(
    code: Any, n_superposed: int, n_trials: int = 1000, random_state: Any = 0
) -> Interference:
    """The density of a union of random words, and the share of others that lie within it."""
    words, random = _several(code), random_from(random_state)
    require_number(n_superposed, "n_superposed", 1, len(words) - 1, Integral)
    require_number(n_trials, "n_trials", 1, kind=Integral)
    chosen = (random.choice(len(words), n_superposed, replace=False) for _ in range(n_trials))
    unions, ones = np.array([words[each].any(axis=0) for each in chosen]), np.float32(words.T)
    within = sum(
        ((~unions[part]).astype(np.float32) @ ones == 0).sum() for part in blocks(n_trials, 64)
    )
    return Interference(
        float(unions.mean()),
        float((within / n_trials - n_superposed) / (len(words) - n_superposed)),
    )


def fault_tolerance(
    code: Any, flipped: int = 0, silenced: int = 0, n_trials: int = 1000, random_state: Any = 0
) -> float:
    """How often the nearest word is the right one, after so many random units flip or fall silent.

    A tie counts as a guess among the nearest.
    """
    words, random = _several(code), random_from(random_state)
    for name, count in ("flipped", flipped), ("silenced", silenced):
        require_number(count, name, 0, words.shape[1], Integral)
    require_number(n_trials, "n_trials", 1, kind=Integral)
    items = random.randint(len(words), size=n_trials)
    flips, dead = (
        random_words(n_trials, words.shape[1], count, random) for count in (flipped, silenced)
    )
    nearest = (
        each == each.min(axis=1, keepdims=True)
        for each in _distances((words[items] ^ flips) & ~dead, words)
    )
    rights, done = [], 0
    for block in nearest:
        rights.append(block[range(len(block)), items[done : done + len(block)]] / block.sum(axis=1))
        done += len(block)
    return float(np.concatenate(rights).mean())


def resolution(code: Any, positions: ArrayLike, period: float | None = None) -> float:
    """The RMS error in decoding each item's position as the mean of all that share its word.

    `period` is the length of a circle or the side of a torus.
    """
    cells, points = word_numbers(binarise(code)), np.asarray(positions, float)
    if len(points) != len(cells):
        raise ValueError(f"There are {len(points)} positions, but the code has {len(cells)} items")
    points = points.reshape(len(cells), -1)
    offsets = points - points[np.unique(cells, return_index=True)[1]][cells]
    offsets = offsets if period is None else (offsets + period / 2) % period - period / 2
    means = np.transpose([np.bincount(cells, each) / np.bincount(cells) for each in offsets.T])
    return float(np.sqrt(((offsets - means[cells]) ** 2).sum(axis=1).mean()))


def word_numbers(words: np.ndarray) -> np.ndarray:
    """Equal words get equal numbers, from 0."""
    return np.unique(np.packbits(words, axis=1), axis=0, return_inverse=True)[1].ravel()


def _several(code: Any) -> np.ndarray:
    words = binarise(code)
    if len(words) < 2:
        raise ValueError("The code needs at least two items")
    return words


def _distances(given: np.ndarray, words: np.ndarray) -> Iterator[np.ndarray]:
    """Hamming distances to every word, for a block of the given ones at a time."""
    signs = np.float32(2 * words.T - 1)
    for part in blocks(len(given), 1 + 2**22 // len(words)):
        yield (words.shape[1] - (2 * given[part] - 1).astype(np.float32) @ signs) / 2
