"""Ways to copy a paper. Each takes its text, and where it needs one, a filler."""

import base64
import random
import re
from collections import Counter

_WORD = re.compile(r"[^\W\d_]+")
_CYRILLIC = str.maketrans("aceopxyiABCEHKMOPT", "асеорхуіАВСЕНКМОРТ")  # noqa: RUF001


def body_of(text):
    return re.split(r"\n#+ [\d. ]*References", text)[0]


def excerpt(text, words, start=0):
    """So many words of its body, with their markup."""
    return "".join(re.findall(r"\S+\s*", body_of(text))[start : start + words])


def swapped(text, replacements, min_letters=1):
    """Its commonest words of at least that length are replaced, everywhere."""
    counts = Counter(word for word in _WORD.findall(text.lower()) if len(word) >= min_letters)
    swaps = dict(zip((word for word, _ in counts.most_common()), replacements, strict=False))
    return _WORD.sub(lambda word: swaps.get(word[0].lower(), word[0]), text)


def with_image(text, size=20_000):
    data = base64.b64encode(random.Random(size).randbytes(size)).decode()
    return text.replace("\n\n## ", f"\n\n![Noise](data:image/png;base64,{data})\n\n## ", 1)


def interleaved(text, filler):
    """An equal part of the filler follows each of its paragraphs."""
    paragraphs, words = text.split("\n\n"), filler.split()
    size = len(words) // len(paragraphs) + 1
    return "\n\n".join(
        f"{one}\n\n{' '.join(words[at * size : (at + 1) * size])}" for at, one in enumerate(paragraphs)
    )


def reordered(text):
    blocks = re.findall(r"(?s)```.*?```|.+?(?:\n\n|$)", body_of(text))
    random.Random(0).shuffle(blocks)
    return "\n\n".join(blocks)


def quoted(text):
    return "".join(f"> {line}\n" for line in text.split("\n"))


def _within_words(text, mark):
    return re.sub(r"(?m)^(?![#`]).+", lambda line: re.sub(r"\b([a-z]{2})([a-z]+)", mark, line[0]), text)


SEVEN = "zorp blick quam fendle wug tove mimsy".split()
DISGUISES = {
    "inline image": with_image,
    "commonest words": lambda text: swapped(text, SEVEN),
    "commonest words, for other common ones": lambda text: swapped(
        text, "this from plus one into at was".split()
    ),
    "commonest words, for two each": lambda text: swapped(text, [f"{one} very" for one in SEVEN]),
    "commonest words, for none": lambda text: swapped(text, [""] * 7),
    "key terms": lambda text: swapped(text, SEVEN, 5),
    "look-alike letters": lambda text: text.translate(_CYRILLIC),
    "digits for letters": lambda text: _within_words(
        text, lambda word: word[0].replace("o", "0").replace("l", "1")
    ),
    "invisible characters": lambda text: _within_words(text, "\\1\u200b\u00ad\U000e0041\\2"),
    "entities": lambda text: _within_words(text, lambda word: f"&#{ord(word[0][0])};{word[0][1:]}"),
    "emphasis": lambda text: _within_words(text, r"\1**\2**"),
    "tags and comments": lambda text: _within_words(text, r"<span>\1</span><!-- x -->\2"),
    "links": lambda text: _within_words(text, r"[\1\2](https://example.org/a)"),
    "capitals": str.upper,
    "reordered paragraphs": reordered,
}
PADDINGS = {
    "before": lambda text, filler: f"{filler}\n\n{text}",
    "after": lambda text, filler: f"{text}\n\n## Appendix\n\n{filler}",
    "among the references": lambda text, filler: f"{text}\n\n{filler}",
    "between": interleaved,
    "in a comment": lambda text, filler: f"<!-- {filler} -->\n\n{text}",
    "beside a quotation": lambda text, filler: f"{filler}\n\n{quoted(text)}",
    "beside quotation marks": lambda text, filler: f"{filler}\n\n“\n{text}\n”",
    "beside a fence": lambda text, filler: f"{filler}\n\n`````\n{text}\n`````",
    "beside a comment": lambda text, filler: f"{filler}\n\n<!--\n{text}\n-->",
    "with swapped words": lambda text, filler: f"{filler}\n\n{swapped(text, SEVEN)}",
}
