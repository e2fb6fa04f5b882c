"""Factor models and the imputer."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import decomposition, mixture

import pauca
from benchmarks.peer_imputers import miss_forest
from benchmarks.wide.signals import drawn
from pauca import blocks, plot


def linear(size):
    yield "A complete table of 2,000 x 15, with 3 factors."
    X = _table(max(30, int(2000 * size)))
    ours, theirs = pauca.FactorAnalysis(3, n_jobs=1).fit(X), decomposition.FactorAnalysis(3).fit(X)
    for method in "fit", "transform", "score_samples":
        call, peer = (partial(getattr(model, method), X) for model in (ours, theirs))
        yield f"FactorAnalysis.{method}", call, "scikit-learn", peer
    frame = pd.DataFrame(X).add_prefix("x")
    models = pauca.FactorAnalysis(3, n_jobs=1), decomposition.FactorAnalysis(3)
    call, peer = (partial(model.fit(frame).transform, frame) for model in models)
    yield "FactorAnalysis.transform, a frame", call, "scikit-learn", peer
    random, cov = np.random.RandomState(0), theirs.get_covariance()
    peer = partial(random.multivariate_normal, theirs.mean_, cov, len(X))
    yield "FactorAnalysis.sample", partial(ours.sample, len(X)), "NumPy", peer
    yield "FactorAnalysis.impute, a fifth missing", partial(ours.impute, _with_gaps(X))
    yield "FactorAnalysis.loadings_interval", partial(ours.loadings_interval, X)
    yield "blocks.Model.fit, 30 sweeps", partial(_declared, X)
    yield "plot.row_map", partial(drawn, plot.row_map, ours.transform(X))
    yield "plot.cost_curve", partial(drawn, plot.cost_curve, {1: 90.0, 2: 3.0, 3: 0.0}, 3)

    X = X + 4 * random.standard_normal((3, 15))[np.arange(len(X)) % 3]
    ours = pauca.FactorMixture(3, n_clusters=3, random_state=0, n_jobs=1).fit(X)
    theirs = mixture.GaussianMixture(3, n_init=3, tol=1e-5, random_state=0).fit(X)
    for method in "fit", "predict", "score_samples":
        call, peer = (partial(getattr(model, method), X) for model in (ours, theirs))
        yield f"FactorMixture.{method}", call, "GaussianMixture", peer


def curved(size):
    yield "A curved table of 500 x 8, with a fifth missing."
    X = _with_gaps(np.tanh(_table(max(30, int(500 * size)))[:, :8] / 2))
    hnfa = pauca.HNFA(2, n_hidden=8, random_state=0, n_jobs=1).fit(X[:30])
    for method in "fit", "transform":
        yield f"HNFA.{method}", partial(getattr(hnfa, method), X)
    yield "compare", partial(pauca.compare, X, n_jobs=1)
    imputer = pauca.Imputer(random_state=0, n_jobs=1).fit(X[:30])
    forest = partial(miss_forest, pd.DataFrame(X))
    yield "Imputer.fit_transform", partial(imputer.fit_transform, X), "missForest", forest
    imputer.fit(X[:500])
    for method in "transform", "interval", "draw":
        yield f"Imputer.{method}", partial(getattr(imputer, method), X)
    yield "pool", partial(pauca.pool, [(row, 1 + row**2) for row in np.nan_to_num(X[:20])])


def _table(n_rows):
    random = np.random.default_rng(0)
    weights, noise = random.standard_normal((3, 15)), random.uniform(0.3, 1, 15)
    return random.standard_normal((n_rows, 3)) @ weights + random.normal(0, noise, (n_rows, 15))


def _with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)


def _declared(X):
    factors = blocks.Gaussian(3, rows=len(X), posterior="joint")
    mean = blocks.Linear(factors, blocks.Gaussian((X.shape[1], 3)))
    blocks.Model(blocks.Normal(X, mean, blocks.Gaussian(X.shape[1])), random_state=0).fit(30, 0)


GROUPS = linear, curved
