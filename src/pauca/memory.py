"""Hebbian associative memories, and what theory predicts of them.

Inputs and outputs are binary codes, with a row for each pair.
"""

from collections.abc import Sequence
from typing import Literal, Self, get_args

import numpy as np
import pandas as pd

from pauca._core.checks import require_choice, require_number
from pauca._core.order import as_random_state
from pauca.codes.generators import random_words
from pauca.codes.theory import willshaw_capacity, willshaw_spurious
from pauca.codes.words import Code, binarise, require_sizes

__all__ = [
    "CovarianceMemory",
    "Willshaw",
    "covariance_experiment",
    "willshaw_capacity",
    "willshaw_experiment",
    "willshaw_spurious",
]

Rule = Literal["covariance", "postsynaptic", "presynaptic"]
"""The learning rules of a `CovarianceMemory`."""

# The predicted signal-to-noise ratio divides by a density and by its complement.
_MIN_DENSITY = 1e-9


class _AssociativeMemory:
    """A matrix of synapses from inputs to outputs, with the checks on the words that it takes."""

    def __init__(self, n_inputs: int, n_outputs: int, dtype: type) -> None:
        require_sizes(n_inputs=n_inputs, n_outputs=n_outputs)
        self.weights: np.ndarray = np.zeros((n_inputs, n_outputs), dtype)
        self.n_stored = 0

    def _words(self, code: Code, layer: Literal["inputs", "outputs"]) -> np.ndarray:
        """Return a code for one layer as zeros and ones in float32, with shape (words, units)."""
        words = binarise(code)
        n_units = self.weights.shape[0 if layer == "inputs" else 1]
        if words.shape[1] != n_units:
            raise ValueError(f"The memory has {n_units} {layer}; got {words.shape[1]}")
        return words.astype(np.float32)

    def _pairs(self, inputs: Code, outputs: Code | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the input and the output words of pairs. With no outputs, the inputs are both."""
        x = self._words(inputs, "inputs")
        y = self._words(inputs if outputs is None else outputs, "outputs")
        if len(x) != len(y):
            raise ValueError(f"There are {len(x)} inputs, but {len(y)} outputs")
        return x, y


class Willshaw(_AssociativeMemory):
    """The Willshaw net: a binary synapse is set once its two units have been active together.

    A recall never misses a stored one, but gains spurious ones as the synapses fill.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The lengths of an input word and of an output word.

    Attributes
    ----------
    weights : ndarray of bool, of shape (n_inputs, n_outputs)
        Whether each synapse is set.
    n_stored : int
        The number of pairs stored.

    References
    ----------
    Willshaw, Buneman and Longuet-Higgins (1969), "Non-holographic associative memory".

    Examples
    --------
    >>> from pauca import memory
    >>> net = memory.Willshaw(4, 3).store([[1, 1, 0, 0], [0, 0, 1, 1]], [[1, 0, 0], [0, 1, 1]])
    >>> net.recall([[0, 0, 0, 1]]).astype(int)
    array([[0, 1, 1]])
    """

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__(n_inputs, n_outputs, bool)

    def store(self, inputs: Code, outputs: Code | None = None) -> Self:
        """Add pairs to the memory.

        Parameters
        ----------
        inputs : array-like or sparse matrix of shape (pairs, n_inputs)
            The input words.
        outputs : array-like or sparse matrix of shape (pairs, n_outputs), optional
            The output words. By default, each input is stored with itself.

        Returns
        -------
        self : object
            The memory.
        """
        x, y = self._pairs(inputs, outputs)
        self.weights |= x.T @ y > 0
        self.n_stored += len(x)
        return self

    def recall(self, cues: Code) -> np.ndarray:
        """Return the outputs that every active unit of a cue reaches.

        Parameters
        ----------
        cues : array-like or sparse matrix of shape (cues, n_inputs)
            Input words. Part of a stored input will do.

        Returns
        -------
        outputs : ndarray of bool, of shape (cues, n_outputs)
            A silent cue recalls nothing.
        """
        x = self._words(cues, "inputs")
        n_unset_synapses = x @ np.float32(~self.weights)
        return (n_unset_synapses == 0) & x.any(axis=1, keepdims=True)


class CovarianceMemory(_AssociativeMemory):
    """A matrix memory whose graded synapses add up a local term over the pairs (x, y).

    Parameters
    ----------
    n_inputs, n_outputs : int
        The lengths of an input word and of an output word.
    input_density, output_density : float
        The expected fractions of active units, p in the inputs and r in the outputs.
    rule : {"covariance", "postsynaptic", "presynaptic"}, default="covariance"
        The term is `(y - r)(x - p)`, which is optimal; `y (x - p)`; or `(y - r) x`.

    Attributes
    ----------
    weights : ndarray of shape (n_inputs, n_outputs)
        The sums of the terms.
    n_stored : int
        The number of pairs stored.

    References
    ----------
    Willshaw and Dayan (1990), "Optimal plasticity from matrix memories: what goes up must come
    down".

    Examples
    --------
    >>> from pauca import codes, memory
    >>> words = codes.sparse(10, n_units=200, n_active=20, random_state=0)
    >>> net = memory.CovarianceMemory(200, 200, 0.1, 0.1).store(words)
    >>> bool((net.recall(words) == words).all())
    True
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
        require_choice(rule, "rule", get_args(Rule))
        require_number(input_density, "input_density", _MIN_DENSITY, 1 - _MIN_DENSITY)
        require_number(output_density, "output_density", _MIN_DENSITY, 1 - _MIN_DENSITY)
        self.input_density = input_density
        self.output_density = output_density
        self.rule = rule

    def store(self, inputs: Code, outputs: Code | None = None) -> Self:
        """Add pairs to the memory.

        Parameters
        ----------
        inputs : array-like or sparse matrix of shape (pairs, n_inputs)
            The input words.
        outputs : array-like or sparse matrix of shape (pairs, n_outputs), optional
            The output words. By default, each input is stored with itself.

        Returns
        -------
        self : object
            The memory.
        """
        x, y = (words.astype(float) for words in self._pairs(inputs, outputs))
        if self.rule != "presynaptic":
            x -= self.input_density
        if self.rule != "postsynaptic":
            y -= self.output_density
        self.weights += x.T @ y
        self.n_stored += len(x)
        return self

    def drive(self, cues: Code) -> np.ndarray:
        """Return each output unit's summed input, which is also called its dendritic sum.

        Parameters
        ----------
        cues : array-like or sparse matrix of shape (cues, n_inputs)
            Input words.

        Returns
        -------
        drives : ndarray of shape (cues, n_outputs)
        """
        return self._words(cues, "inputs") @ self.weights

    def recall(self, cues: Code) -> np.ndarray:
        """Return the outputs that are driven most above what an average cue gives them.

        Parameters
        ----------
        cues : array-like or sparse matrix of shape (cues, n_inputs)
            Input words.

        Returns
        -------
        outputs : ndarray of bool, of shape (cues, n_outputs)
            Each row has as many active units as `output_density` implies, and at least one.
        """
        drives = self.drive(cues) - self.input_density * self.weights.sum(axis=0)
        n_winners = max(1, round(self.output_density * drives.shape[1]))
        ranks = np.argsort(-drives, axis=1).argsort(axis=1)
        return ranks < n_winners

    def predicted_snr(self) -> float:
        """Return the signal-to-noise ratio that theory gives for random pairs.

        Returns
        -------
        snr : float
            It holds once the number of stored pairs, times both densities, is far above 1.
        """
        if not self.n_stored:
            return np.inf
        p, r = self.input_density, self.output_density
        factors = {"covariance": 1 / (1 - r), "postsynaptic": 1, "presynaptic": (1 - p) / (1 - r)}
        return len(self.weights) / self.n_stored / r * factors[self.rule]

    def measured_snr(self, inputs: Code, outputs: Code) -> float:
        """Return the signal-to-noise ratio of the drives, for pairs that were stored.

        Parameters
        ----------
        inputs : array-like or sparse matrix of shape (pairs, n_inputs)
            The input words.
        outputs : array-like or sparse matrix of shape (pairs, n_outputs)
            The output words.

        Returns
        -------
        snr : float
            The squared mean difference in drive between an output's being on and off, over the mean
            variance within those two states.
        """
        drives = self.drive(inputs)
        is_on = self._words(outputs, "outputs") > 0
        has_variances = (is_on.sum(axis=0) > 1) & ((~is_on).sum(axis=0) > 1)
        if not has_variances.any():
            raise ValueError("No output is on for two of these pairs and off for two; give more")

        drives = drives[:, has_variances]
        states = is_on[:, has_variances], ~is_on[:, has_variances]
        mean_on, mean_off = (drives.mean(axis=0, where=state) for state in states)
        noise = np.mean([drives.var(axis=0, ddof=1, where=state) for state in states])
        return float(np.mean(mean_on - mean_off) ** 2 / noise)


def willshaw_experiment(
    n_units: int,
    n_active: int,
    loads: Sequence[int],
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Simulate a Willshaw net on random pairs, and set the results beside theory.

    Parameters
    ----------
    n_units : int
        The length of an input word, and of an output word.
    n_active : int
        The number of ones in each.
    loads : sequence of int
        The numbers of pairs to store.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    results : DataFrame of shape (loads, 5)
        `fill` is the fraction of set synapses, and `spurious` the mean number of spurious ones in a
        recall; `predicted_fill` and `predicted_spurious` are the theory. `bits_per_synapse` counts
        the stored outputs, and ignores errors.

    Examples
    --------
    >>> from pauca import memory
    >>> results = memory.willshaw_experiment(512, 9, loads=[2243])
    >>> results.loc[2243, ["fill", "spurious", "predicted_spurious"]].round(1).tolist()
    [0.5, 1.4, 1.4]
    """
    random = as_random_state(random_state)
    rows = {}
    for n_pairs in loads:
        predicted_spurious = willshaw_spurious(n_units, n_active, n_pairs)
        x = random_words(n_pairs, n_units, n_active, random)
        y = random_words(n_pairs, n_units, n_active, random)
        memory = Willshaw(n_units, n_units).store(x, y)

        binomial_factors = np.arange(n_units, n_units - n_active, -1) / np.arange(1, n_active + 1)
        bits_per_word = np.log2(binomial_factors).sum()
        rows[n_pairs] = {
            "fill": memory.weights.mean(),
            "predicted_fill": 1 - (1 - (n_active / n_units) ** 2) ** n_pairs,
            "spurious": (memory.recall(x) & ~y).sum() / n_pairs,
            "predicted_spurious": predicted_spurious,
            "bits_per_synapse": n_pairs * bits_per_word / n_units**2,
        }
    return pd.DataFrame(rows).T.rename_axis("n_pairs")


def covariance_experiment(
    n_inputs: int,
    density: float,
    loads: Sequence[int],
    rule: Rule = "covariance",
    n_outputs: int = 200,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Simulate a `CovarianceMemory` on random pairs, and set the results beside theory.

    Parameters
    ----------
    n_inputs : int
        The length of an input word.
    density : float
        The probability that a unit is active, in inputs and outputs alike.
    loads : sequence of int
        The numbers of pairs to store.
    rule : {"covariance", "postsynaptic", "presynaptic"}, default="covariance"
        The learning rule.
    n_outputs : int, default=200
        The length of an output word.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    results : DataFrame of shape (loads, 2)
        The measured signal-to-noise ratio is `snr`, and the theory is `predicted_snr`.

    Examples
    --------
    >>> from pauca import memory
    >>> memory.covariance_experiment(500, 0.1, loads=[2000]).loc[2000].round(1).tolist()
    [2.7, 2.8]
    """
    random = as_random_state(random_state)
    rows = {}
    for n_pairs in loads:
        memory = CovarianceMemory(n_inputs, n_outputs, density, density, rule)
        x = random.random((n_pairs, n_inputs)) < density
        y = random.random((n_pairs, n_outputs)) < density
        memory.store(x, y)
        rows[n_pairs] = {"snr": memory.measured_snr(x, y), "predicted_snr": memory.predicted_snr()}
    return pd.DataFrame(rows).T.rename_axis("n_pairs")
