"""The fitted imputer: a weighted average of families of models."""

from dataclasses import dataclass

import numpy as np

from pauca.factors.inference import FittedWeights
from pauca.imputation.coordinates import CoordinateMap
from pauca.imputation.factor_members import FactorMember
from pauca.imputation.mixtures import StudentMixture
from pauca.saving.model import Learned
from pauca.tables.cells import Cells
from pauca.tables.types import Column

Member = StudentMixture | FactorMember


@dataclass
class Family:
    """Members of one kind and size, whose predictions are averaged."""

    model: str
    """Its name in the imputer's `models`."""
    warped: bool
    members: list[Member]
    """Each was fitted with one fold of cells hidden."""
    bootstrap_members: list[Member]
    """Each was fitted to a Bayesian bootstrap of the rows (Rubin, 1981)."""

    @property
    def all_members(self) -> list[Member]:
        return self.members + self.bootstrap_members


@dataclass
class Ensemble:
    """The families that earned any weight."""

    maps: list[CoordinateMap]
    """The plain one, and then the warped one."""
    families: list[Family]
    stacking_weights: np.ndarray
    """Of shape (families, modelled columns)."""

    @property
    def plain_map(self) -> CoordinateMap:
        """The two maps differ only in their warps, so this one serves to read predictions."""
        return self.maps[0]

    def predict(self, cells: Cells) -> list[np.ndarray]:
        """Return each modelled column's slots: two moments or its levels' probabilities, by row."""
        coordinates = [each.encode(cells) for each in self.maps]
        first_slots = self.plain_map.layout.first_slot
        total = np.zeros((len(cells.numbers), first_slots[-1]))
        for family, weights in zip(self.families, self.stacking_weights, strict=True):
            given = coordinates[family.warped], self.maps[family.warped]
            predicted = sum(member.predict(*given) for member in family.all_members)
            total += predicted * weights.repeat(np.diff(first_slots)) / len(family.all_members)
        return np.split(total, first_slots[1:-1], axis=1)

    def bootstrap_members(self) -> list[tuple[Member, CoordinateMap]]:
        """Return members that differ as fits to fresh samples would. Each family has its share."""
        return [
            (member, self.maps[family.warped])
            for family in self.families
            for member in family.bootstrap_members
        ]

    def saved(self) -> Learned:
        """Return it as a model file holds it."""
        families = [
            {
                "model": family.model,
                "warped": family.warped,
                "members": list(map(_saved_member, family.members)),
                "bootstrap_members": list(map(_saved_member, family.bootstrap_members)),
            }
            for family in self.families
        ]
        maps = [each.saved() for each in self.maps]
        return {
            "coordinates": maps,
            "families": families,
            "stacking_weights": self.stacking_weights,
        }

    @classmethod
    def from_saved(cls, saved: Learned, columns: list[Column]) -> "Ensemble":
        """Undo `saved`, and check that the arrays fit together."""
        maps = [CoordinateMap.from_saved(each, columns) for each in saved["coordinates"]]
        families = [
            Family(
                each["model"],
                each["warped"],
                list(map(_restored_member, each["members"])),
                list(map(_restored_member, each["bootstrap_members"])),
            )
            for each in saved["families"]
        ]
        for family in families:
            for member in family.all_members:
                member.check(maps[family.warped])
        return cls(maps, families, saved["stacking_weights"])


def _saved_member(member: Member) -> Learned:
    if isinstance(member, FactorMember):
        return {"factors": member.weights.saved()}
    return {"mixture": member.saved()}


def _restored_member(saved: Learned) -> Member:
    if "factors" in saved:
        return FactorMember(FittedWeights.from_saved(saved["factors"]))
    return StudentMixture.from_saved(saved["mixture"])
