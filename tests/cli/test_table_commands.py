import io
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import pauca
from pauca.files.tables import read_table


def survey(n_rows=80):
    random = np.random.default_rng(0)
    s, noise = random.standard_normal(n_rows), random.standard_normal((4, n_rows))
    frame = pd.DataFrame(
        {
            "id": [f"{n:03}" for n in range(n_rows)],
            "day": pd.date_range("2020-01-01", periods=n_rows).strftime("%Y-%m-%d"),
            "Größe": (1.7 + 0.1 * s + 0.03 * noise[0]).round(2),
            "mass": (70 + 8 * s + 3 * noise[1]).round(1),
            "grade": pd.array(np.round(3 + s + 0.4 * noise[2]).clip(1, 5), "Int64"),
            "team": np.where(s + 0.3 * noise[3] > 0, "big, red", "small"),
        }
    )
    return frame.mask(random.random(frame.shape) < [0, 0, 0.15, 0.15, 0.15, 0.15])


CLEAN = survey().to_csv(index=False)
GERMAN = survey().to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
WAYS = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "german": f"sep=;\r\nMessung\r\n\r\n{GERMAN};;;;;\r\n".encode("cp1252"),
    "unicode": survey().to_csv(index=False, sep="\t", na_rep="NA").encode("utf-16"),
    "quoted": survey().to_csv(index=False, quoting=1).encode(),
    "spaced": survey().to_csv(index=False, sep=" ", na_rep="?").replace("\n", "  \n ").encode(),
    "pipes": survey().to_csv(index=False, sep="|").replace("|", " | ").encode(),
    "margins": "".join(f",{line},\n" for line in CLEAN.splitlines()).encode(),
    "units": CLEAN.replace("\n", "\n,,m,kg,points,\n", 1).encode(),
    "no last newline": CLEAN.rstrip("\n").encode(),
}


def impute(run, content, *options, name="in.csv", out="out.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    status, printed, errors = run("impute", name, "-o", out, *options)
    assert status == 0, errors
    return read_table(Path(out)).frame, printed + errors


@pytest.mark.parametrize("way", WAYS)
def test_any_way_of_saving_gives_the_same_values_and_is_kept(run, way):
    expected, _ = impute(run, CLEAN)
    assert not expected.isna().any(axis=None)
    pd.testing.assert_frame_equal(impute(run, WAYS[way])[0], expected)
    encoding = {"unicode": "utf-16"}.get(way, "latin-1")
    before, after = (each.decode(encoding) for each in (WAYS[way], Path("out.csv").read_bytes()))
    letters = iter(after)  # all but the marks for gaps is still there, in order
    assert all(letter in letters for letter in re.sub(r'NA|\?|""', "", before))


def test_the_summary_and_the_further_files(run):
    filled, printed = impute(run, CLEAN, "--interval", 0.9, "--draws", 2)
    assert re.search(r"id +identifier +0 +left as it is", printed)
    assert re.search(r"mass +continuous +\d+ +[6-9]\d% of the variance", printed)
    assert f"Filled {survey().isna().sum().sum()} gaps" in printed
    assert not (filled["grade"] % 1).any()
    low, high, first, second = (
        pd.read_csv(f"out-{end}.csv")["mass"] for end in ("low", "high", 1, 2)
    )
    gaps = survey()["mass"].isna()
    assert ((low < filled["mass"]) & (filled["mass"] < high)).equals(gaps)
    assert (first != second)[gaps].mean() > 0.8


def test_letter_case_dates_and_symbols_change_no_result(run):
    expected, _ = impute(run, CLEAN)
    frame = survey()
    frame.loc[:20, "team"] = frame["team"].str.upper()
    frame["day"] = pd.to_datetime(frame["day"]).dt.strftime("%-d %b %Y")
    frame["mass"] = frame["mass"].map("${}".format, na_action="ignore")
    filled, printed = impute(run, frame.to_csv(index=False, na_rep="-999"), "--missing", "-999")
    assert "such spellings as" in printed
    assert filled["team"].str.lower().tolist() == expected["team"].tolist()
    assert filled["team"][frame["team"].notna()].tolist() == frame["team"].dropna().tolist()
    assert filled["mass"].equals(expected["mass"])
    assert pd.read_csv("out.csv")["mass"].str.startswith("$").all()


def test_types_can_be_declared(run):
    options = "--type", "grade=continuous", "--type", "team=small<BIG, red", "--ignore", "Größe"
    filled, printed = impute(run, CLEAN, *options)
    assert (filled["grade"] % 1).any()
    assert filled["Größe"].isna().any()
    assert "in columns that are not modelled stay" in printed


def test_a_workbook_keeps_its_sheets_types_and_text(run):
    frame = survey().assign(day=lambda f: pd.to_datetime(f["day"]), ok=lambda f: f["grade"] > 2)
    frame["team"] = frame["team"].replace("small", "=1+1")
    book = io.BytesIO()
    with pd.ExcelWriter(book, engine="openpyxl") as writer:
        frame.to_excel(writer, sheet_name="data", index=False, startrow=2, startcol=1)
        frame[:1].to_excel(writer, sheet_name="notes")
        for cell in writer.book["data"]["G"]:
            cell.data_type = "s"
    for out in "out.xlsx", "out.csv", "out.parquet":
        Path("in.xlsx").write_bytes(book.getvalue())
        assert run("impute", "in.xlsx", "-o", out, "--sheet", "data")[0] == 0
    written = openpyxl.load_workbook("out.xlsx")
    assert written.sheetnames == ["data", "notes"]
    types = [
        {cell.data_type for cell in cells} for cells in written["data"].iter_cols(2, min_row=4)
    ]
    assert types == [{each} for each in "sdnnnsb"]
    assert set(pd.read_csv("out.csv")["team"]) == {"big, red", "'=1+1"}
    assert set(pd.read_parquet("out.parquet")["team"]) == {"big, red", "=1+1"}


def test_parquet_keeps_its_types(run):
    survey().to_parquet("in.parquet")
    assert run("impute", "in.parquet", "-o", "out.parquet")[0] == 0
    filled = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(filled.mask(survey().isna()), survey())
    assert not filled.isna().any(axis=None)


def test_a_single_column_and_repeated_names(run):
    assert impute(run, "x\n1.5\nNA\n2.5\n2\n")[0]["x"][1] == pytest.approx(2, abs=0.2)
    impute(run, "a,a\n1.5,2.5\n2.5,\n3.5,4.5\n")
    assert Path("out.csv").read_text().startswith("a,a\n1.5,2.5\n2.5,3.")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("impute in.csv -o in.csv", "named twice"),
        ("impute in.csv -o out.doc", "must end in .csv"),
        ("impute in.csv -o out.csv --interval 90", "between 0 and 1"),
        ("impute in.csv -o out.csv --type mass", "a name and a type"),
        ("impute in.csv -o out.csv --type weight=count", "no column 'weight'"),
        ("impute in.csv -o out.csv --type team=count", "holds labels"),
        ("impute empty.csv -o out.csv", "empty"),
        ("factors in.csv -o in.csv", "needs a folder"),
        ("factors in.csv -o out --columns mass", "only one of its columns"),
        ("factors in.csv -o out --factors 5", "only 4 columns"),
    ],
)
def test_mistakes_are_named_and_write_nothing(run, arguments, cause):
    Path("in.csv").write_text(CLEAN, "utf-8")
    Path("empty.csv").touch()
    status, _, errors = run(*arguments.split())
    assert status == 1
    assert cause in errors.splitlines()[-1]
    assert {path.name for path in Path().rglob("*.*")} == {"in.csv", "empty.csv"}


