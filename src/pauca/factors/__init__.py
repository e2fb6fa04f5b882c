"""Bayesian factor analysis: the estimators, and their one declaration over the blocks."""
