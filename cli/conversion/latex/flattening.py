"""Joins a manuscript's files into one text, without its comments and whatever it switches off."""

import re
from pathlib import Path

from cli.conversion.draft import MAX_TEXT_BYTES, Draft, first_file
from cli.conversion.latex.syntax import NAME_END, arguments_at
from cli.conversion.pandoc import Unconvertible
from cli.output import Failure

MAX_INPUT_LEVELS = 16
_TOKEN = re.compile(
    r"(?P<comment>%[^\n]*+(?:\n[ \t]*+(?!\n))?)"
    r"|\\begin\s*\{(?P<literal>verbatim\*?|[BL]?Verbatim|lstlisting|minted|comment|CCSXML|filecontents\*?)\}"
    r"|(?P<inline>\\(?:verb\*?|lstinline(?:\[[^\]\n]{0,200}\])?)(?P<mark>[^\sa-zA-Z{*\[])[^\n]{0,500}?(?P=mark))"
    r"|\\(?P<linker>url|href)\s*\{(?P<address>[^{}\n]*+)\}"
    r"|\\(?:newif\s*\\if(?P<flag>[a-zA-Z@]+)|let\s*\\if(?P<alias>[a-zA-Z@]+)[\s=]*\\if(?P<value>true|false))"
    rf"|\\(?P<condition>if0|if(?!f{NAME_END})[a-zA-Z@]*+)"
    r"|\\(?P<name>[a-zA-Z@]+)|\\."
)
_ENCODING = re.compile(rb"^[^%\n]{0,200}?\\usepackage\s*\[(\w+)\]\s*\{inputenc\}", re.MULTILINE)
_CODECS = {"ansinew": "cp1252", "applemac": "mac_roman", "latin1": "cp1252", "latin2": "latin2"}
_CODECS |= {"latin9": "latin9", "cp1250": "cp1250", "cp1251": "cp1251", "cp1252": "cp1252"}
_INPUTS = {"input": "{", "include": "{", "subfile": "{", "import": "*{{", "subimport": "*{{"}
_LISTINGS = {"lstinputlisting": "[{", "verbatiminput": "*{", "VerbatimInput": "[{", "inputminted": "[{{"}
_END = "\\end{document}"
_DEFINED = re.compile(r"\\(?:def|(?:re)?newcommand)\*?\s*\{?\\([a-zA-Z]+)\}?(?:\{(\d{1,9})\})?")
_TEST = re.compile(
    r"\\ifdefined\s*\\(?P<defined>[a-zA-Z]+)|\\ifx\s*\\(?P<undefined>[a-zA-Z]+)\s*\\undefined"
    r"|\\ifnum\s*(?P<left>\d{1,9}|\\[a-zA-Z]+)\s*(?P<sign>[=<>])\s*(?P<right>\d{1,9}|\\[a-zA-Z]+)"
)
_BARE_NAME = re.compile(r"[ \t]+([\w./-]+)")
_KEPT = re.compile("\ue000\\d+\ue001")


