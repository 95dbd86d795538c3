"""Writes export files: a backup, with the encrypted private state, or the proof of one subject's status."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable, Iterator

from node.governance.status_proofs import proof_of
from node.recovery.private.backup import PrivateBackup
from node.store.ingest import Ingest
from storage import block_list, export, log, proof_file
from storage.tiered_reader import TieredReader

_SLICE_ENTRIES = 1024


class Exporter:
    """Each method chooses the records first, so that it fails before any of the file has been sent."""

    def __init__(self, ingest: Ingest, tiered_reader: TieredReader) -> None:
        self._ingest = ingest
        self._tiered_reader = tiered_reader

    async def everything(self, private: PrivateBackup) -> AsyncIterator[bytes]:
        with self._ingest.writer.local.read() as txn:
            length, blocked = log.head(txn).length, block_list.read(txn)
        removed = set(blocked.removed)

        def slices() -> Iterator[list[str]]:
            """The log is read again for each use, as its ids might not fit in memory."""
            for entries in log.in_slices(self._ingest.writer.local, _SLICE_ENTRIES):
                if entries[0].position > length:
                    return
                yield [one.id for one in entries if one.position <= length and one.id not in removed]

        # Damage to the log must be met before the reply begins, while it can still be an error.
        for _ in slices():
            await asyncio.sleep(0)
        heading = export.heading(self._ingest.network, [], blocked)
        parts = itertools.chain([heading], map(export.id_lines, slices()))
        return self._file(parts, itertools.chain.from_iterable(slices()), private.export_lines())

    async def proof(self, subject: str) -> AsyncIterator[bytes]:
        ids, hashes = await proof_of(self._ingest, self._tiered_reader, subject)
        return self._file([proof_file.heading(self._ingest.network, subject, ids, hashes)], ids)

    async def _file(
        self, heading: Iterable[bytes], ids: Iterable[str], private: AsyncIterator[bytes] | None = None
    ) -> AsyncIterator[bytes]:
        """A record with no intact copy is left out. The heading lists it, so the file shows what it lacks."""
        for part in heading:
            yield part
            await asyncio.sleep(0)
        if private:
            async for line in private:
                yield line
        for record_id in ids:
            raw = await self._tiered_reader.get_bytes(record_id)
            if raw is not None:
                yield export.record_line(record_id, raw)
            await asyncio.sleep(0)
