"""Random tables of every dtype, in every format: filling them changes nothing but their gaps."""

import csv
import datetime
import gzip
import io
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import scipy.io

N_ROWS = 90
START = datetime.datetime(2021, 3, 4, 5, 6, 7)
WORDS = ["NA", "", "null", 'a "b", c;', "Größe\n2"]


def moments(x):
    return [START + datetime.timedelta(hours=round(900 * each)) for each in x]


def grades(x, n_levels):
    return np.argsort(np.argsort(x)) * n_levels // len(x)


def decimals(x, digits):
    return [Decimal(f"{each:.{digits}f}") for each in x]


def words(x):
    return [WORDS[at] for at in grades(x, len(WORDS))]


def categories(x, ordered):
    return pa.array(pd.Categorical.from_codes(grades(x, 3), ["lo", "mid", "hi", "unused"], ordered))


# Each makes a column from a standard normal one.
MODELLED = {
    "float64": lambda x: pa.array(x),
    "float32": lambda x: pa.array(np.float32(x)),
    "float16": lambda x: pa.array(np.float16(x)),
    "int8": lambda x: pa.array(np.int8(np.clip(60 * x, -128, 127))),
    "uint8": lambda x: pa.array(np.uint8(1 + grades(x, 5))),
    "int32": lambda x: pa.array(np.int32(1e5 * x)),
    "int64": lambda x: pa.array(np.int64(1e12 * x)),
    "bool": lambda x: pa.array(x > 0),
    "decimal": lambda x: pa.array(decimals(9.99 * np.tanh(2 * x), 2), pa.decimal128(3, 2)),
    "wide decimal": lambda x: pa.array(decimals(x, 25), pa.decimal256(45, 25)),
    "string": lambda x: pa.array(words(x)),
    "large string": lambda x: pa.array(words(x), pa.large_string()),
    "category": lambda x: categories(x, False),
    "ordered": lambda x: categories(x, True),
}
CARRIED = {
    "long": lambda x: pa.array(2**62 + np.argsort(x)),
    "long negative": lambda x: pa.array(-(2**62) - np.argsort(x)),
    "uint64": lambda x: pa.array(np.uint64(2**63) + np.argsort(x).astype("u8")),
    "long decimal": lambda x: pa.array([Decimal(10**30 + int(n)) for n in np.argsort(x)]),
    "date": lambda x: pa.array([each.date() for each in moments(x)]),
    "time": lambda x: pa.array([each.time() for each in moments(x)]),
    "zoned": lambda x: pa.array(np.int64(1e17 * abs(x)), pa.timestamp("ns", "Asia/Kolkata")),
    "duration": lambda x: pa.array(np.int64(1e6 * x), pa.duration("ms")),
    "binary": lambda x: pa.array([each.tobytes() for each in x]),
    "list": lambda x: pa.array([[each] * (at % 3) for at, each in enumerate(x)]),
    "struct": lambda x: pa.array([{"n": 2**60 + at, "x": each} for at, each in enumerate(x)]),
    "map": lambda x: pa.array([[("k", each)] for each in x], pa.map_(pa.string(), pa.float64())),
    "null": lambda x: pa.nulls(len(x)),
    "ignored": lambda x: pa.array(np.where(x > 1, np.nan, x)),
}


def random_table(seed, kinds=(*MODELLED, *CARRIED)):
    random = np.random.default_rng(seed)
    cause, columns = random.standard_normal(N_ROWS), {}
    for name in random.permutation(list(kinds)).tolist():
        whole = (MODELLED | CARRIED)[name](0.8 * cause + 0.6 * random.standard_normal(N_ROWS))
        columns[name] = whole.take(pa.array(range(N_ROWS), mask=random.random(N_ROWS) < 0.1))
    return pa.table(columns)


def assert_only_gaps_changed(before, after, filled):
    """Both have a list of cells for each name, with None for a gap."""
    assert list(after) == list(before)
    for name, cells in before.items():
        pairs = list(zip(cells, after[name], strict=True))
        kept = [(old, new) for old, new in pairs if old is not None or name not in filled]
        assert [repr(new) for _, new in kept] == [repr(old) for old, _ in kept], name
        assert name not in filled or None not in after[name], name


def impute(run, *arguments):
    status, _, errors = run("impute", *arguments)
    assert status == 0, errors


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("source", "target"), [("in.parquet", "out.parquet"), ("in", "out.parquet"), ("in", "out")]
)
def test_parquet(run, seed, source, target):
    table = random_table(seed).replace_schema_metadata({"made by": "a test"})
    Path("in").mkdir()
    pq.write_table(table, "in.parquet")
    pq.write_table(table[:40], "in/0.parquet")
    pq.write_table(table[40:], "in/1.parquet")
    impute(run, source, "-o", target, "--ignore", "ignored")
    before, after = pq.read_table(source), pq.read_table(target)
    assert after.schema.equals(before.schema, check_metadata=True)
    assert_only_gaps_changed(before.to_pydict(), after.to_pydict(), MODELLED)


def as_cells(table):
    """With labels that a file without nulls can tell from its gaps."""
    columns = table.to_pydict()
    return {name: ["none" if cell == "" else cell for cell in columns[name]] for name in columns}


