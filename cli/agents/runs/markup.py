"""Writes a report as JSON, Markdown or HTML. What a model or a source wrote stays text, and stays exact."""

import html
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from markdown_it import MarkdownIt
from pydantic import BaseModel

from cli.agents.runs.journal import StepProblem
from cli.escaping import printable
from cli.files import save
from cli.output import inline
from protocol.api.research import ReportFormat
from protocol.text import counted

# Markup anywhere, an address that a viewer would link, or the mark of a block at a line's start.
_MEANINGFUL = re.compile(r"[\\`*_\[\]<>&$|~#@]|://|^www\.")
_BLOCK_MARK = re.compile(r"[-+=]+|[0-9]+[.)]")
_FORMATS: dict[str, ReportFormat] = {".json": "json", ".html": "html", ".htm": "html"}
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 1rem/1.55 system-ui, sans-serif; max-width: 48rem; margin: 2rem auto; padding: 0 1rem; }}
h2 {{ margin-top: 2em; border-bottom: 1px solid #8886; }}
li {{ margin: .3em 0; }}
code {{ overflow-wrap: anywhere; }}
pre {{ overflow-x: auto; padding: .6em; background: #8882; }}
table {{ border-collapse: collapse; display: block; overflow-x: auto; }}
th, td {{ padding: .25em .7em; border-bottom: 1px solid #8886; text-align: left; }}
</style>
{body}</html>
"""


def text(words: object) -> str:
    """One line. A word that would be markup becomes code, where an escape would change an address."""
    return " ".join(
        _code(word) if not place and _BLOCK_MARK.fullmatch(word) else _word(word)
        for place, word in enumerate(printable(inline(words)).split())
    )


def _word(word: str) -> str:
    """The sentence's punctuation stays outside, or it would pass for part of an address."""
    opened = word.lstrip("“")
    bare = opened.rstrip("”.,;")
    if not _MEANINGFUL.search(bare):
        return word
    return word[: len(word) - len(opened)] + _code(bare) + opened[len(bare) :]


def _code(word: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    return f"{fence} {word} {fence}" if "`" in word else f"`{word}`"


def bullets(lines: Iterable[str], indent: str = "") -> str:
    return "\n".join(f"{indent}- {line}" for line in lines)


def numbered(lines: Iterable[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def problems(listed: Iterable[StepProblem]) -> str:
    return bullets(f"{one.phase.capitalize()}, {text(one.item)}: {text(one.cause)}" for one in listed)


def document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def saved_notice(path: Path, summary: str, listed: Sequence[StepProblem]) -> str:
    """What is printed in place of a report that went to a file."""
    failed = f", with {counted(len(listed), 'item')} that failed or had to be left out" if listed else ""
    return f"{inline(summary)}\nThe report is in {path}{failed}."


def report_files(report: BaseModel, title: str, markdown: str) -> dict[ReportFormat, str]:
    page = _PAGE.format(title=html.escape(title), body=MarkdownIt("js-default").render(markdown))
    return {"md": markdown, "html": page, "json": report.model_dump_json(indent=2) + "\n"}


def save_report(path: Path, report: BaseModel, title: str, markdown: str) -> None:
    content = report_files(report, title, markdown)[_FORMATS.get(path.suffix.lower(), "md")]
    save(path, [content.encode()])
