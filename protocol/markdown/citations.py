"""Finds where a paper cites by key or by identifier, as pandoc, Quarto, Manubot and MyST write it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from protocol.markdown.shown import Shown

# An identifier may have any punctuation, and a key only that which stands between its letters.
_KEY = re.compile(
    r"(?<![^\s\[;(*_~>|—“\"])(-?)@(?:\{([^{}\s]{1,500}+)\}|"
    r"((?i:doi:|arxiv:|pmid:|pubmed:|pmc(?:id)?:|isbn:|url:|wikidata:|https?://|10\.\d{4,9}/))"
    r"((?:[^\s\[\];]|;(?=[^\s@-])){1,500}+)|(\w(?:\w|[:.#$%&+?~/-](?=\w)){0,200}+))"
)
_BRACKETS = re.compile(r"\[(?<!\\\[)([^\[\]]*+)\](?!\()")
_DOI_LINK = re.compile(
    r"\[(?<!!\[)(?:([^\[\]]*+)\]\(<?doi:|\]\(<?https?://(?:dx\.)?doi\.org/)((?:[^\s()]|\([^\s()]*+\))++)\)|"
    r"<doi:([^\s<>]++)>"
)
_CROSS_REFERENCE = re.compile(
    r"(?:fig|tbl|sec|eq|lst|thm|lem|cor|prp|cnj|def|exm|exr|tab|table|figure|eqn)[-:]", re.IGNORECASE
)
_SCHEMES = {"pubmed:": "pmid:", "pmcid:": "pmc:", "url:": ""}


@dataclass(frozen=True)
class CitedKey:
    # A key of the bibliography, or `doi:…`, `arxiv:…`, `pmid:…`, `pmc:…`, `isbn:…` or a web address.
    key: str
    # Where `@key` stands in the shown text, and its line from 1.
    start: int
    end: int
    line: int
    # The offsets of the brackets around it. Without them, it is a part of the sentence.
    brackets: tuple[int, int] | None = None
    # `[-@key]`
    is_year_only: bool = False
    # Whether it may as well be somebody's handle or a decorator, as a bare `@name` may.
    is_doubtful: bool = False
    # The author's own words for it, as in `[words](doi:…)`.
    words: str = ""


def cited_keys(shown: Shown) -> list[CitedKey]:
    """In the paper's order. Cross-references such as `@fig-flow` are among them, and are doubtful."""
    prose, found, line, done = shown.prose, list[CitedKey](), 1, 0
    brackets = (one.span() for one in _BRACKETS.finditer(prose) if "@" in one[1])
    around = next(brackets, None)
    for start, end, key, mark, words in sorted([*_keys(prose), *_doi_links(shown)]):
        if found and start < found[-1].end:
            continue
        line, done = line + prose.count("\n", done, start), start
        while around and around[1] <= start:
            around = next(brackets, None)
        inside = around if around and around[0] < start and end < around[1] else None
        if key in shown.aliases:
            key, mark = _alias(shown.aliases[key]), mark.replace("?", "")
        is_doubtful = bool(_CROSS_REFERENCE.match(key)) or ("?" in mark and not inside)
        found.append(CitedKey(key, start, end, line, inside, "-" in mark, is_doubtful, words))
    return found


def is_cross_reference(key: str) -> bool:
    return _CROSS_REFERENCE.match(key) is not None


def _keys(prose: str) -> Iterator[tuple[int, int, str, str, str]]:
    for found in _KEY.finditer(prose) if "@" in prose else []:
        # `[@name](https://…)` is a link to somebody's page.
        if prose.startswith("](", found.end()):
            continue
        if found[3]:
            rest = _trimmed(found[4])
            yield found.start(), found.start(4) + len(rest), _identifier(found[3], rest), found[1], ""
        elif found[2]:
            yield found.start(), found.end(), _alias(found[2]), found[1], ""
        else:
            yield found.start(), found.end(), found[5], found[1] + "?", ""


def _doi_links(shown: Shown) -> Iterator[tuple[int, int, str, str, str]]:
    for link in _DOI_LINK.finditer(shown.prose) if "doi" in shown.prose else []:
        words = shown.text[link.start(1) : link.end(1)] if link[1] else ""
        yield link.start(), link.end(), "doi:" + unquote(link[2] or link[3]).rstrip(">"), "", words


def _trimmed(identifier: str) -> str:
    """Without the punctuation of the sentence around it."""
    identifier = identifier.rstrip(".,:!?*_\"'”")
    if identifier.count(")") > identifier.count("("):
        identifier = identifier[: identifier.rindex(")")].rstrip(".,")
    return identifier


def _alias(target: str) -> str:
    found = _KEY.fullmatch("@" + target.removeprefix("@"))
    return _identifier(found[3], found[4]) if found and found[3] else target


def _identifier(scheme: str, rest: str) -> str:
    scheme = scheme.lower()
    return ("doi:" + scheme if scheme[0] == "1" else _SCHEMES.get(scheme, scheme)) + rest
