"""What is particular to workbooks, parquet, statistics packages and compressed files."""

import re
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import scipy.io
from openpyxl.chart import LineChart, Reference

import pauca
from pauca.files.tables import Dialect, read_table

RANDOM = np.random.default_rng(0)
WHOLE = pd.DataFrame(
    (10 + RANDOM.standard_normal((80, 1)) + 0.2 * RANDOM.standard_normal((80, 3))).round(2),
    columns=list("abc"),
)
GAPPY = WHOLE.mask(RANDOM.random(WHOLE.shape) < [0.2, 0.1, 0])


def sheet_of(frame):
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]:
        book.active.append(row)
    return book.active


def with_saved_results(path, results):
    """As Excel saves formulas; openpyxl leaves their results out."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    name, results = "xl/worksheets/sheet1.xml", iter(results)
    parts[name] = re.sub("</f><v ?/?>(</v>)?", lambda _: f"</f><v>{next(results)}</v>", parts[name])
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


def test_formulas_stay_and_their_stale_results_mislead_nothing(run):
    formulas = [(f"=SUM(A{n}:C{n})", f"=D{n}/3", f"=2*$C{n}") for n in range(2, 82)]
    sheet = sheet_of(GAPPY.join(pd.DataFrame(formulas, columns=["sum", "mean", "twice"])))
    sheet.append([f"=AVERAGE({column}2:{column}81)" for column in "ABC"])
    sheet.parent.save("in.xlsx")
    totals = GAPPY.sum(axis=1)
    with_saved_results("in.xlsx", [*np.c_[totals, totals / 3, 2 * GAPPY.c].ravel(), *GAPPY.mean()])
    for name in "out.xlsx", "out.csv":
        assert run("impute", "in.xlsx", "-o", name)[0] == 0
    written = openpyxl.load_workbook("out.xlsx").active
    assert list(written.iter_rows(2, 81, 4, values_only=True)) == formulas
    assert written["A82"].value == "=AVERAGE(A2:A81)"
    assert openpyxl.load_workbook("out.xlsx", data_only=True).active["D2"].value is None
    filled = pd.read_csv("out.csv")
    assert abs(filled[list("abc")] - WHOLE).max(axis=None) < 1
    np.testing.assert_allclose(filled["sum"], GAPPY.sum(axis=1, skipna=False))
    np.testing.assert_allclose(filled["mean"], GAPPY.mean(axis=1, skipna=False))
    np.testing.assert_allclose(filled["twice"], 2 * GAPPY.c)


def test_errors_merged_cells_and_charts_stay(run):
    sheet = sheet_of(GAPPY.assign(site=np.repeat(["north", "south"], 40)))
    sheet["C3"], sheet["C4"], sheet["C5"], sheet["A9"] = "#DIV/0!", "#N/A", "=A5+1", 10.5
    sheet.merge_cells("D2:D41")
    sheet.merge_cells("A9:B9")
    (chart := LineChart()).add_data(Reference(sheet, 1, 2, 1, 81))
    sheet.add_chart(chart, "G2")
    sheet.parent.save("in.xlsx")
    for name in "out.xlsx", "out.csv", "out.parquet":
        assert run("impute", "in.xlsx", "-o", name)[0] == 0
    written = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in written["C"][2:5]] == ["#DIV/0!", "#N/A", "=A5+1"]
    assert written.merged_cells == sheet.merged_cells
    with zipfile.ZipFile("in.xlsx") as old, zipfile.ZipFile("out.xlsx") as new:
        changed = {name for name in old.namelist() if old.read(name) != new.read(name)}
    assert changed == {"xl/workbook.xml", "xl/worksheets/sheet1.xml"}
    filled = pd.read_csv("out.csv", keep_default_na=False)
    assert filled.site.tolist() == ["north"] * 40 + ["south"] * 40
    assert (filled.c[1:4].tolist(), filled.b[7]) == (["#DIV/0!", "#N/A", ""], "")


@pytest.mark.parametrize("index", ["filtered", "named", "ranges"])
def test_shards_read_as_pandas_reads_the_frame_that_they_came_from(run, index):
    frame = GAPPY.assign(team=np.resize(["x", "y", "z"], 80))
    frame = frame if index == "ranges" else frame.drop([50, 57, 58])
    frame = frame if index == "filtered" else frame.rename_axis("key")
    Path("in").mkdir()
    frame[:40].set_axis(pd.RangeIndex(40, name=frame.index.name)).astype(
        {"team": "category"}
    ).to_parquet("in/0.parquet")
    frame[40:].to_parquet("in/1.parquet")
    frame.to_parquet("in.parquet")
    for source in "in", "in.parquet":
        assert run("impute", source, "-o", "out.parquet")[0] == 0
        for result in pauca.stream(lambda rows: rows, source), pd.read_parquet("out.parquet"):
            result = result.astype({"team": frame.team.dtype}).mask(frame.isna())
            pd.testing.assert_frame_equal(result, frame)


def test_vectors_beside_an_index_are_an_array(tmp_path):
    pd.DataFrame({"v": list(WHOLE.to_numpy())}).drop([3, 5]).to_parquet(tmp_path / "v.parquet")
    rows = pauca.stream(lambda rows: rows, tmp_path / "v.parquet")
    np.testing.assert_array_equal(rows, WHOLE.drop([3, 5]))


@pytest.mark.parametrize("library", ["objects", "arrow", "polars"])
def test_python_fills_decimals_as_decimals(library):
    prices = [None if np.isnan(each) else Decimal(f"{each:.2f}") for each in GAPPY.a]
    frame = GAPPY.assign(a=prices)
    if library != "objects":
        frame = frame.astype({"a": pd.ArrowDtype(pa.decimal128(6, 2))})
    frame = pl.from_pandas(frame) if library == "polars" else frame
    filled = pauca.Imputer(random_state=0).fit_transform(frame)["a"]
    assert filled.dtype == frame["a"].dtype
    assert {each.as_tuple().exponent for each in filled} == {-2}
    assert abs(np.array(list(filled), float) - WHOLE.a).max() < 1


def test_spss_labels_and_missing_codes(run):
    grade = 1.0 + (WHOLE.c > 9.5) + (WHOLE.c > 10.5)
    refused = np.arange(80) % 10 == 0
    frame = GAPPY.assign(grade=grade.mask(refused, 9), site=grade, spare=grade.mask(refused, 9))
    labels = {1: "low", 2: "mid", 3: "high", 9: "refused"}
    pyreadstat.write_sav(
        frame,
        "in.sav",
        variable_value_labels={"grade": labels, "site": labels},
        missing_ranges={"grade": [9], "spare": [9]},
        variable_measure={"site": "nominal"},
    )
    for name in "out.csv", "out.sav":
        status, printed, _ = run("impute", "in.sav", "-o", name, "--ignore", "spare")
        assert status == 0
    assert re.search(r"grade +ordinal +8 .*\nsite +categorical", printed)
    assert pd.read_csv("out.csv").grade.equals(grade.map(labels))
    stored, meta = pyreadstat.read_sav("out.sav", user_missing=True)
    assert (stored.grade.tolist(), stored.spare.tolist()) == (grade.tolist(), frame.spare.tolist())
    assert meta.missing_ranges["spare"] == [{"lo": 9, "hi": 9}]


def test_statas_lettered_gaps_are_filled_or_kept(run):
    lettered = GAPPY.astype(object).mask(GAPPY.isna() & (GAPPY.index < 40)[:, None], "a")
    pyreadstat.write_dta(lettered, "in.dta", missing_user_values={"a": ["a"], "b": ["a"]})
    assert run("impute", "in.dta", "-o", "out.dta", "--ignore", "b")[0] == 0
    stored, _ = pyreadstat.read_dta("out.dta", user_missing=True)
    assert abs(stored.a - WHOLE.a).max() < 1
    assert list(map(str, stored.b)) == list(map(str, lettered.b))


@pytest.mark.parametrize(
    "name", ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "dta", "xpt", "por", "mat"]
)
def test_every_format_gives_the_same_numbers(tmp_path, name):
    path = tmp_path / f"table.{name}"
    writers = {
        "dta": lambda: GAPPY.to_stata(path, write_index=False),
        "xpt": lambda: pyreadstat.write_xport(GAPPY, path),
        "por": lambda: pyreadstat.write_por(GAPPY, path),
        "mat": lambda: scipy.io.savemat(path, {"X": GAPPY.to_numpy(), "rate": 360}),
    }
    writers.get(name, lambda: GAPPY.to_csv(path, index=False))()
    np.testing.assert_allclose(read_table(path).frame, GAPPY, rtol=1e-12)


def test_a_matlab_file_with_several_matrices_asks_which(tmp_path):
    scipy.io.savemat(path := tmp_path / "two.mat", {"X": np.eye(3), "Y": np.eye(4)})
    with pytest.raises(ValueError, match="X, Y; choose one with --sheet"):
        read_table(path)
    assert read_table(path, Dialect(sheet="Y")).frame.shape == (4, 4)


@pytest.mark.parametrize("command", ["impute", "factors", "learn", "denoise"])
@pytest.mark.parametrize("name", ["in.json", "in.h5"])
def test_an_unknown_format_is_named(run, command, name):
    GAPPY.to_json(name)
    status, _, errors = run(command, name, "-o", "out.npz")
    assert (status, f"its format, {Path(name).suffix}, is unknown" in errors) == (1, True)


def test_the_air_quality_table_needs_only_the_option_that_is_asked_for(run, shared_data):
    path = shared_data / "tables" / "AirQualityUCI.csv"
    assert re.findall(r"--missing\S*", run("impute", path, "-o", "out.csv")[2]) == [
        "--missing=-200"
    ]
    assert run("impute", path, "-o", "out.csv", "--missing=-200")[0] == 0
    before, after = (pd.read_csv(each, sep=";", decimal=",") for each in (path, "out.csv"))
    gaps = before == -200
    assert after.mask(gaps).astype(str).equals(before.mask(gaps).astype(str))
    numbers = after.iloc[:9357, 2:15]
    assert (numbers.min() >= before.mask(gaps).iloc[:, 2:15].min().clip(upper=0)).all()
    assert numbers.notna().all(axis=None)


def test_ip_addresses_are_no_numbers_and_say_nothing_of_the_decimal_mark(run):
    addresses = [".".join(map(str, each)) for each in RANDOM.integers(60, 256, (80, 4))]
    GAPPY.assign(IPAddress=addresses).to_csv("in.csv", index=False)
    status, printed, _ = run("impute", "in.csv", "-o", "out.csv")
    assert (status, bool(re.search("IPAddress +identifier", printed))) == (0, True)
    assert abs(pd.read_csv("out.csv")[list("abc")] - WHOLE).max(axis=None) < 1


def test_scattered_nominal_codes_are_not_averaged(run):
    codes = np.resize([np.nan, *RANDOM.integers(1000, 9000, 14)], 80)
    pyreadstat.write_sav(GAPPY.assign(job=codes), "in.sav", variable_measure={"job": "nominal"})
    assert run("impute", "in.sav", "-o", "out.csv")[0] == 0
    assert set(pd.read_csv("out.csv").job) == set(codes[1:15])
