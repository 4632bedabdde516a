"""How well a completer serves somebody who has a caption in mind."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from pbig.models.captions.completer import Completer
from pbig.models.captions.text import split

_SHOWN = 5


def keystrokes(completer: Completer, caption: str) -> int:
    """A simulated typist takes the longest completion that is right so far, with one key."""
    wanted, typed, keys = caption.lower(), 0, 0
    while typed < len(wanted):
        offered = (text.lower() for text in completer.complete(wanted[:typed], _SHOWN))
        typed = max([typed + 1, *(len(text) for text in offered if wanted.startswith(text))])
        keys += 1
    return keys


def keystrokes_saved(
    completer: Completer, captions: Sequence[str], on_each: Callable[[], None] = lambda: None
) -> float:
    """As a share of the captions' characters."""
    keys = 0
    for caption in captions:
        on_each()
        keys += keystrokes(completer, caption)
    return 1 - keys / sum(len(caption.lower()) for caption in captions)


def perplexity(completer: Completer, captions: Sequence[str]) -> float | None:
    """For a word or a caption's end. A caption counts up to its first unknown word."""
    logs = [log for each in captions for log in completer.log_probabilities([*split(each), ""])]
    return math.exp(-fmean(logs)) if logs else None
