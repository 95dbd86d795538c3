"""The one road into a node: every record, from wherever it comes, is admitted and committed here."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import Literal

from consensus.admission import Refuse, Wait, objection
from node.views import Indexer, Views
from protocol.fields import Body
from protocol.identity import Key
from protocol.record import Record, sign
from storage import log
from storage.local import Batch
from storage.memory import Memory
from storage.writer import Writer

# "mended" is a record that was held, and whose damaged bytes have been replaced.
Outcome = Literal["stored", "mended", "held"] | Refuse | Wait


class NotAdmitted(Exception):
    def __init__(self, objection: Refuse | Wait) -> None:
        super().__init__(objection.reason)
        self.objection = objection


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Ingest:
    def __init__(self, writer: Writer, memory: Memory, network: str, key: Key) -> None:
        self.writer = writer
        self.network = network
        self.key = key
        self._memory = memory

    @contextlib.contextmanager
    def views(self) -> Iterator[Views]:
        """The views as of the last commit."""
        with self.writer.local.snapshot() as snapshot:
            yield Views(snapshot, self.network)

    def sign(self, body: Body, signer: Key | None = None) -> Record:
        return sign(body, signer or self.key, host=self.key, network=self.network, time=now_ms())

    async def submit(self, records: Sequence[Record], *, own: bool = False) -> list[Outcome]:
        """Admits records in order, and returns once those admitted are durable."""
        outcomes = await self.writer.write(lambda batch: self._admit(batch, records, own))
        for record, outcome in zip(records, outcomes, strict=True):
            if outcome in ("stored", "mended"):
                self._memory.put(record.id, record.raw)
        return outcomes

    async def originate(self, *records: Record) -> list[Outcome]:
        """Submits records that enter the network here. Raises NotAdmitted unless all of them do."""
        outcomes = await self.submit(records, own=True)
        for outcome in outcomes:
            if isinstance(outcome, Refuse | Wait):
                raise NotAdmitted(outcome)
        return outcomes

    async def backfill(self, record: Record) -> bool:
        return isinstance((await self.submit([record]))[0], str)

    def _admit(self, batch: Batch, records: Sequence[Record], own: bool) -> list[Outcome]:
        indexer = Indexer(batch, self.network, self.key.did)
        outcomes: list[Outcome] = []
        for record in records:
            if log.position_of(batch, record.id) is None:
                if (against := objection(indexer.views, record)) is None:
                    indexer.add(record, log.append(batch, record, own=own))
                outcomes.append(against or "stored")
            elif log.is_intact(batch, record.id):
                outcomes.append("held")
            else:
                log.write(batch, record)
                outcomes.append("mended")
        return outcomes
