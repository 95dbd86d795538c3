"""Looks for signs that a snapshot is not the latest: then a token in it may have been revoked since."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass

from pydantic import BaseModel

from node.access.tokens import TokenFile
from node.base.clock import now_ms
from node.base.home import Home
from node.recovery.key_backup import KeyRestored
from node.recovery.private.sources import Found, Snapshots
from node.store.ingest import Ingest
from protocol.record import Record
from storage import log, schema
from storage.local import Batch

logger = logging.getLogger(__name__)

_SLICE_ENTRIES = 64
# Peers may have got a node's last records before a tier did. A revocation is pushed at once.
_TIER_LAG_MS = 60_000
_WATCH_MS = 7 * 24 * 3_600_000


@dataclass(frozen=True)
class Evidence:
    # When the key backup last knew the private state to change.
    changed_at: int
    # The last record that the node signed before it was lost.
    last_record: Record | None
    with_damaged_head: list[str]
    # The sources and tiers whose snapshots could not be read.
    unasked: list[str]

    def against(self, found: Found) -> str | None:
        if self.changed_at > found.head.time:
            return "the key backup knows of a later change, which is in no source"
        if self.last_record and self.last_record.time > self.as_of(found):
            return f"the node went on to sign {self.last_record.id}, which the source with this state lacks"
        if self.with_damaged_head:
            return f"{self.with_damaged_head[0]} has another snapshot, which is damaged"
        # A tier is seconds behind its node, but an export is as old as the day it was made.
        if self.unasked and found.is_only_in_exports:
            return f"only an export has this state, and {self.unasked[0]} could not be asked for a later one"
        return None

    def as_of(self, found: Found) -> int:
        last = self.last_record
        is_later = last is not None and last.time > found.head.time and found.has_record(last.id)
        return last.time if last and is_later else found.head.time


def gather(ingest: Ingest, snapshots: Snapshots, key_restored: KeyRestored) -> Evidence:
    # What it has signed since its key came back says nothing of the state that was lost.
    before, last = key_restored.restored_at or now_ms(), None
    for entries in log.in_slices(ingest.writer.local, _SLICE_ENTRIES):
        for record in _own(ingest, entries):
            if record.time < before and (last is None or record.time >= last.time):
                last = record
    return Evidence(key_restored.changed_at, last, snapshots.with_damaged_head(), list(snapshots.unasked))


def _own(ingest: Ingest, entries: list[log.LogEntry]) -> list[Record]:
    with ingest.writer.local.read() as txn:
        records = (log.intact_record(txn, entry.id) for entry in entries)
        return [one for one in records if one and one.host == ingest.key.did]


class Watch(BaseModel):
    # A record of this node's from between these times shows that it outlived the restored state.
    after: int
    before: int
    position: int
    # The hashes of the tokens that the recovery made work.
    tokens: list[str]


def begin_watch(found: Found, as_of: int, tokens: list[str], now: int, batch: Batch) -> None:
    """An earlier recovery's tokens are now judged by this state."""
    if earlier := schema.RESTORED_TOKENS.get(batch):
        tokens = sorted({*tokens, *Watch.model_validate_json(earlier).tokens})
    if tokens:
        lag = 0 if found.is_only_in_exports else _TIER_LAG_MS
        watch = Watch(after=as_of + lag, before=now, position=log.head(batch).length, tokens=tokens)
        schema.RESTORED_TOKENS.put(batch, watch.model_dump_json().encode())


async def watch_for_later_records(home: Home, ingest: Ingest) -> None:
    """Makes the restored tokens wait, if a peer brings a sign that the recovery could not see."""
    writer = ingest.writer
    with writer.local.read() as txn:
        if (stored := schema.RESTORED_TOKENS.get(txn)) is None:
            return
    watch = Watch.model_validate_json(stored)
    position = watch.position
    while watch.after < watch.before > now_ms() - _WATCH_MS:
        await writer.grown_past(position)
        with writer.local.read() as txn:
            entries = log.entries(txn, position, _SLICE_ENTRIES)
        position = entries[-1].position
        from_peers = _own(ingest, [entry for entry in entries if not entry.own])
        if later := [one.id for one in from_peers if watch.after < one.time < watch.before]:
            await asyncio.to_thread(_make_wait, home, watch.tokens)
            logger.warning(
                "this node signed %s after the state that was recovered, so a token may have been revoked "
                "since. The restored tokens wait for `clawnode agent confirm`",
                later[0],
            )
            break
        await asyncio.sleep(0)
    await writer.write(schema.RESTORED_TOKENS.delete)


def _make_wait(home: Home, fingerprints: list[str]) -> None:
    for fingerprint in fingerprints:
        with contextlib.suppress(FileNotFoundError):
            TokenFile.read(home.agents / fingerprint).set_waiting(True)
