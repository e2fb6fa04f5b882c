import errno
import os
import resource
import signal
import threading
import time
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from references import peak_memory, planted

import pauca
from pauca.streams.source import Source, read

pytestmark = pytest.mark.usefixtures("small_limits")
NUMBERED = np.arange(9000.0)[:, None] * [1, 2, 3]


def same(rows):
    return rows


@pytest.fixture(
    params=[
        "npy",
        "fortran",
        "big-endian",
        "folder",
        "list",
        "map",
        "parquet",
        "vectors",
        "dask array",
        "dask frame",
        "array",
    ]
)
def numbered(request, tmp_path, sharded):
    path, frame = tmp_path / "rows.npy", pd.DataFrame(NUMBERED, columns=list("abc"))
    match request.param:
        case "npy" | "fortran" | "big-endian":
            forms = {"fortran": np.asfortranarray(NUMBERED), "big-endian": NUMBERED.astype(">f4")}
            np.save(path, forms.get(request.param, NUMBERED))
            return str(path)
        case "folder":
            return sharded(NUMBERED, 12)
        case "list":
            return sorted(sharded(NUMBERED).iterdir())
        case "map":
            np.save(path, np.vstack([np.ones((7, 3)), NUMBERED]))
            return np.load(path, mmap_mode="r")[7:]
        case "parquet":
            return sharded(frame)
        case "vectors":
            pq.write_table(pa.table({"v": NUMBERED.tolist()}), path := tmp_path / "v.parquet", 200)
            return path
        case "dask array":
            return da.from_array(NUMBERED, (2000, 2))
        case "dask frame":
            return dd.from_pandas(frame, npartitions=4)
    return NUMBERED


def test_every_form_gives_its_rows_in_order(numbered):
    assert_array_equal(pauca.stream(same, numbered), NUMBERED)


def test_a_draw_has_different_whole_rows_from_all_over(numbered):
    rows = np.asarray(read(Source.of(numbered).draw(3000, np.random.RandomState(0)), 500))
    assert_array_equal(rows, NUMBERED[np.unique(rows[:, 0]).astype(int)])
    assert_allclose(np.histogram(rows[:, 0], 4, (0, 9000))[0], 750, rtol=0.05)


def test_a_map_that_differs_from_its_file_is_read_as_it_is(tmp_path):
    np.save(path := tmp_path / "rows.npy", NUMBERED)
    edited, orphan = np.load(path, mmap_mode="c"), np.load(path, mmap_mode="r")
    edited[5] = -1
    assert_array_equal(pauca.stream(same, edited), edited)
    assert_array_equal(pauca.stream(same, orphan[::2]), NUMBERED[::2])
    path.unlink()
    np.save(path, NUMBERED + 1)
    assert_array_equal(pauca.stream(same, orphan), NUMBERED)


@pytest.mark.parametrize("name", ["codes.npz", "codes.npy", "codes.parquet", "codes"])
def test_codes_on_disk_equal_those_in_memory(name, sharded, tmp_path):
    X, D = planted(0, 5000)
    model, path = pauca.SparseCoding(n_nonzero=3, dict_init=D).partial_fit(X[:99]), tmp_path / name
    for _ in range(2):  # the second replaces the first
        assert pauca.stream(model, tmp_path / "shards" if _ else sharded(X), path) == (5000, 15000)
    readers = {
        ".npz": lambda path: scipy.sparse.load_npz(path).toarray(),
        ".npy": np.load,
        ".parquet": pd.read_parquet,
        "": lambda path: np.vstack([readers[".npz"](each) for each in sorted(path.glob("*.npz"))]),
    }
    assert_allclose(readers[path.suffix](path), model.transform(X), atol=1e-9)
    assert {each.name for each in tmp_path.iterdir()} == {"shards", name}


def test_methods_take_files_and_stay_lazy_for_dask(sharded):
    X, D = planted(1, 3000)
    folder, chunks = sharded(X), da.from_array(X, (700, 5))
    encode = partial(pauca.encode, D=D, alpha=0.1)
    sparse, factors = pauca.SparseCoding(8, random_state=0).fit(X), pauca.FactorAnalysis(2).fit(X)
    for call in encode, sparse.transform, factors.transform, factors.score_samples, factors.impute:
        assert_allclose(call(folder), call(X), atol=1e-9)
        assert_allclose(call(chunks).compute(), call(X), atol=1e-9)
    for model in sparse, factors:
        assert model.score(folder) == pytest.approx(model.score(X))
    stds = factors.transform(X, return_std=True)[1]
    assert_allclose(factors.transform(folder, return_std=True)[1], stds)
    assert_allclose(factors.transform(chunks, return_std=True)[1].compute(), stds)


def test_memory_does_not_grow_with_the_rows(tmp_path):
    X, _ = planted(2, 10_000)

    def peak(repeats):
        np.save(path := tmp_path / "rows.npy", np.tile(X, (repeats, 1)))
        model = pauca.SparseCoding(8, random_state=0, n_jobs=1)
        factors = pauca.FactorAnalysis(2, n_jobs=1)
        calls = model.fit, partial(pauca.stream, model, output=tmp_path / "codes.npz"), factors.fit
        return np.array([peak_memory(partial(call, path))[1] for call in calls])

    peak(2)
    assert (peak(30) < 1.3 * peak(5) + 10**6).all()


