"""The array-API lasso against plain FISTA, in PyTorch, on a GPU if there is one."""

import time
from functools import partial

import numpy as np
import torch
from references import objective

import pauca
from benchmarks.measuring import header, race, row
from pauca._core.devices import Device
from pauca.sparse.coding import codes_for
from pauca.sparse.solvers.goal import Goal

EXCESS = 1e-5  # of the mean objective


def race_fista():
    place = "cuda" if torch.cuda.is_available() else "cpu"
    device, wrong = Device.named(place), []
    print(torch.cuda.get_device_name() if place == "cuda" else "No GPU: these are CPU times.", "\n")
    header(
        "atoms", "rows", "non-zeros", "pauca", "FISTA", "its steps", "speed-up", "pauca's excess"
    )
    for n_atoms, n_features, used in (256, 64, 8), (1024, 256, 16), (4096, 768, 32):
        n_rows = 2**19 * (128 if place == "cuda" else 1) // n_atoms
        X, D = problem(n_rows, n_atoms, n_features, used)
        exact = pauca.encode(X[:64].astype(float), D, alpha=(alpha := 0.15))
        on = partial(torch.asarray, device=place)
        rows, atoms = on(X), on(D)

        def excess(codes, X=X[:64], D=D, exact=exact, alpha=alpha):
            found = objective(X, D, codes[:64].double().cpu().numpy(), alpha)
            return found.mean() / objective(X, D, exact, alpha).mean() - 1

        rate = 1 / float(torch.linalg.matrix_norm(atoms, 2)) ** 2
        trials = enumerate(fista(rows[:64], atoms, alpha, rate), 1)
        steps = next(step for step, codes in trials if excess(codes) < EXCESS)
        calls = {
            "pauca": partial(codes_for, Goal(alpha), rows, atoms, False, None, device, device),
            "FISTA": partial(last, rows, atoms, alpha, rate, steps),
        }
        times, codes = race(calls, clock=clock)
        ours = excess(codes["pauca"])
        wrong += [f"batched lasso, {n_atoms} atoms"] * bool(ours > EXCESS)
        seconds = [f"{times[name]:.3f} s" for name in calls]
        shape, ratio = f"{n_atoms} of {n_features}", f"{times['FISTA'] / times['pauca']:.1f}"
        row(
            shape,
            f"{n_rows:,}",
            f"{(exact != 0).sum(1).mean():.0f}",
            *seconds,
            steps,
            ratio,
            f"{ours:.0e}",
        )
    return wrong


def problem(n_rows, n_atoms, n_features, used):
    """Atoms that lean on some directions more than others, as learned ones do."""
    random = np.random.default_rng(0)
    D = random.standard_normal((n_atoms, n_features)) * np.arange(1, 1 + n_features) ** -0.4
    D = (D / np.linalg.norm(D, axis=1, keepdims=True)).astype(np.float32)
    X = random.normal(0, 0.03, (n_rows, n_features)).astype(np.float32)
    for _ in range(used):
        X += random.laplace(size=(n_rows, 1)).astype(np.float32) * random.choice(D, n_rows)
    return X, D


def fista(X, D, alpha, rate):
    codes = ahead = X.new_zeros((len(X), len(D)))
    momentum = 1.0
    while True:
        moved = torch.addmm(ahead, torch.addmm(X, ahead, D, alpha=-1), D.T, alpha=rate)
        before, codes = codes, torch.nn.functional.softshrink(moved, alpha * rate)
        momentum, earlier = (1 + (1 + 4 * momentum**2) ** 0.5) / 2, momentum
        ahead = torch.lerp(codes, before, (1 - earlier) / momentum)
        yield codes


def last(X, D, alpha, rate, steps):
    return next(codes for step, codes in enumerate(fista(X, D, alpha, rate), 1) if step == steps)


def clock():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()
