"""A short sketch of a paper's wording, from which the overlap of two papers can be estimated."""

import zlib

from verify.paper.document import words_of

_PHRASE_WORDS = 5
_BINS = 128
_BINS_PER_BAND = 4
_EMPTY = 2**32

Sketch = list[int]


def sketch(content: str) -> Sketch:
    """One-permutation MinHash of the five-word phrases. Case, spacing and markup make no difference."""
    words = words_of(content)
    lowest = [_EMPTY] * _BINS
    for start in range(max(1, len(words) - _PHRASE_WORDS + 1)):
        hashed = zlib.crc32(" ".join(words[start : start + _PHRASE_WORDS]).encode())
        if hashed < lowest[hashed % _BINS]:
            lowest[hashed % _BINS] = hashed
    return lowest


def overlap_percent(one: Sketch, other: Sketch) -> int:
    """Of all the phrases in either paper, about how many are in both."""
    used = [(a, b) for a, b in zip(one, other, strict=True) if a != _EMPTY or b != _EMPTY]
    return 100 * sum(a == b for a, b in used) // len(used)


def fewest_shared_bands(percent: int) -> int:
    """Of two full sketches with that overlap, as each bin that differs can spoil a band."""
    return max(0, _BINS // _BINS_PER_BAND - _BINS * (100 - percent) // 100)


def bands(one: Sketch) -> list[str]:
    """Index keys. Two papers that overlap by half share at least one, nine times in ten."""
    groups = (one[start : start + _BINS_PER_BAND] for start in range(0, _BINS, _BINS_PER_BAND))
    return [f"{zlib.crc32(repr(group).encode()):08x}" for group in groups if min(group) != _EMPTY]
