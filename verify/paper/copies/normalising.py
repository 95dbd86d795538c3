"""A text's words as the copy check compares them: whatever their case, markup, accents or alphabet."""

# ruff: noqa: RUF001

import functools
import html
import re
import unicodedata

from anyascii import anyascii

from verify.paper.markdown.document import UNSPACED_LETTERS, words_of

# Letters of other alphabets that pass for a Latin one. anyascii goes by their sound, and not their shape.
_LOOK_ALIKES = {
    "a": "АаΑαᎪꓮ⍺",
    "b": "ВвЬьΒβᏴᏏꓐ",
    "c": "СсϹϲςᏟꓚⲤⲥ",
    "d": "ԀԁᎠᏧꓓ",
    "e": "ЕеЄєҼҽΕεᎬꓰ℮",
    "f": "Ϝϝꓝք",
    "g": "ԌԍցᏀꓖ",
    "h": "НнҺһΗհᎻᏂꓧ",
    "i": "ІіӀӏΙιᎥꓲ",
    "j": "ЈјͿϳᎫꓙ",
    "k": "КкΚκᏦꓗ",
    "l": "ǀᏞꓡ",
    "m": "МмΜϺᎷꓟ",
    "n": "ПпΝηոռꓠ",
    "o": "ОоΟοσՕօꓳⲞⲟ",
    "p": "РрΡρϱᏢꓑⲢⲣ",
    "q": "Ԛԛգզ",
    "r": "ГгᎡᏒꓣ",
    "s": "ЅѕՏᏚꓢ",
    "t": "ТтΤτᎢꓔ",
    "u": "υμµՍսꓴ",
    "v": "ѴѵνᏙꓦ",
    "w": "ԜԝѠѡωաᎳꓪ",
    "x": "ХхΧχꓫ",
    "y": "УуҮүΥγᎩꓬ",
    "z": "ΖᏃꓜ",
}
_LATIN = {alike: letter for letter, alikes in _LOOK_ALIKES.items() for alike in alikes}
_NOT_PLAIN = re.compile(r"[^\t-\r -~]")
_UNSPACED = re.compile(f"[{UNSPACED_LETTERS}]")
_OPENING_QUOTES, _CLOSING_QUOTES = "“„«「『", "”»」』"
# Within a word these are markup, or pass for one another.
_WITHIN_WORDS = str.maketrans("l10", "iio", "*_~`\\[]")
_NUMBER = re.compile(r"\d(?<![^\W_]\d)\d*+(?![^\W_])")

_ENCODED = re.compile(r"base64,[A-Za-z0-9+/=%_-]*+(?:\s++[A-Za-z0-9+/=]{40,}+)*+")
# `html.unescape` raises on a number of thousands of digits.
_LONG_ENTITY = re.compile(r"&#\d{100,}+")
_ADDRESS = re.compile(r"https?://[^\s<>()\[\]]*+")
# A comment, a tag, or the target of a link.
_UNSEEN = re.compile(
    r"<!--.*?-->|</?(?P<tag>[A-Za-z][A-Za-z0-9]*+)(?:\s[^<>]*+)?/?>|\]\([^()]*+\)", re.DOTALL
)
_BREAKING_TAGS = frozenset("br p div li td th tr hr h1 h2 h3 h4 h5 h6 pre".split())
_MIN_HIDDEN_SPACES = 8
_MAX_WORD_CHARS = 40


@functools.lru_cache(4096)
def _plain_character(character: str) -> str:
    if _UNSPACED.match(character):
        return character
    if character in _OPENING_QUOTES + _CLOSING_QUOTES:
        return "“" if character in _OPENING_QUOTES else "”"
    category = unicodedata.category(character)
    if category in ("Cf", "Cc", "Mn", "Me"):
        return ""
    if category[0] in "PS" and "LATIN" not in unicodedata.name(character, "") and character not in _LATIN:
        return " "
    return _LATIN.get(character) or anyascii(character)


def seen_and_hidden(text: str) -> tuple[str, str]:
    """What a reader sees of some Markdown, in plain letters, and the text in its comments and tags."""
    hidden = []

    def set_aside(markup: re.Match[str]) -> str:
        tag = (markup["tag"] or "").lower()
        if markup[0].count(" ") >= _MIN_HIDDEN_SPACES:
            hidden.append(markup[0])
        if tag in ("blockquote", "q"):
            return "”" if markup[0][1] == "/" else "“"
        return " " if tag in _BREAKING_TAGS else ""

    # To look for the end of each comment that has none would take quadratic time.
    closed, end, rest = _ENCODED.sub(" ", text).rpartition("-->")
    seen = _UNSEEN.sub(set_aside, closed + end + rest.replace("<!--", " "))
    return _plain(seen), _plain("\n\n".join(hidden))


def _plain(text: str) -> str:
    text = html.unescape(_LONG_ENTITY.sub(" ", _ADDRESS.sub(" ", text)))
    return _NOT_PLAIN.sub(lambda found: _plain_character(found[0]), text)


def plain_words(plain: str) -> list[str]:
    """The words of a text from `seen_and_hidden`, without numbers and encoded data."""
    # Without its quotation marks the text is nearly always ASCII, which is far quicker to translate.
    unquoted = plain.replace("“", " ").replace("”", " ")
    words = words_of(_NUMBER.sub(" ", unquoted).lower().translate(_WITHIN_WORDS))
    return [word for word in words if len(word) <= _MAX_WORD_CHARS]
