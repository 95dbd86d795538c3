"""Finds a paper's title in its Markdown."""

import contextlib
import functools
import re
from typing import TYPE_CHECKING

from protocol.limits import MAX_TITLE_CHARS
from protocol.markdown.inline import plain_line
from protocol.text import clipped

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# A heading stands near the top of the text. Parsing no further keeps this cheap enough for the event loop.
_MAX_SEARCHED_CHARS = 4096
_MAX_PARSED_LINES = 128
# YAML's or TOML's, of any length.
_FRONT_MATTER = re.compile(r"\s*+(---|\+\+\+)[ \t]*+\n")
_COMMENTS = re.compile(r"(?:\s*+<!--(?:[^-]++|-(?!->))*+-->)*+")
_STATED = re.compile(r"^title[ \t]*[:=](.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
# How most papers begin. It needs no parser.
_PLAIN_HEADING = re.compile(r"# ([^\n#\0]{1,1000})\n")
_EMPHASISED = re.compile(r"(\*+)([^*]+)\1")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def title_of(markdown: str) -> str | None:
    """The front matter's `title`, or else the first top-level heading. One that is cut ends in `…`."""
    front, text = _parted(with_lf(markdown).removeprefix("\ufeff"))
    stated = _STATED.search(front)
    return clipped((_scalar(stated[1]) if stated else "") or _heading(text), MAX_TITLE_CHARS) or None


def _parted(markdown: str) -> tuple[str, str]:
    """The front matter and the text. An opening line that is never closed may be a rule."""
    if not (opening := _FRONT_MATTER.match(markdown)):
        return "", markdown
    closer = re.compile(rf"\n(?:{re.escape(opening[1])}|\.\.\.)[ \t]*+$", re.MULTILINE)
    if closing := closer.search(markdown, opening.end()):
        # The parsers are imported late, as every command would otherwise wait for them.
        from protocol.markdown.preamble import is_front_matter

        front = markdown[opening.end() : closing.start()]
        return (front, markdown[closing.end() :]) if is_front_matter(front) else ("", markdown)
    return markdown[opening.end() : _MAX_SEARCHED_CHARS], markdown


def _scalar(written: str) -> str:
    """As YAML reads it. What YAML does not take for text, such as `Caches: a study`, is taken as written."""
    from protocol.markdown.front_matter import read_yaml

    written = clipped(written, _MAX_SEARCHED_CHARS)
    with contextlib.suppress(ValueError):
        value = read_yaml(f"title: {written}")["title"]
        # An escape may spell a character beyond the basic plane as two surrogates.
        if isinstance(value, str):
            written = value.encode("utf-16", "surrogatepass").decode("utf-16")
    return " ".join(written.split())


def _heading(markdown: str) -> str:
    written = plain[1].strip() if (plain := _PLAIN_HEADING.match(markdown)) else _parsed_heading(markdown)
    text = plain_line(written)[0].strip()
    return whole[2].strip() if (whole := _EMPHASISED.fullmatch(text)) else text


def _parsed_heading(markdown: str) -> str:
    start = comments.end() if (comments := _COMMENTS.match(markdown)) else 0
    top = clipped(markdown[start:].lstrip("\n"), _MAX_SEARCHED_CHARS)
    top = "\n".join(top.split("\n")[:_MAX_PARSED_LINES])
    # The first paragraph nearly always has it, and is far quicker to parse.
    for part in (top.partition("\n\n")[0], top):
        tokens = iter(_block_parser().parse(part))
        if any(token.tag == "h1" and not token.level for token in tokens):
            return next(tokens).content.rpartition("\n")[2]
    return ""


@functools.cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import blockquote

    from protocol.markdown.nesting import limit_nesting

    parser = MarkdownIt("commonmark").disable("inline")
    # No title stands in a list or a quotation, so their insides need not be parsed.
    limit_nesting(parser, blockquote, levels=2)
    return parser
