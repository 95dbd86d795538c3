"""Reads a LaTeX manuscript into a tree. Pandoc gets its body and its plain macros, and no style file."""

import re
from pathlib import Path

from pylatexenc.latex2text import get_default_latex_context_db

from cli.conversion import figures, front_matter, pandoc
from cli.conversion.draft import Draft, first_file
from cli.conversion.latex.flattening import Flattener
from cli.conversion.latex.macros import Macros
from cli.conversion.latex.plain_forms import DEFINITIONS, PREFIX, in_plain_forms, scheme_of
from cli.conversion.latex.references import References
from cli.conversion.latex.syntax import NAME_END, arguments_at, commands, replaced, split_outside_groups
from cli.conversion.latex.tabular import table_of
from cli.conversion.latex.title_page import read_title_page
from cli.conversion.numbering import numbered, reference
from cli.conversion.tree import (
    SPACE,
    Node,
    class_of,
    div,
    image,
    link,
    node,
    rewritten,
    string,
    text_of,
    trimmed,
)
from cli.output import Failure

_BEGIN = re.compile(r"\\begin\s*\{document\}")
_FORM = "latex-auto_identifiers"
_SKIPPED = re.compile(r"Skipped '\\([a-zA-Z]+)")
_LAYOUT = re.compile(
    r"begin|end|color|.*style|.*size|.*font.*|.*skip|.*space|.*setup|.*set|set.*|acm.*|IEEE.*|.*break|.*page"
    r"|centering|noindent|maketitle|.*phantom|rule|.*fill|linespread|.*columns?|.*indent|.*group|Float.*|tableof.*"
    r"|relax|protect|.*width|.*sep|ragged.*|sloppy|.*ordmarks|small|tiny|large|Large|LARGE|[hH]uge|.*matter|.*numbers"
    r"|.*family|.*series|.*shape|sc|sf|authornotemark|received|editor|SetAlgo.*|DontPrint.*|looseness|else|fi"
    r"|graphicspath|numberwithin|.*theorem|make.*|.*strut|balance|qed.*|.*rule|BIB.*|unskip|par|null|xspace"
)
_DINGS = {"51": "✓", "52": "✓", "55": "✗", "56": "✗"}


def read_latex(source: Path, draft: Draft) -> list[Node]:
    files, macros = Flattener(source, draft), Macros(draft)
    preamble, body = _halves(files.text_of(source), source)
    styles = "".join(_styles(preamble, files, macros, draft))
    preamble = macros.taken_from(preamble)
    macros.is_in_body = True
    body = macros.expanded(macros.taken_from(body))
    scheme = scheme_of(styles + preamble + body)
    body = replaced(body, "newtheorem", "*[{[{[")
    references = References(source, files, draft)
    body = references.read(preamble, body)
    shorthands = {name: one.body for name, one in macros.commands.items() if not one.count}
    body = in_plain_forms(read_title_page(preamble, body, draft, shorthands), scheme, draft)
    definitions = "".join(one.definition for one in macros.commands.values())
    text = files.restored(f"{DEFINITIONS}{definitions}\\begin{{document}}\n{body}\n\\end{{document}}\n")
    blocks = _parsed(text, draft)
    paths = "".join(one.arguments[0] for one in commands(preamble + body, "graphicspath", "{"))
    folders = [draft.folder / one.strip() for one in ["", *re.findall(r"\{([^{}]*)\}", paths)]]

    def change(element: Node) -> list[Node] | None:
        content, kind = element.get("c", []), class_of(element)
        match element["t"]:
            case "Div" if kind == "grid":
                return table_of(element)
            case "Div" if kind == f"{PREFIX}keywords":
                draft.front_matter["keywords"] = front_matter.keywords_in(text_of(element))
                return []
            case "Div" if kind.startswith(PREFIX):
                return [div(kind.removeprefix(PREFIX), content[1])]
            case "Div" if kind not in ("row", "headrow", "cell"):
                return list(content[1])
            case "Image":
                return [
                    image(figures.located(re.sub(r'[{}"]', "", content[2][0]).strip(), folders, draft), [])
                ]
            case "Cite":
                return references.citation(element)
            case "Link" if content[2][0].startswith("name:"):
                return [reference(content[2][0][5:], "name")]
            case "Link" if content[2][0].startswith("ding:"):
                return [string(_DINGS.get(content[2][0][5:], "•"))]
            case "Math":
                return _formula(content[0], _without_text_commands(content[1]), draft)
        return None

    return numbered(rewritten(blocks, change), scheme, draft)


