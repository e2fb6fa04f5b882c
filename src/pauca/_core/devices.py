"""Arrays of other libraries, such as PyTorch and CuPy, through the Python array API standard."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import array_api_compat
import array_api_compat.numpy
import numpy as np

from pauca._core.aliases import AnyArray

Namespace: TypeAlias = Any
"""A library's module of array API functions, which is called `xp` by convention."""

AnyDType: TypeAlias = Any
"""A dtype of any array library."""

AnyDevice: TypeAlias = Any
"""A library's own name or object for a device, such as "cuda" or a `torch.device`."""


@dataclass(frozen=True)
class Device:
    """An array library's namespace, and the device on which its arrays live."""

    xp: Namespace = array_api_compat.numpy
    device: AnyDevice = "cpu"

    @classmethod
    def of(cls, *arrays: object) -> "Device | None":
        """Return the device of the first array that pauca works on outside NumPy, or None."""
        for array in arrays:
            if _is_device_array(array):
                return cls(namespace(array), array_api_compat.device(array))
        return None

    @classmethod
    def named(cls, name: AnyDevice | None) -> "Device | None":
        """Return the PyTorch device with a name such as "cuda", or None for no name."""
        if name is None:
            return None
        try:
            import torch

            return cls.of(torch.zeros(1, device=name))
        except (ImportError, AssertionError, RuntimeError, TypeError) as error:
            raise ValueError(f"device={name!r} needs PyTorch and that device: {error}") from error

    @property
    def is_numpy(self) -> bool:
        """Return whether the library is NumPy."""
        return array_api_compat.is_numpy_namespace(self.xp)

    @property
    def shares_memory(self) -> bool:
        """Return whether NumPy can view these arrays, so that the kernels can work on them."""
        return array_api_compat.is_torch_namespace(self.xp) and self.device.type == "cpu"

    def put(self, values: AnyArray, dtype: AnyDType | None = None) -> AnyArray:
        """Return the values as an array on this device."""
        if isinstance(values, np.ndarray) and not self.is_numpy:
            # PyTorch takes only writeable arrays with native byte order and positive strides.
            values = np.require(values, values.dtype.newbyteorder("="), ["C", "W"])
        return self.xp.asarray(_detached(values), dtype=dtype, device=self.device)

    def zeros(self, shape: int | tuple[int, ...], dtype: AnyDType) -> AnyArray:
        """Return an array of zeros on this device."""
        return self.xp.zeros(shape, dtype=dtype, device=self.device)

    def arange(self, stop: int) -> AnyArray:
        """Return the whole numbers below `stop` on this device."""
        return self.xp.arange(stop, device=self.device)


def namespace(array: AnyArray) -> Namespace:
    """Return the array API functions of an array's library."""
    return array_api_compat.array_namespace(array)


def as_float_matrix(values: AnyArray, name: str) -> AnyArray:
    """Return another library's matrix in float32 or float64, or as NumPy's if that needs no copy.

    Any other input comes back unchanged. `name` is what an error calls the matrix.
    """
    device = Device.of(values)
    if device is None:
        return values
    values = _detached(values)
    if device.shares_memory:
        return on_host(values)

    xp = device.xp
    if values.ndim != 2 or 0 in values.shape or xp.isdtype(values.dtype, "complex floating"):
        raise ValueError(
            f"{name} must be a real matrix, but is {values.dtype} of shape {values.shape}"
        )
    needs_float64 = values.dtype == xp.float64 or not xp.isdtype(values.dtype, "real floating")
    return xp.astype(values, xp.float64 if needs_float64 else xp.float32, copy=False)


def take_rows(X: AnyArray, indices: np.ndarray) -> AnyArray:
    """Return the rows of `X` that have these indices, on the device of `X`."""
    device = Device.of(X)
    return X[indices] if device is None else device.xp.take(X, device.put(indices), axis=0)


def on_host(values: AnyArray) -> AnyArray:
    """Return another library's array as a NumPy array, and any other value unchanged."""
    if Device.of(values) is None:
        return values
    return np.from_dlpack(_detached(values), device="cpu")


def _is_device_array(value: object) -> bool:
    """Return whether this is an array outside NumPy that is neither immutable (JAX) nor lazy."""
    if isinstance(value, np.ndarray | np.generic) or not array_api_compat.is_array_api_obj(value):
        return False
    return array_api_compat.is_writeable_array(value) and not array_api_compat.is_dask_array(value)


def _detached(values: AnyArray) -> AnyArray:
    """Return a PyTorch tensor without its record of gradients, and in at least 32-bit floats."""
    if not array_api_compat.is_torch_array(values):
        return values
    is_narrow = values.is_floating_point() and values.element_size() < 4
    return values.detach().float() if is_narrow else values.detach()
