"""What pauca's scikit-learn transformers share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca._core.checks import is_plain, require_finite, unmasked
from pauca.saving.model import Savable
from pauca.streams.source import is_streamed


class Transformer(Savable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer with an output for each row of `components_`, unless it says otherwise."""

    _TAKES_GAPS = False
    _KEEPS_FLOAT32 = False
    components_: Any

    def _rows_to_fit(self, X: ArrayLike, least: int = 1) -> np.ndarray:
        """Return the rows in float64. The model is left as it was, in case the fit fails."""
        if is_streamed(X):
            raise ValueError(
                f"{type(self).__name__} is fitted to rows in memory, and takes no path or Dask "
                "collection. Load the rows first, or a sample of them."
            )
        options = {"ensure_all_finite": False, "ensure_min_samples": least, "estimator": self}
        rows = check_array(unmasked(X), dtype=np.float64, **options)
        require_finite(rows, "X", allow_nan=self._TAKES_GAPS)
        return rows

    def _new_rows(self, X: ArrayLike) -> np.ndarray:
        """Return the rows in their own dtype. They must have the columns that `fit` saw."""
        check_is_fitted(self)
        options = {"skip_check_array": is_plain(X), "ensure_all_finite": False}
        rows = validate_data(self, unmasked(X), reset=False, **options)
        require_finite(rows, "X", allow_nan=self._TAKES_GAPS)
        return rows

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._TAKES_GAPS
        tags.transformer_tags.preserves_dtype = ["float64"] + ["float32"] * self._KEEPS_FLOAT32
        return tags