def _cut(folder):
    os.truncate(folder / "part-2.npy", 300)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "part-2.npy").unlink(), "part-2.npy is missing"),
        (_cut, "part-2.npy: it is cut short"),
        (
            lambda folder: np.save(folder / "part-3.npy", np.ones((4, 9))),
            "part-3.npy has 9 columns",
        ),
        (lambda folder: np.save(folder / "part-3.npy", np.ones(3)), r"part-3.npy: .* \(3,\)"),
        (lambda folder: (folder / "more.parquet").touch(), "not of the same kind"),
        (lambda folder: (folder / "part-5.npy").symlink_to("gone"), "part-5.npy"),
    ],
)
def test_a_bad_shard_is_named_before_any_work(damage, message, sharded):
    damage(folder := sharded(NUMBERED))
    with pytest.raises((ValueError, OSError), match=message):
        pauca.stream(pytest.fail, folder)


def test_bad_parquet_shards_are_named(sharded):
    frame = pd.DataFrame(NUMBERED, columns=list("abc"))
    folder = sharded(frame)
    for odd, message in (frame[["a", "b"]], "in 'c'"), (frame.astype({"b": str}), "types differ"):
        odd.to_parquet(folder / "part-1.parquet")
        with pytest.raises(ValueError, match=f"part-1.parquet: .*{message}"):
            pauca.stream(same, folder)
    os.truncate(folder / "part-1.parquet", 500)
    with pytest.raises(ValueError, match=r"part-1.parquet: it is cut short"):
        pauca.stream(same, folder)


def test_the_last_of_our_own_shards_is_missed(tmp_path):
    pauca.stream(same, NUMBERED, folder := tmp_path / "out")
    max(folder.glob("*.npy")).unlink()
    with pytest.raises(ValueError, match=r"part-00002-of-00002.npy is missing"):
        pauca.stream(same, folder)


@pytest.mark.parametrize("name", ["out", "out.npy", "out.npz"])
def test_failures_on_the_way_leave_earlier_output_whole(name, sharded, tmp_path):
    folder, output = sharded(NUMBERED), tmp_path / name
    pauca.stream(same, NUMBERED[:9], output)

    def contents():
        files = (path for path in tmp_path.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if folder not in path.parents}

    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)

    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # as good as a full disk
    try:
        with pytest.raises(OSError, match=name) as full:
            pauca.stream(same, folder, output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (full.value.errno, full.value.filename) == (errno.EFBIG, str(output))

    source = Source.of(folder)
    _cut(folder)
    with pytest.raises(ValueError, match=r"part-2.npy: it is cut short"):
        pauca.stream(same, source, output)
    assert contents() == before


def test_output_never_replaces_what_is_not_ours(sharded, tmp_path):
    folder, other = sharded(NUMBERED), sharded(NUMBERED, name="other")
    refusals = [
        (folder, "being read"),
        (folder / "part-1.npy", "being read"),
        (tmp_path, "being read"),
        (folder / "new", "among the shards"),
        (other, "did not write"),
        (tmp_path / "out.csv", "must end in"),
    ]
    for output, message in refusals:
        with pytest.raises((ValueError, OSError), match=message):
            pauca.stream(same, folder, output)
    assert_array_equal(pauca.stream(same, other), NUMBERED)


def test_an_infinite_cell_is_traced_to_its_shard(sharded):
    X = planted(3, 4000)[0]
    model = pauca.SparseCoding(4, random_state=0).fit(X)
    X[-1, 2] = np.inf
    row = len(np.load((folder := sharded(X, 2)) / "part-1.npy")) - 1
    with pytest.raises(ValueError, match=rf"part-1.npy: X\[{row}, 2\] is infinite"):
        model.fit(folder)
    with pytest.raises(ValueError, match=rf"part-1.npy, .* row 2,048: X\[{row - 2048}, 2\] is inf"):
        model.transform(folder)


def test_codes_can_be_turned_back_into_rows_from_files_and_from_dask(tmp_path):
    X = np.random.default_rng(0).laplace(size=(300, 4))
    model = pauca.SparseCoding(6, n_nonzero=2, sparse_output=True, random_state=0).fit(X)
    expected, chunked = model.transform(X) @ model.components_, da.from_array(X, (100, 2))
    for name in "codes", "codes.npz":
        pauca.stream(model, chunked, tmp_path / name)
        assert_allclose(model.inverse_transform(tmp_path / name), expected)
    assert_allclose(model.inverse_transform(model.transform(chunked)).compute(), expected)
    model.save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match=r"model\.npz is no sparse matrix"):
        model.inverse_transform(tmp_path / "model.npz")


def test_a_failure_waits_for_the_other_thread_before_it_clears_up(tmp_path):
    started, failed = threading.Event(), threading.Event()

    def first_block_fails(rows):
        if rows[0, 0] == 0:
            started.wait(5)
            failed.set()
            raise ValueError("no good")
        started.set()
        failed.wait(5)
        time.sleep(0.1)
        drafts.extend(tmp_path.iterdir())
        return rows

    drafts, first_block_fails.n_jobs = [], 2
    with pytest.raises(ValueError, match="no good"):
        pauca.stream(first_block_fails, NUMBERED, tmp_path / "out")
    assert drafts
    assert not list(tmp_path.iterdir())
