"""Fit families of models, each member with a few cells hidden, and weigh them by those cells."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pauca._core.workers import Workers
from pauca.imputation import networks
from pauca.imputation.clusters import Clusters, fit_clusters, fit_single
from pauca.imputation.coding import Coded, Coding
from pauca.imputation.ensemble import Ensemble, Family, Member
from pauca.imputation.stacking import Checks
from pauca.tables.cells import Cells
from pauca.tables.columns import Column

WIDEST_MIXTURE = 200  # coordinates
_CHECKED_ROWS = 2500
_MIXTURES, _RESAMPLED = 8, 20  # members in a family, and in all
_MOST_CLUSTERS, _MOST_CLUSTER_CELLS = 256, 80_000

# Rows in a cluster, and whether values are warped. The finer ones come only while they help.
_LADDER = ((60, True), (60, False), (20, True), (20, False), (7, True), (3, True))
_HELPFUL = 0.12


class _Data(NamedTuple):
    """The training rows in one coding, with one fold of cells hidden or none."""

    coded: Coded
    weights: np.ndarray
    single: Any = None  # one Gaussian, unless the table is too wide
    filled: Any = None  # by that Gaussian


class _Recipe(NamedTuple):
    model: str
    warped: bool
    fit: Callable[[_Data, np.random.RandomState], Member]


class Trainer:
    """The rows must be in random order."""

    def __init__(
        self, cells: Cells, columns: list[Column], random: np.random.RandomState, workers: Workers
    ) -> None:
        self._codings = [Coding.learn(cells, columns, warped) for warped in (False, True)]
        self._random, self._workers, self._ones = random, workers, np.ones(len(cells.numbers))
        self._size, self._head = len(self._codings[0].plan.grids), slice(_CHECKED_ROWS)
        self._narrow = self._size <= WIDEST_MIXTURE
        self.checks = Checks(cells.rows(self._head), self._codings[0], random)
        self._whole = [
            self._data(coding.encode(cells), coding, self._ones) for coding in self._codings
        ]
        self._folds = [
            [
                self._data(coding.hide(coded, fold), coding, ones, single)
                for fold in self.checks.folds
            ]
            for coding, (coded, ones, single, _) in zip(self._codings, self._whole, strict=True)
        ]

    def fit(self, models: Sequence[str]) -> tuple[Ensemble, np.ndarray]:
        """Also returns the weights of all the families that were tried, as `checks` knows them."""
        tried = [(recipe, self._checked_members(recipe)) for recipe in self._recipes(models)]
        weights, families = self.checks.weights(), []
        turns = (np.arange(_RESAMPLED) + 0.5) / _RESAMPLED
        counts = np.diff(np.searchsorted(turns, np.cumsum(weights.mean(axis=1))), prepend=0)
        for (recipe, members), count, own in zip(tried, counts, weights, strict=True):
            if own.any():
                resampled = self._resampled_members(recipe, count)
                families.append(Family(recipe.model, recipe.warped, members, resampled))
        return Ensemble(self._codings, families, weights[weights.any(axis=1)]), weights

    def _recipes(self, models: Sequence[str]) -> Iterator[_Recipe]:
        """Each is fitted and checked before the next is asked for."""
        if "linear" in models:
            yield self._factors("linear", True)
            yield from (
                map(self._single, (False, True))
                if self._narrow
                else [self._factors("linear", False)]
            )
        if "mixture" in models and self._narrow:
            yield from self._mixtures()
        elif set(models) == {"mixture"}:
            raise ValueError(
                f"The table takes {self._size:,} coordinates, but mixtures are limited to "
                f"{WIDEST_MIXTURE}; add 'linear' to models"
            )
        if "hnfa" in models:
            yield self._factors("hnfa", False)

    def _mixtures(self) -> Iterator[_Recipe]:
        most = np.clip(_MOST_CLUSTER_CELLS // self._size**2, 8, _MOST_CLUSTERS)
        done, finest = set[tuple[int, bool]](), 0
        for step, (rows, warped) in enumerate(_LADDER):
            if step > 2 and self.checks.weights()[-finest:].mean(axis=1).sum() < _HELPFUL:
                return
            count = max(2, int(min(len(self._ones) / rows, most * min(1, 7 / rows) ** 0.7)))
            if (count, warped) not in done:
                done.add((count, warped))
                finest = sum(each == count for each, _ in done)
                yield self._mixture(count, warped)

    def _checked_members(self, recipe: _Recipe) -> list[Member]:
        folds, coding = self._folds[recipe.warped], self._codings[recipe.warped]

        def fit(index: int, random: np.random.RandomState) -> tuple[Member, np.ndarray]:
            data = folds[index % len(folds)]
            member = recipe.fit(data, random)
            return member, member.predict(data.coded.rows(self._head), coding)

        count = _MIXTURES if recipe.model == "mixture" else len(folds)
        members, predictions = zip(*self._each(fit, count), strict=True)
        self.checks.add(predictions)
        return list(members)

    def _resampled_members(self, recipe: _Recipe, count: int) -> list[Member]:
        def fit(turn: int, random: np.random.RandomState) -> Member:
            weights = random.standard_exponential(len(self._ones))
            coded, _, single, _ = self._whole[recipe.warped]
            data = self._data(coded, self._codings[recipe.warped], weights / weights.mean(), single)
            return recipe.fit(data, random)

        return self._each(fit, count)

    def _single(self, warped: bool) -> _Recipe:
        return _Recipe("linear", warped, lambda data, _: data.single)

    def _mixture(self, n_clusters: int, warped: bool) -> _Recipe:
        def fit(data: _Data, random: np.random.RandomState) -> Member:
            return fit_clusters(*data, self._codings[warped], n_clusters, random)

        return _Recipe("mixture", warped, fit)

    def _factors(self, model: str, warped: bool) -> _Recipe:
        """Its size is chosen once, blind to every check, and each member goes on from that fit."""
        rows = self._whole[warped].coded.rows(self._head)
        rows = self._codings[warped].hide(rows, np.any(self.checks.folds, axis=0))
        if model == "hnfa":
            start = networks.nonlinear(rows, self._random)
        else:
            start = networks.few_factors(rows) if self._narrow else networks.linear(rows)
        return _Recipe(model, warped, lambda data, _: start.refitted(data.coded, data.weights))

    def _data(
        self, coded: Coded, coding: Coding, weights: np.ndarray, start: Clusters | None = None
    ) -> _Data:
        if not self._narrow:
            return _Data(coded, weights)
        single = fit_single(coded, coding, weights, start)
        return _Data(coded, weights, single, single.filled(coded))

    def _each(self, fit: Callable[[int, np.random.RandomState], Any], count: int) -> list[Any]:
        seeds = self._random.randint(2**31, size=count)

        def step(which: slice) -> Any:
            return fit(which.start, np.random.RandomState(seeds[which.start]))

        return list(self._workers.map(step, count, 1))
