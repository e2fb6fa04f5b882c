"""The pairs of (f, s, 1), for f = exp(-h^2) and jointly Gaussian (h, s), and their derivatives.

With m and S the mean and covariance of h, and g = 1 + 2 diag(S):

    <f_i> = exp(-m_i^2 / g_i) / sqrt(g_i)        <f_i s> = <f_i> <s> + <f_i'> Cov(h_i, s)

<f_i f_j> is the same Gaussian integral in two dimensions, and holds for i = j too. A different
row of data is in each lane of a vector, so the code reads as it would for one row.
"""

from typing import Any, NamedTuple

import numpy as np

from pauca._kernels.elementary import exp_neg
from pauca._kernels.jit import kernel, routine
from pauca._kernels.lanes import WIDTH, add, at, gather, put, scatter
from pauca._kernels.simd import load, root, store, zeros


class Rows(NamedTuple):
    """The moments of s and of the offsets of h, or slopes by them. Covariances are flattened."""

    s: np.ndarray
    cov: np.ndarray
    offset: np.ndarray
    noise: np.ndarray


class Units(NamedTuple):
    """What follows from those, for the rows in hand."""

    m: np.ndarray
    g: np.ndarray
    f: np.ndarray
    slope: np.ndarray  # <f'>
    cross: np.ndarray  # Cov(h, s), flattened


@kernel
def layer_pairs(rows: Rows, B: np.ndarray, x: Rows, units: Units, out: np.ndarray) -> None:
    """`out` has a line for each pair, which is padded to whole vectors."""
    n_units, k = len(B), len(x.s)
    ones = _pair(n_units + k, 0)
    for first in range(0, len(rows.s), WIDTH):
        _take_in(rows, first, B, x, units)
        for i in range(n_units):
            for j in range(i + 1):
                store(out, (_pair(i, j), first), _two_units(B, x, units, i, j)[0])
            store(out, (ones + i, first), at(units.f, i))
            for a in range(k):
                with_s = at(units.f, i) * at(x.s, a)
                with_s += at(units.slope, i) * at(units.cross, i * k + a)
                store(out, (_pair(n_units + a, i), first), with_s)
        for a in range(k):
            for b in range(a + 1):
                product = at(x.cov, a * k + b) + at(x.s, a) * at(x.s, b)
                store(out, (_pair(n_units + a, n_units + b), first), product)
            store(out, (ones + n_units + a, first), at(x.s, a))
        store(out, (ones + n_units + k, first), zeros(B, WIDTH) + 1)


@kernel
def layer_slopes(
    rows: Rows,
    B: np.ndarray,
    by_means: np.ndarray,
    by_pairs: np.ndarray,
    x: Rows,
    units: Units,
    by: Rows,
    scratch: tuple[np.ndarray, ...],
    out: Rows,
    by_weights: np.ndarray,
    bends: np.ndarray,
) -> None:
    """Fill in `out`, or else the weights' slopes and the pairs of the Gauss-Newton curvature in h.

    `by_pairs` has a line for each pair, with one entry if the rows all share it.
    """
    (n_units, k), n_rows = (len(B), len(x.s)), len(rows.s)
    given, by_mean, by_h_cov, pulled = scratch
    ones = _pair(n_units + k, 0)
    for first in range(0, n_rows, WIDTH):
        _take_in(rows, first, B, x, units)
        gather(by_means, first, by_mean)
        _gather_pairs(by_pairs, first, n_rows, given)
        for i in range(n_units + k):
            add(by_mean, i, at(given, ones + i))
        _through_unit_pairs(B, x, units, given, by, by_h_cov)
        for i in range(n_units if len(bends) else 0):
            for j in range(i + 1):
                store(bends, (_pair(i, j), first), 2 * at(by_h_cov, i * n_units + j))
        for a in range(k):
            put(by.s, a, at(by_mean, n_units + a))
            for b in range(k):
                direct = at(given, _pair(n_units + max(a, b), n_units + min(a, b)))
                put(by.cov, a * k + b, direct * (1.0 if a == b else 0.5))
                add(by.s, a, 2 * at(by.cov, a * k + b) * at(x.s, b))
        for i in range(n_units):
            _through_unit(i, x, units, given, at(by_mean, i), by, by_h_cov)
            # Through m = B s + ..., S = B Cov B' + ... and Cov(h, s) = B Cov.
            for a in range(k):
                pull = zeros(B, WIDTH)
                for j in range(n_units):
                    pull += at(by_h_cov, i * n_units + j) * B[j, a]
                by_cross = at(given, _pair(n_units + a, i)) * at(units.slope, i)
                put(pulled, a, 2 * pull + by_cross)
                add(by.s, a, at(by.offset, i) * B[i, a])
                for b in range(k):
                    half = (pull + by_cross) * (B[i, b] / 2)
                    add(by.cov, a * k + b, half)
                    add(by.cov, b * k + a, half)
            if len(bends):
                add(by_weights, i * (k + 1) + k, at(by.offset, i))
                for a in range(k):
                    by_weight = at(by.offset, i) * at(x.s, a)
                    for b in range(k):
                        by_weight += at(x.cov, a * k + b) * at(pulled, b)
                    add(by_weights, i * (k + 1) + a, by_weight)
        for part in range(0 if len(bends) else 4):
            scatter(by[part], first, out[part])


