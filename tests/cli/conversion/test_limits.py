"""Manuscripts that are small and stand for much, or that hold what no file's name or text may."""

import json

import pytest

from cli.conversion import convert, draft, projects, tables
from cli.conversion.projects import project_of
from cli.output import Failure
from tests.support.manuscripts import converted, halves, write


def latex(body, preamble=""):
    return {"paper.tex": rf"\title{{T}}{preamble}\begin{{document}}{body}\end{{document}}"}


def notebook(*sources, metadata=None, **more):
    cells = [{"cell_type": "markdown", "source": one, **more} for one in sources]
    return {"n.ipynb": json.dumps({"cells": cells, "metadata": metadata})}


WORDS = "word " * 200
PAST_LIMITS = {
    "a macro of macros": (latex(r"\a", r"\def\a{&" + r"\b" * 200 + r"}\def\b{&" + WORDS + "}"), "macros"),
    "an argument": (latex(r"\a{" + WORDS + "}", r"\def\a#1{&" + "#1" * 200 + "}"), "macros"),
    "code": (latex(r"\a{\verb|" + "a" * 400 + "|}", r"\def\a#1{&" + "#1" * 400 + "}"), "macros"),
    "an author": (latex("a", r"\def\a{" + WORDS + r"}\author{" + r"\a" * 200 + "}"), "macros"),
    "an affiliation": (latex("a", r"\author{" + "A," * 200 + r"}\affil{" + WORDS + "}"), "macros"),
    "a shortcode": ({"a.qmd": f"---\na: {WORDS}\n---\n" + "{{< meta a >}}" * 200}, "shortcodes"),
    "a notebook's text": (notebook(*[WORDS] * 200), "text is more than"),
    "a written file": (
        latex("a", r"\begin{filecontents}{a}" + r"\input{a}" * 4 + r"\end{filecontents}\input{a}"),
        "embed files 100 times",
    ),
    "attachments": (notebook("a", attachments=dict.fromkeys(range(101))), "embed files 100 times"),
    "a table in MyST": (notebook("```{csv-table}\n" + "a," * 40 + "\na" * 40 + "\n```"), "1,000 cells"),
    "a table in LaTeX": (
        latex(r"\begin{tabular}{l}" + "a&" * 40 + r"\\a" * 40 + r"\end{tabular}"),
        "1,000 cells",
    ),
}


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_whatever_a_manuscript_repeats_counts_towards_its_limits(tmp_path, monkeypatch, name):
    monkeypatch.setattr(draft, "MAX_TEXT_BYTES", 100_000)
    monkeypatch.setattr(draft, "MAX_READS", 100)
    monkeypatch.setattr(tables, "MAX_CELLS", 1000)
    files, message = PAST_LIMITS[name]
    with pytest.raises(Failure, match=message):
        converted(tmp_path, files)


def test_a_conversion_is_stopped_when_it_does_not_end(tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "MAX_CPU_S", 0.01)
    with pytest.raises(Failure, match=r"more than 0\.01 s of CPU"):
        converted(tmp_path, latex("a", r"\author{a}" * 10_000))


@pytest.mark.parametrize("pattern", ["/*.md", "../*.md", r"\0/*.md"])
def test_a_pattern_searches_only_its_project(tmp_path, pattern):
    with pytest.raises(Failure, match="not within the project"):
        project_of(write(tmp_path, {"myst.yml": f'project: {{toc: [{{pattern: "{pattern}"}}]}}'}))


def test_a_table_of_contents_is_never_read_in_part(tmp_path, monkeypatch):
    monkeypatch.setattr(projects, "_MAX_ENTRIES", 3)
    with pytest.raises(Failure, match="more than 3 entries"):
        project_of(write(tmp_path, {"myst.yml": "project: {toc: [{file: a}, {file: b}]}"}))


@pytest.mark.parametrize(
    ("source", "message"),
    [("```{include} a\0/b\n```", "no such file"), (f"```{{csv-table}}\n{'a' * 140_000}\n```", "csv-table")],
    ids=["a NUL", "a long cell"],
)
def test_what_cannot_be_read_is_named(tmp_path, source, message):
    with pytest.raises(Failure, match=message):
        converted(tmp_path, notebook(source))


def test_an_escape_may_spell_a_character_in_halves(tmp_path):
    front = '---\nabstract: "Wet \\ud83c\\udf0a \\ud800"\n---\n'
    paper = converted(tmp_path, notebook(front, "Text.", metadata={"title": "A \ud800"}))
    assert halves(paper)[0] == {"title": "A \ufffd", "abstract": "Wet 🌊 \ufffd"}


def test_odd_latex_in_a_title_page(tmp_path):
    preamble = r"\author{Ann Name\href{}{\href}\today}\keywords{flow -- dams}"
    preamble += r"\def\b#1{\begin{center}#19\end{center}}"
    front, _ = halves(converted(tmp_path, latex(r"Text. \b\verb|a|", preamble)))
    assert (front["authors"], front["keywords"]) == ([{"name": "Ann Name"}], ["flow", "dams"])
