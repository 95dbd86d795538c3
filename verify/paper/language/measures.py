"""Statistics of a stretch of prose. Each takes linear time, and is None where there is too little to tell."""

import itertools
import math
import re
import statistics
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from verify.paper.language.known_languages import LANGUAGES, LOREM_IPSUM, Language

_WORD = re.compile(r"[^\W\d_]+(?:[-'’][^\W\d_]+)*")
_LONG_WORD = re.compile(r"[a-z]{6,24}")
_BRACKET = re.compile(r"[][()]")
_ENGLISH_ENDINGS = ("ed", "ing", "ings", "ly", "ness", "less", "ful", "ous", "ity", "ies", "ism", "ize", "'s")
# As in `the in vitro assay`.
_LATIN_AFTER_IN = ("vitro", "vivo", "situ", "silico", "utero")
_VOCABULARY_WINDOW_WORDS = 600
# Distances between two uses of a long word, counted in long words.
_NEAR = range(6, 41)
_FAR = range(151, 601)
_MAX_BRACKETED_WORDS = 60
MUCH_REPEATED = 0.2


def _pairs(count: int) -> int:
    return count * (count - 1) // 2


def _coincidence(counts: Collection[int]) -> float:
    """The chance that two things are the same, from how many there are of each kind."""
    return sum(map(_pairs, counts)) / max(1, _pairs(sum(counts)))


def _joined(lists: Iterable[list[str]]) -> list[str]:
    return list(itertools.chain.from_iterable(lists))


class Brackets(NamedTuple):
    # Pairs around two words or more. A pair around one survives any shuffle.
    paired: int
    # Opening or closing ones with no partner, whichever are fewer, as `1)` may begin an item.
    lone: int


