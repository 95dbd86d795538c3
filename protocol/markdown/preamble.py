"""Finds a paper's front matter, and reads its keys as their author meant them."""

import functools
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from protocol.limits import MAX_FRONT_MATTER_CHARS
from protocol.markdown.front_matter import Scalar, read_yaml
from protocol.plain_toml import read_toml
from protocol.text import clipped

_OPENING = re.compile(r"\ufeff?\s*+(---|\+\+\+)[ \t]*+\n")
_CLOSING = {
    "---": re.compile(r"^(?:---|\.\.\.)[ \t]*+$\n?", re.M),
    "+++": re.compile(r"^\+\+\+[ \t]*+$\n?", re.M),
}
_KEY = re.compile(r"""["']?([\w$][\w.-]{0,60}+(?: [\w-]{1,20}+){0,2}+)["']? *+(?::(?!//)|=)""")
_USUAL_KEYS = frozenset("title author authors abstract date keywords tags bibliography run files".split())
# A line's indent, dashes and key, and its value.
_VALUE = re.compile(r"( *+(?:- ++)*+)((?:[\w-]++(?: [\w-]++){0,2}+:(?: ++|$))?)(.*)")
_BLOCK = re.compile(r"[|>][+\d-]{0,2}\s*+(?:#.*)?")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\["\\])*+"|'(?:[^']|'')*+')\s*+(?:#.*)?""")
_ITEM = re.compile(r"""\s*+(?:"([^"]*+)"|'([^']*+)'|([^,]++))""")
# Their value is one text, whatever brackets and colons it has.
_PROSE_KEYS = ("title", "abstract")
# Its beginning shows whether a text is front matter.
_MAX_JUDGED_CHARS = 16 * 1024
_MAX_MENDED_KEYS = 200
NOTHING = ("", "null", "~")


@dataclass(frozen=True)
class Preamble:
    # The text after it begins at this offset. It is 0 if there is none.
    end: int = 0
    # By their keys in lower case.
    values: dict[str, Any] = field(default_factory=dict)
    # The line of each key, counted from 1.
    lines: dict[str, int] = field(default_factory=dict)
    # The first line that could not be read, and why.
    fault: tuple[int, str] | None = None
    # The abstract's first line, and its text on the lines that it has in the file.
    abstract: tuple[int, list[str]] | None = None


def read_preamble(content: str) -> Preamble:
    """Takes Markdown with LF line ends. It never raises."""
    opening = _OPENING.match(content)
    if not opening or not (closing := _CLOSING[opening[1]].search(content, opening.end())):
        return Preamble()
    first = opening[0].count("\n") + 1
    return _read(content[opening.end() : closing.start()], opening[1], first, closing.end())


# A review asks for it several times.
@functools.lru_cache(1)
def _read(text: str, mark: str, first: int, end: int) -> Preamble:
    if not is_front_matter(text):
        return Preamble()
    if len(text) > MAX_FRONT_MATTER_CHARS:
        return Preamble(end, fault=(first, f"it has more than {MAX_FRONT_MATTER_CHARS:,} characters"))
    rows, keys = _rows_and_keys(text)
    reader = _Reader(rows, keys, first)
    reader.read_toml() if mark == "+++" else reader.read_yaml()
    lines = {key: first + place for place, key in keys if key in reader.values}
    return Preamble(end, reader.values, lines, reader.fault, reader.abstract)


def _rows_and_keys(text: str) -> tuple[list[str], list[tuple[int, str]]]:
    rows = textwrap.dedent(text).split("\n")
    return rows, [(place, key[1].lower()) for place, row in enumerate(rows) if (key := _KEY.match(row))]


def is_front_matter(text: str) -> bool:
    """Between two rules there may be ordinary text, with a heading and a line such as `Note: …`."""
    rows, keys = _rows_and_keys(text[:_MAX_JUDGED_CHARS])
    if not keys or any(row.strip() and row[0] not in "#[" for row in rows[: keys[0][0]]):
        return False
    prose = sum(row[:1].isalpha() or row.startswith(("**", "## ")) for row in rows)
    prose -= sum(rows[place][0].isalpha() for place, _ in keys)
    if any(key in _USUAL_KEYS and rows[place][0].islower() for place, key in keys):
        return prose <= len(keys) or not any(row.startswith("## ") for row in rows)
    is_usual = any(key in _USUAL_KEYS for _, key in keys)
    return not prose and (not keys[0][0] or (is_usual and not any(row[:1] == "#" for row in rows)))


