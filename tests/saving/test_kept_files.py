"""Files that earlier versions saved, with what they gave then. Never make these anew."""

import json

import pandas as pd
import pytest
import varied_models
from estimators import CASES, SAVED

import pauca
from pauca.saving.model import FORMAT_VERSION


def test_the_present_format_has_a_file_of_every_estimator():
    assert {path.stem for path in SAVED.glob(f"format-{FORMAT_VERSION}/*.npz")} == set(CASES)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.npz")), ids=lambda path: path.stem)
def test_a_kept_file_opens_and_gives_what_it_gave(path):
    model, table = pauca.load(path), pd.read_csv(path.with_suffix(".csv"))
    results = pd.DataFrame(model.transform(table[model.feature_names_in_])).add_prefix("result ")
    pd.testing.assert_frame_equal(
        results, table.filter(like="result "), check_dtype=False, atol=1e-3
    )


@pytest.mark.parametrize("name", varied_models.CASES)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_method_of_a_kept_model_gives_what_it_gave(version, name, tmp_path):
    """So it does once it has been saved again, in the present format."""
    path = SAVED / f"format-{version}" / "varied" / f"{name.replace(' ', '-')}.npz"
    expected, (unfitted, make_rows) = (
        json.loads(path.with_suffix(".json").read_text()),
        varied_models.CASES[name],
    )
    pauca.load(path).save(tmp_path / "again.npz")
    for model in pauca.load(path), pauca.load(tmp_path / "again.npz"):
        assert model.get_params() == unfitted.get_params()
        results = varied_models.results(model, make_rows())
        assert results.keys() == expected.keys()
        for method, values in expected.items():
            assert results[method] == list(map(_about, values)), method


def _about(cell):
    return pytest.approx(cell, rel=1e-3, abs=1e-3) if isinstance(cell, float) else cell
