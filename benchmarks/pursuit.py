"""Pursuit and coding with gaps beside SPAMS, and the recovery of a planted dictionary."""

from functools import partial

import numpy as np
import spams
from references import classic_problem, recovered

import pauca
from benchmarks.measuring import header, race, row, timed
from benchmarks.problems import alpha_for, photograph_atoms, photograph_patches

FIRST_SEED = 100  # the settings were chosen on the draws from 0 to 19


def race_spams():
    header("problem", "SPAMS's call", "pauca, µs a row", "speed-up", "objective over SPAMS's")
    ratios = []
    for side, n_atoms in (8, 256), (16, 512):
        X, D = photograph_patches(side)[1], photograph_atoms(side, n_atoms)
        label, goal = f"{n_atoms} of {side}x{side}", {"n_nonzero": side}
        for dtype in "float64", "float32":
            rows, atoms = X.astype(dtype), D.astype(dtype)
            theirs = partial(spams.omp, rows.T, atoms.T, L=side, eps=0.0)
            ratios.append(_compare(f"{label}, {dtype}", rows, atoms, goal, theirs))
        X, known = X[:3000], np.random.default_rng(0).random((3000, side * side)) < 0.5
        gappy, given = np.where(known, X, np.nan), ((X * known).T, D.T, known.T)
        theirs = partial(spams.ompMask, *given, L=side, eps=0.0)
        ratios.append(_compare(f"{label}, half missing", gappy, D, goal, theirs))
        # SPAMS scales its penalty by each row's share of known entries, so those are all a half.
        known = np.random.default_rng(0).random(X.shape).argsort(axis=1) < side * side // 2
        gappy = np.where(known, X, np.nan)
        alpha = alpha_for(gappy, D, side)
        theirs = partial(spams.lassoMask, (X * known).T, D.T, known.T, lambda1=2 * alpha)
        ratios.append(_compare(f"{label}, half missing", gappy, D, {"alpha": alpha}, theirs))
    return ["a higher objective than SPAMS's"] if max(ratios) > 1.01 else []


def _compare(label, X, D, goal, theirs):
    ours = partial(pauca.encode, X, D, **goal, sparse_output=True, n_jobs=1)
    times, codes = race({"pauca": ours, "SPAMS": lambda: theirs(numThreads=1).T})
    mine, peer = (
        np.nansum((X - each @ D) ** 2) / 2 + goal.get("alpha", 0) * abs(each).sum()
        for each in codes.values()
    )
    figures = f"{1e6 * times['pauca'] / len(X):.1f}", f"{times['SPAMS'] / times['pauca']:.1f}"
    row(label, f"`{theirs.func.__name__}`", *figures, f"{mine / peer:.3f}")
    return mine / peer


def recovery():
    header("model", "atoms found of 50", "least", "atoms kept", "noise over the truth", "time")
    models = {
        "`SparseCoding(50, n_nonzero=3)`": pauca.SparseCoding(50, n_nonzero=3),
        "`BayesianSparseCoding(64)`": pauca.BayesianSparseCoding(64),
    }
    for label, model in models.items():
        results = []
        for seed in range(FIRST_SEED, FIRST_SEED + 20):
            X, atoms, noise = classic_problem(seed)
            seconds, _ = timed(partial(model.set_params(random_state=seed, n_jobs=1).fit, X))
            ratio = getattr(model, "noise_variance_", np.nan) ** 0.5 / noise
            results.append(
                (recovered(atoms, model.components_), len(model.components_), ratio, seconds)
            )
        found, kept, ratios, seconds = np.transpose(results)
        noise = "" if np.isnan(ratios[0]) else f"{ratios.min():.2f} to {ratios.max():.2f}"
        row(
            label, found.mean(), int(found.min()), kept.mean(), noise, f"{np.median(seconds):.1f} s"
        )
