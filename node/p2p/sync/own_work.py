"""Lists this node's own latest papers and updates, and saves which peers have confirmed each."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from pydantic import BaseModel

from node.base.clock import now_ms
from node.store.indexes.views import Views
from node.store.ingest import Ingest
from protocol import wire
from protocol.paper import Paper
from protocol.update import Update
from storage import block_list, log, schema
from storage.errors import StoreError
from storage.local import Batch, ReadTransaction
from storage.table import Rows

MAX_OWN_SUBJECTS = 1000
# A peer that has been away for this long may be gone, and no longer counts as a copy.
_MAX_ABSENCE_MS = 24 * 3600 * 1000
_GAP_S = 0.5
_SAVE_GAP_S = 1.0
# Newer work than this is on its way.
_SETTLING_S = 10
# How far back a start looks for this node's own work.
_MAX_RECALLED_ENTRIES = 20_000
_SLICE_ENTRIES = 512
_SLICE_GAP_S = 0.02


class Answer(NamedTuple):
    holding: wire.Holding
    time_ms: int
    # Whether the peer had already read this node's log past the record.
    was_offered: bool = True

    @property
    def holds(self) -> bool:
        return self.holding.record and self.holding.files

    @property
    def is_passed_over(self) -> bool:
        """Files may be on their way behind their paper, so for those it takes the peer's word."""
        is_dropped = self.was_offered and not self.holding.record
        return not self.holds and (self.holding.cause is not None or is_dropped)


HELD = wire.Holding(record=True, files=True)


class _Row(BaseModel):
    # When each peer confirmed it, by peer id.
    peers: dict[str, int]


@dataclass
class OwnSubject:
    position: int
    since: float = field(default_factory=time.monotonic)
    answers: dict[str, Answer] = field(default_factory=dict)


def was_copied(txn: ReadTransaction, network: str, did: str) -> bool:
    """As `OwnWork.is_copied`, from what a node that has stopped had saved."""
    views, start = Views(txn, network), max(0, log.head(txn).length - _MAX_RECALLED_ENTRIES)
    own = [one.id for one in log.entries(txn, start, _MAX_RECALLED_ENTRIES) if _is_own(views, one, did)]
    kept = [one for one in own if not block_list.has(txn, "removed", one)][-MAX_OWN_SUBJECTS:]
    rows, recent_ms = Rows(txn, schema.CONFIRMATIONS, _Row), now_ms() - _MAX_ABSENCE_MS
    return all(
        (row := rows.get(subject)) and max(row.peers.values()) > recent_ms for subject in (network, *kept)
    )


def _is_own(views: Views, entry: log.LogEntry, did: str) -> bool:
    summary = views.summaries.get(entry.id) if entry.kind in (Paper.kind, Update.kind) else None
    # A recovery forgets which records entered the network here.
    return summary is not None and (entry.own or summary.host == did)


class OwnWork:
    def __init__(self, ingest: Ingest, adopt: Callable[[str], dict[str, Answer]]) -> None:
        """`adopt` is told of each new subject, and gives the answers that are known for it."""
        self._ingest = ingest
        self._adopt = adopt
        # Oldest first. The charter is always there, so that a node with no work of its own asks too.
        self.subjects = {ingest.network: OwnSubject(1, -_SETTLING_S)}
        self._unsaved: set[str] = set()
        self._has_unsaved = asyncio.Event()
        self._position = max(0, ingest.writer.length - _MAX_RECALLED_ENTRIES)
        self._length_at_start = ingest.writer.length
        self._load()

    def is_copied(self, connected: frozenset[str]) -> bool:
        settled, recent_ms = time.monotonic() - _SETTLING_S, now_ms() - _MAX_ABSENCE_MS
        return all(
            own.since > settled
            or any(
                one.holds and (peer in connected or one.time_ms > recent_ms)
                for peer, one in own.answers.items()
            )
            for own in self.subjects.values()
        )

    async def follow_log(self) -> None:
        writer, blocks = self._ingest.writer, None
        while True:
            version = writer.local.version()
            with writer.local.read() as txn:
                entries = log.entries(txn, self._position, _SLICE_ENTRIES)
                self._add_own(Views(txn, self._ingest.network), entries)
                if blocks != (blocks := block_list.version(txn)):
                    self._drop([one for one in self.subjects if block_list.has(txn, "removed", one)])
            await asyncio.sleep(_SLICE_GAP_S if len(entries) == _SLICE_ENTRIES else _GAP_S)
            while len(entries) < _SLICE_ENTRIES and writer.local.version() == version:
                await writer.committed()

    def _add_own(self, views: Views, entries: list[log.LogEntry]) -> None:
        count = len(self.subjects)
        for entry in entries:
            self._position = entry.position
            if entry.id not in self.subjects and _is_own(views, entry, self._ingest.key.did):
                self.subjects[entry.id] = own = OwnSubject(entry.position, answers=self._adopt(entry.id))
                own.since -= _SETTLING_S if entry.position <= self._length_at_start else 0
                if own.answers:
                    self.save_soon(entry.id)
        if len(self.subjects) > count:
            self._trim()

    def _trim(self) -> None:
        self.subjects = dict(sorted(self.subjects.items(), key=lambda pair: pair[1].position))
        self._drop(list(self.subjects)[1:-MAX_OWN_SUBJECTS])

    def _drop(self, subjects: list[str]) -> None:
        for subject in subjects:
            if self.subjects.pop(subject).answers:
                self.save_soon(subject)

    def _load(self) -> None:
        with self._ingest.writer.local.read() as txn:
            for subject, row in Rows(txn, schema.CONFIRMATIONS, _Row).items():
                answers = {peer: Answer(HELD, time_ms) for peer, time_ms in row.peers.items()}
                self.subjects[subject] = OwnSubject(log.position_of(txn, subject) or 1, -_SETTLING_S, answers)
        self._trim()

    async def keep_saved(self) -> None:
        while True:
            await self._has_unsaved.wait()
            await asyncio.sleep(_SAVE_GAP_S)
            self._has_unsaved.clear()
            subjects, self._unsaved = self._unsaved, set()
            try:
                await self._ingest.writer.write(partial(self._save, subjects))
            except StoreError:
                # A full disk is when it matters most who else has a copy, so the asking goes on.
                self.save_soon(*subjects)

    def save_soon(self, *subjects: str) -> None:
        self._unsaved.update(subjects)
        self._has_unsaved.set()

    def _save(self, subjects: set[str], batch: Batch) -> None:
        rows = Rows(batch, schema.CONFIRMATIONS, _Row)
        for subject in subjects:
            answers = self.subjects[subject].answers if subject in self.subjects else {}
            if peers := {peer: one.time_ms for peer, one in answers.items() if one.holds}:
                rows[subject] = _Row(peers=peers)
            else:
                rows.pop(subject)