@pytest.mark.parametrize("seed", range(8))
def test_text(run, seed):
    random = np.random.default_rng(seed)
    carried = "long", "uint64", "long decimal", "date", "zoned", "null"
    columns = as_cells(random_table(seed, (*MODELLED, *carried)))
    style = {
        "delimiter": random.choice(list(",;\t|")).item(),
        "quoting": random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]).item(),
        "lineterminator": random.choice(["\n", "\r\n"]).item(),
    }
    encoding = random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]).item()
    text, opener, suffix = io.StringIO(), *[(open, ".txt"), (gzip.open, ".txt.gz")][seed % 2]
    csv.writer(text, **style).writerows([columns, *zip(*columns.values(), strict=True)])
    with opener(f"in{suffix}", "wb") as file:
        file.write(text.getvalue().encode(encoding))

    def cells(name):
        with opener(name, "rt", encoding=encoding, newline="") as file:
            rows = csv.reader(file, **style)
            return {top: [cell or None for cell in rest] for top, *rest in zip(*rows, strict=True)}

    impute(run, f"in{suffix}", "-o", f"out{suffix}", "--decimal", "point")
    assert_only_gaps_changed(cells(f"in{suffix}"), cells(f"out{suffix}"), MODELLED)


@pytest.mark.parametrize("seed", range(3))
def test_workbooks(run, seed):
    columns = as_cells(random_table(seed, (*MODELLED, "date", "time", "duration", "null")))
    book = openpyxl.Workbook()
    for row in list(columns), *zip(*columns.values(), strict=True):
        book.active.append(row)
    for cell in book.active.iter_cols(*[1 + list(columns).index("float64")] * 2, 2):
        for each in cell:
            each.number_format = "0.0%"
    book.save("in.xlsx")

    def cells(name):
        return {
            top.value: [
                None if cell.value is None else (cell.value, cell.data_type, cell.number_format)
                for cell in rest
            ]
            for top, *rest in openpyxl.load_workbook(name).active.columns
        }

    impute(run, "in.xlsx", "-o", "out.xlsx")
    before, after = cells("in.xlsx"), cells("out.xlsx")
    assert_only_gaps_changed(before, after, MODELLED)
    assert all(len({cell[1:] for cell in after[name]}) == 1 for name in MODELLED)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("suffix", ["sav", "zsav", "dta"])
def test_statistics_packages(run, seed, suffix):
    kinds = "float64", "float32", "int8", "uint8", "int32", "string", "date"
    frame = pd.DataFrame(as_cells(random_table(seed, kinds))).add_prefix("v_")
    frame = frame.astype({"v_int8": "Int32", "v_uint8": "Int32", "v_int32": "Int32"})
    write, read = (getattr(pyreadstat, f"{verb}_{suffix[-3:]}") for verb in ("write", "read"))
    labels = {"v_uint8": dict(enumerate("abcde", 1)), "v_int8": {-128: "least"}}
    write(frame, f"in.{suffix}", "Title", {"v_date": "When?"}, variable_value_labels=labels)

    def cells(name):
        columns, meta = read(name, output_format="dict")
        kept = "file_label", "column_labels", "variable_value_labels", "readstat_variable_types"
        values = {
            name: [None if pd.isna(x) or x == "" else x for x in columns[name]] for name in columns
        }
        return values, [getattr(meta, each) for each in kept]

    impute(run, f"in.{suffix}", "-o", f"out.{suffix}")
    (before, notes), (after, new_notes) = cells(f"in.{suffix}"), cells(f"out.{suffix}")
    assert new_notes == notes
    assert_only_gaps_changed(before, after, set(before) - {"v_date"})


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("suffix", ["npy", "mat"])
def test_arrays(run, suffix, dtype):
    X = random_table(0, ("float64", "int8", "uint8")).to_pandas().to_numpy(dtype)
    np.save("in.npy", X)
    scipy.io.savemat("in.mat", {"X": X, "rate": np.uint16(360), "who": "me"})
    impute(run, f"in.{suffix}", "-o", f"out.{suffix}")
    saved = {"X": np.load("out.npy")} if suffix == "npy" else scipy.io.loadmat("out.mat")
    assert not np.isnan(saved["X"]).any()
    np.testing.assert_array_equal(np.where(np.isnan(X), X, saved["X"]), X, strict=True)
    assert suffix == "npy" or (saved["rate"].dtype, saved["who"][0]) == (np.uint16, "me")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_another_format_keeps_every_digit(run, suffix):
    kinds = "float64", "int64", "decimal", "wide decimal", "long", "uint64", "long decimal"
    table = random_table(0, kinds)
    pq.write_table(table, "in.parquet")
    impute(run, "in.parquet", "-o", f"out.{suffix}")
    read = pd.read_csv if suffix == "csv" else partial(pd.read_excel, engine="openpyxl")
    written = read(f"out.{suffix}", dtype=str)
    for name, cells in table.to_pydict().items():
        pairs = [
            (old, new) for old, new in zip(cells, written[name], strict=True) if old is not None
        ]
        assert all(type(old)(new) == old for old, new in pairs), name
