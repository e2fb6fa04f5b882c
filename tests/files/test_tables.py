import numpy as np
import pandas as pd
import pytest

from pauca.files.tables import Dialect, read_table
from pauca.files.tables.labels import Spellings

EXPECTED = pd.DataFrame(
    {
        "Größe": [1.5, -2250.25, np.nan, 4.0],
        "count": [3.0, np.nan, 12000.0, 0.0],
        "code": pd.Series(["007", "010", None, "300"], dtype=object),
        "label": pd.Series(["a", None, "b", "a"], dtype=object),
    }
)
CLEAN = "Größe,count,code,label\n1.5,3,007,a\n-2250.25,,010,\n,12000,,b\n4,0,300,a\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = "Größe count code label\n 1.5  3 007 a\n-2250.25 NA 010 ?\n. 12000 n/a b\n4 0 300 a "
WAYS = {
    "clean": CLEAN.encode(),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "german": GERMAN.encode("cp1252"),
    "thousands": GERMAN.replace("2250", "2.250").replace("12000", "12.000").encode(),
    "quoted thousands": CLEAN.replace("12000", '"12,000"').encode(),
    "pipes": CLEAN.replace(",", " | ").encode(),
    "hint": f"sep=;\n{GERMAN}".encode(),
    "title": f"Results, May 2026\n\n{GERMAN}".encode("utf-8-sig"),
    "padded title": f"Results,,,\n,,,\n{CLEAN},,,\n".encode(),
    "margins": "".join(f",{line},\n" for line in CLEAN.split()).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n").encode(),
    "spaced": SPACED.encode(),
}


def read(tmp_path, content, **given):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, Dialect(**given))


@pytest.mark.parametrize("way", WAYS)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, way):
    pd.testing.assert_frame_equal(read(tmp_path, WAYS[way]).frame, EXPECTED)


def test_workbooks_and_parquet(tmp_path):
    EXPECTED.to_parquet(tmp_path / "table.parquet")
    assert read_table(tmp_path / "table.parquet").frame["Größe"].equals(EXPECTED["Größe"])
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        EXPECTED.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        EXPECTED[:1].to_excel(book, sheet_name="notes")
    with pytest.raises(ValueError, match="data, notes; choose one with --sheet"):
        read_table(tmp_path / "book.xlsx")
    pd.testing.assert_frame_equal(
        read_table(tmp_path / "book.xlsx", Dialect(sheet="data")).frame, EXPECTED
    )


def test_what_is_passed_over_or_renamed_is_reported(tmp_path):
    table = read(tmp_path, "My data\na,a,b\n1,2,3\n\n4,5,6\n")
    assert list(table.frame) == ["a", "a (2)", "b"]
    assert table.form == ["separated by commas", "a header"]
    assert table.notes == [
        "Passed over 1 line(s) above the table, from 'My data'",
        "Passed over 1 empty row(s)",
        "Column 2 repeats the name 'a', so it is called 'a (2)'",
    ]


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("1,2\n3,4\n", ["column 1", "column 2"], 2),
        ("y,n\nn,n\ny,y\n", ["column 1", "column 2"], 3),
        ("vote,party\nn,a\ny,b\n", ["vote", "party"], 2),
        ("x\n1\n2\n", ["x"], 2),
        ("a,,\nb,1,2\na,3,4\n", ["column 1", "column 2", "column 3"], 3),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n', ["column 1", "a", "b"], 2),
    ],
)
def test_headers_are_told_from_data(tmp_path, content, names, n_rows):
    frame = read(tmp_path, content).frame
    assert (list(frame), len(frame)) == (names, n_rows)


