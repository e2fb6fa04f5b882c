"""One small case of every estimator. Run this file to save any that has no kept file yet."""

from pathlib import Path

import numpy as np
import pandas as pd
from references import planted

import pauca
from pauca.saving.model import FORMAT_VERSION

SAVED = Path(__file__).parents[1] / "saving" / "models"


def _signals():
    return planted(0, 200, 5, 5, 2, noise=0.05)[0]


def _curve():
    random = np.random.default_rng(0)
    cause = random.standard_normal((120, 1))
    X = np.sin(cause * [1, 1.5, 0.5, 1] + [0, 1, 0, 2]) + 0.1 * random.standard_normal((120, 4))
    return np.where(random.random(X.shape) < 0.1, np.nan, X)


def _bits():
    return 1.0 * (np.random.default_rng(0).random((200, 6)) < 0.3)


CASES = {
    "SparseCoding": (pauca.SparseCoding(6, random_state=0), _signals()),
    "BayesianSparseCoding": (pauca.BayesianSparseCoding(5, tol=1e-2, random_state=0), _signals()),
    "ICA": (pauca.ICA(random_state=0), _signals()),
    "FactorAnalysis": (pauca.FactorAnalysis(2, rotation="promax"), _curve()),
    "HNFA": (pauca.HNFA(1, n_hidden=3, random_state=0), _curve()),
    "FactorMixture": (pauca.FactorMixture(1, n_clusters=2, random_state=0), _curve()),
    "Imputer": (pauca.Imputer(random_state=0), _curve()),
    "AntiHebbian": (pauca.networks.AntiHebbian(4, n_patterns=300, random_state=0), _bits()),
    "ErrorCorrecting": (
        pauca.networks.ErrorCorrecting(4, n_patterns=900, random_state=0),
        _signals(),
    ),
}


def _mixed_table(X):
    frame = pd.DataFrame(X, columns=["size", "price", "grade", "team"])
    return frame.assign(
        price=np.exp(3 * frame.price),
        grade=(2 * frame.grade).round(),
        team=pd.cut(frame.team, 3, labels=list("abc")).astype(object),
    )


if __name__ == "__main__":
    (folder := SAVED / f"format-{FORMAT_VERSION}").mkdir(parents=True, exist_ok=True)
    for name, (model, X) in CASES.items():
        if not (folder / f"{name}.npz").exists():
            rows = (
                _mixed_table(X[:60])
                if name in ("FactorAnalysis", "Imputer")
                else pd.DataFrame(X).add_prefix("x")
            )
            model.fit(rows).save(folder / f"{name}.npz")
            results = pd.DataFrame(model.transform(rows := rows[:8])).add_prefix("result ")
            rows.join(results).to_csv(folder / f"{name}.csv", index=False)
