"""Asks peers, by hash, for the chunks that this node's papers and its charter name and it lacks."""

import asyncio
import contextlib
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

from node.p2p.sync.progress import PeerProgress
from node.p2p.sync.sync_client import SyncClient
from node.p2p.transport.transport import PeerError
from node.store.indexes import missing_chunks
from node.store.indexes.views import Views
from node.store.ingest import Ingest
from protocol.errors import Invalid
from protocol.identity import peer_id
from protocol.paper import Paper
from protocol.rates import Backoff
from storage import log, schema

_GAP_S = 1.0
# A stamp for a paper that is held changes nothing in the store.
_MAX_WAIT_S = 2.0
# Reading the peers' logs usually brings the chunks before the first try.
_BACKOFF = Backoff(1, 3600)
# About a day of asking for one paper. Chunks that reach a peer after that still come through its log.
MAX_FRUITLESS_TRIES = 36
_MAX_ROUND_SUBJECTS = 16
_MAX_ASKED_PEERS = 3


@dataclass
class _Attempt:
    # How many validators have given a verdict, and what the best stamp is worth.
    backing: tuple[int, int]
    # Infinite once this node has given up.
    due: float
    may_give_up: bool
    tries: int = 0
    # The tries in a row in which no peer gave a chunk.
    fruitless: int = 0


class MissingFiles:
    def __init__(self, ingest: Ingest, client: SyncClient, progress: Mapping[str, PeerProgress]) -> None:
        self._ingest = ingest
        self._client = client
        self._progress = progress
        # By the id of a paper, or of the charter.
        self._attempts: dict[str, _Attempt] = {}

    async def run(self) -> None:
        writer = self._ingest.writer
        while True:
            seen, began = writer.local.version(), time.monotonic()
            due = self._due()
            # However many papers strangers leave incomplete, listing them takes a small share of the time.
            gap_s = max(_GAP_S, 100 * (time.monotonic() - began))
            for subject in due:
                await self._try(subject, self._attempts[subject])
            await asyncio.sleep(gap_s)
            wake = min((one.due for one in self._attempts.values() if one.due < math.inf), default=None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(
                    None if wake is None else min(_MAX_WAIT_S, wake - time.monotonic())
                ):
                    while writer.local.version() == seen:
                        await writer.committed()

    def _due(self) -> list[str]:
        """What to ask for now, the best backed first. Each new verdict or stamp may lift an allowance."""
        with self._ingest.writer.local.read() as txn:
            wanted = {
                paper: (one.reviewers, self._ingest.work_for(paper))
                for paper, one in missing_chunks.incomplete_papers(txn).items()
            }
            charter = schema.INDEXED_CHARTER.get(txn)
        if charter and self._lacking(charter)[0]:
            wanted[charter] = (1, 0)
        now, earlier = time.monotonic(), self._attempts
        self._attempts = attempts = {
            subject: one
            if (one := earlier.get(subject)) and one.backing == backing
            else _Attempt(backing, now + _BACKOFF.first_s, may_give_up=subject != charter)
            for subject, backing in wanted.items()
        }
        due = [subject for subject, one in attempts.items() if one.due <= now]
        return sorted(due, key=lambda one: (wanted[one], -attempts[one].due), reverse=True)[
            :_MAX_ROUND_SUBJECTS
        ]

    def _lacking(self, subject: str) -> tuple[list[str], set[str]]:
        """A paper's or a charter's chunks that are not held, and the nodes that should have them."""
        with self._ingest.writer.local.read() as txn:
            views = Views(txn, self._ingest.network)
            if (chunks := schema.CHARTER_CHUNKS.get(txn, subject)) is not None:
                return [one for one in chunks if not views.record_with_chunk(one)], set()
            if (record := log.intact_record(txn, subject)) is None:
                return [], set()
            reviewers = {one.validator for one in missing_chunks.verdicts_on(views, subject)}
            return missing_chunks.lacking(views, record.body_as(Paper)), {record.host, *reviewers}

    async def _try(self, subject: str, attempt: _Attempt) -> None:
        holders = set(map(peer_id, self._lacking(subject)[1]))
        # A log that is still being read may be about to bring the same chunks.
        read = [peer for peer, one in self._progress.items() if one.behind == 0]
        if not read:
            attempt.due = time.monotonic() + _BACKOFF.first_s
            return
        order = sorted(read, key=lambda peer: (peer not in holders, peer))
        start = attempt.tries * _MAX_ASKED_PEERS % len(order)
        attempt.fruitless += 1
        for peer in (order[start:] + order[:start])[:_MAX_ASKED_PEERS]:
            with contextlib.suppress(PeerError, Invalid):
                if not await self._take(peer, self._lacking(subject)[0], attempt):
                    break
        attempt.tries += 1
        is_hopeless = attempt.may_give_up and attempt.fruitless >= MAX_FRUITLESS_TRIES
        attempt.due = math.inf if is_hopeless else time.monotonic() + _BACKOFF.delay_s(attempt.tries)

    async def _take(self, peer: str, chunks: list[str], attempt: _Attempt) -> bool:
        """Returns False once there is no room. It begins with one chunk, so that little is wasted then."""
        asked = chunks[:1]
        while asked:
            records = await self._client.chunks(peer, asked)
            if any(records):
                attempt.fruitless = 0
            if not await self._ingest.submit_needed_chunks([one for one in records if one]):
                return False
            asked = chunks = chunks[len(records) :]
        return True
