"""Finds the passages of one list of words that another has too, though a word here and there differs."""

import itertools
from collections.abc import Iterator
from functools import cached_property

# A passage begins as this many words that are the same in both. A longer phrase is surer of its place.
_SEED_WORDS = (8, 3)
# A shorter match is a stock phrase. In bytes, so that it means as much in Chinese as in English.
_MIN_PASSAGE_BYTES = 36
_MAX_SKIPPED_WORDS = 5


class Words:
    def __init__(self, words: list[str]) -> None:
        self.words = words

    def _phrases(self, size: int) -> Iterator[int]:
        return map(hash, zip(*(self.words[skip:] for skip in range(size)), strict=False))

    @cached_property
    def _starts(self) -> list[dict[int, int]]:
        """Where each phrase first occurs, for each size of seed."""
        found: list[dict[int, int]] = [{} for _ in _SEED_WORDS]
        for starts, size in zip(found, _SEED_WORDS, strict=True):
            for start, phrase in enumerate(self._phrases(size)):
                starts.setdefault(phrase, start)
        return found

    @cached_property
    def fresh(self) -> set[int]:
        """The places of the words that do not repeat an earlier passage, so that repetition adds nothing."""
        count = len(self.words)
        return {*self._starts[0].values(), *range(max(0, count - _SEED_WORDS[0] + 1), count)}

    def found_in(self, other: "Words") -> set[int]:
        """The places of its words that lie in passages which the other has, in whatever order."""
        ours, theirs = self.words, other.words
        if ours == theirs:
            return set(range(len(ours)))
        found, at, floor = set[int](), 0, 0
        while at < len(ours):
            for starts, size in zip(other._starts, _SEED_WORDS, strict=True):
                if (there := starts.get(hash(tuple(ours[at : at + size])))) is None:
                    continue
                end, after = _follow(ours, theirs, at, there, 1, len(ours))
                start, before = _follow(ours, theirs, at - 1, there - 1, -1, floor - 1)
                if before + after >= _MIN_PASSAGE_BYTES:
                    found.update(range(start + 1, end))
                    floor = end
                # A passage that begins within a match that was too short is found from further on.
                at = max(at, end - 1)
                break
            at += 1
        return found


def _follow(ours: list[str], theirs: list[str], at: int, there: int, step: int, stop: int) -> tuple[int, int]:
    """Goes along both while they agree. Gives where ours left off, and the bytes that were the same."""
    same, their_stop = 0, len(theirs) if step > 0 else -1
    while at != stop and there != their_stop:
        if ours[at] != theirs[there]:
            skips = _meeting(_ahead(ours, at, step, stop), _ahead(theirs, there, step, their_stop))
            if skips is None:
                break
            at, there = at + skips[0] * step, there + skips[1] * step
        same += len(ours[at].encode())
        at, there = at + step, there + step
    return at, same


def _ahead(words: list[str], at: int, step: int, stop: int) -> list[str]:
    count = min(_MAX_SKIPPED_WORDS + 2, abs(stop - at))
    return words[at : at + count] if step > 0 else words[at - count + 1 : at + 1][::-1]


def _meeting(ours: list[str], theirs: list[str]) -> tuple[int, int] | None:
    """How many words each must skip to agree again. After a plain swap, one word in common is enough."""
    for skip in (1, 2):
        if skip < min(len(ours), len(theirs)) and ours[skip] == theirs[skip]:
            return skip, skip
    pairs = list(itertools.pairwise(theirs))
    found = [(skip, pairs.index(pair)) for skip, pair in enumerate(itertools.pairwise(ours)) if pair in pairs]
    return min(found, key=max, default=None)
