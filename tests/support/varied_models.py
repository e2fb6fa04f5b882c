"""Models with every kind of column and option that a file can hold, and all that they give.

Run this file to save any that has no kept file in the present format yet.
"""

import json
import warnings

import numpy as np
import pandas as pd
from estimators import SAVED
from references import planted

import pauca
from pauca.saving.model import FORMAT_VERSION

DECLARED = {
    "size": ["S", "M", "L"],
    "dose": "positive",
    "hits": pauca.Binomial("shots"),
    "right": pauca.Binomial(10),
    "share": "binary",
    "spare": "ignored",
}


def mixed_table(n_rows=70):
    random = np.random.default_rng(0)
    cause = random.standard_normal(n_rows)
    shots = random.integers(5, 30, n_rows)

    def near(noise=0.5):
        return cause + noise * random.standard_normal(n_rows)

    frame = pd.DataFrame(
        {
            "id": range(n_rows),
            "day": pd.date_range("2024-01-01", periods=n_rows).strftime("%Y-%m-%d"),
            "height": 170 + 8 * near(),
            "curve": np.sin(2 * near(0.05)),
            "income": np.exp(1.2 * near()),
            "dose": np.exp(0.3 * near()),
            "visits": random.poisson(np.exp(1 + 1.2 * near(0.2))),
            "grade": np.digitize(near(), [-1, 0, 1]),
            "size": np.array(["S", "M", "L"])[np.digitize(near(), [-0.5, 0.5])],
            "smokes": np.where(near() > 0, "yes", "no"),
            "share": 1 / (1 + np.exp(-near())),
            "team": np.array(["a", "b", "c"])[np.digitize(near(), [-0.5, 0.5])],
            "shots": shots,
            "hits": random.binomial(shots, 1 / (1 + np.exp(-near()))),
            "right": random.binomial(10, 1 / (1 + np.exp(-near()))),
            "year": 2020.0,
            "spare": near(),
        }
    )
    return frame.mask((random.random(frame.shape) < 0.12) & (np.arange(frame.shape[1]) > 1))


def signals():
    return planted(0, 150, 16, 6, 2, noise=0.05)[0]


def numbers():
    return mixed_table()[["height", "curve", "spare"]].to_numpy()


_SEEDED = {"random_state": 0}
_MIXED = _SEEDED | {"columns": DECLARED}
CASES = {
    "linear": (pauca.FactorAnalysis(2, rotation="oblimin", **_MIXED), mixed_table),
    "likeliest": (pauca.FactorAnalysis(1, method="ml", **_SEEDED), numbers),
    "nonlinear": (pauca.HNFA(1, n_hidden=3, **_MIXED), mixed_table),
    "diagonal": (pauca.HNFA(1, n_hidden=2, posterior="diagonal", **_SEEDED), numbers),
    "mixture": (pauca.FactorMixture(1, n_clusters=2, **_MIXED), mixed_table),
    "imputer": (
        pauca.Imputer(**_MIXED),
        lambda: mixed_table()[[*DECLARED, "shots", "team", "year"]],
    ),
    "imputer of counts": (
        pauca.Imputer(models=["linear", "hnfa"], **_SEEDED).set_output(transform="pandas"),
        lambda: mixed_table()[["visits", "income", "grade", "smokes", "curve"]],
    ),
    "elastic net": (
        pauca.SparseCoding(6, alpha=0.2, penalty=pauca.penalties.ElasticNet(0.3), **_SEEDED),
        signals,
    ),
    "recipe": (pauca.SparseCoding(6, n_nonzero=2, **_SEEDED), signals),
    "bayesian codes": (pauca.BayesianSparseCoding(6, tol=1e-2, **_SEEDED), signals),
}


def results(model, X):
    """What each method gives for some of the rows, as nested lists."""
    rows = X[:12]
    calls = {
        "transform": lambda: model.transform(rows),
        "impute": lambda: model.impute(rows),
        "score": lambda: model.score(rows),
        "interval": lambda: model.interval(rows),
        "predict_proba": lambda: model.predict_proba(rows),
        "draw": lambda: model.draw(rows, 2),
        "recipe_": lambda: model.recipe_.prepare(np.arange(48.0).reshape(4, 4, 3) % 7),
        "partial_fit": lambda: model.partial_fit(X).components_,
    }
    with warnings.catch_warnings(action="ignore"):  # of the gaps that stay
        return {name: _flat(call()) for name, call in calls.items() if hasattr(model, name)}


def _flat(result):
    if isinstance(result, dict | list | tuple):
        parts = result.values() if isinstance(result, dict) else result
        return [cell for part in parts for cell in _flat(part)]
    cells = np.ravel(np.asarray(result, object)).tolist()
    return [
        cell if isinstance(cell, str) else None if pd.isna(cell) else float(cell) for cell in cells
    ]


if __name__ == "__main__":
    (folder := SAVED / f"format-{FORMAT_VERSION}" / "varied").mkdir(parents=True, exist_ok=True)
    for name, (model, make_rows) in CASES.items():
        if not (path := folder / f"{name.replace(' ', '-')}.npz").exists():
            model.fit(X := make_rows())
            if name == "recipe":
                model.recipe_ = pauca.images.PatchRecipe(4, colour=False, whiten=True)
            model.save(path)
            path.with_suffix(".json").write_text(json.dumps(results(model, X)) + "\n")