class _Reader:
    def __init__(self, rows: list[str], keys: list[tuple[int, str]], first: int) -> None:
        self._rows, self._keys, self._first = rows, keys, first
        self.values: dict[str, Any] = {}
        self.fault: tuple[int, str] | None = None
        self.abstract: tuple[int, list[str]] | None = None

    def read_toml(self) -> None:
        try:
            self.values = lowered(_as_texts(read_toml("\n".join(self._rows))))
        except (ValueError, RecursionError) as error:
            line = re.search(r"at line (\d+)", str(error))
            self.fault = (self._first + int(line[1]) - 1 if line else self._first, "it is not valid TOML")
        place = next((place for place, key in self._keys if key == "abstract"), None)
        if place is not None and isinstance(abstract := self.values.get("abstract"), str):
            end = next((later for later, _ in self._keys if later > place), len(self._rows) - 1)
            written = "\n".join(self._rows[place:end]).partition("=")[2].strip().strip("\"'")
            self.abstract = (self._first + place, _laid_out(abstract, written))

    def read_yaml(self) -> None:
        """If the whole is not valid, each key is read by itself, so that a fault costs no other key."""
        if self._take(self._rows, 0) is None:
            return
        ends = [*(place for place, _ in self._keys[1:]), len(self._rows) - 1]
        for count, ((start, key), end) in enumerate(zip(self._keys, ends, strict=True)):
            if count == _MAX_MENDED_KEYS:
                self.fault = self.fault or (
                    self._first + start,
                    f"it is not valid YAML, and has more than {count} keys",
                )
                return
            rows = self._rows[start:end]
            if self._take(rows, start) is not None and (line := self._take(_mended(key, rows), start)):
                self.fault = self.fault or (line, f"the value of `{key}` is not valid YAML")

    def _take(self, rows: list[str], start: int) -> int | None:
        """Takes the keys of these rows, or returns the line at which they cannot be read."""
        text, first = "\n".join(rows), self._first + start
        try:
            values = lowered(read_yaml(text, with_places=True))
        except ValueError as error:
            # PyYAML names where the construct began, and then where it went wrong, unless it never ended.
            lines = [int(line) for line in re.findall(r'string>", line (\d+)', str(error))] or [1]
            return first + min(lines[-1 if "block" in str(error).partition("\n")[0] else 0], len(rows)) - 1
        if not values or not all(isinstance(values.get(key, ""), str) for key in _PROSE_KEYS):
            return first
        self.values |= values
        abstract = values.get("abstract") or lowered(values.get("parts")).get("abstract")
        if isinstance(abstract, Scalar) and abstract.strip() and abstract not in NOTHING:
            line = first + text.count("\n", 0, abstract.start)
            self.abstract = (line, _laid_out(abstract, text[abstract.start : abstract.end].rstrip()))
        return None


def _as_texts(value: Any) -> Any:
    """TOML's values as YAML's are read."""
    if isinstance(value, dict):
        return {key: _as_texts(one) for key, one in value.items()}
    return [_as_texts(one) for one in value] if isinstance(value, list) else str(value)


def lowered(value: Any) -> dict[str, Any]:
    """A map by its keys in lower case. Anything else is an empty one."""
    return {str(key).lower(): one for key, one in value.items()} if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def encodable(text: str) -> str:
    """An escape may spell a character as two surrogates, or spell one surrogate alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def one_line(value: Any, max_chars: int = MAX_FRONT_MATTER_CHARS) -> str:
    """Empty if the value is no text."""
    return clipped(" ".join(encodable(value).split()), max_chars) if isinstance(value, str) else ""


def _laid_out(value: str, written: str) -> list[str]:
    """The value's words, each on the line on which it is written."""
    first, _, rest = written.partition("\n")
    if _BLOCK.fullmatch(first):
        return ["", *textwrap.dedent(rest).split("\n")]
    words, taken, lines = encodable(value).split(), 0, []
    for row in written.split("\n")[:-1]:
        count = len(row.strip("\"' \\").split())
        lines.append(" ".join(words[taken : taken + count]))
        taken += count
    return [*lines, " ".join(words[taken:])]


def _mended(key: str, rows: list[str]) -> list[str]:
    """One key's lines, with spaces for tabs and with quotation marks around the values that need them."""
    rows = [row.expandtabs(4) for row in rows]
    written = rows[0].partition(":")[2].strip()
    if key in _PROSE_KEYS and _BLOCK.fullmatch(written):
        return [f"{key}: {written}", *(f"  {row.strip()}" for row in rows[1:])]
    if key in _PROSE_KEYS:
        text = "\n".join([written, *(row.strip() for row in rows[1:] if row[:1] != "#")]).rstrip()
        # LaTeX's backslashes are no escapes, and an apostrophe ends no quotation.
        is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
        return f"{key}: {_quoted(text[1:-1] if is_quoted else text)}".split("\n")
    return [_mended_row(row) for row in [f"{key}: {written}", *rows[1:]]]


def _mended_row(row: str) -> str:
    parts = _VALUE.fullmatch(row)
    if not parts or not (parts[2] or parts[1].strip()):
        return row
    head, value = parts[1] + parts[2], parts[3].strip()
    if not value or value[0] in "#{" or _BLOCK.fullmatch(value) or _QUOTED.fullmatch(value):
        return row
    value = value.partition(" #")[0].rstrip()
    if value[0] == "[" and value[-1] == "]" and "{" not in value:
        items = (item[1] or item[2] or item[3] or "" for item in _ITEM.finditer(value[1:-1].strip()))
        return f"{head}[{', '.join(_quoted(item.strip()) for item in items)}]"
    if value[0] == value[-1] == '"':
        return head + _quoted(value[1:-1])
    return row if value[0] in "[\"'" else head + _quoted(value)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
