"""What seeds and dictionaries are made of."""

import ast
import json
import re
from pathlib import Path

PARSERS = [
    *("records", "frames", "invites", "papers", "references", "manifests"),
    *("scholarly", "pages", "outputs", "manuscripts", "replies", "proofs"),
]
ROOT = Path(__file__).parents[2]
VECTORS = json.loads((ROOT / "docs" / "vectors.json").read_text())


class Empty:
    """A store to lay a batch over."""

    def get(self, space, key):
        return None

    def scan(self, space, prefix, start=""):
        return iter(())


def literals(*patterns):
    """The strings in the project's files: in a test they are samples, and in a parser what it looks for."""
    files = [file for pattern in patterns for file in ROOT.glob(pattern)]
    assert files, patterns
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    return sorted({one.value for one in nodes if isinstance(one, ast.Constant) and type(one.value) is str})


def words(*patterns):
    """A fuzzer sees nothing inside a regular expression, so it is given their words and marks."""
    found = set("#*_`~|$%@[](){}<>\"'.,:;=-+/\\ \t\r\n\0\x0c\x85\xa0\u2028\ufeff²٣İßﬁ“”–…😀")
    for text in literals(*patterns):
        if len(text) <= 20 or re.search(r"[|\\]", text):
            found.update([text[:20]], re.findall(r"(?<!\\)[\w ]{2,20}", text))
    return sorted(found - {""})


def as_bytes(text):
    return text.encode(errors="ignore")


def as_text(data):
    return data.decode(errors="ignore")
