import contextlib
import os
import signal
import socket
import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from references import planted, recovered
from sklearn import clone

import pauca
from pauca.saving.checkpoint import Checkpoint
from pauca.streams import runners
from pauca.streams.source import Source
from pauca.tables.sampling import sample_source

pytestmark = pytest.mark.usefixtures("small_limits")


def linear(n_rows, missing=0.15, noise=0.4, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, 2)) @ random.standard_normal((2, 8)) + 5
    X += noise * random.standard_normal(X.shape)
    return np.where(random.random(X.shape) < missing, np.nan, X)


def survey_table(n_rows):
    frame = pd.DataFrame(linear(n_rows, 0.1)).add_prefix("x")
    frame["index"], frame["yes"] = range(n_rows), (frame.pop("x0") > 5).astype("boolean")
    frame["team"] = np.where(frame.x1 > 5, "red", "blue")
    frame["grade"] = frame.pop("x2").round().clip(3, 7).astype("Int64")
    frame.loc[4321, "team"], frame.loc[::7, "team"] = "rare", None
    frame.loc[frame.index % 300 > 0, "x3"] = np.nan
    return frame


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_dictionary_from_sorted_shards_is_as_good_as_in_memory(as_frame, sharded):
    X, atoms = planted(0, 40_000)
    X = X[np.argsort(abs(X @ atoms.T).argmax(axis=1))]
    model = pauca.SparseCoding(32, alpha=0.2, random_state=0)
    streamed = clone(model).fit(sharded(pd.DataFrame(X).rename(columns=str) if as_frame else X, 40))
    vars(streamed).pop("feature_names_in_", None)
    assert recovered(atoms, streamed.components_) == 32
    assert streamed.score(X) == pytest.approx(model.fit(X).score(X), rel=0.005)


def test_small_sources_give_just_what_arrays_give(sharded):
    folder = sharded(X := linear(500))
    models = pauca.SparseCoding(4), pauca.FactorAnalysis(), pauca.FactorMixture(1, n_clusters=2)
    for model in models:
        model.set_params(random_state=3)
        assert_allclose(clone(model).fit(folder).transform(X), model.fit(X).transform(X), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (pauca.FactorAnalysis(), linear(20_000, missing=0)),
        (pauca.FactorAnalysis(), linear(20_000)),
        (pauca.FactorAnalysis(2), linear(20_000, noise=0.02)),
        (pauca.FactorAnalysis(2, method="ml"), linear(20_000)),
        (
            pauca.FactorMixture(
                2, n_clusters=2, columns=dict.fromkeys(range(8), "continuous"), random_state=0
            ),
            np.vstack([linear(6000), linear(3000, seed=1) + 4]),
        ),
    ],
    ids=["complete", "gaps", "quiet", "ml", "mixture"],
)
def test_a_few_passes_reach_the_optimum_of_all_the_rows(model, X, sharded):
    streamed, whole = clone(model).fit(sharded(X)), clone(model).fit(X)
    assert streamed.cost_ == pytest.approx(whole.cost_, abs=0.5)
    assert_allclose(streamed.noise_variance_, whole.noise_variance_, rtol=5e-3)
    assert (np.diff(streamed.cost_history_) <= 0).all()
    assert streamed.n_iter_ < 10 or not np.isnan(X).any()


def test_passes_improve_a_nonlinear_model(sharded):
    random = np.random.default_rng(0)
    cause = random.standard_normal((6000, 1))
    X = np.sin(cause * [1, 1.5, 0.5, 1] + [0, 1, 0, 2]) + 0.1 * random.standard_normal((6000, 4))
    model = pauca.HNFA(1, n_hidden=5, random_state=0).fit(sharded(X))
    assert model.cost_ < model.cost_history_[0]
    assert_allclose(model.noise_variance_, 0.01, rtol=0.25)


def test_a_survey_finds_what_is_rare_however_the_table_is_cut(sharded):
    frame = survey_table(30_000)
    samples = []
    for source in map(Source.of, (frame, sharded(frame, 7))):
        with runners.open_runner(None, source, None) as runner:
            samples.append(sample_source(source, 1000, None, 100, runner))
    rows, numbers, weights, _ = samples[0]
    assert_array_equal(numbers, samples[1].row_numbers)
    assert 1000 < len(rows) < 1150
    assert "rare" in set(rows.team)
    assert rows.x3.count() >= 50
    assert rows.x4.max() == frame.x4.max()
    assert weights @ rows.x3.notna() == pytest.approx(frame.x3.count(), rel=0.3)