class Part:
    """A part of the prose. Several stretches have it, and it is read only once."""

    def __init__(self, tokens: list[str], start: int) -> None:
        """`tokens` are what stands between spaces, with its capitals and punctuation, from a place on."""
        self.tokens = tokens
        self.written: list[str] = []
        # Each with the place of its token.
        self.brackets: list[tuple[int, str]] = []
        for at, token in enumerate(tokens, start):
            if token.isalpha():
                self.written.append(token)
            else:
                self.written += _WORD.findall(token)
                self.brackets += zip(itertools.repeat(at), _BRACKET.findall(token))
        self.lowered = list(map(str.lower, self.written))

    @cached_property
    def long_words(self) -> list[str]:
        """Without names, which have capitals."""
        return [word for word in self.written if len(word) > 5 and _LONG_WORD.fullmatch(word)]

    @cached_property
    def english_words(self) -> int:
        """How many of its words end as English ones do."""
        return sum(len(word) > 5 for word in self.lowered if word.endswith(_ENGLISH_ENDINGS))

    @cached_property
    def plain_words(self) -> list[str]:
        return [word for word in self.written if word.isascii() and word.islower() and len(word) <= 20]

    @cached_property
    def letter_pairs(self) -> dict[tuple[int, int], int]:
        """How often each two letters are neighbours in its plain words."""
        text, counts = memoryview(" ".join(self.plain_words).encode()), Counter[int]()
        # Read as one number, two bytes are counted several times as quickly.
        for shifted in (text, text[1:]):
            counts.update(shifted[: len(shifted) // 2 * 2].cast("H") if shifted[1:] else ())
        pairs = {divmod(both, 256): count for both, count in counts.items()}
        return {pair: count for pair, count in pairs.items() if ord(" ") not in pair}


class Measures:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._tokens = _joined(one.tokens for one in parts)
        self._words = Counter(_joined(one.lowered for one in parts))
        self._word_count = max(1, self._words.total())

    def share_of(self, words: frozenset[str]) -> float:
        return sum(self._words.get(word, 0) for word in words) / self._word_count

    @cached_property
    def language(self) -> Language | None:
        best = max(LANGUAGES, key=lambda one: self.share_of(one.function_words))
        is_varied = len(best.function_words & self._words.keys()) >= 10
        return best if is_varied and self.share_of(best.function_words) >= 0.15 else None

    @cached_property
    def misplaced(self) -> list[str]:
        """The pairs of words that the language does not allow."""
        tokens = self._tokens
        return [
            f"{one} {two}"
            for first, second in (self.language.never_adjacent if self.language else ())
            for one, two, three in zip(tokens, tokens[1:], tokens[2:], strict=False)
            if two in second and one.lower() in first and not three.startswith(_LATIN_AFTER_IN)
        ]

    @cached_property
    def disorder(self) -> float | None:
        """Misplaced pairs, as a share of those that shuffling would give."""
        if not self.language or len(self.misplaced) < 6:
            return None
        written, lower = Counter(self._tokens), Counter(map(str.lower, self._tokens))
        by_chance = sum(
            sum(lower[word] for word in first) * sum(written[word] for word in second)
            for first, second in self.language.never_adjacent
        )
        return len(self.misplaced) * len(self._tokens) / by_chance

    @cached_property
    def _long_words(self) -> list[str]:
        return _joined(one.long_words for one in self._parts)

    @cached_property
    def variety(self) -> float | None:
        """The distinct share of the long words. It is taken in windows, as it falls with length."""
        words, size = self._long_words, _VOCABULARY_WINDOW_WORDS
        starts = range(0, len(words) - size + 1, size // 4)
        return statistics.median(len(set(words[at : at + size])) / size for at in starts) if starts else None

    @property
    def short_variety(self) -> float | None:
        """A rough guess at `variety` from less than one window. Repeats grow about as the root of length."""
        words = self._long_words
        if len(words) < _VOCABULARY_WINDOW_WORDS / 4:
            return None
        return 1 - (1 - len(set(words)) / len(words)) * math.sqrt(_VOCABULARY_WINDOW_WORDS / len(words))

    @cached_property
    def clustering(self) -> float | None:
        """How much likelier a long word is to recur nearby than far off. With no topics, it is 1."""
        places = defaultdict(list)
        for at, word in enumerate(self._long_words):
            places[word].append(at)
        # The commonest words are those of the whole paper's topic.
        lists = sorted((one for one in places.values() if len(one) > 1), key=len)[:-5]

        def repeats(distances: range) -> int:
            least, most = distances[0], distances[-1]
            return sum(
                bisect(one, at + most) - bisect(one, at + least - 1) for one in lists for at in one[:-1]
            )

        def chances(distances: range) -> int:
            count = len(self._long_words)
            return sum(range(count - distances[0], max(0, count - distances.stop), -1))

        expected = repeats(_FAR) * chances(_NEAR) / max(1, chances(_FAR))
        return repeats(_NEAR) / expected if expected >= 12 else None

    @property
    def memory_past_one_word(self) -> float | None:
        """How much more often three words recur than in a Markov chain of order 1, which gives 1."""
        found, expected, _ = self._recurrences(1)
        return found / expected if expected >= 25 else None

    @property
    def memory_past_two_words(self) -> float | None:
        """From 0, for a chain of order 2, to 1. Most pairs allow no choice, so a ratio would stay near 1."""
        found, expected, most = self._recurrences(2)
        # Each repeat tells more in a text that is full of them.
        enough = 10 if self.repeated >= MUCH_REPEATED else 30
        return (found - expected) / (most - expected) if most - expected >= enough else None

    @cached_property
    def repeated(self) -> float:
        """The share of its phrases of four words that repeat an earlier one."""
        phrases = set(zip(*(self._tokens[at:] for at in range(4)), strict=False))
        return 1 - len(phrases) / (len(self._tokens) - 3) if phrases else 0

    def _recurrences(self, order: int) -> tuple[int, float, int]:
        """How often a phrase of `order` words recurs with both neighbours: in fact, by chance and at most."""

        def repeats(start: int, end: int) -> Counter[tuple[str, ...]]:
            """By phrase, which begins at place 1: the pairs of its uses that agree over these places."""
            tokens, found = self._tokens, Counter[tuple[str, ...]]()
            shifted = (tokens[at : len(tokens) - order - 1 + at] for at in range(start, end + 1))
            for words, count in Counter(zip(*shifted, strict=False)).items():
                if count > 1 and all(map(str.isalpha, phrase := words[1 - start : 1 - start + order])):
                    found[phrase] += _pairs(count)
            return found

        before, after = repeats(0, order), repeats(1, order + 1)
        expected = sum(before[phrase] * after[phrase] / pairs for phrase, pairs in repeats(1, order).items())
        return repeats(0, order + 1).total(), expected, (before & after).total()

    @cached_property
    def brackets(self) -> Brackets:
        opened: list[int] = []
        paired = unopened = unclosed = 0
        for at, mark in itertools.chain.from_iterable(part.brackets for part in self._parts):
            if mark in "([":
                opened.append(at)
            elif not opened:
                unopened += 1
            # A figure's caption, in square ones, may have any length.
            elif (span := at - opened.pop()) > _MAX_BRACKETED_WORDS and mark == ")":
                unopened, unclosed = unopened + 1, unclosed + 1
            else:
                paired += span > 0
        return Brackets(paired, min(unopened, unclosed + len(opened)))

    @cached_property
    def spelling(self) -> float | None:
        """How much likelier pairs of letters are to recur than their letters suggest. Random ones give 1."""
        pairs, firsts, seconds = Counter[tuple[int, int]](), Counter[int](), Counter[int]()
        for part in self._parts:
            pairs.update(part.letter_pairs)
        words = sum(len(part.plain_words) for part in self._parts)
        if words < 0.6 * len(self._tokens) or pairs.total() < 600:
            return None
        for (first, second), count in pairs.items():
            firsts[first] += count
            seconds[second] += count
        return _coincidence(pairs.values()) / (_coincidence(firsts.values()) * _coincidence(seconds.values()))

    @property
    def english_endings(self) -> float:
        return sum(part.english_words for part in self._parts) / self._word_count

    @property
    def dummy_words(self) -> float:
        return self.share_of(LOREM_IPSUM) if len(LOREM_IPSUM & self._words.keys()) >= 8 else 0
