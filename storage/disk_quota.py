"""Whether there is room for one more record, within the quota and on the disk."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from storage import log
from storage.git import archive
from storage.git.repository import pack_folder
from storage.local import Batch, Local, Reader
from storage.replicator import saved_progress

# Indexes in LMDB, and trees in git.
_RECORD_OVERHEAD_BYTES = 4096
# The pages that LMDB copies in a commit.
_SLACK_BYTES = 256 * 1024
# New work stops this far short, so that reviews and ballots still fit.
_LEDGER_SHARE = 0.1
_LEDGER_DISK_BYTES = 32 * 2**20
# Strangers' records stop well before that, so that the owner's work and trusted hosts' still fit.
_STRANGERS_QUOTA_SHARE = 0.8
_OWNERS_DISK_SHARE = 0.1
MIN_OWNERS_DISK_BYTES = 64 * 2**20
MAX_OWNERS_DISK_BYTES = 2 * 2**30
# So much room must return before what was turned away is fetched again.
_REOPENING_BYTES = 2**20
# Room for the largest record, in every place where it is written.
_AMPLE_BYTES = 8 * 2**20
# The time resolution of the coarsest file systems. A change within it may leave a folder's time as it was.
_CLOCK_TICK_NS = 2 * 10**9


@dataclass(frozen=True)
class DiskFull:
    reason: str


class _Written(NamedTuple):
    """A tier's size on the disk, and the number and the total size of its records."""

    size: int
    length: int
    total: int


class _Usage(NamedTuple):
    disk_bytes: int
    free_bytes: int
    store: _Written
    archive: _Written


def kept_free_bytes(disk_bytes: int, store_bytes: int) -> int:
    """The free space that no stranger's record may take. A block needs room for a copy of the store."""
    owners = min(max(int(_OWNERS_DISK_SHARE * disk_bytes), MIN_OWNERS_DISK_BYTES), MAX_OWNERS_DISK_BYTES)
    return owners + store_bytes


