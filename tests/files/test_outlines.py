"""Tables between notes, and under headers of several lines."""

import csv

import numpy as np
import openpyxl
import pytest

from pauca.files.tables import read_table

NAMES = ["land", "a", "b", "c", "d", "e", "kind"]
RANDOM = np.random.default_rng(0)
BODY = [
    [f"Land {n}", *RANDOM.normal(size=5).round(2).tolist(), ["left", "right"][n % 2]]
    for n in range(40)
]
ABOVE = {
    "nothing": [],
    "scattered": [
        ["Bench run"],
        ["kept", "", "by the", "", "", "night"],
        ["", "see", "", "", "also", "", "p. 2"],
    ],
    "keys and values": [["Date:", "2024-01-05"], ["n", 40], ["Gain", 2.5, "dB"], []],
    "a full line": [["a", "long", "note", "in", "every", "last", "cell"], []],
}
BELOW = {
    "nothing": [],
    "scattered": [["Checked"], ["", "", "twice", "", "", "in May"]],
    "a source": [["Source: our own"]],
    "set apart": [[], ["Printed", "2024-01-05"], ["n", 40]],
    "summaries": [["Mean", 1, 2, 3, 4, 5], ["SD", 1, 1, 1, 1, 1], ["* rounded"]],
}


def read(tmp_path, rows, suffix="csv"):
    path = tmp_path / f"table.{suffix}"
    if suffix == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([None if cell == "" else cell for cell in row])
        book.save(path)
    else:
        width = max(map(len, rows)) * (suffix == "csv")  # as a spreadsheet pads them
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(row + [""] * (width - len(row)) for row in rows)
    return read_table(path)


@pytest.mark.parametrize("suffix", ["csv", "txt", "xlsx"])
@pytest.mark.parametrize("below", BELOW)
@pytest.mark.parametrize("above", ABOVE)
def test_notes_around_a_table_are_no_part_of_it(tmp_path, above, below, suffix):
    below = [row + [""] * (len(row) == 6) for row in BELOW[below]]
    frame = read(tmp_path, [*ABOVE[above], NAMES, *BODY, *below], suffix).frame
    assert (list(frame), frame.to_numpy().tolist()) == (NAMES, BODY)


@pytest.mark.parametrize(
    "row", [["Land 99", *[""] * 6], ["", "", 1.5, *[""] * 4], [*[""] * 6, "left"]]
)
def test_sparse_rows_at_either_end_are_data(tmp_path, row):
    assert len(read(tmp_path, [NAMES, row, *BODY, row]).frame) == len(BODY) + 2


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("answers", [[1, 2, 3], ["Never", "Sometimes", "Often"]])
def test_qualtrics(tmp_path, suffix, answers):
    names = ["StartDate", "ResponseId", "Q1", "Q2", "Q3"]
    texts = ["Start Date", "Response ID", "How often,\nif ever?", "Why?", "Why?"]
    imports = [f'{{"ImportId":"{name}"}}' for name in names]
    rows = [
        [f"2020-12-11 12:{n:02}:00", f"R_{n}x", *RANDOM.choice(answers, 3).tolist()]
        for n in range(40)
    ]
    frame = read(tmp_path, [names, texts, imports, *rows], suffix).frame
    assert (list(frame), frame.to_numpy().tolist()) == (names, rows)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["Bus", "Bike"], ["Travel? - Bus", "Travel? - Bike"]),
        (list("ABCDEFGH"), list("ABCDEFGH")),
    ],
)
def test_surveymonkey(tmp_path, options, names):
    questions = ["Respondent ID", "Fan?", "Travel?", *[""] * (len(options) - 1), "Gender", "Age"]
    second = ["", "Response", *options, "Response", "Response"]
    rows = [
        [
            3292879998 + n,
            "YN"[n % 2],
            *(each * (RANDOM.random() < 0.6) for each in options),
            "FM"[n % 3 > 0],
            "18-29",
        ]
        for n in range(40)
    ]
    table = read(tmp_path, [questions, second, *rows])
    assert list(table.frame) == ["Respondent ID", "Fan?", *names, "Gender", "Age"]
    assert (len(table.frame), list(table.column_types)) == (40, names)


def test_rows_and_columns_of_bare_separators_are_passed_over(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("a;b;;,,\n1,5;2;;\n2;3;;,\n;;;,,\n3;4,5;;,\n;;;,,\n")
    assert read_table(path).frame.to_dict("list") == {"a": [1.5, 2, 3], "b": [2, 3, 4.5]}


@pytest.mark.parametrize("labels", [["Mean", "SD", "n"], ["n", "Average", "%RSD", "Std. dev."]])
def test_statistics_next_to_a_summary_are_no_data(tmp_path, labels):
    below = [[label, 1, 2, 3, 4, 5, ""] for label in labels]
    assert read(tmp_path, [NAMES, *BODY, *below]).frame.to_numpy().tolist() == BODY


@pytest.mark.parametrize("label", ["Max", "SD", "N"])
def test_a_last_row_may_be_a_person_or_a_state(tmp_path, label):
    assert len(read(tmp_path, [NAMES, *BODY, [label, *BODY[0][1:]]]).frame) == len(BODY) + 1


def test_the_subtotals_of_a_pivot_table_are_no_data(tmp_path):
    north, south, grand = ([f"{name} Total", 9, 9, 9, 9, 9, ""] for name in ("N", "S", "Grand"))
    rows = [NAMES, *BODY[:20], north, *BODY[20:], south, grand]
    assert read(tmp_path, rows).frame.to_numpy().tolist() == BODY


def test_a_loggers_own_line_and_a_short_line_of_units_give_no_names(tmp_path):
    logger, units = ["TOA5", "site", "CR3000", "12216", "v31", "prog", "3076"], ["", "m", "m", "kg"]
    for above in [logger, NAMES], [NAMES, units]:
        frame = read(tmp_path, [*above, *BODY], "txt").frame
        assert (list(frame), len(frame)) == (NAMES, len(BODY))
