"""Estimate groups of similar patches together, and average them where they overlap.

Planes are in units of the noise, and laid out as `groups_kernel` describes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.fft

from pauca._core.workers import Workers
from pauca.blocks.matrices import diagonal, invert
from pauca.images.groups_kernel import LARGEST, MARGIN, cut_out, lay_back, similar_patches
from pauca.images.patching import corners

LEAST_SIDE = 64 + LARGEST  # the widest search must fit
_BATCH = 32  # groups; their arrays then stay in the cache

# What it takes to stand out from noise of variance 1.
_SHARED_ERRORS = 1.6  # standard errors, for an atom's variance over a group
_OWN_SQUARE, _MEAN_SQUARE = 1.3, 7.0  # for one patch's code on it, and for a group's mean


class Grouping(NamedTuple):
    size: int
    step: int  # between the patches that lead a group
    members: int
    reach: int = 16


class Groups:
    def __init__(self, guide: np.ndarray, grouping: Grouping, workers: Workers) -> None:
        """Patches are matched on the first plane of `guide`."""
        self._size, self._shape, self._workers = grouping.size, guide.shape, workers
        _, height, stride = guide.shape
        tops, lefts = corners((height, stride - MARGIN), grouping.size, grouping.step)
        self._leaders = leaders = (tops[:, None] * stride + lefts).ravel()

        def step(part: slice) -> np.ndarray:
            return similar_patches(
                guide[:1], leaders[part], grouping.size, grouping.reach, grouping.members
            )

        self._members = np.concatenate(list(workers.map(step, len(leaders), 1024)))

    def sparse_coded(self, noisy: np.ndarray) -> np.ndarray:
        """Simultaneous sparse coding, on an orthogonal dictionary that is learned from the image.

        A group shares the atoms on which it varies more than noise would.
        """
        sample = cut_out(noisy, self._leaders[None, :: 1 + len(self._leaders) // 8000], self._size)[
            0
        ]
        atoms = np.linalg.eigh(np.cov(sample.T))[1].astype(np.float32)

        def estimate(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            count = members.shape[1]
            codes, means = _centred(cut_out(noisy, members, self._size) @ atoms)
            squares = codes * codes
            shared = _means(squares) > 1 + _SHARED_ERRORS * (2 / count) ** 0.5
            used, in_mean = shared & (squares > _OWN_SQUARE), means * means * count > _MEAN_SQUARE
            codes *= used
            codes += means * in_mean
            return codes @ atoms.T, shared.sum(axis=(1, 2)) * count / 2 + in_mean.sum(axis=(1, 2))

        return self._averaged(estimate)

    def filtered(self, noisy: np.ndarray, pilot: np.ndarray, noise: float) -> np.ndarray:
        """Each group's posterior mean, for a Gaussian with the covariance of its pilot patches."""
        cosines = scipy.fft.dct(np.eye(self._size, dtype=np.float32), norm="ortho")
        cosines = np.kron(np.eye(len(noisy), dtype=np.float32), np.kron(cosines, cosines))

        def estimate(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            guides, guide_means = _centred(cut_out(pilot, members, self._size))
            patches, means = _centred(cut_out(noisy, members, self._size))
            count, length = guides.shape[1:]
            gram = guides.mT @ guides if length <= count else guides @ guides.mT
            ridge = count * noise + 1e-6 * diagonal(gram).sum(axis=1, keepdims=True)
            diagonal(gram)[...] += ridge
            inverse, ridge = invert(gram)[0].astype(np.float32), ridge[..., None]
            if length <= count:
                patches -= patches @ (ridge * inverse)
            else:
                patches = (patches @ guides.mT) @ inverse @ guides
            energies = count * (guide_means[:, 0] @ cosines) ** 2
            patches += ((means[:, 0] @ cosines * (energies / (energies + 2 * noise))) @ cosines.T)[
                :, None
            ]
            return patches, (1 - ridge[..., 0] * diagonal(inverse)).sum(axis=1).clip(0)

        return self._averaged(estimate)

    def _averaged(
        self, estimate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    ) -> np.ndarray:
        """`estimate` also gives each group's degrees of freedom; fewer let less noise in."""
        sums = np.zeros((self._shape[0] + 1, *self._shape[1:]), np.float32)
        taper = np.kaiser(self._size, 2).astype(np.float32)
        window = np.outer(taper, np.pad(taper, (0, LARGEST - self._size)))

        def step(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            patches, freedom = estimate(self._members[part])
            return patches, self._members[part], (1 / (1 + freedom)).astype(np.float32)

        for patches, members, weights in self._workers.map(step, len(self._members), _BATCH):
            lay_back(patches, members, weights, window, sums)
        return sums[:-1] / np.maximum(sums[-1], 1e-30)


def _means(patches: np.ndarray) -> np.ndarray:
    return np.full((1, patches.shape[1]), 1 / patches.shape[1], np.float32) @ patches


def _centred(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = _means(patches)
    patches -= means
    return patches, means
