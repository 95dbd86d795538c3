"""What an author should mend in a paper's front matter, comments, citations and links. None of it rejects."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from protocol.evidence import Finding
from protocol.markdown.bound_numbers import key, read_target
from protocol.markdown.metadata import Metadata
from protocol.markdown.shown import Shown
from protocol.text import clipped
from verify.paper.markdown.cited_works import CitedWorks

_MAX_NAMED = 10
_MAX_NAME_CHARS = 80
# A link into a file of results. An address on the web has a colon before its fragment.
_INTO_RESULTS = re.compile(r"\[(?<!!\[)([^\[\]]{1,80}+)\]\(<?([^\s()<>:#]{1,300}+)(#[^()<>\n]{0,300}+)>?\)")


def notes_on(
    metadata: Metadata, shown: Shown, cited: CitedWorks, bibliographies: Mapping[str, bytes]
) -> Iterator[Finding]:
    if metadata.fault:
        yield _note("front-matter", f"a part of it is not read: {metadata.fault}", metadata.fault_line)
    if shown.open_comment:
        detail = "a comment is never closed with -->, so nothing after it is reviewed or shown"
        yield _note("comment", detail, shown.open_comment)
    line = metadata.lines.get("bibliography")
    if missing := [name for name in metadata.bibliography if name not in bibliographies]:
        yield _note("bibliography", f"{_named(missing)} did not come with the paper", line)
    for name, fault in list(cited.faults.items())[:_MAX_NAMED]:
        yield _note("bibliography", f"{_named([name])}: {fault}", line)
    if garbled := [work for work in cited.works if "\ufffd" in work.text]:
        keys = _named([f"@{work.key}" for work in garbled])
        yield _note("bibliography", f"letters are lost in {keys}. Save the file as UTF-8", garbled[0].line)
    if cited.unknown:
        keys = _named([f"@{key}" for key in cited.unknown])
        where = (
            "no bibliography has" if metadata.bibliography else "the front matter names no bibliography for"
        )
        yield _note("citation", f"{where} {keys}", min(cited.unknown.values()))
    if faulty := list(_faulty_bindings(shown.prose)):
        detail = (
            f"{_named([link[2] + link[3] for link in faulty])} binds no number. "
            "Write a target as results.json#/key or table.csv#cell=2,3"
        )
        yield _note("binding", detail, shown.prose.count("\n", 0, faulty[0].start()) + 1)


def _faulty_bindings(prose: str) -> Iterator[re.Match[str]]:
    """A slip in a target would otherwise leave an ordinary link, and the number silently unchecked."""
    for link in _INTO_RESULTS.finditer(prose):
        text, target = key(link[1], link[2] + link[3].partition(' "')[0].strip())
        is_meant = link[2].lower().endswith((".json", ".csv", ".tsv")) and any(map(str.isdecimal, text))
        if is_meant and not read_target(unquote(target)):
            yield link


def _note(rule: str, detail: str, line: int | None) -> Finding:
    return Finding(rule=rule, outcome="note", detail=detail, line=line)


def _named(names: list[str]) -> str:
    shown = ", ".join(clipped(name, _MAX_NAME_CHARS) for name in names[:_MAX_NAMED])
    return shown + (f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else "")
