"""The solvers that find rows' sparse codes on a given dictionary."""
