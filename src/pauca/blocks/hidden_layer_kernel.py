"""Moments of f = exp(-h^2) and s, for jointly Gaussian (h, s), and their derivatives.

With m and S the mean and covariance of h, and g = 1 + 2 diag(S):

    <f_i> = exp(-m_i^2 / g_i) / sqrt(g_i)        Cov(f_i, s) = <f_i'> Cov(h_i, s)

<f_i f_j> is the same Gaussian integral in two dimensions, and holds for i = j too.
"""

from typing import Any, NamedTuple

import numpy as np

from pauca.kernels.elementary import decay
from pauca.kernels.jit import kernel, routine
from pauca.kernels.simd import load, root, store, total, zeros

WIDTH = 8


class Inputs(NamedTuple):
    """For s and the offsets of h, one entry a row of data."""

    means: np.ndarray
    covs: np.ndarray
    offsets: np.ndarray
    noises: np.ndarray
    weights: np.ndarray  # a row for each input and one for the bias, padded to `WIDTH` units


class _Units(NamedTuple):
    """For one row of data, and padded like the weights."""

    m: np.ndarray
    g: np.ndarray
    f: np.ndarray
    slope: np.ndarray  # <f'>
    own_noise: np.ndarray  # zero, but for the unit in hand
    cross: np.ndarray  # Cov(s, h)


@kernel
def layer_moments(inputs: Inputs, out_mean: np.ndarray, out_cov: np.ndarray) -> None:
    n_rows, k = inputs.means.shape
    n_units, width = inputs.offsets.shape[1], inputs.weights.shape[1]
    m, g, f, slope, own_noise, line = np.zeros((6, width))
    units = _Units(m, g, f, slope, own_noise, np.zeros((k, width)))
    for n in range(n_rows):
        _describe_units(inputs, n, units)
        for i in range(n_units):
            own_noise[i] = inputs.noises[n, i]
            for j in range(0, width, WIDTH):
                store(line, j, _pairs(inputs, units, i, j)[0] - f[i] * load(f, j, WIDTH))
            own_noise[i] = 0.0
            out_mean[n, i] = f[i]
            for j in range(n_units):
                out_cov[n, i, j] = line[j]
            for a in range(k):
                out_cov[n, i, n_units + a] = slope[i] * units.cross[a, i]
            out_cov[n, i, n_units + k] = 0.0
        for a in range(k):
            out_mean[n, n_units + a] = inputs.means[n, a]
            for i in range(n_units):
                out_cov[n, n_units + a, i] = slope[i] * units.cross[a, i]
            for b in range(k):
                out_cov[n, n_units + a, n_units + b] = inputs.covs[n, a, b]
            out_cov[n, n_units + a, n_units + k] = 0.0
        out_mean[n, n_units + k] = 1.0
        for i in range(n_units + k + 1):
            out_cov[n, n_units + k, i] = 0.0


