from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from references import planted

import pauca


@pytest.fixture
def table(run):
    random = np.random.default_rng(0)
    X = random.standard_normal((900, 1)) * [1, 2, 1, 3] + 0.3 * random.standard_normal((900, 4))
    frame = pd.DataFrame(np.where(random.random(X.shape) < 0.1, -999, X), columns=list("abcd"))
    frame.insert(0, "id", range(900))
    Path("table").mkdir()
    for part in range(3):
        frame[300 * part : 300 * part + 300].to_parquet(f"table/{part}.parquet")
    return frame.mask(frame == -999)


def test_learn_and_encode_shards_on_a_cluster(run):
    X = planted(0)[0]
    Path("rows").mkdir()
    for part, rows in enumerate(np.split(X, 3)):
        np.save(f"rows/{part}.npy", rows)
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster:
        on = "--scheduler", cluster.scheduler_address
        assert run("learn", "rows", "-o", "m.npz", "--checkpoint", "fit.npz", *on)[0] == 0
        assert "Encoded 1,500 rows" in run("encode", "m.npz", "rows", "-o", "codes", *on)[1]
    model = pauca.load("m.npz")
    assert_array_equal(model.components_, pauca.SparseCoding(32, random_state=0).fit(X).components_)
    codes = scipy.sparse.vstack(
        [scipy.sparse.load_npz(p) for p in sorted(Path("codes").glob("p*"))]
    )
    assert_allclose(codes.toarray(), model.transform(X), atol=1e-9)
    assert (
        "n_components was 32"
        in run("learn", "rows", "-o", "m.npz", "--atoms", 3, "--checkpoint", "fit.npz")[2]
    )


def test_parquet_shards_are_coded_by_their_signal_columns(run, table):
    assert run("learn", "table", "-o", "m.npz", "--missing=-999", "--report", "m.html")[0] == 0
    assert run("encode", "m.npz", "table", "-o", "codes.npy", "--missing=-999")[0] == 0
    assert_allclose(
        np.load("codes.npy"), pauca.load("m.npz").transform(table.iloc[:, 1:]), atol=1e-9
    )


def test_impute_shards(run, table):
    assert "holds -999" in run("impute", "table", "-o", "filled")[2]
    assert run("impute", "table", "-o", "filled", "--missing=-999", "--interval", 0.9)[0] == 0
    low, filled, high = (pd.read_parquet(f"filled{end}") for end in ("-low", "", "-high"))
    assert_array_equal(filled.mask(table.isna()).astype(float), table)
    assert ((low <= filled) & (filled <= high)).all(axis=None)
    assert np.std(filled.d - 3 * filled.a) < 1
    np.save("table.npy", table.iloc[:, 1:])
    assert run("impute", "table.npy", "-o", "filled.npy")[0] == 0
    assert_allclose(np.load("filled.npy"), filled.iloc[:, 1:], atol=0.5)
    assert "without --draws" in run("impute", "table", "-o", "filled", "--draws", 2)[2]


def test_factors_of_shards_score_every_row(run, table, monkeypatch):
    monkeypatch.setattr("pauca.reports.factor_study.MOST_ROWS", 400)
    assert "Found 1 factor" in run("factors", "table", "-o", "out", "--linear", "--missing=-999")[1]
    scores = pd.read_parquet("out/scores.parquet")
    assert_array_equal(scores.id, table.id)
    assert_allclose(scores.F1, pauca.load("out/model.npz").transform(table)[:, 0], atol=1e-4)
    assert "describes that sample" in Path("out/report.html").read_text()


@pytest.mark.parametrize("dtype", ["string", "category"])
@pytest.mark.parametrize("name", ["shards", "one.parquet"])
def test_typed_files_are_read_and_filled_as_a_text_table_is(run, name, dtype):
    random = np.random.default_rng(0)
    size = random.normal(100, 20, 600).round()
    team = np.where(size > 100, "large", "small").astype(object)
    team[400:], team[:10] = list(map(str.upper, team[400:])), None
    frame = pd.DataFrame({"size": size, "twice": 2 * size + random.random(600), "team": team})
    frame.loc[590:, "size"] = np.nan
    frame.astype({"team": dtype}).to_parquet("one.parquet")
    Path("shards").mkdir()
    for part in range(3):
        frame[200 * part : 200 * part + 200].astype({"team": dtype}).to_parquet(
            f"shards/{part}.parquet"
        )
    status, output, errors = run("impute", name, "-o", "filled.parquet")
    assert (status, "binary" in output, "such spellings as" in errors) == (0, True, True)
    filled = pd.read_parquet("filled.parquet")
    assert filled.dtypes.astype(str).tolist() == ["float64", "float64", dtype]
    assert filled.team[10:].tolist() == team[10:].tolist()
    assert np.mean((filled.team[:10] == "large") == (size[:10] > 100)) > 0.8
    assert_allclose(filled["size"], size, atol=1)
    assert (filled["size"] % 1 == 0).all()


def test_one_code_for_a_gap_deep_in_shards_is_refused(run):
    X = np.random.default_rng(0).standard_normal((60_000, 3))
    X[45_678, 1] = -999
    np.save("rare.npy", X)
    for command in "impute", "factors":
        assert "'column 2' holds -999" in run(command, "rare.npy", "-o", "out")[2]
    X[30_000::10, 1] = -999
    np.save("common.npy", X)
    assert "'column 2' holds -999" in run("learn", "common.npy", "-o", "m.npz")[2]


def test_tables_among_shards_are_not_passed_over_in_silence(run, table, caplog):
    table.to_csv("table/more.csv")
    run("learn", "table", "-o", "m.npz", "--missing=-999")
    assert "more.csv" in caplog.text


def test_a_report_keeps_long_identifiers_and_leaves_no_older_scores(run, table):
    table.assign(id=table.id + 10**18).to_parquet("one.parquet")
    assert run("factors", "one.parquet", "-o", "out", "--linear")[0] == 0
    assert "<td>1000000000000000" in Path("out/report.html").read_text()
    assert "Removed" in run("factors", "table", "-o", "out", "--linear", "--missing=-999")[1]
    assert [path.name for path in Path("out").glob("scores.*")] == ["scores.parquet"]


@pytest.mark.parametrize("name", ["shards", "one.parquet"])
def test_scores_keep_identifiers_that_differ_only_in_case(run, table, name):
    keys = [f"{'key' if row % 2 else 'KEY'}{row // 2}" for row in range(900)]
    Path("shards").mkdir()
    for path in "one.parquet", "shards/0.parquet":
        table.assign(id=keys).to_parquet(path)
    assert run("factors", name, "-o", "out", "--linear")[0] == 0
    scores = (
        pd.read_parquet("out/scores.parquet") if name == "shards" else pd.read_csv("out/scores.csv")
    )
    assert scores.id.tolist() == keys
