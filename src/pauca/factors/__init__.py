"""Bayesian factor analysis: linear, nonlinear and in clusters, declared from `pauca.blocks`."""
