"""Finds one key's snapshots in the sources of a recovery."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from node.base.home import Home, HomeError
from node.base.home_files import read_key
from node.recovery.private import inventory, lineage, saving
from protocol.errors import Invalid
from protocol.identity import Key
from storage import schema
from storage.bucket import Bucket, BucketSnapshots
from storage.errors import StoreDamaged, TierError
from storage.export import ExportFile, ExportSnapshots
from storage.git.archive import Archive
from storage.old_store import OldStore
from storage.private import branches
from storage.private.snapshot import Cipher, Entry, Head, Objects, PrivateCopy, write_pages
from storage.tier import Copy


@dataclass
class Found:
    head: Head
    # The sources that have it. Each is as up to date in private state as it is in records.
    holders: list[Copy] = field(default_factory=list)

    @property
    def is_only_in_exports(self) -> bool:
        return all(isinstance(one, ExportFile) for one in self.holders)

    def has_record(self, record_id: str) -> bool:
        for copy in self.holders:
            with contextlib.suppress(Invalid, TierError, StoreDamaged):
                # An export lists its records first, so even one that is cut short tells what it had.
                if isinstance(copy, ExportFile):
                    if any(listed == record_id for listed, _ in copy.scan(lambda _: False)):
                        return True
                elif copy.get(record_id) is not None:
                    return True
        return False


class _InMemory:
    """A snapshot of an old home or store, whose state is not encrypted."""

    def __init__(self, cipher: Cipher) -> None:
        self._cipher = cipher
        self._objects: dict[str, bytes] = {}

    def put(self, content: bytes) -> str:
        self._objects[name := self._cipher.name_of(content)] = self._cipher.encrypt(content)
        return name

    def heads(self) -> dict[str, bytes]:
        return {}

    def get(self, name: str) -> bytes | None:
        return self._objects.get(name)


class _Forgiving:
    """A source that fails midway is one that lacks the object."""

    def __init__(self, copy: PrivateCopy) -> None:
        self._copy: PrivateCopy | None = copy
        self.heads = copy.heads

    def get(self, name: str) -> bytes | None:
        try:
            return self._copy.get(name) if self._copy else None
        except (TierError, OSError):
            self._copy = None
            return None


class Snapshots:
    def __init__(self, stack: contextlib.AsyncExitStack, key: Key) -> None:
        self._stack = stack
        self._key = key
        self.cipher = Cipher.of(key.seed)
        self._copies: list[PrivateCopy] = []
        self.objects = Objects(self.cipher, self._copies)
        self._found: list[Found] = []
        # The runs of which some source has a damaged head, by that source's name.
        self._damaged: dict[str, set[str]] = {}
        # The sources that could not be asked, with each cause.
        self.unasked: dict[str, str] = {}
        # The rows of old stores, which need no snapshot.
        self.rows: list[dict[str, inventory.Rows]] = []

    def newest_first(self) -> list[Found]:
        """Of two that are as new, an old home's files come before its archive, which may lack a change."""
        return sorted(self._found, key=lambda one: one.head.time, reverse=True)

    def with_damaged_head(self) -> list[str]:
        """The sources that may have had a snapshot which no intact one accounts for."""
        known = {run for one in self._found for run in one.head.seen}
        return [name for name, runs in self._damaged.items() if runs - known]

    def search(self, sources: Mapping[str, Copy]) -> None:
        for name, source in sources.items():
            try:
                if isinstance(source, OldStore):
                    self._add_store(source)
                elif copy := self._snapshots_in(source):
                    self._add_heads(name, source, copy.heads())
                    self._copies.append(_Forgiving(copy))
            except (TierError, StoreDamaged, OSError) as error:
                self.unasked[name] = str(error)

    def contents(self, head: Head, part: str) -> dict[str, bytes]:
        """What is intact of a part."""
        return self.objects.intact(head.parts.get(part, []))

    def versions(self, part: str, name: str) -> Iterator[Entry]:
        """An entry as each snapshot has it, newest first."""
        for one in self.newest_first():
            if entry := self.objects.entries(one.head.parts.get(part, []))[0].get(name):
                yield entry

    def _snapshots_in(self, source: Copy) -> PrivateCopy | None:
        owner = self.cipher.owner
        if isinstance(source, Archive):
            return self._stack.enter_context(branches.opened(source.path, owner))
        if isinstance(source, Bucket):
            return BucketSnapshots(source, owner)
        return ExportSnapshots(source.path, owner) if isinstance(source, ExportFile) else None

    def _add_heads(self, name: str, source: Copy, heads: Mapping[str, bytes]) -> None:
        for run, stored in heads.items():
            if (head := self.cipher.decrypt_head(stored)) is None:
                if run != branches.INCOMING:
                    self._damaged.setdefault(name, set()).add(run)
                    self.unasked[name] = "its snapshot is damaged"
                continue
            if not (same := [one for one in self._found if one.head == head]):
                self._found.append(Found(head))
            (same or self._found)[-1].holders.append(source)

    def _add_store(self, store: OldStore) -> None:
        """If it still lies in its home, the files beside it are the state that goes with it."""
        with store.local.read() as txn:
            if schema.OWNER.get(txn) != self._key.did:
                return
            rows = inventory.rows_in(txn)
        home, copy, unread = Home(store.local.path.parent), _InMemory(self.cipher), dict[str, str]()
        try:
            is_in_home = store.local.path.name == home.store.name and read_key(home).did == self._key.did
        except (HomeError, OSError):
            is_in_home = False
        if not is_in_home:
            self.rows.append(rows)
            return
        entries = {
            one: saving.file_entries(home, one, copy.put, unread, saving.Earlier())
            for one in inventory.FILE_PARTS
        }
        entries |= {part: saving.row_entries(found, copy.put) for part, found in rows.items()}
        if unread:
            self.rows.append(rows)
            raise TierError("; ".join(f"{name}: {cause}" for name, cause in unread.items()))
        # A home of release 0.1.0 has made no snapshot.
        seen = lineage.of_files(home, self.cipher.owner) or {"unsaved": 1}
        run, time = max(seen.items(), key=lambda one: one[1])
        parts = {part: write_pages(found, copy.put) for part, found in entries.items()}
        head = Head(run=run, time=time, seen=seen, parts=parts, withheld=saving.withheld_tasks(home))
        self._copies.append(copy)
        self._found.insert(0, Found(head, [store]))
