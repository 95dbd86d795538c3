"""A paper's text, and the measures of it that several rules share. Each is taken once, in linear time."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from protocol.limits import MAX_REFERENCES
from verify.clients.sources.folding import folded_words
from verify.paper.markdown.bibliography import Reference
from verify.paper.markdown.document import Document, Paragraph, words_of
from verify.paper.markdown.headings import SECTIONS
from verify.paper.rule_hits import Passages, PhrasePattern, RuleHit
from verify.references.citation import Citation

BODY_SECTIONS = tuple(name for name in SECTIONS if name != "references")

_ENGLISH = frozenset("the of and to is that for with we this are by".split())
_INLINE_CODE = re.compile(r"`[^`\n]{1,200}`")
_ADDRESS = re.compile(r"https?://[^\s<>()\[\]]+")
# These two begin with a character and look behind from there, which is several times quicker.
_NUMBER = re.compile(
    # Not a citation, or the number of an item.
    r"[\[\n\d](?:(?<=\[)[\d,; –-]{1,40}\]|(?<=\n)\W{0,4}\d[\d.]{0,8}[.)]\s|"
    # Nor part of a name, the number of a section or a figure, or a year.
    r"(?<=\d)(?<![\w.,].)(?<!Section .)(?<!Figure .)(?<!Fig\. .)(?<!Table .)(?<!Step .)"
    r"(?!(?:(?<=1)9|(?<=2)0)\d\d\b(?![.,]\d))\d*+(?:[.,]\d+)*+(?: ?%)?)"
)
_FORMULA = re.compile(
    r"[$\\=^∑∏∫√≤≥≈∈∀∃⊆→](?:(?<=\$)[^$\s][^$\n]{0,200}\$|(?<=\\)(?:begin\{(?:equation|align)|[\[(])|"
    r"(?<=[=^]) ?[\w(]\w{0,8}|(?<![$\\=^]))"
)
_STATISTICS = PhrasePattern(
    "p <|p<|p =|p=|confidence|% ci|standard |±|\\pm|t-test|anova|n =|n=",
    r"\bp ?[<=] ?0?\.\d|confidence interval|% ci\b|standard (?:deviation|error)|±|\\pm\b|\bt-test|"
    r"\banova\b|\bn ?= ?\d",
)
_PROOF = PhrasePattern("proof|theorem|lemma", r"\b(?:proof|theorem|lemma)\b")

Phrase = tuple[str, ...]


class PaperText:
    def __init__(self, document: Document) -> None:
        self.document = document

    @cached_property
    def paragraphs(self) -> list[Paragraph]:
        """The paragraphs without inline code and web addresses, which are not prose."""
        return [
            replace(one, text=_ADDRESS.sub("", _INLINE_CODE.sub("`", one.text)))
            for one in self.document.paragraphs
        ]

    @cached_property
    def prose(self) -> str:
        return "\n\n".join(one.text for one in self.paragraphs)

    @cached_property
    def _lower(self) -> Passages:
        return Passages([(one.line, one.text.lower()) for one in self.paragraphs])

    @cached_property
    def _words(self) -> list[list[str]]:
        return [words_of(one.text) for one in self.paragraphs]

    @cached_property
    def words(self) -> list[str]:
        return list(itertools.chain.from_iterable(self._words))

    @cached_property
    def words_in(self) -> dict[str, list[str]]:
        """The words of each section. Those in no section are under ""."""
        found: dict[str, list[str]] = {name: [] for name in ("", *BODY_SECTIONS)}
        for paragraph, words in zip(self.paragraphs, self._words, strict=True):
            for name in paragraph.sections or ("",):
                found.setdefault(name, []).extend(words)
        return found

    @cached_property
    def _words_without_numbers(self) -> list[list[str]]:
        """Numbers are left out, so that a message repeated with a counter still counts as repetition."""
        return [list(itertools.filterfalse(str.isdigit, words)) for words in self._words]

    @cached_property
    def _phrases(self) -> list[set[Phrase]]:
        return [set(zip(words, words[1:], words[2:], strict=False)) for words in self._words_without_numbers]

    @cached_property
    def phrases_in(self) -> dict[str, set[Phrase]]:
        """The three-word phrases of each section."""
        found: dict[str, set[Phrase]] = {name: set() for name in SECTIONS}
        for paragraph, phrases in zip(self.paragraphs, self._phrases, strict=True):
            for name in paragraph.sections:
                found[name] |= phrases
        return found

    @cached_property
    def unrepeated_words(self) -> int:
        """The words of prose, less those that only repeat an earlier phrase."""
        openings = {tuple(words[:2]) for words in self._words_without_numbers}
        return len(set[Phrase]().union(*self._phrases)) + sum(map(len, openings))

    @cached_property
    def is_english(self) -> bool:
        return sum(map(_ENGLISH.__contains__, self.words)) > len(self.words) / 20

    @cached_property
    def has_known_headings(self) -> bool:
        """Whether a section that was not found is really missing, and not headed in an unknown language."""
        return self.is_english or len(self.document.sections) >= 3 or self.document.headings < 4

    @cached_property
    def numbers(self) -> list[list[str]]:
        """The quantities in each paragraph."""
        return [
            [found for found in _NUMBER.findall(one.text) if found[0].isdecimal()] for one in self.paragraphs
        ]

    @cached_property
    def measured_values(self) -> int:
        """Distinct measured values: those with a decimal point or a per cent sign."""
        return len({number for found in self.numbers for number in found if not number.isdigit()})

    @cached_property
    def formulas(self) -> int:
        return len(set(_FORMULA.findall(self.prose)))

    @cached_property
    def has_statistics(self) -> bool:
        return any(self.find(_STATISTICS))

    @cached_property
    def has_proof(self) -> bool:
        return any(self.find(_PROOF))

    @cached_property
    def tables(self) -> list[Paragraph]:
        return [one for one in self.paragraphs if one.is_table]

    @cached_property
    def citations(self) -> list[Citation]:
        return [one.parsed() for one in self.document.references[:MAX_REFERENCES]]

    @cached_property
    def cited_numbers(self) -> set[int]:
        cited = _NUMBERED.findall(self.prose)
        return _numbers_in(["-".join(filter(None, groups)) for groups in cited])

    @cached_property
    def uncited(self) -> list[int]:
        """The lines of the references that the text names neither by label, nor by author, nor by name."""
        references, citations = self.document.references, self.citations

        def unnumbered(cited: set[int], among: Iterable[int]) -> list[int]:
            # Markdown counts a list itself, whatever numbers its items have.
            labels = set(map(str, cited)) - {"1"}
            return [one for one in among if one + 1 not in cited and references[one].label not in labels]

        left = unnumbered(
            self.cited_numbers, (one for one in range(len(citations)) if not references[one].is_cited)
        )
        if left:
            words = set(folded_words(" ".join(set(self.prose.split()))))
            left = [
                one for one in left if not any(map(words.issuperset, _names(references[one], citations[one])))
            ]
        # A paper that cites in brackets means something else by `(12)`.
        if len(left) > len(citations) / 2 and not {1, 2, 3} <= self.cited_numbers:
            left = unnumbered(_loosely_cited(self.prose), left)
        return [references[one].line for one in left]

    def find(self, pattern: PhrasePattern) -> Iterator[RuleHit]:
        return pattern.find(self._lower)

    def line_of(self, section: str) -> int | None:
        return self.document.sections.get(section)


# Which of its references a paper cites in its text, in whatever style.

_LIST = r"\d{1,3}(?:(?:[,;] ?| ?[–-]{1,2} ?| and )\d{1,3}){0,40}"
_NUMBERED = re.compile(
    rf"\[\^?({_LIST})(?:[,:] [^\[\]]{{1,30}})?\\?\](?:[–-]{{1,2}}\\?\[(\d{{1,3}})\\?\])?"
    rf"|<sup>({_LIST})|\^\{{?({_LIST})"
)
# These could be anything, so they can only show that a reference is cited, and never count against a paper.
_LOOSE = re.compile(rf"\(({_LIST})\)|(?:[a-z]{{3}}[.,]?|[Rr]ef(?:erence)?s?\.? )({_LIST})(?![\w.]\d)")
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹˒⁻", "0123456789,-")
_MAX_RANGE = 100


def _loosely_cited(prose: str) -> set[int]:
    raised = (one.translate(_RAISED) for one in re.findall("[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹˒⁻,]*", prose))
    return _numbers_in([*map("".join, _LOOSE.findall(prose)), *raised])


def _numbers_in(lists: list[str]) -> set[int]:
    numbers: set[int] = set()
    for listed in set(lists):
        for first, last in re.findall(r"(\d{1,3})(?: ?[–-]+ ?(\d{1,3}))?", listed):
            numbers.update(range(int(first), min(int(last or first), int(first) + _MAX_RANGE) + 1))
    return numbers


def _names(reference: Reference, cited: Citation) -> Iterable[list[str]]:
    names = [list(cited.authors[0].words[-1:]) if cited.authors else folded_words(cited.plain)[:1]]
    # `BERT: …` is cited as BERT.
    if re.match(r"[\w-]+[A-Z\d][\w-]*:", cited.title):
        names.append(folded_words(cited.title.partition(":")[0]))
    if reference.label and not reference.label.isdecimal():
        names.append(folded_words(reference.label))
    return filter(None, names)
