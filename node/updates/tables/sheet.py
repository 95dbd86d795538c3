"""The sheet that every format is read into: named columns of cells, and where each row is in its file."""

from __future__ import annotations

import itertools
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"

MAX_VALUES = 2**23
MAX_CELLS = 2**25
MAX_COLUMNS = 4096
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
SUFFIXES = (*TEXT_SUFFIXES, ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet", ".npy", ".gz")
# In every letter case.
MISSING = frozenset(
    "".join(letters)
    for mark in ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
    for letters in itertools.product(*zip(mark, mark.upper(), strict=True))
)
# Loggers write such numbers for a missing value.
NINES = re.compile(r"-99+\.(0|9+)|999+\.(0|9+)|99\.9+")


class Unreadable(ValueError):
    """The message names the line, the value and the remedy."""


class Quoted(str):
    """An NA that its file marks as text, as R does to tell Namibia from a missing value."""


class Padded(str):
    """A cell without the spaces around it, which a copy of its table must have again."""

    __slots__ = ("typed",)
    typed: str


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    # Texts, or floats from a format that stores them as such.
    stored: Array
    lines: Array
    unit: str

    @property
    def is_binary(self) -> bool:
        return bool(self.stored.dtype.kind == "f")

    @cached_property
    def cells(self) -> Array:
        import numpy as np

        return (
            np.array(list(map(number_text, self.stored.tolist())), object) if self.is_binary else self.stored
        )

    @cached_property
    def missing(self) -> Array:
        import numpy as np

        if self.is_binary:
            return np.asarray(np.isnan(self.stored))
        return np.fromiter(map(MISSING.__contains__, self.stored), bool, len(self.stored))

    def texts(self) -> list[str]:
        return list(map(str, self.cells))

    def take(self, rows: Array | slice) -> Column:
        return replace(self, stored=self.stored[rows], lines=self.lines[rows])

    def fault(self, index: int, cause: str) -> Unreadable:
        return Unreadable(f"{self.unit} {self.lines[index]}: {self.cells[index][:40]!r} {cause}")


@dataclass(frozen=True, eq=False)
class Sheet:
    names: list[str]
    stored: list[Array]
    lines: Array
    # What a message calls a row's place in the file.
    unit: str
    # None unless it is a text table. Only those have decimal commas.
    separator: str | None = None
    # None for a format that only programs write, which has no totals.
    header_line: int | None = None
    # What was left out, and what was assumed.
    notes: list[str] = field(default_factory=list)
    # Whether the names are a row that was taken for the header, as the format does not mark one.
    is_header_guessed: bool = False

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def columns(self) -> list[Column]:
        named = zip(self.names, self.stored, strict=True)
        return [Column(name, stored, self.lines, self.unit) for name, stored in named]

    def column(self, name: str) -> Column:
        return self.columns[self.find(name)]

    def find(self, column: str) -> int:
        wanted = key(column)
        found = [index for index, name in enumerate(self.names) if key(name) == wanted]
        if not found:
            raise Unreadable(f"no column is called {column!r}. The columns are: {listed(self.names)}")
        # CD4+ and CD4- have one key.
        exact = [index for index in found if self.names[index].casefold() == column.strip().casefold()]
        if len(exact or found) > 1:
            raise self.named_twice(column)
        return (exact or found)[0]

    def named_twice(self, column: str) -> Unreadable:
        where = f"{self.unit} {self.header_line}: " if self.header_line else ""
        return Unreadable(f"{where}two columns are called {column!r}. Rename one")

    def take(self, rows: Array | slice) -> Sheet:
        return replace(self, stored=[stored[rows] for stored in self.stored], lines=self.lines[rows])


def key(name: str) -> str:
    """Columns are told apart by their letters and digits alone, unless they have none."""
    return "".join(filter(str.isalnum, normal(name).casefold())) or name.strip()


def normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + ", ..." * (len(names) > 20) or "none"


def too_large() -> Unreadable:
    return Unreadable(
        f"it holds more than {MAX_VALUES:,} values ({MAX_VALUES >> 17} MiB when packed). "
        "Keep fewer rows or columns"
    )


def refuse_size(rows: int, columns: int) -> None:
    """Short rows stand for empty cells, so a small file can describe a vast table."""
    if columns > MAX_COLUMNS:
        raise Unreadable(f"it has more than {MAX_COLUMNS:,} columns. Save it with one row for each sample")
    if rows > MAX_VALUES:
        raise too_large()
    if rows * columns > MAX_CELLS:
        raise Unreadable(f"it has more than {MAX_CELLS:,} cells. Keep fewer rows or columns")


def number_text(value: float) -> str:
    return "" if math.isnan(value) else repr(value + 0.0).removesuffix(".0")


def as_cell(value: float | None) -> str:
    """Text that is read as exactly this value."""
    return "" if value is None else f"{value!r}e0" if NINES.fullmatch(repr(value)) else repr(value)
