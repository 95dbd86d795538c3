"""Whether a text has some words. A number must be whole, or `RETRIES = 30` would bear out `RETRIES = 3`."""

import re
import unicodedata

from verify.probes.observation import CouldNotLook

# A hash may be cut short anywhere.
_ENDS_IN_HASH = re.compile(r"\b(?![0-9]+$)[0-9a-f]{7,}$")


def has_words(text: str, sought: str) -> bool:
    """Spaces may differ."""
    text, sought = (" ".join(unicodedata.normalize("NFC", one).split()) for one in (text, sought))
    whole = unparted = re.escape(sought)
    if sought[:1].isdigit():
        whole = rf"(?<![0-9])(?<![0-9][._])(?<![ (=]-){whole}"
        unparted = rf"(?<![0-9],(?=[0-9]{{3}}\b)){whole}"
    if sought[-1:].isdigit() and not _ENDS_IN_HASH.search(sought):
        end = r"(?![0-9]|[._][0-9]|[eE][-+]?[0-9]|(?<=0)x[0-9a-fA-F])"
        whole, unparted = whole + end, rf"{unparted}{end}(?!,[0-9]{{3}}\b)"
    if re.search(unparted, text):
        return True
    if re.search(whole, text):
        raise CouldNotLook(f"“{sought}” is there only at a comma, which may be inside a longer number")
    if "\ufffd" in text and not sought.isascii():
        raise CouldNotLook("that text is not UTF-8, so only words in ASCII can be looked for")
    return False
