"""How time falls with threads, and how memory grows with rows."""

import time
from functools import partial

import numpy as np
from references import peak_memory

import pauca
from benchmarks.measuring import header, race, row
from benchmarks.problems import alpha_for, photograph_atoms, photograph_patches


def threads():
    header("call, on 100,000 rows", "one thread", "two threads", "speed-up")
    for side, n_atoms, n_learned in (8, 256, 128), (16, 512, 512):
        X, D = photograph_patches(side)[0], photograph_atoms(side, n_atoms)
        for non_zeros in 8, 28:
            alpha = alpha_for(X, D, non_zeros)
            call = partial(pauca.encode, X, D, alpha=alpha, sparse_output=True)
            compare(f"encode, {n_atoms} of {side}x{side}, {non_zeros} non-zeros", call)
        compare(f"fit, {n_learned} of {side}x{side}", partial(fit, X, n_learned))


def compare(label, call):
    calls = {n_jobs: partial(call, n_jobs=n_jobs) for n_jobs in (1, 2)}
    times, _ = race(calls, seconds=4, clock=time.perf_counter)
    row(label, f"{times[1]:.2f} s", f"{times[2]:.2f} s", f"{times[1] / times[2]:.2f}")


def fit(X, n_atoms, n_jobs=None):
    return pauca.SparseCoding(n_atoms, random_state=0, n_jobs=n_jobs).fit(X)


def memory():
    header("rows of 8x8", "encode, beyond input and output", "fit, beyond input")
    patches, D = photograph_patches(8)[0], photograph_atoms(8, 256)
    fit(patches[:100], 2)  # loads the kernels
    for repeats in 1, 10, 50:
        X = np.tile(patches, (repeats, 1))
        codes, coding = peak_memory(partial(pauca.encode, X, D, alpha=1.2, sparse_output=True))
        coding -= codes.data.nbytes + codes.indices.nbytes + codes.indptr.nbytes
        _, learning = peak_memory(partial(fit, X, 128))
        row(f"{len(X):,}", f"{coding / 1e6:.0f} MB", f"{learning / 1e6:.0f} MB")
