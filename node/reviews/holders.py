"""Says which of this node's tiers, and which peers, are known to hold a paper or an update."""

import asyncio
import contextlib
from collections.abc import Sequence

from node.p2p.sync.confirmations import Confirmations
from node.p2p.sync.own_work import Answer
from node.store.indexes.missing_chunks import chunks_of
from node.store.indexes.views import Views
from node.store.ingest import Ingest
from protocol.api.holders import HoldersReport, PeerHolder, TierHolder
from protocol.identity import peer_id
from protocol.record import Record
from storage import log
from storage.replicator import Replicator

_WAIT_S = 2.0
# A page is refreshed by itself, so it does not wait for a slow peer.
PAGE_WAIT_S = 0.3
_OWN_DISK = "on this node's disk"
_LACKS_FILES = "it has the record, but lacks some of its files"


class Holders:
    def __init__(self, ingest: Ingest, tiers: Sequence[Replicator], confirmations: Confirmations) -> None:
        self._ingest = ingest
        self._tiers = tiers
        self._confirmations = confirmations
        self.why_passed_over = confirmations.why_passed_over

    async def of(self, record: Record, *, with_details: bool, wait_s: float = _WAIT_S) -> HoldersReport:
        """A tier's error can name a path, an address or a bucket, so it is given only `with_details`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                await asyncio.gather(
                    self._confirmations.refresh(record.id, is_strangers=not with_details),
                    *(tier.refresh() for tier in self._tiers if tier.name != "git"),
                )
        with self._ingest.writer.local.read() as txn:
            views = Views(txn, self._ingest.network)
            validators = {peer_id(did): did for did in views.active_set.validators}
            ids = [record.id, *map(views.record_with_chunk, chunks_of(record))]
            positions = {one: log.position_of(txn, one) or 0 for one in ids if one}
        is_whole = all(ids)
        tiers = [TierHolder(tier="store", holds=is_whole, note=_OWN_DISK if is_whole else _LACKS_FILES)]
        for tier in self._tiers:
            has_all = all(tier.has(*one) for one in positions.items())
            note = _why_not_in(tier, has_all, with_details) or (None if is_whole else _LACKS_FILES)
            place = _OWN_DISK if tier.is_on_own_disk else "copied there"
            tiers.append(TierHolder(tier=tier.name, holds=note is None, note=note or place))
        answers, connected = self._confirmations.answers(record.id), self._confirmations.connected
        peers = [
            PeerHolder(
                peer=peer,
                validator=validators.get(peer),
                connected=peer in connected,
                time=answer.time_ms,
                holds=answer.holds,
                passed_over=answer.is_passed_over,
                note=self._describe(answer, record, is_connected=peer in connected),
            )
            for peer, answer in answers.items()
        ]
        peers.sort(key=lambda one: (not one.holds, not one.validator, one.peer))
        return HoldersReport(
            id=record.id, tiers=tiers, peers=peers, unanswered=len(connected - answers.keys())
        )

    def _describe(self, answer: Answer, record: Record, *, is_connected: bool) -> str:
        if answer.holds:
            confirmed = "it confirmed the record" + (" and its files" if chunks_of(record) else "")
            return confirmed if is_connected else f"{confirmed}, but is no longer connected"
        if answer.is_passed_over:
            return self._confirmations.explain(answer, record.host)
        return _LACKS_FILES if answer.holding.record else "it does not have it yet"


def _why_not_in(tier: Replicator, has_all: bool, with_details: bool) -> str | None:
    if not tier.error:
        return None if has_all else "it has not been copied there yet"
    cause = tier.error if with_details else "this node's operator can read the cause"
    return f"{'it was copied there, but the' if has_all else 'the'} tier is in trouble: {cause}"
