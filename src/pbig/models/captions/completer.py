"""Completes typed text with words from a model's captions.

The next word's probability mixes what follows in the captions that begin the same way with a
guess, which serves texts that no caption begins with. A caption generator makes that guess. The
plain prefix search has none, and backs off to what follows the last word in any caption.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbig.models.captions.network import END, RARE, CaptionNetwork, Vector, tokens_of
from pbig.models.captions.text import MAX_WORDS, can_be_completed, fold, join, split
from pbig.search.prompts import PROMPT_BYTES

_KNOWN_SHARE = 0.75  # The weight of the captions that begin the same way, against the guess.
_LAST_WORD_SHARE = 0.8  # In the prefix search's guess, against how common each word is.
# A completion takes in each next word that is sure. One that extends another is bolder.
_SURE, _LIKELY = 0.85, 0.5
_MOST_ADDED, _MOST_ADDED_IN_ALL = 8, 32  # Such words. They bound the time of a call.
_PLAUSIBLE = 0.02  # A guess needs this share of the chances of the words that could be meant.

Probabilities = NDArray[np.float64]


class _Prefix(NamedTuple):
    words: tuple[int, ...]
    rows: slice  # The captions that begin with it.
    hidden: Vector | None


class Completer:
    """`words` are in the order of their folded forms, after "" for a caption's end.

    `rows` [captions, longest + 1] index them and are sorted, so a prefix is a range of either.
    """

    def __init__(
        self,
        words: list[str],
        rows: NDArray[np.int16],
        counts: NDArray[np.int64],
        network: CaptionNetwork | None,
    ) -> None:
        self.words, self.rows, self.counts, self.network = words, rows, counts, network
        used = rows != END
        uses = np.bincount(rows[used], np.repeat(counts, used.sum(1)), len(words)).astype(float)
        uses[END] = counts.sum() or 1
        self._frequencies: Probabilities = uses / uses.sum()
        if network:
            tokens = tokens_of(network.vocabulary)
            self._tokens = np.array([tokens.get(word.lower(), RARE) for word in words])
            self._shares = uses / np.bincount(self._tokens, uses)[self._tokens]

    @classmethod
    def of(cls, captions: Mapping[str, int], network: CaptionNetwork | None = None) -> "Completer":
        """From how often each caption occurs. A word gets the capitals that it usually has."""
        sentences, spellings = list(map(split, captions)), defaultdict[str, Counter[str]](Counter)
        for sentence in sentences:
            for place, word in enumerate(sentence):
                spellings[word.lower()][word] += place > 0  # Any word can open with a capital.
        usual = (seen.most_common(1)[0][0] for seen in spellings.values())
        words = ["", *sorted(usual, key=lambda word: (fold(word), word))]
        index = {word.lower(): number for number, word in enumerate(words)}
        rows = np.zeros((len(sentences), max(map(len, sentences), default=0) + 1), np.int16)
        for row, sentence in zip(rows, sentences, strict=True):
            row[: len(sentence)] = [index[word.lower()] for word in sentence]
        order = np.lexsort(rows.T[::-1])
        return cls(words, rows[order], np.array([*captions.values()], np.int64)[order], network)

    @property
    def captions(self) -> Counter[str]:
        found = Counter[str]()
        for row, count in zip(self.rows, self.counts.tolist(), strict=True):
            found[self._text(row[row != END].tolist())] += count
        return found

    def complete(self, text: str, limit: int) -> list[str]:
        """Whole texts to put in its place, the likeliest first. All their words are captions'."""
        typed = split(text) if can_be_completed(text) else []
        if not (0 < len(typed) <= MAX_WORDS and fold(typed[-1])):
            return []
        same, begun = join(typed).lower(), "" if text[-1].isspace() else fold(typed.pop())
        if (prefix := self._read(typed)) is None:
            return []
        found = map(self._text, self._best_first(prefix, begun, limit + 1))
        fitting = (f for f in found if f.lower() != same and len(f.encode()) <= PROMPT_BYTES)
        return list(islice(fitting, limit))

    def log_probabilities(self, words: Sequence[str]) -> Iterator[float]:
        """Of each word after those before, until one is unknown. The word "" ends a caption."""
        prefix = self._start()
        for word in words:
            if (number := self._find(word)) is None:
                return
            yield float(np.log(self._next(prefix)[0][number]))
            prefix = self._after(prefix, number)

    def _best_first(self, start: _Prefix, begun: str, most: int) -> Iterator[tuple[int, ...]]:
        queue: list[tuple[float, tuple[int, ...], _Prefix]] = []

        def push(prefix: _Prefix, cost: float, chances: Probabilities, first: int = 0) -> None:
            found = np.flatnonzero(chances)
            if len(found) > most:
                found = found[np.argpartition(-chances[found], most)[:most]]
            for word in found.tolist():
                words = (*prefix.words, first + word)
                heapq.heappush(queue, (cost - np.log(chances[word]), words, prefix))

        if begun:
            span = self._span(begun, len(begun))
            chances, known = self._next(start)
            plausible = known | (chances > _PLAUSIBLE * chances[span].sum())
            push(start, 0, (chances * plausible)[span], span.start)
        else:
            push(start, 0, self._offered(start))
        spare = _MOST_ADDED_IN_ALL
        for _ in range(most):
            if not queue:
                return
            cost, words, before = heapq.heappop(queue)
            chances = self._offered(prefix := self._after(before, words[-1]))
            for _ in range(min(_MOST_ADDED, spare)):
                if chances.max() <= (_SURE if before is start else _LIKELY) or self._is_caption(
                    prefix
                ):
                    break
                cost, spare = cost - np.log(chances.max()), spare - 1
                chances = self._offered(prefix := self._after(prefix, int(chances.argmax())))
            yield prefix.words
            push(prefix, cost, chances)

    def _is_caption(self, prefix: _Prefix) -> bool:
        first = self.rows[prefix.rows][:1]  # An end sorts before every word.
        return len(first) > 0 and bool(first[0, len(prefix.words)] == END)

    def _offered(self, prefix: _Prefix) -> Probabilities:
        """The probabilities of the next words that are worth offering, and 0 for the others."""
        chances, known = self._next(prefix)
        common = (1 - _LAST_WORD_SHARE) * self._frequencies  # That alone is no reason to offer one.
        chances *= (known | (chances > _PLAUSIBLE + common)) & (len(prefix.words) < MAX_WORDS)
        chances[END] = 0
        return chances

    def _next(self, prefix: _Prefix) -> tuple[Probabilities, NDArray[np.bool_]]:
        """Each word's probability of coming next, and whether it does in any caption."""
        guess, rows = self._guess(prefix), prefix.rows
        if rows.start == rows.stop:
            return guess, np.zeros(len(guess), bool)
        known = self._distribution(self.rows[rows, len(prefix.words)], self.counts[rows])
        return _KNOWN_SHARE * known + (1 - _KNOWN_SHARE) * guess, known > 0

    def _guess(self, prefix: _Prefix) -> Probabilities:
        if self.network and prefix.hidden is not None:
            guess: Probabilities = (
                self.network.probabilities(prefix.hidden)[self._tokens] * self._shares
            )
            return guess
        if not prefix.words:
            return self._frequencies.copy()
        places = np.flatnonzero(self.rows == prefix.words[-1])
        counts = self.counts[places // self.rows.shape[1]]
        following = self._distribution(self.rows.ravel()[places + 1], counts)
        return _LAST_WORD_SHARE * following + (1 - _LAST_WORD_SHARE) * self._frequencies

    def _distribution(self, words: NDArray[np.int16], counts: NDArray[np.int64]) -> Probabilities:
        return np.bincount(words, counts / counts.sum(), len(self.words)).astype(float, copy=False)

    def _start(self) -> _Prefix:
        return _Prefix((), slice(0, len(self.rows)), self._step(END, None))

    def _read(self, typed: Sequence[str]) -> _Prefix | None:
        prefix = self._start()
        for word in typed:
            if not (number := self._find(word)):
                return None
            prefix = self._after(prefix, number)
        return prefix

    def _after(self, prefix: _Prefix, word: int) -> _Prefix:
        if (rows := prefix.rows).start < rows.stop:
            column = self.rows[rows, len(prefix.words)]
            rows = slice(*(rows.start + column.searchsorted([word, word + 1])))
        return _Prefix((*prefix.words, word), rows, self._step(word, prefix.hidden))

    def _step(self, word: int, hidden: Vector | None) -> Vector | None:
        return self.network.step(self._tokens[word], hidden) if self.network else None

    def _find(self, word: str) -> int | None:
        """Of words that differ only in accents, the one that was typed, or else the commonest."""
        alike = range(len(self.words))[self._span(fold(word))]
        return max(
            alike,
            key=lambda n: (self.words[n].lower() == word.lower(), self._frequencies[n]),
            default=None,
        )

    def _span(self, folded: str, letters: int | None = None) -> slice:
        """The words whose folded form is this, or whose first `letters` are."""

        def key(word: str) -> str:
            return fold(word)[:letters]

        words = self.words
        return slice(bisect_left(words, folded, key=key), bisect_right(words, folded, key=key))

    def _text(self, words: Sequence[int]) -> str:
        return join(self.words[word] for word in words)
