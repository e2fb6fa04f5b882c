"""Files that earlier versions saved, with what they gave then. Never make these anew."""

import pandas as pd
import pytest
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
