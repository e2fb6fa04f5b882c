"""Arrays of other libraries, such as PyTorch and CuPy, through the array API."""

from dataclasses import dataclass
from typing import Any

import array_api_compat
import array_api_compat.numpy
import numpy as np


@dataclass(frozen=True)
class Device:
    """A library's namespace, and where its arrays live."""

    xp: Any = array_api_compat.numpy
    place: Any = "cpu"

    @classmethod
    def of(cls, *arrays: Any) -> "Device | None":
        """That of the first which is another library's, and can be written to as JAX's cannot."""
        for each in arrays:
            if isinstance(each, np.ndarray | np.generic) or not array_api_compat.is_array_api_obj(
                each
            ):
                continue
            if array_api_compat.is_writeable_array(each) and not array_api_compat.is_dask_array(
                each
            ):
                return cls(array_api_compat.array_namespace(each), array_api_compat.device(each))
        return None

    @classmethod
    def named(cls, name: Any) -> "Device | None":
        if name is None:
            return None
        try:
            import torch

            return cls.of(torch.zeros(1, device=name))
        except (ImportError, AssertionError, RuntimeError, TypeError) as error:
            raise ValueError(f"device={name!r} needs PyTorch and that device: {error}") from error

    @property
    def is_numpy(self) -> bool:
        return array_api_compat.is_numpy_namespace(self.xp)

    @property
    def shares_memory(self) -> bool:
        """Whether NumPy can view its arrays, so that the kernels can work on them."""
        return array_api_compat.is_torch_namespace(self.xp) and self.place.type == "cpu"

    def put(self, values: Any, dtype: Any = None) -> Any:
        if isinstance(values, np.ndarray) and not self.is_numpy:
            values = np.require(values, values.dtype.newbyteorder("="), ["C", "W"])
        return self.xp.asarray(detached(values), dtype=dtype, device=self.place)

    def zeros(self, shape: Any, dtype: Any) -> Any:
        return self.xp.zeros(shape, dtype=dtype, device=self.place)

    def arange(self, stop: int) -> Any:
        return self.xp.arange(stop, device=self.place)


def namespace(array: Any) -> Any:
    return array_api_compat.array_namespace(array)


def workable(values: Any, name: str) -> Any:
    """A matrix of another library in float32 or float64, or as NumPy's if that needs no copy."""
    if (device := Device.of(values)) is None:
        return values
    values, xp = detached(values), device.xp
    if device.shares_memory:
        return on_host(values)
    if values.ndim != 2 or 0 in values.shape or xp.isdtype(values.dtype, "complex floating"):
        raise ValueError(
            f"{name} must be a real matrix, but is {values.dtype} of shape {values.shape}"
        )
    wide = values.dtype == xp.float64 or not xp.isdtype(values.dtype, "real floating")
    return xp.astype(values, xp.float64 if wide else xp.float32, copy=False)


def rows_at(X: Any, numbers: np.ndarray) -> Any:
    device = Device.of(X)
    return X[numbers] if device is None else device.xp.take(X, device.put(numbers), axis=0)


def detached(values: Any) -> Any:
    """Without PyTorch's record of gradients, and in float32 if it has fewer bits than that."""
    if not array_api_compat.is_torch_array(values):
        return values
    narrow = values.is_floating_point() and values.element_size() < 4
    return values.detach().float() if narrow else values.detach()


def on_host(values: Any) -> Any:
    """As a NumPy array, if it is another library's."""
    if Device.of(values) is None:
        return values
    return np.from_dlpack(detached(values), device="cpu")
