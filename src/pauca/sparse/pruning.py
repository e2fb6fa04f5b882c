"""How much each atom of a dictionary would be missed, for dropping or replacing redundant ones.

An atom's energy is the sum of the squares of what it adds to the rows. Its saliency is the part
of that which its nearest stronger neighbour could not take over: `energy * (1 - cosine^2)`. Of two
neighbours only the weaker is discounted, so both never go at once.
"""

from pauca._core.devices import namespace
from pauca.sparse.arrays import Array


def saliencies(cosines: Array, energies: Array, part: slice = slice(None)) -> tuple[Array, Array]:
    """Return the saliencies of the atoms in `part`, and their cosines with the stronger atoms.

    `energies` is (atoms,). The cosines given and returned are (part, atoms), and those returned are
    zero for atoms that are not stronger.
    """
    xp = namespace(cosines)
    is_stronger = energies > energies[part][:, None]
    cosines = xp.where(is_stronger, cosines, 0)
    replaceable_share = xp.max(cosines**2, axis=1)
    return energies[part] * (1 - replaceable_share), cosines
