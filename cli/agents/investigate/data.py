"""The user's tables: what a test is given of them, and the little that a model is told."""

import base64
import csv
import hashlib
import io
import json
import os
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from cli.agents.runs.journal import Journal
from cli.client import Client, Refused
from cli.files import read_bytes
from cli.output import Failure, encodable
from node.base.home import Home
from protocol.api.papers import SentFile
from protocol.api.tables import MAX_TABLES, ColumnProfile, TablesRequest, TidyTable, TidyTables
from protocol.limits import MAX_PAPER_FILES_BYTES
from protocol.text import counted

# The rest of a paper's room is for its scripts.
MAX_DATA_BYTES = MAX_PAPER_FILES_BYTES - 2**20
MAX_DESCRIBED_COLUMNS = 100
_MADE_UP_ROWS = 200
_LOADING = 'Load a table with pandas.read_csv(path, keep_default_na=False, na_values=[""]).'


class _Digests(BaseModel):
    by_path: dict[str, str]


@dataclass(frozen=True)
class Table:
    file: Path
    # Where code finds it. A file's own name may be private.
    path: str
    tidy: TidyTable

    @property
    def size(self) -> str:
        return f"{counted(self.tidy.rows, 'row')} and {counted(len(self.tidy.columns), 'column')}"

    @property
    def described(self) -> str:
        columns = self.tidy.columns[:MAX_DESCRIBED_COLUMNS]
        rest = f". The first {len(columns)} are" if len(columns) < len(self.tidy.columns) else ""
        return "\n".join([f"{self.path} has {self.size}{rest}:", *map(_described, columns)])

    @property
    def made_up(self) -> str:
        """A table that fits the description and holds nothing else, so that an error on it can be shown."""
        chance, columns = random.Random(0), self.tidy.columns[:MAX_DESCRIBED_COLUMNS]
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(one.name for one in columns)
        writer.writerows([_made_up(one, row, chance) for one in columns] for row in range(_MADE_UP_ROWS))
        return text.getvalue()


@dataclass(frozen=True)
class DataSet:
    tables: list[Table]

    @classmethod
    def read(cls, typed: Sequence[Path], home: Home, token: str | None) -> Self:
        """The node rewrites each file as plain CSV, and keeps none."""
        if not (files := list(dict.fromkeys(Path(os.path.abspath(one.expanduser())) for one in typed))):
            return cls([])
        if len(files) > MAX_TABLES:
            raise Failure(f"--data names {len(files)} files, and the limit is {MAX_TABLES}")
        contents = [read_bytes(one, MAX_DATA_BYTES) for one in files]
        _require_room(sum(map(len, contents)), "the files have")
        named = {f"{place}{_suffix(one)}": one for place, one in enumerate(files, 1)}
        sent = [
            SentFile(path=name, base64=base64.b64encode(content).decode())
            for name, content in zip(named, contents, strict=True)
        ]
        try:
            read = Client(home, token=token).post(
                TidyTables, "tables", "read", body=TablesRequest(files=sent)
            )
        except Refused as refusal:
            name, _, cause = str(refusal).partition(": ")
            raise Failure(f"{named[name]}: {cause}" if name in named else str(refusal)) from None
        _require_room(sum(len(one.csv.encode()) for one in read.tables), "as plain CSV, the data has")
        pairs = enumerate(zip(files, read.tables, strict=True), 1)
        return cls([Table(file, f"data/table{place}.csv", tidy) for place, (file, tidy) in pairs])

    @property
    def described(self) -> str:
        tables = "\n".join(one.described for one in self.tables)
        return tables and f"\nThe data, whose rows you are not shown. {_LOADING}\n{tables}"

    def without_names(self, topic: str) -> str:
        """A topic may name a file, with or without its folders."""
        for table in sorted(self.tables, key=lambda one: -len(one.file.name)):
            folders = rf"{re.escape(str(table.file.parent))}/|[^\s\"'(]*/"
            name = rf"(?<![\w/.-])(?:{folders})?{re.escape(encodable(table.file.name))}(?!\w)"
            topic = re.sub(name, table.path, topic, flags=re.IGNORECASE)
        return topic

    async def require_unchanged(self, journal: Journal) -> None:
        now = {one.path: hashlib.sha256(one.tidy.csv.encode()).hexdigest() for one in self.tables}

        async def digests() -> _Digests:
            return _Digests(by_path=now)

        before = (await journal.step("data", _Digests, digests)).by_path if now else {}
        if changed := [str(one.file) for one in self.tables if before[one.path] != now[one.path]]:
            raise Failure(
                f"{' and '.join(changed)} changed after this run began, so its findings may not hold. "
                "Add --fresh to start anew, or put the earlier data back"
            )


def _suffix(file: Path) -> str:
    return found[0] if (found := re.search(r"(\.[a-z]{1,9})?(\.gz)?$", file.name.lower())) else ""


def _require_room(size: int, subject: str) -> None:
    if size > MAX_DATA_BYTES:
        raise Failure(
            f"{subject} {size:,} bytes, and a paper has room for {MAX_DATA_BYTES:,}. "
            "Keep fewer rows or columns"
        )


def _described(column: ColumnProfile) -> str:
    def parts() -> Iterator[str]:
        kinds = {"date": "date in ISO 8601", "identifier": "identifier, coded as id1, id2 and so on"}
        yield "whole number" if column.is_whole else kinds.get(column.kind, column.kind)
        if column.unit:
            yield f"unit: {column.unit}"
        if column.span:
            yield f"somewhere within {column.span[0]:.12g} to {column.span[1]:.12g}"
        if column.labels:
            yield json.dumps(column.labels, ensure_ascii=False)
        if column.other_labels:
            yield f"{counted(column.other_labels, 'value')} not shown"
        if column.missing:
            yield f"{column.missing:,} missing"

    return f"- {json.dumps(column.name, ensure_ascii=False)}: {'; '.join(parts())}"


def _made_up(column: ColumnProfile, row: int, chance: random.Random) -> object:
    if column.kind == "empty" or (column.missing and row % 50 == 49):
        return ""
    low, high = column.span or ((2000, 2001) if column.kind == "date" else (0, 1))
    if column.kind == "date":
        return f"{int(low + (high + 1 - low) * row / _MADE_UP_ROWS):04}-{row % 12 + 1:02}-{row % 28 + 1:02}"
    if column.kind == "number":
        return round(chance.uniform(low, high), None if column.is_whole else 12)
    return chance.choice(column.labels) if column.labels else f"id{row + 1}"
