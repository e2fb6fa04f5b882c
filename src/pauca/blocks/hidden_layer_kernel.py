"""The pairs of (f, s, 1), for f = exp(-h^2) and jointly Gaussian (h, s), and their derivatives.

Here h = B (s, 1) + offset. With m and S the mean and covariance of h, and g = 1 + 2 diag(S):

    E[f_i] = exp(-m_i^2 / g_i) / sqrt(g_i)
    E[f_i s] = E[f_i] E[s] + E[f_i'] Cov(h_i, s)        (Stein's lemma)
    E[f_i f_j] = exp(-m' inv(K) m) / sqrt(det(K))       for K = I + 2 S over those two units

The last holds for i = j too. Indices i and j run over the hidden units, and a and b over the k
inputs. A different row of data is in each lane of a vector, so the code reads as it would for one
row. Matrices are flattened.
"""

from typing import NamedTuple

import numpy as np

from pauca._kernels.elementary import exp_neg
from pauca._kernels.jit import kernel, routine
from pauca._kernels.lanes import ROWS_PER_VECTOR, add, gather, get, put, scatter
from pauca._kernels.simd import Lanes, load, sqrt, store, zeros


class InputMoments(NamedTuple):
    """These are the moments of s and of the offsets of h, or the slopes by them."""

    mean: np.ndarray
    cov: np.ndarray
    offset: np.ndarray
    offset_var: np.ndarray


class UnitMoments(NamedTuple):
    """These follow from the inputs' moments, for each hidden unit and the rows in the lanes."""

    m: np.ndarray
    g: np.ndarray
    f: np.ndarray  # E[f]
    f_prime: np.ndarray  # E[f']
    cross_cov: np.ndarray  # Cov(h, s)


@kernel
def layer_pairs(
    rows: InputMoments, B: np.ndarray, x: InputMoments, units: UnitMoments, out: np.ndarray
) -> None:
    """Fill `out`, of shape (pairs, rows padded to whole vectors). `x` and `units` are scratch."""
    n_units = len(B)
    k = len(x.mean)
    first_mean = _pair(n_units + k, 0)  # the pairs with the 1 are the means
    for first in range(0, len(rows.mean), ROWS_PER_VECTOR):
        _load_rows(rows, first, B, x, units)

        for i in range(n_units):
            for j in range(i + 1):
                store(out, (_pair(i, j), first), _unit_pair(B, x, units, i, j)[0])
            store(out, (first_mean + i, first), get(units.f, i))
            for a in range(k):
                f_s = get(units.f, i) * get(x.mean, a)
                f_s += get(units.f_prime, i) * get(units.cross_cov, i * k + a)
                store(out, (_pair(n_units + a, i), first), f_s)

        for a in range(k):
            for b in range(a + 1):
                s_s = get(x.cov, a * k + b) + get(x.mean, a) * get(x.mean, b)
                store(out, (_pair(n_units + a, n_units + b), first), s_s)
            store(out, (first_mean + n_units + a, first), get(x.mean, a))
        store(out, (first_mean + n_units + k, first), zeros(B, ROWS_PER_VECTOR) + 1)


