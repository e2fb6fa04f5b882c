"""The previous row's value, for state-space models and other models of sequences."""

from collections.abc import Hashable

import numpy as np

from pauca.blocks.block import Block, BlockLike, Function, ParentSlopes, WiringError, as_block
from pauca.blocks.matrices import Shape
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.term import Variable


class Delay(Function):
    """The lag operator, which gives each row the value that a variable had one row earlier.

    Make it before the variable, so that it can feed the variable's prior. Then call
    `follow(variable)`. The posterior takes the rows as independent.

    Parameters
    ----------
    size, rows : int
        The variable's numbers of units and of rows. The output has the shape (rows, size).
    initial : block, number or array of shape (size,)
        What the first row gets.

    Examples
    --------
    >>> import numpy as np
    >>> from pauca.blocks import Delay, Gaussian, Model, Normal
    >>> previous = Delay(1, rows=3)
    >>> walk = Gaussian(1, previous, rows=3)
    >>> previous.follow(walk)
    >>> model = Model(Normal([[1.0], [np.nan], [3.0]], walk, 10)).fit()
    >>> walk.mean.ravel().round(1)
    array([1., 2., 3.])

    A random walk bridges a gap.
    """

    links_rows = True
    exact = True

    def __init__(self, size: int, *, rows: int, initial: BlockLike = 0.0) -> None:
        # `Function` would check the wiring, which is not complete until `follow` is called.
        Block.__init__(self, (rows, size), [as_block(initial)], per_row=True)
        if self.parents[0].shape not in ((), (size,)):
            raise WiringError(f"The initial value of {self} must be one number or {size}")

    def follow(self, variable: Variable) -> None:
        """Set the variable that is delayed, which must have the shape (rows, size)."""
        is_row_variable = isinstance(variable, Variable) and variable.per_row
        if not is_row_variable or variable.shape != self.shape:
            raise WiringError(f"{self} must follow a variable of its own shape, not {variable}")
        self.parents[1:] = [variable]

    @property
    def joint(self) -> bool:
        return any(parent.joint for parent in self.parents)

    @property
    def random_inputs(self) -> set[Hashable]:
        # A variable's previous row is independent of its present one, so it counts as another.
        followed = self.parents[1] if len(self.parents) > 1 else self
        return self.parents[0].random_inputs | {("earlier", followed)}

    def check(self) -> None:
        if len(self.parents) < 2:
            raise WiringError(f"{self} follows nothing yet; call its follow(variable)")

    def forward(self, *parents: Moments) -> Moments:
        initial, present = parents

        def cov() -> np.ndarray:
            first = initial.cov if initial.mean.ndim else np.zeros(())
            return _lagged(first, present.cov, self.shape + self.shape[-1:])

        return Moments(
            mean=_lagged(initial.mean, present.mean, self.shape),
            var=lambda: _lagged(initial.var, present.var, self.shape),
            cov=cov if self.joint else None,
        )

    def backward(self, slopes: Slopes, *parents: Moments) -> ParentSlopes:
        shapes = {"mean": self.shape, "var": self.shape, "cov": self.shape + self.shape[-1:]}
        for_initial = {}
        for_variable = {}
        for name, shape in shapes.items():
            if getattr(slopes, name) is not None:
                slope = np.broadcast_to(getattr(slopes, name), shape)
                for_initial[name] = slope[0]
                for_variable[name] = np.concatenate([slope[1:], 0 * slope[:1]])
        return [Slopes(**for_initial), Slopes(**for_variable)]


def _lagged(first: np.ndarray, rows: np.ndarray, shape: Shape) -> np.ndarray:
    """Return `first` followed by all but the last of `rows`, in this shape."""
    return np.concatenate([np.broadcast_to(first, shape)[:1], np.broadcast_to(rows, shape)[:-1]])
