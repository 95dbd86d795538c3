"""Splits a list of references into its entries, however it is written, and finds those under no heading.

It reads lines and not Markdown's blocks, to which a wrapped line that begins `2019. ` is a new item.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from verify.clients.sources.folding import ascii_shape
from verify.paper.markdown.repair import Line
from verify.paper.rule_hits import RuleHit
from verify.references import bibtex
from verify.references.citation import MAX_REFERENCE_CHARS, Citation, parse
from verify.references.names import byline, persons

_MARKER = re.compile(
    r"(?P<bullet>[-*+•·] +|<li>|\| *)?(?:<a [^<>]*> *(?:</a>)? *)?[*_]{0,2}"
    r"(?:\\?\[{1,2}\^?(?P<key>[^\[\]\\]{1,40})\\?\](?:\]\(#[^()]*\)|\(#[^()]*\)|(?!\())|"
    r"\\bibitem(?:\[[^\[\]]*\])?\{(?P<item>[^{}]*)\}|"
    r"(?:\(|<sup>|\^|Ref\.? ?)?(?P<number>\d{1,4})(?:\\?\.(?!\d)|\)|\^|</sup>| *\||"
    r"(?=\s+[A-Z][^\s\d]))|"
    r"(?P<raised>[⁰¹²³⁴-⁹]{1,3}))?"
)
_NO_KEY = re.compile(
    r"online|internet|accessed.*|cited.*|preprint|pdf|link|[a-z]{1,7}\.[a-z]{2}|crossref|pubmed|dataset",
    re.IGNORECASE,
)
# All prose is searched for these two. Each choice begins with a rare character and looks behind from there,
# which is several times quicker.
_YEAR = re.compile(r"1(?<!\d1)[5-9]\d\d(?!\d)|2(?<!\d2)0\d\d(?!\d)|\.(?<=\bn\.) ?d\.")
_LINKED = re.compile(
    r":(?i:(?<=http:)|(?<=https:))//|1(?<!\w1)0\.\d{4,9}/|x(?i:(?<=arx)iv)|X(?i:(?<=arx)iv)|"
    r"b(?i:(?<=\bisb)n)|B(?i:(?<=\bisb)n)"
)
_BROKEN_LINK = re.compile(r"(?:https?:|\b10\.\d{4,9}/)\S*(?<=[/_-])$")
_TABLE_RULE = re.compile(r"[|:\s-]+")
# `J. Chem. Phys. 12, 45` is nobody's name.
_JOURNAL = re.compile(r"(?:[A-Z][A-Za-z]*\.? |of |and ){1,7}\d{1,3} ?[,:(]")
# A longer paragraph is an entry only if it cannot be mistaken for prose.
_MAX_LOOSE_CHARS = 1000
_MAX_HEADING_CHARS = 100
_MAX_KEY_CHARS = 200
_OVERLONG_KEY = re.compile(rf"@[a-zA-Z]{{3,20}} *[{{(][^,\s{{}}]{{{_MAX_KEY_CHARS + 1}}}")
# Bullets and labels of any length and number, which `_MARKER` does not know or does not trust.
_ANY_MARKS = re.compile(r"(?:[-*+•·>#] +|\(?\d+[.)] +|\[[^\[\]]*+\]:? +)*+")
_BREAK = re.compile(r"<br ?/?>|(?=<li>)")
_LINE_END = re.compile(r"<br ?/?>$|\\$|</li>$")
_MIN_UNHEADED_ENTRIES = 2
_MAX_SKIPPED = 3
# As a reference sets off its year, and a sentence does not.
_DATED = re.compile(r"[,.;(][\"”]? ?(?:1[5-9]|20)\d\d(?!\d)|[A-Z]{2}\w* (?:19|20)\d\d\b")
# `Cole, A.` or `A. Cole`, but not `Vitamin D.`
_INITIALLED = re.compile(
    r"[^\W\d_]{2}, ?[A-Z]\.|^(?:[A-Z]\.[ -]?){1,4} ?[A-Z][^\W\d_]|[a-z] [A-Z]{1,3}, [A-Z]"
)
# After the authors, as in `Ann Cole. 2019. Sparse codes`.
_YEAR_APART = re.compile(r".?\. \d{4}[a-z]?\. ")
# Where a work appeared: an identifier, a volume and pages, or a venue's name after the title.
_PUBLISHED = re.compile(
    r"\b10\.\d{4,9}/|(?i:arxiv)|\bPMID|\d ?\(\d{1,3}\)[,:]|\d[,:] ?\d{1,6}[-–]{1,2}\d|\bpp?\. ?\d|"
    r"[.?”\"] (?:In:? )?[A-Z][\w&.-]{0,40}+(?: (?:[A-Z][\w&.-]{0,40}+|of|on|and|the|in|for|&)){0,12}+"
    r"(?:[.,;]?$|[ ,;(]{1,3}\d)"
)
# The same authors as in the entry above.
_DITTO = re.compile(r"(?:[—–]{2,}|[-_]{3,})[.,] ")


@dataclass(frozen=True)
class Reference:
    line: int
    # What the text cites it by, such as `3` or `Col19`.
    label: str | None
    text: str
    # It is a reference because the text cites its key or identifier, and `line` is where it first does.
    is_cited: bool = False
    # What `text` was written from, if it is in a bibliography file.
    entry: bibtex.BibtexEntry | None = None

    def parsed(self) -> Citation:
        return parse(self.text, entry=self.entry)


@dataclass(frozen=True)
class UnheadedReferences:
    """The references that stand under no heading that announces them."""

    # What is taken for the paper's list if it has no other, and the lines of prose that this takes up.
    last_list: list[Reference]
    lines: range
    everywhere: list[Reference]


@dataclass(eq=False)
class _Entry:
    line: int
    last_line: int
    label: str | None
    is_marked: bool
    indent: int
    parts: list[str] = field(default_factory=list)
    has_year: bool = False

    def add(self, line: int, text: str) -> None:
        is_glued = self.parts and _BROKEN_LINK.search(self.parts[-1][-200:]) and not text.startswith("http")
        self.parts += [text] if is_glued or not self.parts else [" ", text]
        self.last_line = line
        self.has_year = self.has_year or _YEAR.search(text) is not None

    @property
    def text(self) -> str:
        return "".join(self.parts).strip()

    def as_reference(self) -> Reference:
        return Reference(self.line, self.label, self.text)


def listed_in(lines: Sequence[Line]) -> list[Reference]:
    """The references in the lines under a heading that announces them. Remarks are left out."""
    found, rest = _bibtex(lines)
    entries = [entry for entry in _entries(rest) if entry.text]
    has_labels = any(entry.label for entry in entries)
    found += [
        entry.as_reference()
        for entry in entries
        if entry.label
        or (entry.is_marked and not has_labels)
        or _is_bare_entry(entry.text, is_strict=has_labels)
    ]
    return sorted(found, key=lambda reference: reference.line)


def unheaded_in(prose: Sequence[Line], code: Sequence[Line]) -> UnheadedReferences:
    """The last list is the paper's BibTeX, or else the last run of paragraphs that read as references."""
    in_bibtex, rest = _bibtex(prose)
    in_bibtex += _bibtex(code)[0]
    entries = [(entry, _is_bare_entry(entry.text, is_strict=True)) for entry in _entries(rest)]
    runs = list(_runs(entries))
    # Prose is read more warily than a paper's only list, as what is taken from it may be called fabricated.
    whole = {entry for entry, is_sure in entries if is_sure and _is_unmistakable(entry.text)}
    # A lone entry with no label is more likely how to cite the paper itself.
    taken = {entry for entry in whole if entry.label or len(whole) >= _MIN_UNHEADED_ENTRIES}
    for run in runs:
        if len(whole.intersection(run)) > len(run) / 2:
            taken.update(run)
    everywhere = [entry.as_reference() for entry, _ in entries if entry in taken]
    if len(in_bibtex) >= _MIN_UNHEADED_ENTRIES:
        return UnheadedReferences(in_bibtex, range(0), everywhere + in_bibtex)
    last = runs[-1] if runs else []
    lines = range(last[0].line, last[-1].last_line + 1) if last else range(0)
    return UnheadedReferences([entry.as_reference() for entry in last], lines, everywhere)


