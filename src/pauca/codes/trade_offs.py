"""Every trade-off between local and dense codes, in one table."""

import math
from numbers import Integral

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from pauca._core.checks import require_number
from pauca.codes import generators, readout, robustness, theory

# The design of the experiments, as the docstring of `against_density` states it.
_N_SUPERPOSED = 10  # words in a union
_ACTIVE_PER_SPURIOUS = 100  # active units for each spurious one that a recall may have
_UNITS_PER_FLIP = 4  # a quarter of the units flip
_N_SECTORS = 6  # of alternating class, round the circle
_N_SEEN = 20  # examples from which to generalise

# These trade the smoothness of the curves against time.
_N_DENSITIES = 14  # evenly spaced in the logarithm
_N_SECTOR_LABELLINGS = 30  # random divisions of the circle
_N_SPLITS = 4  # into seen and unseen items, for each division
_N_RANDOM_LABELLINGS = 200  # to learn in one pass

_MIN_UNITS = 12  # fewer leave too few items beside those superposed or seen
_MAX_UNITS = 1000  # a bound on the time, which grows faster than the square of the units


def against_density(
    n_units: int = 100, random_state: int | np.random.RandomState | None = 0
) -> pd.DataFrame:
    """Measure six properties of codes from local to dense, for `pauca.plot.trade_offs`.

    The result has the `density`, and these columns:

    - `capacity`: the logarithm of the number of words, in bits.
    - `ghosts`: the probability that an absent item lies within the union of ten others.
    - `associations`: how many pairs a Willshaw net holds, at one spurious unit in a hundred active.
    - `fault_tolerance`: how often `n_units` random items are still told apart after a quarter of
      the units flip.
    - `generalisation`: for positions on a circle in six random sectors, the accuracy after twenty
      examples.
    - `one_pass_accuracy`: the accuracy after one pass over random labels of `n_units` random items.

    Parameters
    ----------
    n_units : int, default=100
        The length of a word, from 12 to 1,000.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    survey : DataFrame
        It has a row for each of up to 14 numbers of active units, from 1 to half of all.

    Examples
    --------
    >>> from pauca import codes
    >>> survey = codes.against_density(12)
    >>> survey.loc[[1, 6], "capacity"].round(1).tolist()
    [3.6, 9.9]
    >>> survey.loc[[1, 6], "ghosts"].round(1).tolist()
    [0.0, 1.0]
    """
    require_number(n_units, "n_units", _MIN_UNITS, _MAX_UNITS, Integral)
    random = check_random_state(random_state)
    positions = (np.arange(2 * n_units) + 0.5) / (2 * n_units)
    boundaries = random.random((_N_SECTOR_LABELLINGS, _N_SECTORS))
    labellings = [np.digitize(positions, np.sort(each)) % 2 for each in boundaries]
    active_counts = np.unique(np.geomspace(1, n_units // 2, _N_DENSITIES).round().astype(int))

    rows = {}
    for n_active in active_counts.tolist():
        density = n_active / n_units
        words = generators.sparse(n_units, n_units, n_active, random)
        fields = generators.coarse(positions, n_units, density)

        ghosts = robustness.interference(words, _N_SUPERPOSED, random_state=random).ghosts
        associations = theory.willshaw_capacity(n_units, n_active, n_active / _ACTIVE_PER_SPURIOUS)
        n_flipped = n_units // _UNITS_PER_FLIP
        fault_tolerance = robustness.fault_tolerance(words, n_flipped, random_state=random)
        accuracies = [
            readout.generalisation(fields, labels, _N_SEEN, _N_SPLITS, random)
            for labels in labellings
        ]
        rows[n_active] = {
            "density": density,
            "capacity": math.log2(theory.capacity(n_units, n_active)),
            "ghosts": ghosts,
            "associations": associations,
            "fault_tolerance": fault_tolerance,
            "generalisation": np.mean(accuracies),
            "one_pass_accuracy": readout.one_pass_accuracy(words, _N_RANDOM_LABELLINGS, random),
        }
    return pd.DataFrame(rows).T.rename_axis("n_active")
