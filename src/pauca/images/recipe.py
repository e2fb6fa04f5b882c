"""How photographs become the rows that a model is learned from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from skimage.color import gray2rgb, rgb2gray
from skimage.util import img_as_float32

from pauca._core.checks import require_finite
from pauca.images.checks import as_image
from pauca.images.patching import windows
from pauca.images.whitening import whiten


@dataclass(frozen=True)
class PatchRecipe:
    """The preparation and patch size that `pauca learn` saves as a model's `recipe_`."""

    size: int = 12
    colour: bool = False
    whiten: bool = True

    @property
    def patch_shape(self) -> tuple[int, ...]:
        return (self.size, self.size, 3) if self.colour else (self.size, self.size)

    def prepare(self, image: ArrayLike) -> np.ndarray:
        """A grey or RGB image as the model sees it, in float32; unwhitened, white is 1."""
        pixels = as_image(image)
        pixels = pixels[:, :, 0] if pixels.shape[2:] == (1,) else pixels
        if pixels.shape[2:] not in ((), (3,)):
            raise ValueError(f"An image must be grey or RGB; got shape {pixels.shape}")
        if not self.whiten and pixels.dtype.kind in "iu" and pixels.itemsize > 2:
            raise ValueError(
                f"White is unknown in {pixels.dtype}; use uint8, uint16, or 0.0 to 1.0"
            )
        pixels = img_as_float32(pixels)
        require_finite(pixels, "image")
        if pixels.ndim != len(self.patch_shape):
            pixels = gray2rgb(pixels) if self.colour else rgb2gray(pixels)
        return whiten(pixels) if self.whiten else pixels

    def sample(self, image: ArrayLike, count: int, random: np.random.Generator) -> np.ndarray:
        """`count` different patches of the prepared image, or all if it has fewer."""
        view = windows(self.prepare(image), self.size)
        available = view.shape[0] * view.shape[1]
        chosen = np.sort(random.choice(available, min(count, available), replace=False))
        return view[np.divmod(chosen, view.shape[1])].reshape(len(chosen), -1)