@kernel
def layer_slopes(
    inputs: Inputs,
    by_mean: np.ndarray,
    by_cov: np.ndarray,
    for_mean: np.ndarray,
    for_cov: np.ndarray,
    for_offsets: np.ndarray,
    for_weights: np.ndarray,
    bend: np.ndarray,
) -> None:
    """The last two, the weights' slopes and the Gauss-Newton curvature in h, may be empty."""
    n_rows, k = inputs.means.shape
    n_units, width, weights = inputs.offsets.shape[1], inputs.weights.shape[1], inputs.weights
    m, g, f, slope, own_noise, given, by_s, by_m = np.zeros((8, width))
    cross, by_cross, pulled = np.zeros((3, k, width))
    units = _Units(m, g, f, slope, own_noise, cross)
    for n in range(n_rows):
        _describe_units(inputs, n, units)
        shared = min(n, len(by_cov) - 1)
        for i in range(n_units):
            for j in range(n_units):
                given[j] = by_cov[shared, i, j]
            own_noise[i] = inputs.noises[n, i]
            to_f = to_m = to_own = zeros(m, WIDTH)
            for j in range(0, width, WIDTH):  # through <f f>
                both, inverse, u_i, u_j, off = _pairs(inputs, units, i, j)
                both = both * load(given, j, WIDTH)
                to_f += load(given, j, WIDTH) * load(f, j, WIDTH)
                to_m += u_i * both
                to_own += (2 * u_i * u_i - load(g, j, WIDTH) * inverse) * both
                store(by_s, j, (4 * u_i * u_j + 2 * off * inverse) * both)
            own_noise[i] = 0.0
            for j in range(n_units if len(bend) else 0):
                bend[n, i, j] = 2 * by_s[j]

            by_f, by_slope = by_mean[n, i] - 2 * total(to_f), 0.0  # through <f> and Cov(f, s)
            for a in range(k):
                by_slope += 2 * by_cov[shared, i, n_units + a] * cross[a, i]
                by_cross[a, i] = 2 * by_cov[shared, i, n_units + a] * slope[i]
            inverse_g = 1 / g[i]
            curve = 2 * (m[i] * inverse_g) ** 2 - inverse_g
            by_m[i] = by_f * slope[i] + by_slope * 2 * curve * f[i] - 4 * total(to_m)
            by_s[i] += by_f * curve * f[i] + by_slope * (curve - 2 * inverse_g) * slope[i]
            by_s[i] += 2 * total(to_own)
            for_offsets[0, n, i], for_offsets[1, n, i] = by_m[i], by_s[i]
            for a in range(k):
                pulled[a, i] = _dot(by_s, weights[a])

        # Through m = B s + ..., S = B Cov B' + ... and Cov(s, h) = Cov B'.
        for a in range(k):
            for_mean[n, a] = by_mean[n, n_units + a] + _dot(by_m, weights[a])
            for b in range(k):
                mixed = _dot(by_cross[a], weights[b]) + _dot(by_cross[b], weights[a])
                direct = by_cov[shared, n_units + a, n_units + b]
                for_cov[n, a, b] = direct + _dot(pulled[a], weights[b]) + mixed / 2
        for j in range(0, width if len(for_weights) else 0, WIDTH):
            store(for_weights, (k, j), load(for_weights, (k, j), WIDTH) + load(by_m, j, WIDTH))
            for a in range(k):
                so_far = load(for_weights, (a, j), WIDTH) + inputs.means[n, a] * load(
                    by_m, j, WIDTH
                )
                for b in range(k):
                    by_product = 2 * load(pulled, (b, j), WIDTH) + load(by_cross, (b, j), WIDTH)
                    so_far += inputs.covs[n, a, b] * by_product
                store(for_weights, (a, j), so_far)


@routine
def _describe_units(inputs: Inputs, n: int, units: _Units) -> None:
    k, weights = inputs.means.shape[1], inputs.weights
    for i in range(len(units.m)):
        real = i < inputs.offsets.shape[1]
        units.m[i], units.g[i] = (inputs.offsets[n, i], inputs.noises[n, i]) if real else (0.0, 0.0)
    for j in range(0, len(units.m), WIDTH):
        m, variance = (
            load(units.m, j, WIDTH) + load(weights, (k, j), WIDTH),
            load(units.g, j, WIDTH),
        )
        for a in range(k):
            cross = zeros(weights, WIDTH)
            for b in range(k):
                cross += inputs.covs[n, a, b] * load(weights, (b, j), WIDTH)
            store(units.cross, (a, j), cross)
            m += inputs.means[n, a] * load(weights, (a, j), WIDTH)
            variance += cross * load(weights, (a, j), WIDTH)
        g = 1 + 2 * variance
        f = decay(m * m / g) / root(g)
        store(units.m, j, m)
        store(units.g, j, g)
        store(units.f, j, f)
        store(units.slope, j, -2 * m / g * f)


@routine
def _pairs(inputs: Inputs, units: _Units, i: int, j: int) -> tuple[Any, Any, Any, Any, Any]:
    """For unit i with the units from j on, and with K = I + 2 S for the two of them.

    Returns <f_i f_j>, 1 / det(K), the two entries of inv(K) m, and 2 S_ij.
    """
    off = load(units.own_noise, j, WIDTH)
    for a in range(len(units.cross)):
        off += units.cross[a, i] * load(inputs.weights, (a, j), WIDTH)
    off, m_j, g_j = 2 * off, load(units.m, j, WIDTH), load(units.g, j, WIDTH)
    inverse = 1 / (units.g[i] * g_j - off * off)
    u_i, u_j = (
        (g_j * units.m[i] - off * m_j) * inverse,
        (units.g[i] * m_j - off * units.m[i]) * inverse,
    )
    return decay(u_i * units.m[i] + u_j * m_j) * root(inverse), inverse, u_i, u_j, off


@routine
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    products = zeros(a, WIDTH)
    for j in range(0, len(a), WIDTH):
        products += load(a, j, WIDTH) * load(b, j, WIDTH)
    return total(products)
