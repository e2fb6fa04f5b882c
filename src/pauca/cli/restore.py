"""`pauca denoise` and `pauca inpaint`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pauca._core.errors import naming
from pauca._core.text import counted
from pauca.cli.options import Jobs
from pauca.cli.tables import Sheet
from pauca.cli.terminal import say
from pauca.files.outputs import check_outputs

if TYPE_CHECKING:
    import numpy as np

ImageFile = Annotated[
    Path, Argument(metavar="IMAGE", help="An image or a stack, or an .npy or MATLAB file of one.")
]
Output = Annotated[Path, Option("--output", "-o", help="The image to write.")]


def denoise(
    image_file: ImageFile,
    output: Output,
    sigma: Annotated[
        float | None,
        Option(
            min=0, help="The noise's standard deviation, in pixel values.  [default: estimated]"
        ),
    ] = None,
    sheet: Sheet = None,
    jobs: Jobs = None,
) -> None:
    """Remove noise from each slice and channel of an image, and keep all else.

    \b
    Example:
      pauca denoise noisy.png -o clean.png
      pauca denoise scan.tif -o clean.tif --sigma 600
    """
    from pauca import images

    sigmas = []

    def restore(band: np.ndarray, verbose: bool) -> np.ndarray:
        sigmas.append(images.estimate_noise(band) if sigma is None else sigma)
        return images.denoise(band, sigmas[-1], n_jobs=jobs, verbose=verbose)

    check_outputs([output], [image_file])
    _restore(image_file, sheet, output, restore)
    if sigma is None:
        ends = dict.fromkeys(f"{end:.3g}" for end in (min(sigmas), max(sigmas)))
        say(f"The noise has a standard deviation of about {' to '.join(ends)}")
    say(f"Wrote {output}")


def inpaint(
    image_file: ImageFile,
    mask_file: Annotated[
        Path, Argument(metavar="MASK", help="Of the same size: white where pixels are missing.")
    ],
    output: Output,
    sheet: Sheet = None,
    jobs: Jobs = None,
) -> None:
    """Fill in an image's missing pixels, and leave the others as they are.

    \b
    Example:
      pauca inpaint scratched.png scratches.png -o mended.png
    """
    from pauca import images
    from pauca.files.images.masks import read_mask

    check_outputs([output], [image_file, mask_file])
    with naming(mask_file):
        mask = read_mask(mask_file)
    _restore(image_file, sheet, output, partial(images.inpaint, mask=mask, n_jobs=jobs), mask)
    say(f"Filled in {counted(int(mask.sum()), 'pixel')}, {mask.mean():.1%} of the image")
    say(f"Wrote {output}")


def _restore(
    path: Path,
    variable: str | None,
    output: Path,
    restore: Callable[..., np.ndarray],
    repainted: np.ndarray | bool = False,
) -> None:
    """Restore each band of each frame alone. `restore` takes one, and `verbose`."""
    from pauca._core.progress import progress
    from pauca.files.images import frames_of, open_image, require_format, write_image

    with ExitStack() as stack:
        with naming(path):
            image = stack.enter_context(open_image(path, variable))
            frames = list(frames_of(image, path))
        require_format(output, image, frames)
        has_many = len(frames) * len(frames[0].bands) > 1
        if has_many:
            height, width, channels = frames[0].pixels.shape
            size = f"{height:,} x {width:,} pixels, with {counted(channels, 'channel')}"
            say(f"{counted(len(frames), 'frame')} of {size}", err=True)
        with naming(path), progress("Restoring", has_many) as advance:
            for index, frame in enumerate(frames):
                frames[index] = frame.changed(partial(restore, verbose=not has_many), repainted)
                advance((index + 1) / len(frames))
        write_image(output, image, frames)
