"""The git tier: a bare repository with every record, and each paper as Markdown."""

from __future__ import annotations

import contextlib
import itertools
import logging
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from protocol.data import Data
from protocol.errors import Invalid
from protocol.fields import is_id
from protocol.paper import Paper
from protocol.record import Record, parse, parse_as
from storage import block_list
from storage.block_list import BlockList
from storage.errors import Incomplete, TierError
from storage.git import repository as git
from storage.git.commit import CommitBuilder
from storage.git.layout import readable_copy, record_path
from storage.git.libgit2 import pygit2
from storage.git.merging import merge_small_packs
from storage.git.paper_folders import PaperFolders
from storage.private import branches
from storage.tier import Fault, Wanted, every, fault_of

logger = logging.getLogger(__name__)

_LABEL = "description"
_BLOCKED = "blocked.json"
_REWRITE_BATCH_RECORDS = 128
# A commit writes anew each folder that it adds to, so a busy day's further papers go into subfolders.
_MAX_DAY_PAPERS = 128
# A commit is built in memory, so once it is this large, further papers' folders get another.
_FULL_COMMIT_BYTES = 16 * 2**20
_README = """\
# A clawnode archive

Of the network `{network}`.

| Path | Holds |
|---|---|
| [papers](papers) | each paper's text, by date, beside a folder of its files. Rejected ones are here too |
| records | every signed record, from which each paper's status follows |
| chunks | an index of the records that hold files |
| blocked.json | what this archive's node refuses to keep, if anything |

To turn it into a running node: `clawnode recover --from PATH_OR_URL`, and then `clawnode run`.
"""


def network_of(path: Path) -> str | None:
    """The network that an archive holds. None if it holds nothing."""
    if not (path / "objects").is_dir():
        return None
    with contextlib.suppress(*git.errors()), git.opened(path) as repository:
        if is_id(named := (git.read_file(repository, "network") or b"").decode().strip()):
            return named
    # A paper's file may be a record of another network. The chunks that carry it always outweigh it.
    sizes, seen = Counter[str](), set[str]()
    for blob in git.every_blob(path):
        with contextlib.suppress(Invalid):
            if (record := parse(blob)).id not in seen:
                seen.add(record.id)
                sizes[record.network] += len(blob)
    return max(sizes, key=sizes.__getitem__, default=None)


def is_labelled(path: Path, network: str) -> bool:
    """Whether the repository's description names this network, which can be told without libgit2."""
    with contextlib.suppress(OSError):
        return (path / _LABEL).read_bytes() == network.encode()
    return False


def size_of(path: Path) -> int:
    size = 0
    for file in git.pack_folder(path).glob("*"):
        # The worker may be merging packs.
        with contextlib.suppress(FileNotFoundError):
            size += file.stat().st_size
    return size


