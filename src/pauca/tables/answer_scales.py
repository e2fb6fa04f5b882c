"""The order of the labels of usual answer scales in English, such as Likert's."""

import re
from collections.abc import Sequence

from pauca.tables.cells import Label

_LEAST_STEPS = 3  # two labels make a binary column, whatever their order

# Scales with a word for each step, from low to high. A bar parts words for the same step.
_LADDERS = [
    "never, almost never|hardly ever|very rarely, rarely|seldom, occasionally, sometimes, "
    "fairly often, often|frequently, very often|very frequently|usually|most of the time, "
    "almost always, always|all of the time",
    "never, yearly|annually, quarterly, monthly, weekly, daily",
    "not at all, several days, more than half the days, nearly every day",
    "none of the time, a little of the time, some of the time, most of the time, all of the time",
    "very poor|very bad|terrible, poor|bad, fair|average|neutral, good, very good, excellent",
    "none, very low, low, medium|moderate, high, very high",
    "none|absent, very mild|minimal, mild, moderate, severe, very severe|extreme",
]

# Other scales qualify one word, or a word and its opposite. "" is the word by itself.
_DEGREES = (
    "not at all|not, not very|not too|not so, slightly|a little|a little bit|mildly, "
    "somewhat|tend to, moderately|fairly, quite|quite a bit|mostly, , "
    "very|very much|strongly|much|a lot, extremely|completely|totally"
)
_MIDDLE = re.compile(r"neutral|undecided|neither .+|(about )?the same")
_MIDDLE_DEGREE = 1.5  # the middle of a scale lies between "not very" and "slightly"
_NEGATING_PREFIXES = "dis", "un", "in"
_OPPOSITES = {
    "oppose": "support",
    "bad": "good",
    "worse": "better",
    "difficult": "easy",
    "negative": "positive",
    "conservative": "liberal",
}
_NUMBERED = re.compile(r"\(?(-?\d+)(?:\.0)?(?:[-.:=) \u2013]+(\D*))?")


def _ranks(steps: str) -> dict[str, int]:
    return {word: rank for rank, step in enumerate(steps.split(", ")) for word in step.split("|")}


_LADDER_RANKS = [_ranks(ladder) for ladder in _LADDERS]
_DEGREE_RANKS = _ranks(_DEGREES)
_ANY_DEGREE = "|".join(sorted(filter(None, _DEGREE_RANKS), key=len, reverse=True))
_DEGREE = re.compile(rf"^({_ANY_DEGREE})\b| ({_ANY_DEGREE})$")


def scale_order(labels: Sequence[Label]) -> list[Label] | None:
    """Return the labels from low to high if they are steps of one scale, and otherwise None.

    A label that is no step, such as "Don't know", leaves them without an order.
    """
    if len(labels) < _LEAST_STEPS:
        return None
    texts = [" ".join(str(label).casefold().replace("_", " ").split()) for label in labels]
    ranks = _word_ranks(texts) or _number_ranks(texts)
    if not ranks or len(set(ranks)) < len(ranks):
        return None
    return [labels[ranks.index(rank)] for rank in sorted(ranks)]


def _word_ranks(texts: list[str]) -> list[float] | None:
    for ladder in _LADDER_RANKS:
        if all(text in ladder for text in texts):
            return [ladder[text] for text in texts]
    return _degree_ranks(texts)


def _degree_ranks(texts: list[str]) -> list[float] | None:
    """Rank labels such as "slightly unhappy" and "very happy", about a middle of 0."""
    qualified = {text: _degree_and_word(text) for text in texts if not _MIDDLE.fullmatch(text)}
    words = {word for _, word in qualified.values()} - {""}
    negative = {word for word in words if any(_negates(word, other) for other in words)}
    if len(words - negative) > 1:
        return None
    if any(not word for _, word in qualified.values()) and words & qualified.keys():
        return None  # among bare degrees, a bare word may be a degree that is not listed
    negative |= {word for word in words if word.startswith(("dis", "un"))}  # its opposite is unseen

    def rank(text: str) -> float:
        if text not in qualified:
            return 0
        degree, word = qualified[text]
        distance = degree - _MIDDLE_DEGREE
        return -distance if word in negative else distance

    return list(map(rank, texts))


def _degree_and_word(text: str) -> tuple[int, str]:
    found = _DEGREE.search(text)
    degree = found[0].strip() if found else ""
    return _DEGREE_RANKS[degree], _DEGREE.sub("", text, count=1).strip()


def _negates(word: str, other: str) -> bool:
    is_prefixed = any(word == prefix + other for prefix in _NEGATING_PREFIXES)
    return is_prefixed or _OPPOSITES.get(word) == other


def _number_ranks(texts: list[str]) -> list[float] | None:
    """Rank labels such as "1 - Never" by their numbers. "1 - Married" only numbers a category."""
    matches = [match for text in texts if (match := _NUMBERED.fullmatch(text))]
    if len(matches) < len(texts):
        return None
    numbers = [float(match[1]) for match in matches]
    by_number = sorted(matches, key=lambda match: int(match[1]))
    anchors = [match[2] for match in by_number if match[2]]
    ends = [by_number[0][2], by_number[-1][2]]
    if not all(ends):
        return None
    has_only_ends_named = len(anchors) == len(ends) and max(numbers) - min(numbers) < len(texts)
    if has_only_ends_named or _word_ranks(anchors):
        return numbers
    # Bare opposites, such as "employed" and "unemployed", may have mere categories between them.
    are_opposites = _negates(*ends) or _negates(*reversed(ends))
    return numbers if _word_ranks(ends) and not are_opposites else None
