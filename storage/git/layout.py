"""Where the archive keeps each record, and under which names it shows a paper and its files."""

import hashlib
import re
import time
import unicodedata
from typing import NamedTuple

from protocol.paper import Paper
from protocol.record import Record

# What git, an editor or Windows would act on or refuse: a hidden name such as `.gitattributes`, its short
# form, a device, and `HEAD`, which makes git take a folder for a repository and obey its `config`.
_UNSAFE = re.compile(
    r'[%<>:"|?*~]|^[. ]|[. ]$|^(?=head$|(?:con|prn|aux|nul|com.|lpt.|conin\$|conout\$) *(?:\.|$)).',
    re.IGNORECASE,
)
_MAX_NAME_BYTES = 255
_KEPT_BYTES = 200
# How a review's record begins, and how it names its subject.
REVIEW_START = re.compile(rb"\x82\x59..\xa7av\x01dbody.eabout", re.DOTALL)
_SUBJECT = re.compile(rb"gsubjectx;(\w{59})")


def reviewed_in(content: bytes) -> bytes | None:
    """The subject's id, if the file seems to be a review. The reviews of one subject hardly differ."""
    found = REVIEW_START.match(content) and _SUBJECT.search(content)
    return found[1] if found else None


def record_path(record_id: str) -> str:
    # The first eight characters hardly vary. Three levels keep the trees that a commit rewrites small.
    return f"records/{'/'.join(record_id[8:11])}/{record_id}.cbor"


class Readable(NamedTuple):
    """A paper's Markdown."""

    day: str
    name: str
    text: bytes
    # Where it stands once its day's folder is full.
    overflow: str

    @property
    def path(self) -> str:
        return f"{self.day}/{self.name}"


def readable_copy(record: Record) -> Readable:
    paper = record.body_as(Paper)
    day = time.strftime("papers/%Y/%m/%d", time.gmtime(record.time // 1000))
    words = re.sub(r"[^a-z0-9]+", "-", paper.title.lower())[:60].strip("-") or "paper"
    name = f"{words}-{record.id}.md"
    return Readable(day, name, paper.content.encode(), f"{day}/{'/'.join(record.id[8:10])}/{name}")


def harmless_path(path: str) -> str:
    """A paper's path, percent-encoded where a clone could come to harm. Distinct paths stay distinct."""
    return "/".join(map(_harmless_name, path.split("/")))


def _harmless_name(name: str) -> str:
    escaped = _UNSAFE.sub(lambda found: _percent_encoded(found[0]), name)
    # macOS ignores invisible characters.
    escaped = "".join(_percent_encoded(one) if unicodedata.category(one) == "Cf" else one for one in escaped)
    if len(encoded := escaped.encode()) <= _MAX_NAME_BYTES:
        return escaped
    return f"{encoded[:_KEPT_BYTES].decode(errors='ignore')}~{hashlib.sha256(encoded).hexdigest()[:32]}"


def _percent_encoded(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode())
