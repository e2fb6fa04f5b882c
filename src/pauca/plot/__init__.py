"""Figures of models. Each function returns a Matplotlib figure, and none needs a display."""

from pauca.plot.sparse import activities, atoms, learning_curve

__all__ = ["activities", "atoms", "learning_curve"]
