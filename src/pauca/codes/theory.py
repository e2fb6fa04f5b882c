"""What random codes can do, in closed form. A word has `n_active` ones among `n_units`."""

from collections.abc import Callable
from decimal import Decimal, localcontext
from math import comb
from numbers import Integral

from pauca._core.checks import require_number


def capacity(n_units: int, n_active: int | None = None) -> int:
    """The number of different words; with no `n_active`, of all words. `math.log2` gives bits."""
    require_words(n_units, n_active or 0)
    return 2**n_units if n_active is None else comb(n_units, n_active)


def ghost_probability(n_units: int, n_active: int, n_superposed: int) -> float:
    """That another random word lies wholly within the union of `n_superposed` random words."""
    require_words(n_units, n_active)
    require_number(n_superposed, "n_superposed", 0, kind=Integral)
    return all_covered(n_units, n_active, n_superposed, lambda missed: missed)


def identification_probability(
    n_units: int, n_active: int, n_surviving: int, n_items: int
) -> float:
    """That `n_surviving` of a word's ones fit no other of `n_items` random words."""
    require_words(n_units, n_active)
    require_number(n_surviving, "n_surviving", 0, n_active, Integral)
    require_number(n_items, "n_items", 1, kind=Integral)
    return (1 - comb(n_active, n_surviving) / comb(n_units, n_surviving)) ** (n_items - 1)


def separable_labellings(n_items: int, n_dimensions: int) -> int:
    """Of the 2^n_items, how many a plane can make of points in general position (Cover, 1965)."""
    require_number(n_items, "n_items", 1, kind=Integral)
    require_number(n_dimensions, "n_dimensions", 0, kind=Integral)
    return 2 * sum(comb(n_items - 1, j) for j in range(min(n_dimensions + 1, n_items)))


def all_covered(
    n_units: int, n_active: int, n_times: int, stays_clear: Callable[[Decimal], Decimal]
) -> float:
    """That each of a word's ones is covered after so many times, by inclusion and exclusion.

    `stays_clear` takes the chance that one random word misses some units, and gives the chance
    that none of them gets covered in one time. The terms cancel almost wholly, so they have the
    digits to reach the least float.
    """
    if not n_times:
        return float(n_active == 0)
    with localcontext(prec=350 + n_active // 3 + len(str(n_times))):
        words, total = Decimal(comb(n_units, n_active)), Decimal(0)
        for j in range(n_active + 1):
            clear = stays_clear(comb(n_units - j, n_active) / words)
            total += (-1) ** j * comb(n_active, j) * clear ** int(n_times)
    return max(0.0, float(total))


def require_words(n_units: int, n_active: int) -> None:
    require_number(n_units, "n_units", 1, kind=Integral)
    require_number(n_active, "n_active", 0, n_units, Integral)


def willshaw_spurious(n_units: int, n_active: int, n_pairs: int) -> float:
    """The expected spurious ones in a recall, for random words of this kind on both sides.

    The textbook's (n_units - n_active) * fill ** n_active is too low: synapses are not independent.
    """
    require_words(n_units, n_active)
    require_number(n_pairs, "n_pairs", 1, kind=Integral)
    return (n_units - n_active) * all_covered(
        n_units,
        n_active,
        n_pairs - 1,
        lambda missed: 1 - (1 - missed) * int(n_active) / int(n_units),
    )


def willshaw_capacity(n_units: int, n_active: int, spurious: float = 1.0) -> int:
    """The most random pairs for which a recall has no more than this many spurious ones."""
    require_number(n_active, "n_active", 1, n_units - 1, Integral)
    require_number(spurious, "spurious", 0, (n_units - n_active) / 2)
    low, high = 1, 2
    while willshaw_spurious(n_units, n_active, high) <= spurious:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (
            (middle, high)
            if willshaw_spurious(n_units, n_active, middle) <= spurious
            else (low, middle)
        )
    return low
