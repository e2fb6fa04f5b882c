import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from references import planted, recovered
from skimage import data

import pauca

X, D = planted(0)
PHOTO = data.astronaut()[100:190, 150:260]


@pytest.fixture
def files(run):
    Path("photos").mkdir()
    Path("empty").mkdir()
    Image.fromarray(PHOTO).save("photos/one.png")
    Image.fromarray(data.camera()[:80, 180:300]).save("photos/two.jpg")
    Image.fromarray(PHOTO[:3]).save("thin.png")
    Image.new("L", (20, 20), 7).save("flat.png")
    Path("cut.png").write_bytes(Path("photos/one.png").read_bytes()[:9000])
    Path("text.png").write_text("not a picture")
    for name, array in {
        "rows": X,
        "narrow": X[:, :5],
        "cube": np.ones((2, 3, 4)),
        "words": [["a", "b"]],
        "endless": np.where(np.arange(len(X))[:, None] == 1400, np.inf, X),
    }.items():
        np.save(name, array)
    Path("cut.npy").write_bytes(Path("rows.npy").read_bytes()[:9000])
    pauca.SparseCoding(4).partial_fit(X).save("model.npz")
    pauca.FactorAnalysis(1).fit(X).save("factors.npz")
    Path("other.npz").write_bytes(Path("model.npz").read_bytes())
    Path("cut.npz").write_bytes(Path("model.npz").read_bytes()[:900])
    Path("old.npz").write_text("precious")
    Path("old.npy").write_text("precious")


def test_learn_and_encode_an_array(run, files, monkeypatch):
    assert run("learn", "rows.npy", "-o", "m.npz", "--report", "m.html")[0] == 0
    model = pauca.load("m.npz")
    assert recovered(D, model.components_) == 32
    assert "1,500 rows of 16 features" in " ".join(Path("m.html").read_text("utf-8").split())
    monkeypatch.setattr(sys.modules["pauca.cli.encode"], "_BLOCK_CELLS", 32 * 7)
    assert run("encode", "m.npz", "rows.npy", "-o", "codes.npy")[0] == 0
    assert run("encode", "m.npz", "rows.npy", "-o", "codes.npz", "--alpha", "0.5")[0] == 0
    assert_allclose(np.load("codes.npy"), model.transform(X), atol=1e-9)
    expected = pauca.encode(X, model.components_, alpha=0.5)
    assert_allclose(scipy.sparse.load_npz("codes.npz").toarray(), expected, atol=1e-9)


def test_learn_and_encode_a_table(run, files):
    frame = pd.DataFrame(X).add_prefix("x").assign(site="a").rename_axis("id")
    frame.to_csv("rows.csv", sep=";", decimal=",")
    frame.iloc[:, ::-1].to_csv("reordered.tsv", sep="\t", index=False)
    status, _, errors = run("learn", "rows.csv", "-o", "m.npz", "--report", "m.html")
    assert (status, "decimal commas" in errors, "column(s) 'id', 'site'" in errors) == (
        0,
        True,
        True,
    )
    assert run("encode", "m.npz", "reordered.tsv", "-o", "codes.npy")[0] == 0
    assert_allclose(np.load("codes.npy"), pauca.load("m.npz").transform(frame.iloc[:, :-1]))
    frame.assign(x3=np.where(frame.index == 6, np.inf, 1)).to_csv("endless.csv")
    assert "'x3' is infinite in row 7" in run("encode", "m.npz", "endless.csv", "-o", "c.npy")[2]
    frame.drop(columns="x3").to_csv("short.csv")
    assert "named 'x3'" in run("encode", "m.npz", "short.csv", "-o", "c.npy")[2]


