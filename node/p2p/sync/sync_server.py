"""The serving half of sync: this node's log, the records in it, what it holds, and its peers' addresses."""

from collections.abc import Callable, Sequence

from cachetools import LRUCache

from node.store.indexes import missing_chunks
from protocol import wire
from protocol.charter import PROTOCOL
from protocol.errors import Invalid
from protocol.limits import MAX_PAGE_IDS
from protocol.record import parse
from protocol.update import Update
from storage import block_list, log, schema
from storage.local import Local
from storage.tiered_reader import TieredReader

# A reply ends once it is this large. Most then fit in one window of the stream, and in the memory that malloc
# reuses: at twice the size, page faults took a quarter of the time of both ends' transport.
_FULL_BYTES = 896 * 1024
_MAX_READERS = 1024


class SyncServer:
    def __init__(
        self,
        local: Local,
        tiered_reader: TieredReader,
        network: str,
        addresses_for: Callable[[str], wire.Addresses],
        heard: Callable[[], dict[str, int]] = dict,
        why_passed_over: Callable[[str], wire.NoRoom | None] = lambda _: None,
    ) -> None:
        # How far each peer has read this node's log. It has kept only what it had room for.
        self.read_by = LRUCache[str, int](_MAX_READERS)
        self._why_passed_over = why_passed_over
        self._heard = heard
        self.on_claim: Callable[[str, wire.Claim], wire.Seating] | None = None
        self._local = local
        self._tiered_reader = tiered_reader
        self._network = network
        self._addresses_for = addresses_for

    async def answer(self, peer: str, request: bytes) -> bytes:
        try:
            return wire.write_message(self._reply(peer, wire.read_message(request)))
        except Invalid as error:
            return wire.write_message(wire.ErrorReply(reason=str(error)[:1000]))

    def _reply(self, peer: str, request: wire.Message) -> wire.Message:
        if not isinstance(request, wire.Request):
            raise Invalid(f"{request.type} is not a request")
        if request.network != self._network:
            raise Invalid(f"foreign network: this node belongs to {self._network}")
        if isinstance(request, wire.Meet):
            return self._addresses_for(peer)
        if isinstance(request, wire.Claim):
            if self.on_claim is None:
                raise Invalid("this node is not founding a network")
            return self.on_claim(peer, request)
        if isinstance(request, wire.FetchChunks):
            with self._local.read() as txn:
                ids = [schema.CHUNKS.get(txn, chunk) for chunk in request.hashes]
            return self._bodies(ids)
        if isinstance(request, wire.Confirm):
            return self._holdings(request.ids)
        if isinstance(request, wire.ListLog):
            return self._page(peer, request.after)
        return self._bodies(request.ids)

    def _page(self, peer: str, after: wire.Cursor) -> wire.LogPage:
        with self._local.read() as txn:
            # A cursor from before this log was rebuilt starts again from zero.
            start = after if log.entry_at(txn, after) else wire.Cursor()
            # A reader goes back for what it passed over, and only one that has lost its store starts afresh.
            self.read_by[peer] = start.position and max(start.position, self.read_by.get(peer, 0))
            entries = log.entries(txn, start.position, MAX_PAGE_IDS)
            end = entries[-1].cursor if entries else start
            ids = [entry.id for entry in entries if not block_list.has(txn, "removed", entry.id)]
            length = log.head(txn).length
        return wire.LogPage(ids=ids, end=end, length=length, protocol=PROTOCOL, heard=self._heard())

    def _holdings(self, ids: Sequence[str]) -> wire.Holdings:
        """Reads no more than a Fetch would. A blocked record is one that is not held, with no cause."""
        holdings, size = [], 0
        with self._local.read() as txn:
            for record_id in ids:
                raw, lacking = log.intact_bytes(txn, record_id), [record_id]
                if raw is not None:
                    position = log.position_of(txn, record_id) or 1
                    may_lack = log.entries(txn, position - 1, 1)[0].kind == Update.kind or (
                        schema.INCOMPLETE_PAPERS.has(txn, record_id)
                    )
                    chunks = missing_chunks.chunks_of(parse(raw, checksummed=True)) if may_lack else []
                    lacking = [chunk for chunk in chunks if not schema.CHUNKS.has(txn, chunk)]
                cause = next(filter(None, map(self._why_passed_over, lacking)), None)
                holdings.append(wire.Holding(record=raw is not None, files=not lacking, cause=cause))
                if (size := size + len(raw or b"")) >= _FULL_BYTES:
                    break
        return wire.Holdings(holdings=holdings)

    def _bodies(self, ids: Sequence[str | None]) -> wire.Bodies:
        records: list[bytes | None] = []
        size = 0
        for record_id in ids:
            records.append(raw := self._tiered_reader.get_local_bytes(record_id) if record_id else None)
            if (size := size + len(raw or b"")) >= _FULL_BYTES:
                break
        return wire.Bodies(records=records)
