"""What each persona has had confirmed, and where it was wrong."""

import re
import sqlite3
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from node.base.clock import now_ms
from node.base.laboratory import PRIVATE_MARK

# A note is an outside agent's own, and nothing has checked it.
MemoryKind = Literal["confirmed", "mistake", "note"]

BY_A_TEST = "by a test"

_RECALLED = 6
_MAX_WEIGHED = 200
_MAX_SOUGHT_WORDS = 64
_HEADING = "From your memory of earlier runs. Things may have changed since:"


class MemoryEntry(BaseModel):
    persona: str
    kind: MemoryKind
    # A claim. What is learnt of it later takes the place of this.
    subject: str
    detail: str
    # How many entries it stands for.
    merged: int = 1
    id: int = 0
    time_ms: int = 0

    @property
    def text(self) -> str:
        return f"{self.subject} ({self.detail})" if self.detail else self.subject

    @property
    def is_private(self) -> bool:
        return self.detail.endswith(PRIVATE_MARK)

    def as_private(self) -> "MemoryEntry":
        return self.model_copy(update={"detail": self.detail + PRIVATE_MARK})


class PersonaMemory:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def keep(self, entries: Iterable[MemoryEntry], *, replacing: Iterable[MemoryEntry] = ()) -> None:
        with self._database as database:
            for entry in (*replacing, *(entries := list(entries))):
                database.execute(
                    "DELETE FROM memories WHERE persona = ? AND subject = ?", [entry.persona, entry.subject]
                )
            database.executemany(
                "INSERT OR IGNORE INTO memories (persona, kind, subject, detail, merged, time_ms) "
                "VALUES (:persona, :kind, :subject, :detail, :merged, :time_ms)",
                [one.model_dump() | {"time_ms": one.time_ms or now_ms()} for one in entries],
            )

    def retract(self, claim: str) -> None:
        """No persona goes on believing what a test has refuted."""
        with self._database as database:
            database.execute("DELETE FROM memories WHERE kind = 'confirmed' AND subject = ?", [claim])

    def has(self, persona: str, subject: str) -> bool:
        query = "SELECT 1 FROM memories WHERE persona = ? AND subject = ?"
        return bool(self._database.execute(query, [persona, subject]).fetchone())

    def was_tested(self, persona: str, claim: str) -> bool:
        query = "SELECT 1 FROM memories WHERE persona = ? AND subject = ? AND instr(detail, ?)"
        return bool(self._database.execute(query, [persona, claim, BY_A_TEST]).fetchone())

    def search(
        self, words: str, persona: str | None, limit: int, *, needs_all: bool = True
    ) -> list[MemoryEntry]:
        """The best matches. A word matches those that begin with it, so the start of a hash finds it.

        With no words, the newest.
        """
        terms = list(dict.fromkeys(re.findall(r"[^\W_]+", words.lower())))[:_MAX_SOUGHT_WORDS]
        if not terms:
            return [] if words.strip() or not needs_all else self.all(persona, limit)
        operator, ending = (" AND ", "*") if needs_all else (" OR ", "")
        query = operator.join(f'"{one}"{ending}' for one in terms)
        rows = self._database.execute(
            "SELECT memories.* FROM memory_words JOIN memories ON id = memory_words.rowid "
            "WHERE memory_words MATCH ? AND persona = coalesce(?, persona) ORDER BY rank, id DESC LIMIT ?",
            [query, persona, limit],
        )
        return [MemoryEntry(**row) for row in rows]

    def all(self, persona: str | None, limit: int = -1) -> list[MemoryEntry]:
        """The newest first."""
        query = (
            "SELECT * FROM memories WHERE persona = coalesce(?, persona) "
            "ORDER BY time_ms DESC, id DESC LIMIT ?"
        )
        return [MemoryEntry(**row) for row in self._database.execute(query, [persona, limit])]

    def recall(self, persona: str, about: str, *, with_private: bool) -> str:
        """A section for a question to the persona, or nothing."""
        entries = self.search(about, persona, _MAX_WEIGHED, needs_all=False)
        entries = [one for one in entries if with_private or not one.is_private][:_RECALLED]
        return "\n".join([_HEADING, *(f"- {one.kind}: {one.text}" for one in entries)]) if entries else ""