@kernel
def layer_slopes(
    rows: InputMoments,
    B: np.ndarray,
    by_means: np.ndarray,
    by_pairs: np.ndarray,
    x: InputMoments,
    units: UnitMoments,
    by_x: InputMoments,
    scratch: tuple[np.ndarray, ...],
    by_rows: InputMoments,
    by_weights: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    """Carry the slopes by the features' means and pairs back, to the rows or to the weights.

    `by_means` has the shape (rows, features), and `by_pairs` (pairs, rows or 1). If `curvatures` is
    empty, this fills `by_rows`. Otherwise it adds to the lanes of `by_weights`, and fills
    `curvatures`, of shape (pairs of units, padded rows), with the Gauss-Newton curvature in h.
    """
    n_units = len(B)
    k = len(x.mean)
    n_rows = len(rows.mean)
    for_weights = len(curvatures) > 0
    by_pair, by_mean, by_h_cov, by_cross_cov = scratch
    first_mean = _pair(n_units + k, 0)
    for first in range(0, n_rows, ROWS_PER_VECTOR):
        _load_rows(rows, first, B, x, units)
        gather(by_means, first, by_mean)
        _gather_pairs(by_pairs, first, n_rows, by_pair)
        for i in range(n_units + k):
            add(by_mean, i, get(by_pair, first_mean + i))

        # Go back through E[f f'].
        _backward_unit_pairs(B, x, units, by_pair, by_x, by_h_cov)
        for i in range(n_units if for_weights else 0):
            for j in range(i + 1):
                store(curvatures, (_pair(i, j), first), 2 * get(by_h_cov, i * n_units + j))

        # Go back through E[s] and E[s s'].
        for a in range(k):
            put(by_x.mean, a, get(by_mean, n_units + a))
            for b in range(k):
                by_s_s = get(by_pair, _pair(n_units + max(a, b), n_units + min(a, b)))
                put(by_x.cov, a * k + b, by_s_s * (1.0 if a == b else 0.5))
                add(by_x.mean, a, 2 * get(by_x.cov, a * k + b) * get(x.mean, b))

        for i in range(n_units):
            _backward_unit(i, x, units, by_pair, get(by_mean, i), by_x, by_h_cov)

            # Go back through m = B s + ..., S = B Cov B' + ... and Cov(h, s) = B Cov.
            for a in range(k):
                through_h_cov = zeros(B, ROWS_PER_VECTOR)
                for j in range(n_units):
                    through_h_cov += get(by_h_cov, i * n_units + j) * B[j, a]
                through_f_s = get(by_pair, _pair(n_units + a, i)) * get(units.f_prime, i)
                put(by_cross_cov, a, 2 * through_h_cov + through_f_s)
                add(by_x.mean, a, get(by_x.offset, i) * B[i, a])
                for b in range(k):
                    half = (through_h_cov + through_f_s) * (B[i, b] / 2)
                    add(by_x.cov, a * k + b, half)
                    add(by_x.cov, b * k + a, half)

            if for_weights:
                add(by_weights, i * (k + 1) + k, get(by_x.offset, i))
                for a in range(k):
                    by_weight = get(by_x.offset, i) * get(x.mean, a)
                    for b in range(k):
                        by_weight += get(x.cov, a * k + b) * get(by_cross_cov, b)
                    add(by_weights, i * (k + 1) + a, by_weight)

        for field in range(0 if for_weights else len(by_rows)):
            scatter(by_x[field], first, by_rows[field])


@routine
def _load_rows(
    rows: InputMoments, first: int, B: np.ndarray, x: InputMoments, units: UnitMoments
) -> None:
    """Gather the rows from `first` on into `x`, and work out `units` for them."""
    k = len(x.mean)
    for field in range(len(rows)):
        gather(rows[field], first, x[field])

    for i in range(len(B)):
        m = get(x.offset, i) + B[i, k]
        variance = get(x.offset_var, i)
        for a in range(k):
            cross_cov = zeros(B, ROWS_PER_VECTOR)
            for b in range(k):
                cross_cov += get(x.cov, a * k + b) * B[i, b]
            put(units.cross_cov, i * k + a, cross_cov)
            m = m + get(x.mean, a) * B[i, a]
            variance = variance + cross_cov * B[i, a]

        inverse_g = 1 / (1 + 2 * variance)
        f = exp_neg(m * m * inverse_g) * sqrt(inverse_g)
        put(units.m, i, m)
        put(units.g, i, 1 + 2 * variance)
        put(units.f, i, f)
        put(units.f_prime, i, -2 * m * inverse_g * f)


@routine
def _unit_pair(
    B: np.ndarray, x: InputMoments, units: UnitMoments, i: int, j: int
) -> tuple[Lanes, ...]:
    """Return E[f_i f_j], 1 / det(K), both entries of u = inv(K) m, and K_ij."""
    k = len(x.mean)
    S_ij = get(x.offset_var, i) * (1.0 if i == j else 0.0)
    for a in range(k):
        S_ij += get(units.cross_cov, i * k + a) * B[j, a]
    K_ij = 2 * S_ij

    m_i = get(units.m, i)
    m_j = get(units.m, j)
    inverse_det = 1 / (get(units.g, i) * get(units.g, j) - K_ij * K_ij)
    u_i = (get(units.g, j) * m_i - K_ij * m_j) * inverse_det
    u_j = (get(units.g, i) * m_j - K_ij * m_i) * inverse_det
    return exp_neg(u_i * m_i + u_j * m_j) * sqrt(inverse_det), inverse_det, u_i, u_j, K_ij


@routine
def _backward_unit_pairs(
    B: np.ndarray,
    x: InputMoments,
    units: UnitMoments,
    by_pair: np.ndarray,
    by_x: InputMoments,
    by_h_cov: np.ndarray,
) -> None:
    """Start the slopes by m and by diag(S), and set those by the covariance within each pair.

    The first two are kept in `by_x`, as they are also the slopes by the offset's moments.
    """
    for i in range(len(B)):
        put(by_x.offset, i, zeros(B, ROWS_PER_VECTOR))
        put(by_x.offset_var, i, zeros(B, ROWS_PER_VECTOR))
        for j in range(i + 1):
            f_f, inverse_det, u_i, u_j, K_ij = _unit_pair(B, x, units, i, j)
            by_log = f_f * get(by_pair, _pair(i, j))  # the slope by ln E[f_i f_j]
            add(by_x.offset, i, -2 * u_i * by_log)
            add(by_x.offset, j, -2 * u_j * by_log)
            add(by_x.offset_var, i, (2 * u_i * u_i - get(units.g, j) * inverse_det) * by_log)
            add(by_x.offset_var, j, (2 * u_j * u_j - get(units.g, i) * inverse_det) * by_log)
            by_cov = (2 * u_i * u_j + K_ij * inverse_det) * by_log * (2.0 if i == j else 1.0)
            put(by_h_cov, i * len(B) + j, by_cov)
            put(by_h_cov, j * len(B) + i, by_cov)


@routine
def _backward_unit(
    i: int,
    x: InputMoments,
    units: UnitMoments,
    by_pair: np.ndarray,
    by_f: Lanes,
    by_x: InputMoments,
    by_h_cov: np.ndarray,
) -> None:
    """Finish the slopes by m_i and by S_ii, with what comes through E[f_i] and E[f_i s]."""
    n_units = len(units.m)
    k = len(x.mean)
    by_f_prime = zeros(by_pair, ROWS_PER_VECTOR)
    f = get(units.f, i)
    f_prime = get(units.f_prime, i)
    inverse_g = 1 / get(units.g, i)
    for a in range(k):
        by_f_s = get(by_pair, _pair(n_units + a, i))
        by_f += by_f_s * get(x.mean, a)
        by_f_prime += by_f_s * get(units.cross_cov, i * k + a)
        add(by_x.mean, a, by_f_s * f)

    rate = (2 * get(units.m, i) * get(units.m, i) * inverse_g - 1) * inverse_g  # d ln E[f] / dS_ii
    add(by_x.offset, i, by_f * f_prime + 2 * by_f_prime * rate * f)
    add(by_x.offset_var, i, by_f * rate * f + by_f_prime * (rate - 2 * inverse_g) * f_prime)
    add(by_x.offset_var, i, get(by_h_cov, i * n_units + i))
    put(by_h_cov, i * n_units + i, get(by_x.offset_var, i))


@routine
def _gather_pairs(pairs: np.ndarray, first: int, n_rows: int, out: np.ndarray) -> None:
    """Do as `gather` does, for an array of shape (pairs, rows or 1)."""
    is_shared = pairs.shape[1] == 1
    if first + ROWS_PER_VECTOR > n_rows:
        for pair in range(len(out)):
            for lane in range(ROWS_PER_VECTOR):
                has_row = first + lane < n_rows
                out[pair, lane] = pairs[pair, 0 if is_shared else first + lane] if has_row else 0.0
    elif not (is_shared and first):  # shared pairs are still there from the first rows
        for pair in range(len(out)):
            if is_shared:
                vector = zeros(out, ROWS_PER_VECTOR) + pairs[pair, 0]
            else:
                vector = load(pairs, (pair, first), ROWS_PER_VECTOR)
            put(out, pair, vector)


@routine
def _pair(i: int, j: int) -> int:
    """Return the index of entry (i, j) in a packed lower triangle, for j <= i."""
    return (i * (i + 1) >> 1) + j
