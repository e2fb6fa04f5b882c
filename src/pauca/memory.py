"""Hebbian associative memories, and what theory predicts of them.

Inputs and outputs are binary codes, with a row for each pair.
"""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from pauca._core.checks import require_choice, require_number
from pauca._core.order import random_from
from pauca.codes.making import binarise, random_words, require_sizes
from pauca.codes.theory import willshaw_capacity, willshaw_spurious

__all__ = [
    "CovarianceMemory",
    "Willshaw",
    "covariance_experiment",
    "willshaw_capacity",
    "willshaw_experiment",
    "willshaw_spurious",
]

Rule = Literal["covariance", "postsynaptic", "presynaptic"]


class _Memory:
    def __init__(self, n_inputs: int, n_outputs: int, dtype: type) -> None:
        require_sizes(n_inputs=n_inputs, n_outputs=n_outputs)
        self.weights: np.ndarray = np.zeros((n_inputs, n_outputs), dtype)
        self.n_stored = 0

    def _words(self, code: Any, side: int) -> np.ndarray:
        words = binarise(code)
        if words.shape[1] != self.weights.shape[side]:
            name = ("inputs", "outputs")[side]
            raise ValueError(
                f"The memory has {self.weights.shape[side]} {name}; got {words.shape[1]}"
            )
        return words.astype(np.float32)

    def _pairs(self, inputs: Any, outputs: Any) -> tuple[np.ndarray, np.ndarray]:
        x, y = self._words(inputs, 0), self._words(inputs if outputs is None else outputs, 1)
        if len(x) != len(y):
            raise ValueError(f"There are {len(x)} inputs, but {len(y)} outputs")
        self.n_stored += len(x)
        return x, y


class Willshaw(_Memory):
    """Binary synapses, each of which is set once its two units have been active together."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__(n_inputs, n_outputs, bool)

    def store(self, inputs: Any, outputs: Any = None) -> Self:
        """Add pairs. With no outputs, each input is stored with itself."""
        x, y = self._pairs(inputs, outputs)
        self.weights |= x.T @ y > 0
        return self

    def recall(self, cues: Any) -> np.ndarray:
        """The outputs that every active unit of a cue reaches. Part of an input will do."""
        x = self._words(cues, 0)
        return (x @ np.float32(~self.weights) == 0) & x.any(axis=1, keepdims=True)


class CovarianceMemory(_Memory):
    """Graded synapses that add up a local term over the pairs (Willshaw and Dayan, 1990).

    For densities p and r, the `rule` adds (y - r)(x - p) as "covariance", which is optimal;
    y (x - p) as "postsynaptic"; or (y - r) x as "presynaptic".
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        input_density: float,
        output_density: float,
        rule: Rule = "covariance",
    ) -> None:
        super().__init__(n_inputs, n_outputs, float)
        require_choice(rule, "rule", ("covariance", "postsynaptic", "presynaptic"))
        require_number(input_density, "input_density", 1e-9, 1 - 1e-9)
        require_number(output_density, "output_density", 1e-9, 1 - 1e-9)
        self.input_density, self.output_density, self.rule = input_density, output_density, rule

    def store(self, inputs: Any, outputs: Any = None) -> Self:
        """Add pairs. With no outputs, each input is stored with itself."""
        x, y = (each.astype(float) for each in self._pairs(inputs, outputs))
        x -= self.input_density * (self.rule != "presynaptic")
        y -= self.output_density * (self.rule != "postsynaptic")
        self.weights += x.T @ y
        return self

    def drive(self, cues: Any) -> np.ndarray:
        """Each output's summed input."""
        return self._words(cues, 0) @ self.weights

    def recall(self, cues: Any) -> np.ndarray:
        """The usual number of outputs: those driven most above what an average cue gives them."""
        drives = self.drive(cues) - self.input_density * self.weights.sum(axis=0)
        count = max(1, round(self.output_density * drives.shape[1]))
        return np.argsort(-drives, axis=1).argsort(axis=1) < count

    def predicted_snr(self) -> float:
        """It holds once the stored pairs times both densities is far above 1."""
        p, r = self.input_density, self.output_density
        rest = {"covariance": 1 / (1 - r), "postsynaptic": 1, "presynaptic": (1 - p) / (1 - r)}
        return len(self.weights) / self.n_stored / r * rest[self.rule] if self.n_stored else np.inf

    def measured_snr(self, inputs: Any, outputs: Any) -> float:
        """The outputs' mean gap in drive between on and off, squared, over its mean variance."""
        drives, on = self.drive(inputs), self._words(outputs, 1) > 0
        usable = (on.sum(axis=0) > 1) & ((~on).sum(axis=0) > 1)
        if not usable.any():
            raise ValueError("No output is on for two of these pairs and off for two; give more")
        drives, sides = drives[:, usable], (on[:, usable], ~on[:, usable])
        high, low = (drives.mean(axis=0, where=side) for side in sides)
        noise = np.mean([drives.var(axis=0, ddof=1, where=side) for side in sides])
        return float(np.mean(high - low) ** 2 / noise)


def willshaw_experiment(
    n_units: int, n_active: int, loads: Sequence[int], random_state: Any = 0
) -> pd.DataFrame:
    """For each number of pairs: the share of set synapses and the spurious ones, beside theory.

    `bits_per_synapse` counts the stored outputs, and ignores errors.
    """
    random, rows = random_from(random_state), {}
    for n_pairs in loads:
        predicted = willshaw_spurious(n_units, n_active, n_pairs)
        x, y = (random_words(n_pairs, n_units, n_active, random) for _ in range(2))
        memory = Willshaw(n_units, n_units).store(x, y)
        bits = np.log2(
            np.arange(n_units, n_units - n_active, -1) / np.arange(1, n_active + 1)
        ).sum()
        rows[n_pairs] = {
            "fill": memory.weights.mean(),
            "predicted_fill": 1 - (1 - (n_active / n_units) ** 2) ** n_pairs,
            "spurious": (memory.recall(x) & ~y).sum() / n_pairs,
            "predicted_spurious": predicted,
            "bits_per_synapse": n_pairs * bits / n_units**2,
        }
    return pd.DataFrame(rows).T.rename_axis("n_pairs")


def covariance_experiment(
    n_inputs: int,
    density: float,
    loads: Sequence[int],
    rule: Rule = "covariance",
    n_outputs: int = 200,
    random_state: Any = 0,
) -> pd.DataFrame:
    """For each number of random pairs, the signal-to-noise ratio beside theory."""
    random, rows = random_from(random_state), {}
    for n_pairs in loads:
        memory = CovarianceMemory(n_inputs, n_outputs, density, density, rule)
        x, y = (random.random((n_pairs, size)) < density for size in (n_inputs, n_outputs))
        rows[n_pairs] = {
            "snr": memory.store(x, y).measured_snr(x, y),
            "predicted_snr": memory.predicted_snr(),
        }
    return pd.DataFrame(rows).T.rename_axis("n_pairs")
