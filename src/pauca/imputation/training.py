"""Fit families of models, each member with a few cells hidden, and weigh them by those cells."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from pauca._core.workers import Workers
from pauca.imputation.coordinates import CoordinateMap, Coordinates
from pauca.imputation.em import fit_gaussian, fit_mixture
from pauca.imputation.ensemble import Ensemble, Family, Member
from pauca.imputation.factor_members import linear_member, nonlinear_member, small_linear_member
from pauca.imputation.mixtures import StudentMixture
from pauca.imputation.stacking import ValidationFolds
from pauca.tables.cells import Cells
from pauca.tables.types import Column

Result = TypeVar("Result")

WIDEST_MIXTURE = 200  # coordinates; each row costs the square of this in every cluster
_VALIDATION_ROWS = 2500  # their held-out cells are enough to weigh ten families
_MIXTURES_IN_A_FAMILY = 8  # a multiple of the folds; more gain little for their time
_BOOTSTRAP_MEMBERS = 20  # in all, which is the usual number of multiple imputations

# The rows in a cluster, and whether values are warped, for each family of mixtures in turn.
_MIXTURE_FAMILIES = ((60, True), (60, False), (20, True), (20, False), (7, True), (3, True))
_ALWAYS_TRIED = 3  # of those families
_WEIGHT_TO_GO_ON = 0.12  # that the finest so far must have, for a finer one to be tried

# Limits on the number of clusters, which keep the time of a large table in bounds.
_MOST_CLUSTERS = 256
_LEAST_CLUSTER_LIMIT = 8
_MOST_CLUSTER_CELLS = 80_000  # clusters x coordinates^2
_ROWS_AT_THE_LIMIT = 7  # coarser families keep further below it,
_LIMIT_DECAY = 0.7  # by this power of their rows, so that they still differ


class _TrainingSet(NamedTuple):
    """The training rows under one map, with one fold of cells hidden or none."""

    rows: Coordinates
    weights: np.ndarray
    gaussian: StudentMixture | None = None
    """None if the table is too wide."""
    filled: np.ndarray | None = None
    """The coordinates, with that Gaussian's means in their gaps."""


class _FamilyDesign(NamedTuple):
    model: str
    warped: bool
    fit: Callable[[_TrainingSet, np.random.RandomState], Member]


