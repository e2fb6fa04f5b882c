"""The previous row's value, for models of sequences."""

from typing import Any

import numpy as np

from pauca.blocks.block import Block, Function, Reply, Variable, WiringError, as_block
from pauca.blocks.messages import Moments, Slopes


class Delay(Function):
    """Gives each row the value that a variable had one row earlier, and the first row `initial`.

    Make it before the variable, so that it can feed the variable's prior. Then call `follow`.
    """

    links_rows = exact = True

    def __init__(self, size: int, *, rows: int, initial: Any = 0.0) -> None:
        Block.__init__(self, (rows, size), [as_block(initial)], per_row=True)
        if self.parents[0].shape not in ((), (size,)):
            raise WiringError(f"The initial value of {self} must be one number or {size}")

    def follow(self, variable: Variable) -> None:
        if (
            not (isinstance(variable, Variable) and variable.per_row)
            or variable.shape != self.shape
        ):
            raise WiringError(f"{self} must follow a variable of its own shape, not {variable}")
        self.parents[1:] = [variable]

    @property
    def joint(self) -> bool:
        return any(parent.joint for parent in self.parents)

    @property
    def sources(self) -> set[Any]:
        """A variable's last row is independent of its present one."""
        return self.parents[0].sources | {("earlier", (self.parents[1:] or [self])[0])}

    def check(self) -> None:
        if len(self.parents) < 2:
            raise WiringError(f"{self} follows nothing yet; call its follow(variable)")

    def forward(self, *parents: Moments) -> Moments:
        initial, present = parents

        def shifted(first: Any, rest: Any, shape: tuple[int, ...]) -> np.ndarray:
            return np.concatenate(
                [np.broadcast_to(first, shape)[:1], np.broadcast_to(rest, shape)[:-1]]
            )

        def cov() -> np.ndarray:
            first = initial.cov if initial.mean.ndim else np.zeros(())
            return shifted(first, present.cov, self.shape + self.shape[-1:])

        return Moments(
            shifted(initial.mean, present.mean, self.shape),
            lambda: shifted(initial.var, present.var, self.shape),
            cov if self.joint else None,
        )

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        shapes = self.shape, self.shape, self.shape + self.shape[-1:]
        full = [
            None if each is None else np.broadcast_to(each, shape)
            for each, shape in zip(slopes, shapes, strict=False)
        ]
        return [
            Slopes(*(None if each is None else each[0] for each in full)),
            Slopes(
                *(
                    None if each is None else np.concatenate([each[1:], 0 * each[:1]])
                    for each in full
                )
            ),
        ]
