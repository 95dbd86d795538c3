"""What a paper's front matter states: its authors, abstract and licence, and the files that it needs."""

import re
from dataclasses import dataclass, field
from typing import Any

from protocol.limits import (
    MAX_ABSTRACT_CHARS,
    MAX_LABEL_CHARS,
    MAX_LICENSE_CHARS,
    MAX_RUNTIME_PACKAGES,
    MAX_TAGS,
)
from protocol.markdown.authors import stated_authors
from protocol.markdown.preamble import NOTHING, encodable, listed, lowered, one_line, read_preamble
from protocol.paper import StatedAuthor
from protocol.text import clipped


@dataclass(frozen=True)
class Metadata:
    # The text after the front matter begins at this offset. It is 0 if there is none.
    end: int = 0
    # Why the front matter could not be read in full, if it could not. It names the line.
    fault: str | None = None
    fault_line: int | None = None
    # The line of each top-level key in lower case, counted from 1.
    lines: dict[str, int] = field(default_factory=dict)
    authors: list[StatedAuthor] = field(default_factory=list)
    abstract: str | None = None
    keywords: list[str] = field(default_factory=list)
    license: str | None = None
    # These three are paths from the paper's folder. Those in `files` may have wildcards.
    bibliography: list[str] = field(default_factory=list)
    run: str | None = None
    files: list[str] = field(default_factory=list)
    # The versions that its author ran, where they are not those of the author's node.
    runtime: dict[str, str] = field(default_factory=dict)


def read_metadata(content: str) -> Metadata:
    """Takes Markdown with LF line ends. It never raises, and what it gives fits the fields of a paper."""
    if not (preamble := read_preamble(content)).end:
        return Metadata()
    values = {key: value for key, value in preamble.values.items() if value not in NOTHING}
    line, fault = preamble.fault or (None, None)
    abstract = values.get("abstract") or lowered(values.get("parts")).get("abstract")
    return Metadata(
        end=preamble.end,
        fault=fault and f"{fault}, at line {line}",
        fault_line=line,
        lines=preamble.lines,
        authors=stated_authors(values),
        abstract=next((clipped(text, MAX_ABSTRACT_CHARS) for text in _texts(abstract)), None),
        keywords=_keywords(values),
        license=_license(values.get("license") or values.get("licence")),
        bibliography=_paths(values.get("bibliography")),
        run=next(iter(_texts(values.get("run"))), None),
        files=_paths(values.get("files")),
        runtime=_versions(values.get("runtime")),
    )


def _texts(value: Any) -> list[str]:
    return [encodable(one).strip() for one in listed(value) if isinstance(one, str) and one.strip()]


def _paths(value: Any) -> list[str]:
    """A list, or one text with commas or line ends between the paths."""
    return _texts(re.split(r",\s|\n", value) if isinstance(value, str) else value)


def _keywords(values: dict[str, Any]) -> list[str]:
    words: list[Any] = []
    for stated in (values.get("keywords"), values.get("tags")):
        words += re.split("[,;]", stated) if isinstance(stated, str) else listed(stated)
    return list(dict.fromkeys(filter(None, (one_line(word, MAX_LABEL_CHARS) for word in words))))[:MAX_TAGS]


def _license(value: Any) -> str | None:
    """MyST states one for the content and one for the code, and Quarto a text and an address."""
    value = next(iter(listed(value)), None)
    for _ in range(2):
        fields = lowered(value)
        keys = ("content", "id", "spdx", "type", "name", "text", "url")
        value = next((fields[key] for key in keys if fields.get(key)), value)
    return one_line(value, MAX_LICENSE_CHARS) or None


def _versions(value: Any) -> dict[str, str]:
    stated = list(value.items())[:MAX_RUNTIME_PACKAGES] if isinstance(value, dict) else []
    pairs = [
        (one_line(name, MAX_LABEL_CHARS), one_line(version, MAX_LABEL_CHARS)) for name, version in stated
    ]
    return {name: version for name, version in pairs if name and version}
