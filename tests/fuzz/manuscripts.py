"""A manuscript to convert: the name of its kind, and then its text.

Pandoc takes a hundred times as long as the converters' own code, so most inputs get a stand-in for it.
"""

import json
import tempfile
import zlib
from pathlib import Path
from unittest import mock

from cli.conversion import pandoc, writing
from cli.conversion.convert import convert
from cli.conversion.draft import MAX_TEXT_BYTES
from cli.conversion.equations import numbered_formula
from cli.conversion.pdf import reader as pdf_reader
from cli.conversion.pdf.lines import Line
from cli.conversion.projects import project_of
from cli.conversion.tree import para, string
from cli.output import Failure
from protocol.markdown.metadata import read_metadata
from tests.fuzz.material import as_bytes, as_text, literals, words
from tests.support.manuscripts import PNG, word_document, write

LIMIT = MAX_TEXT_BYTES
MAX_BYTES = 4096
_PANDOC_ONE_IN = 24

_BODY = b"\\documentclass{article}\\title{T}\\begin{document}%s\\end{document}"
_CITING = _BODY % rb"\cite{a}\bibliography{gone}"
_BESIDE = {"a.png": PNG, "part.tex": "A part.", "part.md": "A part.\n"}
# For each kind, the files of a text. The first is the one to convert.
_KINDS = {
    b"tex": lambda text: {"paper.tex": text if b"{document}" in text else _BODY % text},
    b"bbl": lambda text: {"paper.tex": _CITING, "paper.bbl": text},
    b"qmd": lambda text: {"paper.qmd": text},
    b"ipynb": lambda text: {"paper.ipynb": text},
    b"myst": lambda text: {"myst.yml": "project: {toc: [{file: a.md}]}", "a.md": text},
    b"project": lambda text: {"myst.yml": text, "a.md": "# A\n\nText.\n"},
    b"manubot": lambda text: {"metadata.yaml": "title: T", "01.md": text, "citation-tags.tsv": text},
    b"docx": lambda text: {"paper.docx": word_document(as_text(text))},
    b"pdf": lambda text: {"paper.pdf": text},
}
_NOTEBOOK = {
    "metadata": {"title": "T", "authors": [{"name": "A"}], "kernelspec": {"language": "python"}},
    "cells": [
        {
            "cell_type": "raw",
            "source": "---\nabstract: Short.\nbibliography: a.bib\nmath: {'\\R': 'R#1'}\n---",
        },
        {
            "cell_type": "markdown",
            "source": ["$ x^2 $ ![a](attachment:a.png)\n", "```{csv-table}\na,b\n1\n```\n{{< meta title >}}"],
            "attachments": {"a.png": {"image/png": "AAAA"}},
        },
        {
            "cell_type": "code",
            "source": "#| label: fig-a\n#| fig-cap: A\nprint(1)",
            "metadata": {"tags": ["skip_execution"]},
            "outputs": [{"name": "stdout", "text": "/a/b c\r1\n"}, {"data": {"image/svg+xml": "<svg/>"}}],
        },
    ],
}
_TEX = r"""\newif\ifa\atrue\def\n{2}\ifnum\n>1 a\else b\fi\input{part}\lstinputlisting[firstline=1]{part.md}
\begin{algorithmic}\For{a}\State b\EndFor\end{algorithmic}
\begin{algorithm}\KwIn{a}\eIf{a}{b}{c}\end{algorithm}
\newenvironment{e}[1][d]{\begin{center}#1}{\end{center}}\begin{e}\verb|a|\url{a}\end{e}"""
_WORD = (
    "<w:p><w:r><w:t>Rivers</w:t></w:r></w:p><w:p><w:r><w:rPr><w:b/></w:rPr><w:t>Abstract: wet</w:t></w:r>"
    "<w:r><w:rPr><w:vanish/></w:rPr><w:t>a</w:t></w:r></w:p>"
    "<w:tbl><w:tr><w:tc><w:p><w:r><w:t>1</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"
)
_PDF = (
    "9Rivers of the north\n2Ann Name, Bo Other\n5Abstract\n"
    "2The flow of the river fell in the year that the da-\n"
    "2m was built, see https://a.org/\n2b. Keywords: flow\f"
    "51 Method\n2We measured it.\n5References\n2[1] A.\n2[2] B."
)


def seeds():
    def samples(name):
        return [one for one in literals(f"tests/cli/conversion/test_{name}.py") if len(one) > 40]

    latex, markdown = samples("latex"), samples("markdown")
    texts = {
        "tex": [_TEX, *(one for one in latex if "\\" in one)],
        "bbl": [one for one in latex if "\\bibitem" in one or "\\entry" in one],
        **{kind: [one for one in markdown if one.count("\n") > 3] for kind in ("qmd", "myst", "manubot")},
        "ipynb": [json.dumps(_NOTEBOOK)],
        "project": ["project:\n  title: T\n  authors: [{name: A}]\n  toc: [{file: a}, {pattern: '*.md'}]\n"],
        "docx": [_WORD],
        "pdf": [_PDF],
    }
    return [as_bytes(f"{kind} {text}") for kind, some in texts.items() for text in some]


def dictionary():
    escapes = ["\\ud800", "\\u0000", "%00", "\ue000", "\ue001", "#1", "\\begin{", "\\end{", "```{", "{{< "]
    return words("cli/conversion/*.py", "cli/conversion/latex/*.py") + escapes


def _stand_in(content, *options):
    if "--to=json" in options:
        return json.dumps({"meta": {}, "blocks": [para(string("Text."))]}).encode(), ""
    return f"{writing._ABSTRACT_END}Text.".encode(), ""


def _pages(content):
    """In place of the process that reads a PDF. A line's first character gives its type and its place."""
    return [
        [
            Line(text, 8 + ord(row[0]) % 8, ord(row[0]) % 2 == 1, 72 + ord(row[0]) // 8, 700 - 12 * number)
            for number, row in enumerate(page.split("\n"))
            if (text := " ".join(row[1:].split()))
        ]
        for page in as_text(content).split("\f")
    ]


def target(data):
    kind, _, text = data.partition(b" ")
    if kind not in _KINDS:
        return
    if kind == b"tex":
        numbered_formula(as_text(text), lambda: "1")
    is_real = len(data) <= MAX_BYTES and not zlib.crc32(data) % _PANDOC_ONE_IN
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(pandoc, "run", pandoc.run if is_real else _stand_in),
        mock.patch.object(pdf_reader, "pages_of", _pages),
    ):
        file = write(root := Path(folder), _KINDS[kind](text) | _BESIDE)
        try:
            paper = (
                project_of(file).convert(root) if file.suffix in (".yml", ".yaml") else convert(file, root)
            )
        except Failure:
            return
    # The front matter that it writes can be read.
    assert (fault := read_metadata(paper.content).fault) is None or "characters" in fault, fault
    paper.content.encode()
