"""Denoising beside BM3D, and inpainting beside biharmonic filling."""

from functools import partial
from pathlib import Path

import bm3d
import numpy as np
from PIL import Image
from skimage import data
from skimage.restoration import inpaint_biharmonic

from benchmarks.measuring import header, row, timed
from pauca.images import denoise, inpaint

SIGMA, SEED = 25, 1
TUNING = ["camera", "coins", "brick", "grass", "gravel", "astronaut", "chelsea", "coffee"]
HELD_OUT = ["moon", "text", "page", "clock", "rocket", "immunohistochemistry"]


def photographs():
    draw_figure()  # which also compiles
    for title, names in ("used in tuning", TUNING), ("held out", HELD_OUT):
        print(f"\nPhotographs {title}. Figures are PSNR in dB.\n")
        denoising = "denoised", "sigma unknown", "BM3D", "seconds", "times faster"
        header("photograph", *denoising, "inpainted", "biharmonic", "seconds")
        results = [_race(name) for name in names]
        _show("mean", np.mean(results, axis=0))


def draw_figure():
    clean, random = data.astronaut()[20:220, 120:320], np.random.default_rng(SEED)
    noisy = np.uint8((clean + SIGMA * random.standard_normal(clean.shape)).clip(0, 255))
    mask = random.random(clean.shape[:2]) < 0.5
    holed = clean * ~mask[..., None]
    panels = [
        np.pad(each, [(0, 0), (3, 3), (0, 0)], constant_values=255)
        for each in (noisy, denoise(noisy), holed, inpaint(holed, mask))
    ]
    Image.fromarray(np.hstack(panels)).save(
        Path(__file__).parents[1] / "docs/figures/restoration.png"
    )


def _race(name):
    clean, random = np.float64(getattr(data, name)()), np.random.default_rng(SEED)
    noisy, mask = (
        clean + SIGMA * random.standard_normal(clean.shape),
        random.random(clean.shape[:2]) < 0.5,
    )
    holed, axis, profile = clean.copy(), -1 if clean.ndim == 3 else None, bm3d.BM3DProfile()
    holed[mask], profile.num_threads = 0, 1

    def psnr(restored):
        return 10 * np.log10(255**2 / np.mean((restored.clip(0, 255) - clean) ** 2))

    seconds, ours = timed(partial(denoise, noisy, SIGMA, n_jobs=1))
    peer = bm3d.bm3d_rgb if axis else bm3d.bm3d
    their_seconds, theirs = timed(partial(peer, noisy / 255, SIGMA / 255, profile))
    filling, filled = timed(partial(inpaint, holed, mask, n_jobs=1))
    smooth = inpaint_biharmonic(holed, mask, channel_axis=axis)
    denoising = psnr(ours), psnr(denoise(noisy, n_jobs=1)), psnr(255 * theirs), seconds
    result = *denoising, their_seconds / seconds, psnr(filled), psnr(smooth), filling
    _show(name, result)
    return result


def _show(name, result):
    formats = [".2f"] * 3 + [".1f"] * 2 + [".2f"] * 2 + [".1f"]
    row(name, *map(format, result, formats))
