"""The published experiments on HNFA, and imputation beside missForest. It redraws the figures."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.decomposition import PCA, FastICA

import pauca
from benchmarks import factor_problems as problems
from benchmarks.measuring import header, row, timed
from benchmarks.peer_imputers import miss_forest
from examples import dynamic_factors, variance_bars

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
SEED = 20  # not among those that pauca was tuned on
INK, FAINT, CLASSES = "#1f5f8b", "#b4b9c2", np.array(["#1f5f8b", "#d1762a", "#4d9a5b"])


def experiments():
    header("experiment", "result", "for comparison", "time")
    hnfa().fit(problems.helix()[:50])  # loads the kernels
    for experiment in helix, dimension, linear, separation, imputation, oil_flow, bars, dynamics:
        experiment()


def hnfa(*arguments, **options):
    return pauca.HNFA(*arguments, random_state=0, n_jobs=1, **options)


def panels(*titles, height=3.2):
    figure = Figure(figsize=(9, height), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(titles)), titles, strict=True):
        axes.set_title(title, loc="left")
        axes.spines[["top", "right"]].set_visible(False)
    return figure, *figure.axes


def size(model):
    factors = "1 factor" if model.n_components_ == 1 else f"{model.n_components_} factors"
    return f"{factors}, {model.n_hidden_} hidden units"


def helix():
    X = problems.helix(SEED)
    seconds, model = timed(partial(hnfa().fit, X))
    noise = ", ".join(f"{sd:.3f}" for sd in np.sqrt(model.noise_variance_))
    row("Helix", f"{size(model)}; noise {noise}", "true noise 0.05", f"{seconds:.0f} s")
    figure, data, drawn, factor = panels("Data", "Drawn from the model", "The factor")
    for axes, rows in (data, X), (drawn, model.sample(1000)):
        axes.scatter(rows[:, 2], rows[:, 0], 3, INK)
        axes.set(xlabel="Third column", ylabel="First column", xlim=(-3.5, 3.5), ylim=(-1.4, 1.4))
    factor.scatter(X[:, 2], model.transform(X)[:, 0], 3, INK)
    factor.set(xlabel="Third column", ylabel="Posterior mean")
    figure.savefig(FIGURES / "helix.png", dpi=100)


def dimension():
    X = problems.five_factors(SEED)
    seconds, model = timed(partial(hnfa().fit, X))
    linear_size = pauca.FactorAnalysis().fit(X).n_components_
    row("5-20-10 network", size(model), f"linear analysis takes {linear_size}", f"{seconds:.0f} s")
    figure, spectrum, cost = panels("PCA", "HNFA")
    spectrum.semilogy(range(1, 11), PCA().fit(X).explained_variance_, "o-", color=INK)
    spectrum.set(xlabel="Component", ylabel="Variance")
    cost.plot(range(3, 9), [hnfa(k).fit(X).cost_ / len(X) for k in range(3, 9)], "o-", color=INK)
    cost.set(xlabel="Factors", ylabel="Cost, in nats a row")
    figure.savefig(FIGURES / "dimension.png", dpi=100)


def linear():
    seconds, model = timed(partial(hnfa().fit, problems.linear_table(1000, 10, 3, seed=SEED)))
    row("Linear data", size(model), "3 true factors", f"{seconds:.0f} s")


def separation():
    X, sources = problems.eight_sources(SEED)
    seconds, model = timed(partial(hnfa().fit, X))
    ica = FastICA(min(8, model.n_components_), max_iter=2000, random_state=0)
    ours, theirs = (
        problems.separation(sources, ica.fit_transform(each)) for each in (model.transform(X), X)
    )
    row(
        "8-30-20 network",
        f"{size(model)}; {ours:.1f} dB",
        f"linear ICA {theirs:.1f} dB",
        f"{seconds:.0f} s",
    )


def imputation():
    whole, X = problems.smooth_table()

    def outcome(fill):
        with warnings.catch_warnings(action="ignore"):
            seconds, filled = timed(fill)
        return f"{np.sqrt(np.mean((filled - whole)[np.isnan(X)] ** 2)):.3f}", f"{seconds:.0f} s"

    peer = "missForest {} in {}".format(*outcome(lambda: miss_forest(pd.DataFrame(X)).to_numpy()))
    for posterior in "structured", "diagonal":
        model = hnfa(posterior=posterior)
        error, time = outcome(lambda model=model: model.fit(X).impute(X))
        row(
            f"Smooth table, {posterior}",
            f"RMSE {error}; cost {model.cost_ / len(X):.1f} a row",
            peer,
            time,
        )


def oil_flow():
    if not problems.TABLES.is_dir():
        row("Oil flow", f"skipped: {problems.TABLES} is absent", "", "")
        return
    X, labels = problems.oil_flow()
    seconds, scores = timed(partial(hnfa(2).fit_transform, X))
    maps = PCA(2).fit_transform(X), scores
    theirs, ours = (problems.neighbour_errors(each, labels) for each in maps)
    row("Oil flow", f"{ours} nearest-neighbour errors", f"PCA {theirs}", f"{seconds:.0f} s")
    figure, *both = panels(f"PCA: {theirs} errors", f"HNFA: {ours} errors", height=4)
    for axes, points in zip(both, maps, strict=True):
        axes.scatter(*points.T, 5, CLASSES[labels])
    figure.savefig(FIGURES / "oil-flow.png", dpi=100)


def bars():
    random = np.random.default_rng(SEED)
    X = variance_bars.images(1000, random)
    seconds, (_, means, log_precisions) = timed(partial(variance_bars.fit, X, random))
    plain = variance_bars.found(variance_bars.BARS, means)
    wide = variance_bars.found(variance_bars.WIDE_BARS, log_precisions)
    row(
        "Variance bars", f"{plain} bars and {wide} variance bars", "of 12 and 6", f"{seconds:.0f} s"
    )
    figure = Figure(figsize=(9, 2.7), layout="constrained")
    parts = {
        "Images": X[:16],
        "Causes of the mean": means,
        "Causes of the variance": -log_precisions,
    }
    for strip, (title, tiles) in zip(figure.subfigures(3), parts.items(), strict=True):
        strip.suptitle(title, x=0.005, ha="left")
        for place, axes in enumerate(strip.subplots(1, 16)):
            axes.set(xticks=[], yticks=[], frame_on=place < len(tiles))
            if place < len(tiles):
                reach = np.quantile(np.abs(tiles), 0.99)
                axes.imshow(tiles[place].reshape(6, 6), "gray", vmin=-reach, vmax=reach)
    figure.savefig(FIGURES / "variance-bars.png", dpi=100)


def dynamics():
    signal, X = dynamic_factors.recording(1000, np.random.default_rng(SEED))
    seconds, (_, estimate, F) = timed(partial(dynamic_factors.fit, X))
    static = pauca.FactorAnalysis().fit(X).impute(X)
    ours, theirs = (
        np.std((each - signal)[np.isnan(X)]) / signal.std() for each in (estimate, static)
    )
    period = 2 * np.pi / abs(np.angle(np.linalg.eigvals(F)[0]))
    result = f"period {period:.1f}; error in gaps {ours:.2f} sd"
    row(
        "Dynamics",
        result,
        f"true period 25; without dynamics {theirs:.2f} sd",
        "under 1 s" if seconds < 1 else f"{seconds:.0f} s",
    )
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    axes, channel = figure.add_subplot(xlabel="Time"), signal.std(axis=0).argmax()
    axes.plot(signal[:300, channel], color=FAINT, linewidth=3, label="Signal")
    axes.plot(X[:300, channel], ".", color=CLASSES[1], markersize=3, label="Recorded")
    axes.plot(estimate[:300, channel], color=INK, linewidth=1, label="Estimate")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(FIGURES / "dynamics.png", dpi=100)
