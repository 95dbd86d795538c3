"""Reads a paper's Markdown into what the checks look at: sections, prose, code and references."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote
from markdown_it.token import Token

from protocol.evidence import Finding
from protocol.markdown.metadata import read_metadata
from protocol.markdown.nesting import TOO_DEEP, first_too_deep, limit_nesting
from protocol.markdown.shown import Shown, shown_text
from protocol.markdown.title import with_lf
from verify.paper.markdown.bibliography import Reference, is_entry, listed_in, overlong_key, unheaded_in
from verify.paper.markdown.cited_works import CitedWork, cited_works
from verify.paper.markdown.flattening import flattened
from verify.paper.markdown.headings import is_afterword, is_summary, sections_named_by
from verify.paper.markdown.notes import notes_on
from verify.paper.markdown.repair import MAX_OPEN_FENCES, Line, repaired_fence, repaired_lines
from verify.paper.rule_hits import RuleHit

# Chinese, Japanese and Thai are written without spaces, so each of their characters counts as a word.
UNSPACED_LETTERS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Indic and other scripts have vowel signs, which are not letters to `\w`.
_MARKS = "\u0300-\u036f\u0590-\u0dff"
_WORD = re.compile(rf"[{UNSPACED_LETTERS}]|(?:[^\W_{UNSPACED_LETTERS}]|[{_MARKS}])+")
_NEEDS_CARE = re.compile(f"[{UNSPACED_LETTERS}{_MARKS}İ]")
# Elsewhere it is several times quicker to make a space of whatever parts two words, and to split.
_WIDE_GAP = re.compile(r"[^\0-\x7f\w]")
_ASCII_GAPS = bytes(one if one > 127 or chr(one).isalnum() else ord(" ") for one in range(256))
# A heading with no `#`: a line by itself, or words in bold with which a paragraph begins.
_BOLD_LINE = re.compile(r"(?:\*\*|__)([^*_\n]{1,80})(?:\*\*|__)[:.]?[ \t]*(\n|$)?")
_FIRST_LINE = re.compile(r"(?:[^\n:]{2,40}(?=\n|$)|[^\n:]{2,40}:(?=\s|$))\s*")
# The level of such a heading, which is below every marked one.
_UNMARKED_LEVEL = 7
# Under the heading of the references, a code block in one of these languages is a list of references.
_NOT_CODE = ("", "bib", "bibtex", "text", "txt", "plain", "plaintext", "latex", "tex", "markdown")
# A summary with less prose than this above it, abstracts aside, is an abstract and no conclusion.
_MAX_OPENING_CHARS = 600
_TABLE_RULE = re.compile(r"^(?=[^|+\n]*+[|+])[ \t>|:+]*+[-=][ \t|:+=-]*+$", re.MULTILINE)
# A line that only defines a macro, or that is encoded data.
_NOT_PROSE = re.compile(
    r"^[ $]*+\\(?:(?:re)?newcommand|providecommand|DeclareMathOperator|def)\b.*\}[ $]*+$|"
    r"^[A-Za-z0-9+/]{60,}+=*+$",
    re.MULTILINE,
)
# A footnote with neither a year nor an identifier is no reference, though it stands at the paper's end.
_REMARK = re.compile(r"\[\^[^\]]*+\]:(?!.*?(?:\d{4}|https?:))", re.DOTALL)
_NOT_RUN = re.compile(r"^#\| *+eval: *+false\b", re.MULTILINE)


def _marked_quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A quotation that ends with its last `>`. A paragraph in it still runs on over unmarked lines.

    The library's rule looks ahead over all unmarked lines for each quotation, which takes quadratic time.
    """
    is_quote = blockquote(state, start, end, True)
    if silent or not is_quote:
        return is_quote
    line = start + 1
    while (
        line < end
        and state.sCount[line] >= state.blkIndent
        and state.src.startswith(">", state.bMarks[line] + state.tShift[line])
    ):
        line += 1
    return blockquote(state, start, line, False)


