"""What is a gap, and what only looks like one."""

import csv

import numpy as np
import pandas as pd
import pytest

import pauca
from pauca.files.tables import Dialect, read_table

N_ROWS = 400


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def read(tmp_path):
    def read(frame, suffix="csv", dialect=None, **options):
        path = tmp_path / f"table.{suffix}"
        getattr(frame, {"xlsx": "to_excel"}.get(suffix, f"to_{suffix}"))(
            path, index=False, **options
        )
        return read_table(path, dialect)

    return read


def with_labels(labels, numbers=(1.5, None, 2.5, 3.5)):
    return pd.DataFrame(
        {"x": np.resize(numbers, 12), "label": np.resize(np.array(labels, object), 12)}
    )


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("label", ["NA", "Na", "N/A", "null", "-"])
def test_text_is_no_gap_where_gaps_are_empty(read, suffix, label):
    frame = with_labels([label, "Europe", None, "Asia"])
    labels = read(frame, suffix).frame["label"]
    assert labels.fillna("gap").tolist() == frame["label"].fillna("gap").tolist()


@pytest.mark.parametrize(("gap", "label"), [("NA", "-"), ("?", "NA"), ("NULL", "NA")])
def test_labels_write_their_gaps_as_numbers_do(read, gap, label):
    table = read(with_labels([label, "Europe", None, "Asia"]), na_rep=gap)
    assert (table.frame["label"].tolist()[:4], table.doubts) == (
        [label, "Europe", None, "Asia"],
        {},
    )


def test_quotes_tell_a_label_from_a_gap_as_r_writes_them(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text('"x","land"\n1,"NA"\nNA,"DE"\n3,NA\n4,"FR"\n')
    table = read_table(path)
    assert (table.frame["land"].tolist(), table.doubts) == (["NA", "DE", None, "FR"], {})


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (with_labels(["NA", "Europe", "Asia"], [1, 2]), {}),
        (with_labels(["NA", "EMEA", "APAC"]), {"na_rep": "NA"}),
        (with_labels(["NA", "EMEA", "APAC"]), {"na_rep": "NA", "quoting": csv.QUOTE_ALL}),
    ],
)
def test_an_unclear_na_names_both_options(read, frame, options):
    assert "--missing=NA or else --not-missing=NA" in read(frame, **options).doubts["label"]
    for dialect, first in (Dialect(missing=["NA"]), None), (Dialect(not_missing=["NA"]), "NA"):
        table = read(frame, dialect=dialect, **options)
        assert (table.frame["label"][0], table.doubts) == (first, {})


ORDINARY = {
    "answers": lambda random: random.integers(1, 6, N_ROWS),
    "yes or no": lambda random: random.integers(1, 3, N_ROWS),
    "age": lambda random: random.integers(18, 81, N_ROWS),
    "sensor": lambda random: random.normal(1100, 200, N_ROWS).round(),
    "celsius": lambda random: random.normal(8, 9, N_ROWS).round(1),
    "income": lambda random: random.lognormal(10, 0.8, N_ROWS).round(),
}


@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        *(
            ("answers", codes)
            for codes in ([99], [-9], [9], [8], [-1], [98, 99], [8, 9], [255], [-9, 99])
        ),
        ("answers", [-9, -8, -7]),
        ("yes or no", [7, 9]),
        ("yes or no", [97, 98, 99]),
        ("age", [99]),
        ("age", [-1]),
        ("age", [555]),
        ("sensor", [-200]),
        ("sensor", [32767]),
        ("celsius", [-200]),
        ("celsius", [-9999.9]),
        ("celsius", [99.9]),
        ("celsius", [-1e34]),
        ("income", [9999999]),
        ("income", [-3]),
    ],
)
def test_codes_are_noticed_and_their_remedy_makes_them_gaps(read, random, kind, codes):
    coded = random.random(N_ROWS) < 0.08
    values = np.where(coded, random.choice(codes, N_ROWS), ORDINARY[kind](random))
    frame = pd.DataFrame({"x": values, "y": random.random(N_ROWS)})
    words = read(frame).doubts["x"].split()
    asked = [word.removeprefix("--missing=") for word in words if word.startswith("--missing=")]
    assert sorted(map(float, asked)) == codes
    table = read(frame, dialect=Dialect(missing=asked))
    assert (table.frame["x"].isna().tolist(), table.doubts) == (coded.tolist(), {})
    assert not read(frame, dialect=Dialect(not_missing=asked)).doubts


def test_a_code_in_single_precision_or_with_a_decimal_comma(read, random):
    values = np.where(np.arange(N_ROWS) < 9, -9999.9, ORDINARY["celsius"](random))
    frame, dialect = pd.DataFrame({"x": values, "y": values}), Dialect(missing=["-9999.9"])
    for given, suffix, options in (
        (frame.astype("f4"), "parquet", {}),
        (frame, "csv", {"sep": ";", "decimal": ","}),
    ):
        assert "--missing=-9999.9 " in read(given, suffix, **options).doubts["x"]
        assert read(given, suffix, dialect, **options).frame["x"].isna().sum() == 9