def is_entry(heading: str, *, is_listed: bool) -> bool:
    """Whether a heading is itself a reference. `is_listed`: it stands in a list of them."""
    if is_listed and (len(heading) > _MAX_HEADING_CHARS or (heading[:1] == "[" and _YEAR.search(heading))):
        return True
    return _stands_alone(heading)


def overlong_key(lines: Sequence[Line]) -> RuleHit | None:
    """Finds a BibTeX key so long that its entry would not be recognised."""
    line = next((number for number, text in lines if "@" in text and _OVERLONG_KEY.search(text)), None)
    return None if line is None else RuleHit(f"a BibTeX key has more than {_MAX_KEY_CHARS} characters", line)


def _runs(entries: list[tuple[_Entry, bool]]) -> Iterator[list[_Entry]]:
    """Each entry comes with whether it surely is a reference. The others must have a label."""
    run: list[tuple[_Entry, bool]] = []
    for entry, is_sure in [*entries, (None, False)]:
        if entry and (is_sure or (entry.label and (not run or entry.label != "1"))):
            run.append((entry, is_sure))
            continue
        if sum(sure for _, sure in run) >= max(_MIN_UNHEADED_ENTRIES, len(run) / 3):
            yield [one for one, _ in run]
        run = [(entry, False)] if entry and entry.label else []


