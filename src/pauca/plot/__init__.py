"""Figures of models. Each function returns a Matplotlib figure, and none needs a display."""

from pauca.plot.factors import cost_curve, row_map
from pauca.plot.neural import gabor_statistics, trade_offs
from pauca.plot.sparse import activities, atoms, learning_curve

__all__ = [
    "activities",
    "atoms",
    "cost_curve",
    "gabor_statistics",
    "learning_curve",
    "row_map",
    "trade_offs",
]