@pytest.mark.parametrize("options", [[], ["--colour"], ["--no-whiten", "--positive"]])
def test_learn_and_encode_images(run, files, options):
    learn = ["learn", "photos", "--size", "4", "--patches", "3000", "--atoms", "20", *options]
    status, output, errors = run(*learn, "-o", "m.npz", "--report", "m.html")
    assert (status, "20 atoms from 3,000 patches" in output, "100%" in errors) == (0, True, True)
    assert run(*learn, "-o", "again.npz", "--jobs", "1")[0] == 0
    model = pauca.load("m.npz")
    assert_array_equal(model.components_, pauca.load("again.npz").components_)
    assert run("encode", "m.npz", "photos/one.png", "-o", "codes.npy", "--stride", "3")[0] == 0
    rows = pauca.images.patches(model.recipe_.prepare(PHOTO), 4, stride=3)
    assert_allclose(np.load("codes.npy"), model.transform(rows), atol=1e-6)
    assert not hasattr(model.fit(X), "recipe_")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("learn photos text.png -o old.npz", "text.png: it is not an image"),
        ("learn cut.png -o old.npz", "cut.png: the image cannot be read"),
        ("learn absent.png -o old.npz", "absent.png: No such file"),
        ("learn empty -o old.npz", "empty holds no images"),
        ("learn thin.png -o old.npz", "thin.png: A patch of 12 x 12 does not fit"),
        ("learn flat.png -o old.npz", "nothing to learn from flat.png"),
        ("learn cube.npy -o old.npz", r"cube.npy: .* \(2, 3, 4\)"),
        ("learn words.npy -o old.npz", "words.npy: it must hold real numbers"),
        ("learn cut.npy -o old.npz", "cut.npy: it is cut short"),
        ("learn endless.npy -o old.npz", r"X\[1400, 0\] is infinite"),
        ("learn rows.npy photos -o old.npz", "either images, or one table"),
        ("learn rows.npy --size 4 -o old.npz", "for images only"),
        ("learn rows.npy --alpha -1 -o old.npz", "alpha must be"),
        ("learn rows.npy --alpha 1e6 -o old.npz", "every code is zero"),
        ("learn rows.npy -o absent/m.npz", "absent/m.npz: its folder does not exist"),
        ("learn rows.npy -o old.npz --report absent/m.html", "its folder does not exist"),
        ("learn -o flat.png photos/one.png", "flat.png is a name for data"),
        ("encode cut.npz rows.npy -o old.npz", "cut.npz is damaged"),
        ("encode rows.npy model.npz -o old.npz", "not a pauca model"),
        ("encode model.npz narrow.npy -o old.npy", r"narrow.npy: .*\(1500, 5\).*\(4, 16\)"),
        ("encode model.npz endless.npy -o old.npy", r"endless.npy: X\[1400, 0\] is infinite"),
        ("encode model.npz flat.png -o old.npz", "needs an .npy file"),
        ("encode model.npz rows.npy -o ./model.npz", "named twice"),
        ("encode model.npz rows.npy -o codes.csv", "must end in .npz"),
        ("encode model.npz rows.npy -o other.npz", "other.npz holds a model"),
        ("encode model.npz rows.npy -o old.npz --alpha -1", "--alpha must be"),
        ("encode factors.npz rows.npy -o old.npz", "holds a FactorAnalysis"),
        ("demo -o old.npz", "old.npz: File exists"),
    ],
)
def test_a_failure_is_one_line_and_harms_nothing(run, files, command, cause):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    status, output, errors = run(*command.split())
    (line,) = (line for line in errors.splitlines() if line and not re.search(r"\d+% ", line))
    assert (status, output) == (1, "")
    assert re.search(f"^Error: .*{cause}", line)
    assert contents() == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names")
def test_a_file_name_stays_text(run):
    name = "<script>[red]\x1b[2J\n.npy"
    assert run("learn", name, "-o", "m.npz")[2].startswith(r"Error: <script>[red]\x1b[2J\n.npy")
    np.save(name, X)
    assert run("learn", name, "-o", "m.npz", "--report", "m.html")[0] == 0
    page = Path("m.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


@pytest.mark.parametrize("command", [[], ["demo"], ["learn"], ["encode"]])
def test_help_shows_an_example_and_loads_no_numerical_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "pauca", *command, "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert re.search(r"Example:\s+pauca ", result.stdout)
    assert "numpy" not in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_an_interrupt_stops_quietly_and_harms_nothing(tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).standard_normal((20_000, 200)))
    (tmp_path / "old.npz").write_text("precious")
    command = "-m pauca learn rows.npy --alpha 0.01 -o old.npz"
    with subprocess.Popen(
        [sys.executable, *command.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        env=os.environ | {"FORCE_COLOR": "1", "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        seen = b""
        while b"0:00:01" not in seen and process.poll() is None:
            seen += process.stderr.read1()
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old.npz", "rows.npy"]
    assert (tmp_path / "old.npz").read_text() == "precious"


def assert_like_simple_cells(atoms):
    """Most atoms are localised, oriented and band-pass."""
    tiles = atoms.reshape(-1, 12, 12)
    energy = np.sort(atoms**2, axis=1)
    power = np.abs(np.fft.fft2(tiles, (32, 32))) ** 2
    wave = np.fft.fftfreq(32)[:, None] + 1j * np.fft.fftfreq(32)
    power /= power.sum(axis=(1, 2), keepdims=True)
    busiest_third = energy[:, -48:].sum(axis=1)  # 0.82 for noise
    alignment = np.abs((power * np.exp(2j * np.angle(wave))).sum(axis=(1, 2)))  # 0.1 for noise
    in_band = power[:, (np.abs(wave) > 0.05) & (np.abs(wave) < 0.4)].sum(axis=1)  # 0.5 for noise
    assert np.mean(busiest_third > 0.9) > 0.7
    assert np.mean(alignment > 0.5) > 0.8
    assert np.mean(in_band > 0.8) > 0.8


def test_demo_writes_one_self_contained_page(run):
    status, output, _ = run("demo", "-o", "a/b")
    assert (status, "demo.html" in output) == (0, True)
    page = Path("a/b/demo.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 9
    assert "Unusual rows" in Path("a/b/wine-report.html").read_text("utf-8")
    model = pauca.load("a/b/demo-model.npz")
    assert model.components_.shape == (288, 144)
    assert_like_simple_cells(model.components_)


def test_defaults_learn_simple_cells_from_the_reference_photographs(run, shared_data):
    assert run("learn", *(shared_data / "images").glob("*.png"), "-o", "model.npz")[0] == 0
    assert_like_simple_cells(pauca.load("model.npz").components_)