class Trainer:
    """Fits the imputer's ensemble to rows that are in random order.

    Making one encodes the rows, and fits the Gaussians from which every family starts.
    """

    def __init__(
        self, cells: Cells, columns: list[Column], random: np.random.RandomState, workers: Workers
    ) -> None:
        self._random = random
        self._workers = workers
        self._n_rows = len(cells.numbers)
        # This list and the two below hold the plain and then the warped, so `warped` indexes them.
        self._maps = [CoordinateMap.learn(cells, columns, warped) for warped in (False, True)]
        self._n_coordinates = self._maps[0].n_coordinates
        self._is_narrow = self._n_coordinates <= WIDEST_MIXTURE
        self.validation = ValidationFolds(
            cells.rows(slice(_VALIDATION_ROWS)), self._maps[0], random
        )

        ones = np.ones(self._n_rows)
        self._whole = [self._training_set(each.encode(cells), each, ones) for each in self._maps]
        self._by_fold = [
            [
                self._training_set(each.hide(whole.rows, fold), each, ones, whole.gaussian)
                for fold in self.validation.folds
            ]
            for each, whole in zip(self._maps, self._whole, strict=True)
        ]

    def fit(self, models: Sequence[str]) -> tuple[Ensemble, np.ndarray]:
        """Return the ensemble, and the stacking weights of all the families that were tried."""
        tried = [(design, self._validated_members(design)) for design in self._designs(models)]
        weights = self.validation.stacking_weights()

        # Each family gets bootstrap members in proportion to its weight.
        quantiles = (np.arange(_BOOTSTRAP_MEMBERS) + 0.5) / _BOOTSTRAP_MEMBERS
        counts = np.diff(np.searchsorted(quantiles, np.cumsum(weights.mean(axis=1))), prepend=0)
        families = [
            Family(design.model, design.warped, members, self._bootstrap_members(design, count))
            for (design, members), count, own in zip(tried, counts, weights, strict=True)
            if own.any()
        ]
        return Ensemble(self._maps, families, weights[weights.any(axis=1)]), weights

    def _designs(self, models: Sequence[str]) -> Iterator[_FamilyDesign]:
        """Yield the families to try. Each is fitted and validated before the next is asked for."""
        if "linear" in models:
            yield self._factor_design("linear", warped=True)
            if self._is_narrow:
                yield from (
                    _FamilyDesign("linear", warped, _own_gaussian) for warped in (False, True)
                )
            else:
                yield self._factor_design("linear", warped=False)
        if "mixture" in models and self._is_narrow:
            yield from self._mixture_designs()
        elif set(models) == {"mixture"}:
            raise ValueError(
                f"The table takes {self._n_coordinates:,} coordinates, but mixtures are limited to "
                f"{WIDEST_MIXTURE}; add 'linear' to models"
            )
        if "hnfa" in models:
            yield self._factor_design("hnfa", warped=False)

    def _mixture_designs(self) -> Iterator[_FamilyDesign]:
        """Yield ever finer mixtures, for as long as the finest earn weight."""
        limit = _MOST_CLUSTER_CELLS // self._n_coordinates**2
        limit = np.clip(limit, _LEAST_CLUSTER_LIMIT, _MOST_CLUSTERS)
        tried: set[tuple[int, bool]] = set()
        n_finest = 0
        for step, (cluster_rows, warped) in enumerate(_MIXTURE_FAMILIES):
            if step >= _ALWAYS_TRIED:
                finest_weight = self.validation.stacking_weights()[-n_finest:].mean(axis=1).sum()
                if finest_weight < _WEIGHT_TO_GO_ON:
                    return
            own_limit = limit * min(1, _ROWS_AT_THE_LIMIT / cluster_rows) ** _LIMIT_DECAY
            n_clusters = max(2, int(min(self._n_rows / cluster_rows, own_limit)))
            if (n_clusters, warped) not in tried:
                tried.add((n_clusters, warped))
                n_finest = sum(size == n_clusters for size, _ in tried)
                yield self._mixture_design(n_clusters, warped)

    def _mixture_design(self, n_clusters: int, warped: bool) -> _FamilyDesign:
        def fit(data: _TrainingSet, random: np.random.RandomState) -> Member:
            rows, weights, gaussian, filled = data
            assert gaussian is not None
            assert filled is not None
            return fit_mixture(
                rows, self._maps[warped], weights, gaussian, filled, n_clusters, random
            )

        return _FamilyDesign("mixture", warped, fit)

    def _factor_design(self, model: str, warped: bool) -> _FamilyDesign:
        """Choose the size once, blind to every held-out cell. Each member goes on from that fit."""
        rows = self._whole[warped].rows.rows(slice(_VALIDATION_ROWS))
        rows = self._maps[warped].hide(rows, np.any(self.validation.folds, axis=0))
        if model == "hnfa":
            start = nonlinear_member(rows, self._random)
        else:
            start = small_linear_member(rows) if self._is_narrow else linear_member(rows)
        return _FamilyDesign(model, warped, lambda data, _: start.refitted(data.rows, data.weights))

    def _validated_members(self, design: _FamilyDesign) -> list[Member]:
        """Fit members that take the folds in turn, and record what they predict for those."""
        folds = self._by_fold[design.warped]

        def fit(number: int, random: np.random.RandomState) -> tuple[Member, np.ndarray]:
            data = folds[number % len(folds)]
            member = design.fit(data, random)
            return member, member.predict(
                data.rows.rows(slice(_VALIDATION_ROWS)), self._maps[design.warped]
            )

        count = _MIXTURES_IN_A_FAMILY if design.model == "mixture" else len(folds)
        members, predictions = zip(*self._in_parallel(fit, count), strict=True)
        self.validation.add_family(predictions)
        return list(members)

    def _bootstrap_members(self, design: _FamilyDesign, count: int) -> list[Member]:
        whole, coordinate_map = self._whole[design.warped], self._maps[design.warped]

        def fit(number: int, random: np.random.RandomState) -> Member:
            weights = random.standard_exponential(self._n_rows)
            data = self._training_set(
                whole.rows, coordinate_map, weights / weights.mean(), whole.gaussian
            )
            return design.fit(data, random)

        return self._in_parallel(fit, count)

    def _training_set(
        self,
        rows: Coordinates,
        coordinate_map: CoordinateMap,
        weights: np.ndarray,
        start: StudentMixture | None = None,
    ) -> _TrainingSet:
        if not self._is_narrow:
            return _TrainingSet(rows, weights)
        gaussian = fit_gaussian(rows, coordinate_map, weights, start)
        return _TrainingSet(rows, weights, gaussian, gaussian.filled(rows))

    def _in_parallel(
        self, fit: Callable[[int, np.random.RandomState], Result], count: int
    ) -> list[Result]:
        """Return `fit(number, random)` for each number. Each has a seed of its own."""
        seeds = self._random.randint(2**31, size=count)

        def step(which: slice) -> Result:
            return fit(which.start, np.random.RandomState(seeds[which.start]))

        return list(self._workers.map(step, count, 1))


def _own_gaussian(data: _TrainingSet, random: np.random.RandomState) -> Member:
    assert data.gaussian is not None
    return data.gaussian
