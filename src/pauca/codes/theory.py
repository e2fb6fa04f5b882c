"""What random codes can do, in closed form. A word has `n_active` ones among `n_units`."""

from collections.abc import Callable
from decimal import Decimal, localcontext
from math import comb
from numbers import Integral

from pauca._core.checks import require_number

# The least float64 is about 1e-324, so this many decimal places resolve any result in full.
_DECIMAL_PLACES = 350


def capacity(n_units: int, n_active: int | None = None) -> int:
    """Return the number of distinct words, whose `math.log2` is the capacity in bits.

    Parameters
    ----------
    n_units : int
        The length of a word.
    n_active : int, optional
        The number of ones in a word. By default, words with any number are counted.

    Returns
    -------
    n_words : int

    Examples
    --------
    >>> from pauca import codes
    >>> codes.capacity(100, 5)
    75287520
    """
    _require_word_size(n_units, n_active or 0)
    return 2**n_units if n_active is None else comb(n_units, n_active)


def ghost_probability(n_units: int, n_active: int, n_superposed: int) -> float:
    """Return the probability that a random word lies wholly within a union of other random words.

    Parameters
    ----------
    n_units : int
        The length of a word.
    n_active : int
        The number of ones in a word.
    n_superposed : int
        The number of words in the union.

    Returns
    -------
    probability : float
        It is exact, by inclusion and exclusion.

    Examples
    --------
    >>> from pauca import codes
    >>> round(codes.ghost_probability(100, 5, n_superposed=10), 4)
    0.0092
    """
    _require_word_size(n_units, n_active)
    require_number(n_superposed, "n_superposed", 0, kind=Integral)
    return _coverage_probability(n_units, n_active, n_superposed, lambda p_miss: p_miss)


def identification_probability(
    n_units: int, n_active: int, n_surviving: int, n_items: int
) -> float:
    """Return the probability that a few of a word's ones fit no other random word.

    Parameters
    ----------
    n_units : int
        The length of a word.
    n_active : int
        The number of ones in a word.
    n_surviving : int
        The number of a word's ones that remain.
    n_items : int
        The number of words, this one included.

    Returns
    -------
    probability : float

    Examples
    --------
    >>> from pauca import codes
    >>> round(codes.identification_probability(100, 5, n_surviving=3, n_items=1000), 2)
    0.94
    """
    _require_word_size(n_units, n_active)
    require_number(n_surviving, "n_surviving", 0, n_active, Integral)
    require_number(n_items, "n_items", 1, kind=Integral)
    p_match = comb(n_active, n_surviving) / comb(n_units, n_surviving)
    return (1 - p_match) ** (n_items - 1)


def separable_labellings(n_items: int, n_dimensions: int) -> int:
    """Return how many labellings of points in general position are linearly separable.

    Parameters
    ----------
    n_items : int
        The number of points, which have `2**n_items` labellings in all.
    n_dimensions : int
        The dimension of their space. The plane need not pass through its origin.

    Returns
    -------
    n_labellings : int

    References
    ----------
    Cover (1965), "Geometrical and statistical properties of systems of linear inequalities with
    applications in pattern recognition".

    Examples
    --------
    >>> from pauca import codes
    >>> codes.separable_labellings(8, n_dimensions=3)
    128
    """
    require_number(n_items, "n_items", 1, kind=Integral)
    require_number(n_dimensions, "n_dimensions", 0, kind=Integral)
    return 2 * sum(comb(n_items - 1, j) for j in range(min(n_dimensions + 1, n_items)))


def willshaw_spurious(n_units: int, n_active: int, n_pairs: int) -> float:
    """Return the expected number of spurious ones in a Willshaw net's recall of random words.

    It is exact. The textbook's `(n_units - n_active) * fill**n_active` is too low, as synapses are
    not independent.

    Parameters
    ----------
    n_units : int
        The length of an input word, and of an output word.
    n_active : int
        The number of ones in each.
    n_pairs : int
        The number of stored pairs.

    Returns
    -------
    n_spurious : float

    Examples
    --------
    >>> from pauca import memory
    >>> round(memory.willshaw_spurious(512, 9, n_pairs=2243), 2)
    1.38
    """
    _require_word_size(n_units, n_active)
    require_number(n_pairs, "n_pairs", 1, kind=Integral)

    def p_uncovered(p_miss: Decimal) -> Decimal:
        # A pair sets one of the synapses if its input meets them and its output has their unit.
        return 1 - (1 - p_miss) * int(n_active) / int(n_units)

    return (n_units - n_active) * _coverage_probability(n_units, n_active, n_pairs - 1, p_uncovered)


def willshaw_capacity(n_units: int, n_active: int, spurious: float = 1.0) -> int:
    """Return the most random pairs that a Willshaw net holds within a limit on its errors.

    Parameters
    ----------
    n_units : int
        The length of an input word, and of an output word.
    n_active : int
        The number of ones in each.
    spurious : float, default=1.0
        The most spurious ones that a recall may have, on average.

    Returns
    -------
    n_pairs : int

    Examples
    --------
    >>> from pauca import memory
    >>> memory.willshaw_capacity(512, 9)
    2119
    """
    require_number(n_active, "n_active", 1, n_units - 1, Integral)
    require_number(spurious, "spurious", 0, (n_units - n_active) / 2)

    def holds(n_pairs: int) -> bool:
        return willshaw_spurious(n_units, n_active, n_pairs) <= spurious

    # Bracket the capacity by doubling, and then bisect.
    low, high = 1, 2
    while holds(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        if holds(middle):
            low = middle
        else:
            high = middle
    return low


def _coverage_probability(
    n_units: int, n_active: int, n_draws: int, p_uncovered: Callable[[Decimal], Decimal]
) -> float:
    """Return the probability that `n_draws` random draws cover all of a word's ones.

    The sum is by inclusion and exclusion, over sets of those ones. `p_uncovered` takes the
    probability that a random word misses a set, and gives that of one draw covering none of it.
    """
    if not n_draws:
        return float(n_active == 0)

    # The terms cancel almost wholly. They reach 2**n_active, which has under n_active / 3 digits,
    # and the power multiplies their rounding errors by n_draws.
    with localcontext(prec=_DECIMAL_PLACES + n_active // 3 + len(str(n_draws))):
        n_words = Decimal(comb(n_units, n_active))
        total = Decimal(0)
        for size in range(n_active + 1):
            p_miss = comb(n_units - size, n_active) / n_words
            total += (-1) ** size * comb(n_active, size) * p_uncovered(p_miss) ** int(n_draws)
    return max(0.0, float(total))


def _require_word_size(n_units: int, n_active: int) -> None:
    """Raise an error unless a word of `n_units` can have `n_active` ones."""
    require_number(n_units, "n_units", 1, kind=Integral)
    require_number(n_active, "n_active", 0, n_units, Integral)
