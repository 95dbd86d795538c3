"""Fails the Nth call that touches storage, for every N, and then checks what is left."""

import contextlib
import errno
import itertools
import os
import threading

import lmdb
import pygit2
import pytest
from botocore.client import BaseClient
from botocore.exceptions import EndpointConnectionError

from node.recovery.record_import import RecordImport
from node.store import blocking
from storage.bucket import Bucket, Location
from storage.errors import StoreError, TierError
from storage.git import merging
from storage.git.archive import Archive
from storage.local import Local
from tests.support.damage import readable_in
from tests.support.history import History
from tests.support.stack import NETWORK, opened_stack, raws

HISTORY = History(NETWORK)
FAILURES = (StoreError, TierError, OSError)


class Saboteur:
    """Counts calls to LMDB, the disk, libgit2 and S3. One fails, before or after it has taken effect."""

    def __init__(self, monkeypatch, is_after):
        self._is_after, self._lock, self._left = is_after, threading.Lock(), None
        self.struck = None
        disk = OSError(errno.EIO, "Input/output error")
        for owner, name, error in [
            (Local, "copy_compactly", StoreError(lmdb.Error("I/O"))),
            *((os, name, disk) for name in ("fsync", "replace", "rename", "unlink")),
            (pygit2, "init_repository", pygit2.GitError("I/O")),
            (pygit2.Repository, "create_reference", pygit2.GitError("I/O")),
            (BaseClient, "_make_api_call", EndpointConnectionError(endpoint_url="the bucket")),
        ]:
            monkeypatch.setattr(owner, name, self._guarded(getattr(owner, name), error, is_after))
        # LMDB's commit is all or nothing.
        monkeypatch.setattr(Local, "commit", self._guarded(Local.commit, StoreError("I/O"), False))

    def _guarded(self, function, error, is_after):
        def call(*arguments, **options):
            with self._lock:
                is_struck = self._left is not None and next(self._left) == 0
            if not is_struck:
                return function(*arguments, **options)
            self.struck = function.__name__
            if is_after:
                function(*arguments, **options)
            raise error

        return call

    @contextlib.contextmanager
    def failing(self, nth):
        self._left, self.struck = itertools.count(nth, -1), None
        with contextlib.suppress(*FAILURES):
            yield
        self._left = None


@pytest.fixture(params=["before", pytest.param("after", marks=pytest.mark.long)])
def saboteur(request, monkeypatch):
    # So that the few commits of a test include a merge of packs.
    monkeypatch.setattr(merging, "_MERGE_COUNT", 2)
    return Saboteur(monkeypatch, request.param == "after")


def tiers_at(folder, bucket):
    location = Location(bucket.bucket, bucket.endpoint_url, prefix=f"{folder.name}/")
    return Bucket(location, NETWORK.id), Archive(folder / "archive.git", NETWORK.id)


@pytest.mark.long
async def test_a_publish_and_its_replication(saboteur, tmp_path, bucket):
    struck = set()
    for nth in itertools.count():
        folder, acknowledged = tmp_path / str(nth), []
        tiers = tiers_at(folder, bucket)
        async with opened_stack(folder, *tiers) as stack:
            with saboteur.failing(nth):
                for record in HISTORY.records[:3]:
                    await stack.ingest.originate(record)
                    acknowledged.append(record)
                    await stack.drain()
        async with opened_stack(folder, *tiers) as stack:
            assert await stack.scrub() == [], nth
            assert stack.writer.length == len(acknowledged) and all(map(stack.in_lmdb, acknowledged))
            await stack.ingest.originate(*HISTORY.records[:3])
            await stack.drain()
            assert await stack.scrub() == [], nth
            assert [dict(tier.scan()) for tier in tiers] == [raws(HISTORY.records[:3])] * 2
        if saboteur.struck is None:
            break
        struck.add(saboteur.struck)
    assert struck >= {"commit", "fsync", "replace", "unlink", "create_reference", "_make_api_call"}


@pytest.mark.long
async def test_a_recovery(saboteur, tmp_path, bucket, monkeypatch):
    monkeypatch.setattr("node.recovery.record_import._BATCH_RECORDS", 8)
    s3, git = tiers_at(tmp_path, bucket)
    s3.put(raws(HISTORY.records[::2]))
    git.put(raws(HISTORY.records[1::2]))
    sources, struck = {"s3": s3, "git": git}, set()
    for nth in itertools.count():
        async with opened_stack(tmp_path / str(nth)) as stack:
            with saboteur.failing(nth):
                report = await RecordImport(stack.ingest).run(sources)
                assert stack.writer.length == len(HISTORY.records) or not report.is_whole
        async with opened_stack(tmp_path / str(nth)) as stack:
            assert await stack.scrub() == [], nth
            assert (await RecordImport(stack.ingest).run(sources)).is_whole
            assert all(map(stack.in_lmdb, HISTORY.records))
            with stack.ingest.views() as views:
                assert views.status_of(HISTORY.sealed.id).status == "canonical"
        if saboteur.struck is None:
            break
        struck.add(saboteur.struck)
    assert struck == {"commit", "_make_api_call"}


@pytest.mark.long
async def test_a_block(saboteur, tmp_path, bucket):
    records, victim = HISTORY.records[:3], HISTORY.records[1]

    async def block(stack):
        await stack.writer.write(lambda batch: blocking.add(batch, [victim.id], []))
        await blocking.apply(stack.ingest)
        await stack.drain()

    for nth in itertools.count():
        tiers = tiers_at(folder := tmp_path / str(nth), bucket)
        async with opened_stack(folder, *tiers) as stack:
            await stack.ingest.originate(*records)
            await stack.drain()
            with saboteur.failing(nth):
                await block(stack)
        async with opened_stack(folder, *tiers) as stack:
            await block(stack)
            assert await stack.scrub() == [], nth
        assert [dict(tier.scan()) for tier in tiers] == [raws(records[::2])] * 2
        assert victim.raw not in readable_in(folder / "store")
        assert sorted(path.name for path in folder.iterdir()) == ["archive.git", "store"]
        if saboteur.struck is None:
            break
