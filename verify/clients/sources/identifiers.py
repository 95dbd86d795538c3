"""Finds DOIs and other ids however people write them, and gives their canonical forms."""

import re
from urllib.parse import unquote

ARXIV_DOI = "10.48550/arxiv."
_MAX_DOI_CHARS = 250

DOI = re.compile(r"10\.(?<![\w.]10\.)\d{4,9}(?:\.\d+)*(?:/|%2[fF])[^\s\"“”‘’|{}`]+")
ARXIV_ID = r"(\d{4}\.\d{4,5}|(?:[a-z]{1,8}-[a-z]{2,4}|[a-z]{2,8})(?:\.[a-z]{2})?/\d{7})(?:v\d+)?(?!\d)"
UNIPROT_ACCESSION = r"[OPQ][0-9][A-Z0-9]{3}[0-9]|[A-NR-Z][0-9](?:[A-Z][A-Z0-9]{2}[0-9]){1,2}"
_ARXIV = re.compile(
    rf"(?:.*(?:arxiv[:. ]\s*|/(?:abs|pdf|html)/))?{ARXIV_ID}(?:\.pdf|/)?", re.IGNORECASE | re.ASCII
)
_BRACKETS = {")": "(", "]": "[", ">": "<"}
# What a publisher's page adds to the DOI in its address.
_PAGE = re.compile(r"(?:/(?:full|abstract|e?pdf|meta|html)|\.pdf)?/?(?:\?.*|(?<=\w)#.+)?$")
_VERSIONED = re.compile(r"(10\.48550/arxiv\..*\d|10\.(?:1101|64898)/[\d.]*\d)v\d+(?:[.-][a-z.+-]+)?")
_HYPHENS = str.maketrans("\u2010\u2011\u2013", "---")


def doi_in(text: str) -> str | None:
    """Returns the first DOI, in lower case, with its own brackets but without the punctuation around it."""
    if (found := DOI.search(text)) is None:
        return None
    doi = unquote(found[0][:_MAX_DOI_CHARS]).lower().translate(_HYPHENS)
    open_now = dict.fromkeys(_BRACKETS.values(), 0)
    for index, char in enumerate(doi):
        if char in open_now:
            open_now[char] += 1
        elif char in _BRACKETS:
            if not open_now[_BRACKETS[char]]:
                doi = doi[:index]
                break
            open_now[_BRACKETS[char]] -= 1
    doi = _PAGE.sub("", doi.rstrip(".,;:!?*_'([<\\。，"), count=1)
    doi = versioned[1] if (versioned := _VERSIONED.fullmatch(doi)) else doi
    return doi if doi.partition("/")[2] and doi.isprintable() else None


def arxiv_id(text: str) -> str | None:
    """Returns the id without its version, and without the subject class that an old one may have."""
    found = _ARXIV.fullmatch(text.strip())
    return re.sub(r"\.[a-z]{2}/", "/", found[1].lower()) if found else None