def test_the_imputer_fills_shards_as_well_as_a_frame(sharded, tmp_path, monkeypatch):
    monkeypatch.setattr("pauca.imputation.estimator._MOST_FITTED_ROWS", 2000)
    frame, truth = survey_table(12_000), linear(12_000, 0)
    imputer = pauca.Imputer(models="linear", random_state=0)
    streamed = clone(imputer).fit(folder := sharded(frame))
    assert streamed.column_types_ == imputer.fit(frame).column_types_
    pauca.stream(streamed, folder, tmp_path / "filled.parquet")
    filled = pd.read_parquet(tmp_path / "filled.parquet")
    assert filled.notna().all(axis=None)
    assert (
        filled.astype(object).where(frame.notna()).equals(frame.astype(object).where(frame.notna()))
    )
    errors = [np.std(each.x4 - truth[:, 4]) for each in (filled, imputer.transform(frame))]
    assert errors[0] < 1.03 * errors[1]
    lazy = streamed.transform(dd.from_pandas(frame, npartitions=3))
    assert_allclose(lazy.compute().x4, filled.x4)


@pytest.mark.parametrize(
    ("model", "X", "streamed"),
    [
        (pauca.SparseCoding(32, alpha=0.2), planted(1, 3000)[0], False),
        (pauca.SparseCoding(24, n_nonzero=3, tol=0.05), planted(1, 20_000)[0], True),
        (pauca.FactorAnalysis(2, rotation="varimax"), linear(9000), True),
    ],
    ids=["array", "shards", "factors"],
)
def test_a_fit_that_is_stopped_again_and_again_ends_as_an_unbroken_one(
    model, X, streamed, sharded, tmp_path, monkeypatch
):
    data, path, keep = sharded(X) if streamed else X, tmp_path / "fit.npz", Checkpoint.save
    unbroken, kept = clone(model).set_params(random_state=5).fit(data), []

    def keep_then_die(self, state, final=False):
        keep(self, state, final=True)
        kept.append(final)
        if len(kept) % 2 == 0 and not final:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", keep_then_die)
    while not any(kept):
        with contextlib.suppress(KeyboardInterrupt):
            resumed = clone(unbroken).fit(data, checkpoint=path)
    assert len(kept) > 3
    assert_array_equal(resumed.components_, unbroken.components_)
    assert resumed.n_iter_ == unbroken.n_iter_


def test_a_checkpoint_serves_only_its_own_fit(tmp_path):
    X, path = planted(2, 300)[0], tmp_path / "fit.npz"
    model = pauca.SparseCoding(4).fit(X, checkpoint=path)
    assert_array_equal(clone(model).fit(X, checkpoint=path).components_, model.components_)
    with pytest.raises(ValueError, match="n_components was 4, and not 5"):
        pauca.SparseCoding(5).fit(X, checkpoint=path)
    with pytest.raises(ValueError, match="to other data"):
        model.fit(X[::-1], checkpoint=path)
    with pytest.raises(ValueError, match="is not a model"):
        pauca.load(path)
    model.save(path)
    with pytest.raises(ValueError, match="is no checkpoint"):
        model.fit(X, checkpoint=path)


def test_a_cluster_gives_what_one_process_gives(client, sharded, tmp_path):
    folder = sharded(X := linear(9000))
    alone = pauca.FactorAnalysis(2).fit(folder)
    for data in folder, X, da.from_array(X, (2500, 8)):
        shared = pauca.FactorAnalysis(2).fit(data, scheduler=client)
        assert_allclose(shared.components_, alone.components_, rtol=1e-6)
    pauca.stream(alone.impute, folder, tmp_path / "filled", scheduler=client.scheduler.address)
    assert_allclose(pauca.stream(np.array, tmp_path / "filled"), alone.impute(X))
    (folder / "part-3.npy").write_bytes(b"")
    with pytest.raises(ValueError, match=r"part-3\.npy"):
        pauca.stream(alone, folder, scheduler=client)


def test_a_killed_worker_changes_nothing(client, sharded, monkeypatch):
    X, atoms = planted(4, 40_000)
    model, folder = pauca.SparseCoding(32, alpha=0.2, random_state=0), sharded(X)
    shared = clone(model).fit(folder, scheduler=client)
    assert recovered(atoms, shared.components_) == 32
    assert shared.score(X) == pytest.approx(model.fit(X).score(X), rel=0.005)

    before, submit, calls = set(client.run(os.getpid).values()), runners.Cluster._submit, []

    def submit_and_kill(self, *task):
        calls.append(future := submit(self, *task))
        if len(calls) == 18:
            threading.Timer(0.01, os.kill, [min(before), signal.SIGKILL]).start()
        return future

    monkeypatch.setattr(runners.Cluster, "_submit", submit_and_kill)
    assert_array_equal(clone(model).fit(folder, scheduler=client).components_, shared.components_)
    assert min(before) not in client.run(os.getpid).values()


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(runners, "_WAIT_SECONDS", 0.6)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"No Dask scheduler answers at {address}"):
            pauca.SparseCoding(2).fit(np.eye(3), scheduler=address)
