"""Files larger than the working memory, and a local cluster. Times are wall times."""

import multiprocessing
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

import pauca
from benchmarks.measuring import header, row
from benchmarks.problems import photograph_patches
from pauca.streams.runners import Cluster

GIGABYTES = 10


def ten_gigabytes():
    header("task", "from the file", "its peak memory", "in memory", "share of that speed")
    with tempfile.TemporaryDirectory() as folder:
        path = write_patches(Path(folder) / "rows.npy", GIGABYTES * 10**9 // 1024)
        streamed, held = (in_new_process(_tasks, path, load) for load in (False, True))
    held["encode, to one .npz"] = held["encode, to a folder"]
    for name, (seconds, peak) in streamed.items():
        beside = (
            [f"{held[name][0]:.1f} s", f"{held[name][0] / seconds:.0%}"]
            if name in held
            else ["", ""]
        )
        row(name, f"{seconds:.1f} s", f"{peak / 1e9:.2f} GB", *beside)


def _tasks(path, load):
    X, results = np.load(path) if load else path, {}
    sparse = pauca.SparseCoding(512, random_state=0, sparse_output=True)
    factors = pauca.FactorAnalysis(10)
    few = np.load(path, mmap_mode="r")[:999].copy()
    pauca.SparseCoding(2).fit(few), factors.fit(few)  # loads the kernels
    tasks = {"learn 512 atoms": partial(sparse.fit, X)}
    if load:
        tasks["encode, to a folder"] = partial(sparse.transform, X)
    else:
        tasks["encode, to a folder"] = partial(pauca.stream, sparse, X, path.with_name("codes"))
        tasks["encode, to one .npz"] = partial(pauca.stream, sparse, X, path.with_name("c.npz"))
        tasks["fit 10 factors"] = partial(factors.fit, X)
    for name, task in tasks.items():
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        seconds = wall_time(task)[0]
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
        results[name] = seconds, 1024 * int(peak)
    return results


def cluster():
    from distributed import Client, LocalCluster

    with tempfile.TemporaryDirectory() as folder:
        tasks = _cluster_tasks(Path(folder))
        runs = [{name: _traced(task, None) for name, task in tasks.items()}]
        for n_workers in 1, 2:
            options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(n_workers=n_workers, **options) as workers, Client(workers) as client:
                client.run(_load_kernels)
                runs.append({name: _traced(task, client) for name, task in tasks.items()})
    header(
        "task",
        "one process",
        "one worker",
        "two workers",
        "two over one",
        "result beside one process's",
        "rounds",
        "tasks",
        "sent",
        "client and scheduler",
    )
    for name in tasks:
        alone, one, two = each = [run[name] for run in runs]
        change, sent = f"{two.result / alone.result - 1:+.0e}", f"{two.sent / 1e6:,.1f} MB"
        times = *(f"{run.seconds:.1f} s" for run in each), f"{one.seconds / two.seconds:.2f}"
        row(name, *times, change, two.rounds, two.tasks, sent, f"{two.own:.1f} s")
    return [f"{n} depends on the workers" for n in tasks if runs[1][n].result != runs[2][n].result]


def _cluster_tasks(folder):
    patches, table = write_patches(folder / "rows.npy", 10**6), folder / "table.npy"
    np.save(table, gappy_table(2 * 10**6))
    held_out = photograph_patches(16)[1][:2000]
    coder = pauca.SparseCoding(512, tol=0.1, random_state=0).fit(patches).set_params(n_jobs=1)

    def learn(n_atoms, tol, scheduler):
        model = pauca.SparseCoding(n_atoms, tol=tol, random_state=0, n_jobs=1)
        return model.fit(patches, scheduler=scheduler).score(held_out)

    def encode(scheduler):
        return pauca.stream(coder, patches, folder / "codes", scheduler=scheduler).values

    def factors(scheduler):
        return pauca.FactorAnalysis(5, n_jobs=1).fit(table, scheduler=scheduler).cost_

    learning = {"learn 512 atoms": (512, 4e-3), "learn 2,048 atoms": (2048, 0.04)}
    tasks = {name: partial(learn, *settings) for name, settings in learning.items()}
    return tasks | {"encode": encode, "fit 5 factors": factors}


def _traced(task, client):
    import psutil

    def sent():
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    with (
        patch.object(Cluster, "map", autospec=True, side_effect=Cluster.map) as rounds,
        patch.object(Cluster, "_submitted", autospec=True, side_effect=Cluster._submitted) as jobs,
    ):
        before, clock = sent(), time.process_time()
        seconds, result = wall_time(partial(task, client))
    counts = {"rounds": rounds.call_count, "tasks": jobs.call_count - rounds.call_count}
    counts["own"] = time.process_time() - clock
    return SimpleNamespace(seconds=seconds, result=result, sent=sent() - before, **counts)


def write_patches(path, n_rows):
    """Patches of 16 x 16 in float32, over and over with fresh noise."""
    patches, random = photograph_patches(16)[0].astype(np.float32), np.random.default_rng(0)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (n_rows, 256)}
        )
        for start in range(0, n_rows, len(patches)):
            noise = random.random(patches.shape, np.float32) - 0.5
            file.write((patches + 0.3 * noise)[: n_rows - start].data)
        os.fsync(file.fileno())
    return path


def gappy_table(n_rows):
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, 5)) @ random.standard_normal((5, 50))
    X += random.standard_normal(X.shape)
    return np.where(random.random(X.shape) < 0.2, np.nan, X).astype(np.float32)


def _load_kernels():
    X = gappy_table(300)
    pauca.SparseCoding(2).fit(X), pauca.FactorAnalysis(1).fit(X)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def wall_time(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result
