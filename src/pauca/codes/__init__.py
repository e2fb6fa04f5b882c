"""Binary codes, from local to dense: make them, predict what they can do, and measure it.

A code has a row for each item and a column for each unit. The measures take any array, sparse
matrix or frame, such as a model's output, and count a unit as active where it is not zero.
"""

from pauca.codes.explicitness import (
    local_decodability,
    similarity_preservation,
    superposition_error,
    total_correlation,
)
from pauca.codes.making import binarise, coarse, dense, local, ranked, sparse
from pauca.codes.readout import generalisation, is_separable, one_pass_accuracy, separability
from pauca.codes.robustness import (
    density,
    description_length,
    energy,
    fault_tolerance,
    interference,
    minimum_distance,
    redundancy,
    resolution,
)
from pauca.codes.survey import against_density
from pauca.codes.theory import (
    capacity,
    ghost_probability,
    identification_probability,
    separable_labellings,
)

__all__ = [
    "against_density",
    "binarise",
    "capacity",
    "coarse",
    "dense",
    "density",
    "description_length",
    "energy",
    "fault_tolerance",
    "generalisation",
    "ghost_probability",
    "identification_probability",
    "interference",
    "is_separable",
    "local",
    "local_decodability",
    "minimum_distance",
    "one_pass_accuracy",
    "ranked",
    "redundancy",
    "resolution",
    "separability",
    "separable_labellings",
    "similarity_preservation",
    "sparse",
    "superposition_error",
    "total_correlation",
]