def _bibtex(lines: Sequence[Line]) -> tuple[list[Reference], Sequence[Line]]:
    """The entries, and the lines with the entries taken out."""
    text = "\n".join(line for _, line in lines)
    found, rest, place, done = [], [], 0, 0
    for start, end in bibtex.spans(text) if "@" in text else []:
        place += text.count("\n", done, start)
        key = re.split(r"[{(,]", text[start:end], maxsplit=2)[1].strip()
        found.append(Reference(lines[place][0], key, text[start:end]))
        line_ends = text.count("\n", start, end)
        rest += [text[done:start], "\n" * line_ends]
        place, done = place + line_ends, end
    if not found:
        return [], lines
    left = "".join([*rest, text[done:]]).split("\n")
    return found, [(number, line) for (number, _), line in zip(lines, left, strict=True)]


def _entries(lines: Sequence[Line]) -> Iterator[_Entry]:
    entry: _Entry | None = None
    count, is_apart = 0, True
    for number, line in _split_lines(lines):
        text = _LINE_END.sub("", line.strip().lstrip("> ")).strip()
        if not text or _TABLE_RULE.fullmatch(text):
            is_apart = True
            continue
        indent = len(line) - len(line.lstrip())
        label, is_bullet, start = _marker(text, count, is_apart or entry is None)
        if entry and entry.is_marked and indent > entry.indent + 1 and not label:
            # Indented, it belongs to the entry above, even after a blank line or as a bullet.
            is_new = is_bullet and not entry.has_year and not entry.label and _begins_entry(text[start:])
        else:
            is_new = bool(label or is_bullet or is_apart) or not entry or _follows(entry, text)
        # Glued to the entry above, a reference would never be looked up, whatever its marks and indent.
        if not label and (marks := _marks(text)) > start and _stands_alone(text):
            start = marks
        is_new = is_new or (entry is not None and _may_end(entry) and _stands_alone(text))
        if is_new or entry is None:
            yield from [entry] if entry else []
            entry = _Entry(number, number, label, bool(label or (is_bullet and text[0] != "|")), indent)
            count = int(label) if label and label.isdecimal() else count
        text = text[start:]
        entry.add(
            number, re.sub(r"\.? ?\| ?", ". ", text.strip("| ")) if line.lstrip().startswith("|") else text
        )
        is_apart = False
    yield from [entry] if entry else []


def _marker(text: str, count: int, is_apart: bool) -> tuple[str | None, bool, int]:
    """Its label, whether it has a bullet, and where the entry's own text begins."""
    marker = _MARKER.match(text)
    assert marker is not None
    label = marker["key"] or marker["item"] or marker["number"]
    if marker["raised"]:
        label = "".join(str("⁰¹²³⁴⁵⁶⁷⁸⁹".index(digit)) for digit in marker["raised"])
    # A wrapped line may begin with a page number, or with `[Online]`, and a paragraph with a year.
    is_stray_number = (
        marker["number"]
        and not ((is_apart or marker["bullet"]) and len(label) < 4)
        and not 0 <= int(label) - count <= _MAX_SKIPPED
    )
    if not label or is_stray_number or _NO_KEY.fullmatch(label):
        return None, bool(marker["bullet"]), len(marker["bullet"] or "")
    after = re.match(r"(?:[*_]{1,2}(?=[\s:.]))?[:.]?\s*", text[marker.end() :])
    return label, bool(marker["bullet"]), marker.end() + (after.end() if after else 0)


def _split_lines(lines: Sequence[Line]) -> Iterator[Line]:
    """Breaks a line that holds several entries, as in `[1] … [2] …` or `… <br> …`."""
    for number, whole in lines:
        for line in filter(None, _BREAK.split(whole)) if "<" in whole and whole[:1] != "|" else [whole]:
            yield from ((number, part) for part in _numbered_parts(line))


