"""Finds commands, their arguments and environments in LaTeX that has no comments."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cli.conversion.pandoc import Unconvertible
from cli.output import inline

_TOKEN = re.compile(r"\\.|[{}\]]", re.DOTALL)
_GAP = re.compile(r"[ \t]*+\n?[ \t]*+")
_ONE_TOKEN = re.compile(r"\\[a-zA-Z@]+|\\?[^\s{}]")
_MAX_OPTION_CHARS = 2000
NAME_END = r"(?![a-zA-Z@])"


@dataclass(frozen=True)
class Command:
    name: str
    arguments: list[str]
    start: int
    end: int


def closing(text: str, start: int, limit: int | None = None) -> int | None:
    """The place of the `}` or `]` that closes the bracket at `start`."""
    is_brace, depth = text[start] == "{", 0
    end = len(text) if limit is None else start + limit
    for token in _TOKEN.finditer(text, start + 1, end) if is_brace or text.find("]", start, end) > 0 else []:
        if not depth and token[0] == ("}" if is_brace else "]"):
            return token.start()
        depth += (token[0] == "{") - (token[0] == "}")
    if is_brace:
        raise Unconvertible(f"a brace is never closed: `{inline(text[max(0, start - 20) : start + 50])}`")
    return None


def arguments_at(text: str, at: int, shape: str) -> tuple[list[str], int]:
    """In `shape`, `*` is a star, `[` an optional argument and `{` a required one. An absent one is empty."""
    arguments = []
    for kind in shape:
        gap = _GAP.match(text, at)
        start, argument = gap.end() if gap else at, ""
        if text.startswith(kind, start):
            end = start if kind == "*" else closing(text, start, _MAX_OPTION_CHARS if kind == "[" else None)
            if end is not None:
                argument, at = text[start + 1 : end] if kind != "*" else "*", end + 1
        elif kind == "{" and (token := _ONE_TOKEN.match(text, start)):
            argument, at = token[0], token.end()
        arguments.append(argument)
    return arguments, at


def commands(text: str, names: str, shape: str) -> Iterator[Command]:
    """`names` is a pattern. A command inside the arguments of another is not given."""
    pattern, at = re.compile(rf"\\\\|\\({names})(?:(?<=\}})|{NAME_END})"), 0
    while found := pattern.search(text, at):
        at = found.end()
        if found[1]:
            arguments, at = arguments_at(text, at, shape)
            yield Command(found[1], arguments, found.start(), at)


def replaced(text: str, names: str, shape: str, replacement: str | Callable[[Command], str] = "") -> str:
    """In a replacement that is text, `#1` is the first argument."""
    pieces, at = [], 0
    for command in commands(text, names, shape):
        new = _filled(replacement, command) if isinstance(replacement, str) else replacement(command)
        pieces += [text[at : command.start], new]
        at = command.end
    return "".join([*pieces, text[at:]])


def _filled(template: str, command: Command) -> str:
    return re.sub(r"#(\d)", lambda number: command.arguments[int(number[1]) - 1], template)


def replaced_environments(text: str, names: str, replacement: Callable[[str, str], str]) -> str:
    """Gives `replacement` the name and the content of each outermost one."""
    pieces, at, depth, start = [], 0, 0, 0
    for found in re.finditer(rf"\\(begin|end)\s*\{{({names})\}}", text):
        if found[1] == "begin":
            if not depth:
                pieces.append(text[at : found.start()])
                at, start = found.start(), found.end()
            depth += 1
        elif depth and not (depth := depth - 1):
            pieces.append(replacement(found[2], text[start : found.start()]))
            at = found.end()
    return "".join([*pieces, text[at:]])


def environment(name: str, content: str) -> str:
    return f"\\begin{{{name}}}{{}}{content}\\end{{{name}}}"


def split_outside_groups(text: str, separator: str) -> list[str]:
    """Splits at a pattern, but not inside braces or an environment."""
    pieces, at, depth = [], 0, 0
    tokens = rf"(?P<cut>{separator})|(?P<open>\{{|\\begin{NAME_END})|(?P<close>\}}|\\end{NAME_END})|\\."
    for token in re.finditer(tokens, text):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup == "cut" and not depth:
            pieces.append(text[at : token.start()])
            at = token.end()
    return [*pieces, text[at:]]
