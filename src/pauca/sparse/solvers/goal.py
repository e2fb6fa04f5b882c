"""What makes a code good: a penalty, a number of atoms, or an error."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from pauca._core.checks import require_number
from pauca.penalties import L1, ElasticNet, Penalty

_L1 = L1()


@dataclass(frozen=True)
class Goal:
    """Exactly one of the first three is set. Codes times `unit` are in the penalty's own units."""

    alpha: Any = None
    n_nonzero: int | None = None
    max_error: float | None = None
    penalty: Penalty = _L1
    positive: bool = False
    unit: float = 1.0

    @classmethod
    def checked(
        cls, alpha: Any, n_nonzero: Any, max_error: Any, penalty: Any, positive: bool
    ) -> "Goal":
        """From a user's options, of which the first three may all be None."""
        options = {"alpha": alpha, "n_nonzero": n_nonzero, "max_error": max_error}
        given = [name for name, value in options.items() if value is not None]
        if len(given) > 1:
            raise ValueError(
                f"{' and '.join(given)} each decide how sparse a code is; keep one, and drop "
                f"{'the other' if len(given) == 2 else 'the others'}"
            )
        for name in given:
            least, kind = (1, Integral) if name == "n_nonzero" else (0, Real)
            require_number(options[name], name, least, kind=kind)
        penalty = _L1 if isinstance(penalty, str) and penalty == "l1" else penalty
        if not isinstance(penalty, Penalty):
            raise ValueError(
                "penalty must be 'l1' or an object such as pauca.penalties.Power(0.5); got "
                f"{penalty!r}"
            )
        if given and alpha is None and penalty != _L1:
            raise ValueError(
                f"{given[0]} uses no penalty; drop penalty, or give alpha in its place"
            )
        return cls(alpha, n_nonzero, max_error, penalty, bool(positive))

    @property
    def is_greedy(self) -> bool:
        return self.n_nonzero is not None or self.max_error is not None

    @property
    def is_convex(self) -> bool:
        """Whether it is an elastic net, which the lasso's solver takes as it is."""
        return type(self.penalty) in (L1, ElasticNet) or self.alpha == 0

    @property
    def is_lasso(self) -> bool:
        return self.is_convex and not self.is_greedy

    def lasso_terms(self, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The alpha and the ridge of each atom, once it is divided by its length."""
        share, used = getattr(self.penalty, "l1_ratio", 1.0), lengths > 0
        lengths = np.where(used, lengths, 1)
        alphas = np.where(used, self.alpha * share / lengths, np.inf)
        return alphas, self.alpha * (1 - share) * self.unit / lengths / lengths

    def in_units_of(self, scale: float) -> "Goal":
        """For rows that were divided by `scale`. Rounding keeps their units from showing."""
        alpha, max_error = (
            None if each is None else float(np.float32(min(each / scale, 1e30)))
            for each in (self.alpha, self.max_error)
        )
        return replace(self, alpha=alpha, max_error=max_error, unit=self.unit * scale)

    def cost(self, codes: np.ndarray) -> np.ndarray:
        """What each non-zero adds to the objective."""
        if self.is_greedy:
            return np.full(np.shape(codes), float(self.max_error is not None))
        return self.alpha * (self.penalty.value(codes * self.unit) / self.unit)

    def slope(self, sizes: np.ndarray) -> np.ndarray:
        """Of `cost`."""
        with np.errstate(divide="ignore"):  # it may be infinite at 0
            return self.alpha * np.broadcast_to(
                self.penalty.derivative(sizes * self.unit), sizes.shape
            )

    def objectives(self, squared_errors: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Under `max_error`, only the number of atoms counts."""
        return costs if self.max_error is not None else squared_errors / 2 + costs
