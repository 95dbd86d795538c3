"""Rebuilds every view from the log."""

import logging
from collections.abc import Sequence
from functools import partial

from node.base.clock import now_ms
from node.store.indexes.indexer import Indexer
from node.store.ingest import Ingest
from protocol.errors import Invalid
from protocol.record import parse_as
from storage import block_list, log, schema
from storage.errors import TierError
from storage.local import Batch
from storage.tier import Copy

logger = logging.getLogger(__name__)

# Raise it with any change to what the fold or the indexer writes.
VIEWS_VERSION = b"8"
_SLICE_ENTRIES = 256


def mark_current(batch: Batch) -> None:
    schema.VIEWS_VERSION.put(batch, VIEWS_VERSION)


def mark_stale(batch: Batch) -> None:
    schema.VIEWS_VERSION.delete(batch)


async def bring_up_to_date(ingest: Ingest, tiers: Sequence[Copy]) -> None:
    with ingest.writer.local.read() as txn:
        if schema.VIEWS_VERSION.get(txn) == VIEWS_VERSION:
            return
    logger.warning("the views are out of date or damaged, and are being rebuilt from the records")
    if left_out := await reindex(ingest, tiers):
        logger.warning("%d records are left out until `clawnode scrub --repair` restores them", len(left_out))


async def reindex(ingest: Ingest, tiers: Sequence[Copy]) -> list[str]:
    """Rebuilds the views, while nothing else writes. Returns the ids that must wait for a repair."""

    def replay(entries: list[log.LogEntry], batch: Batch) -> list[str]:
        indexer, left_out = Indexer(batch, ingest.network, ingest.key.did, now_ms()), []
        for entry in entries:
            if not block_list.has(batch, "removed", entry.id):
                if not log.is_intact(batch, entry.id):
                    _repair(batch, entry.id, tiers)
                if not indexer.replay(entry.id, entry.position):
                    left_out.append(entry.id)
        return left_out

    writer, left_out = ingest.writer, []
    # If this is interrupted, the next start begins it again.
    await writer.write(mark_stale)
    await writer.write(_forget_cursors)
    writer.local.clear_views()
    for entries in log.in_slices(writer.local, _SLICE_ENTRIES):
        left_out += await writer.write(partial(replay, entries))
    await writer.write(mark_current)
    return left_out


def _forget_cursors(batch: Batch) -> None:
    """Has every peer's log read again: an earlier version may have refused records that this one admits."""
    for peer in list(schema.PEER_CURSORS.keys(batch)):
        schema.PEER_CURSORS.delete(batch, peer)


def _repair(batch: Batch, record_id: str, tiers: Sequence[Copy]) -> None:
    for tier in tiers:
        try:
            return log.repair(batch, parse_as(record_id, tier.get(record_id) or b""))
        except (Invalid, TierError) as error:
            logger.debug("a tier has no intact copy of %s: %s", record_id, error)
    return None
