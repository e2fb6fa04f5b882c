"""Units of several blocks, side by side."""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from pauca.blocks.block import Function, Reply, as_block, broadcast
from pauca.blocks.matrices import diagonal, joint_shape
from pauca.blocks.messages import Moments, Slopes


class Stack(Function):
    """Join independent blocks along the last axis. `Stack(s, 1)` lets a `Linear` learn a bias."""

    exact = True

    def __init__(self, *parts: Any) -> None:
        blocks = [as_block(part) for part in parts]
        edges = [0, *accumulate(block.shape[-1] if block.shape else 1 for block in blocks)]
        self._places = [slice(*pair) for pair in pairwise(edges)]
        self.has_exp = all(block.has_exp for block in blocks)
        super().__init__(
            *blocks, shape=(*broadcast(self, *(b.shape[:-1] for b in blocks)), edges[-1])
        )

    @property
    def joint(self) -> bool:
        return any(parent.joint for parent in self.parents)

    @property
    def correlated(self) -> bool:
        return any(parent.correlated for parent in self.parents)

    def forward(self, *parents: Moments) -> Moments:
        def cov() -> np.ndarray:
            leading = self._leading([parent.var for parent in parents])
            result = np.zeros((*leading, self.shape[-1], self.shape[-1]))
            for block, parent, place in zip(self.parents, parents, self._places, strict=True):
                if block.joint:
                    result[..., place, place] = parent.cov
                else:
                    diagonal(result)[..., place] = parent.var
            return result

        return Moments(
            self._joined([parent.mean for parent in parents]),
            lambda: self._joined([parent.var for parent in parents]),
            cov if self.joint else None,
            lambda: self._joined([parent.exp for parent in parents]),
        )

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        def for_part(place: slice, shape: tuple[int, ...]) -> Slopes:
            mean, var, exp = (
                None if each is None else (each * np.ones(self.shape[-1]))[..., place]
                for each in (slopes.mean, slopes.var, slopes.exp)
            )
            cov = None if slopes.cov is None else slopes.cov[..., place, place]
            return Slopes(mean, var, cov, exp).gathered((*self.shape[:-1], shape[-1]), shape)

        pairs = zip(self._places, self.parents, strict=True)
        return [partial(for_part, place, parent.shape) for place, parent in pairs]

    def _leading(self, arrays: list[Any]) -> tuple[int, ...]:
        return joint_shape((1,) * (len(self.shape) - 1), *(np.shape(each)[:-1] for each in arrays))

    def _joined(self, arrays: list[Any]) -> np.ndarray:
        result = np.empty((*self._leading(arrays), self.shape[-1]))
        for array, place in zip(arrays, self._places, strict=True):
            result[..., place] = array
        return result
