"""A command's results appear together, and harm no other file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def table(run):
    random = np.random.default_rng(0)
    X = random.standard_normal((80, 1)) + 0.4 * random.standard_normal((80, 4))
    frame = pd.DataFrame(X, columns=list("abcd")).mask(random.random(X.shape) < 0.1)
    frame.to_csv("in.csv", index=False)
    Path("shards").mkdir()
    frame.to_parquet("shards/0.parquet")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["nowhere/../in.csv", "shards/../in.csv", "link.csv", "hard.csv"])
def test_no_name_for_the_input_replaces_it(run, name):
    Path("link.csv").symlink_to("in.csv")
    Path("hard.csv").hardlink_to("in.csv")
    before = contents()
    assert "named twice" in run("impute", "in.csv", "-o", name)[2]
    assert contents() == before


def test_fewer_draws_leave_no_stale_ones(run):
    Path("out-7.csv.gz").write_text("mine")
    assert run("impute", "in.csv", "-o", "out.csv.gz", "--draws", 4, "--interval", 0.9)[0] == 0
    Path("out-4.csv.gz").write_text("edited")
    _, printed, _ = run("impute", "in.csv", "-o", "out.csv.gz", "--draws", 2)
    left = sorted(path.name.removesuffix(".csv.gz") for path in Path().glob("out*"))
    assert left == ["out", "out-1", "out-2", "out-4", "out-7"]
    assert "Removed out-3.csv.gz" in printed
    assert "out-4.csv.gz is not among these results" in printed


def test_an_earlier_result_that_is_now_the_input_stays(run):
    run("impute", "in.csv", "-o", "out.csv", "--draws", 1)
    assert run("impute", "out-1.csv", "-o", "out.csv")[0] == 0
    assert Path("out-1.csv").exists()


def test_stale_folders_of_limits_go(run):
    run("impute", "shards", "-o", "out", "--interval", 0.9)
    assert run("impute", "shards", "-o", "out")[0] == 0
    assert [path.name for path in Path().glob("out*")] == ["out"]


def test_factors_removes_no_scores_but_its_own(run):
    run("factors", "in.csv", "-o", "out", "--linear")
    Path("out/scores.parquet").write_text("mine")
    assert run("factors", "in.csv", "-o", "out", "--linear")[0] == 0
    assert Path("out/scores.parquet").read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "failing"),
    [
        ("factors in.csv -o out --linear", "pauca.reports.factors.render"),
        ("factors shards -o out --linear", "pauca.reports.factors.render"),
        ("learn in.csv -o m.npz --report m.html", "pauca.reports.dictionary.render"),
        ("measure in.csv -o units.csv --report m.html", "pauca.reports.page.render"),
    ],
)
def test_a_late_failure_leaves_all_the_earlier_results(run, monkeypatch, command, failing):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    assert run(*command.split())[0] == 0
    frame = pd.read_csv("in.csv")[5:]
    frame.to_csv("in.csv", index=False)
    frame.to_parquet("shards/0.parquet")
    before = contents()
    monkeypatch.setattr(failing, fail)
    assert run(*command.split())[0] == 1
    assert contents() == before


def test_control_characters_reach_no_report(run):
    frame = pd.read_csv("in.csv").rename(columns={"a": "a\x1b[2J\x07\u202e"})
    frame.assign(id=[f"\x08{n}" for n in range(80)], b=frame.b.mask(frame.index == 3, 9)).to_csv(
        "in\x01.csv", index=False
    )
    assert run("factors", "in\x01.csv", "-o", "out", "--linear")[0] == 0
    page = Path("out/report.html").read_text("utf-8")
    assert r"a\x1b[2J\x07\u202e" in page
    assert page.replace("\n", "").replace("\xa0", "").isprintable()


@pytest.mark.parametrize(("command", "limit"), [("impute", "20,000"), ("factors", "2,000")])
def test_too_many_columns_are_refused_before_they_are_read(run, monkeypatch, command, limit):
    monkeypatch.delattr("pauca.files.tables.text.Text.columns")
    np.savetxt("wide.csv", np.arange(3 * 21_000).reshape(3, -1), "%d", ",")
    errors = run(command, "wide.csv", "-o", "out.csv")[2]
    assert f"21,000 columns, but the limit is {limit}" in errors
