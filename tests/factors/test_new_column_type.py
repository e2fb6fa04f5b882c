"""A type of column is one class, which the factor models, the imputer and model files all use."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import pauca
from pauca.tables.types import Column
from pauca.tables.types.continuous import Numeric


@pytest.fixture
def cubed(monkeypatch):
    monkeypatch.setattr(Column, "types", dict(Column.types))

    @dataclass
    class Volume(Numeric):
        """Gaussian in its cube root, and recorded in steps of five up to 2,000."""

        kind = "volume"
        precedence = 65

        @classmethod
        def recognises(cls, summary):
            return summary.name == "litres"

        def latent_values(self, cells):
            return np.cbrt(self.numbers(cells))

        def log_jacobian(self, cells):
            return np.log(3 * self.latent_values(cells) ** 2)

        def prediction(self, means, variances):
            return (means**3 + 3 * means * variances)[:, 0]

        def from_outputs(self, outputs, cells):
            return outputs[:, 0] ** 3

        @property
        def greatest_value(self):
            return 2000.0

        def fill_values(self, prediction, dtype):
            return super().fill_values(5 * np.round(prediction / 5), dtype)

    random = np.random.default_rng(0)
    side = 10 + random.standard_normal(300)
    noisy = side + 0.05 * random.standard_normal((3, 300))
    return pd.DataFrame({"height": noisy[0], "width": noisy[1], "litres": noisy[2] ** 3})


@pytest.mark.parametrize("model", [pauca.FactorAnalysis(1), pauca.Imputer(random_state=0)])
def test_a_new_type_is_inferred_fitted_saved_and_filled(cubed, model, tmp_path):
    model.fit(cubed).save(tmp_path / "model.npz")
    model = pauca.load(tmp_path / "model.npz")
    assert model.column_types_["litres"] == "volume"
    fill = getattr(model, "impute", model.transform)
    filled = fill(cubed.assign(litres=np.nan)).litres
    assert (filled % 5 == 0).all()
    assert fill(cubed.assign(height=14.0, width=14.0, litres=np.nan)).litres.eq(2000).all()
    assert np.std(filled - cubed.litres) < 0.1 * cubed.litres.std()
