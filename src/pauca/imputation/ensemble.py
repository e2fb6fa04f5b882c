"""A weighted average of families of models."""

from dataclasses import dataclass

import numpy as np

from pauca.imputation.clusters import Clusters
from pauca.imputation.coding import Coding
from pauca.imputation.networks import Factors
from pauca.tables.cells import Cells

Member = Clusters | Factors


@dataclass
class Family:
    """Members of one kind, whose predictions are averaged."""

    model: str
    warped: bool
    members: list[Member]
    resampled: list[Member]  # further members, each fitted to a Bayesian bootstrap of the rows


@dataclass
class Ensemble:
    codings: list[Coding]  # plain, and then warped
    families: list[Family]
    weights: np.ndarray  # (families, columns)

    @property
    def coding(self) -> Coding:
        return self.codings[0]

    def predict(self, cells: Cells) -> list[np.ndarray]:
        """For each modelled column, the gaps' two moments or their levels' probabilities."""
        coded = [coding.encode(cells) for coding in self.codings]
        firsts = self.coding.plan.first_slot
        total = np.zeros((len(cells.numbers), firsts[-1]))
        for family, weights in zip(self.families, self.weights, strict=True):
            members = family.members + family.resampled
            given = coded[family.warped], self.codings[family.warped]
            predicted = sum(member.predict(*given) for member in members)
            total += predicted * weights.repeat(np.diff(firsts)) / len(members)
        return np.split(total, firsts[1:-1], axis=1)

    def drawing_members(self) -> list[tuple[Member, Coding]]:
        """These differ as much as fits to fresh samples would. Each family has its share."""
        return [(each, self.codings[f.warped]) for f in self.families for each in f.resampled]

    def check(self) -> None:
        """Kernels check no bounds, so the arrays from a file must fit together."""
        for coding in self.codings:
            coding.check()
        for family in self.families:
            for member in family.members + family.resampled:
                member.check(self.codings[family.warped])
