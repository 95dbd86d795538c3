"""Another LMDB store, such as one that was set aside as damaged, as a copy to recover from."""

from collections.abc import Iterator
from dataclasses import dataclass

from protocol.errors import Invalid
from storage import blocks, log
from storage.blocks import BlockList
from storage.errors import StoreDamaged
from storage.local import Local
from storage.tier import Wanted, every


@dataclass(frozen=True)
class OldStore:
    local: Local

    def get(self, record_id: str) -> bytes | None:
        with self.local.snapshot() as snapshot:
            return log.read(snapshot, record_id)

    def scan(self, is_wanted: Wanted = every) -> Iterator[tuple[str, bytes | None]]:
        """By the records' own keys, as the log may be the damaged part."""
        with self.local.snapshot() as snapshot:
            for record_id in snapshot.record_ids():
                readable = is_wanted(record_id) and log.is_intact(snapshot, record_id)
                yield record_id, log.read(snapshot, record_id) if readable else None

    def blocked(self) -> BlockList:
        try:
            with self.local.snapshot() as snapshot:
                return blocks.read(snapshot)
        except StoreDamaged:
            raise Invalid("its block list is damaged") from None
