"""Notice a correlation or covariance matrix that was given in place of rows."""

import numpy as np

from pauca.tables.cells import Cells

_LEAST_VARIABLES = 4  # a smaller table of whole numbers may be symmetric by chance
_ROUNDING = 0.011  # of a correlation that is printed to two decimals


def refuse_covariance_matrix(cells: Cells) -> None:
    """Raise an error if the table's numbers are such a matrix, whole or as one triangle."""
    n_rows = len(cells.numbers)
    numeric = [index for index in range(len(cells.names)) if index not in cells.labels]
    if n_rows < _LEAST_VARIABLES or len(numeric) not in (n_rows, n_rows + 1):
        return
    matrix = cells.numbers[:, numeric[-n_rows:]]  # one further column may number the variables
    if _is_covariance(matrix):
        kind = "correlation" if np.allclose(matrix.diagonal(), 1) else "covariance"
        raise ValueError(
            f"The table is a {kind} matrix of {n_rows} variables, and not {n_rows} rows of data. "
            "Give the rows from which it was computed"
        )


def _is_covariance(matrix: np.ndarray) -> bool:
    variances = matrix.diagonal()
    if not (variances > 0).all():
        return False
    sds = np.sqrt(variances)
    correlations = np.where(np.isnan(matrix), matrix.T, matrix) / sds / sds[:, None]
    is_symmetric = (abs(correlations - correlations.T) <= _ROUNDING).all()
    is_bounded = (abs(correlations) <= 1 + _ROUNDING).all()
    # Indicators, with a 1 for each row, are symmetric too.
    return bool(is_symmetric and is_bounded and (np.triu(correlations, 1) % 1).any())
