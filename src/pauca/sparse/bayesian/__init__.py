"""Sparse coding with a spike-and-slab prior, declared from the variational blocks."""