REAL = {
    **ORDINARY,
    "percent": lambda random: random.integers(0, 100, N_ROWS),
    "high percent": lambda random: (100 * random.beta(6, 2, N_ROWS)).round(),
    "capped": lambda random: random.normal(85, 12, N_ROWS).round().clip(0, 99),
    "mostly zero": lambda random: random.normal(900, 50, N_ROWS) * (random.random(N_ROWS) < 0.4),
    "spikes": lambda random: random.poisson(random.lognormal(-1, 0.8, N_ROWS)),
    "heavy tail": lambda random: random.pareto(1.2, N_ROWS).round(1),
    "doses": lambda random: random.choice([0, 1, 10, 100, 1000], N_ROWS),
    "from -3 to 3": lambda random: random.integers(-3, 4, N_ROWS),
    "a typo": lambda random: np.append(random.normal(size=N_ROWS - 1), 1e6),
}


@pytest.mark.parametrize("kind", REAL)
def test_real_values_are_no_codes(read, random, kind):
    assert not read(pd.DataFrame({f"x{at}": REAL[kind](random) for at in range(50)})).doubts


def test_published_tables_hold_no_codes_but_the_known_ones(shared_data):
    names = [path for path in (shared_data / "tables").iterdir() if path.suffix != ".names"]
    doubted = {path.name for path in names if read_table(path).doubts}
    assert doubted == {"AirQualityUCI.csv"}


@pytest.mark.parametrize("kind", ["percent", "capped"])
def test_a_real_99_survives_beside_a_coded_one(read, random, kind):
    answers = np.where(np.arange(N_ROWS) < 20, 99, ORDINARY["answers"](random))
    frame = pd.DataFrame({"q": answers, "pct": REAL[kind](random)})
    table = read(frame, dialect=Dialect(missing=["99"]))
    assert table.frame.isna().sum().tolist() == [20, 0]
    assert "In 'pct', 99 lies among the other values" in table.notes[-1]
    named = read(frame, dialect=Dialect(missing=["q:pct=99"])).frame
    assert named.isna().equals(frame == 99)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_tick_boxes_and_remarks_are_carried(read, random, suffix):
    def some(share, *values):
        return pd.Series(random.choice(values, N_ROWS)).where(random.random(N_ROWS) < share)

    carried = {
        "bus": some(0.4, "Bus"),
        "bike": some(0.7, "x", "X", "yes"),
        "third option": some(0.9, 3),
        "agreed": some(0.5, True),
        "Notes": some(0.8, "late", "ill"),
        "what else": some(0.3, "The scale was wet.", "Came in late."),
        "flag": some(0.1, "retest", "late"),
    }
    modelled = {
        "answer": some(0.9, "Neither agree nor disagree", "I agree a little"),
        "half known": some(0.45, "left", "right"),
        "year": some(0.9, 2020),
        **{f"x{at}": some(0.9, 1.5, 2, 3) for at in range(8)},
    }
    assert set(read(pd.DataFrame(carried | modelled), suffix).column_types) == set(carried)


def days(random, form):
    return random.choice(
        pd.date_range("2019-06-01", periods=900).strftime(form).astype(int), N_ROWS
    )


@pytest.mark.parametrize(
    ("name", "make", "kind"),
    [
        ("v1", lambda random: days(random, "%Y%m%d"), "date"),
        ("v1", lambda random: days(random, "%d%m%Y"), "date"),
        ("v1", lambda random: days(random, "%Y%m"), "date"),
        ("v1", lambda random: days(random, "%Y%m%d%H%M%S"), "date"),
        ("visit_date", lambda random: days(random, "%y%m%d"), "date"),
        ("visit", lambda random: days(random, "%y%m%d"), "date"),
        (
            "time",
            lambda random: 100 * random.integers(8, 18, N_ROWS) + np.arange(N_ROWS) % 60,
            "date",
        ),
        ("time", lambda random: random.integers(300, 900, N_ROWS), "continuous"),
        ("Kundennummer", lambda random: random.integers(10**5, 10**6, N_ROWS), "identifier"),
        ("VisitDate", lambda random: random.integers(43000, 45000, N_ROWS), "date"),
        ("ZipCode", lambda random: random.integers(1000, 99999, N_ROWS), "identifier"),
        ("PLZ", lambda random: random.choice([10115, 20095, 50667], N_ROWS), "categorical"),
        (
            "v1",
            lambda random: random.choice(random.integers(10**4, 10**5, 30), N_ROWS),
            "categorical",
        ),
        ("tel", lambda random: random.integers(10**5, 10**8, N_ROWS), "identifier"),
        ("v1", lambda random: random.integers(2 * 10**9, 10**10, N_ROWS), "identifier"),
        ("X", lambda random: random.permutation(2 * N_ROWS)[:N_ROWS], "identifier"),
        ("X", lambda random: random.integers(0, 900, N_ROWS), "continuous"),
        ("salary", lambda random: random.integers(30000, 90000, N_ROWS), "continuous"),
        ("pascal", lambda random: random.integers(100_000, 103_000, N_ROWS), "continuous"),
        ("has_phone", lambda random: random.integers(0, 2, N_ROWS), "binary"),
        ("phone_minutes", lambda random: random.integers(100, 900, N_ROWS), "continuous"),
    ],
)
def test_numbers_that_measure_nothing_are_never_averaged(random, name, make, kind):
    frame = pd.DataFrame(random.standard_normal((N_ROWS, 2)), columns=["a", "b"])
    model = pauca.FactorAnalysis(1).fit(frame.assign(**{name: make(random)}))
    assert model.column_types_[name] == kind


def test_row_names_in_any_order_are_no_variable(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text('"","x"\n"17",1\n"4",2\n"4.1",2\n"250",3\n')
    table = read_table(path)
    assert table.frame["column 1"].tolist() == ["17", "4", "4.1", "250"]
    assert table.column_types == {"column 1": "identifier"}