@dataclass(frozen=True)
class Archive:
    path: Path
    network: str
    name = "git"
    place = "archive"

    def put(self, records: Mapping[str, bytes]) -> None:
        self._show_earlier_files()
        self._put(records)

    def get(self, record_id: str) -> bytes | None:
        return self._read(record_path(record_id))

    def blocked(self) -> BlockList:
        return block_list.from_bytes(self._read(_BLOCKED))

    def ids(self) -> Iterator[str]:
        with git.as_tier_error(self.path):
            yield from (record_id for record_id, _ in _records_in(self.path))

    def scan(self, is_wanted: Wanted = every) -> Iterator[tuple[str, bytes | None]]:
        is_listed, unread = False, 0
        with contextlib.suppress(*git.errors()):
            for record_id, blob in _records_in(self.path):
                try:
                    raw = blob.read_raw() if is_wanted(record_id) else None
                except git.errors():
                    raw, unread = None, unread + 1
                yield record_id, raw
            with git.opened(self.path) as repository:
                is_listed = git.head(repository) is not None
        # A damaged commit, tree or index hides records that are themselves intact.
        # A paper's files are blobs too, so each is checked in full.
        for content in git.every_blob(self.path) if unread or not is_listed else ():
            with contextlib.suppress(Invalid):
                if (record := parse(content)).network == self.network:
                    yield record.id, content
        if not is_listed:
            raise Incomplete("its history is damaged, so a record that nothing cites may be lost unnoticed")

    def block(self, blocked: BlockList, removed: Sequence[str]) -> None:
        def add_list(commit: CommitBuilder) -> str:
            commit.add_file(_BLOCKED, blocked.as_bytes())
            return "Update the block list"

        self._clean_up()
        self._show_earlier_files()
        try:
            in_history = any(self.get(record_id) is not None for record_id in removed)
        except Invalid:
            in_history = True
        if in_history or (removed and self.path.exists() and git.fault_in_history(self.path)):
            self._rewrite(blocked, set(removed))
        else:
            self._commit(add_list)

    def inspect(self, ids: Sequence[str]) -> dict[str, Fault]:
        git.forget()
        return {record_id: fault for record_id in ids if (fault := fault_of(record_id, self._get_with_copy))}

    def audit(self, repair: bool) -> str | None:
        fault = git.fault_in_history(self.path) if self.path.exists() else None
        if fault and repair:
            self._rewrite()
        return fault

    @property
    def _readme(self) -> bytes:
        return _README.format(network=self.network).encode()

    def _put(self, records: Mapping[str, bytes], *, with_readme: bool = True) -> None:
        unshown: list[str] = []

        def add(commit: CommitBuilder) -> str:
            for record_id, raw in records.items():
                unshown.extend(_add_record(commit, record_id, raw))
            show(commit)
            return f"Add {len(records)} record(s)"

        def show(commit: CommitBuilder) -> str:
            folders, full = PaperFolders(commit), commit.pack.size + _FULL_COMMIT_BYTES
            unshown[:] = dict.fromkeys(unshown)
            while unshown and commit.pack.size < full:
                folders.show(unshown[-1])
                unshown.pop()
            return "Show papers' files"

        self._commit(add, with_readme=with_readme)
        while unshown:
            self._commit(show, with_readme=with_readme)

    def _show_earlier_files(self) -> None:
        """Release 0.1.0 kept chunks and papers as records only. Its README tells that it wrote last."""
        with contextlib.suppress(Invalid):
            if self._read("README.md") in (None, self._readme):
                return
            ids = [one for one, raw in self._intact() if _concerns_files(parse(raw, checksummed=True))]
            for start in range(0, len(ids), _REWRITE_BATCH_RECORDS):
                found = {one: self.get(one) for one in ids[start : start + _REWRITE_BATCH_RECORDS]}
                self._put({one: raw for one, raw in found.items() if raw}, with_readme=False)

    def _get_with_copy(self, record_id: str) -> bytes | None:
        if (raw := self.get(record_id)) is None:
            return None
        if isinstance(paper := (record := parse(raw, checksummed=True)).body, Paper):
            text = readable_copy(record)
            if (self._read(text.path) or self._read(text.overflow)) != text.text:
                raise Invalid("its Markdown differs")
            if paper.files and not self._shows_files_of(record_id):
                raise Invalid("its files differ")
        return raw

    def _shows_files_of(self, paper: str) -> bool:
        with contextlib.suppress(*git.errors()), git.opened(self.path) as repository:
            PaperFolders(commit := CommitBuilder(repository, git.head(repository))).show(paper)
            return commit.finish("") is None
        return False

    def _read(self, path: str) -> bytes | None:
        try:
            return git.read_file(git.for_reading(self.path), path) if self.path.exists() else None
        except git.errors() as error:
            raise Invalid(f"git cannot read it: {error}") from None

    def _commit(
        self, fill: Callable[[CommitBuilder], str], *, may_rewrite: bool = True, with_readme: bool = True
    ) -> None:
        with git.as_tier_error(self.path):
            if not (self.path / "HEAD").exists():
                self._clean_up()
                pygit2.init_repository(self.path, bare=True, initial_head=git.BRANCH)
            if not is_labelled(self.path, self.network):
                (self.path / _LABEL).write_bytes(self.network.encode())
        try:
            with git.opened(self.path) as repository:
                commit = CommitBuilder(repository, git.head(repository))
                commit.add_file("network", f"{self.network}\n".encode())
                if with_readme:
                    commit.add_file("README.md", self._readme)
                oid = commit.finish(fill(commit))
        except Invalid:
            raise
        except git.errors() as error:
            if not may_rewrite:
                raise TierError(f"git repository {self.path}: {error}") from None
            logger.warning("%s is damaged (%s), and is written anew from what can be read", self.path, error)
            self._rewrite()
            return self._commit(fill, may_rewrite=False)
        return self._advance(commit, oid)

    def _advance(self, commit: CommitBuilder, oid: pygit2.Oid | None) -> None:
        with git.as_tier_error(self.path):
            # Though no file changes, the pack may bring back a blob that a damaged index has lost.
            commit.pack.save(git.pack_folder(self.path))
            if oid is None:
                return
            # A home has one daemon, so a lock here was left by one that was killed.
            (self.path / f"{git.BRANCH}.lock").unlink(missing_ok=True)
            with git.opened(self.path) as repository:
                repository.references.create(git.BRANCH, oid, force=True)
            merge_small_packs(git.pack_folder(self.path))

    def _rewrite(self, blocked: BlockList | None = None, without: Collection[str] = ()) -> None:
        """Replaces the repository with one of a new history, which has the records that are intact."""
        self._clean_up()
        if blocked is None:
            with contextlib.suppress(Invalid):
                blocked = self.blocked()
        new, old = Archive(self._beside("new"), self.network), self._beside("old")
        new.put({})
        if blocked and blocked != BlockList():
            new.block(blocked, [])
            without = {*without, *blocked.removed}
        intact = (found for found in self._intact() if found[0] not in without)
        while batch := dict(itertools.islice(intact, _REWRITE_BATCH_RECORDS)):
            new.put(batch)
        branches.carry_over(self.path, new.path)
        with git.as_tier_error(self.path):
            self.path.rename(old)
            new.path.rename(self.path)
        self._clean_up()

    def _intact(self) -> Iterator[tuple[str, bytes]]:
        with contextlib.suppress(Incomplete):
            for record_id, raw in self.scan():
                with contextlib.suppress(Invalid):
                    yield record_id, parse_as(record_id, raw or b"").raw

    def _clean_up(self) -> None:
        """Finishes or drops a rewrite that was interrupted."""
        new, old = self._beside("new"), self._beside("old")
        with git.as_tier_error(self.path):
            if old.exists() and new.exists() and not self.path.exists():
                new.rename(self.path)
            for folder in (new, old):
                if folder.exists():
                    shutil.rmtree(folder)

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")


def _concerns_files(record: Record) -> bool:
    return isinstance(body := record.body, Data) or (isinstance(body, Paper) and bool(body.files))


def _add_record(commit: CommitBuilder, record_id: str, raw: bytes) -> list[str]:
    """Returns the ids of the papers whose files may now be complete."""
    record = parse(raw, checksummed=True)
    commit.add_file(record_path(record_id), raw, keep=_concerns_files(record))
    if isinstance(record.body, Data):
        return PaperFolders(commit).add_chunk(record)
    if not isinstance(record.body, Paper):
        return []
    text = readable_copy(record)
    names = commit.names_in(text.day)
    has_room = text.name in names or len(names) < _MAX_DAY_PAPERS
    commit.add_file(text.path if has_room else text.overflow, text.text, within=raw)
    return [record_id] if record.body.files else []


def _records_in(path: Path) -> Iterator[tuple[str, pygit2.Object]]:
    for file in git.files_under(path, "records"):
        if is_id(record_id := str(file.name).removesuffix(".cbor")):
            yield record_id, file
