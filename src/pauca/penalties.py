"""Penalties S for sparse codes, which minimise `|x - a @ D|^2 / 2 + alpha * sum(S(a))`.

For one of your own, subclass `Penalty` and give `value` and `derivative`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pauca._core.checks import require_number

__all__ = ["L1", "Cauchy", "ElasticNet", "Penalty", "Power"]


class Penalty:
    """An even function that is 0 at 0 and never falls with |x|. Its methods work on arrays."""

    def value(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def derivative(self, x: np.ndarray) -> np.ndarray:
        """The slope, for x >= 0 at least. At 0 it is the slope to the right."""
        raise NotImplementedError

    def prox(self, target: np.ndarray, step: Any) -> np.ndarray:
        """The x that minimises `(x - target)^2 / 2 + step * value(x)`.

        This version searches for it, so a closed form is many times faster.
        """
        size = np.abs(target)
        grid = size * np.linspace(0, 1, 17).reshape(-1, *[1] * size.ndim)
        best = np.argmin((grid - size) ** 2 / 2 + step * self.value(grid), axis=0)
        low, high = size * np.maximum(best - 1, 0) / 16, size * np.minimum(best + 1, 16) / 16
        for _ in range(45):
            middle = (low + high) / 2
            rising = middle + step * self.derivative(middle) > size
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        gain = low * (size - low / 2) - step * self.value(low)
        return np.where(gain > 0, np.copysign(low, target), 0.0)


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """`l1_ratio * |x| + (1 - l1_ratio) * x^2 / 2`. Atoms that are alike share the load."""

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        require_number(self.l1_ratio, "l1_ratio", 0, 1)

    def value(self, x: np.ndarray) -> np.ndarray:
        return np.abs(x) * (self.l1_ratio + (1 - self.l1_ratio) * np.abs(x) / 2)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        return np.copysign(self.l1_ratio, x) + (1 - self.l1_ratio) * x

    def prox(self, target: np.ndarray, step: Any) -> np.ndarray:
        size = np.maximum(np.abs(target) - step * self.l1_ratio, 0)
        return np.copysign(size, target) / (1 + step * (1 - self.l1_ratio))


@dataclass(frozen=True, repr=False)
class L1(ElasticNet):
    """`|x|`: the lasso."""

    def __init__(self) -> None:
        super().__init__(1.0)

    def value(self, x: np.ndarray) -> np.ndarray:
        return np.abs(x)

    def __repr__(self) -> str:
        return "L1()"


@dataclass(frozen=True)
class Power(Penalty):
    """`|x|^exponent`, between 0 and 1: sparser than the lasso, and kinder to large codes."""

    exponent: float = 0.5

    def __post_init__(self) -> None:
        if not 0 < self.exponent < 1:
            raise ValueError(f"exponent must lie between 0 and 1; got {self.exponent!r}")

    def value(self, x: np.ndarray) -> np.ndarray:
        return np.abs(x) ** self.exponent

    def derivative(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", over="ignore"):
            return np.copysign(self.exponent * np.abs(x) ** (self.exponent - 1), x)


@dataclass(frozen=True)
class Cauchy(Penalty):
    """`log(1 + (x / scale)^2)`, as Olshausen and Field used. Codes get small, but not zero."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        require_number(self.scale, "scale", 1e-300)

    def value(self, x: np.ndarray) -> np.ndarray:
        return np.log1p((x / self.scale) ** 2)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        ratio = x / self.scale
        return 2 * ratio / (1 + ratio * ratio) / self.scale
