"""Rows of data: checking them, and the one map-and-add over blocks of them."""
