"""Factors that evolve in time, s[t] = F s[t - 1] + noise, and so can bridge gaps in a recording.

This is a linear Gaussian state-space model, with a posterior that is independent between steps.
"""

import numpy as np

from pauca.blocks import Delay, Gaussian, Linear, Model, Normal, Stack

N_CHANNELS = 8
PERIOD = 25  # steps
DAMPING = 0.99  # of the oscillation, at each step
INNOVATION_SD = 0.14  # with that damping, each factor's variance settles near 1
NOISE_SD = 0.5
GAP_CYCLE = 100  # steps, in each of which all channels are lost once
GAP = range(45, 60)  # over half a period, so interpolation cannot bridge it

VAGUE = -3  # the log-precision of a broad prior


def recording(n_steps, random):
    """Return one oscillation's signal in all channels, and its noisy recording with gaps."""
    transition = DAMPING * np.exp(2j * np.pi / PERIOD)
    state = np.zeros(n_steps, complex)
    for t in range(1, n_steps):
        innovation = random.normal(0, INNOVATION_SD, 2) @ [1, 1j]
        state[t] = transition * state[t - 1] + innovation

    signal = np.c_[state.real, state.imag] @ random.standard_normal((2, N_CHANNELS))
    X = signal + NOISE_SD * random.standard_normal(signal.shape)
    X[np.isin(np.arange(n_steps) % GAP_CYCLE, GAP)] = np.nan
    return signal, X


def fit(X, n_factors=2, random_state=0):
    """Return the model, its estimate of the signal in the shape of X, and the transition matrix."""
    n_steps, n_channels = X.shape

    previous = Delay(n_factors, rows=n_steps)
    transition = Gaussian((n_factors, n_factors), posterior="joint", start=0)
    innovation_log_precision = Gaussian(n_factors, 0, VAGUE)
    factors = Gaussian(
        n_factors,
        mean=Linear(previous, transition),
        log_precision=innovation_log_precision,
        rows=n_steps,
        posterior="joint",
    )
    previous.follow(factors)

    loadings = Gaussian((n_channels, n_factors + 1), posterior="joint")
    signal = Linear(Stack(factors, 1), loadings)
    noise_log_precision = Gaussian(n_channels, 0, VAGUE)

    model = Model(Normal(X, signal, noise_log_precision), random_state=random_state).fit()
    return model, model.moments(signal).mean, transition.mean


if __name__ == "__main__":
    signal, X = recording(1000, np.random.default_rng(0))
    _, estimate, transition = fit(X)

    frequency = abs(np.angle(np.linalg.eigvals(transition)[0]))
    error = np.std((estimate - signal)[np.isnan(X)]) / signal.std()
    print(f"Period {2 * np.pi / frequency:.1f}, truly {PERIOD}")
    print(f"Error in the gaps {error:.2f} sd")
