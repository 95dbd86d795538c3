"""Splits a list of references into its entries, however it is written, and finds one that has no heading.

It reads lines and not Markdown's blocks, to which a wrapped line that begins `2019. ` is a new item.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from verify.paper.mending import Line
from verify.references import bibtex
from verify.references.citation import MAX_REFERENCE_CHARS
from verify.references.names import byline, persons
from verify.references.text import shape

_MARKER = re.compile(
    r"(?P<bullet>[-*+•·] +|<li>|\| *)?(?:<a [^<>]*> *(?:</a>)? *)?[*_]{0,2}"
    r"(?:\\?\[{1,2}\^?(?P<key>[^\[\]\\]{1,40})\\?\](?:\]\(#[^()]*\)|\(#[^()]*\)|(?!\())|"
    r"\\bibitem(?:\[[^\[\]]*\])?\{(?P<item>[^{}]*)\}|"
    r"(?:\(|<sup>|\^|Ref\.? ?)?(?P<number>\d{1,3})(?:\\?\.(?!\d)|\)|\^|</sup>| *\||"
    r"(?=\s+[A-Z][^\s\d]))|"
    r"(?P<raised>[⁰¹²³⁴-⁹]{1,3}))?"
)
_NO_KEY = re.compile(
    r"online|internet|accessed.*|cited.*|preprint|pdf|link|[a-z]{1,7}\.[a-z]{2}|crossref|pubmed|dataset",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)|\bn\. ?d\.")
_LINKED = re.compile(r"https?://|\b10\.\d{4,9}/|arxiv|\bISBN", re.IGNORECASE)
_BROKEN_LINK = re.compile(r"(?:https?:|\b10\.\d{4,9}/)\S*(?<=[/_-])$")
_TABLE_RULE = re.compile(r"[|:\s-]+")
# `J. Chem. Phys. 12, 45` is nobody's name.
_JOURNAL = re.compile(r"(?:[A-Z][A-Za-z]*\.? |of |and ){1,7}\d{1,3} ?[,:(]")
_MAX_BARE_CHARS = 1000
_MIN_HEADLESS_ENTRIES = 2
_MAX_SKIPPED = 3
# As a reference sets off its year, and a sentence does not.
_DATED = re.compile(r"[,.;(] ?(?:1[5-9]|20)\d\d(?!\d)|[A-Z]{2}\w* (?:19|20)\d\d\b")
# The same authors as in the entry above.
_DITTO = re.compile(r"(?:[—–]{2,}|[-_]{3,})[.,] ")


@dataclass(frozen=True)
class Reference:
    line: int
    # What the text cites it by, such as `3` or `Col19`.
    label: str | None
    text: str


@dataclass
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
    """Of the lines under a heading that announces references. Remarks between the entries are left out."""
    found, rest = _bibtex(lines)
    entries = [entry for entry in _entries(rest) if entry.text]
    has_labels = any(entry.label for entry in entries)
    found += [
        entry.as_reference()
        for entry in entries
        if entry.label or (entry.is_marked and not has_labels) or _is_bare_entry(entry, is_strict=has_labels)
    ]
    return sorted(found, key=lambda reference: reference.line)


def headless_in(prose: Sequence[Line], code: Sequence[Line]) -> tuple[list[Reference], range]:
    """The last run of paragraphs that read as references, and its lines."""
    # A lone entry is more likely how to cite the paper itself.
    if len(found := _bibtex([*prose, *code])[0]) >= _MIN_HEADLESS_ENTRIES:
        return found, range(0)
    last: list[_Entry] = []
    run: list[tuple[_Entry, bool]] = []
    for entry in [*_entries(prose), None]:
        is_sure = entry is not None and _is_bare_entry(entry, is_strict=True)
        if entry and (is_sure or (entry.label and (not run or entry.label != "1"))):
            run.append((entry, is_sure))
            continue
        if sum(sure for _, sure in run) >= max(_MIN_HEADLESS_ENTRIES, len(run) / 3):
            last = [one for one, _ in run]
        run = [(entry, False)] if entry and entry.label else []
    return [entry.as_reference() for entry in last], range(
        last[0].line, last[-1].last_line + 1
    ) if last else range(0)


def _bibtex(lines: Sequence[Line]) -> tuple[list[Reference], Sequence[Line]]:
    """The entries, and the lines that are no part of one."""
    text = "\n".join(line for _, line in lines)
    found, taken, place, counted = [], set[int](), 0, 0
    for start, end in bibtex.entries(text) if "@" in text else []:
        place, counted = place + text.count("\n", counted, start), start
        taken.update(range(place, place + text.count("\n", start, end) + 1))
        key = re.split(r"[{(,]", text[start:end], maxsplit=2)[1].strip()
        found.append(Reference(lines[place][0], key, text[start:end]))
    return found, [line for place, line in enumerate(lines) if place not in taken]


def _entries(lines: Sequence[Line]) -> Iterator[_Entry]:
    entry: _Entry | None = None
    count, is_apart = 0, True
    for number, line in _unrun(lines):
        text = re.sub(r"<br ?/?>$|\\$|</li>$", "", line.strip().lstrip("> ")).strip()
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
    # A wrapped line may begin with a page number, or with `[Online]`.
    is_astray = (
        marker["number"]
        and not (is_apart or marker["bullet"])
        and not 0 <= int(label) - count <= _MAX_SKIPPED
    )
    if not label or is_astray or _NO_KEY.fullmatch(label):
        return None, bool(marker["bullet"]), len(marker["bullet"] or "")
    after = re.match(r"(?:[*_]{1,2}(?=[\s:.]))?[:.]?\s*", text[marker.end() :])
    return label, bool(marker["bullet"]), marker.end() + (after.end() if after else 0)


def _unrun(lines: Sequence[Line]) -> Iterator[Line]:
    """Breaks a line that holds several numbered entries, as in `[1] … [2] …`."""
    for number, line in lines:
        start = 0
        if first := re.match(r"\s*(\[?)(\d{1,3})([\].]) ", line):
            expected = int(first[2]) + 1
            for later in re.finditer(
                rf"(?<=\s){re.escape(first[1])}(\d{{1,3}}){re.escape(first[3])} (?=\D)", line
            ):
                if (
                    int(later[1]) == expected
                    and _YEAR.search(line, start, later.start())
                    and (first[1] or _begins_entry(line[later.end() : later.end() + _MAX_BARE_CHARS]))
                ):
                    yield number, line[start : later.start()]
                    start, expected = later.start(), expected + 1
        yield number, line[start:]


def _follows(entry: _Entry, text: str) -> bool:
    """With no markers and no blank lines, an entry begins where the last is complete and names follow."""
    is_complete = entry.has_year and re.search(r"[.)\d/*\]>]$|https?://\S*$", entry.parts[-1][-200:])
    if not is_complete or entry.is_marked or _JOURNAL.match(text):
        return False
    # Authors and a date are not yet an entry.
    is_bare_head = (
        len(entry.parts) == 1
        and re.search(r"\(\d{4}[a-z]?\)\.?$", entry.text)
        and byline(shape(entry.text[:MAX_REFERENCE_CHARS])).rest == len(entry.text)
    )
    return not is_bare_head and (_begins_entry(text) or _DITTO.match(text) is not None)


def _begins_entry(text: str) -> bool:
    text = text[:MAX_REFERENCE_CHARS].replace("*", "")
    head = byline(shape(text))
    people = persons(text[: head.end])
    is_whole = _YEAR.search(text) and len(text) - head.rest > 30 and not text.startswith("In")
    return (
        any(one.initials for one in people)
        or bool(head.end and head.year and head.rest < len(text))
        or bool(people and (len(people) > 1 or is_whole))
    )


def _is_bare_entry(entry: _Entry, *, is_strict: bool) -> bool:
    """`is_strict`: it must not be a sentence that mentions a work, as `Cole (2019) shows` does."""
    text = entry.text
    if len(text) > _MAX_BARE_CHARS or not (entry.has_year or _LINKED.search(text)):
        return False
    text = text.replace("*", "")
    head = byline(shape(text))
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
    if not (_DATED.search(text) or _LINKED.search(text)):
        return False
    people = persons(text[: head.end])
    is_named = any(one.initials for one in people) or len(people) > 1 or "et al" in text[: head.end]
    # `Cole et al. (2019): a study of` is how a survey of related work begins its items.
    is_remark = bool(head.year) and text[: head.rest].rstrip().endswith((":", "-", "–", "—"))
    return (
        is_cited and bool(rest) and not is_remark and (is_named or bool(head.year and _LINKED.search(text)))
    )
