"""Fit Gabor functions to atoms, all at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix, require_finite
from pauca._core.workers import blocks

_OCTAVE = np.sqrt(np.log(2) / 2) / np.pi
_STEPS, _PADDING = 25, 4
_SHAPES = ((1.0, 1.0), (0.5, 1.6))  # first guesses at the two widths, in units of the energy's


def fit_gabors(atoms: ArrayLike, shape: Sequence[int]) -> Any:
    """A pandas frame with the least-squares Gabor function of each atom, as a patch of this shape.

    With u across the stripes and w along them, from the centre (x, y) in pixels, that function is

        amplitude * exp(-u^2 / (2 width^2) - w^2 / (2 length^2)) * cos(2 pi frequency u + phase)

    `orientation` is that of u, in degrees from rightwards towards downwards, so 0 has upright
    stripes. `frequency` is in cycles a pixel. `bandwidth` is the full width at half height in
    octaves, and NaN for a blob, which passes the lowest frequencies too. `r_squared` is the share
    of the atom's energy that is fitted. Colour channels are averaged.
    """
    import pandas as pd

    rows = as_matrix(atoms, "atoms").astype(np.float64)
    require_finite(rows, "atoms")
    if len(shape) not in (2, 3) or np.prod(shape) != rows.shape[1] or min(shape[:2]) < 3:
        raise ValueError(
            f"Atoms of {rows.shape[1]} features are not patches of shape {tuple(shape)}, "
            "from 3 x 3 up"
        )
    images = rows.reshape(len(rows), *shape[:2], -1).mean(axis=-1)
    norms = np.linalg.norm(images, axis=(1, 2))
    images /= np.where(norms > 0, norms, 1)[:, None, None]
    parts = blocks(len(images), 1 + 2**13 // images[0].size)
    fits = np.vstack([_best_fits(images[part]) for part in parts])
    fits[norms == 0] = np.nan
    x, y, angle, frequency, log_width, log_length, even, odd, misfit = fits.T
    # Turning u round, or changing the frequency's sign, mirrors the phase.
    mirrored = np.where((angle // np.pi % 2 == 1) ^ (frequency < 0), -1, 1)
    cycles = abs(frequency) * np.exp(log_width)
    return pd.DataFrame(
        {
            "x": x,
            "y": y,
            "orientation": np.degrees(angle % np.pi),
            "frequency": abs(frequency),
            "phase": np.arctan2(-mirrored * odd, even),
            "width": np.exp(log_width),
            "length": np.exp(log_length),
            "amplitude": np.hypot(even, odd) * norms,
            "bandwidth": np.log2(
                (cycles + _OCTAVE) / np.where(cycles > _OCTAVE, cycles - _OCTAVE, np.nan)
            ),
            "r_squared": 1 - misfit,
        }
    )


def gabor_patches(fits: Any, shape: Sequence[int]) -> np.ndarray:
    """The functions in such a frame, as flattened grey patches."""
    even, odd = (
        fits["amplitude"] * np.cos(fits["phase"]),
        -fits["amplitude"] * np.sin(fits["phase"]),
    )
    place = fits["x"], fits["y"], np.radians(fits["orientation"]), fits["frequency"]
    return _gabors(
        np.transpose([*place, np.log(fits["width"]), np.log(fits["length"]), even, odd]), shape
    )[0]


def _best_fits(images: np.ndarray) -> np.ndarray:
    """Parameters and misfit, by Levenberg and Marquardt's method from each start."""
    shape, targets = images.shape[1:], np.tile(images.reshape(len(images), -1), (len(_SHAPES), 1))
    best = np.vstack([_start(images, *widths) for widths in _SHAPES])
    waves = _gabors(best, shape)[1][:, 6:]
    best[:, 6:] = np.linalg.solve(waves @ waves.mT + 1e-6 * np.eye(2), waves @ targets[..., None])[
        ..., 0
    ]
    values, slopes = _gabors(best, shape)
    misfits, damping = ((targets - values) ** 2).sum(axis=1), np.full(len(best), 0.01)
    for _ in range(_STEPS):
        curvature = slopes @ slopes.mT
        curvature += (damping[:, None, None] * curvature + 1e-9) * np.eye(8)
        trial = best + np.linalg.solve(curvature, slopes @ (targets - values)[..., None])[..., 0]
        trial[:, 4:6] = trial[:, 4:6].clip(np.log(0.3), np.log(4 * max(shape)))
        new_values, new_slopes = _gabors(trial, shape)
        new_misfits = ((targets - new_values) ** 2).sum(axis=1)
        better = new_misfits < misfits
        for kept, new in (
            (best, trial),
            (values, new_values),
            (slopes, new_slopes),
            (misfits, new_misfits),
        ):
            kept[better] = new[better]
        damping *= np.where(better, 0.3, 5)
    fits = np.c_[best, misfits].reshape(len(_SHAPES), len(images), -1)
    return fits[fits[..., -1].argmin(axis=0), range(len(images))]


def _start(images: np.ndarray, across: float, along: float) -> np.ndarray:
    """The wave from the Fourier peak, and the envelope from where the energy lies."""
    sides = [_PADDING * length for length in images.shape[1:]]
    spectra = abs(np.fft.rfft2(images, sides))
    down, right = np.unravel_index(
        spectra.reshape(len(images), -1).argmax(axis=1), spectra.shape[1:]
    )
    down, right = np.fft.fftfreq(sides[0])[down], right / sides[1]
    places, energy = (
        np.indices(images.shape[1:]).reshape(2, -1),
        images.reshape(len(images), -1) ** 4,
    )
    energy /= energy.sum(axis=1, keepdims=True) + 1e-300
    centres = energy @ places.T
    spread = np.sqrt(
        2 * np.maximum(energy @ (places**2).sum(axis=0) - (centres**2).sum(axis=1), 0.3)
    )
    wave = np.arctan2(down, right), np.maximum(np.hypot(down, right), 0.02)
    return np.transpose(
        [
            *centres.T[::-1],
            *wave,
            np.log(across * spread),
            np.log(along * spread),
            1 + 0 * spread,
            0 * spread,
        ]
    )


def _gabors(parameters: np.ndarray, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Their values, and their slopes by each parameter."""
    x, y, angle, frequency, log_width, log_length, even, odd = parameters.T[..., None]
    down, right = np.indices(shape[:2]).reshape(2, -1)
    cos, sin, a, b = np.cos(angle), np.sin(angle), np.exp(-2 * log_width), np.exp(-2 * log_length)
    u, w = (right - x) * cos + (down - y) * sin, (down - y) * cos - (right - x) * sin
    envelope, turns = np.exp(-(a * u * u + b * w * w) / 2), np.float32(2 * np.pi * frequency * u)
    cosine, sine = envelope * np.cos(turns), envelope * np.sin(turns)
    values, by_phase = even * cosine + odd * sine, 2 * np.pi * (odd * cosine - even * sine)
    by_u, by_w = frequency * by_phase - a * u * values, -b * w * values
    by_place = sin * by_w - cos * by_u, -sin * by_u - cos * by_w, w * by_u - u * by_w
    return values, np.stack(
        [*by_place, u * by_phase, a * u * u * values, -w * by_w, cosine, sine], axis=1
    )
