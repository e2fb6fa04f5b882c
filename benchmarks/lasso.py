"""`pauca.encode` beside `spams.lasso` and scikit-learn's `sparse_encode`."""

import warnings
from functools import partial
from statistics import geometric_mean

import numpy as np
import scipy.sparse
import spams
from references import relative_gap
from sklearn.decomposition import sparse_encode

import pauca
from benchmarks.measuring import header, race, row
from benchmarks.problems import alpha_for, photograph_atoms, photograph_patches, unit

COLUMNS = "non-zeros", "pauca, µs a row", "fastest peer", "speed-up", "worst gap", "peer's gap"


def photographs():
    header("atoms", *COLUMNS)
    outcomes = []
    for side, n_atoms in (8, 256), (16, 512):
        X, D = photograph_patches(side)[1], photograph_atoms(side, n_atoms)
        for non_zeros in 8, 28:
            outcomes.append(compare(f"{n_atoms} of {side}x{side}", X, D, non_zeros, [spams_calls]))
    print(f"\nGeometric mean: {geometric_mean(ratio for ratio, _ in outcomes):.1f} times")
    return [fault for _, fault in outcomes if fault]


def other_shapes():
    header("problem", *COLUMNS)
    outcomes = [compare(*shape, [spams_calls, scikit_learn_calls]) for shape in shapes()]
    return [fault for _, fault in outcomes if fault]


def shapes():
    random = np.random.default_rng(0)
    (training, small), (_, large) = photograph_patches(8), photograph_patches(16)
    small, large = small[:1000], large[:1000]
    atoms, large_atoms = photograph_atoms(8, 256), photograph_atoms(16, 512)
    many = unit(training[:4096] + 0.1 * random.standard_normal((4096, 64)))
    bumps = unit(np.exp(-((np.linspace(0, 1, 100) - np.linspace(0, 1, 400)[:, None]) ** 2) / 0.005))
    peaks = (random.random((1000, 400)) < 0.01) @ bumps + 0.01 * random.standard_normal((1000, 100))
    yield "undercomplete, 32 of 8x8", small, photograph_atoms(8, 32), 8
    yield "undercomplete, 64 of 16x16", large, photograph_atoms(16, 64), 20
    yield "4,096 of 8x8", small, many, 12
    yield "nearly dense, 256 of 8x8", small, atoms, 58
    yield "nearly dense, 128 of 16x16", large, photograph_atoms(16, 128), 120
    yield "coherent, cosines 0.99", small + 10, unit(atoms + 1.25), 12
    yield "coherent, 400 smooth peaks", peaks, bumps, 12
    yield "float32, 256 of 8x8", np.float32(small), np.float32(atoms), 12
    yield "float32, 512 of 16x16", np.float32(large), np.float32(large_atoms), 12
    yield "10 rows, 256 of 8x8", small[:10], atoms, 8
    yield "10 rows, 512 of 16x16", large[:10], large_atoms, 8
    yield "10 rows, 4,096 of 8x8", small[:10], many, 8


def spams_calls(X, D, alpha):
    def call(cholesky):
        return spams.lasso(X.T, D=D.T, lambda1=alpha, numThreads=1, cholesky=cholesky).T

    return {"SPAMS": partial(call, False), "SPAMS, Cholesky": partial(call, True)}


def scikit_learn_calls(X, D, alpha):
    return {
        f"scikit-learn, {name}": partial(
            sparse_encode, X, D, algorithm=f"lasso_{name}", alpha=alpha
        )
        for name in ("lars", "cd")
    }


def compare(label, X, D, non_zeros, peers):
    """Print a row of the table. Returns the speed-up, and the label if our answer is wrong."""
    alpha = alpha_for(X, D, non_zeros)
    calls = {"pauca": partial(pauca.encode, X, D, alpha=alpha, sparse_output=True, n_jobs=1)}
    for peer in peers:
        calls |= peer(X, D, alpha)
    with warnings.catch_warnings(action="ignore"):
        times, codes = race(calls)
    ours = times.pop("pauca")
    fastest = min(times, key=times.get)
    gap, peer_gap = (
        relative_gap(
            np.float64(X),
            np.float64(D),
            np.float64(scipy.sparse.csr_array(codes[name]).toarray()),
            alpha,
        ).max()
        for name in ("pauca", fastest)
    )
    ratio = times[fastest] / ours
    figures = f"{codes['pauca'].nnz / len(X):.1f}", f"{1e6 * ours / len(X):.1f}"
    row(label, *figures, fastest, f"{ratio:.1f}", f"{gap:.0e}", f"{peer_gap:.0e}")
    return ratio, None if gap < (1e-8 if X.dtype == np.float64 else 1e-5) else label
