"""The compiled solvers, and the routines that only they use."""
