"""Compares the authors that a reference names with a record's."""

from dataclasses import dataclass
from typing import Literal

from protocol.api.sources import MAX_AUTHORS, Work
from verify.clients.sources.folding import folded_words
from verify.references.citation import Citation
from verify.references.names import Person, is_cut_short, is_organisation, person, persons

# `Mueller` is `Muller`. Shorter names must be equal: `Zhang` is not `Wang`.
_MIN_FUZZY_CHARS = 6
_FUZZY_LIKENESS = 83


@dataclass(frozen=True)
class AuthorMatch:
    # "unknown" where either side names no person.
    verdict: Literal["same", "faulty", "others", "unknown"]
    fault: str | None = None
    note: str | None = None

    @property
    def holds(self) -> bool:
        return self.verdict in ("same", "faulty")


def compare(cited: Citation, before_title: str, work: Work) -> AuthorMatch:
    given_first = (" ".join(reversed(name.split(","))) for name in work.authors)
    theirs = [one for one in map(person, given_first) if one.words and not is_organisation(one)]
    # Where the title was read as one more name, the record shows it.
    named_first = persons(before_title) if 0 < len(before_title) < cited.authors_end else cited.authors
    ours = _rejoin_split_names(list(named_first[:MAX_AUTHORS]), theirs)
    if not ours or not any(one.initials or len(one.words) > 1 for one in theirs):
        named = set(folded_words(before_title or cited.plain))
        is_named = any(len(word := one.words[-1]) > 2 and word in named for one in theirs[:3])
        return AuthorMatch("same" if is_named else "unknown")
    free, unmatched, namesakes = list(theirs), 0, 0
    for one in ours:
        same_family = [other for other in free if _shared(one, other)]
        if found := next((other for other in same_family if _is_same(one, other)), None):
            free.remove(found)
        elif namesake := next(
            (other for other in same_family if other.words[-1] in _shared(one, other)), None
        ):
            free.remove(namesake)
            namesakes += 1
        else:
            unmatched += 1
    same = len(ours) - unmatched - namesakes
    leads = theirs[0] not in free and _shared(ours[0], theirs[0])
    if not (same > len(ours) / 3 or (leads and (_is_same(ours[0], theirs[0]) or unmatched < len(ours) / 2))):
        return AuthorMatch("same" if _is_misread(cited, ours, theirs[0], work) else "others")
    if len(work.authors) >= MAX_AUTHORS:
        return AuthorMatch("same", note=f"only the record's first {MAX_AUTHORS} authors are compared")
    if unmatched:
        return AuthorMatch("faulty", "it names authors whom the work does not have")
    if namesakes > same:
        return AuthorMatch("faulty", "its authors' given names differ")
    named = set(folded_words(before_title.replace("'", "").replace("’", "")))
    if not (cited.is_cut_short or is_cut_short(before_title)) and any(
        one.words[-1] not in named for one in free
    ):
        return AuthorMatch("faulty", "it leaves out authors, with no “et al.”")
    return AuthorMatch("same")


def _is_misread(cited: Citation, ours: list[Person], first: Person, work: Work) -> bool:
    """Whether the reference names the record's first author, in a position that the parser missed."""
    family = first.words[-1]
    is_named = family in folded_words(cited.plain) and family not in folded_words(work.title)
    is_given_name = len(ours) > 1 and any(family in one.words for one in ours)
    return is_named and not is_given_name and not (ours[0].words[-1] == family and len(ours) == 1)


def _rejoin_split_names(ours: list[Person], theirs: list[Person]) -> list[Person]:
    """Joins `Cole, Ann` into one person, and leaves `Li, Wu` as two. Only the record can tell which."""
    joined: list[Person] = []
    for one in ours:
        last = joined[-1] if joined else None
        if last and not last.initials and (len(last.words) == 1 or len(joined) == 1):
            both = Person(one.words + last.words, one.initials)
            is_own = any(_shared(one, other) and other.words[-1] in _shared(one, other) for other in theirs)
            if not is_own and any(_shared(last, other) and _is_same(both, other) for other in theirs):
                joined[-1] = both
                continue
        joined.append(one)
    return joined


def _shared(one: Person, other: Person) -> set[str]:
    """Returns the words of `other`'s name that are `one`'s family name, in whichever order it is written."""
    family = one.words if one.is_family_only else one.words[-1:]
    if not one.is_family_only and len(one.words) > 2 - bool(one.initials):
        # `M. Garcia Lopez` may be on record as `M. Garcia`.
        family += tuple(word for word in one.words[-2:-1] if word == other.words[-1])
    found = {word for word in other.words if any(_is_alike(word, own) for own in family)}
    if not found and len(joined := "".join(family)) > 3 and "".join(other.words).endswith(joined):
        # `Vanderberg` and `Van Der Berg`
        return {other.words[-1]} if len(joined) >= len(other.words[-1]) else set()
    return found


def _is_alike(word: str, other: str) -> bool:
    from rapidfuzz import fuzz

    if word == other:
        return True
    longer = max(len(word), len(other))
    return longer >= _MIN_FUZZY_CHARS and fuzz.ratio(word, other) >= _FUZZY_LIKENESS


def _is_same(one: Person, other: Person) -> bool:
    """Whether they share a family name, and nothing in their given names tells them apart."""
    if not (family := _shared(one, other)):
        return False
    given = () if one.is_family_only else one.words
    ours = [word for word in given if not any(_is_alike(word, name) for name in family)]
    theirs = [word for word in other.words if word not in family]
    if ours and theirs and not (one.initials or other.initials or one.is_family_only):
        # Both are written out: `Jun Li` is not `Jing Li`, but `Chris` is `Christopher`.
        return any(a[:3] == b[:3] or _is_alike(a, b) for a in ours for b in theirs) or ours[0] == "".join(
            theirs
        )
    our_letters = {*one.initials, *(word[0] for word in ours)}
    their_letters = {*other.initials, *(word[0] for word in theirs)}
    if not our_letters or not their_letters:
        return other.words[-1] in family or any(len(word) >= _MIN_FUZZY_CHARS for word in family)
    return bool(our_letters & their_letters)
