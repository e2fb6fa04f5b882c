"""Images and stacks in .npy and MATLAB files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pauca.files.images.frames import Frame, ImageFile
from pauca.files.matlab import MatFile
from pauca.files.suffixes import MATLAB, has_suffix


class ArrayImage(ImageFile):
    """An array that ends in the axes of height and width, and then perhaps of channels."""

    def __init__(self, path: Path, variable: str | None) -> None:
        self._matlab = MatFile(path.read_bytes(), variable) if has_suffix(path, MATLAB) else None
        array = self._matlab.array if self._matlab else np.load(path, allow_pickle=False)
        if array.ndim < 2 or not array.size:
            raise ValueError(f"an image needs a height and a width, but its shape is {array.shape}")
        self._shape = array.shape
        self._frames = array.reshape(-1, *array.shape[-3 if _ends_in_channels(array) else -2 :])
        self.n_frames, self.notes = len(self._frames), {}

    def frames(self) -> Iterator[Frame]:
        return map(Frame.plain, self._frames)

    def can_rewrite(self, path: Path) -> bool:
        return bool(self._matlab) and has_suffix(path, MATLAB)

    def rewrite(self, path: Path, frames: Sequence[Frame]) -> None:
        assert self._matlab
        self._matlab.write(path, self.as_array(frames))

    def as_array(self, frames: Sequence[Frame]) -> np.ndarray:
        return super().as_array(frames).reshape(self._shape)


def _ends_in_channels(array: np.ndarray) -> bool:
    """Return whether the last axis is too short for a picture's side, or follows a square."""
    if array.ndim < 3:
        return False
    height, width, last = array.shape[-3:]
    return last <= 4 or 2 * last < min(height, width) or height == width != last
