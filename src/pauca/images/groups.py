"""Estimate groups of similar patches together, and average them where they overlap.

Block matching and weighted aggregation are those of BM3D (Dabov, Foi, Katkovnik and Egiazarian,
2007). A group is estimated by simultaneous sparse coding (Mairal, Bach, Ponce, Sapiro and
Zisserman, 2009), or by the Wiener filter of non-local Bayes (Lebrun, Buades and Morel, 2013).

Planes are in units of the noise, and laid out as `groups_kernel` describes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.fft

from pauca._core.workers import Workers
from pauca.blocks.matrices import diagonal, invert
from pauca.images.groups_kernel import (
    MARGIN,
    MAX_PATCH_SIZE,
    aggregate_patches,
    extract_patches,
    match_patches,
)
from pauca.images.patching import corners

# The widest search window, of radius 32, must fit in the planes together with a patch.
MIN_PLANE_SIDE = 64 + MAX_PATCH_SIZE

# Matching this many reference patches is enough work to hand to a thread.
_REFERENCES_PER_BLOCK = 1024
# The arrays of this many groups stay in the cache while they are estimated.
_GROUPS_PER_BLOCK = 32
# This many patches fix the principal axes well, and more only take longer.
_MAX_DICTIONARY_SAMPLE = 8000

# Three thresholds say what stands out from noise of variance 1. Each trades noise that is kept
# against detail that is lost, and was chosen on the benchmarks.
# A group shares an atom if its variance on it is this many standard errors above 1.
_SHARED_ATOM_Z_SCORE = 1.6
# A patch keeps its code on a shared atom if the code's square is above this.
_MIN_SQUARED_CODE = 1.3
# A group keeps its mean code on an atom if the square of that mean's z-score is above this.
_MIN_SQUARED_MEAN_Z_SCORE = 7.0

# A ridge of this fraction of the trace keeps a Gram matrix invertible in float32.
_RELATIVE_RIDGE = 1e-6
# A group's mean is filtered as if it had this multiple of its noise; chosen on the benchmarks.
_MEAN_NOISE_FACTOR = 2
# BM3D's Kaiser window, which softens the borders of patches when they are averaged.
_KAISER_BETA = 2
# This spares the margin, which no patch covers, a division by zero.
_MIN_TOTAL_WEIGHT = 1e-30

_GroupEstimator = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Takes (groups, members) corners. Gives the patches' estimates and the degrees of freedom."""


class BlockMatching(NamedTuple):
    """How to gather patches into groups."""

    patch_size: int
    stride: int  # between the reference patches, each of which has a group
    group_size: int
    search_radius: int = 16  # the least that the kernel's vectors allow


