"""What the Numba kernels share: how they are compiled, and the routines inlined into them."""
