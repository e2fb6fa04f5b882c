"""The patches of image files, with one frame in memory at a time."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from pauca._core.errors import naming
from pauca._core.workers import blocks
from pauca.files.images.reading import frames_of, open_image
from pauca.images.patching import corners, windows
from pauca.images.recipe import PatchRecipe


def sample_patches(
    files: list[Path], recipe: PatchRecipe, count: int, seed: int, advance: Callable[[float], None]
) -> np.ndarray:
    """Return about `count` random patches as rows, with an equal share from each file."""
    for path in files:
        with naming(path), open_image(path):
            pass  # most bad files are found before any work

    random = np.random.default_rng(seed)
    samples = []
    for n_done, path in enumerate(files, 1):
        with naming(path), open_image(path) as image:
            for frame in frames_of(image, path):
                share = max(1, count // (len(files) * image.n_frames * len(frame.bands)))
                samples += [recipe.sample(band, share, random) for band in frame.as_shown()]
        advance(n_done / len(files))
    return np.concatenate(samples)


def patch_blocks(
    path: Path, recipe: PatchRecipe, stride: int, most_rows: int
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the patches of each band of each frame in blocks, with the share that is done."""
    with open_image(path) as image:
        for n_done, frame in enumerate(frames_of(image, path)):
            for band in frame.as_shown():
                view = windows(recipe.prepare(band), recipe.size)
                tops, lefts = corners(band.shape, recipe.size, stride)
                for strip in blocks(len(tops), max(1, most_rows // len(lefts))):
                    rows = view[tops[strip, None], lefts].reshape(-1, view[0, 0].size)
                    yield rows, (n_done + strip.stop / len(tops)) / image.n_frames