class DiskQuota:
    def __init__(self, local: Local, archive_path: Path, quota_bytes: int | None) -> None:
        self.quota_bytes = quota_bytes
        # Why the last new work was turned away, if it was.
        self.error: str | None = None
        self._local = local
        self._archive_path = archive_path
        # The git tier's progress when it was last read, and what it had written then.
        self._archived: tuple[object, _Written] = (None, _Written(0, 0, 0))
        self._usages = WeakKeyDictionary[Reader, _Usage]()
        # When the folder of packs last changed, and their size then.
        self._packs: tuple[int | None, int] = (None, 0)
        # The room for strangers when a record was last turned away, until there is more.
        self._room_when_closed: int | None = None
        self._reopenings = 0
        self._has_refused_stranger = False

    @property
    def strangers_error(self) -> str | None:
        """Why strangers' records are turned away now, if they are."""
        room, reason = self._look_at_room()
        self._has_refused_stranger &= room < _AMPLE_BYTES
        return reason if room < 0 or self._has_refused_stranger else None

    @property
    def reopenings(self) -> int:
        """How often room has returned after a record was turned away."""
        if self._room_when_closed is not None:
            self._look_at_room()
        return self._reopenings

    @property
    def used_bytes(self) -> int:
        return self._local.size() + self._archive_bytes()

    def _archive_bytes(self) -> int:
        """The size of the archive's packs. They are added up again only when one is added or removed."""
        try:
            changed = pack_folder(self._archive_path).stat().st_mtime_ns
        except OSError:
            return 0
        if changed != self._packs[0]:
            is_settled = time.time_ns() - changed > _CLOCK_TICK_NS
            self._packs = (changed if is_settled else None, archive.size_of(self._archive_path))
        return self._packs[1]

    def objection(self, batch: Batch, size: int, *, for_ledger: bool, files: int = 0) -> DiskFull | None:
        """`files` is the size of a paper's files, of which the git archive may make a readable copy."""
        full = self._objection(batch, size, for_ledger, files)
        if full:
            self._room_when_closed = max(0, self._room_for_strangers(batch, 0, 0)[0])
        if full or not for_ledger:
            self.error = full.reason if full else None
        return full

    def objection_to_stranger(self, batch: Batch, size: int, files: int) -> DiskFull | None:
        room, reason = self._room_for_strangers(batch, size, files)
        if room >= 0:
            return None
        self._room_when_closed = max(0, self._room_for_strangers(batch, 0, 0)[0])
        self._has_refused_stranger = True
        return DiskFull(reason)

    def _look_at_room(self) -> tuple[int, str]:
        with self._local.read() as txn:
            room, reason = self._room_for_strangers(txn, 0, 0)
        if self._room_when_closed is not None and room >= self._room_when_closed + _REOPENING_BYTES:
            self._room_when_closed = None
            self._reopenings += 1
        return room, reason

    def _room_for_strangers(self, reader: Reader, size: int, files: int) -> tuple[int, str]:
        """The bytes that they could still take after this record, and what to say if that is too few."""
        usage, written = self._usage(reader), self._once_written(reader, size) + files
        kept = kept_free_bytes(usage.disk_bytes, usage.store.size)
        # What the store and git have yet to write counts twice: for the search index, and for a block's copy.
        room = usage.free_bytes - kept - 2 * (written - usage.store.size - usage.archive.size + files)
        refusal = "this node takes no more records from strangers"
        if self.quota_bytes and (left := int(self.quota_bytes * _STRANGERS_QUOTA_SHARE) - written) < room:
            return left, f"{refusal}: the rest of its quota is kept for trusted hosts. See storage.quota_mb"
        return room, f"{refusal}: its disk is nearly full, and it keeps {kept / 2**20:,.0f} MB free"

    def _objection(self, batch: Batch, size: int, for_ledger: bool, files: int) -> DiskFull | None:
        if not for_ledger:
            free = shutil.disk_usage(self._local.path).free
            # The files' chunks may be in this very batch, and so not yet on the disk either.
            if free < _LEDGER_DISK_BYTES + 2 * size + 3 * files:
                return DiskFull(
                    f"this node's disk is full: the {free / 2**20:.0f} MB left are kept for the ledger"
                )
        if self.quota_bytes is None:
            return None
        if self._once_written(batch, size) + files > self.quota_bytes * (
            1 if for_ledger else 1 - _LEDGER_SHARE
        ):
            return DiskFull(
                f"this node's quota of {self.quota_bytes // 2**20:,} MB is used up: see storage.quota_mb"
            )
        return None

    def _once_written(self, reader: Reader, size: int) -> int:
        """An upper estimate of the size of LMDB and git, once this batch and one more record are in both."""
        head, usage = log.head(reader), self._usage(reader)

        def to_come(length: int, total: int) -> int:
            return head.total + size - total + (head.length + 1 - length) * _RECORD_OVERHEAD_BYTES

        tiers = usage.store, usage.archive
        return sum(tier.size + to_come(tier.length, tier.total) for tier in tiers) + _SLACK_BYTES

    def _usage(self, reader: Reader) -> _Usage:
        """It is measured once for all the records of a batch, as none of them is on the disk yet."""
        if (usage := self._usages.get(reader)) is None:
            with self._local.read() as txn:
                head, progress = log.head(txn), saved_progress(txn).get(archive.Archive.name)
                if progress != self._archived[0]:
                    entry = log.entry_at(txn, progress.cursor) if progress else None
                    held = (entry.position, entry.total) if entry else (0, 0)
                    self._archived = progress, _Written(archive.size_of(self._archive_path), *held)
            disk, store = (
                shutil.disk_usage(self._local.path),
                _Written(self._local.size(), head.length, head.total),
            )
            usage = self._usages[reader] = _Usage(disk.total, disk.free, store, self._archived[1])
        return usage
