"""Coding and learning by matrix products alone, in array-API code.

It serves arrays on a GPU, and dictionaries that are too large for a Gram matrix.
"""
