"""Factors that evolve in time, s[t] = F s[t - 1] + noise, and so can bridge gaps in a recording."""

import numpy as np

from pauca.blocks import Delay, Gaussian, Linear, Model, Normal, Stack

PERIOD = 25


def recording(n, random):
    """Eight noisy channels of one oscillation: the signal, and what was recorded, with gaps."""
    s = np.zeros(n, complex)
    for t in range(1, n):
        s[t] = 0.99 * np.exp(2j * np.pi / PERIOD) * s[t - 1] + random.normal(0, 0.14, 2) @ [1, 1j]
    signal = np.c_[s.real, s.imag] @ random.standard_normal((2, 8))
    X = signal + 0.5 * random.standard_normal(signal.shape)
    X[np.arange(n) % 100 // 15 == 3] = np.nan
    return signal, X


def fit(X, k=2, random_state=0):
    """Returns the model, its estimate of the signal, and F."""
    n, d = X.shape
    past = Delay(k, rows=n)
    F = Gaussian((k, k), posterior="joint", start=0)
    s = Gaussian(k, Linear(past, F), Gaussian(k, 0, -3), rows=n, posterior="joint")
    past.follow(s)
    signal = Linear(Stack(s, 1), Gaussian((d, k + 1), posterior="joint"))
    model = Model(Normal(X, signal, Gaussian(d, 0, -3)), random_state=random_state).fit()
    return model, model.moments(signal).mean, F.mean


if __name__ == "__main__":
    signal, X = recording(1000, np.random.default_rng(0))
    _, estimate, F = fit(X)
    print(f"Period {2 * np.pi / abs(np.angle(np.linalg.eigvals(F)[0])):.1f}, truly {PERIOD}")
    print(f"Error in the gaps {np.std((estimate - signal)[np.isnan(X)]) / signal.std():.2f} sd")
