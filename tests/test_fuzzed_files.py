"""Readers given mangled files raise `ValueError` or succeed, within a cap on memory and time."""

import io
import json
import random
import signal
import sys
import warnings
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from estimators import CASES, SAVED

import pauca
from pauca.files.tables import read_table

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")
ROUNDS = 60
PIECES = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff\xfe",
    b"1e999",
    b"-",
    b"9" * 400,
    b"NA",
    b" ",
]
VALUES = [None, -1, 0, 10**12, 1e300, "x", [], {"array": "array0"}, {"tuple": []}, True]


@contextmanager
def capped():
    import resource

    def too_slow(*_):
        pytest.fail("it took over 20 seconds")

    limits, handler = (
        resource.getrlimit(resource.RLIMIT_AS),
        signal.signal(signal.SIGALRM, too_slow),
    )
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**31, limits[1]))
    signal.alarm(20)
    try:
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def mangled(content, luck):
    content = bytearray(content)
    for _ in range(luck.choice([1, 1, 2, 8])):
        start = luck.randrange(len(content) + 1)
        piece = luck.choice([*PIECES, b"", luck.randbytes(1), content[start // 2 : start]])
        content[start : start + luck.choice([0, len(piece), len(piece), 30])] = piece
    return bytes(content)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".npy"])
def test_tables(suffix, tmp_path):
    frame = pd.DataFrame({"a": [1.5, 2, None, 4], "b c": list("xyxz"), "d": [3, 1, 2, 5]})
    path, luck = tmp_path / f"table{suffix}", random.Random(0)
    if suffix == ".npy":
        np.save(path, np.eye(4))
    else:
        getattr(frame, {".xlsx": "to_excel"}.get(suffix, f"to_{suffix[1:]}"))(path, index=False)
    whole = path.read_bytes()
    for _ in range(5 * ROUNDS):
        path.write_bytes(_in_archive(whole, luck) if suffix == ".xlsx" else mangled(whole, luck))
        if suffix != ".npy":
            with capped():
                assert len(read_table(path).frame.columns)
        if suffix in (".npy", ".parquet"):
            with capped():
                assert len(pauca.stream(lambda rows: rows, path))


def _in_archive(whole, luck):
    """Past the archive's checksums, where the damage reaches the parser."""
    with (
        zipfile.ZipFile(io.BytesIO(whole)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, mangled(old.read(name), luck) if "sheet1" in name else old.read(name)
            )
    return out.getvalue()


@pytest.mark.parametrize("name", CASES)
def test_models(name, tmp_path):
    """One that loads is then used, as kernels check no bounds."""
    original, path, luck = (
        max(SAVED.glob(f"*/{name}.npz")),
        tmp_path / "model.npz",
        random.Random(0),
    )
    rows = pd.read_csv(original.with_suffix(".csv"))[pauca.load(original).feature_names_in_]
    whole = dict(np.load(original))
    for _ in range(ROUNDS):
        arrays, key = dict(whole), luck.choice([*whole, *["pauca"] * len(whole)])
        if key == "pauca":
            header = json.loads(whole[key].tobytes())
            holder, place = luck.choice(list(_places(header)))
            holder[place] = luck.choice(VALUES)
            arrays[key] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        else:
            array = np.atleast_1d(whole[key])
            arrays[key] = luck.choice([array[1:], array[..., 1:], array.T, array[None], array[:0]])
        np.savez(path, **arrays)
        model = None
        with capped():
            model = pauca.load(path)
        with capped(), suppress(TypeError):  # as for any estimator with a bad parameter
            assert model is None or len(model.transform(rows)) == len(rows)


def _places(value):
    for place in value if isinstance(value, dict) else range(len(value)):
        yield value, place
        if isinstance(value[place], dict | list):
            yield from _places(value[place])
