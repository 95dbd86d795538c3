"""Finds a paper's bound numbers, the figures that are not bound, and the script that is to give them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from protocol.markdown.bound_numbers import MAX_TARGET_CHARS, MAX_TEXT_CHARS, is_bound
from protocol.markdown.metadata import read_metadata
from verify.paper.markdown.document import Document, Paragraph

# Of the figures that are not bound, so many are kept for suggestions. All are counted.
_MAX_KEPT_FIGURES = 2000
_INLINE_CODE = re.compile(r"``[^\n]{1,500}?``|`[^`\n]{1,500}`")
_LINK = re.compile(
    rf"\[(?<![!\\]\[)(?P<text>[^\[\]]{{1,{MAX_TEXT_CHARS}}})\]\(\s?"
    rf"(?:<(?P<spaced>[^<>\n]{{1,{MAX_TARGET_CHARS}}})>|(?P<plain>(?:[^\s()]|\([^\s()]{{0,40}}\)){{1,{MAX_TARGET_CHARS}}}+))"
    r"""(?:\s(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'))?\s?\)"""
)
# Digits that are no measurement: addresses, markup, citations, labels, dates and a confidence level.
_NOT_FIGURES = re.compile(
    # Only an address can begin within a word. To say so first makes the search several times quicker.
    r"(?!\B[a-z](?!ttp))(?:"
    r"\]\([^\s)]{0,500}\)|https?://\S+|\b10\.\d{4,9}/\S+|</?[a-z][^<>\n]{0,300}>|\{[#.][^{}\n]{0,200}\}"
    r"|\\?\[[\^@][^\[\]]{1,200}\]|\\?\[[\d,; –-]{1,60}\\?\]|^[ >]{0,12}\d[\d.]{0,8}[.)]\s"
    r"|\b(?:sections?|figures?|figs?|tables?|steps?|eqs?|equations?|appendix|theorems?|lemmas?|versions?|python)"
    r"\.?[\s~]\(?\d[\d.]{0,8}(?:(?:, | and |–|-)\d[\d.]{0,8}){0,8}"
    r"|§ ?[\d.]{1,9}|\b\d{4}-\d\d-\d\d|\b\d\d?:\d\d\b"
    r"|\b9[059] ?\\?%\s(?:(?:bootstrap|percentile|prediction|posterior|exact|wald|wilson|bca)\s){0,2}"
    r"(?:ci|confidence|credible|interval)|\b[tf]\([\d., ]{1,16}\))",
    re.IGNORECASE | re.MULTILINE,
)
_FIGURE = re.compile(
    r"(?=[\d<>≤≥−.-])(?:[<>≤≥] ?)?(?:(?<![\w)%])[−-])?(?<![\w.,^_{/])(?<![^\W\d]-)"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,6}|\d{1,18})(?:\.\d{1,18})?|\.\d{1,18})"
    r"(?P<power>[eE][+-]?\d{1,3}| ?(?:×|\\times) ?10(?:\^\{?[−-]?\d{1,3}[}^]?|[⁻⁰¹²³⁴-⁹]{1,4}))?"
    r"(?P<percent> ?\\?%)?(?!\d|\.\d)"
)
# Every figure that counts has this, and much prose does not.
_MAY_BE_FIGURE = re.compile(r"\d(?:(?<=\.\d)|\d\d|,\d|[eE]| ?[×\\%])")


@dataclass(frozen=True)
class BoundNumber:
    text: str
    target: str
    line: int
    is_in_abstract: bool
    # Whether it is in the abstract, the results or a table.
    is_figure: bool


@dataclass(frozen=True)
class Figure:
    text: str
    line: int


@dataclass
class StatedNumbers:
    bound: list[BoundNumber] = field(default_factory=list)
    # The first of the figures that are not bound, and how many there are.
    unbound: list[Figure] = field(default_factory=list)
    unbound_count: int = 0
    unbound_in_abstract: int = 0
    # The front matter's `run`, and its line.
    script: str | None = None
    script_line: int = 1


def stated_numbers(content: str, document: Document) -> StatedNumbers:
    metadata = read_metadata(content)
    stated = StatedNumbers(script=metadata.run, script_line=metadata.lines.get("run", 1))
    for paragraph in sorted([*document.paragraphs, *document.other_text], key=lambda one: one.line):
        is_abstract = "abstract" in paragraph.sections
        has_figures = is_abstract or "results" in paragraph.sections or paragraph.is_table
        if not has_figures and "](" not in paragraph.text:
            continue
        text = _INLINE_CODE.sub(_blank, paragraph.text)
        for link, line in _with_lines(_LINK.finditer(text), paragraph):
            if is_bound(written := paragraph.text[slice(*link.span("text"))], target := _target_of(link)):
                stated.bound.append(
                    BoundNumber(" ".join(written.split()), target, line, is_abstract, has_figures)
                )
        if has_figures:
            figures = list(_unbound_figures(text, paragraph))
            stated.unbound += figures[: _MAX_KEPT_FIGURES - len(stated.unbound)]
            stated.unbound_count += len(figures)
            stated.unbound_in_abstract += len(figures) * is_abstract
    return stated


def _target_of(link: re.Match[str]) -> str:
    return unquote(re.sub(r"\\(\W|_)", r"\1", link["spaced"] or link["plain"]))


def _unbound_figures(text: str, paragraph: Paragraph) -> Iterator[Figure]:
    """Whole numbers under 100 are mostly sizes and labels, and those that look like a year are years."""
    if not _MAY_BE_FIGURE.search(text):
        return
    text = _LINK.sub(lambda link: _blank(link) if is_bound(link["text"], _target_of(link)) else link[0], text)
    for found, line in _with_lines(_FIGURE.finditer(_NOT_FIGURES.sub(_blank, text)), paragraph):
        is_whole = found["digits"].isdecimal() and not (found["power"] or found["percent"])
        if not is_whole or (int(found["digits"]) >= 100 and not 1800 <= int(found["digits"]) <= 2100):
            yield Figure(found[0], line)


def _blank(found: re.Match[str]) -> str:
    """Keeps every other character in its place."""
    return re.sub(r"[^\n]", " ", found[0])


def _with_lines(
    matches: Iterator[re.Match[str]], paragraph: Paragraph
) -> Iterator[tuple[re.Match[str], int]]:
    line, place = paragraph.line, 0
    for found in matches:
        line, place = line + paragraph.text.count("\n", place, found.start()), found.start()
        yield found, line
