import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from references import planted
from sklearn.exceptions import NotFittedError

import pauca

X, D = planted(0, n_rows=300, n_features=4, n_atoms=5)


@pytest.fixture
def saved(tmp_path):
    pauca.SparseCoding(5, random_state=0).fit(X).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_a_loaded_model_is_whole_and_learns_on_alike(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "größe", "<b>", "d\0"])
    model = pauca.SparseCoding(np.int64(5), dict_init=D, random_state=np.random.RandomState(1))
    model.set_output(transform="pandas").fit(frame)
    model.save(tmp_path / "any name")
    loaded = pauca.load(tmp_path / "any name")
    assert vars(loaded).keys() == vars(model).keys()
    assert_equal(vars(loaded._learner_state), vars(model._learner_state))
    pd.testing.assert_frame_equal(loaded.transform(frame), model.transform(frame))
    assert_array_equal(loaded.partial_fit(frame).components_, model.partial_fit(frame).components_)


def test_an_unfitted_or_unsavable_model_writes_nothing(tmp_path):
    model = pauca.SparseCoding(2)
    with pytest.raises(NotFittedError):
        model.save(tmp_path / "model.npz")
    model.fit(X).note = print
    with pytest.raises(TypeError, match="cannot hold"):
        model.save(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_what_is_saved_can_be_loaded(saved):
    model = pauca.load(saved)
    model.set_params(alpha=0).save(saved)
    with pytest.raises(TypeError, match="cannot hold"):
        model.set_params(random_state=np.random.RandomState(np.random.PCG64(0))).save(saved)
    assert pauca.load(saved).alpha == 0


def test_any_damage_is_refused_or_harmless(saved):
    whole, atoms = saved.read_bytes(), pauca.load(saved).components_
    for place in range(0, len(whole), 11):
        saved.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="damaged"):
            pauca.load(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x12]) + whole[place + 1 :])
        try:
            loaded = pauca.load(saved)
        except ValueError:
            continue
        assert_array_equal(loaded.components_, atoms)


def edit(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["pauca"].tobytes())
    change(header, arrays)
    np.savez(path, **arrays | {"pauca": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def atoms_become(value):
    def change(header, arrays):
        arrays[header["model"]["state"]["components_"]["array"]] = value

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format=99, release="9.0"), "pauca 9.0; upgrade"),
        (lambda header, _: header["model"].update({"class": "os:system"}), "unknown entry"),
        (lambda header, _: header["model"]["state"].pop("alpha_"), "alpha_"),
        (lambda header, _: header["model"]["state"].pop("positive"), "positive"),
        (atoms_become(np.ones((5, 3))), "wrong shape"),
        (atoms_become(np.full((5, 4), np.nan)), "NaN"),
        (atoms_become(np.array([print], object)), "Object arrays cannot be loaded"),
    ],
)
def test_an_altered_file_is_refused(saved, change, message):
    edit(saved, change)
    with pytest.raises(ValueError, match=message):
        pauca.load(saved)


def test_another_npz_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", D=D)
    with pytest.raises(ValueError, match="not a pauca model"):
        pauca.load(tmp_path / "other.npz")


DAYS = pd.date_range("2024-03-30", periods=3)


@pytest.mark.parametrize(
    "names",
    [
        DAYS,
        DAYS.tz_localize("Europe/Berlin"),
        DAYS.to_period("D"),
        DAYS.date,
        DAYS - DAYS[0],
        pd.interval_range(0, 3),
        pd.MultiIndex.from_product([["x"], DAYS]),
    ],
)
@pytest.mark.parametrize("model", [pauca.Imputer(), pauca.FactorAnalysis(1)])
def test_columns_may_be_named_by_dates(tmp_path, names, model):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=names)
    frame.iloc[0, 0] = np.nan
    model.fit(frame).save(tmp_path / "model.npz")
    loaded = pauca.load(tmp_path / "model.npz")
    assert list(map(str, loaded.column_types_)) == list(map(str, model.column_types_))
    assert list(loaded.column_types_) == list(names)
    np.testing.assert_array_equal(loaded.transform(frame), model.transform(frame))