class Flattener:
    def __init__(self, source: Path, draft: Draft) -> None:
        self.draft = draft
        declared = _ENCODING.search(draft.bytes_of(source, MAX_TEXT_BYTES))
        self.encoding = _CODECS.get(declared[1].decode()) if declared else None
        # What `filecontents` would write, and whether over a file that exists.
        self.written: dict[str, tuple[str, bool]] = {}
        self._kept: dict[str, str] = {}
        self._flags = {"true": True, "false": False, "0": False, "pdf": True}
        # The macros that are defined so far, each with its value if that is a number.
        self._values: dict[str, str] = {}
        self._in_body = False

    def text_of(self, path: Path, level: int = 0) -> str:
        """Code and addresses are set aside until `restored`, so that nothing takes them for commands."""
        if level > MAX_INPUT_LEVELS:
            raise Failure(f"{path}: it includes itself, or files are nested over {MAX_INPUT_LEVELS} deep")
        return self.flattened(self.draft.text_of(path, self.encoding), path, level)

    def restored(self, text: str) -> str:
        """A macro may have repeated a mark, or torn one apart."""
        return _KEPT.sub(lambda found: self.draft.counted(self._kept.get(found[0], "")), text)

    def flattened(self, text: str, path: Path, level: int = 0) -> str:
        text = text.replace("\ue000", "")
        pieces, at = [], 0
        # Whether each open condition holds. None if only TeX can tell.
        conditions: list[bool | None] = []
        off = 0
        while token := _TOKEN.search(text, at):
            if not off:
                pieces.append(text[at : token.start()])
            at, new, name = token.end(), token[0], token["name"]
            if token["comment"]:
                new = ""
                if not off and self._in_body:
                    self._note_percentage(text, token)
            elif token["condition"]:
                holds, at = self._test(text, token)
                if holds is not None or not text.startswith("{", at):
                    conditions.append(holds)
                    off += holds is False
                    new = new if holds is None else ""
            elif name in ("else", "fi") and conditions:
                off -= (holds := conditions.pop()) is False
                if name == "else":
                    conditions.append(None if holds is None else not holds)
                    off += holds is True
                new = new if holds is None else ""
            elif off:
                continue
            elif token["literal"]:
                new, at = self._literal(text, token)
            elif token["inline"]:
                new = self._keep(new)
            elif token["linker"] and not re.search(r"#\d$|\\[a-zA-Z]", token["address"].partition("=")[0]):
                new = f"\\{token['linker']}{{{self._keep(token['address'])}}}"
            elif flag := token["flag"] or token["alias"]:
                self._flags[flag], new = token["value"] == "true", ""
            elif name and (switch := re.fullmatch("(.+)(true|false)", name)) and switch[1] in self._flags:
                self._flags[switch[1]], new = switch[2] == "true", ""
            elif defined := _DEFINED.match(text, token.start()):
                self._values[defined[1]] = defined[2] or ""
            elif name in _INPUTS:
                new, at = self._input(text, token, path, level)
            elif name in _LISTINGS:
                arguments, at = arguments_at(text, at, _LISTINGS[name])
                new = self._listing(arguments)
            elif (name == "endinput" and not conditions) or text.startswith(_END, token.start()):
                return "".join(pieces)
            elif name == "begin" and text.startswith("{document}", at):
                self._in_body = True
            if not off:
                pieces.append(new)
        if off:
            raise Unconvertible(f"a condition in {path.name}, such as \\iffalse, has no \\fi")
        return "".join([*pieces, text[at:]])

    def _test(self, text: str, token: re.Match[str]) -> tuple[bool | None, int]:
        """Whether a condition holds, and where it ends."""
        if not (test := _TEST.match(text, token.start())):
            name = token["condition"][2:]
            return self._flags.get(name, False if name.startswith("CLASS") else None), token.end()
        if name := test["defined"] or test["undefined"]:
            return (name in self._values) == bool(test["defined"]), test.end()
        left, right = (self._values.get(one[1:], one) for one in (test["left"], test["right"]))
        if not (left.isdecimal() and right.isdecimal()):
            return None, token.end()
        return {"=": int(left) == int(right), "<": int(left) < int(right), ">": int(left) > int(right)}[
            test["sign"]
        ], test.end()

    def _keep(self, text: str) -> str:
        self._kept[mark := f"\ue000{len(self._kept)}\ue001"] = text
        return mark

    def _note_percentage(self, text: str, comment: re.Match[str]) -> None:
        number = re.search(r"(?<= )[\d.]*\d$", text[max(0, comment.start() - 12) : comment.start()])
        if number and re.match(r"%[ ,.)]+\w", comment[0]):
            self.draft.note(
                "A % begins a comment, so the rest of its line is left out, as LaTeX leaves it out. "
                "If these are percentages, write \\%",
                f"{number[0]}%",
            )

    def _literal(self, text: str, token: re.Match[str]) -> tuple[str, int]:
        name = token["literal"]
        if (end := text.find(closer := f"\\end{{{name}}}", token.end())) < 0:
            raise Unconvertible(f"it has {token[0]} and no {closer}")
        after = end + len(closer)
        if name.startswith("filecontents"):
            (options, file), start = arguments_at(text, token.end(), "[{")
            content = re.sub(r"(?m)^[ \t]*%.*\n", "", text[start:end]).lstrip("\n")
            self.written[file.strip()] = content, "overwrite" in options or "force" in options
        if name.startswith(("filecontents", "comment", "CCSXML")):
            return "", after
        return self._keep(re.sub(r"\{[BL]Verbatim\}", "{Verbatim}", text[token.start() : after])), after

    def _input(self, text: str, token: re.Match[str], path: Path, level: int) -> tuple[str, int]:
        if bare := _BARE_NAME.match(text, token.end()):
            name, at = bare[1], bare.end()
        else:
            arguments, at = arguments_at(text, token.end(), _INPUTS[token["name"]])
            name = "/".join(one.strip(' "') for one in arguments if one.strip("*"))
        names = [f"{name}.tex", name]
        written = next((self.written[one][0] for one in names if one in self.written), None)
        if written and level < MAX_INPUT_LEVELS:
            self.draft.count_file(path)
            return self.flattened(self.draft.counted(written, path), path, level + 1), at
        found = first_file(folder / one for folder in (self.draft.folder, path.parent) for one in names)
        if name.endswith((".pgf", ".tikz", ".pdf_tex", ".pstex_t")):
            return "\\begin{tikzpicture}\\end{tikzpicture}", at
        if not found and (not self._in_body or "#" in name or "\\" in name):
            self.draft.note("These inputs were not found, and are left out", name)
            return "", at
        was_in_body = self._in_body
        content = self.text_of(found or self.draft.folder / name, level + 1)
        # A subfile has a preamble of its own.
        content = content.rpartition("\\begin{document}")[2] if was_in_body else content
        return (f"\n\n{content}\n\n" if token["name"] == "include" else content.removesuffix("\n") + " "), at

    def _listing(self, arguments: list[str]) -> str:
        options = dict(re.findall(r"\b(\w++)\s*=\s*\{?([\w+-]{1,40})", arguments[0]))
        language = arguments[1] if len(arguments) == 3 else options.get("language", "text")
        if "#" in arguments[-1]:
            return ""
        lines = self.draft.text_of(self.draft.folder / arguments[-1].strip()).rstrip("\n").split("\n")
        first, _, last = options.get("linerange", "").partition("-")
        first, last = options.get("firstline", first), options.get("lastline", last)
        chosen = lines[int(first) - 1 if first.isdecimal() else 0 : int(last) if last.isdecimal() else None]
        return self._keep("\n".join([f"\\begin{{minted}}{{{language}}}", *chosen, "\\end{minted}"]))
