"""Fit Gabor functions to many atoms at once, by the Levenberg-Marquardt method.

Within this module, a Gabor function is a row of eight parameters: x, y, angle, frequency,
log width, log length, and the amplitudes of its even (cosine) and odd (sine) parts.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix, require_finite
from pauca._core.workers import blocks

if TYPE_CHECKING:
    import pandas as pd

_LOG_SIZES = slice(4, 6)  # the parameters for the envelope's width and length
_AMPLITUDES = slice(6, 8)  # the parameters on which the function depends linearly

# An envelope of width s has a spectrum whose half width at half height is this over s.
_SPECTRAL_HALF_WIDTH = np.sqrt(np.log(2) / 2) / np.pi
# Atoms are fitted in blocks of about this many pixels, so that their Jacobians stay in the cache.
_PIXELS_PER_BLOCK = 2**13

# A round and an elongated start, as multiples of the energy's extent, across and along the stripes.
_INITIAL_ASPECTS = ((1.0, 1.0), (0.5, 1.6))
# Zero padding by this factor locates the Fourier peak between the patch's own frequencies.
_FFT_PADDING = 4
# A blob's peak is at frequency 0, where the odd part vanishes and the fit could not leave.
_MIN_INITIAL_FREQUENCY = 0.02
# An atom of a single pixel would otherwise start with no extent. This is in pixels squared.
_MIN_INITIAL_VARIANCE = 0.3

# All atoms step together, so there is a fixed number of steps: a trade of accuracy against time.
_N_STEPS = 25
# Marquardt's damping starts small, which is near to a Gauss-Newton step.
_INITIAL_DAMPING = 0.01
# It shrinks by this factor after a step that helps.
_DAMPING_DECREASE = 0.3
# It grows by this factor after a step that does not, which is undone.
_DAMPING_INCREASE = 5
# An envelope narrower than this, in pixels, covers a single pixel whatever its width.
_MIN_SIZE = 0.3
# An envelope wider than this many patches is flat whatever its width.
_MAX_SIZE_IN_PATCHES = 4
# This ridge keeps the amplitudes defined where the odd part is almost zero.
_AMPLITUDE_RIDGE = 1e-6
# This ridge keeps a step defined where a parameter has no effect.
_STEP_RIDGE = 1e-9
# This spares an atom of zeros a division by zero.
_TINY = 1e-300


def fit_gabors(atoms: ArrayLike, shape: Sequence[int]) -> pd.DataFrame:
    """Fit a Gabor function to each atom, by least squares.

    With u across the stripes and w along them, from the centre (x, y) in pixels, that function is

        amplitude * exp(-u^2 / (2 width^2) - w^2 / (2 length^2)) * cos(2 pi frequency u + phase)

    `orientation` is that of u, in degrees from rightwards towards downwards, so 0 has upright
    stripes. `frequency` is in cycles a pixel. `bandwidth` is the full width at half height in
    octaves, and NaN for a blob, which passes the lowest frequencies too. `r_squared` is the
    fraction of the atom's energy that is fitted.

    Parameters
    ----------
    atoms : array-like of shape (atoms, features)
        Flattened patches, such as a model's `components_`.
    shape : (height, width) or (height, width, channels)
        The shape of a patch, from 3 x 3 up. Colour channels are averaged.

    Returns
    -------
    fits : DataFrame of shape (atoms, 10)
        The columns are `x`, `y`, `orientation`, `frequency`, `phase`, `width`, `length`,
        `amplitude`, `bandwidth` and `r_squared`. An atom of zeros gets NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import images
    >>> y, x = np.indices((12, 12)) - 6
    >>> atom = np.exp(-(x**2 + y**2) / (2 * 2.0**2)) * np.cos(2 * np.pi * 0.25 * y)
    >>> fits = images.fit_gabors([atom.ravel()], shape=(12, 12))
    >>> fits.loc[0, ["orientation", "frequency", "width", "r_squared"]].round(2).tolist()
    [90.0, 0.25, 2.0, 1.0]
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

    atoms_per_block = 1 + _PIXELS_PER_BLOCK // images[0].size
    fits = np.vstack([_best_fits(images[block]) for block in blocks(len(images), atoms_per_block)])
    fits[norms == 0] = np.nan
    x, y, angle, frequency, log_width, log_length, even, odd, squared_error = fits.T

    # Reversing the direction of u, or the sign of the frequency, negates the phase.
    is_reversed = angle // np.pi % 2 == 1
    phase_sign = np.where(is_reversed ^ (frequency < 0), -1, 1)

    # The band's edges at half height, in cycles for each width of the envelope.
    cycles = abs(frequency) * np.exp(log_width)
    upper_edge = cycles + _SPECTRAL_HALF_WIDTH
    lower_edge = np.where(cycles > _SPECTRAL_HALF_WIDTH, cycles - _SPECTRAL_HALF_WIDTH, np.nan)
    return pd.DataFrame(
        {
            "x": x,
            "y": y,
            "orientation": np.degrees(angle % np.pi),
            "frequency": abs(frequency),
            "phase": np.arctan2(-phase_sign * odd, even),
            "width": np.exp(log_width),
            "length": np.exp(log_length),
            "amplitude": np.hypot(even, odd) * norms,
            "bandwidth": np.log2(upper_edge / lower_edge),
            "r_squared": 1 - squared_error,
        }
    )


