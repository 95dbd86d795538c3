"""How far one paper copies another: the share of either's prose that the other contains."""

import bisect
import itertools
import re
from collections import Counter
from functools import cached_property

from verify.cpu import OverBudget, cpu_budget
from verify.paper.document import Document, read
from verify.paper.headings import named_by
from verify.paper.mending import mended_lines
from verify.paper.normalising import plain_words, seen_and_hidden
from verify.paper.passages import Words
from verify.paper.subject import Subject
from verify.paper.survey import MAX_CPU_S

# Under so many words of prose, a promoted text may be a stock one, an excerpt, or fit to quote whole.
_SHORT_WORDS = 1000
# With less prose than this, a paper rests on its comments too, and with less still, on its licence.
_MIN_SEEN_WORDS = 250
_MIN_UNLICENSED_WORDS = 100
_MAX_QUOTED_SHARE = 1 / 3
_MIN_SECTION_WORDS = 10
_OPENING, _CLOSING = {"abstract", "introduction"}, {"results", "discussion", "conclusion"}
_MIN_SECTIONS = 3

_HEADING = re.compile(r"[\s>]*+#{1,6}\s")
_QUOTATION = re.compile(r'^ {0,3}>.*+(?:\n.++)*+|“[^“”]*+”|(?<![^\s(])"[^"]*+"', re.MULTILINE)
_LEGAL_TERMS = frozenset(
    plain_words(
        "license licence licenses licensed licensor licensee sublicense copyright warranty warranties "
        "liability liable damages merchantability infringement redistribution redistributions redistribute "
        "hereby herein hereunder affirmer shall convey conveying waiver waives"
    )
)
_MIN_LEGAL_SHARE = 0.01
_MIN_LEGAL_TERMS = 3


class Text:
    """A paper's content. Each view of it is made once, for all that it is compared with."""

    def __init__(self, content: str) -> None:
        self._content = content

    @cached_property
    def _plain(self) -> str:
        return "\n\n".join(seen_and_hidden("\n".join(line for _, line in mended_lines(self._content))))

    @cached_property
    def everything(self) -> Words:
        """With code, comments and references, as any of these can hold another paper's prose."""
        return Words(plain_words(self._plain))

    @cached_property
    def _document(self) -> Document:
        try:
            with cpu_budget(MAX_CPU_S):
                return read(self._content)
        except OverBudget:
            return Document()

    @cached_property
    def _sections(self) -> list[str]:
        """The prose under each heading."""
        paragraphs = self._document.paragraphs
        headings = [number for number, line in mended_lines(self._content) if _HEADING.match(line)]
        groups = itertools.groupby(paragraphs, lambda one: (bisect.bisect(headings, one.line), one.sections))
        return ["\n\n".join(one.text for one in group) for _, group in groups]

    @cached_property
    def prose(self) -> Words:
        """What its author can claim: no heading, code, reference, comment or licence."""
        seen, _ = seen_and_hidden("\n\n\f".join(one.replace("\f", " ") for one in self._sections))
        sections = map(plain_words, seen.split("\f"))
        return Words([word for words in sections if not _is_licence(words) for word in words])

    @cached_property
    def substance(self) -> Words:
        """What it would be promoted for."""
        if len(self.prose.words) >= _MIN_SEEN_WORDS:
            return self.prose
        seen, hidden = map(plain_words, seen_and_hidden("\n\n".join(self._sections)))
        return Words((self.prose.words if len(self.prose.words) >= _MIN_UNLICENSED_WORDS else seen) + hidden)

    @cached_property
    def _outline(self) -> "_Outline":
        return _Outline(self._plain)

    @cached_property
    def _unquoted(self) -> "_Outline":
        return _Outline(_QUOTATION.sub("\n", self._plain))

    def is_built_on(self, other: "Text") -> bool:
        """Whether a short text that it contains is its body, and not a notice or a quotation in it."""
        size, own_size = len(other.prose.fresh), len(self.substance.fresh)
        if 2 * size >= own_size:
            return True
        names = other._outline.names if Subject(other._document).is_outlined else None
        if not self._outline.has_body(other.prose, names):
            return False
        is_quoted = size <= _MAX_QUOTED_SHARE * own_size and not self._unquoted.has_body(other.prose, names)
        return not (is_quoted and self._unquoted.has_body(None, names and self._unquoted.names))


def overlap_percent(paper: Text, original: Text, earlier: Text | None = None) -> int:
    """The share of the paper's prose that the original has, or of the original's that the paper has.

    `earlier` is a version of the paper that came before the original. Its wording is the author's own.
    """

    def share(prose: Words, container: Text) -> int:
        taken = prose.found_in(container.everything) & prose.fresh
        if earlier and taken:
            taken -= prose.found_in(earlier.everything)
        return 100 * len(taken) // max(1, len(prose.fresh))

    excerpted, contained = share(paper.substance, original), share(original.prose, paper)
    is_short = len(original.prose.fresh) < _SHORT_WORDS
    if contained > excerpted and (not is_short or paper.is_built_on(original)):
        return contained
    return excerpted


def _is_licence(words: list[str]) -> bool:
    terms = [word for word in words if word in _LEGAL_TERMS]
    return len(terms) >= _MIN_LEGAL_SHARE * len(words) and len(set(terms)) >= _MIN_LEGAL_TERMS


class _Outline:
    """A text's words by heading. It goes by lines, so a heading counts in a quotation, code or a comment."""

    def __init__(self, plain: str) -> None:
        # The canonical sections of each part, which a subsection inherits, and the part of each word.
        self._names: list[list[str]] = [[]]
        self._parts: list[int] = []
        self._words = Words([])
        for line in filter(str.strip, plain.split("\n")):
            is_marked = _HEADING.match(line) is not None
            if (names := named_by(line, and_nothing_else=not is_marked)) or is_marked:
                self._names.append(names or self._names[-1])
            else:
                self._words.words += (words := plain_words(line))
                self._parts += [len(self._names) - 1] * len(words)

    @cached_property
    def names(self) -> set[str]:
        return set[str]().union(*self._names) - {"references"}

    def has_body(self, source: Words | None, names: set[str] | None) -> bool:
        """Whether its text runs from an opening to a closing section among these names.

        With no names, as for an unknown language, any few do. With a source, only its passages count.
        """
        sizes = Counter(map(self._parts.__getitem__, self._words.found_in(source)) if source else self._parts)
        filled = [self._names[part] for part, size in sizes.items() if size >= _MIN_SECTION_WORDS]
        if names is None:
            return len(filled) > _MIN_SECTIONS
        found = names & set[str]().union(*filled)
        return len(found) >= _MIN_SECTIONS and bool(found & _OPENING) and bool(found & _CLOSING)
