"""Repairs Markdown that an agent's tools have mangled, so that its sections can be read."""

import bisect
import re

from markdown_it.rules_block import StateBlock, fence

from protocol.markdown.title import with_lf
from verify.paper.markdown.headings import ENGLISH_NAME, sections_named_by

# No line of a paper is this long and has headings in it, unless its line ends were lost or escaped.
_LONG_LINE_CHARS = 1000
_ESCAPED_HEADING = re.compile(r"\\n#{1,4} ")
_INLINE_HEADING = re.compile(rf"(?<=\s)(#{{2,4}} (?:[\d.]{{1,6}} )?(?:{ENGLISH_NAME})\b)", re.IGNORECASE)
_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,}+)\s*(\S?)")
# The end of each open fence is sought through all the rest of the paper, so their number is limited.
MAX_OPEN_FENCES = 20

# A line of the paper as it was sent, from 1, and its text.
Line = tuple[int, str]


def repaired_lines(content: str) -> list[Line]:
    lines = []
    for number, line in enumerate(with_lf(content).split("\n"), 1):
        lines += [(number, part) for part in (_broken(line) if len(line) > _LONG_LINE_CHARS else [line])]
    return lines


def _broken(line: str) -> list[str]:
    if _ESCAPED_HEADING.search(line):
        return line.replace('\\"', '"').split("\\n")
    return _INLINE_HEADING.sub(r"\n\n\1\n\n", f" {line}")[1:].split("\n") if "## " in line else [line]


def repaired_fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The parser's rule for fenced code, so that a fence that is left open does not swallow the paper.

    `env["numbers"]` has the number of each repaired line, and `env["open_fences"]` gets those left open.
    """
    is_fence = fence(state, start, end, True)
    if silent or not is_fence:
        return is_fence
    numbers, left_open = state.env["numbers"], state.env["open_fences"]
    if start and numbers[start - 1] == numbers[start]:
        # Only the repair made this a fence, so it must not reach beyond the line that was repaired.
        end = min(end, bisect.bisect_right(numbers, numbers[start]))
    # In a list or a quotation, a fence ends with its item.
    if not state.level and len(left_open) <= MAX_OPEN_FENCES and (heading := _lost_end(state, start, end)):
        left_open.append(start)
        end = heading
    return fence(state, start, end, False)


def _lost_end(state: StateBlock, start: int, end: int) -> int | None:
    """A fence that the paper's end or another opening fence interrupts ends at its first section heading."""
    lines = ((line, state.src[state.bMarks[line] : state.eMarks[line]]) for line in range(start, end))
    if not (opening := _FENCE.match(next(lines)[1])):
        return None
    heading = None
    for line, text in lines:
        if (other := _FENCE.match(text)) and other[1].startswith(opening[1]):
            if not other[2]:
                return None
            if heading:
                break
        elif not heading and text.startswith("#") and _is_section(text):
            heading = line
    return heading


def _is_section(line: str) -> bool:
    """At other levels, `# Results` is as likely a comment in the code."""
    names = sections_named_by(line)
    return bool(names) if line.startswith("## ") else names == ["references"] and ":" not in line
