"""The model file: an npz archive of arrays, with JSON that says how they fit together.

docs/model-file.md describes the format. Nothing in a file is ever run or unpickled.
"""

import json
import os
import pkgutil
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pauca.rows.devices import on_host
from pauca.saving.atomic import replacing

FORMAT_VERSION = 1
_HEADER = "pauca"

# The only classes that a file may name. A name stays the same when its class moves.
_CLASSES = {
    "SparseCoding": "pauca.sparse.estimator:SparseCoding",
    "Checkpoint": "pauca.saving.checkpoint:Saved",
    "LearningMemory": "pauca.sparse.sums:Memory",
    "LearningProgress": "pauca.sparse.fitting:Progress",
    "BayesianSparseCoding": "pauca.factors.sparse_coding:BayesianSparseCoding",
    "ICA": "pauca.sparse.ica:ICA",
    **{name: f"pauca.penalties:{name}" for name in ("L1", "ElasticNet", "Power", "Cauchy")},
    "AntiHebbian": "pauca.networks.anti_hebbian:AntiHebbian",
    "ErrorCorrecting": "pauca.networks.error_correcting:ErrorCorrecting",
    "PatchRecipe": "pauca.images.recipe:PatchRecipe",
    "FactorAnalysis": "pauca.factors.analysis:FactorAnalysis",
    "HNFA": "pauca.factors.hnfa:HNFA",
    "FactorMixture": "pauca.factors.mixture:FactorMixture",
    "Binomial": "pauca.factors.columns:Binomial",
    "Column": "pauca.factors.columns:Column",
    "Layout": "pauca.factors.layout:Layout",
    "FittedNetwork": "pauca.factors.inference:Fitted",
    "FactorProgress": "pauca.factors.passes:Standing",
    "Anchors": "pauca.factors.inference:Anchors",
    "Imputer": "pauca.imputation.estimator:Imputer",
    "Ensemble": "pauca.imputation.ensemble:Ensemble",
    "Family": "pauca.imputation.ensemble:Family",
    "Coding": "pauca.imputation.coding:Coding",
    "Clusters": "pauca.imputation.clusters:Clusters",
    "Factors": "pauca.imputation.networks:Factors",
}
_NAMES = {place: name for name, place in _CLASSES.items()}


class Savable:
    """Gives an estimator `save`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to exactly this path, for `pauca.load`.

        An existing file is replaced only once the new one is complete.
        """
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(self)
        write_file(path, self)

    def _check_loaded(self) -> None:
        """Raise an error if the state that a file gave is incomplete or inconsistent."""
        raise NotImplementedError


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `model.save` wrote. A damaged or foreign file is a `ValueError`."""
    model = read_file(path)
    if not isinstance(model, Savable):
        raise ValueError(f"{path} is not a model. To go on from a checkpoint, pass it to fit")
    return model


def write_file(path: str | os.PathLike[str], content: Any) -> None:
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT_VERSION, "release": version("pauca")}
    text = json.dumps(header | {"model": _pack(content, arrays)})
    _checked(_unpack(json.loads(text)["model"], arrays))  # never write what will not load
    arrays[_HEADER] = np.frombuffer(text.encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_file(path: str | os.PathLike[str]) -> Any:
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive[_HEADER].tobytes())
                if header["format"] <= FORMAT_VERSION:
                    return _checked(_unpack(header["model"], archive))
                release = header["release"]
        except Exception as error:  # damage shows as anything from zlib.error to MemoryError
            raise ValueError(f"{path} is damaged, or is not a pauca model ({error})") from error
    raise ValueError(f"{path} was saved by pauca {release}; upgrade pauca to open it")


def is_model_file(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return f"{_HEADER}.npy" in archive.namelist()


def _checked(content: Any) -> Any:
    if isinstance(content, Savable):
        content.get_params()  # type: ignore[attr-defined]  # fails if one is missing
        content._check_loaded()
    return content


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    """Turn a value into JSON. Lists and scalars stand as they are, and all else is tagged."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_pack(item, arrays) for item in value]
        case tuple():
            return {"tuple": _pack(list(value), arrays)}
        case dict():
            return {"dict": _pack([list(pair) for pair in value.items()], arrays)}
        case np.random.RandomState() if value.get_state(False)["bit_generator"] == "MT19937":
            return {"random": _pack(value.get_state(), arrays)}
        case np.ndarray() if value.dtype == object:
            return {"objects": _pack(value.tolist(), arrays)}
        case _ if hasattr(value, "__array__"):
            key = f"array{len(arrays)}"
            arrays[key] = np.asarray(on_host(value))
            return {"array": key}
    place = f"{type(value).__module__}:{type(value).__qualname__}"
    if place not in _NAMES:
        from pauca.saving.labels import as_parts  # which imports pandas

        if parts := as_parts(value):
            return {"label": _pack(parts, arrays)}
        raise TypeError(f"A model file cannot hold {value!r}; use numbers or strings")
    state = {name: _pack(item, arrays) for name, item in vars(value).items()}
    return {"class": _NAMES[place], "state": state}


def _unpack(packed: Any, archive: Any) -> Any:
    match packed:
        case list():
            return [_unpack(item, archive) for item in packed]
        case {"tuple": items}:
            return tuple(_unpack(items, archive))
        case {"dict": pairs}:
            return dict(_unpack(pairs, archive))
        case {"random": state}:
            random = np.random.RandomState()
            random.set_state(_unpack(state, archive))
            return random
        case {"objects": items}:
            return np.array(_unpack(items, archive), object)
        case {"label": parts}:
            from pauca.saving.labels import from_parts

            return from_parts(*_unpack(parts, archive))
        case {"array": key}:
            return archive[key]
        case {"class": name, "state": state} if name in _CLASSES:
            instance = object.__new__(pkgutil.resolve_name(_CLASSES[name]))
            vars(instance).update({key: _unpack(item, archive) for key, item in state.items()})
            return instance
        case dict():
            raise ValueError(f"unknown entry {packed.get('class', list(packed))!r}")
    return packed
