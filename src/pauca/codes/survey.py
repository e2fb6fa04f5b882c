"""Every trade-off between local and dense codes, in one table."""

import math
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from pauca._core.checks import require_number
from pauca.codes import making, readout, robustness, theory


def against_density(n_units: int = 100, random_state: Any = 0) -> pd.DataFrame:
    """A row for each number of active units, from 1 to half of all. The columns are:

    capacity
        In bits.
    ghosts
        The chance that an absent item lies within the union of ten others.
    associations
        How many pairs a Willshaw net holds at one spurious unit in a hundred active ones.
    fault_tolerance
        How often `n_units` random items are still told apart after a quarter of the units flip.
    generalisation
        For positions on a circle in six random sectors, the accuracy after twenty examples.
    one_pass_accuracy
        For random labels of `n_units` random items.
    """
    require_number(n_units, "n_units", 12, 1000, Integral)
    random, rows = check_random_state(random_state), {}
    positions = (np.arange(2 * n_units) + 0.5) / (2 * n_units)
    sectors = [np.digitize(positions, np.sort(cuts)) % 2 for cuts in random.random((30, 6))]
    for k in np.unique(np.geomspace(1, n_units // 2, 14).round().astype(int)).tolist():
        words, fields = (
            making.sparse(n_units, n_units, k, random),
            making.coarse(positions, n_units, k / n_units),
        )
        rows[k] = {
            "density": k / n_units,
            "capacity": math.log2(theory.capacity(n_units, k)),
            "ghosts": robustness.interference(words, 10, random_state=random).ghosts,
            "associations": theory.willshaw_capacity(n_units, k, k / 100),
            "fault_tolerance": robustness.fault_tolerance(words, n_units // 4, random_state=random),
            "generalisation": np.mean(
                [readout.generalisation(fields, each, 20, 4, random) for each in sectors]
            ),
            "one_pass_accuracy": readout.one_pass_accuracy(words, 200, random),
        }
    return pd.DataFrame(rows).T.rename_axis("n_active")
