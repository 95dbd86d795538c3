"""Finds a paper's title in its Markdown."""

import contextlib
import functools
import re
from typing import TYPE_CHECKING

from protocol.limits import MAX_TITLE_CHARS

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# A title stands near the top. Looking no further keeps this cheap enough for the event loop.
_MAX_SEARCHED_CHARS = 4096
_MAX_PARSED_LINES = 128
# YAML's or TOML's. Its end may lie beyond what is searched.
_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(.*?)(?:(\n(?:\1|\.\.\.)[ \t]*$)|\Z)", re.S | re.M)
_STATED = re.compile(r"^title[ \t]*[:=](.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
_EMPHASISED = re.compile(r"(\*+)([^*]+)\1")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def title_of(markdown: str) -> str | None:
    """The front matter's `title`, or else the first top-level heading."""
    top = with_lf(markdown[:_MAX_SEARCHED_CHARS])
    title = ""
    if front := _FRONT_MATTER.match(top):
        stated = _STATED.search(front[2])
        title, top = _scalar(stated[1]) if stated else "", top[front.end() if front[3] else 0 :]
    return (title or _heading(top))[:MAX_TITLE_CHARS] or None


def _scalar(written: str) -> str:
    """As YAML reads it. What YAML does not take for text, such as `Caches: a study`, is taken as written."""
    # The parsers are imported late, as every command would otherwise wait for them.
    from verify.plain_yaml import read_yaml

    with contextlib.suppress(ValueError):
        value = read_yaml(f"title: {written[: 2 * MAX_TITLE_CHARS]}")["title"]
        # An escape may spell a character beyond the basic plane as two surrogates.
        if isinstance(value, str):
            written = value.encode("utf-16", "surrogatepass").decode("utf-16")
    return " ".join(written.split())


def _heading(markdown: str) -> str:
    top = "\n".join(markdown.lstrip("\n").split("\n")[:_MAX_PARSED_LINES])
    # The first paragraph nearly always has it, and is far quicker to parse.
    for part in (top.partition("\n\n")[0], top):
        tokens = iter(_block_parser().parse(part))
        if any(token.tag == "h1" and not token.level for token in tokens):
            text = next(tokens).content.rpartition("\n")[2].strip()
            return whole[2].strip() if (whole := _EMPHASISED.fullmatch(text)) else text
    return ""


@functools.cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline")
