"""Text for messages and pages."""

import unicodedata

_JOINERS = "\u200c\u200d"  # invisible, but a part of Persian and Indic words


def printable(text: str) -> str:
    """Return the text with its control characters spelled out, so that nothing obeys them."""
    if text.isprintable():
        return text
    return "".join(each if _is_harmless(each) else repr(each)[1:-1] for each in text)


def _is_harmless(character: str) -> bool:
    """Return whether a character can be shown as it is, as it controls nothing."""
    is_space = unicodedata.category(character) == "Zs"
    return character.isprintable() or is_space or character in _JOINERS


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return the number with its noun, as in "1 row" and "2,500 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
