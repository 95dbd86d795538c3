"""Finds the passages of a text that bear on some words."""

import contextlib
import itertools
import re
import sqlite3
from collections.abc import Sequence

from verify.clients.models.tokens import parts_of, tokens_in

_STOP_WORDS = frozenset(
    "a an and are can do does for how in is not of on or the to what which why with".split()
)
_PASSAGE_TOKENS = 200
_GAP = "\n[…]\n"
_METHOD_WORDS = "methods data dataset samples measured participants protocol"
_METHOD_PASSAGES = 3
_REFERENCES = re.compile(r"^[#\d. ]*(?:references|bibliography|literature cited)\s*$", re.I | re.M)
_YEAR = re.compile(r"\b(?:19|20)\d\d")


def keywords(query: str) -> list[str]:
    """Each source has a syntax of its own, and a model's query is for none."""
    words = re.findall(r"[^\W_]+(?:[-.][^\W_]+)*", query.lower())
    return [word for word in words if word not in _STOP_WORDS] or words


def passages_of(text: str) -> list[str]:
    """They add up to the whole, and end with a sentence where they can."""
    passages = [""]
    for sentence in re.split(r"(?<=[.!?])(?=\s)|(?<=。)", text):
        for part in parts_of(sentence, _PASSAGE_TOKENS):
            if tokens_in(passages[-1] + part) > _PASSAGE_TOKENS and passages[-1]:
                passages.append("")
            passages[-1] += part
    return passages


def matches(passages: Sequence[str], queries: Sequence[str]) -> list[list[int]]:
    """For each query, the places of the passages with any of its words in any inflection, the best first."""
    with contextlib.closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE passages USING fts5 (text, tokenize = 'porter unicode61')")
        index.executemany("INSERT INTO passages (rowid, text) VALUES (?, ?)", enumerate(passages))
        ranking = "SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY rank, rowid"
        sought = (" OR ".join(f'"{word}"' for word in dict.fromkeys(keywords(one))) for one in queries)
        return [[place for (place,) in index.execute(ranking, [one or '""'])] for one in sought]


def excerpt(text: str, words: str, max_tokens: int) -> tuple[str, int]:
    """The whole text if it fits. Otherwise its opening, what bears on the words, and its methods.

    Also gives how many of the text's characters that is.
    """
    if tokens_in(text) <= max_tokens:
        return text, len(text)
    passages = passages_of(text)
    bearing, methods = matches(passages, [words, _METHOD_WORDS])
    turns = itertools.zip_longest(bearing, [0, *methods[:_METHOD_PASSAGES]])
    order = dict.fromkeys(
        [*(one for turn in turns for one in turn if one is not None), *range(len(passages))]
    )
    references = _references_in(passages)
    chosen: list[int] = []
    for place in sorted(order, key=references.__contains__):
        if (cost := tokens_in(passages[place] + _GAP)) <= max_tokens or not chosen:
            chosen.append(place)
            max_tokens -= cost
    pairs = itertools.pairwise([-1, *sorted(chosen)])
    shown = "".join(_GAP * (place > last + 1) + passages[place] for last, place in pairs)
    return shown, sum(len(passages[place]) for place in chosen)


def _references_in(passages: list[str]) -> set[int]:
    """A list of references has all the words of its field, and no finding. An appendix may follow it."""
    start = max((place for place, one in enumerate(passages) if _REFERENCES.search(one)), default=None)
    after = range(start + 1, len(passages)) if start else ()
    return {place for place in after if len(_YEAR.findall(passages[place])) > 1}