def gabor_patches(fits: pd.DataFrame, shape: Sequence[int]) -> np.ndarray:
    """Draw Gabor functions as flattened grey patches.

    Parameters
    ----------
    fits : DataFrame
        A row for each function, with the parameters that `fit_gabors` gives.
    shape : (height, width)
        The shape of a patch. A number of channels is ignored.

    Returns
    -------
    patches : ndarray of shape (functions, height * width)

    Examples
    --------
    >>> import pandas as pd
    >>> from pauca import images
    >>> wave = {"orientation": 0, "frequency": 0.5, "phase": 0, "amplitude": 1}
    >>> fits = pd.DataFrame([{"x": 1, "y": 1, "width": 1, "length": 1, **wave}])
    >>> images.gabor_patches(fits, shape=(3, 3)).reshape(3, 3).round(1)
    array([[-0.4,  0.6, -0.4],
           [-0.6,  1. , -0.6],
           [-0.4,  0.6, -0.4]])
    """
    parameters = [
        fits["x"],
        fits["y"],
        np.radians(fits["orientation"]),
        fits["frequency"],
        np.log(fits["width"]),
        np.log(fits["length"]),
        fits["amplitude"] * np.cos(fits["phase"]),
        -fits["amplitude"] * np.sin(fits["phase"]),
    ]
    values, _ = _values_and_jacobians(np.transpose(parameters), shape)
    return values


def _best_fits(images: np.ndarray) -> np.ndarray:
    """Return the parameters and squared error from each image's best start, as (images, 9)."""
    n_starts = len(_INITIAL_ASPECTS)
    shape = images.shape[1:]
    targets = np.tile(images.reshape(len(images), -1), (n_starts, 1))
    parameters = np.vstack([_initial_parameters(images, *aspect) for aspect in _INITIAL_ASPECTS])

    # The amplitudes enter linearly, so they start at their least-squares values.
    _, jacobians = _values_and_jacobians(parameters, shape)
    basis = jacobians[:, _AMPLITUDES]
    gram = basis @ basis.mT + _AMPLITUDE_RIDGE * np.eye(2)
    parameters[:, _AMPLITUDES] = np.linalg.solve(gram, basis @ targets[..., None])[..., 0]

    parameters, squared_errors = _levenberg_marquardt(parameters, targets, shape)
    fits = np.c_[parameters, squared_errors].reshape(n_starts, len(images), -1)
    best_starts = fits[..., -1].argmin(axis=0)
    return fits[best_starts, range(len(images))]


