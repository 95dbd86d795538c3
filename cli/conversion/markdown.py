"""Reads pandoc's Markdown, as Quarto and Manubot extend it: cells, includes and raw HTML or TeX."""

import html
import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from cli.conversion import figures, front_matter, pandoc
from cli.conversion.draft import Draft, first_file
from cli.conversion.fences import Fence, fenced, pieces
from cli.conversion.markdown_tree import in_common_forms
from cli.conversion.numbering import reference
from cli.conversion.tree import Node, image, node, raw, rewritten, string
from cli.output import Failure

MAX_INCLUDE_LEVELS = 16
PANDOC = (
    "markdown-yaml_metadata_block-pandoc_title_block-smart-example_lists-fancy_lists+gfm_auto_identifiers"
)
# Jupyter and MyST read CommonMark, in which a blank line is seldom needed.
COMMONMARK = (
    f"{PANDOC}-blank_before_header-blank_before_blockquote+lists_without_preceding_blankline"
    "-simple_tables-multiline_tables-superscript-subscript"
)
_SHORTCODE = re.compile(r"(?<!\{)\{\{<\s*+(\w+)\s*+([^<>\n]*+)>\}\}")
_COMMENT_OR_CODE = re.compile(r"(`[^`\n]++`)|<!--.*?(?:-->|\Z)", re.DOTALL)
_TABLE = re.compile(r"^<table\b.*?(?:</table>|\Z)", re.DOTALL | re.MULTILINE | re.IGNORECASE)
_HIDDEN = re.compile(r"^<(script|style)\b.*?(?:</\1>|\Z)", re.DOTALL | re.MULTILINE | re.IGNORECASE)
_CELL = re.compile(r"\{(\w+)([ ,].*)?\}")
_OPTION = re.compile(r"(?:#|//|%%|--) ?\| ?(.*)")
_PYTHON = re.compile(r"\{?\.?i?(?:python3?|py)\b", re.IGNORECASE)
_FORMULA = re.compile(r"\s*\\begin\{(?:equation|align|alignat|gather|multline|eqnarray)\*?\}")


