"""Fetches missing records that turn out to be needed: reviewed subjects, and what a proposal lists."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from consensus.admission import Wait, objection
from node.p2p.sync.sync_client import SyncClient
from node.p2p.transport.transport import PeerError, Transport
from node.store.indexes import missing_subjects
from node.store.ingest import Ingest
from protocol.ballot import Proposal
from protocol.errors import Invalid
from protocol.identity import peer_id
from protocol.rates import Backoff
from protocol.record import Record

_GAP_S = 0.25
# A review often overtakes its subject by a moment.
_BACKOFF = Backoff(0.25, 600)
_MAX_LISTED_BYTES = 32 * 2**20
# A proposal lists reviews, which wait for their motion, which waits for its charter.
_MAX_LISTED_LEVELS = 3


@dataclass
class _Attempt:
    reviewers: int
    due: float
    tries: int = 0


class MissingRecords:
    def __init__(self, transport: Transport, ingest: Ingest, client: SyncClient) -> None:
        self._transport = transport
        self._ingest = ingest
        self._client = client
        self._attempts: dict[str, _Attempt] = {}
        self._has_asked = False

    @property
    def has_missed_any(self) -> bool:
        """Whether a reviewed subject is missing, or has been since the start."""
        with self._ingest.writer.local.read() as txn:
            return self._has_asked or any(missing_subjects.with_reviewers(txn))

    async def run(self) -> None:
        """Asks one peer after another for each subject that a validator has reviewed and this node lacks."""
        writer = self._ingest.writer
        while True:
            seen = writer.length
            await asyncio.gather(*(self._ask(peer, ids) for peer, ids in self._due().items()))
            await asyncio.sleep(_GAP_S)
            wake = min((attempt.due for attempt in self._attempts.values()), default=None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if wake is None else wake - time.monotonic()):
                    await writer.grown_past(seen)

    def _due(self) -> dict[str, list[str]]:
        """The subjects to ask for now, by the peer to ask."""
        now, peers, attempts = time.monotonic(), self._transport.peers, {}
        due: dict[str, list[str]] = {}
        with self._ingest.writer.local.read() as txn:
            for subject, reviewers in missing_subjects.with_reviewers(txn):
                attempt = self._attempts.get(subject)
                if attempt is None or attempt.reviewers != len(reviewers):
                    attempt = _Attempt(len(reviewers), now + _BACKOFF.first_s)
                elif attempt.due <= now and peers:
                    # Its reviewers hold it, if they are honest.
                    order = sorted(peers, key=lambda peer: (peer not in map(peer_id, reviewers), peer))
                    due.setdefault(order[attempt.tries % len(order)], []).append(subject)
                    attempt.tries += 1
                    attempt.due = now + _BACKOFF.delay_s(attempt.tries)
                attempts[subject] = attempt
        self._attempts = attempts
        return due

    async def _ask(self, peer: str, ids: list[str]) -> None:
        self._has_asked = True
        with contextlib.suppress(PeerError, Invalid):
            while ids:
                records = await self._client.records(peer, ids)
                await self._ingest.submit([record for record in records if record])
                ids = ids[len(records) :]

    async def complete(self, peer: str, proposal: Record) -> bool:
        """Admits a proposal for the open height, with all that it lists. The ledger may need it."""
        with self._ingest.views() as views:
            if not views.founded or proposal.body_as(Proposal).height != views.ledger.height + 1:
                return False
        listed: list[Record] = []
        level, size = [proposal], 0
        for _ in range(_MAX_LISTED_LEVELS):
            ids, level = self._awaited_by(level), []
            while ids:
                records = await self._client.records(peer, ids)
                level += filter(None, records)
                size += sum(len(record.raw) for record in records if record)
                if None in records or size > _MAX_LISTED_BYTES:
                    return False
                ids = ids[len(records) :]
            listed = level + listed
        return bool(listed) and await self._ingest.submit_proposal(listed, proposal)

    def _awaited_by(self, records: list[Record]) -> list[str]:
        with self._ingest.views() as views:
            waits = [objection(views, record) for record in records]
        return list(dict.fromkeys(one for wait in waits if isinstance(wait, Wait) for one in wait.missing))
