"""Sparse coding: each row's most probable causes, and the dictionary that makes them few."""
