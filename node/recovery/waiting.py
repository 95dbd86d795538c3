"""The records that a recovery cannot admit yet. They may be most of a backup, so they wait on the disk."""

import sqlite3
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from consensus.admission import Wait
from protocol.ballot import Ballot, Precommit
from protocol.encoding import id_of
from protocol.record import Record, parse
from protocol.review import Review
from storage.errors import StoreError

# Ballots are taken in the order in which they can be admitted, so one pass can admit many heights.
BALLOTS = "ballots"
# Papers that could be admitted, and are held back.
PAPERS = "papers"

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA locking_mode = EXCLUSIVE;
CREATE TABLE waiting (id PRIMARY KEY, queue, height, round, is_precommit, pass, signer, reason, missing, raw);
CREATE INDEX in_order ON waiting (queue, height, round, is_precommit);
"""


class Unadmitted(NamedTuple):
    id: str
    signer: str
    # 0 unless it is a ballot.
    height: int
    cause: Wait


def _queue_for(record: Record, cause: Wait | None) -> str:
    """But for ballots and papers, all the records in a queue await the same thing."""
    if cause is None:
        return PAPERS
    if isinstance(record.body, Ballot):
        return BALLOTS
    if cause.missing:
        return f"{cause.reason}: {cause.missing[0]}"
    return id_of(record.body.basis.model_dump()) if isinstance(record.body, Review) else f"only {record.id}"


class WaitingRecords:
    """Its file has no name once it is open, so that even a kill leaves nothing behind."""

    def __init__(self, folder: Path) -> None:
        self.count = 0
        self._folder = folder
        self._pass = 0
        self._database: sqlite3.Connection | None = None
        # A bucket is read by several threads, which all ask what is here.
        self._lock = threading.Lock()

    def __contains__(self, record_id: str) -> bool:
        return self.queue_of(record_id) is not None

    def queue_of(self, record_id: str) -> str | None:
        found = self._run("SELECT queue FROM waiting WHERE id = ?", record_id) if self.count else []
        return found[0][0] if found else None

    def add(self, records: Sequence[tuple[Record, Wait | None]]) -> None:
        """A record with no cause joins the papers."""
        for record, cause in records:
            if record.id in self:
                continue
            body, why = record.body, cause or Wait("")
            place = (body.height, body.round) if isinstance(body, Ballot) else (0, 0)
            self._run(
                "INSERT INTO waiting VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(record.id, _queue_for(record, cause), *place, isinstance(body, Precommit), self._pass),
                *(record.signer, why.reason, " ".join(why.missing), record.raw),
            )
            self.count += 1

    def begin_pass(self) -> None:
        self._pass += 1

    def take(self, queue: str, count: int, max_bytes: int) -> list[Record]:
        """Removes the first records of a queue. One that was added in this pass is left for the next."""
        if not self.count:
            return []
        rows = self._run(
            "SELECT rowid FROM waiting WHERE queue = ? AND pass < ? "
            "ORDER BY height, round, is_precommit LIMIT ?",
            *(queue, self._pass, count),
        )
        records, size = [], 0
        for (row,) in rows:
            ((raw,),) = self._run("SELECT raw FROM waiting WHERE rowid = ?", row)
            self._run("DELETE FROM waiting WHERE rowid = ?", row)
            self.count -= 1
            # In full, as this file has no checksums.
            records.append(parse(raw))
            if (size := size + len(raw)) >= max_bytes:
                break
        return records

    def other_queues(self) -> Iterator[str]:
        """Those besides the ballots and the papers."""
        queue = ""
        while queue := self._run("SELECT min(queue) FROM waiting WHERE queue > ?", queue)[0][0]:
            if queue not in (BALLOTS, PAPERS):
                yield queue

    def causes(self) -> Iterator[Unadmitted]:
        rows = self._run("SELECT id, signer, height, reason, missing FROM waiting") if self.count else []
        for record_id, signer, height, reason, missing in rows:
            yield Unadmitted(record_id, signer, height, Wait(reason, tuple(missing.split())))

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                self._database = self._database or self._open()
                return self._database.execute(statement, values).fetchall()
            except (sqlite3.Error, OSError) as error:
                raise StoreError(f"records cannot be set aside in {self._folder}: {error}") from None

    def _open(self) -> sqlite3.Connection:
        with tempfile.NamedTemporaryFile(dir=self._folder, prefix="waiting-") as file:
            database = sqlite3.connect(file.name, check_same_thread=False)
            database.executescript(_SCHEMA)
        return database
