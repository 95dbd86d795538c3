"""Finds a paper's title in its Markdown."""

import re

from protocol.limits import MAX_TITLE_CHARS

# A title stands near the top. Looking no further keeps this cheap enough for the event loop.
_MAX_SEARCHED_CHARS = 4096
_FRONT_MATTER = re.compile(r"\A\s*---\n(.*?)\n---$", re.DOTALL | re.MULTILINE)
_STATED = re.compile(r"^title:(.*)$", re.IGNORECASE | re.MULTILINE)
_HEADING = re.compile(r"^ {0,3}#[ \t](.*)$|^(.*)\n=+[ \t]*$", re.MULTILINE)


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def title_of(markdown: str) -> str | None:
    """The front matter's `title`, or else the first top-level heading before any code."""
    top = with_lf(markdown[:_MAX_SEARCHED_CHARS])
    title = ""
    if front := _FRONT_MATTER.match(top):
        stated = _STATED.search(front[1])
        title, top = stated[1].strip().strip("\"'") if stated else "", top[front.end() :]
    if not title and (heading := _HEADING.search(top.partition("```")[0])):
        title = (heading[1] or heading[2] or "").strip().removesuffix(" #").strip("*")
    return title.strip()[:MAX_TITLE_CHARS] or None
