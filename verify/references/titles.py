"""Looks for a record's title inside a reference."""

import bisect
import functools
import itertools
import re
from dataclasses import dataclass

from verify.clients.sources.folding import folded_words, squashed
from verify.references.citation import Citation

# A title begins and ends at punctuation. So `cycle covers` is not found in `Sparse cycle covers`.
_BREAK = re.compile(r"[.,;:?!()\[\]\"“”—]| [-–] ")
_SUBTITLE = re.compile(r": |\? |\. | [-–—]+ |—| \(")
_MAX_ENDS = 24
# A shorter title could be anywhere by chance, so it counts only where the reference has its own.
_MIN_DISTINCT_CHARS = 24
_SPELLINGS = [
    ("isation", "ization"),
    ("ise", "ize"),
    ("ising", "izing"),
    ("yse", "yze"),
    ("our", "or"),
    ("ll", "l"),
]
_CHARS_PER_TYPO = 40


@dataclass(frozen=True)
class TitleMatch:
    start: int = 0
    end: int = 0
    # From 0 to 100.
    likeness: float = 0
    is_same: bool = False


@dataclass(frozen=True)
class _Pieces:
    starts: list[int]
    # Where each begins in `letters`.
    offsets: list[int]
    letters: str


@functools.lru_cache(64)
def _pieces(plain: str, title_start: int, title_end: int) -> _Pieces:
    breaks = {found.end() for found in _BREAK.finditer(plain)}
    starts = sorted({0, title_start, title_end, len(plain), *breaks})
    parts = [squashed(plain[start:end]) for start, end in itertools.pairwise(starts)]
    return _Pieces(starts, list(itertools.accumulate(map(len, parts), initial=0)), "".join(parts))


def locate(cited: Citation, title: str, is_identified: bool) -> TitleMatch:
    """Finds the part of the reference that is most like the title."""
    from rapidfuzz import fuzz

    wanted, pieces = squashed(title), _pieces(cited.plain, cited.title_start, cited.title_end)
    if not wanted or not pieces.letters:
        return TitleMatch()
    best, own = _best(cited, pieces, wanted, is_identified), squashed(cited.title)
    if own and own == squashed(_SUBTITLE.split(title, maxsplit=1)[0]):
        # It is cited without its subtitle, unless the parser cut that off.
        return best if best.is_same else TitleMatch(cited.title_start, cited.title_end, 99, is_same=True)
    reordered = fuzz.token_sort_ratio(" ".join(folded_words(title)), " ".join(folded_words(cited.title)))
    if reordered > best.likeness:
        return TitleMatch(cited.title_start, cited.title_end, min(reordered, 98))
    return best


def is_abridged(cited_title: str, title: str) -> bool:
    """Whether it shortens the title, as `Sparse codes` does `Learning sparse codes for large maps`."""
    ours, theirs = (
        {word.removesuffix("s") for word in folded_words(one) if len(word) > 3}
        for one in (cited_title, title)
    )
    return len(ours & theirs) >= max(min(2, len(ours)), 1, 0.8 * len(ours))


def _best(cited: Citation, pieces: _Pieces, wanted: str, is_identified: bool) -> TitleMatch:
    from rapidfuzz import fuzz

    firsts = {pieces.starts.index(cited.title_start)}
    if aligned := fuzz.partial_ratio_alignment(wanted, pieces.letters, score_cutoff=80):
        near = bisect.bisect_right(pieces.offsets, aligned.dest_start)
        firsts |= {
            first
            for first in (near - 1, near)
            if first < len(pieces.starts)
            and (
                is_identified
                or len(wanted) >= _MIN_DISTINCT_CHARS
                or pieces.starts[first] <= cited.title_start
            )
        }
    best, best_text = TitleMatch(), ""
    for first in sorted(firsts):
        begin = pieces.offsets[first]
        shortest = max(first + 1, bisect.bisect_left(pieces.offsets, begin + len(wanted) // 3))
        for last in range(shortest, min(shortest + _MAX_ENDS, len(pieces.starts))):
            text = pieces.letters[begin : pieces.offsets[last]]
            if (likeness := fuzz.ratio(text, wanted)) > best.likeness:
                best, best_text = TitleMatch(pieces.starts[first], pieces.starts[last], likeness), text
            if len(text) > len(wanted):
                break
    return TitleMatch(best.start, best.end, best.likeness, best.likeness > 85 and _is_same(best_text, wanted))


def _is_same(one: str, other: str) -> bool:
    """Ignores British spelling, a leading article, and a typo of one letter in a long title."""
    from rapidfuzz.distance import Levenshtein

    for british, american in _SPELLINGS:
        one, other = one.replace(british, american), other.replace(british, american)
    if any(one == article + other or other == article + one for article in ("a", "an", "the")):
        return True
    return Levenshtein.distance(one, other) <= min(1, len(other) // _CHARS_PER_TYPO)