@dataclass
class MarkdownReader:
    draft: Draft
    form: str = PANDOC
    # The manuscript's settings, for `{{< meta title >}}` and `execute`.
    settings: dict[str, Any] = field(default_factory=dict)
    # Where only cells are run, a plain block of Python is an illustration.
    has_cells: bool = True

    def prepared(self, text: str, file: Path, level: int = 0) -> str:
        """Markdown with its includes filled in, and with no comments and no cells."""
        if level > MAX_INCLUDE_LEVELS:
            raise Failure(f"{file}: it includes itself, or files are nested over {MAX_INCLUDE_LEVELS} deep")
        written, in_comment = [], False
        for piece in pieces(text):
            if isinstance(piece, Fence):
                written.append("" if in_comment else self._fence(piece, file, level))
                continue
            prose = "<!--" * in_comment + piece
            last = [None, *_COMMENT_OR_CODE.finditer(prose)][-1]
            in_comment = bool(last and not last[1] and not last[0].endswith("-->"))
            prose = _HIDDEN.sub("", _COMMENT_OR_CODE.sub(lambda found: found[1] or "", prose))
            prose = _TABLE.sub(lambda found: "\n" + fenced("{=html}", found[0]), prose)
            if inline_code := re.findall(r"`(?:\{(?:python|r|julia)\}|r) [^`\n]+`", prose):
                self.draft.note(
                    "Nothing is run here, so this code stays in the text. Write a bound number", *inline_code
                )
            written.append(_SHORTCODE.sub(lambda found: self._shortcode(found, file, level), prose))
        return "".join(written)

    def blocks(self, prepared: str, folder: Path) -> list[Node]:
        """Its figures are named from `folder`."""
        blocks = pandoc.read(self.form, prepared.encode()).blocks
        blocks = rewritten(blocks, self._raw)
        return in_common_forms(rewritten(blocks, lambda one: self._image(one, folder)))

    def cell(self, language: str, code: str, indent: str = "", figures: str = "") -> str:
        """`figures` is Markdown for the images that a notebook has saved for it."""
        lines = code.lstrip("\n").split("\n")
        stated = [found[1] for found in takewhile(bool, map(_OPTION.fullmatch, lines)) if found]
        try:
            options = front_matter.settings_in("\n".join(stated), self.draft.folder)
        except Failure:
            options = {}
        options = front_matter.mapping(self.settings.get("execute")) | options
        code = "\n".join(lines[len(stated) :]).strip("\n")
        is_off = {key for key, value in options.items() if str(value).lower() == "false"}
        if is_off & {"echo", "include"} and "eval" in is_off:
            code = ""
        elif is_off & {"echo", "include"}:
            self.draft.note("Cells whose code is hidden are shown in the paper, as validators run them")
        written = fenced("text" if "eval" in is_off else language, code, indent) if code.strip() else ""
        name = next(iter(front_matter.texts(options.get("label"))), "")
        caption = " ".join(front_matter.texts(options.get("fig-cap") or options.get("tbl-cap")))
        if not re.fullmatch(r"(?:fig|tbl)-[\w-]+", name):
            return f"{written}\n{figures}\n\n{caption}\n" if figures or caption else written
        if not figures:
            self.draft.note(
                "Nothing is run here, so these cells give only their captions. "
                "Save each figure to a file and link to it, or write out the table",
                name,
            )
        return f"{written}\n::: {{#{name}}}\n{figures}\n\n{caption or '&nbsp;'}\n:::\n"

    def _fence(self, fence: Fence, file: Path, level: int) -> str:
        body = _SHORTCODE.sub(
            lambda found: (
                self.draft.text_of(self._included(found, file)).rstrip("\n")
                if found[1] == "include"
                else found[0]
            ),
            fence.body,
        )
        if cell := _CELL.fullmatch(fence.info):
            # R Markdown has a cell's label and options in its braces.
            options = re.findall(r"(?<![\w.])([\w.]++)\s*=\s*(\"[^\"]*\"|\w+)", cell[2] or "")
            lines = [f"#| label: {name}" for name in re.findall(r"^[ ,]+([\w-]+)\s*(?:,|$)", cell[2] or "")]
            lines += [f"#| {key.replace('.', '-')}: {value}" for key, value in options]
            return self.cell(cell[1].lower(), "\n".join([*lines, body]), fence.indent)
        is_illustration = self.has_cells and _PYTHON.match(fence.info)
        is_readable = re.fullmatch(r"\{[.#=].*\}", fence.info)
        language = fence.info if is_readable else re.split(r"[^\w+#-]", fence.info.strip("{}"))[0]
        return fenced("text" if is_illustration else language, body, fence.indent)

    def _included(self, shortcode: re.Match[str], file: Path) -> Path:
        name = shortcode[2].strip(" \"'")
        return self.draft.folder / name[1:] if name.startswith("/") else file.parent / name

    def _shortcode(self, found: re.Match[str], file: Path, level: int) -> str:
        kind, name = found[1], found[2].strip()
        if kind == "include":
            path = self._included(found, file)
            # Quarto reads an included file's paths from the file that includes it.
            return self.prepared(front_matter.split(self.draft.text_of(path), path)[1], file, level + 1)
        value: Any = self.settings
        if kind == "var" and (variables := first_file([self.draft.folder / "_variables.yml"])):
            value = front_matter.settings_in(self.draft.text_of(variables), variables)
        for key in name.split("."):
            value = front_matter.mapping(value).get(key)
        if kind in ("meta", "var") and isinstance(value, str):
            return self.draft.counted(value)
        if kind != "pagebreak":
            self.draft.note("These shortcodes are left out", f"{kind} {name}")
        return ""

    def _raw(self, element: Node) -> list[Node] | None:
        if element["t"] not in ("RawInline", "RawBlock"):
            return None
        (form, text), is_block = element["c"], element["t"] == "RawBlock"
        if form == "html" and text.lstrip().lower().startswith("<table"):
            blocks = pandoc.read("html+tex_math_dollars", text.encode()).blocks
            return list(rewritten(blocks, _links_in_html))
        inlines = _from_html(text) if form == "html" else _from_tex(text) if form in ("tex", "latex") else []
        if inlines is None and is_block:
            return pandoc.read("latex", text.encode()).blocks
        inlines = [string(text)] if inlines is None else inlines
        return [node("Para", inlines)] if is_block else inlines

    def _image(self, element: Node, folder: Path) -> list[Node] | None:
        if element["t"] != "Image":
            return None
        target = element["c"][2][0]
        if target.startswith("data:"):
            target = figures.embedded(target, self.draft)
        elif target not in self.draft.made and not figures.is_address(target):
            name = unquote(re.split("[?#]", target)[0]).removesuffix(".*")
            # In a project, `/a.png` is in the project's folder.
            in_project = first_file([self.draft.folder / name.lstrip("/")]) if name.startswith("/") else None
            target = figures.located(str(in_project.absolute()) if in_project else name, [folder], self.draft)
        return [node("Image", [*element["c"][:2], [target, ""]])] if target else []


def _from_html(text: str) -> list[Node]:
    if tag := re.fullmatch(r"</?su[bp]>", text.lower()):
        return [raw(tag[0])]
    if re.match(r"<br\b", text, re.IGNORECASE):
        return [{"t": "LineBreak"}]
    found = []
    for tag_text in re.findall(r"<img\b[^<>]*+>", text, re.IGNORECASE):
        pairs = re.findall(r"\s(src|alt)\s*=\s*(\"[^\"]*\"|'[^']*'|[^\s>]+)", tag_text, re.IGNORECASE)
        attributes = {name.lower(): html.unescape(value.strip("\"'")) for name, value in pairs}
        found += (
            [image(attributes["src"], [string(attributes.get("alt", ""))])] if "src" in attributes else []
        )
    return found


def _links_in_html(element: Node) -> list[Node] | None:
    """Markdown in a table's cell is text to a reader of HTML, and its bound numbers would be lost."""
    if element["t"] == "Str" and re.search(r"\[[^\[\]]+\]\([^()]+\)|\[@", element["c"]):
        return [raw(element["c"])]
    return None


def _from_tex(text: str) -> list[Node] | None:
    """None for what is neither a formula, a citation nor mere layout."""
    if _FORMULA.match(text):
        return [node("Math", [{"t": "DisplayMath"}, text])]
    if keys := re.fullmatch(r"\\cite[pt]?\{([^{}]*)\}", text):
        return [raw("[" + "; ".join(f"@{key.strip()}" for key in keys[1].split(",")) + "]")]
    if name := re.fullmatch(r"\\(ref|eqref|autoref|[cC]ref)\{([^{}]*)\}", text):
        return [reference(name[2], name[1])]
    if re.match(
        r"\\(?:(?:re)?newcommand|def|DeclareMathOperator|newpage|clearpage|pagebreak|noindent|[hv]space)\b",
        text,
    ):
        return []
    return None
