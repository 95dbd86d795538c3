"""Which of its references a paper cites in its text, in whatever style."""

import re
from collections.abc import Iterable

from verify.paper.bibliography import Reference
from verify.references.citation import Citation
from verify.references.text import folded_words

_LIST = r"\d{1,3}(?:(?:[,;] ?| ?[–-]{1,2} ?| and )\d{1,3}){0,40}"
_NUMBERED = re.compile(
    rf"\[\^?({_LIST})(?:[,:] [^\[\]]{{1,30}})?\\?\](?:[–-]\[(\d{{1,3}})\])?|<sup>({_LIST})|\^\{{?({_LIST})"
)
# These could be anything, so they count only as signs of use, and never against a paper.
_LOOSE = re.compile(rf"\(({_LIST})\)|(?:[a-z]{{3}}[.,]?|[Rr]ef(?:erence)?s?\.? )({_LIST})(?![\w.]\d)")
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹˒⁻", "0123456789,-")
_MAX_RANGE = 100


def cited_numbers(prose: str) -> set[int]:
    return _numbers_in(["-".join(filter(None, groups)) for groups in _NUMBERED.findall(prose)])


def _loosely_cited(prose: str) -> set[int]:
    raised = (one.translate(_RAISED) for one in re.findall("[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹˒⁻,]*", prose))
    return _numbers_in([*map("".join, _LOOSE.findall(prose)), *raised])


def _numbers_in(lists: list[str]) -> set[int]:
    numbers: set[int] = set()
    for listed in set(lists):
        for first, last in re.findall(r"(\d{1,3})(?: ?[–-]+ ?(\d{1,3}))?", listed):
            numbers.update(range(int(first), min(int(last or first), int(first) + _MAX_RANGE) + 1))
    return numbers


def uncited(
    prose: str, numbers: set[int], references: list[Reference], citations: list[Citation]
) -> list[int]:
    """The lines of the references that the text names neither by label, nor by author, nor by name."""

    def unnumbered(cited: set[int], among: Iterable[int]) -> list[int]:
        # Markdown counts a list itself, whatever numbers its items have.
        labels = set(map(str, cited)) - {"1"}
        return [one for one in among if one + 1 not in cited and references[one].label not in labels]

    left = unnumbered(numbers, range(len(citations)))
    if left:
        words = set(folded_words(" ".join(set(prose.split()))))
        left = [
            one for one in left if not any(map(words.issuperset, _names(references[one], citations[one])))
        ]
    # A paper that cites in brackets means something else by `(12)`.
    if len(left) > len(citations) / 2 and not {1, 2, 3} <= numbers:
        left = unnumbered(_loosely_cited(prose), left)
    return [references[one].line for one in left]


def _names(reference: Reference, cited: Citation) -> Iterable[list[str]]:
    names = [list(cited.authors[0].words[-1:]) if cited.authors else folded_words(cited.plain)[:1]]
    # `BERT: …` is cited as BERT.
    names += (
        [folded_words(cited.title.partition(":")[0])]
        if re.match(r"[\w-]+[A-Z\d][\w-]*:", cited.title)
        else []
    )
    names += [folded_words(reference.label)] if reference.label and not reference.label.isdecimal() else []
    return filter(None, names)
