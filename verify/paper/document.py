"""Reads a paper's Markdown into what the checks look at: sections, prose, code and references."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote
from markdown_it.token import Token

# Canonical names, and the words that announce each in a heading.
SECTIONS = {
    "abstract": ["abstract"],
    "introduction": ["introduction", "background", "overview", "motivation"],
    "methodology": [
        "methodology",
        "methods?",
        "approach",
        "materials",
        "experimental setup",
        "implementation",
    ],
    "results": ["results?", "findings", "experiments", "evaluation"],
    "discussion": ["discussion", "analysis", "interpretation"],
    "conclusion": ["conclusions?", "summary", "concluding remarks"],
    "references": ["references", "bibliography", "works cited"],
}
_ALIASES = {name: re.compile(rf"\b({'|'.join(words)})\b", re.IGNORECASE) for name, words in SECTIONS.items()}
# A longer heading is a title or a claim, which may contain such a word by chance.
_MAX_HEADING_WORDS = 6

# Chinese, Japanese and Thai are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Indic and other scripts have vowel signs, which are not letters to `\w`.
_MARKS = "\u0300-\u036f\u0590-\u0dff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
_BOLD_LINE = re.compile(r"\*\*([^*\n]{1,80})\*\*:?")
_NUMBERED = re.compile(r"^[^\S\n]*(?:\[\d+\]|\d+[.)])\s", re.MULTILINE)


def _marked_quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A quotation that ends with its last `>`. A paragraph in it still runs on over unmarked lines.

    The library's rule looks ahead over all unmarked lines for each quotation, which takes quadratic time.
    """
    is_quote = blockquote(state, start, end, True)
    if silent or not is_quote:
        return is_quote
    line = start + 1
    while (
        line < end
        and state.sCount[line] >= state.blkIndent
        and state.src.startswith(">", state.bMarks[line] + state.tShift[line])
    ):
        line += 1
    return blockquote(state, start, line, False)


# Blocks only: inline markup changes no count.
_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join", "html_block", "reference"])
_PARSER.block.ruler.at("blockquote", _marked_quote, {"alt": ["paragraph", "blockquote", "list"]})


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


@dataclass
class Document:
    # The canonical sections that have some text, and the line of each one's heading.
    sections: dict[str, int] = field(default_factory=dict)
    # Outside code and the list of references.
    paragraphs: list[str] = field(default_factory=list)
    code_blocks: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)


def read(content: str) -> Document:
    document = Document()
    # The headings above this point: level, line and canonical names.
    above: list[tuple[int, int, list[str]]] = []
    tokens = _PARSER.parse(content)
    for previous, token in zip([None, *tokens], tokens, strict=False):
        if token.type in ("fence", "code_block"):
            document.code_blocks.append(token.content)
        elif token.type != "inline" or previous is None:
            continue
        elif level := _heading_level(previous, token):
            line = token.map[0] + 1 if token.map else 0
            above = [
                *(heading for heading in above if heading[0] < level),
                (level, line, _names(token.content)),
            ]
        else:
            for _, line, names in above:
                document.sections |= {name: line for name in names if name not in document.sections}
            if any("references" in names for _, _, names in above):
                document.references += [
                    entry.strip() for entry in _NUMBERED.split(token.content) if entry.strip()
                ]
            else:
                document.paragraphs.append(token.content)
    return document


def _heading_level(opening: Token, text: Token) -> int | None:
    if opening.type == "heading_open":
        return int(opening.tag[1])
    # A bold line that names a section stands for a heading below all others.
    return 7 if _BOLD_LINE.fullmatch(text.content) and _names(text.content) else None


def _names(heading: str) -> list[str]:
    if sum(not word.isdigit() for word in words_of(heading)) > _MAX_HEADING_WORDS:
        return []
    return [name for name, alias in _ALIASES.items() if alias.search(heading)]
