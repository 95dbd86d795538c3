"""A paper's Markdown as HTML. Its own HTML stays text, and its images become links."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from node.web.text import code, formulas, mathml

# A short row is filled up with cells, so a small table can ask for very many.
_MAX_BLOCK_TOKENS = 150_000
_LINK = re.compile(r"https?://|mailto:|#", re.IGNORECASE)
_ENTRY = re.compile(r"\[[0-9]{1,4}\]:? ")
_ANCHORED = {
    "paragraph_open",
    "heading_open",
    "list_item_open",
    "table_open",
    "fence",
    "code_block",
    "formula",
}
_MAX_SLUG_CHARS = 80


class TooIntricate(Exception):
    pass


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_LINK.match(url))


class _Renderer(RendererHTML):
    def formula(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        html = mathml.as_html(token.content, token.meta["is_display"])
        return f"<div{self.renderAttrs(token)}>{html}</div>" if token.block else html

    def fence(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        html = code.as_html(token.content, "".join(token.info.split()[:1]))
        return f'<pre tabindex="0"{self.renderAttrs(token)}><code>{html}</code></pre>'

    def code_block(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self.fence(tokens, idx)

    def image(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        address = escape(str(tokens[idx].attrs["src"]))
        label = f"[image: {escape(tokens[idx].content) or address}]"
        return f'<a href="{address}">{label}</a>' if address.lower().startswith("http") else label

    def table_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f'<div class="wide" tabindex="0"{self.renderAttrs(tokens[idx])}><table>'

    def table_close(self, *_: Any) -> str:
        return "</table></div>"

    def softbreak(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        """Papers list references, and fields such as `**Date:**`, one to a line with no gap."""
        following = [one for one in tokens[idx + 1 : idx + 3] if one.content or one.type != "text"]
        is_entry = following and (following[0].type == "strong_open" or _ENTRY.match(following[0].content))
        return "<br>\n" if is_entry else "\n"


def _within_bounds(state: StateBlock, *_: object) -> bool:
    if len(state.tokens) > _MAX_BLOCK_TOKENS:
        raise TooIntricate
    return False


# Without link definitions, which would hide `[1]: Cole, 2019` and can repeat one long address without end.
_PARSER = _Parser("js-default", renderer_cls=_Renderer).disable("reference")
_PARSER.block.ruler.before("table", "bounds", _within_bounds)
_PARSER.block.ruler.before("table", "formula", formulas.block, {"alt": ["paragraph", "blockquote", "list"]})
_PARSER.inline.ruler.before("escape", "formula", formulas.inline)


def as_html(source: str, title: str) -> tuple[str, tuple[int, ...]]:
    """Also gives the lines that have anchors. A first heading that repeats the title is left out."""
    tokens = _PARSER.parse(source)
    if tokens and tokens[0].tag == "h1" and tokens[1].content.strip() == title:
        del tokens[:3]
    lines, slugs = dict[int, None](), set[str]()
    for place, token in enumerate(tokens):
        if token.type in _ANCHORED and token.map and not token.hidden and token.map[0] + 1 not in lines:
            lines[token.map[0] + 1] = None
            token.attrs["id"] = f"line-{token.map[0] + 1}"
        if token.type == "paragraph_open":
            token.attrs["dir"] = "auto"
        if token.tag == "h1":
            token.tag = "h2"
        if token.type == "heading_open" and (slug := _slug(tokens[place + 1].content)) not in slugs:
            slugs.add(slug)
            anchor = Token("html_inline", "", 0, content=f'<span id="{slug}"></span>')
            tokens[place + 1].children = [anchor, *(tokens[place + 1].children or [])]
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = f"to-{str(style).partition(':')[2]}"
        for child in token.children or []:
            if (address := str(child.attrs.get("href", ""))).startswith("#"):
                child.attrs["href"] = f"#{_slug(unquote(address))}"
    return _PARSER.renderer.render(tokens, _PARSER.options, {}), tuple(lines)


def _slug(heading: str) -> str:
    """As GitHub's, under a prefix that no id of the page has."""
    return "text-" + re.sub(r"[^\w-]", "", heading[:_MAX_SLUG_CHARS].strip().lower().replace(" ", "-"))
