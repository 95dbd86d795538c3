"""Rewrites MyST's directives, roles and labels as the Markdown that Quarto writes."""

import csv
import json
import re
from pathlib import Path

from cli.conversion import front_matter
from cli.conversion.draft import Draft
from cli.conversion.fences import Fence, fenced, pieces
from cli.conversion.markdown import MAX_INCLUDE_LEVELS
from cli.conversion.numbering import THEOREMS
from cli.conversion.tables import require_room
from cli.output import Failure

_DIRECTIVE = re.compile(r"\{([\w:-]+)\}\s*(.*)")
_OPTIONS = re.compile(r"\s*+(?:---\n(.*?)\n---\n?|((?::[\w-]+:[^\n]*+\n?)+))", re.DOTALL)
_ROLE = re.compile(r"\{([\w:-]{1,30})\}`([^`\n]*+)`")
_TARGET = re.compile(r"^\(([^\s()]+)\)=[ \t]*\n\s*+(#+ .*)?", re.MULTILINE)
_PART = re.compile(r"^\+\+\+(?=.*\"abstract\").*+\n((?:(?!\+\+\+).*\n?)*+)", re.MULTILINE)
_CALLOUTS = (
    "admonition attention caution danger error hint important note seealso tip warning dropdown".split()
)


def from_myst(text: str, file: Path, draft: Draft, level: int = 0) -> str:
    if level > MAX_INCLUDE_LEVELS:
        raise Failure(f"{file}: its directives or includes are nested over {MAX_INCLUDE_LEVELS} deep")
    written = []
    for piece in pieces(text):
        if isinstance(piece, str):
            written.append(_prose(piece))
        elif found := _DIRECTIVE.fullmatch(piece.info):
            lines = _directive(found[1], found[2], piece, file, draft, level + 1).split("\n")
            written += ["\n", *(f"{piece.indent}{line}\n" for line in lines)]
        else:
            written.append(fenced(piece.info, piece.body, piece.indent))
    return "".join(written)


def _prose(text: str) -> str:
    text = re.sub(r"(?m)^%.*\n?", "", text)
    text = re.sub(r"(?m)^\+\+\+.*", "", _PART.sub(r"\n::: abstract\n\1\n:::\n", text))
    text = _TARGET.sub(lambda found: f"{found[2]} {{#{found[1]}}}" if found[2] else "", text)
    text = re.sub(r"\$\$[ \t]*\(([^\s()]+)\)", r"$$ {#\1}", text)
    return _ROLE.sub(_role, text)


def _role(found: re.Match[str]) -> str:
    kind, text = found.groups()
    words, _, target = text.removesuffix(">").rpartition("<")
    if kind.startswith(("cite", "footcite")):
        keys = [f"@{key.strip()}" for key in re.split("[,;]", re.sub(r"\{[^{}]*\}", "", text))]
        return keys[0] if kind.endswith(":t") and len(keys) == 1 else f"[{'; '.join(keys)}]"
    if kind in ("numref", "ref", "prf:ref", "eq"):
        if "%s" in words or "{number}" in words:
            return words.strip().replace("{number}", "%s").replace("%s", f"\\ref{{{target}}}")
        return words.strip() or (f"\\eqref{{{target}}}" if kind == "eq" else f"[](#{target})")
    if kind in ("sub", "subscript", "sup", "superscript"):
        return f"<{kind[:3]}>{text}</{kind[:3]}>"
    return (
        f"${text}$" if kind == "math" else f"`{text}`" if kind in ("code", "eval") else words.strip() or text
    )


def _directive(kind: str, argument: str, fence: Fence, file: Path, draft: Draft, level: int) -> str:
    head = _OPTIONS.match(fence.body)
    options = dict(re.findall(r"(?m)^:?([\w-]+):[ \t]*(.*)", head[0])) if head else {}
    body = fence.body[head.end() :].strip("\n") if head else fence.body
    name = options.get("label") or options.get("name") or ""
    mark = f"#{name}" if name else ""
    match kind:
        case "code-cell":
            language = re.sub("^ipython3?$|^python3$", "python", argument or "python")
            return fenced(
                f"{{{language}}}", "#| eval: false\n" * ("skip-execution" in options.get("tags", "")) + body
            )
        case "code" | "code-block" | "sourcecode" | "mermaid":
            return fenced(argument, body)
        case "literalinclude":
            return fenced(options.get("language", ""), draft.text_of(file.parent / argument).rstrip("\n"))
        case "include":
            path = file.parent / argument
            return from_myst(front_matter.split(draft.text_of(path), path)[1], file, draft, level)
        case "math":
            return f"$$\n{argument}{body}\n$$" + (f" {{{mark}}}" if mark else "")
        case "bibliography" | "tableofcontents" | "toc" | "raw" | "index":
            return ""
        case "list-table" | "csv-table":
            body = _table(kind, body, file)
    content = from_myst(body, file, draft, level)
    title = f"title={json.dumps(argument, ensure_ascii=False)}" if argument else ""
    if kind == "embed" or argument.startswith("#"):
        draft.note("What these directives take from elsewhere is left out", f"{kind} {argument}")
        argument = ""
    match kind:
        case "image":
            return f"![{options.get('alt', '')}](<{argument}>)"
        case "figure":
            shown = f"![](<{argument}>)" if argument else ""
            return f"::: {{.figure {mark}}}\n{shown}\n\n{content}\n:::"
        case "table" | "list-table" | "csv-table":
            return f"::: {{.table {mark}}}\n{content}\n\n{_prose(argument)}\n:::"
        case _ if (theorem := kind.removeprefix("prf:")) in (*THEOREMS, "proof", "abstract"):
            return f"::: {{.{theorem} {mark} {title}}}\n{content}\n:::"
        case _ if kind in _CALLOUTS:
            return f"::: {{.callout-{kind} {title}}}\n{content}\n:::"
    return f"{_prose(argument)}\n\n{content}"


def _table(kind: str, body: str, file: Path) -> str:
    if kind == "csv-table":
        try:
            rows = [row for row in csv.reader(re.split("[\r\n]", body), skipinitialspace=True) if row]
        except csv.Error as error:
            raise Failure(f"{file}: a csv-table cannot be read: {error}") from None
    else:
        items = re.split(r"(?m)^[*-] +(?=[*-])", body)[1:]
        rows = [re.split(r"(?m)^ *[*-](?: +|$)", item)[1:] for item in items]
    width = max(map(len, rows), default=0)
    require_room(len(rows), width)
    lines = [
        "| " + " | ".join(" ".join(cell.split()) for cell in row + [""] * (width - len(row))) + " |"
        for row in rows
    ]
    return "\n".join([*lines[:1], "|---" * width + "|", *lines[1:]])
