"""A dictionary that is known, and how much of it is found."""

import numpy as np


def planted(seed, n_rows=1500, shape=(50, 20), used=3, decibels=20):
    """The experiment of Aharon, Elad and Bruckstein (2006): rows, atoms, and the noise's sd."""
    random = np.random.default_rng(seed)
    atoms = random.standard_normal(shape)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    chosen = random.random((n_rows, shape[0])).argsort(axis=1) < used
    clean = (chosen * random.standard_normal(chosen.shape)) @ atoms
    noise = clean.std() * 10 ** (-decibels / 20)
    return clean + noise * random.standard_normal(clean.shape), atoms, noise


def recovered(atoms, found):
    return int((np.abs(atoms @ found.T).max(axis=1) > 0.99).sum())