class PatchGroups:
    """The groups of patches most like each reference patch, in the first plane of `guide`."""

    def __init__(self, guide: np.ndarray, matching: BlockMatching, workers: Workers) -> None:
        self._patch_size = matching.patch_size
        self._shape = guide.shape
        self._workers = workers

        _, height, row_length = guide.shape
        tops, lefts = corners((height, row_length - MARGIN), matching.patch_size, matching.stride)
        self._references = (tops[:, None] * row_length + lefts).ravel()

        def match(block: slice) -> np.ndarray:
            return match_patches(
                guide[:1],
                self._references[block],
                matching.patch_size,
                matching.search_radius,
                matching.group_size,
            )

        matches = workers.map(match, len(self._references), _REFERENCES_PER_BLOCK)
        self._members = np.concatenate(list(matches))

    def sparse_code(self, noisy: np.ndarray) -> np.ndarray:
        """Return the planes after simultaneous sparse coding of each group.

        The dictionary is the principal axes of the image's own patches. A group shares the atoms on
        which it varies more than noise would.
        """
        sample_stride = 1 + len(self._references) // _MAX_DICTIONARY_SAMPLE
        sample = self._patches(noisy, self._references[None, ::sample_stride])[0]
        atoms = np.linalg.eigh(np.cov(sample.T)).eigenvectors.astype(np.float32)

        def estimate(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            group_size = members.shape[1]
            codes, means = _centre(self._patches(noisy, members) @ atoms)
            squares = codes * codes

            standard_error = (2 / group_size) ** 0.5  # of the variance of pure noise
            is_shared = _group_means(squares) > 1 + _SHARED_ATOM_Z_SCORE * standard_error
            keeps_mean = means * means * group_size > _MIN_SQUARED_MEAN_Z_SCORE
            codes *= is_shared & (squares > _MIN_SQUARED_CODE)
            codes += means * keeps_mean

            # Half of a group's patches are taken to use each shared atom.
            n_codes = is_shared.sum(axis=(1, 2)) * group_size / 2
            return codes @ atoms.T, n_codes + keeps_mean.sum(axis=(1, 2))

        return self._aggregate(estimate)

    def wiener_filter(
        self, noisy: np.ndarray, pilot: np.ndarray, noise_variance: float
    ) -> np.ndarray:
        """Return the planes with each group at its posterior mean.

        The prior is a Gaussian with the covariance of the same patches in the `pilot` estimate.
        """
        dct = scipy.fft.dct(np.eye(self._patch_size, dtype=np.float32), norm="ortho")
        dct = np.kron(np.eye(len(noisy), dtype=np.float32), np.kron(dct, dct))

        def estimate(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            pilots, pilot_means = _centre(self._patches(pilot, members))
            patches, means = _centre(self._patches(noisy, members))
            group_size, n_features = pilots.shape[1:]

            # The two Gram matrices give the same filter, so invert the smaller.
            in_feature_space = n_features <= group_size
            gram = pilots.mT @ pilots if in_feature_space else pilots @ pilots.mT
            trace = diagonal(gram).sum(axis=1, keepdims=True)
            ridge = group_size * noise_variance + _RELATIVE_RIDGE * trace
            diagonal(gram)[...] += ridge
            inverse = invert(gram)[0].astype(np.float32)
            if in_feature_space:
                patches -= patches @ (ridge[..., None] * inverse)
            else:
                patches = (patches @ pilots.mT) @ inverse @ pilots

            # A group's mean has no covariance to go by, so it is filtered in the cosine basis.
            energies = group_size * (pilot_means[:, 0] @ dct) ** 2
            gains = energies / (energies + _MEAN_NOISE_FACTOR * noise_variance)
            patches += ((means[:, 0] @ dct * gains) @ dct.T)[:, None]

            degrees_of_freedom = (1 - ridge * diagonal(inverse)).sum(axis=1).clip(0)
            return patches, degrees_of_freedom

        return self._aggregate(estimate)

    def _patches(self, planes: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Return the patches at these corners, with shape (groups, members, features)."""
        return extract_patches(planes, members, self._patch_size)

    def _aggregate(self, estimate: _GroupEstimator) -> np.ndarray:
        """Return the planes that are the weighted average of all the groups' estimated patches.

        A group with fewer degrees of freedom lets less noise in, so it gets more weight.
        """
        n_channels, height, row_length = self._shape
        sums = np.zeros((n_channels + 1, height, row_length), np.float32)
        taper = np.kaiser(self._patch_size, _KAISER_BETA).astype(np.float32)
        window = np.outer(taper, np.pad(taper, (0, MAX_PATCH_SIZE - self._patch_size)))

        def estimate_block(block: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            members = self._members[block]
            patches, degrees_of_freedom = estimate(members)
            return patches, members, (1 / (1 + degrees_of_freedom)).astype(np.float32)

        estimates = self._workers.map(estimate_block, len(self._members), _GROUPS_PER_BLOCK)
        for patches, members, weights in estimates:
            aggregate_patches(patches, members, weights, window, sums)
        return sums[:-1] / np.maximum(sums[-1], _MIN_TOTAL_WEIGHT)


def _group_means(patches: np.ndarray) -> np.ndarray:
    """Return (groups, 1, features) means, by a product, which is quicker than `mean`."""
    group_size = patches.shape[1]
    return np.full((1, group_size), 1 / group_size, np.float32) @ patches


def _centre(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Subtract each group's mean in place, and return the patches and those means."""
    means = _group_means(patches)
    patches -= means
    return patches, means
