"""`pauca.SparseCoding` with default settings beside `spams.trainDL`."""

import math
import warnings
from functools import partial

import spams
from references import objective

import pauca
from benchmarks.measuring import header, row, timed
from benchmarks.problems import photograph_patches

HEAD_START, LONG_RUN = 5, 15  # SPAMS's time, as multiples of pauca's
CASES = [(8, 128, [16, 32, 64, 128, 512]), (16, 512, [128, 256, 512, 1024])]


def race():
    header(
        "atoms",
        "alpha",
        "pauca's time",
        "pauca",
        f"SPAMS in {HEAD_START} times as long",
        f"SPAMS in {LONG_RUN} times",
        "pauca, long run",
        "pauca over the best",
    )
    pauca.SparseCoding(2).fit([[1, 2], [3, 5]])  # loads the kernels
    for side, n_atoms, batch_sizes in CASES:
        training, held_out = photograph_patches(side)
        model = pauca.SparseCoding(n_atoms, random_state=0, n_jobs=1)
        seconds, _ = timed(partial(model.fit, training))
        score = partial(held_out_objective, held_out, model.alpha_)
        train = partial(spams_atoms, training, n_atoms, model.alpha_)
        ours = score(model.components_)
        theirs, batch = min((score(train(b, HEAD_START * seconds)), b) for b in batch_sizes)
        their_best = score(train(batch, LONG_RUN * seconds))
        with warnings.catch_warnings(action="ignore"):  # these updates see eight times the rows
            model.set_params(tol=0, max_iter=model.n_iter_ + 230, n_jobs=None).fit(training)
        our_best = score(model.components_)
        row(
            f"{n_atoms} of {side}x{side}",
            f"{model.alpha_:.2f}",
            f"{seconds:.2f} s",
            f"{ours:.3f}",
            f"{theirs:.3f} (batch {batch})",
            f"{their_best:.3f}",
            f"{our_best:.3f}",
            f"{ours / min(ours, theirs, their_best, our_best) - 1:.2%}",
        )


def spams_atoms(X, n_atoms, alpha, batch_size, seconds):
    """Train for at least this long. SPAMS's own time limit takes whole seconds only."""
    options = {"K": n_atoms, "lambda1": alpha, "batchsize": batch_size, "numThreads": 1}
    train = partial(spams.trainDL, X.T, verbose=False, **options)
    if seconds > 10:
        return train(iter=-math.ceil(seconds)).T
    steps = 20
    while True:
        spent, D = timed(partial(train, iter=steps))
        if spent >= seconds:
            return D.T
        steps = math.ceil(steps * min(5, 1.05 * seconds / spent))


def held_out_objective(X, alpha, D):
    return objective(X, D, pauca.encode(X, D, alpha=alpha), alpha).mean()
