"""`pauca.FactorAnalysis` beside scikit-learn and BayesPy, each run to convergence."""

import warnings
from functools import partial

import numpy as np
from references import peak_memory
from sklearn import decomposition

import pauca
from benchmarks.factor_problems import linear_table
from benchmarks.measuring import header, race, row, timed

SHAPE, FACTORS = (20_000, 100), 10


def race_peers():
    header("20,000 x 100, 10 factors", "pauca", "peer", "speed-up", "pauca's error", "peer's error")
    wrong = [fault for fault in (complete(), incomplete()) if fault]
    print()
    header("rows, with 20% missing", "time", "memory")
    for n_rows in 5_000, 20_000, 80_000:
        call = partial(fit, linear_table(n_rows, SHAPE[1], FACTORS, missing=0.2))
        seconds = race({"pauca": call}, seconds=5)[0]["pauca"]
        row(f"{n_rows:,}", f"{seconds:.2f} s", f"{peak_memory(call)[1] / 1e6:.0f} MB")
    return wrong


def fit(X):
    return pauca.FactorAnalysis(FACTORS, n_jobs=1).fit(X)


def complete():
    """The error is minus the log-likelihood of a row, at each model's weights and noise."""
    X = linear_table(*SHAPE, FACTORS)
    calls = {"pauca": partial(fit, X)}
    for method in "randomized", "lapack":
        calls[method] = partial(decomposition.FactorAnalysis(FACTORS, svd_method=method).fit, X)
    times, models = race(calls, seconds=3)
    seconds = times.pop("pauca")
    fastest = min(times, key=times.get)
    ours, theirs = (log_loss(X, models[name]) for name in ("pauca", fastest))
    report("complete", seconds, "scikit-learn", times[fastest], ours, theirs)
    return "complete data" if ours > theirs + 1e-4 else None


def log_loss(X, model):
    cov = model.components_.T @ model.components_ + np.diag(model.noise_variance_)
    misfit = np.mean(
        np.sum(np.linalg.solve(cov, (X - model.mean_).T) * (X - model.mean_).T, axis=0)
    )
    return (misfit + np.linalg.slogdet(2 * np.pi * cov)[1]) / 2


def incomplete():
    """The error is the root mean square over the hidden cells."""
    whole, X = linear_table(*SHAPE, FACTORS), linear_table(*SHAPE, FACTORS, missing=0.2)
    times, models = race({"pauca": partial(fit, X)}, seconds=4)

    def error(expected):
        return np.sqrt(np.mean((expected - whole)[np.isnan(X)] ** 2))

    ours, errors = error(models["pauca"].impute(X)), []
    for start in "random", "PCA":
        seconds, expected = timed(partial(bayespy_fit, X, start))
        errors.append(error(expected))
        report("20% missing", times["pauca"], f"BayesPy from {start}", seconds, ours, errors[-1])
    return "missing data" if ours > 1.001 * min(errors) else None


def bayespy_fit(X, start):
    """The same model on centred data, with the rotation speed-up and BayesPy's own tolerance."""
    with warnings.catch_warnings(action="ignore"):
        from bayespy.inference import VB
        from bayespy.inference.vmp.transformations import RotateGaussianARD, RotationOptimizer
        from bayespy.nodes import Gamma, GaussianARD, SumMultiply

        (n_rows, n_columns), centres = X.shape, np.nanmean(X, axis=0)
        centred = np.nan_to_num(X - centres)
        factors = GaussianARD(0, 1, plates=(n_rows, 1), shape=(FACTORS,))
        relevance = Gamma(1e-5, 1e-5, plates=(FACTORS,))
        weights = GaussianARD(0, relevance, plates=(1, n_columns), shape=(FACTORS,))
        noise = Gamma(1e-5, 1e-5, plates=(n_columns,))
        cells = GaussianARD(SumMultiply("k,k->", factors, weights), noise)
        cells.observe(centred, mask=~np.isnan(X))
        if start == "PCA":
            weights.initialize_from_value(
                np.linalg.eigh(centred.T @ centred)[1][None, :, -FACTORS:]
            )
        else:
            weights.initialize_from_value(
                np.random.default_rng(0).standard_normal(weights.get_shape(0))
            )
        inference = VB(cells, factors, weights, relevance, noise)
        rotations = RotateGaussianARD(factors), RotateGaussianARD(weights, relevance)
        inference.set_callback(RotationOptimizer(*rotations, FACTORS).rotate)
        inference.update(repeat=1000, verbose=False)
    return centres + factors.u[0][:, 0] @ weights.u[0][0].T


def report(label, seconds, peer, peer_seconds, error, peer_error):
    times = f"{seconds:.3f} s", f"{peer}, {peer_seconds:.2f} s", f"{peer_seconds / seconds:.0f}"
    row(label, *times, f"{error:.4f}", f"{peer_error:.4f}")
