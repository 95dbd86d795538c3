"""The text of a paper that a reader sees, as plain Markdown in which every line keeps its number.

The review and the page both begin with it. So what the page shows is reviewed, and what the review skips is
not shown.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from protocol.markdown.images import with_inline_images
from protocol.markdown.inline import code_spans, plain_line
from protocol.markdown.preamble import listed, read_preamble
from protocol.markdown.title import with_lf
from protocol.markdown.wrappers import Wrapper, wrapper_of

_ABSTRACT = "## Abstract"
_FENCE = re.compile(
    r"((?:[ \t>]|[-*+] |\d{1,9}[.)] )*+)(`{3,}+(?!.*`)|~{3,}+|:{3,}+|````*+(?=\{\w++\} ))(.*)"
)
_ITEM = re.compile(r" {0,3}(?:[-*+:]|\d{1,9}[.)]|\[\^[^\]]*+\]:)(?:\s|$)|\s*+<")
_OPTION = re.compile(r"\s*+:([\w-]++):(?:\s++(.*)|$)")
_BREAK = re.compile(r"\+\+\+(?:\s*+$|\s*+\{.*)")
_PART = re.compile(r"""["']?part["']?\s*+:\s*+["']?([\w -]{1,40})""")
_TARGET = re.compile(r"\([\w:. -]++\)=\s*+")
# It is read again at each use. A line with a longer one stays text.
_MAX_ALIAS_CHARS = 500
_ALIAS = re.compile(rf" {{0,3}}\[@([^\s\[\]]++)\]: *+(\S{{1,{_MAX_ALIAS_CHARS}}}+)\s*+")
# It begins with a line end, which is found ten times as quickly as the start of a line.
_MYST = re.compile(
    r"\n(?:(?::::++ ?\{[a-z][\w:-]*+\}|```++\{(?:code-|figure|math|note|admonition|bibliography))|"
    r"\+\+\+ *+\{|\([\w:-]++\)=$|jupytext:|kernelspec:)|\{(?:cite(?::\w++)?|numref|ref|eq)\}`",
    re.MULTILINE,
)
# The payload may be wrapped over many lines, of which the last is shorter.
_BASE64 = re.compile(
    r"(?<=;base64,)[\w+/=%-]*+"
    r"(?:(?:[ \t]*+\n[ \t]*+[\w+/=]{40,}+)++(?:[ \t]*+\n[ \t]*+[\w+/=]*+(?=[)\"']))?)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Shown:
    text: str
    # The same text with spaces for its code, so that an offset in one is an offset in the other.
    prose: str
    # The lines, from 1, of each abstract that was front matter or a part. Its first is now `## Abstract`.
    abstracts: list[range] = field(default_factory=list)
    # Manubot's `[@short]: doi:…`
    aliases: dict[str, str] = field(default_factory=dict)
    # The line of a comment that is never closed, and so hides all the rest.
    open_comment: int | None = None
    # The CSL items that the front matter has under `references`, as pandoc allows.
    csl_items: list[Any] = field(default_factory=list)


def shown_text(content: str) -> Shown:
    """Takes a paper as it was sent, and never raises. Call it once: its result is no input for it."""
    content = with_lf(content).removeprefix("\ufeff")
    preamble = read_preamble(content)
    head = [""] * content.count("\n", 0, preamble.end)
    abstracts = []
    if preamble.abstract:
        line, rows = preamble.abstract
        # The line above is the front matter's opening at least.
        head[line - 2 : line - 1 + len(rows)] = [_ABSTRACT, *rows]
        abstracts.append(range(line - 1, line + len(rows)))
    is_myst = _MYST.search(f"\n{content}") is not None
    # Apart, so that nothing that the abstract leaves open reaches into the text.
    above = _Scanner(head, 1, is_myst)
    below = _Scanner(content[preamble.end :].split("\n"), len(head) + 1, is_myst)
    text, prose = with_inline_images("\n".join(above.text + below.text), "\n".join(above.prose + below.prose))
    text, prose = _without_base64(text, prose)
    items = listed(preamble.values.get("references"))
    return Shown(text, prose, abstracts + below.abstracts, below.aliases, below.open_comment, items)


def _without_base64(text: str, prose: str) -> tuple[str, str]:
    texts, proses, done = [], [], 0
    for payload in _BASE64.finditer(prose) if ";base64," in prose else []:
        end = payload.end()
        # The address is closed on its first line, as blank lines follow.
        closing = re.match(r"""\)|["'][^<>\n]{0,200}>""", prose[end : end + 210])
        end += closing.end() if closing else 0
        left = text[payload.end() : end] + "\n" * payload[0].count("\n")
        texts += [text[done : payload.start()], left]
        proses += [prose[done : payload.start()], left]
        done = end
    return "".join([*texts, text[done:]]), "".join([*proses, prose[done:]])


