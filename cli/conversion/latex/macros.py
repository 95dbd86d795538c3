"""Takes an author's macros out of the text, and keeps for pandoc only those that it can expand."""

import re
from dataclasses import dataclass

from cli.conversion.draft import Draft
from cli.conversion.latex.syntax import NAME_END, arguments_at, closing

_DEFINER = re.compile(
    r"\\\\|\\(?:(?P<command>(?:new|renew|provide)command|DeclareRobustCommand)|(?P<operator>DeclareMathOperator)"
    r"|(?P<delimiter>DeclarePairedDelimiter)|(?P<environment>(?:re)?newenvironment)|(?P<def>[gex]?def)"
    rf"|(?P<let>let)|(?P<xparse>(?:New|Renew|Provide|Declare)DocumentCommand)){NAME_END}"
)
_DEF = re.compile(r"\s*+(\\[a-zA-Z@]++|\\?.)([^{}\n]{0,200}+)\s*+(?=\{)")
_LET = re.compile(r"\s*(\\[a-zA-Z@]+|\\?.)[\s=]*(\\[a-zA-Z@]+|\\?.)")
_NAME = re.compile(r"\\[a-zA-Z]+")
# Programming in TeX, on which pandoc can loop for ever.
_PROGRAM = re.compile(
    r"\\[a-zA-Z]*@[a-zA-Z]|\\(?:if(?!f\b)[a-zA-Z]*|csname|expandafter|futurelet|catcode|loop|[gex]?def|let"
    rf"|(?:re)?newcommand|IfBooleanTF|IfNoValueTF){NAME_END}"
)
_IN_MATH = re.compile(r"\\ifmmode(.*?)\\else.*?\\fi", re.DOTALL)
# Templates redefine these for their looks, and the conversion needs their meaning.
_RESERVED = re.compile(
    r"(?:sub)*(?:section|paragraph)|chapter|part|(?:make)?title|author|abstract|keywords?|thanks|and|And|AND"
    r"|(?:sub)?caption|label|(?:eq|auto|c|C)?ref|cite[a-zA-Z]*|footnote|item|href|url|doi|appendix|par|emph"
    r"|bib[a-zA-Z]*|thebibliography|newblock|includegraphics|begin|end|multi(?:column|row)|text(?:bf|it)"
    r"|figure|table|tabular|algorithm(?:ic)?|itemize|enumerate|description|quote|proof|equation|document"
    r"|(?:normal|footnote|script)size|small|tiny|large|Large|LARGE|huge|Huge|affiliation|address|email|left|right"
)
_STRUCTURE = re.compile(r"\\(?:begin|end|caption|includegraphics|subfloat|subfigure|cite[a-z]*)\b|&|\\\\")
_USE = re.compile(rf"\\\\|\\((?:begin|end)\{{[^{{}}]*+\}}|[a-zA-Z@]++|\d{NAME_END})")
_SIZED = re.compile(r"(\\[a-zA-Z]++)(?:\*|\[\\[bB]igg?\])")
_MAX_ROUNDS = 4


@dataclass(frozen=True)
class Macro:
    name: str
    body: str
    count: int = 0
    default: str | None = None

    @property
    def definition(self) -> str:
        default = "" if self.default is None else f"[{self.default}]"
        return f"\\renewcommand{{\\{self.name}}}[{self.count}]{default}{{{self.body}}}\n"


