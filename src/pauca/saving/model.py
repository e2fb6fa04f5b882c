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

from pauca.saving import format_1
from pauca.saving.atomic import replacing
from pauca.saving.values import Record, pack, unpack

FORMAT_VERSION = 2
_HEADER = "pauca"

Learned = dict[str, Any]
"""Arrays and plain values by name, perhaps in further lists and dictionaries."""

# The only classes that a file may name, each with the public module that has it.
_MODULES = {
    **dict.fromkeys(["SparseCoding", "BayesianSparseCoding", "ICA", "Imputer"], "pauca"),
    **dict.fromkeys(["FactorAnalysis", "HNFA", "FactorMixture", "Binomial"], "pauca"),
    **dict.fromkeys(["L1", "ElasticNet", "Power", "Cauchy"], "pauca.penalties"),
    **dict.fromkeys(["AntiHebbian", "ErrorCorrecting"], "pauca.networks"),
    "PatchRecipe": "pauca.images",
}


class Savable:
    """Gives an estimator `save`.

    Its parameters and public attributes are saved under their own names. It states whatever else
    it needs in `_learned`, so that private names and layouts can change without harm to any file.
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file, for `pauca.load`.

        Parameters
        ----------
        path : path
            No suffix is added. An existing file is replaced only once the new one is complete.
        """
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(self)
        write_file(path, self)

    def _learned(self) -> Learned:
        """Return what to save beside the public attributes. Its keys are part of the format."""
        return {}

    def _restore(self, learned: Learned) -> None:
        """Set the private attributes from what `_learned` gave. The public ones are set."""

    def _check_loaded(self) -> None:
        """Raise an error if what a file gave is incomplete or inconsistent."""
        raise NotImplementedError


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `model.save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : path
        A damaged or foreign file is a `ValueError`.

    Returns
    -------
    The fitted estimator.

    Examples
    --------
    >>> import tempfile, pauca
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pauca.ICA(1).fit([[0, 1], [1, 3], [4, 9]]).save(f"{folder}/model.npz")
    ...     pauca.load(f"{folder}/model.npz")
    ICA(n_components=1)
    """
    model = read_file(path)
    if not isinstance(model, Savable):
        raise ValueError(f"{path} is not a model. To go on from a checkpoint, pass it to fit")
    return model


def write_file(path: str | os.PathLike[str], content: object) -> None:
    """Write an estimator, or arrays and plain values, in the present format."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT_VERSION, "release": version("pauca")}
    text = json.dumps(header | {"model": pack(content, arrays, _as_record)})
    _built(unpack(json.loads(text)["model"], arrays))  # never write what will not load
    arrays[_HEADER] = np.frombuffer(text.encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_file(path: str | os.PathLike[str]) -> Any:
    """Read what `write_file` wrote, in the present format or an earlier one."""
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive[_HEADER].tobytes())
                if header["format"] <= FORMAT_VERSION:
                    content = unpack(header["model"], archive)
                    return _built(format_1.migrated(content) if header["format"] == 1 else content)
                release = header["release"]
        except Exception as error:  # damage shows as anything from zlib.error to MemoryError
            raise ValueError(f"{path} is damaged, or is not a pauca model ({error})") from error
    raise ValueError(f"{path} was saved by pauca {release}; upgrade pauca to open it")


def is_model_file(path: Path) -> bool:
    """Return whether pauca wrote the file, without reading its arrays."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return f"{_HEADER}.npy" in archive.namelist()


def _class_named(name: str) -> type | None:
    return pkgutil.resolve_name(f"{_MODULES[name]}:{name}") if name in _MODULES else None


def _as_record(value: object) -> Record | None:
    name = type(value).__name__
    if type(value) is not _class_named(name):
        return None
    public = {key: each for key, each in vars(value).items() if not key.startswith("_")}
    learned = value._learned() if isinstance(value, Savable) else {}
    return Record(name, public, learned, getattr(value, "_sklearn_output_config", {}))


def _built(value: Any) -> Any:
    """Return the value with an instance, checked if it is an estimator, for each `Record`."""
    if isinstance(value, dict):
        return {key: _built(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_built, value))
    if not isinstance(value, Record):
        return value
    if (kind := _class_named(value.name)) is None:
        raise ValueError(f"unknown entry {value.name!r}")
    instance: Any = object.__new__(kind)
    vars(instance).update(_built(value.public))
    if value.output:
        instance._sklearn_output_config = value.output
    if isinstance(instance, Savable):
        instance.get_params()  # type: ignore[attr-defined]  # fails if one is missing
        instance._restore(value.learned)
        instance._check_loaded()
    return instance
