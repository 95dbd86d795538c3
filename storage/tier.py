"""What the tiers behind LMDB have in common."""

from collections.abc import Iterator, Mapping
from typing import Protocol


class TierError(Exception):
    """The tier could not be asked, which says nothing about what it holds."""


class Tier(Protocol):
    """Keeps one network's records. Calls block, so a daemon makes them in a worker process."""

    @property
    def name(self) -> str: ...

    @property
    def place(self) -> str:
        """Tells this copy from another of its kind, such as the bucket that was configured before."""

    def put(self, records: Mapping[str, bytes]) -> None:
        """Stores bytes by id, over any that are there. Returns once they are durable."""

    def get(self, record_id: str) -> bytes | None:
        """The bytes as they are stored, which the caller must check. Invalid if they cannot be read back."""

    def ids(self) -> Iterator[str]: ...