def _parsed(text: str, draft: Draft) -> list[Node]:
    """Pandoc drops a command that it does not know. Where that is a symbol, it is defined and read again."""
    document = pandoc.read(_FORM, text.encode())
    unknown = [name for name in dict.fromkeys(_SKIPPED.findall(document.log)) if not _LAYOUT.fullmatch(name)]
    known = get_default_latex_context_db()
    symbols = {name: getattr(known.get_macro_spec(name), "simplify_repl", None) for name in unknown}
    symbols = {
        name: one
        for name, one in symbols.items()
        if isinstance(one, str) and re.fullmatch(r"[^%#{}\\$&^_]+", one)
    }
    if lost := [f"\\{name}" for name in unknown if name not in symbols]:
        draft.note("These commands are not known, so they and their arguments are left out", *lost)
    if symbols:
        definitions = "".join(f"\\newcommand{{\\{name}}}{{{symbol}}}" for name, symbol in symbols.items())
        document = pandoc.read(_FORM, (definitions + text).encode())
    return document.blocks


def _halves(text: str, source: Path) -> tuple[str, str]:
    *preamble, body = _BEGIN.split(text, maxsplit=1)
    if not (preamble or "\\title" in body) or re.search(
        r"\\documentclass(?:\[[^\[\]]*+\])?\{subfiles\}", text
    ):
        raise Failure(
            f"{source}: it is not a whole LaTeX document. Name the main file, "
            "which has \\documentclass and \\begin{document}"
        )
    return "".join(preamble), body


def _styles(preamble: str, files: Flattener, macros: Macros, draft: Draft) -> list[str]:
    """Takes the plain macros of the style files beside the paper, and returns the rest of their text."""
    texts = []
    for one in commands(preamble, "usepackage", "[{"):
        for name in one.arguments[1].split(","):
            if path := first_file([draft.folder / f"{name.strip()}.sty"]):
                try:
                    texts.append(macros.taken_from(files.flattened(draft.text_of(path, "utf-8-sig"), path)))
                except (pandoc.Unconvertible, Failure):
                    draft.note("The macros of these style files are not read", path.name)
    return texts


def _formula(kind: Node, formula: str, draft: Draft) -> list[Node]:
    """A link inside a formula is no link in Markdown, so `$p = \\href{…}{0.5}$` is cut in two around it."""
    if "\\href" not in formula:
        return [node("Math", [kind, formula])]
    pieces = split_outside_groups(formula, rf"\\href{NAME_END}")
    if (
        kind["t"] != "InlineMath"
        or len(pieces) <= formula.count("\\href")
        or re.search(r"\\left|[_^]\\href", formula)
    ):
        links = [one.arguments[1] for one in commands(formula, "href", "{{")]
        draft.note(
            "These numbers are inside formulas, where they cannot be bound. Bind them in the text", *links
        )
        return [node("Math", [kind, replaced(formula, "href", "{{", "{#2}")])]
    inlines = [node("Math", [kind, pieces[0]]), SPACE] if pieces[0].strip() else []
    for piece in pieces[1:]:
        (target, text), end = arguments_at(piece, 0, "{{")
        words = text.replace("\\%", "%").replace("{,}", ",")
        shown = node("Math", [kind, text]) if re.search(r"[\\^_{]", words) else string(words.strip())
        inlines.append(link(re.sub(r"\\(\W|_)", r"\1", target), [shown]))
        inlines += [SPACE, node("Math", [kind, piece[end:]]), SPACE] if piece[end:].strip() else []
    return trimmed(inlines)


def _without_text_commands(formula: str) -> str:
    return replaced(replaced(formula, "ensuremath", "{", "{#1}"), "xspace|protect|qedhere|allowbreak", "")
