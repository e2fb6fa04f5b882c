"""A dictionary for distilgpt2's residual stream, against a top-k sparse autoencoder."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import pauca
from benchmarks.autoencoder import Autoencoder
from benchmarks.beyond_memory import wall_time
from benchmarks.measuring import header, row
from examples.residual_stream import record

N_ATOMS, N_NONZERO, STEPS = 4096, 32, 160
SETTINGS = (2e-3, 1024), (2e-3, 2048)  # learning rate and batch: the best two of a wider search


def race_autoencoder():
    record(folder := Path(tempfile.gettempdir()) / "pauca-activations")
    X, held_out = (pauca.stream(np.asarray, folder / name) for name in ("train", "test"))
    encode = partial(pauca.encode, n_nonzero=N_NONZERO, sparse_output=True)
    encode(X[:99], X[:99])  # loads the kernels

    def report(name, seconds, rebuilt, used, coding):
        error = np.sum((held_out - rebuilt) ** 2) / np.sum((held_out - held_out.mean(axis=0)) ** 2)
        dead, pace = 1 - len(np.unique(used)) / N_ATOMS, 1e6 * coding / len(held_out)
        row(name, f"{seconds:.0f} s", f"{error:.4f}", f"{dead:.2%}", f"{pace:.0f}")

    def report_atoms(name, seconds, atoms, centre=0):
        coding, codes = wall_time(partial(encode, held_out - centre, atoms))
        report(name, seconds, codes @ atoms + centre, codes.indices, coding)

    header("model", "training", "variance unexplained", "dead atoms", "coding, µs a row")
    model = pauca.SparseCoding(N_ATOMS, n_nonzero=N_NONZERO, max_iter=STEPS, random_state=1)
    with warnings.catch_warnings(action="ignore"):
        seconds = wall_time(partial(model.fit, folder / "train"))[0]
    report_atoms("pauca", seconds, model.components_)
    for rate, batch in SETTINGS:
        rival = Autoencoder(X, N_ATOMS, N_NONZERO).train(X, seconds, rate, batch)
        coding, (latents, values) = wall_time(partial(rival.encode, held_out))
        name = f"autoencoder, batches of {batch:,}"
        report(name, seconds, rival.decode(latents, values), latents[values > 0], coding)
        centre = rival.decode(latents[:1], 0 * values[:1])
        report_atoms(
            "its dictionary, by `pauca.encode`", seconds, rival.decoder.detach().numpy(), centre
        )