class Macros:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.commands: dict[str, Macro] = {}
        self.environments: dict[str, tuple[Macro, Macro]] = {}
        self._delimiters: set[str] = set()
        # Every name that some macro's body uses. No other macro can call itself.
        self._called: set[str] = set()
        self.is_in_body = False

    def taken_from(self, text: str) -> str:
        """Returns the text without its definitions. One that changes a macro stays in its place."""
        pieces, at, place = [], 0, 0
        while found := _DEFINER.search(text, place):
            place = found.end()
            if found.lastgroup:
                macro, place = self._definition(text, found)
                pieces.append(text[at : found.start()])
                at = place
                if macro and self._is_usable(macro):
                    if macro.name not in self.commands:
                        self.commands[macro.name] = macro
                    elif found["command"] != "providecommand":
                        pieces.append(self._redefined(macro))
        return self._without_sizes("".join([*pieces, text[at:]]))

    def _without_sizes(self, text: str) -> str:
        """`\\abs*{x}` and `\\abs[\\big]{x}` are `\\abs{x}`, which fits its content."""
        return _SIZED.sub(lambda found: found[1] if found[1] in self._delimiters else found[0], text)

    def _redefined(self, macro: Macro) -> str:
        if self.is_in_body:
            return macro.definition
        self.commands[macro.name] = macro
        return ""

    def expanded(self, text: str) -> str:
        """Expands the macros that hide environments, rows or citations, which are read before pandoc runs."""
        hiding = {name: one for name, one in self.commands.items() if _STRUCTURE.search(one.body)}
        for name, (begin, end) in self.environments.items():
            hiding |= {f"begin{{{name}}}": begin, f"end{{{name}}}": end}
        if not hiding:
            return text
        for _ in range(_MAX_ROUNDS):
            pieces, at, place = [], 0, 0
            while found := _USE.search(text, place):
                place = found.end()
                if found[1] in hiding:
                    body, place = _applied(hiding[found[1]], text, place, self._draft)
                    pieces += [text[at : found.start()], body]
                    at = place
            text = "".join([*pieces, text[at:]])
        return text

    def _definition(self, text: str, found: re.Match[str]) -> tuple[Macro | None, int]:
        at = found.end()
        match found.lastgroup:
            case "command":
                (_, name, count, default, body), end = arguments_at(text, at, "*{[[{")
                has_default = bool(default) or "[]" in text[at : end - len(body)]
                return _macro(name, self._without_sizes(body), count, default if has_default else None), end
            case "operator":
                (star, name, body), end = arguments_at(text, at, "*{{")
                return _macro(name, rf"\operatorname{star}{{{body}}}"), end
            case "delimiter":
                (name, left, right), end = arguments_at(text, at, "{{{")
                self._delimiters.add(name.strip())
                return _macro(name, rf"\left{left} #1 \right{right} ", "1"), end
            case "xparse":
                (name, shape, body), end = arguments_at(text, at, "{{{")
                return None if shape.strip("m ") else _macro(name, body, str(shape.count("m"))), end
            case "environment":
                (_, name, count, default, begin, finish), end = arguments_at(text, at, "*{[[{{")
                has_default = bool(default) or "[]" in text[at : end - len(begin) - len(finish)]
                opener = _macro("\\begin", begin, count, default if has_default else None)
                if opener and not (_RESERVED.fullmatch(name) or _PROGRAM.search(begin + finish)):
                    self.environments[name] = opener, Macro("end", finish)
                return None, end
            case "def" if (head := _DEF.match(text, at)) and (close := closing(text, head.end())):
                shape = head[2].strip()
                macro = _macro(head[1], text[head.end() + 1 : close], str(shape.count("#")))
                return macro if re.fullmatch(r"(?:#\d)*", shape) else None, close + 1
            case "let" if alias := _LET.match(text, at):
                known = self.commands.get(alias[2][1:], Macro("", alias[2]))
                macro = _macro(alias[1], known.body, str(known.count), known.default)
                return None if alias[2] in ("\\relax", "\\undefined") else macro, alias.end()
        return None, at

    def _is_usable(self, macro: Macro) -> bool:
        if _RESERVED.fullmatch(macro.name) or _PROGRAM.search(macro.body):
            return False
        self._called.update(one[1:] for one in _NAME.findall(macro.body))
        seen: set[str] = set()
        waiting = [macro] if macro.name in self._called else []
        while waiting:
            for name in {one[1:] for one in _NAME.findall(waiting.pop().body)} - seen:
                seen.add(name)
                waiting += [self.commands[name]] if name in self.commands else []
        return macro.name not in seen


def _macro(name: str, body: str, count: str = "", default: str | None = None) -> Macro | None:
    if not re.fullmatch(r"\\(?:[a-zA-Z]+|\d)", name := name.strip()):
        return None
    if len(body) < 1000:
        body = _IN_MATH.sub(r"\\ensuremath{\1}", body)
    return Macro(name[1:], body, int(count) if re.fullmatch(r"\s*[0-9]\s*", count) else 0, default)


def _applied(macro: Macro, text: str, at: int, draft: Draft) -> tuple[str, int]:
    shape = "{" * macro.count if macro.default is None else "[" + "{" * (macro.count - 1)
    arguments, at = arguments_at(text, at, shape)
    if macro.default is not None:
        arguments[0] = arguments[0] or macro.default
    values = dict(zip("123456789", arguments, strict=False))
    body = draft.counted(macro.body)
    return re.sub(r"#(\d)", lambda number: draft.counted(values.get(number[1], "")), body), at
