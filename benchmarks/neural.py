"""The measures, networks, memories and Gabor fits. It redraws the figure of trade-offs."""

from functools import partial
from pathlib import Path

import numpy as np
from references import bars_found, peak_memory, plain_anti_hebbian, poisson_neurons
from scipy import stats

import pauca
from benchmarks.measuring import header, race, row
from benchmarks.problems import photograph_patches
from pauca import measures, memory
from pauca.networks import AntiHebbian, bars

SEED = 100


def experiments():
    header("experiment", "result", "beside")
    for experiment in closed_forms, trial_noise, anti_hebbian, memories, gabors:
        experiment()
    figure = pauca.plot.trade_offs(pauca.codes.against_density(100))
    figure.savefig(Path(__file__).parents[1] / "docs/figures/trade-offs.png", dpi=100)


def closed_forms():
    X = np.random.default_rng(SEED).exponential(size=(100_000, 1000))
    ours = partial(measures.summary, X, gini=False)
    calls = {"pauca": ours, "SciPy": lambda: [stats.kurtosis(X, axis) for axis in (0, 1)]}
    times = race(calls | {"Gini": partial(measures.summary, X)})[0]
    peak = f"{peak_memory(ours)[1] / 1e6:.0f} MB"
    result = f"{times['pauca']:.2f} s and {peak}; {times['Gini']:.2f} s with Gini"
    row(
        "Six measures of 100,000 x 1,000, both axes",
        result,
        f"SciPy's kurtosis, {times['SciPy']:.2f} s",
    )


def trial_noise():
    tuning, trials = poisson_neurons(SEED, n_units=2000)
    found, truth = measures.across_trials(trials), measures.vinje_gallant(tuning, 0)
    covered = ((found["low"] < truth) & (truth < found["high"])).mean()
    plain, corrected = ((found[name] - truth).mean() for name in ("plain", "corrected"))
    result = f"bias {corrected:.4f}; 90% intervals cover {covered:.0%}"
    row("Vinje-Gallant of Poisson units, 5 trials", result, f"uncorrected, {plain:.4f}")


def anti_hebbian():
    found = []
    for seed in range(SEED, SEED + 100):
        X, lines = bars(2400, random_state=seed)
        model = AntiHebbian(random_state=seed + 1000).fit(X)
        found.append(bars_found(model.components_, lines) == 16)
    times = race({"pauca": partial(model.fit, X), "NumPy": partial(plain_anti_hebbian, X, 16, 0)})[
        0
    ]
    result = f"all 16 in {sum(found)} of 100 starts, {times['pauca']:.3f} s"
    row("Foldiak's bars, 2,400 patterns", result, f"plain NumPy, {times['NumPy']:.2f} s")


def memories():
    runs = {
        "Willshaw, 9 of 512, 2,243 pairs": (
            "spurious",
            partial(memory.willshaw_experiment, 512, 9, [2243]),
        ),
        **{
            f"The {rule} rule, 2,000 inputs, 4,000 pairs": (
                "snr",
                partial(memory.covariance_experiment, 2000, 0.1, [4000], rule),
            )
            for rule in ("covariance", "postsynaptic", "presynaptic")
        },
    }
    for label, (name, run) in runs.items():
        found = [run(random_state=seed).iloc[0] for seed in range(SEED, SEED + 10)]
        values = [each[name] for each in found]
        result = f"{name} {np.mean(values):.3f} ± {stats.sem(values):.3f}"
        row(label, result, f"predicted, {found[0][f'predicted_{name}']:.3f}")


def gabors():
    training, held_out = photograph_patches(12)
    model = pauca.SparseCoding(288, alpha=1.65, random_state=SEED).fit(training)
    left = np.var(held_out - model.inverse_transform(model.transform(held_out))) / held_out.var()
    good = (pauca.images.fit_gabors(model.components_, (12, 12))["r_squared"] > 0.8).mean()
    row(
        "288 atoms of 12x12",
        f"{good:.0%} have a Gabor fit with R² over 0.8",
        f"{1 - left:.1%} of the variance explained",
    )
