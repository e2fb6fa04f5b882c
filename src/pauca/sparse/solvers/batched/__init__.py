"""Solvers that work by matrix products alone, in array-API code.

They serve arrays on a GPU, and dictionaries that are too large for a Gram matrix.
"""
