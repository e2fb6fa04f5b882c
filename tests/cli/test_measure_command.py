import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import poisson_neurons

from pauca import measures

TRIALS = poisson_neurons(0, n_units=4, n_stimuli=6)[1]
PLACES = pd.MultiIndex.from_product(
    [range(5), list("abcdef"), range(4)], names=["trial", "stimulus", "unit"]
)
LONG = pd.DataFrame({"response": TRIALS.ravel()}, PLACES).reset_index()
WIDE = LONG.pivot_table("response", ["stimulus", "trial"], "unit").add_prefix("u").reset_index()
MEANS = WIDE.drop(columns="trial").groupby("stimulus").mean()
WAYS = {
    "long": (LONG.sample(frac=1, random_state=0).to_csv(index=False), ""),
    "long, other names": (
        LONG.set_axis(list("tsur"), axis=1).to_csv(sep=";"),
        "--unit u --stimulus s --response r",
    ),
    "wide with trials": (WIDE.to_csv(index=False), ""),
    "wide": (MEANS.to_csv(sep=";", decimal=","), ""),
    "a row for each neuron": (MEANS.T.assign(depth_um=300).rename_axis("neuron").to_csv(), ""),
    "wide, with other numbers": (MEANS.assign(orientation=range(6), odd=7).to_csv(), ""),
    "long, with outcomes": (LONG.assign(outcome=["hit", "miss", "hit"] * 40).to_csv(), ""),
    "transposed": (MEANS.T.to_csv(), "--transpose"),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_shape_of_table_gives_the_same_measures(run, way):
    Path("in.csv").write_text(WAYS[way][0])
    status, printed, errors = run("measure", "in.csv", "-o", "out.csv", *WAYS[way][1].split())
    assert status == 0, errors
    assert "4 units and 6 stimuli" in printed
    found = pd.read_csv("out.csv")
    assert_allclose(found["vinje_gallant"], measures.vinje_gallant(TRIALS.mean(axis=0), 0))
    if "trial noise" in printed:
        assert_allclose(
            found["vinje_gallant_corrected"], measures.across_trials(TRIALS)["corrected"]
        )
    assert ("trial noise" in printed) == way.startswith(("long", "wide with"))


def test_the_report_keeps_text_as_text(run):
    MEANS.assign(**{"<i>note": "x"}).to_csv("in.csv")
    assert run("measure", "in.csv", "--report", "out.html")[0] == 0
    assert "&lt;i&gt;note" in Path("out.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (LONG.assign(count=1), "--response; it could be response or count"),
        (LONG.rename(columns={"stimulus": "x"}).assign(x=np.arange(120) % 7), "--stimulus"),
        (WIDE.rename(columns={"stimulus": "x"}), "say --stimulus x"),
        (pd.concat([LONG.assign(mouse=each) for each in "AB"]), "apart (mouse) to --unit"),
        (LONG[["stimulus"]], "no columns of responses"),
    ],
)
def test_what_is_unclear_names_its_option(run, frame, cause):
    frame.to_csv("in.csv", index=False)
    status, _, errors = run("measure", "in.csv")
    assert (status, cause in errors) == (1, True)


def test_both_recordings_as_they_stand(run, shared_data):
    printed = run("measure", shared_data / "neural/zhang_desimone_it_counts.csv")[1]
    assert "132 units and 21 stimuli" in printed
    assert re.search(r"Vinje-Gallant( +\S+){4} +0\.094 +0\n", printed)
    hallem = "measure", shared_data / "neural/Hallem_Carlson_2006.csv"
    printed = run(*hallem)[1]
    assert "24 units and 110 stimuli" in printed
    assert "Negative responses (813)" in printed
    assert re.search(r"Vinje-Gallant .* undefined +24\n", printed)
    assert "Negative responses (80)" in run(*hallem, "--add-baseline", "--negative", "clip")[1]
