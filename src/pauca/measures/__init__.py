"""Measures of sparseness. docs/measures.md gives each formula and convention.

With stimuli as rows and units as columns, `axis=-1` gives each stimulus's population sparseness,
and `axis=0` each unit's lifetime sparseness.
"""

from pauca.measures.distributions import bits_per_spike, exponential_fit
from pauca.measures.formulas import (
    activity_ratio,
    coefficient_of_variation,
    gini,
    hoyer,
    kurtosis,
    penalty,
    treves_rolls,
    vinje_gallant,
)
from pauca.measures.intrinsic import intrinsic_sparseness
from pauca.measures.tables import summary, table
from pauca.measures.trials import across_trials, trial_array

__all__ = [
    "across_trials",
    "activity_ratio",
    "bits_per_spike",
    "coefficient_of_variation",
    "exponential_fit",
    "gini",
    "hoyer",
    "intrinsic_sparseness",
    "kurtosis",
    "penalty",
    "summary",
    "table",
    "treves_rolls",
    "trial_array",
    "vinje_gallant",
]
