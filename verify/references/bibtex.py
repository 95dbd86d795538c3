"""Finds BibTeX entries, and writes one as a plain reference."""

import re
from collections.abc import Iterator

_ENTRY = re.compile(r"@(?!string|comment|preamble)([a-z]{3,20})\s{0,3}[{(][^,\n{}]{0,200},", re.IGNORECASE)
_FIELD = re.compile(r"[\s,]*(?:%[^\n]*\n\s*)*([\w-]+)\s*=\s*")
_MARK = re.compile(r'\\.|[{}"]', re.DOTALL)
_BARE = re.compile(r"[^,})\n]*")
_ACCENT = re.compile(r"\\(?:[`'^\"~=.]|[Hbcdkruv](?![a-zA-Z]))\s?")
_COMMAND = re.compile(r"\\(?:url|emph|text[a-z]{2}|math[a-z]{2,3}|it|em|bf)\b|[{}]")
_LETTER = re.compile(r"\\(ss|ae|oe|aa|[oOlLij])\b\s?")
_VENUES = ("journal", "journaltitle", "booktitle", "school", "institution", "publisher", "howpublished")
_GENRES = {
    **dict.fromkeys(("book", "inbook", "incollection"), "book"),
    **dict.fromkeys(("phdthesis", "mastersthesis", "thesis"), "thesis"),
    **dict.fromkeys(("techreport", "report", "manual"), "technical report"),
    **dict.fromkeys(("online", "software", "dataset"), "online"),
    "unpublished": "unpublished",
}


def entries(text: str) -> Iterator[tuple[int, int]]:
    """Where each begins and ends."""
    heads = list(_ENTRY.finditer(text))
    for head, following in zip(heads, [*heads[1:], None], strict=False):
        entry = text[head.start() : following.start() if following else len(text)]
        fields, length = _fields(entry, len(head[0]))
        if fields:
            closing = re.match(r"[\s,]*[})]", entry[length:])
            yield head.start(), head.start() + length + (closing.end() if closing else 0)


def as_reference(text: str) -> tuple[str, str] | None:
    """With whatever follows its last readable field. None if the text is no BibTeX entry."""
    if (head := _ENTRY.match(text)) is None:
        return None
    written, end = _fields(text, head.end())
    fields = {name: _unescaped(value) for name, value in written.items()}
    names = re.split(r" and ", fields.get("author") or fields.get("editor", ""), flags=re.IGNORECASE)
    authors = ", ".join(" ".join(reversed(name.split(","))).strip() for name in names)
    venue = next((fields[name] for name in _VENUES if name in fields), "")
    # Braces around a whole name mark it as an organisation's.
    is_loose = (
        not venue and "eprint" not in fields and re.search(r"author\s*=\s*[{\"]\{", text, re.IGNORECASE)
    )
    genre = "online" if is_loose else _GENRES.get(head[1].lower())
    parts = [
        re.sub(r"\bothers$", "et al.", authors)
        + f" ({fields.get('year') or fields.get('date', 'n.d.')[:4]})",
        f"“{fields['title']}”" if "title" in fields else "",
        ", ".join(filter(None, [venue, fields.get("volume"), fields.get("pages")])),
        f"[{genre}]" if genre else "",
    ]
    eprint = fields.get("eprint") and f"{fields.get('archiveprefix') or fields.get('eprinttype', 'arXiv')}:"
    links = [eprint and eprint + fields["eprint"], fields.get("doi"), fields.get("url"), fields.get("note")]
    links.append(fields.get("pmid") and f"PMID {fields['pmid']}")
    return ". ".join(filter(None, [*parts, *links])), text[end:]


def _fields(entry: str, place: int) -> tuple[dict[str, str], int]:
    fields = {}
    while name := _FIELD.match(entry, place):
        start = name.end()
        if entry[start : start + 1] in ("{", '"'):
            place = _closing(entry, start)
            fields[name[1].lower()] = entry[start + 1 : place]
            place += 1
        elif bare := _BARE.match(entry, start):
            fields[name[1].lower()], place = bare[0], bare.end()
    return fields, min(place, len(entry))


def _closing(entry: str, start: int) -> int:
    is_quoted, depth = entry[start] == '"', 0
    for mark in _MARK.finditer(entry, start + 1):
        if depth == 0 and mark[0] == ('"' if is_quoted else "}"):
            return mark.start()
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
    return len(entry)


def _unescaped(value: str) -> str:
    value = _COMMAND.sub("", _LETTER.sub(r"\1", _ACCENT.sub("", value)))
    return " ".join(re.sub(r"(?<!/)~", " ", value).replace("--", "-").split())
