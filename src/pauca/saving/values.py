"""Values as JSON and a set of arrays, and back. docs/model-file.md lists the tags."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pauca._core.devices import on_host


@dataclass
class Record:
    """An instance of a public class, as the name of the class and plain values."""

    name: str
    public: dict[str, Any]
    """Its parameters and public attributes."""
    learned: dict[str, Any] = field(default_factory=dict)
    """What an estimator states that it needs besides."""
    output: dict[str, str] = field(default_factory=dict)
    """What `set_output` was told."""


def pack(value: Any, arrays: dict[str, Any], as_record: Callable[[Any], Record | None]) -> Any:
    """Return a value as JSON, and add its arrays to `arrays`.

    Lists and scalars stand as they are, and all else is tagged.
    """

    def packed(item: Any) -> Any:
        return pack(item, arrays, as_record)

    match value:
        case np.generic():
            return packed(value.item())
        case None | bool() | int() | float() | str():
            return value
        case list():
            return list(map(packed, value))
        case tuple():
            return {"tuple": packed(list(value))}
        case dict():
            return {"dict": packed([list(pair) for pair in value.items()])}
        case np.random.RandomState() if value.get_state(False)["bit_generator"] == "MT19937":
            return {"random": packed(value.get_state())}
        case np.ndarray() if value.dtype == object:
            return {"objects": packed(value.tolist())}
        case _ if hasattr(value, "__array__"):
            key = f"array{len(arrays)}"
            arrays[key] = np.asarray(on_host(value))
            return {"array": key}
    if record := as_record(value):
        parts = {"state": record.public, "learned": record.learned, "output": record.output}
        named = {key: {k: packed(v) for k, v in part.items()} for key, part in parts.items()}
        return {"class": record.name, **named}

    from pauca.saving.labels import as_parts  # which imports pandas

    if label := as_parts(value):
        return {"label": packed(label)}
    raise TypeError(f"A model file cannot hold {value!r}; use numbers or strings")


def unpack(packed: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `pack`, but leave each instance of a class as a `Record`."""
    match packed:
        case list():
            return [unpack(item, arrays) for item in packed]
        case {"tuple": items}:
            return tuple(unpack(items, arrays))
        case {"dict": pairs}:
            return dict(unpack(pairs, arrays))
        case {"random": state}:
            random = np.random.RandomState()
            random.set_state(unpack(state, arrays))
            return random
        case {"objects": items}:
            return np.array(unpack(items, arrays), object)
        case {"label": parts}:
            from pauca.saving.labels import from_parts

            return from_parts(*unpack(parts, arrays))
        case {"array": key}:
            return arrays[key]
        case {"class": str(name), "state": _}:
            parts = (packed.get(key, {}) for key in ("state", "learned", "output"))
            return Record(
                name, *({k: unpack(v, arrays) for k, v in part.items()} for part in parts)
            )
        case dict():
            raise ValueError(f"unknown entry {list(packed)!r}")
    return packed