def test_factors_finds_a_typing_error_and_keeps_text_as_text(run):
    frame = survey().rename(columns={"mass": "=<b>mass</b>\x1b[31m"})
    frame["team"] = frame["team"].replace("small", r"$\frac{ 日本$")
    frame.loc[7, "Größe"] = 2.7
    frame.to_csv("in.csv", index=False)
    status, printed, _ = run("factors", "in.csv", "-o", "out", "--linear")
    assert status == 0
    assert "Found 1 factor" in printed
    assert "\x1b" not in printed
    page = Path("out/report.html").read_text("utf-8")
    assert "<b>mass" not in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    first = re.findall(r"<td[^>]*>([^<]*)", page[page.index("oddest cell") :])
    assert (first[:2], first[3:5]) == (["8", "007"], ["Größe", "2.7"])
    assert pd.read_csv("out/loadings.csv")["column"][1].startswith("'=")
    scores, model = pd.read_csv("out/scores.csv"), pauca.load("out/model.npz")
    expected = model.transform(read_table(Path("in.csv")).frame)[:, 0]
    np.testing.assert_allclose(scores["F1"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "traits"),
    [
        ("HolzingerSwineford1939", "--columns x1:x9", [0, 0, 0, 1, 1, 1, 2, 2, 2]),
        ("bfi", "--columns A1:O5 --factors 5", np.repeat(range(5), 5)),
    ],
)
def test_published_tables_give_their_known_traits(run, shared_data, name, options, traits):
    table = shared_data / "tables" / f"{name}.csv"
    assert run("factors", table, "-o", "out", "--linear", *options.split())[0] == 0
    loadings = pd.read_csv("out/loadings.csv").filter(regex=r"^F\d+$")
    assert loadings.shape[1] == max(traits) + 1
    assert pd.factorize(loadings.abs().idxmax(axis=1))[0].tolist() == list(traits)


@pytest.mark.parametrize(
    ("cell", "cause", "remedy"),
    [("<50", "also '<50' in row 4", "--ignore=mass"), ("-999", "--missing=-999", "--missing=-999")],
)
def test_a_doubtful_cell_is_refused_until_it_is_settled(run, cell, cause, remedy):
    frame = survey().astype({"mass": object})
    frame.loc[3, "mass"] = cell
    frame.to_csv("in.csv", index=False)
    for command in "impute", "learn":
        status, _, errors = run(
            command, "in.csv", "-o", "out.npz" if command == "learn" else "out.csv"
        )
        assert (status, cause in errors) == (1, True)
    assert run("impute", "in.csv", "-o", "out.csv", remedy)[0] == 0


def test_a_row_of_totals_is_kept_but_not_modelled(run):
    expected, _ = impute(run, CLEAN)
    filled, printed = impute(run, CLEAN + "Total,,120.5,5000.1,,\n")
    assert "sums the table up" in printed
    pd.testing.assert_frame_equal(filled, expected)
    assert Path("out.csv").read_text("utf-8").endswith("Total,,120.5,5000.1,,\n")


def test_formulas_beside_a_table_stay_and_long_numbers_keep_their_digits(run):
    with pd.ExcelWriter("in.xlsx", engine="openpyxl") as writer:
        survey().to_excel(writer, sheet_name="data", index=False)
        writer.book.create_sheet("sums")["A1"] = "=SUM(data!D:D)"
    assert run("impute", "in.xlsx", "-o", "out.xlsx")[0] == 0
    assert openpyxl.load_workbook("out.xlsx")["sums"]["A1"].value == "=SUM(data!D:D)"
    survey().assign(id=2**60 + np.arange(80)).set_index("day").to_parquet("in.parquet")
    assert run("impute", "in.parquet", "-o", "out.xlsx")[0] == 0
    row = [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[3]]
    assert row[:2] == ["2020-01-02", str(2**60 + 1)]
