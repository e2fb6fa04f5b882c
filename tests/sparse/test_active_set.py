import numpy as np
from numba import njit
from numpy.testing import assert_allclose

from pauca.sparse.solvers.kernels.active_set import append, empty_set, remove, solve


@njit
def add_atom(active, size, atom, gram):
    for i in range(size):
        active.rhs[i] = gram[active.atoms[i], atom]
    append(active, size, atom, gram[atom, atom] - solve(active, size))


@njit
def solve_then_remove(active, size, index):
    return solve(active, size) - remove(active, size, index)


def test_factor_tracks_the_inverse_as_atoms_come_and_go():
    random = np.random.default_rng(0)
    D = random.standard_normal((60, 80))
    gram, target = D @ D.T, random.standard_normal(60)
    active, size = empty_set(60), 0
    for wanted in 40, 10, 34, 15, 17, 1, 50:  # crosses the ends of vectors both ways
        while size < wanted:
            add_atom(
                active, size, random.choice(np.setdiff1d(range(60), active.atoms[:size])), gram
            )
            size += 1
        while size > wanted:
            active.rhs[:size] = target[active.atoms[:size]]
            energy = solve_then_remove(active, size, random.integers(size))
            size -= 1
            used = active.atoms[:size]
            expected = np.linalg.solve(gram[np.ix_(used, used)], target[used])
            assert_allclose(active.solution[:size], expected, atol=1e-12)
            assert_allclose(energy, expected @ target[used], atol=1e-12)
        used, factor = active.atoms[:size], active.factor[:size, :size]
        assert_allclose(factor.T @ factor, np.linalg.inv(gram[np.ix_(used, used)]), atol=1e-12)
