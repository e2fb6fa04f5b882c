"""The concatenation of several blocks' units, whose covariance is block diagonal."""

from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from pauca.blocks.block import BlockLike, Function, ParentSlopes, as_block, common_shape
from pauca.blocks.matrices import Shape, broadcast_shapes, diagonal
from pauca.blocks.messages import Moments, Slopes


class Stack(Function):
    """Independent blocks, joined along the last axis. `Stack(s, 1)` lets a `Linear` learn a bias.

    Parameters
    ----------
    *parts : blocks, numbers or arrays
        They must share no variable. A number gives one unit, and all axes but the last broadcast.
    """

    exact = True

    def __init__(self, *parts: BlockLike) -> None:
        blocks = [as_block(part) for part in parts]
        edges = [0, *accumulate(block.shape[-1] if block.shape else 1 for block in blocks)]
        self._slices = [slice(start, stop) for start, stop in pairwise(edges)]
        self.has_exp = all(block.has_exp for block in blocks)
        leading = common_shape(self, *(block.shape[:-1] for block in blocks))
        super().__init__(*blocks, shape=(*leading, edges[-1]))

    @property
    def joint(self) -> bool:
        return any(parent.joint for parent in self.parents)

    @property
    def correlated(self) -> bool:
        return any(parent.correlated for parent in self.parents)

    def forward(self, *parents: Moments) -> Moments:
        def cov() -> np.ndarray:
            leading = self._leading_shape([parent.var for parent in parents])
            result = np.zeros((*leading, self.shape[-1], self.shape[-1]))
            for block, parent, units in zip(self.parents, parents, self._slices, strict=True):
                if block.joint:
                    result[..., units, units] = parent.cov
                else:
                    diagonal(result)[..., units] = parent.var
            return result

        return Moments(
            mean=self._concatenate([parent.mean for parent in parents]),
            var=lambda: self._concatenate([parent.var for parent in parents]),
            cov=cov if self.joint else None,
            exp=lambda: self._concatenate([parent.exp for parent in parents]),
        )

    def backward(self, slopes: Slopes, *parents: Moments) -> ParentSlopes:
        def for_part(units: slice, shape: Shape) -> Slopes:
            mean, var, exp = (
                None if slope is None else (slope * np.ones(self.shape[-1]))[..., units]
                for slope in (slopes.mean, slopes.var, slopes.exp)
            )
            cov = None if slopes.cov is None else slopes.cov[..., units, units]
            return Slopes(mean, var, cov, exp).summed_to((*self.shape[:-1], shape[-1]), shape)

        parts = zip(self._slices, self.parents, strict=True)
        return [partial(for_part, units, parent.shape) for units, parent in parts]

    def _leading_shape(self, arrays: list[np.ndarray]) -> Shape:
        """Return the smallest shape for all axes but the last, so that shared rows stay shared."""
        all_ones = (1,) * (len(self.shape) - 1)
        return broadcast_shapes(all_ones, *(np.shape(array)[:-1] for array in arrays))

    def _concatenate(self, arrays: list[np.ndarray]) -> np.ndarray:
        """Return one array for each part, side by side."""
        result = np.empty((*self._leading_shape(arrays), self.shape[-1]))
        for array, units in zip(arrays, self._slices, strict=True):
            result[..., units] = array
        return result