# Markdown blocks only: inline markup changes no count.
_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join", "html_block", "reference"])
_PARSER.block.ruler.at("fence", repaired_fence, {"alt": ["paragraph", "blockquote", "list"]})
limit_nesting(_PARSER, _marked_quote)


def words_of(text: str) -> list[str]:
    folded = text.casefold()
    if not text.isascii():
        if _NEEDS_CARE.search(text):
            return _WORD.findall(folded)
        folded = _WIDE_GAP.sub(" ", folded)
    return folded.encode().translate(_ASCII_GAPS).decode().split()


@dataclass(frozen=True)
class Paragraph:
    line: int
    text: str
    # The canonical sections that it is in.
    sections: tuple[str, ...]
    # It is a table or a part of one. An HTML table has a bar before each cell, in place of its tags.
    is_table: bool = False


@dataclass(frozen=True)
class CodeBlock:
    line: int
    language: str
    text: str
    sections: tuple[str, ...]


@dataclass
class Document:
    """All that a reader sees of a paper is in its paragraphs, its code blocks or its other text."""

    shown: Shown = field(default_factory=lambda: Shown("", ""))
    # The canonical sections that have some text, and the line of each one's heading.
    sections: dict[str, int] = field(default_factory=dict)
    headings: int = 0
    # Outside code and the list of references.
    paragraphs: list[Paragraph] = field(default_factory=list)
    code_blocks: list[CodeBlock] = field(default_factory=list)
    # Headings, macros, the opening lines of code blocks, and lists of references with their remarks.
    other_text: list[Paragraph] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    # Those outside that list, as under `Further reading` or in footnotes. They count as prose too.
    stray_references: list[Reference] = field(default_factory=list)
    # Where the paper goes past a limit, so that what follows may be misread.
    past_limits: list[RuleHit] = field(default_factory=list)
    # What the author should mend, such as a citation key that the bibliography lacks.
    findings: list[Finding] = field(default_factory=list)

    @property
    def all_references(self) -> list[Reference]:
        return [*self.references, *self.stray_references]


def read(content: str, bibliographies: Mapping[str, bytes] | None = None) -> Document:
    """`bibliographies` are the files that the front matter names, by the names that it gives them."""
    shown = shown_text(content)
    cited = cited_works(shown, bibliographies or {})
    document = _Reader(shown, cited.works).read()
    # The text may itself hold the BibTeX that it cites.
    labels = {one.label for one in document.all_references}
    cited = replace(cited, unknown={key: line for key, line in cited.unknown.items() if key not in labels})
    document.findings += notes_on(read_metadata(with_lf(content)), shown, cited, bibliographies or {})
    return document


