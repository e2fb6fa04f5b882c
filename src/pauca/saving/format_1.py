"""The migration from format 1, which held the private attributes of every class, to format 2.

It works on records of plain values, and needs none of the classes of then or now.
"""

from typing import Any

import numpy as np

from pauca.saving.values import Record

_Fields = dict[str, Any]


def migrated(model: Record) -> Record | _Fields:
    """Return the record that format 2 has for the same model."""
    if model.name == "Checkpoint":  # which need not open in another release
        return {}
    old = model.public
    public = {name: value for name, value in old.items() if not name.startswith("_")}
    learned = _MIGRATIONS[model.name](old) if model.name in _MIGRATIONS else {}
    return Record(model.name, public, learned, old.get("_sklearn_output_config", {}))


def _sparse_coding(old: _Fields) -> _Fields:
    memory = old["_memory"].public
    code_products, code_row_products = memory["sums"] or (None, None)
    return {
        "scale": memory["scale"],
        "atoms": memory["atoms"],
        "averaged_atoms": memory["average"],
        "code_energies": memory["energies"],
        "use_counts": memory["uses"],
        "code_products": code_products,
        "code_row_products": code_row_products,
        "rows_seen": memory["rows_seen"],
        "steps": memory["steps"],
    }


def _bayesian_sparse_coding(old: _Fields) -> _Fields:
    return {
        "scale": old["_scale"],
        "atom_norms": old["_lengths"],
        "means": {name: mean for name, (mean, _) in old["_state"].items()},
        "variances": {name: variance for name, (_, variance) in old["_state"].items()},
    }


def _factor_model(old: _Fields) -> _Fields:
    layout = old["_layout"].public
    encoding = {
        "columns": list(map(_column, layout["columns"])),
        "centres": layout["centres"],
        "scales": layout["scales"],
        "noise_floors": layout["least_noise"],
        "library": layout["library"],
    }
    rotation = {"rotation": old["_turn"]} if "_turn" in old else {}
    return {"encoding": encoding, "weights": _weights(old["_fitted"]), **rotation}


def _weights(fitted: Record) -> _Fields:
    old, anchors = fitted.public, None
    if old["anchors"]:
        anchors = dict(old["anchors"].public)
        anchors["variance"] = anchors.pop("spread")
    return {
        "means": old["means"],
        "variances": old["spreads"],
        "posterior": old["posterior"],
        "n_factors": old["n_factors"],
        "anchors": anchors,
    }


def _column(column: Record) -> _Fields:
    old = column.public
    fields = {
        "levels": old["levels"],
        "shares": old["shares"],
        "asinh_scale": old["bend"],
        "lower": old["least"],
        "is_discrete": old["whole"],
        "trials_column": old["trials_column"],
        "trials": old["trials"],
    }
    kept = _COLUMN_FIELDS.get(old["kind"], "").split()
    return {"type": old["kind"], "name": old["name"], **{name: fields[name] for name in kept}}


def _imputer(old: _Fields) -> _Fields:
    ensemble = old["_ensemble"].public
    return {
        "columns": list(map(_column, old["_columns"])),
        "error_quantiles": old["_quantiles"],
        "coordinates": list(map(_coordinates, ensemble["codings"])),
        "families": list(map(_family, ensemble["families"])),
        "stacking_weights": ensemble["weights"],
    }


def _coordinates(coding: Record) -> _Fields:
    old = coding.public
    first_coordinate, _, _, _, level_coordinates, level_values, grids, knots = old["arrays"]
    return {
        "centres": old["centres"],
        "scales": old["scales"],
        "level_shares": old["level_shares"],
        "n_coordinates": np.diff(first_coordinate),
        "level_coordinates": level_coordinates,
        "level_values": level_values,
        "grids": grids,
        "knots": knots,
        "shrinkage": {index: list(each) for index, each in old["pooling"].items()},
    }


def _family(family: Record) -> _Fields:
    old = family.public
    return {
        "model": old["model"],
        "warped": old["warped"],
        "members": list(map(_member, old["members"])),
        "bootstrap_members": list(map(_member, old["resampled"])),
    }


def _member(member: Record) -> _Fields:
    if member.name == "Factors":
        return {"factors": _weights(member.public["fitted"])}
    means, precisions, variances, log_priors, log_levels, freedom = member.public["arrays"]
    is_used = log_priors > -np.inf

    def by_cluster(bundles: np.ndarray) -> np.ndarray:
        """Clusters lay side by side along the last axis, in bundles as wide as a vector."""
        return np.moveaxis(bundles, -1, 1).reshape(-1, *bundles.shape[1:-1])[is_used]

    mixture = {
        "means": by_cluster(means),
        "precisions": by_cluster(precisions),
        "variances": variances[is_used],
        "log_normalisers": log_priors[is_used],
        "level_log_probabilities": log_levels.T[is_used],
        "degrees_of_freedom": freedom,
    }
    return {"mixture": mixture}


_COLUMN_FIELDS = {
    "continuous": "lower",
    **dict.fromkeys(["skewed", "positive", "count"], "lower asinh_scale is_discrete"),
    **dict.fromkeys(["binary", "categorical", "constant"], "levels is_discrete"),
    "ordinal": "levels shares is_discrete",
    "binomial": "trials trials_column is_discrete",
}
_MIGRATIONS = {
    "SparseCoding": _sparse_coding,
    "BayesianSparseCoding": _bayesian_sparse_coding,
    **dict.fromkeys(["FactorAnalysis", "HNFA", "FactorMixture"], _factor_model),
    "Imputer": _imputer,
}
