"""How captions and typed text are cut into words, and compared. It needs no torch."""

import re
from collections.abc import Iterable
from unicodedata import normalize

MAX_WORDS, MAX_CHARACTERS = 32, 300  # Of a caption, and of what is completed.
LIMITS = range(1, 21)  # How many completions can be asked for.

_MARKS = "[,.;:!?]+"
_WORD = re.compile(rf"\S*[^\s,.;:!?]|{_MARKS}")
_SPACED_MARKS = re.compile(rf" ({_MARKS})(?!\S)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def split(text: str) -> list[str]:
    """Punctuation at the end of a word counts as a word of its own."""
    return _WORD.findall(normalize("NFC", text))


def join(words: Iterable[str]) -> str:
    return _SPACED_MARKS.sub(r"\1", " ".join(words))


def fold(text: str) -> str:
    """The same for `Café` and `cafe`, and for either kind of apostrophe."""
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", normalize("NFKD", text).casefold()).replace("\u2019", "'")


def tidy_caption(text: str) -> str:
    """As many of its first words as are within the limits."""
    visible = _CONTROL.sub(" ", text.strip()[: 4 * MAX_CHARACTERS])
    words = split(visible.replace("\ufeff", "").replace("\u200b", ""))[:MAX_WORDS]
    while len(caption := join(words)) > MAX_CHARACTERS:
        words.pop()
    return caption


def can_be_completed(text: str) -> bool:
    return len(text) <= MAX_CHARACTERS and bool(text.strip()) and not _CONTROL.search(text)