class _Reader:
    def __init__(self, shown: Shown, cited: list[CitedWork]) -> None:
        text, self._table_lines = flattened(shown)
        lines = repaired_lines(text)
        # A repair may split one line into many, so lines go by their index until they enter the document.
        self._numbers = [number for number, _ in lines]
        self._lines = list(enumerate(text for _, text in lines))
        self._document = Document(shown)
        self._cited = cited
        # An abstract that was a part ends with that part, and not at the next heading.
        self._abstracts = {lines.start: lines.stop for lines in shown.abstracts}
        self._interrupted: tuple[int, list[tuple[int, int, list[str]]]] | None = None
        self._may_be_title = True
        self._body_chars = 0
        # The headings above this point: level, line and canonical names.
        self._above: list[tuple[int, int, list[str]]] = []
        # The lines under each heading of references, and those of other prose and of BibTeX.
        self._listed: dict[int, list[Line]] = {}
        self._prose: list[Line] = []
        self._bibtex: list[Line] = []
        self._paragraphs: list[tuple[int, Paragraph]] = []

    def read(self) -> Document:
        env: dict[str, Any] = {"numbers": self._numbers, "open_fences": []}
        tokens = _PARSER.parse("\n".join(text for _, text in self._lines), env)
        for previous, token in zip([None, *tokens], tokens, strict=False):
            if self._interrupted and token.map and self._numbers[token.map[0]] >= self._interrupted[0]:
                self._above, self._interrupted = self._interrupted[1], None
            if token.type in ("fence", "code_block"):
                self._code(token)
            elif token.type == "inline" and previous and previous.type == "heading_open":
                self._heading(int(previous.tag[1]), token)
            elif token.type == "inline":
                self._paragraph(token)
        self._find_references()
        self._past_limit(TOO_DEEP, first_too_deep(env))
        for place in env["open_fences"][MAX_OPEN_FENCES:]:
            self._past_limit(f"more than {MAX_OPEN_FENCES} of its code fences are never closed", place)
        return self._document

    def _find_references(self) -> None:
        document = self._document
        listed = [one for lines in self._listed.values() for one in listed_in(lines)]
        unheaded = unheaded_in(self._prose, self._bibtex)
        places = range(0)
        if not listed and not self._cited and unheaded.last_list:
            listed, places = unheaded.last_list, unheaded.lines
            document.sections["references"] = self._numbers[listed[0].line]
        in_list = set(listed)
        stray = [one for one in unheaded.everywhere if one not in in_list]
        document.references = [replace(one, line=self._numbers[one.line]) for one in listed]
        document.references += [
            Reference(one.line, one.key, one.text, True, one.entry) for one in self._cited
        ]
        if self._cited:
            document.sections.setdefault("references", self._cited[0].line)
        document.stray_references = [replace(one, line=self._numbers[one.line]) for one in stray]
        for place, paragraph in self._paragraphs:
            (document.other_text if place in places else document.paragraphs).append(paragraph)
        for lines in (*self._listed.values(), self._prose, self._bibtex):
            if hit := overlong_key(lines):
                self._past_limit(hit.detail, hit.line)
                break

    def _past_limit(self, detail: str, place: int | None) -> None:
        if place is not None:
            self._document.past_limits.append(RuleHit(detail, self._numbers[place]))

    def _note_other(self, place: int, text: str) -> None:
        self._document.other_text.append(Paragraph(self._numbers[place], text, ()))

    def _lines_of(self, token: Token) -> list[Line]:
        start, end = token.map or (0, 1)
        return self._lines[start:end]

    def _open(self, level: int, line: int, heading: str, names: list[str]) -> None:
        if names == ["conclusion"] and is_summary(heading) and self._body_chars < _MAX_OPENING_CHARS:
            names = ["abstract"]
        ends_list = is_afterword(heading) or level == _UNMARKED_LEVEL
        if not ends_list and any(one[0] < level and "references" in one[2] for one in self._above):
            # It heads a group of references, whatever its words.
            names = []
        kept = [one for one in self._above if one[0] < level and not (ends_list and "references" in one[2])]
        self._above = [*kept, (level, line, names)]
        self._document.headings += 1
        self._note_other(line, heading)

    def _heading(self, level: int, token: Token) -> None:
        # A list that a rule follows at once is, to Markdown, an underlined heading.
        if len(lines := self._lines_of(token)) > 1:
            return self._paragraph(token)
        if is_entry(token.content, is_listed=self._is_in_references()):
            # Apart from its neighbours, and without its marks.
            self._note_sections()
            self._add_text(token.content, [(lines[0][0], ""), (lines[0][0], token.content)])
            return None
        if not self._interrupted and (end := self._abstracts.get(self._numbers[lines[0][0]])):
            self._interrupted, self._above = (end, self._above), []
            return self._open(0, lines[0][0], token.content, ["abstract"])
        # A title is no section, though it may have the word `analysis` in it.
        is_title, self._may_be_title = level == 1 and self._may_be_title, False
        return self._open(
            level, lines[0][0], token.content, sections_named_by(token.content, and_nothing_else=is_title)
        )

    def _paragraph(self, token: Token) -> None:
        text, lines = token.content, self._lines_of(token)
        if bold := _BOLD_LINE.match(text):
            lead, names = bold, sections_named_by(bold[1], and_nothing_else=bold[2] is None)
        elif first := _FIRST_LINE.match(text):
            lead, names = first, sections_named_by(first[0], and_nothing_else=True)
        else:
            names = []
        is_bullet = re.match(r"\s*[-*+] ", lines[0][1])
        if names and not is_bullet and (names != ["references"] or _lists(lead[0], text[lead.end() :])):
            self._open(_UNMARKED_LEVEL, lines[0][0], lead[0], names)
            text = text[lead.end() :]
            lines = list(
                zip((number for number, _ in lines[lead[0].count("\n") :]), text.split("\n"), strict=False)
            )
        if text:
            self._note_sections()
            self._add_text(text, lines)

    def _add_text(self, text: str, lines: list[Line]) -> None:
        place = lines[0][0]
        if self._is_in_references() and not _REMARK.match(text):
            return self._add_listed(text, lines)
        _extend(self._prose, lines)
        if others := _NOT_PROSE.findall(text):
            self._note_other(place, "\n".join(others))
            if not (text := _NOT_PROSE.sub("", text)).strip("$ \n"):
                return None
        line, sections = self._numbers[place], self._sections()
        is_table = line in self._table_lines or bool(
            ("|" in text or "+" in text) and _TABLE_RULE.search(text)
        )
        self._body_chars += 0 if "abstract" in sections else len(text)
        sections = tuple(name for name in sections if name != "references")
        self._paragraphs.append((place, Paragraph(line, text, sections, is_table)))
        return None

    def _add_listed(self, text: str, lines: list[Line]) -> None:
        heading = next(line for _, line, names in self._above if "references" in names)
        _extend(self._listed.setdefault(heading, []), lines)
        if lines:
            self._note_other(lines[0][0], text)

    def _code(self, token: Token) -> None:
        language, lines = re.split(r"[^\w+#-]", token.info.strip(" {.").lower())[0], self._lines_of(token)
        inside = lines[1 : 1 + len(token.content.removesuffix("\n").split("\n"))] if token.markup else lines
        self._note_sections()
        if token.info:
            self._note_other(lines[0][0], token.info)
        if not token.content:
            inside = []
        if self._is_in_references() and language in _NOT_CODE:
            self._add_listed(token.content, inside)
            return
        run_as = "" if _NOT_RUN.search(token.content) else language
        code = CodeBlock(self._numbers[lines[0][0]], run_as, token.content, self._sections())
        self._document.code_blocks.append(code)
        if language in _NOT_CODE:
            _extend(self._bibtex, inside)
        elif self._is_in_references():
            # It may be code that follows the list, or more of the list under a name such as `apa`.
            _extend(self._prose, inside)

    def _sections(self) -> tuple[str, ...]:
        """The outermost heading decides: `Overview` under `Methods` is no introduction."""
        return next((tuple(names) for _, _, names in self._above if names), ())

    def _note_sections(self) -> None:
        for _, line, names in self._above:
            for name in names:
                self._document.sections.setdefault(name, self._numbers[line])

    def _is_in_references(self) -> bool:
        return any("references" in names for _, _, names in self._above)


def _lists(lead: str, rest: str) -> bool:
    """`Reference: Cole 2019` under a table, or `Sources: …`, is a remark, and the paper goes on after it."""
    is_plural = not re.search(r"reference\b|sources|citations", lead, re.IGNORECASE)
    return is_plural and (not rest or "\n" in lead or rest.startswith(("[1]", "1. ")))


def _extend(lines: list[Line], block: list[Line]) -> None:
    """A blank line stands for whatever lay between two Markdown blocks."""
    if lines and block and block[0][0] != lines[-1][0] + 1:
        lines.append((block[0][0], ""))
    lines += block