class _Scanner:
    def __init__(self, lines: list[str], first: int, is_myst: bool) -> None:
        self._lines, self._first, self._is_myst = lines, first, is_myst
        self.text: list[str] = []
        self.prose: list[str] = []
        self.abstracts: list[range] = []
        self.aliases: dict[str, str] = {}
        self.open_comment: int | None = None
        # The wrappers around this point: mark, kind and first line.
        self._open: list[tuple[str, str, int]] = []
        self._abstract_part: int | None = None
        self._is_in_list = False
        # No comment that begins within a paragraph ends before this line.
        self._no_end_before = 0
        while self._place < len(lines):
            self._step(lines[self._place])
        self._end_part()

    @property
    def _place(self) -> int:
        return len(self.text)

    def _add(self, line: str = "") -> None:
        text, prose = plain_line(line)
        self.text.append(text)
        self.prose.append(prose)

    def _add_code(self, line: str) -> None:
        self.text.append(line)
        self.prose.append(" " * len(line))

    def _step(self, line: str) -> None:
        if not line.strip():
            return self._add(line)
        is_indented = line.startswith(("    ", "\t"))
        is_apart = not self.prose or not self.prose[-1].strip()
        if not is_indented:
            self._is_in_list = bool(_ITEM.match(line)) or (
                self._is_in_list and (line[0] == " " or not is_apart)
            )
        is_too_deep = is_indented and not self._is_in_list and not self._open
        if is_too_deep and is_apart:
            return self._add_code(line)
        if not is_too_deep and (fence := _FENCE.match(line)):
            return self._fence(line, fence[1], fence[2], fence[3].strip())
        if self._is_myst and (line[0] == "%" or _TARGET.fullmatch(line)):
            return self._add()
        if self._is_myst and _BREAK.fullmatch(line):
            return self._part(line)
        if alias := _ALIAS.fullmatch(line):
            self.aliases.setdefault(alias[1], alias[2])
            return self._add()
        return self._without_comments(line) if "<!--" in line else self._add(line)

    def _part(self, line: str) -> None:
        self._end_part()
        name = part[1] if (part := _PART.search(line)) else ""
        self._abstract_part = self._place if name.lower() == "abstract" else None
        self._add(name and f"## {name.replace('_', ' ').capitalize()}")

    def _end_part(self) -> None:
        if self._abstract_part is not None:
            self.abstracts.append(range(self._first + self._abstract_part, self._first + self._place))

    def _fence(self, line: str, prefix: str, mark: str, info: str) -> None:
        if not info and self._open and mark[0] == self._open[-1][0][0]:
            opening, kind, place = self._open[-1]
            if mark[0] == ":" or len(mark) >= len(opening):
                self._open.pop()
                if kind == "abstract":
                    self.abstracts.append(range(self._first + place, self._first + self._place))
                return self._add(prefix + "$$" if kind == "math" else prefix.rstrip())
        if not info and mark[0] == ":":
            return self._add(line)
        wrapper = wrapper_of(mark, info)
        if wrapper is None or wrapper.kind == "code":
            return self._code(line, prefix, mark, wrapper)
        self._open.append((mark, wrapper.kind, self._place))
        options, count = self._options(self._place + 1) if wrapper.is_directive else ({}, 0)
        opening = _opening(wrapper, options)
        # A blank line would end a formula.
        rows = [*[""] * count, opening] if wrapper.kind == "math" else [opening, *[""] * count]
        for row in rows:
            self._add((prefix + row).rstrip())
        return None

    def _options(self, start: int) -> tuple[dict[str, str], int]:
        """A directive's options, and the number of their lines."""
        options, end = {}, start
        if self._lines[start : start + 1] == ["---"] and "---" in (
            rows := self._lines[start + 1 : start + 30]
        ):
            rows = rows[: rows.index("---")]
            return {key: value.strip() for key, _, value in (row.partition(":") for row in rows)}, len(
                rows
            ) + 2
        while end < len(self._lines) and (option := _OPTION.match(self._lines[end])):
            options[option[1]] = option[2] or ""
            end += 1
        return options, end - start

    def _code(self, line: str, prefix: str, mark: str, cell: Wrapper | None) -> None:
        ticks = "`" * len(mark) if mark[0] == ":" else mark
        self._add_code(prefix + ticks + cell.argument if cell else line)
        for _ in range(self._options(self._place)[1] if cell and cell.is_directive else 0):
            self._add(prefix.rstrip() if ">" in prefix else "")
        while self._place < len(self._lines):
            line = self._lines[self._place]
            has_left_quote = ">" in prefix and not line.lstrip().startswith(">")
            if has_left_quote or (
                self._is_in_list and len(prefix) > 1 and line[:1].strip() not in ("", ">", mark[0])
            ):
                return
            bare = line.lstrip(" \t>" if ">" in prefix else " \t")
            indent = len(line) - len(bare)
            if bare.startswith(mark) and not bare.rstrip().strip(mark[0]) and indent < len(prefix) + 4:
                self._add_code(line[:indent] + ticks if mark[0] == ":" else line)
                return
            self._add_code(line)

    def _without_comments(self, line: str) -> None:
        kept, done, after = list[str](), 0, 0
        spans = code_spans(line)
        span = next(spans, None)
        while (start := line.find("<!--", after)) >= 0:
            while span and span[1] <= start:
                span = next(spans, None)
            after = start + 2
            if (span and done <= span[0] < start) or line[start - 1 : start] == "\\":
                continue
            if (end := line.find("-->", after)) >= 0:
                kept.append(line[done:start])
                done = after = end + 3
                continue
            before = "".join([*kept, line[done:start]])
            if (last := self._comment_end(begins_line=not before.strip(" \t>"))) is None:
                break
            self._add(before.rstrip())
            while self._place < last:
                self._add()
            if last < len(self._lines):
                self._lines[last] = self._lines[last].partition("-->")[2].lstrip()
            return
        rest = "".join([*kept[1:], line[done:]])
        self._add(kept[0] + (rest if kept[0].strip() else rest.lstrip()) if kept else line)

    def _comment_end(self, *, begins_line: bool) -> int | None:
        """As in CommonMark, a comment that begins within a paragraph must end in it, or it is text."""
        if not begins_line and self._place < self._no_end_before:
            return None
        for place in range(self._place + 1, len(self._lines)):
            if "-->" in self._lines[place]:
                return place
            if not begins_line and not self._lines[place].strip():
                self._no_end_before = place
                return None
        if not begins_line:
            self._no_end_before = len(self._lines)
            return None
        self.open_comment = self._first + self._place
        return len(self._lines)


def _opening(wrapper: Wrapper, options: dict[str, str]) -> str:
    if wrapper.kind == "abstract":
        return _ABSTRACT
    if wrapper.kind == "math":
        return f"$${wrapper.argument}"
    # A figure with no address holds its images, and `#label` names a cell's output.
    if wrapper.kind == "figure":
        is_file = wrapper.argument and wrapper.argument[0] != "#"
        address = f"<{wrapper.argument}>" if re.search(r"[ ()]", wrapper.argument) else wrapper.argument
        return f"![{re.sub(r'[][]', '', options.get('alt', ''))}]({address})" if is_file else ""
    return wrapper.argument
