"""How ids, times and strangers' words are written on a page."""

import re
from datetime import UTC, datetime, timedelta

# What XML forbids, other control characters, and the marks that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SHORT_CHARS = 16
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def plain(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return plain(" ".join(text.split()))


def clipped(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else text[: max_chars - 1] + "…"


def short(name: str) -> str:
    """Of a record's id, which commands take as it is, or of a key."""
    return name.removeprefix("did:key:")[:_SHORT_CHARS]


def moment(time_ms: int) -> datetime:
    return _EPOCH + timedelta(seconds=time_ms // 1000)


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def day(time_ms: int | None) -> str:
    """As a date field holds it. A search may ask for a time that no calendar has."""
    try:
        return "" if time_ms is None else moment(time_ms).date().isoformat()
    except OverflowError:
        return ""
