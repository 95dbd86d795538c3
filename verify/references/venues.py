"""Whether two names are of one journal or conference. Either may be abbreviated, or an acronym."""

import re

from anyascii import anyascii

PREPRINT_SERVER = re.compile(
    r"\b(?:\w{0,4}rxiv(?:\.org| \([^()]*\))?|corr|ssrn|pre-?prints?|e-?prints?|research square|zenodo)(?!\w)",
    re.IGNORECASE,
)
# A series holds many conferences, so its name rules none out.
_SERIES = re.compile(
    r"lecture notes in|\bLN(?:CS|AI)\b|\bPMLR\b|proceedings of machine learning research|\bceur\b|lipics|"
    r"communications in computer and information|leibniz international|sigplan notices|openreview",
    re.IGNORECASE,
)
_SMALL = frozenset("a an and at de der des for in its of on the to und st nd rd th".split())
# These do not tell one venue from another.
_GENERIC = _SMALL | frozenset(
    "proceedings proc conference conf international int intl annual symposium symp journal j transactions "
    "trans advances adv meeting workshop workshops ieee acm cvf rsj usenix siam vol volume no pp p pages "
    "page "
    "issue article art number ed eds editors press springer elsevier wiley curran associates inc available "
    "online retrieved from accessed see also poster oral spotlight track main papers long short virtual "
    "event "
    "jan feb mar apr may jun jul aug sep sept oct nov dec january february march april june july august "
    "september october november december first second third fourth fifth sixth seventh eighth ninth tenth "
    "eleventh twelfth twenty thirty forty retracted accepted published isbn issn edition abs usa".split()
)
MAX_VENUE_CHARS = 500
_MAX_WORDS = 60
_MAX_ACRONYM_CHARS = 12


def is_named(text: str) -> bool:
    """Whether the text names a venue, and not only a preprint server, a series or page numbers."""
    return not _SERIES.search(text) and any(map(_distinctive, _parts(PREPRINT_SERVER.sub(" ", text))))


def is_same(cited: str, recorded: str) -> bool:
    """Either may come with a place, dates and a publisher, so it is enough that one part of each agrees."""
    ours, theirs = _parts(cited), _parts(recorded)
    if _has_acronym_of(ours, theirs) or _has_acronym_of(theirs, ours):
        return True
    our_words, their_words = ([_distinctive(part) for part in parts] for parts in (ours, theirs))
    all_ours, all_theirs = ([word for part in words for word in part] for words in (our_words, their_words))
    # `Machine Learning` is in the names of many venues, so the record's must have more words to be enough.
    return any(_is_in(part, all_theirs) for part in our_words) or any(
        _is_in(part, all_ours) for part in their_words if len(part) > 2
    )


def _parts(name: str) -> list[list[str]]:
    """Splits a name at its punctuation, but not at the stop after a short word, which may be abbreviated."""
    name = re.sub(r"\bNIPS\b", "NeurIPS", anyascii(name[:MAX_VENUE_CHARS]), flags=re.IGNORECASE)
    parts = (re.findall(r"[A-Za-z]+", part) for part in re.split(r"[,;:()\[\]]|\d{2,}|(?<=[a-z]{7})\.", name))
    return [part[:_MAX_WORDS] for part in parts if part]


def _distinctive(words: list[str]) -> list[str]:
    lower = (word.lower() for word in words)
    return [word for word in lower if word not in _GENERIC and len(word) > 1 and not word.endswith("eenth")]


def _is_in(words: list[str], others: list[str]) -> bool:
    found = sum(any(_is_same_word(word, other) for other in others[:_MAX_WORDS]) for word in words)
    return found >= max(1, 0.75 * len(words))


def _has_acronym_of(short: list[list[str]], long: list[list[str]]) -> bool:
    words = [word.lower() for part in long for word in part][:_MAX_WORDS]
    acronyms = {
        word.lower()
        for part in short
        for word in part
        if 2 < len(word) <= _MAX_ACRONYM_CHARS
        and word.lower() not in _GENERIC
        and (sum(map(str.isupper, word)) > 1 or (word.islower() and len(_distinctive(part)) == 1))
    }
    return any(
        acronym in words or any(_spells(acronym, words, start) for start in range(len(words)))
        for acronym in acronyms
    )


def _is_same_word(one: str, other: str) -> bool:
    """`Rev` is `Review`, and `Natl` is `National`."""
    from rapidfuzz import fuzz

    short, long = sorted((one, other), key=len)
    if long.startswith(short) or fuzz.ratio(short, long) >= 88:
        return True
    letters = iter(long)
    return short[:2] == long[:2] and short[-1] == long[-1] and all(char in letters for char in short)


def _spells(acronym: str, words: list[str], start: int) -> bool:
    """Whether the beginnings of successive words spell the acronym. Generic words may be skipped."""
    # How much of the acronym is spelt, for each way of spelling it, and whether a word was left out for it.
    ways = {(0, False)}
    for count, word in enumerate(words[start : start + _MAX_ACRONYM_CHARS]):
        following = set()
        for done, has_skipped in ways:
            if count and word in _GENERIC:
                following.add((done, has_skipped))
            elif count and not has_skipped and len(acronym) > 3:
                following.add((done, True))
            length = 1
            while length <= len(word) and acronym.startswith(word[:length], done):
                following.add((done + length, has_skipped))
                length += 1
        ways = following
        if count and any(acronym[done:] in ("", "s") and done > 1 for done, _ in ways):
            return True
        if not ways:
            break
    return False
