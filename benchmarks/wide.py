"""The public calls on tiny, usual and tenfold inputs, beside a peer or plain NumPy."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.stats
from numpy.lib.stride_tricks import sliding_window_view
from references import planted
from scipy.spatial.distance import pdist
from skimage import data, restoration
from sklearn import decomposition, mixture
from sklearn.feature_extraction.image import reconstruct_from_patches_2d

import pauca
from benchmarks.measuring import header, race, row
from pauca import codes, images, measures, memory
from pauca.files.tables import read_table

SIZES = 0.01, 1, 10


def everything():
    header(
        "call",
        "usual input",
        "peer",
        "usual time",
        "speed-up: tiny",
        "usual",
        "tenfold",
        "tenfold over usual",
    )
    only = os.environ.get("ONLY", "")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for group in coding, tables, pictures, neural, partial(files, Path(folder)):
            for cases in zip(*map(group, SIZES), strict=True):
                if only in cases[0][0]:
                    _compare(cases)


def _compare(cases):
    name, usual, peer = cases[1][:3]
    cases[0][3]()  # it may have to compile
    calls = [{"ours": ours} | ({"peer": theirs} if theirs else {}) for *_, ours, theirs in cases]
    times = [race(each, seconds=0.1, clock=time.perf_counter)[0] for each in calls]
    ratios = [f"{each['peer'] / each['ours']:.2g}" if peer else "" for each in times]
    own = [each["ours"] for each in times]
    row(
        f"`{name}`",
        usual,
        peer,
        f"{1000 * own[1]:,.3g} ms" if own[1] < 1 else f"{own[1]:.1f} s",
        *ratios,
        f"{own[2] / own[1]:.1f}",
    )


def coding(size):
    import spams

    n = int(3000 * size)
    X, D = planted(1, n, 40, 100, 4, noise=0.05)
    columns, atoms = np.asfortranarray(X.T), np.asfortranarray(D.T)
    one, usual = {"n_jobs": 1, "sparse_output": True}, "3,000 x 40, 100 atoms"
    lasso = partial(spams.lasso, columns, D=atoms, lambda1=0.2, numThreads=1)
    encode, net = partial(pauca.encode, X, D, **one), pauca.penalties.ElasticNet(0.8)
    yield "encode, alpha", usual, "SPAMS", partial(encode, alpha=0.2), lasso
    yield (
        "encode, positive",
        usual,
        "SPAMS",
        partial(encode, alpha=0.2, positive=True),
        partial(lasso, pos=True),
    )
    yield (
        "encode, ElasticNet",
        usual,
        "SPAMS",
        partial(encode, alpha=0.25, penalty=net),
        partial(lasso, lambda2=0.05),
    )
    omp = partial(spams.omp, columns, atoms, numThreads=1)
    yield "encode, n_nonzero", usual, "SPAMS", partial(encode, n_nonzero=4), partial(omp, L=4)
    yield (
        "encode, max_error",
        usual,
        "SPAMS",
        partial(encode, max_error=0.4),
        partial(omp, eps=0.16),
    )
    yield (
        "encode, Power",
        usual,
        "",
        partial(encode, alpha=0.2, penalty=pauca.penalties.Power()),
        None,
    )
    model = pauca.SparseCoding(100, alpha=0.2, random_state=0, **one)
    train = partial(
        spams.trainDL, columns, K=100, lambda1=0.2, iter=500, numThreads=1, verbose=False
    )
    yield "SparseCoding.fit", usual, "SPAMS, 500 steps", partial(model.fit, X), train
    yield (
        "SparseCoding.transform",
        usual,
        "SPAMS",
        partial(pauca.SparseCoding(alpha=0.2, dict_init=D, **one).partial_fit(X[:9]).transform, X),
        lasso,
    )
    few = planted(2, max(n // 3, 30), 10, 12, 2, noise=0.05)[0]
    bayesian = pauca.BayesianSparseCoding(14, random_state=0, n_jobs=1)
    yield "BayesianSparseCoding.fit", "1,000 x 10", "", partial(bayesian.fit, few), None
    random = np.random.default_rng(0)
    mixed = random.laplace(size=(3 * n, 10)) @ random.standard_normal((10, 10))
    fast = decomposition.FastICA(random_state=0, tol=1e-7)
    yield (
        "ICA.fit",
        "9,000 x 10",
        "FastICA",
        partial(pauca.ICA(random_state=0).fit, mixed),
        partial(fast.fit, mixed),
    )


def tables(size):
    random, n, usual = np.random.default_rng(0), max(30, int(2000 * size)), "2,000 x 15"
    X = random.standard_normal((n, 3)) @ random.standard_normal((3, 15))
    X += random.uniform(0.3, 1, 15) * random.standard_normal(X.shape)
    ours, theirs = pauca.FactorAnalysis(3, n_jobs=1).fit(X), decomposition.FactorAnalysis(3).fit(X)
    for method in "fit", "transform", "score_samples":
        calls = (partial(getattr(model, method), X) for model in (ours, theirs))
        yield f"FactorAnalysis.{method}", usual, "scikit-learn", *calls
    yield "FactorAnalysis.sample", usual, "", partial(ours.sample, n), None
    yield "FactorAnalysis.loadings_interval", usual, "", partial(ours.loadings_interval, X), None
    groups = X + 4 * random.standard_normal((3, 15))[np.arange(n) % 3]
    ours, theirs = (
        pauca.FactorMixture(3, n_clusters=3, random_state=0, n_jobs=1),
        mixture.GaussianMixture(3, n_init=3, tol=1e-5, random_state=0),
    )
    for method in "fit", "predict":
        calls = (partial(getattr(model, method), groups) for model in (ours, theirs))
        yield f"FactorMixture.{method}", usual, "GaussianMixture", *calls
    curved = np.tanh(X[: max(30, n // 4), :8] / 2)
    hnfa = pauca.HNFA(2, n_hidden=8, random_state=0, n_jobs=1)
    for method in "fit", "transform":
        yield f"HNFA.{method}", "500 x 8", "", partial(getattr(hnfa, method), curved), None
    gappy, imputer = (
        np.where(random.random(curved.shape) < 0.2, np.nan, curved),
        pauca.Imputer(n_jobs=1),
    )
    for method in "fit", "transform", "interval", "draw":
        yield f"Imputer.{method}", "500 x 8", "", partial(getattr(imputer, method), gappy), None


def pictures(size):
    side, usual = int(200 * size**0.5), "200 x 200"
    image = np.tile(data.camera(), (2, 2))[:side, :side].astype(float)
    rows = images.patches(image, 8)
    yield (
        "images.patches",
        usual,
        "NumPy",
        partial(images.patches, image, 8),
        lambda: sliding_window_view(image, (8, 8)).reshape(-1, 64),
    )
    yield (
        "images.assemble",
        usual,
        "scikit-learn",
        partial(images.assemble, rows, image.shape, 8),
        partial(reconstruct_from_patches_2d, rows.reshape(-1, 8, 8), image.shape),
    )
    yield (
        "images.whiten",
        usual,
        "NumPy's FFT",
        partial(images.whiten, image),
        partial(_whitened, image),
    )
    yield (
        "images.estimate_noise",
        usual,
        "scikit-image",
        partial(images.estimate_noise, image),
        partial(restoration.estimate_sigma, image),
    )
    yield "images.denoise", usual, "", partial(images.denoise, image, 10, n_jobs=1), None
    mask = np.random.default_rng(0).random(image.shape) < 0.2
    yield "images.inpaint", usual, "", partial(images.inpaint, image, mask, n_jobs=1), None
    yield (
        "images.fit_gabors",
        "20 atoms",
        "",
        partial(images.fit_gabors, rows[:: len(rows) // max(1, int(20 * size))], (8, 8)),
        None,
    )


def _whitened(image):
    f = np.hypot(np.fft.fftfreq(image.shape[0])[:, None], np.fft.rfftfreq(image.shape[1]))
    return np.fft.irfft2(np.fft.rfft2(image) * f * np.exp(-((f / 0.4) ** 4)), image.shape)


def neural(size):
    random, n, usual = np.random.default_rng(0), int(1000 * size), "1,000 x 200"
    x = random.exponential(size=(n, 200))
    plain = {
        "activity_ratio": lambda: (abs(x) > 0).mean(1),
        "kurtosis": partial(scipy.stats.kurtosis, x, 1),
        "coefficient_of_variation": lambda: x.std(1) / x.mean(1),
        "treves_rolls": lambda: x.mean(1) ** 2 / (x**2).mean(1),
        "hoyer": lambda: (200**0.5 - abs(x).sum(1) / np.linalg.norm(x, axis=1)) / (200**0.5 - 1),
        "gini": lambda: 1 - np.sort(abs(x)) @ np.arange(399, 0, -2) / 200 / abs(x).sum(1),
    }
    for name, peer in plain.items():
        yield f"measures.{name}", usual, "NumPy", partial(getattr(measures, name), x), peer
    yield "measures.summary", usual, "", partial(measures.summary, x), None
    yield "measures.exponential_fit", usual, "", partial(measures.exponential_fit, x), None
    trials = random.poisson(3, (5, 30, n // 5))
    yield (
        "measures.across_trials",
        "5 x 30 x 200",
        "",
        partial(measures.across_trials, trials),
        None,
    )
    words = codes.sparse(n // 2, 200, 8, 0)
    usual = "500 x 200"
    yield (
        "codes.minimum_distance",
        usual,
        "SciPy",
        partial(codes.minimum_distance, words),
        lambda: pdist(words, "hamming").min(),
    )
    for name, more in (
        ("redundancy", ()),
        ("interference", (3,)),
        ("fault_tolerance", (5,)),
        ("one_pass_accuracy", ()),
    ):
        yield f"codes.{name}", usual, "", partial(getattr(codes, name), words, *more), None
    net, floats = memory.Willshaw(200, 200).store(words, words), words.astype(np.float32)
    weights = np.float32(floats.T @ floats > 0)
    yield (
        "Willshaw.store",
        usual,
        "NumPy",
        partial(net.store, words, words),
        lambda: np.float32(words).T @ np.float32(words) > 0,
    )
    yield (
        "Willshaw.recall",
        usual,
        "NumPy",
        partial(net.recall, words),
        lambda: np.float32(words) @ weights >= 8,
    )


def files(folder, size):
    random, usual = np.random.default_rng(0), "3,000 x 12"
    X = random.standard_normal((int(3000 * size), 2)) @ random.standard_normal((2, 12))
    frame = pd.DataFrame(X + random.standard_normal(X.shape)).round(3).add_prefix("x")
    frame.mask(random.random(X.shape) < 0.1).to_csv(table := folder / f"{size}.csv", index=False)
    yield (
        "reading a table",
        usual,
        "pandas",
        partial(read_table, table),
        partial(pd.read_csv, table),
    )
    model = folder / f"{size}.npz"
    commands = {
        "learn": [table, "-o", model],
        "encode": [model, table, "-o", folder / "codes.npz"],
        "measure": [table],
        "impute": [table, "-o", folder / "filled.csv"],
        "factors": [table, "-o", folder, "--linear"],
    }
    for name, arguments in commands.items():
        command = [sys.executable, "-m", "pauca", name, *arguments]
        yield (
            f"pauca {name}",
            usual,
            "",
            partial(subprocess.run, command, capture_output=True, check=True),
            None,
        )
