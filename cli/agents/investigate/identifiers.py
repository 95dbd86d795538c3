"""Hashes, addresses, paths and numbers: the words of a text that may be copied, and never reworded."""

import re

_WORD = re.compile(r"[^\s“”‘’\"`<>{}|—]+")
_EXACT = re.compile(r"\d|://|\w[._]\w\w|\w/\w|^/\w|^[a-f]{7,}$")
_PROSE = {"and/or"}


def identifiers_in(text: str) -> list[str]:
    words = (_bare(word) for word in _WORD.findall(text))
    return list(dict.fromkeys(word for word in words if _EXACT.search(word) and word not in _PROSE))


def _bare(word: str) -> str:
    """Without the sentence's punctuation. A bracket that the word itself opened is its own."""
    word = word.lstrip("(['*").removesuffix("'s")
    while word[-1:] in (*".,;:!?'*",) or (
        word[-1:] in (")", "]") and word.count(word[-1]) > word.count("(" if word[-1] == ")" else "[")
    ):
        word = word[:-1]
    return word


def not_in(source: str, text: str) -> list[str]:
    """Those of the text that the source does not have whole, such as a shortened hash or a rounded number."""
    return [one for one in identifiers_in(text) if not _is_whole_in(source, one)]


def not_touched_by(test: str, claim: str) -> list[str]:
    """Those of a claim that its test neither asked about nor saw. It may shorten a hash or an address."""
    return [one for one in not_in(test, claim) if re.fullmatch(r"[-+0-9.,%]{1,6}", one) or one not in test]


def _is_whole_in(source: str, word: str) -> bool:
    return re.search(rf"(?<![\w−-])(?<!\w[./,]){re.escape(word)}(?![\w%]|[-./,:?#]\w)", source) is not None