@routine
def _take_in(rows: Rows, first: int, B: np.ndarray, x: Rows, units: Units) -> None:
    k = len(x.s)
    for part in range(4):
        gather(rows[part], first, x[part])
    for i in range(len(B)):
        m, variance = at(x.offset, i) + B[i, k], at(x.noise, i)
        for a in range(k):
            cross = zeros(B, WIDTH)
            for b in range(k):
                cross += at(x.cov, a * k + b) * B[i, b]
            put(units.cross, i * k + a, cross)
            m, variance = m + at(x.s, a) * B[i, a], variance + cross * B[i, a]
        inverse = 1 / (1 + 2 * variance)
        f = exp_neg(m * m * inverse) * root(inverse)
        put(units.m, i, m)
        put(units.g, i, 1 + 2 * variance)
        put(units.f, i, f)
        put(units.slope, i, -2 * m * inverse * f)


@routine
def _two_units(B: np.ndarray, x: Rows, units: Units, i: int, j: int) -> tuple[Any, ...]:
    """With K = I + 2 S for the two: <f_i f_j>, 1 / det(K), both entries of inv(K) m, and K_ij."""
    off = at(x.noise, i) * (1.0 if i == j else 0.0)
    for a in range(len(x.s)):
        off += at(units.cross, i * len(x.s) + a) * B[j, a]
    off, m_i, m_j = 2 * off, at(units.m, i), at(units.m, j)
    inverse = 1 / (at(units.g, i) * at(units.g, j) - off * off)
    u_i = (at(units.g, j) * m_i - off * m_j) * inverse
    u_j = (at(units.g, i) * m_j - off * m_i) * inverse
    return exp_neg(u_i * m_i + u_j * m_j) * root(inverse), inverse, u_i, u_j, off


@routine
def _through_unit_pairs(
    B: np.ndarray, x: Rows, units: Units, given: np.ndarray, by: Rows, by_h_cov: np.ndarray
) -> None:
    """Start the slopes by m and by diag(S), and set those by the covariance within each pair."""
    for i in range(len(B)):
        put(by.offset, i, zeros(B, WIDTH))
        put(by.noise, i, zeros(B, WIDTH))
        for j in range(i + 1):
            both, inverse, u_i, u_j, off = _two_units(B, x, units, i, j)
            both = both * at(given, _pair(i, j))
            add(by.offset, i, -2 * u_i * both)
            add(by.offset, j, -2 * u_j * both)
            add(by.noise, i, (2 * u_i * u_i - at(units.g, j) * inverse) * both)
            add(by.noise, j, (2 * u_j * u_j - at(units.g, i) * inverse) * both)
            by_cov = (2 * u_i * u_j + off * inverse) * both * (2.0 if i == j else 1.0)
            put(by_h_cov, i * len(B) + j, by_cov)
            put(by_h_cov, j * len(B) + i, by_cov)


@routine
def _through_unit(
    i: int, x: Rows, units: Units, given: np.ndarray, by_f: Any, by: Rows, by_h_cov: np.ndarray
) -> None:
    """Finish them with what comes through <f> and <f s>."""
    (n_units, k), by_slope = (len(units.m), len(x.s)), zeros(given, WIDTH)
    f, slope, inverse = at(units.f, i), at(units.slope, i), 1 / at(units.g, i)
    for a in range(k):
        by_product = at(given, _pair(n_units + a, i))
        by_f += by_product * at(x.s, a)
        by_slope += by_product * at(units.cross, i * k + a)
        add(by.s, a, by_product * f)
    curve = (2 * at(units.m, i) * at(units.m, i) * inverse - 1) * inverse
    add(by.offset, i, by_f * slope + 2 * by_slope * curve * f)
    add(by.noise, i, by_f * curve * f + by_slope * (curve - 2 * inverse) * slope)
    add(by.noise, i, at(by_h_cov, i * n_units + i))
    put(by_h_cov, i * n_units + i, at(by.noise, i))


@routine
def _gather_pairs(pairs: np.ndarray, first: int, n_rows: int, out: np.ndarray) -> None:
    shared = pairs.shape[1] == 1
    if first + WIDTH > n_rows:
        for pair in range(len(out)):
            for lane in range(WIDTH):
                real = first + lane < n_rows
                out[pair, lane] = pairs[pair, 0 if shared else first + lane] if real else 0.0
    elif not (shared and first):
        for pair in range(len(out)):
            line = (
                zeros(out, WIDTH) + pairs[pair, 0] if shared else load(pairs, (pair, first), WIDTH)
            )
            put(out, pair, line)


@routine
def _pair(i: int, j: int) -> int:
    return (i * (i + 1) >> 1) + j
