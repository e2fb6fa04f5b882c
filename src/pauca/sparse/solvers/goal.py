"""What makes a code good: a penalty, a number of atoms, or an error."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from pauca._core.checks import require_number
from pauca.penalties import L1, ElasticNet, Penalty

_L1 = L1()
_MAX_SCALED_OPTION = 1e30  # float32 holds it, and it already makes every code zero


@dataclass(frozen=True)
class Goal:
    """The problem that each row's code solves, as the options of `encode` state it.

    Exactly one of the first three fields is set. Codes times `unit` are in the penalty's own units.
    """

    alpha: Any = None  # a float wherever it is used, as the goal is then not greedy
    n_nonzero: int | None = None
    max_error: float | None = None
    penalty: Penalty = _L1
    positive: bool = False
    unit: float = 1.0

    @classmethod
    def checked(
        cls,
        alpha: float | None,
        n_nonzero: int | None,
        max_error: float | None,
        penalty: str | Penalty,
        positive: bool,
    ) -> "Goal":
        """Check a user's options and return their goal. The first three may all be None."""
        options = {"alpha": alpha, "n_nonzero": n_nonzero, "max_error": max_error}
        given = [name for name, value in options.items() if value is not None]
        if len(given) > 1:
            raise ValueError(
                f"{' and '.join(given)} each decide how sparse a code is; keep one, and drop "
                f"{'the other' if len(given) == 2 else 'the others'}"
            )
        for name in given:
            if name == "n_nonzero":
                require_number(n_nonzero, name, 1, kind=Integral)
            else:
                require_number(options[name], name, 0, kind=Real)

        if isinstance(penalty, str) and penalty == "l1":
            penalty = _L1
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
        """Return whether it calls for pursuit, to a number of atoms or to an error."""
        return self.n_nonzero is not None or self.max_error is not None

    @property
    def is_convex(self) -> bool:
        """Return whether the penalty is an elastic net, which the lasso's solver takes as it is."""
        return type(self.penalty) in (L1, ElasticNet) or self.alpha == 0

    @property
    def is_lasso(self) -> bool:
        """Return whether the lasso's solver meets it."""
        return self.is_convex and not self.is_greedy

    def lasso_terms(self, norms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (atoms,) L1 and ridge weights, for atoms that are divided by their `norms`."""
        l1_ratio = getattr(self.penalty, "l1_ratio", 1.0)
        is_nonzero = norms > 0
        norms = np.where(is_nonzero, norms, 1)
        alphas = np.where(is_nonzero, self.alpha * l1_ratio / norms, np.inf)
        ridges = self.alpha * (1 - l1_ratio) * self.unit / norms / norms
        return alphas, ridges

    def in_units_of(self, scale: float) -> "Goal":
        """Return the same goal for rows that were divided by `scale`."""

        def scaled(option: float | None) -> float | None:
            if option is None:
                return None
            # Rounding to float32 keeps the rows' units from showing in the last digits.
            return float(np.float32(min(option / scale, _MAX_SCALED_OPTION)))

        return replace(
            self, alpha=scaled(self.alpha), max_error=scaled(self.max_error), unit=self.unit * scale
        )

    def cost(self, codes: np.ndarray) -> np.ndarray:
        """Return what each of these non-zeros adds to the objective, in the same shape."""
        if self.is_greedy:
            return np.full(np.shape(codes), 0.0 if self.max_error is None else 1.0)
        return self.alpha * (self.penalty.value(codes * self.unit) / self.unit)

    def slope(self, magnitudes: np.ndarray) -> np.ndarray:
        """Return the derivative of `cost` at codes of these magnitudes, in the same shape."""
        with np.errstate(divide="ignore"):  # it may be infinite at 0
            derivatives = self.penalty.derivative(magnitudes * self.unit)
            return self.alpha * np.broadcast_to(derivatives, magnitudes.shape)

    def objectives(self, squared_errors: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Return the (rows,) objectives. Under `max_error`, only the number of atoms counts."""
        return costs if self.max_error is not None else squared_errors / 2 + costs
