"""`pauca denoise` and `pauca inpaint`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pauca.cli.terminal import Jobs, about, check_outputs, counted, say

if TYPE_CHECKING:
    from pauca.files.exact_images import Picture

ImageFile = Annotated[Path, Argument(metavar="IMAGE", help="An image, or an .npy file of one.")]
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
    jobs: Jobs = None,
) -> None:
    """Remove noise from an image, and keep its depth and alpha channel.

    \b
    Example:
      pauca denoise noisy.png -o clean.png
      pauca denoise scan.tif -o clean.tif --sigma 600
    """
    from pauca import images
    from pauca.files.exact_images import write_picture

    picture = _read(image_file, output)
    with about(image_file):
        if sigma is None:
            sigma = images.estimate_noise(picture.pixels)
            say(f"The noise has a standard deviation of about {sigma:.3g}")
        pixels = images.denoise(picture.pixels, sigma, n_jobs=jobs, verbose=True)
    write_picture(output, picture._replace(pixels=pixels))
    say(f"Wrote {output}")


def inpaint(
    image_file: ImageFile,
    mask_file: Annotated[
        Path, Argument(metavar="MASK", help="Of the same size: white where pixels are missing.")
    ],
    output: Output,
    jobs: Jobs = None,
) -> None:
    """Fill in an image's missing pixels, and leave the others as they are.

    \b
    Example:
      pauca inpaint scratched.png scratches.png -o mended.png
    """
    import numpy as np

    from pauca import images
    from pauca.files.exact_images import read_picture, write_picture

    picture = _read(image_file, output, mask_file)
    with about(mask_file):
        layers = np.atleast_3d(read_picture(mask_file).pixels).astype(np.float32)
        has_alpha = layers.shape[2] % 2 == 0
        shades = layers[..., : layers.shape[2] - has_alpha].max(axis=2)
        if has_alpha and np.ptp(layers[..., -1]):  # strokes on a clear layer, in any colour
            shades = layers[..., -1]
        mask = shades > shades.max() / 2
        if not mask.any():
            raise ValueError("it marks no pixel; paint the missing ones white")
    with about(image_file):
        pixels = images.inpaint(picture.pixels, mask, n_jobs=jobs, verbose=True)
    write_picture(output, picture._replace(pixels=pixels))
    say(f"Filled in {counted(int(mask.sum()), 'pixel')}, {mask.mean():.1%} of the image")
    say(f"Wrote {output}")


def _read(image_file: Path, output: Path, *others: Path) -> Picture:
    from pauca.files.exact_images import read_picture, require_format

    check_outputs([output], [image_file, *others])
    with about(image_file):
        picture = read_picture(image_file)
    require_format(output, picture.pixels)
    return picture