def _numbered_parts(line: str) -> Iterator[str]:
    start = 0
    if first := re.match(r"\s*(\[?)(\d{1,4})([\].]) ", line):
        opening, closing, expected = first[1], first[3], int(first[2]) + 1
        marks = list(re.finditer(rf"(?<=\s){re.escape(opening)}(\d{{1,4}}){re.escape(closing)} (?=\D)", line))
        has_year, searched = False, 0
        for mark, end in zip(marks, [*(one.start() for one in marks[1:]), len(line)], strict=False):
            has_year = has_year or _YEAR.search(line, searched, mark.start()) is not None
            searched, text = mark.start(), line[mark.end() : end]
            if int(mark[1]) == expected:
                is_new = has_year and (
                    bool(opening) or _begins_entry(line[mark.end() : mark.end() + _MAX_LOOSE_CHARS])
                )
            else:
                is_new = has_year and len(mark[1]) < 4 and _stands_alone(text)
            if is_new:
                yield line[start : mark.start()]
                start, expected, has_year = mark.start(), int(mark[1]) + 1, False
    yield line[start:]


def _marks(text: str) -> int:
    marks = _ANY_MARKS.match(text)
    return marks.end() if marks else 0


def _stands_alone(text: str) -> bool:
    """Whether it is a whole reference, and not the editors and title of the book that has the entry above."""
    text = text[_marks(text) :]
    return (
        not text.startswith(("In ", "In:"))
        and _is_bare_entry(text, is_strict=True)
        and _is_unmistakable(text)
    )


def _is_unmistakable(text: str) -> bool:
    """`Random Forest and Lasso: both were fitted (Cole, 2019)` begins as a reference might, and is none."""
    text = text[:MAX_REFERENCE_CHARS].replace("*", "")
    head = byline(ascii_shape(text))
    if _INITIALLED.search(text[: head.end]) or _YEAR_APART.match(text, max(0, head.end - 1)):
        return True
    return ":" not in text[head.end : head.rest] and _PUBLISHED.search(text, head.rest) is not None


def _may_end(entry: _Entry) -> bool:
    """Whether the entry has its date, and does not lead into a list of editors."""
    return entry.has_year and not re.search(r"(?:\b(?:[Ii]n:?|by|and)|[,&])$", entry.parts[-1][-10:])


def _follows(entry: _Entry, text: str) -> bool:
    """With no markers and no blank lines, an entry begins where the last is complete and names follow."""
    is_complete = entry.has_year and re.search(r"[.)\d/*\]>]$|https?://\S*$", entry.parts[-1][-200:])
    if not is_complete or entry.is_marked or _JOURNAL.match(text):
        return False
    # Authors and a date are not yet an entry.
    is_bare_head = (
        len(entry.parts) == 1
        and re.search(r"\(\d{4}[a-z]?\)\.?$", entry.text)
        and byline(ascii_shape(entry.text[:MAX_REFERENCE_CHARS])).rest == len(entry.text)
    )
    return not is_bare_head and (_begins_entry(text) or _DITTO.match(text) is not None)


def _begins_entry(text: str) -> bool:
    text = text[:MAX_REFERENCE_CHARS].replace("*", "")
    head = byline(ascii_shape(text))
    people = persons(text[: head.end])
    is_whole = _YEAR.search(text) and len(text) - head.rest > 30 and not text.startswith("In")
    return (
        any(one.initials for one in people)
        or bool(head.end and head.year and head.rest < len(text))
        or bool(people and (len(people) > 1 or is_whole))
    )


def _is_bare_entry(text: str, *, is_strict: bool) -> bool:
    """`is_strict`: it must not be a sentence that mentions a work, as `Cole (2019) shows` does."""
    if not (_YEAR.search(text) or _LINKED.search(text)):
        return False
    if len(text) > _MAX_LOOSE_CHARS:
        if not _is_unmistakable(text):
            return False
        is_strict = True
    if is_strict and not (_DATED.search(text.replace("*", "")) or _LINKED.search(text)):
        return False
    text = text[:MAX_REFERENCE_CHARS].replace("*", "")
    head = byline(ascii_shape(text))
    rest = text[head.rest :]
    is_cited = bool(head.end) and (
        not rest[:1].islower()
        or (text[: head.rest].rstrip()[-1] in ".,:" and not text[: head.end].endswith("al."))
    )
    if not is_strict:
        return (
            is_cited
            or bool(_DITTO.match(text) or _LINKED.search(text))
            or len(re.findall(r"[.,] ", text)) > len(text.split()) / 6
        )
    people = persons(text[: head.end])
    is_named = any(one.initials for one in people) or len(people) > 1 or "et al" in text[: head.end]
    # `Cole et al. (2019): a study of` is how a survey of related work begins its items.
    is_remark = bool(head.year) and text[: head.rest].rstrip().endswith((":", "-", "–", "—"))
    return (
        is_cited and bool(rest) and not is_remark and (is_named or bool(head.year and _LINKED.search(text)))
    )