def _levenberg_marquardt(
    parameters: np.ndarray, targets: np.ndarray, shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Improve (fits, 8) parameters in place, and return them with their squared errors."""
    values, jacobians = _values_and_jacobians(parameters, shape)
    squared_errors = ((targets - values) ** 2).sum(axis=1)
    damping = np.full(len(parameters), _INITIAL_DAMPING)
    log_size_bounds = np.log(_MIN_SIZE), np.log(_MAX_SIZE_IN_PATCHES * max(shape))
    identity = np.eye(parameters.shape[1])

    for _ in range(_N_STEPS):
        hessians = jacobians @ jacobians.mT  # the Gauss-Newton approximation
        hessians += (damping[:, None, None] * hessians + _STEP_RIDGE) * identity
        steps = np.linalg.solve(hessians, jacobians @ (targets - values)[..., None])[..., 0]
        trial = parameters + steps
        trial[:, _LOG_SIZES] = trial[:, _LOG_SIZES].clip(*log_size_bounds)

        trial_values, trial_jacobians = _values_and_jacobians(trial, shape)
        trial_errors = ((targets - trial_values) ** 2).sum(axis=1)
        accepted = trial_errors < squared_errors

        parameters[accepted] = trial[accepted]
        values[accepted] = trial_values[accepted]
        jacobians[accepted] = trial_jacobians[accepted]
        squared_errors[accepted] = trial_errors[accepted]
        damping *= np.where(accepted, _DAMPING_DECREASE, _DAMPING_INCREASE)
    return parameters, squared_errors


def _initial_parameters(images: np.ndarray, across: float, along: float) -> np.ndarray:
    """Return (images, 8) parameters: the wave from the Fourier peak, the envelope from moments."""
    n_images = len(images)
    padded_shape = [_FFT_PADDING * length for length in images.shape[1:]]
    spectra = abs(np.fft.rfft2(images, padded_shape))
    peaks = spectra.reshape(n_images, -1).argmax(axis=1)
    peak_rows, peak_columns = np.unravel_index(peaks, spectra.shape[1:])
    frequency_y = np.fft.fftfreq(padded_shape[0])[peak_rows]
    frequency_x = peak_columns / padded_shape[1]
    angle = np.arctan2(frequency_y, frequency_x)
    frequency = np.maximum(np.hypot(frequency_y, frequency_x), _MIN_INITIAL_FREQUENCY)

    # Fourth powers, not squares, keep a faint background from drawing the centre away.
    weights = images.reshape(n_images, -1) ** 4
    weights /= weights.sum(axis=1, keepdims=True) + _TINY
    coordinates = np.indices(images.shape[1:]).reshape(2, -1)
    centres = weights @ coordinates.T
    variance = weights @ (coordinates**2).sum(axis=0) - (centres**2).sum(axis=1)
    extent = np.sqrt(2 * np.maximum(variance, _MIN_INITIAL_VARIANCE))

    y, x = centres.T
    log_sizes = np.log(across * extent), np.log(along * extent)
    return np.transpose([x, y, angle, frequency, *log_sizes, np.ones(n_images), np.zeros(n_images)])


def _values_and_jacobians(
    parameters: np.ndarray, shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the functions, as (functions, pixels), and Jacobians, as (functions, 8, pixels)."""
    x, y, angle, frequency, log_width, log_length, even, odd = parameters.T[..., None]
    rows, columns = np.indices(shape[:2]).reshape(2, -1)
    cos, sin = np.cos(angle), np.sin(angle)
    u = (columns - x) * cos + (rows - y) * sin
    w = (rows - y) * cos - (columns - x) * sin

    precision_u = np.exp(-2 * log_width)
    precision_w = np.exp(-2 * log_length)
    envelope = np.exp(-(precision_u * u * u + precision_w * w * w) / 2)
    radians = np.float32(2 * np.pi * frequency * u)  # sines are much quicker in float32
    even_part = envelope * np.cos(radians)
    odd_part = envelope * np.sin(radians)
    values = even * even_part + odd * odd_part

    d_cycles = 2 * np.pi * (odd * even_part - even * odd_part)
    d_u = frequency * d_cycles - precision_u * u * values
    d_w = -precision_w * w * values
    derivatives = [
        sin * d_w - cos * d_u,  # x
        -sin * d_u - cos * d_w,  # y
        w * d_u - u * d_w,  # angle
        u * d_cycles,  # frequency
        precision_u * u * u * values,  # log width
        -w * d_w,  # log length
        even_part,
        odd_part,
    ]
    return values, np.stack(derivatives, axis=1)
