"""What pauca's scikit-learn transformers share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca._core.checks import is_plain, require_finite, unmasked
from pauca.saving.model import Savable


class Transformer(Savable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """It has an output for each row of `components_`, unless it says otherwise."""

    _TAKES_GAPS = _KEEPS_FLOAT32 = False
    components_: Any

    def _rows_to_fit(self, X: Any, least: int = 1) -> np.ndarray:
        """In float64. The model is left as it was, in case the fit fails."""
        options = {"ensure_all_finite": False, "ensure_min_samples": least, "estimator": self}
        rows = check_array(unmasked(X), dtype=np.float64, **options)
        require_finite(rows, "X", allow_nan=self._TAKES_GAPS)
        return rows

    def _new_rows(self, X: Any) -> np.ndarray:
        """In their own dtype. They must have the columns that the model was fitted to."""
        check_is_fitted(self)
        options = {"skip_check_array": is_plain(X), "ensure_all_finite": False}
        rows = validate_data(self, unmasked(X), reset=False, **options)
        require_finite(rows, "X", allow_nan=self._TAKES_GAPS)
        return rows

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._TAKES_GAPS
        tags.transformer_tags.preserves_dtype = ["float64"] + ["float32"] * self._KEEPS_FLOAT32
        return tags
