"""Masks, as people paint them."""

from pathlib import Path

import numpy as np

from pauca.files.images.reading import frames_of, open_image


def read_mask(path: Path) -> np.ndarray:
    """Return where an image is white, or has strokes on a transparent layer."""
    with open_image(path) as image:
        if image.n_frames > 1:
            raise ValueError(f"it has {image.n_frames} frames; give one mask for all the slices")
        (frame,) = frames_of(image, path)
    layers = frame.pixels.astype(np.float32)
    shades = layers[..., frame.bands[0]].max(axis=2)
    if frame.zero_is_white:
        shades = shades.max() - shades
    if frame.alpha is not None and np.ptp(layers[..., frame.alpha]):  # strokes on a clear layer
        shades = layers[..., frame.alpha]
    if not (mask := shades > shades.max() / 2).any():
        raise ValueError("it marks no pixel; paint the missing ones white")
    return mask
