"""Makes a stranger's text fit to show. Terminals, pages, logs and evidence all take their rules from here."""

import re

UNSHOWN = "\ufffd"

# Control characters but for tab and line feed, the marks that reorder text, and what UTF-8 or XML forbids.
_STEERING = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_IN_PROSE = re.compile(f"[{_STEERING}]")
# Also every line break, and the direction marks that prose in Arabic or Hebrew needs.
_IN_A_LINE = re.compile(f"[{_STEERING}\t\n\u2028\u2029\u061c\u200e\u200f]")


def defused(text: str) -> str:
    """For a reader: it cannot steer a terminal or reorder a page, and every script keeps its joiners."""
    return _IN_PROSE.sub(UNSHOWN, text)


def escaped(text: str) -> str:
    """For a log: it is one line, and nothing of it is lost."""
    return _IN_A_LINE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def visible(text: str, stand_in: str = UNSHOWN, *, keep: str = "") -> str:
    """For a reviewer: it has no invisible character to hide behind, other than those to keep."""
    return "".join(one if one.isprintable() or one in keep else stand_in for one in text)


def clipped(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else text[: max_chars - 1] + "…"


def counted(number: int, thing: str, things: str = "") -> str:
    return f"{number:,} {thing if number == 1 else things or thing + 's'}"
