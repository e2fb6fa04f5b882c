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
    """How to turn photographs into patches. `pauca learn` saves one as a model's `recipe_`.

    Parameters
    ----------
    size : int, default=12
        The side of a patch, in pixels.
    colour : bool, default=False
        Whether patches are RGB. Otherwise they are grey.
    whiten : bool, default=True
        Whether each image goes through `whiten` first.

    Attributes
    ----------
    patch_shape : tuple of int
        It is `(size, size)`, or `(size, size, 3)` in colour.

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import images
    >>> random = np.random.default_rng(0)
    >>> images.PatchRecipe(size=8).sample(random.random((40, 60, 3)), 100, random).shape
    (100, 64)
    """

    size: int = 12
    colour: bool = False
    whiten: bool = True

    @property
    def patch_shape(self) -> tuple[int, ...]:
        """The shape of a patch before it is flattened."""
        return (self.size, self.size, 3) if self.colour else (self.size, self.size)

    def prepare(self, image: ArrayLike) -> np.ndarray:
        """Return an image as the model sees it.

        Parameters
        ----------
        image : array-like of shape (height, width) or (height, width, 3)
            A grey or RGB image.

        Returns
        -------
        prepared : ndarray of shape (height, width), or (height, width, 3) in colour
            It is in float32. Without whitening, white is 1.
        """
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
        """Return distinct random patches of the prepared image.

        Parameters
        ----------
        image : array-like of shape (height, width) or (height, width, 3)
            A grey or RGB image.
        count : int
            The number of patches. An image that has fewer gives all of its own.
        random : numpy.random.Generator
            The source of the random positions.

        Returns
        -------
        patches : ndarray of shape (patches, features)
            Flattened patches in float32, from left to right and then from top to bottom.
        """
        view = windows(self.prepare(image), self.size)
        available = view.shape[0] * view.shape[1]
        chosen = np.sort(random.choice(available, min(count, available), replace=False))
        tops, lefts = np.divmod(chosen, view.shape[1])
        return view[tops, lefts].reshape(len(chosen), -1)
