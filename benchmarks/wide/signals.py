"""Sparse coding, ICA and images."""

import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import spams
from numpy.lib.stride_tricks import sliding_window_view
from picard import picard
from references import planted
from skimage import data, restoration
from sklearn.decomposition import FastICA
from sklearn.feature_extraction.image import reconstruct_from_patches_2d

import pauca
from pauca import images, penalties, plot


def coding(size):
    yield "Signals: 3,000 x 40, on 100 atoms."
    X, D = planted(1, int(3000 * size), 40, 100, 4, noise=0.05)
    columns, atoms = np.asfortranarray(X.T), np.asfortranarray(D.T)
    options = {"n_jobs": 1, "sparse_output": True}
    encode = partial(pauca.encode, X, D, **options)
    lasso = partial(spams.lasso, columns, D=atoms, lambda1=0.2, numThreads=1)
    omp = partial(spams.omp, columns, atoms, numThreads=1)
    net = penalties.ElasticNet(0.8)
    for name, ours, theirs in [
        ("alpha", partial(encode, alpha=0.2), lasso),
        ("positive", partial(encode, alpha=0.2, positive=True), partial(lasso, pos=True)),
        ("ElasticNet", partial(encode, alpha=0.25, penalty=net), partial(lasso, lambda2=0.05)),
        ("n_nonzero", partial(encode, n_nonzero=4), partial(omp, L=4)),
        ("max_error", partial(encode, max_error=0.4), partial(omp, eps=0.16)),
    ]:
        yield f"encode, {name}", ours, "SPAMS", theirs
    for penalty in penalties.Power(), penalties.Cauchy(0.3):
        yield f"encode, {type(penalty).__name__}", partial(encode, alpha=0.2, penalty=penalty)

    model = pauca.SparseCoding(100, alpha=0.2, random_state=0, **options).fit(X)
    train = partial(spams.trainDL, columns, K=100, lambda1=0.2, numThreads=1, verbose=False)
    yield "SparseCoding.fit", partial(model.fit, X), "SPAMS, 500 steps", partial(train, iter=500)
    learned = partial(lasso, D=np.asfortranarray(model.components_.T))
    for method in "transform", "score":
        yield f"SparseCoding.{method}", partial(getattr(model, method), X), "SPAMS", learned
    yield "stream", partial(pauca.stream, model, X), "SPAMS", learned
    codes, components = model.transform(X), model.components_
    yield (
        "SparseCoding.inverse_transform",
        partial(model.inverse_transform, codes),
        "SciPy",
        lambda: codes @ components,
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.npz"
        model.save(path)
        yield "save", partial(model.save, path)
        yield "load", partial(pauca.load, path)
    yield "plot.activities", partial(drawn, plot.activities, codes)
    yield "plot.learning_curve", partial(drawn, plot.learning_curve, model)
    one_pass = partial(train, iter=1 + len(X) // 512)
    yield "SparseCoding.partial_fit", partial(model.partial_fit, X), "SPAMS, one pass", one_pass

    few = planted(2, max(len(X) // 3, 30), 10, 12, 2, noise=0.05)[0]
    bayesian = pauca.BayesianSparseCoding(14, random_state=0, n_jobs=1).fit(few[:200])
    for method in "fit", "transform":
        yield f"BayesianSparseCoding.{method}, 1,000 x 10", partial(getattr(bayesian, method), few)


def sources(size):
    yield "Mixed sources: 9,000 x 10."
    random = np.random.default_rng(0)
    X = random.laplace(size=(int(9000 * size), 10)) @ random.standard_normal((10, 10))
    ours, fast = pauca.ICA(random_state=0, n_jobs=1), FastICA(random_state=0, tol=1e-7)
    same = partial(picard, X.T, ortho=False, extended=True, random_state=0)
    yield "ICA.fit", partial(ours.fit, X), "Picard", same
    for method in "fit", "transform":
        calls = [partial(getattr(each.fit(X), method), X) for each in (ours, fast)]
        yield f"ICA.{method}", calls[0], "FastICA", calls[1]
    yield "measures.intrinsic_sparseness", partial(pauca.measures.intrinsic_sparseness, X)


def pictures(size):
    yield "An image of 200 x 200, its patches of 8 x 8, and 20 atoms."
    random, side = np.random.default_rng(0), int(200 * size**0.5)
    image = np.tile(data.camera(), (2, 2))[:side, :side] + random.normal(0, 10, (side, side))
    rows, mask = images.patches(image, 8), random.random(image.shape) < 0.2
    yield (
        "images.patches",
        partial(images.patches, image, 8),
        "NumPy",
        lambda: sliding_window_view(image, (8, 8)).reshape(-1, 64),
    )
    theirs = partial(reconstruct_from_patches_2d, rows.reshape(-1, 8, 8), image.shape)
    yield "images.assemble", partial(images.assemble, rows, image.shape, 8), "scikit-learn", theirs
    yield "images.whiten", partial(images.whiten, image), "NumPy", partial(_whitened, image)
    yield "images.PatchRecipe.sample", partial(images.PatchRecipe().sample, image, side * 5, random)
    theirs = partial(restoration.estimate_sigma, image)
    yield "images.estimate_noise", partial(images.estimate_noise, image), "scikit-image", theirs
    theirs = partial(restoration.denoise_nl_means, image, h=8, sigma=10)
    yield "images.denoise", partial(images.denoise, image, 10, n_jobs=1), "non-local means", theirs
    theirs = partial(restoration.inpaint_biharmonic, image, mask)
    yield "images.inpaint", partial(images.inpaint, image, mask, n_jobs=1), "biharmonic", theirs

    atoms = random.choice(rows, max(1, int(20 * size)))
    fits = images.fit_gabors(atoms := atoms - atoms.mean(axis=1, keepdims=True), (8, 8))
    yield "images.fit_gabors", partial(images.fit_gabors, atoms, (8, 8))
    yield "images.gabor_patches", partial(images.gabor_patches, fits, (8, 8))
    yield "plot.atoms", partial(drawn, plot.atoms, atoms, (8, 8))
    yield "plot.gabor_statistics", partial(drawn, plot.gabor_statistics, fits)


def drawn(figure, *arguments):
    figure(*arguments).savefig(io.BytesIO())


def _whitened(image):
    """It wraps round at the borders, and does not scale."""
    f = np.hypot(np.fft.fftfreq(image.shape[0])[:, None], np.fft.rfftfreq(image.shape[1]))
    return np.fft.irfft2(np.fft.rfft2(image) * f * np.exp(-((f / 0.4) ** 4)), image.shape)


GROUPS = coding, sources, pictures
