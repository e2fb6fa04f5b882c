"""The errors that sparse codes leave, and what they predict for the gaps."""

import numpy as np

from pauca._kernels.jit import kernel


@kernel
def fill_gaps_and_measure(
    X: np.ndarray, counts: np.ndarray, indices: np.ndarray, values: np.ndarray, D: np.ndarray
) -> np.ndarray:
    """Put what the codes predict in the gaps of `X`, and return the (rows,) squared errors.

    `X` is (rows, features) and `D` is (atoms, features). The other three are the fields of `Codes`.
    """
    squared_errors = np.zeros(len(counts))
    predicted = np.empty(X.shape[1])
    stop = 0
    for row in range(len(counts)):
        start = stop
        stop = start + counts[row]

        predicted[:] = 0.0
        for entry in range(start, stop):
            atom = D[indices[entry]]
            value = values[entry]
            for i in range(len(predicted)):
                predicted[i] += value * atom[i]

        squared_error = 0.0
        for i in range(len(predicted)):
            X[row, i] = X[row, i] if X[row, i] == X[row, i] else predicted[i]
            squared_error += (X[row, i] - predicted[i]) ** 2
        squared_errors[row] = squared_error
    return squared_errors