@pytest.mark.parametrize(
    ("content", "cause", "remedy", "first"),
    [
        ("a;b\n1.234;5\n2.500;6\n", "1.234 could be.*--decimal", {"decimal": ","}, 1234),
        ("a\tb\n1,234\t5\n2,500\t6\n", "1,234 could be.*--decimal", {"decimal": ","}, 1.234),
        ("400,410,420,430\n.5,.1,.7,.2\n.3,.9,.1,.4\n", "--no-header", {"header": True}, 0.5),
        ("2019,2020\n.5,.1\n.3,.9\n", "--no-header", {"header": True}, 0.5),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(tmp_path, content, cause, remedy, first):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content)
    assert read(tmp_path, content, **remedy).frame.iloc[0, 0] == first


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (",,\n,,\n", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2"),
        ("1,2\n3,4,5,6\n7,8,9,0\n", "line 1 has 2"),
        ("y,n\ny,y,n\nn,y,n\n", "line 1 has 2"),
        ('a,b\n1,"2\n3,4\n', "unclosed quote"),
        ("a;b\n1.5;2,5\n", "both 1.5 and 2,5"),
        (b"PK\3\4\0\0\0\1\2", "not text"),
    ],
)
def test_bad_files_are_named(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "shape", "gaps", "text_columns"),
    [
        ("tables/penguins.csv", (344, 8), 19, 3),
        ("tables/bfi.csv", (2800, 29), 731, 0),
        ("tables/HolzingerSwineford1939.csv", (301, 15), 1, 1),
        ("tables/airquality.csv", (153, 7), 44, 0),
        ("tables/lsat6.csv", (1000, 6), 0, 0),
        ("tables/Boston.csv", (506, 15), 0, 0),
        ("tables/concrete.csv", (1030, 9), 0, 0),
        ("tables/winequality-red.csv", (1599, 12), 0, 0),
        ("tables/house-votes-84.data", (435, 17), 392, 17),
        ("tables/horse-colic.data", (300, 28), 1605, 3),
        ("tables/meats.csv", (215, 104), 0, 0),
        ("tables/oilflow_DataTrn.txt", (1000, 12), 0, 0),
        ("tables/oilflow_DataTst.txt", (1000, 12), 0, 0),
        ("tables/oilflow_DataTrnLbls.txt", (1000, 3), 0, 0),
        ("tables/cbpp.csv", (56, 5), 0, 0),
        ("tables/orob2.csv", (21, 5), 0, 2),
        ("signals/foetal_ecg.dat", (2500, 9), 0, 0),
        ("neural/zhang_desimone_it_counts.csv", (55433, 7), 0, 2),
    ],
)
def test_published_tables_read_as_their_sources_describe(
    shared_data, name, shape, gaps, text_columns
):
    frame = read_table(shared_data / name).frame
    assert (frame.shape, frame.isna().sum().sum()) == (shape, gaps)
    assert (frame.dtypes == "object").sum() == text_columns


def test_two_header_lines_give_the_finer_names(shared_data):
    frame = read_table(shared_data / "neural/Hallem_Carlson_2006.csv").frame
    assert frame.shape == (111, 26)
    assert [*frame.columns[:3], frame.columns[-1]] == ["odor", "2a", "7a", "cas_number"]
    assert (frame.select_dtypes("number") < 0).sum().sum() == 813


@pytest.mark.parametrize("second", ["cm,cm,kg", "-,-,-", ",-,-", "---,---,---"])
def test_a_line_of_units_or_dashes_is_no_row(tmp_path, second):
    frame = read(tmp_path, f"a,b,c\n{second}\n1,2,3\n4,5,6\n7,8,9\n").frame
    assert frame.to_dict("list") == {"a": [1, 4, 7], "b": [2, 5, 8], "c": [3, 6, 9]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("EU NA AS ?", ["EU", "NA", "AS", None]),
        ("+ - NA +", ["+", "-", None, "+"]),
        (
            "12345678901234567 12345678901234568 NA 1",
            ["12345678901234567", "12345678901234568", None, "1"],
        ),
        ("5% 12.5% -3% 0%", [5, 12.5, -3, 0]),
        ("5mm 2mm 1.5mm 0mm", [5, 2, 1.5, 0]),
        ("€5 -€2 €1.5 €0", [5, -2, 1.5, 0]),
    ],
)
def test_cells_that_only_look_like_gaps_numbers_or_text(tmp_path, cells, expected):
    content = "x;y\n" + "".join(f"{cell};1\n" for cell in cells.split())
    assert read(tmp_path, content).frame["x"].tolist() == expected


@pytest.mark.parametrize("dtype", [object, "string"])
def test_spellings_of_one_label_are_merged_but_short_codes_are_not(dtype):
    cells = ["café", "café", "CAFÉ", "cafe\u0301", "café.", "y", "y", "Y", "Aa", "AA"]
    frame = pd.DataFrame({"x": pd.Series(cells, dtype=dtype)})
    assert Spellings(frame).unified(frame)["x"].tolist() == ["café"] * 5 + ["y"] * 3 + ["Aa", "AA"]


@pytest.mark.parametrize(
    ("usual", "rare", "expected"),
    [
        ("0.5", "1,234.5", 1234.5),
        ("0,5", "1.234", 1234),
        ("0.5", "\u22122", -2),
        ("0.5", "Null", np.nan),
        ("0.5", "oops", "oops"),
        ("12", "007", "007"),
        ("12", "2,5", 2.5),
        ("12", "12345678901234567", "12345678901234567"),
    ],
)
def test_one_odd_cell_deep_in_a_long_table_is_read_as_in_a_short_one(
    tmp_path, usual, rare, expected
):
    cells = [usual] * 1234 + [rare] + [usual] * 900
    table = read(tmp_path, "x;y\n" + "".join(f"{cell};1\n" for cell in cells))
    assert table.frame["x"][1234] == pytest.approx(expected, nan_ok=True)
    assert ("row 1235" in table.doubts.get("x", "")) == (rare == "oops")


def test_a_short_row_deep_in_a_long_table_is_not_padded(tmp_path):
    for label in "a", '"a,\nb"':
        lines = [f"1.5,{label},2"] * 900
        lines[800] = f"1.5,{label}"
        with pytest.raises(ValueError, match=r"line \d+ has 2 cell"):
            read(tmp_path, "\n".join(lines))
