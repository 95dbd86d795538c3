"""Mends Markdown that an agent's tools have mangled, so that its sections can be read."""

import re

from verify.paper.headings import ENGLISH_NAME, named_by

# No line of a paper is this long and has headings in it, unless its line ends were lost or escaped.
_LONG_LINE_CHARS = 1000
_ESCAPED_HEADING = re.compile(r"\\n#{1,4} ")
_INLINE_HEADING = re.compile(rf"(?<=\s)(#{{2,4}} (?:[\d.]{{1,6}} )?(?:{ENGLISH_NAME})\b)", re.IGNORECASE)
_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,}+)\s*(\S?)")

# A line of the paper as it was sent, from 1, and its text.
Line = tuple[int, str]


def mended_lines(content: str) -> list[Line]:
    lines = []
    for number, line in enumerate(re.split(r"\r\n?|\n", content), 1):
        lines += [(number, part) for part in (_broken(line) if len(line) > _LONG_LINE_CHARS else [line])]
    return _with_fences_closed(lines)


def _broken(line: str) -> list[str]:
    if _ESCAPED_HEADING.search(line):
        return line.replace('\\"', '"').split("\\n")
    return _INLINE_HEADING.sub(r"\n\n\1\n\n", f" {line}")[1:].split("\n")


def _with_fences_closed(lines: list[Line]) -> list[Line]:
    """A fence that the paper's end or another opening fence interrupts ends at its first section heading."""
    closings: dict[int, str] = {}
    opening, heading = "", None
    for place, (_, line) in enumerate(lines):
        fence = _FENCE.match(line)
        if not opening:
            opening, heading = fence[1] if fence else "", None
        elif fence and fence[1].startswith(opening):
            if not fence[2]:
                opening = ""
            elif heading is not None:
                closings[heading], opening, heading = opening, fence[1], None
        elif heading is None and line.startswith("## ") and named_by(line):
            heading = place
    if opening and heading is not None:
        closings[heading] = opening
    mended: list[Line] = []
    for place, own in enumerate(lines):
        mended += [(own[0], closings[place]), own] if place in closings else [own]
    return mended
