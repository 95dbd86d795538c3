import asyncio
import random

import lmdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.record import sign
from protocol.wire import Cursor
from storage import log
from storage.errors import Incomplete, StoreDamaged, StoreError
from storage.local import Batch, Local
from storage.memory import MemoryCache
from storage.old_store import opened_store
from storage.writer import Writer
from tests.support.damage import flipped, rewrite, tamper
from tests.support.samples import Network

NETWORK = Network()
PAPERS = [NETWORK.paper(f"paper {number}") for number in range(5)]


@pytest.fixture
async def writer(tmp_path):
    opened = Writer(Local(tmp_path / "store"))
    yield opened
    await opened.close()


class Nothing:
    def get(self, space, key):
        return None

    def scan(self, space, prefix, start=""):
        return iter(())


changes = st.lists(st.tuples(st.text("ab/", min_size=1, max_size=3), st.none() | st.binary(max_size=2)))


@given(changes, changes)
def test_a_batch_reads_as_its_changes_laid_over_its_base(first, second):
    expected, batch = {}, Nothing()
    for layer in (first, second):
        batch = Batch(batch)
        for key, value in layer:
            expected[key] = value
            batch.delete("views", key) if value is None else batch.put("views", key, value)
    assert all(batch.get("views", key) == value for key, value in expected.items())
    under = sorted((key[1:], value) for key, value in expected.items() if key[0] == "a" and value is not None)
    assert list(batch.scan("views", "a")) == under
    assert list(batch.scan("views", "a", start="b")) == [row for row in under if row[0] >= "b"]


async def test_writes_that_wait_share_one_commit_and_are_answered_after_it(writer, monkeypatch):
    events, commit = [], writer.local.commit
    monkeypatch.setattr(writer.local, "commit", lambda batch: (commit(batch), events.append("commit")))

    async def write(paper):
        events.append(await writer.write(lambda batch: log.append(batch, paper, own=True)))

    await asyncio.gather(*map(write, PAPERS))
    assert events == ["commit", 1, 2, 3, 4, 5]


async def test_a_job_that_fails_leaves_nothing_and_spoils_no_other(writer):
    def failing(batch):
        log.append(batch, PAPERS[0], own=True)
        raise KeyError

    good = writer.write(lambda batch: log.append(batch, PAPERS[1], own=True))
    failed, position = await asyncio.gather(writer.write(failing), good, return_exceptions=True)
    assert (type(failed), position) == (KeyError, 1)
    with writer.local.read() as txn:
        assert log.read(txn, PAPERS[0].id) is None


def test_the_digest_ignores_order_and_the_running_hash_does_not():
    heads = []
    for papers in (PAPERS, PAPERS[::-1], PAPERS[1:]):
        batch = Batch(Nothing())
        for paper in papers:
            log.append(batch, paper, own=False)
        heads.append(log.head(batch))
    assert heads[0].digest == heads[1].digest != heads[2].digest
    assert heads[0].hash != heads[1].hash


async def test_a_cursor_of_another_log_is_not_taken_for_a_place_in_this_one(writer):
    await writer.write(lambda batch: [log.append(batch, paper, own=False) for paper in PAPERS])
    with writer.local.read() as txn:
        (third,) = log.entries(txn, 2, 1)
        assert log.entry_at(txn, third.cursor).id == PAPERS[2].id
        assert log.entry_at(txn, Cursor(position=3)) is None
        assert log.entry_at(txn, Cursor(position=9, hash=third.hash)) is None


@pytest.mark.parametrize("space", ["records", "log", "views", "state"])
@pytest.mark.parametrize("value", [b"its value", b"a value that compresses " * 100], ids=["short", "long"])
def test_a_flipped_bit_in_any_row_is_found(tmp_path, space, value):
    local, batch = Local(tmp_path), Batch(Nothing())
    batch.put(space, "a/row", value)
    local.commit(batch)
    with local.read() as txn:
        assert txn.get(space, "a/row") == value and list(txn.scan(space, "a/")) == [("row", value)]
    tamper(local, space, "a/row", flipped)
    with local.read() as txn:
        for read in (lambda: txn.get(space, "a/row"), lambda: list(txn.scan(space, "a/"))):
            with pytest.raises(StoreDamaged, match="checksum"):
                read()
    local.close()


def test_a_file_that_ends_in_free_pages_is_not_taken_for_one_that_is_cut_short(tmp_path):
    with lmdb.open(str(tmp_path), map_size=2**30, max_dbs=8) as env:
        space = env.open_db(b"views")
        for size in (10, 10, 10, 100_000):
            with env.begin(space, write=True) as txn:
                txn.put(b"brief", bytes(size))
                txn.delete(b"brief")
        assert (tmp_path / "data.mdb").stat().st_size < env.info()["last_pgno"] * env.stat()["psize"]
    Local(tmp_path).close()


def test_records_are_found_in_a_file_that_lmdb_cannot_read(tmp_path):
    records = [
        *PAPERS,
        sign(PAPERS[0].body, NETWORK.keys[0], host=NETWORK.keys[1], network=NETWORK.id, time=1),
    ]
    records += [NETWORK.paper("x" * size) for size in (1, 5000, 100_000)]
    records += [NETWORK.paper(random.Random(size).randbytes(size).hex()) for size in range(100, 3000, 100)]
    local, batch = Local(tmp_path), Batch(Nothing())
    for record in records:
        log.append(batch, record, own=False)
    local.commit(batch)
    local.close()
    rewrite(tmp_path / "data.mdb", lambda data: bytes(8192) + data[8192:])
    found = {}
    with opened_store(tmp_path) as wreck, pytest.raises(Incomplete):
        found.update(wreck.scan())
    assert found == {record.id: record.raw for record in records}


def test_a_store_of_a_later_format_is_not_opened(tmp_path):
    local, batch = Local(tmp_path), Batch(Nothing())
    batch.put("state", "format", b"3")
    local.commit(batch)
    local.close()
    with pytest.raises(StoreError, match="upgrade"):
        Local(tmp_path)


def test_memory_drops_the_least_recently_used_to_stay_within_its_bytes():
    memory, papers = MemoryCache(35_000), {name: NETWORK.paper(name * 1500) for name in "abcd"}
    for name in "abcad":
        memory.put(name, papers[name])
    assert [name for name in "abcd" if memory.get(name)] == ["a", "c", "d"]
    larger = NETWORK.paper("x" * 4000)
    memory.put("d", larger)
    assert [memory.get(name) for name in "acd"] == [None, papers["c"], larger]
    assert memory._entries.currsize <= 35_000


def test_a_closed_transaction_that_is_still_referred_to_takes_no_readers_place(tmp_path):
    local, kept = Local(tmp_path / "store"), []
    for _ in range(300):
        with local.read() as txn:
            assert dict(txn.scan("state", "format"))
        kept.append(txn)
    local.close()


def commit(local, space, rows):
    with local.read() as txn:
        batch = Batch(txn)
    batch.changes[space] = rows
    local.commit(batch)


def test_a_damaged_key_costs_a_compact_copy_no_other_row(tmp_path):
    local, names = Local(tmp_path / "store"), [f"row {number:03}" for number in range(100)]
    commit(local, "records", dict.fromkeys(names, b"value"))
    local.close()
    data = local.path / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"row 010", b"zow 010"))
    local = Local(local.path)
    local.copy_compactly()
    local.switch_to_copy()
    with local.read() as txn:
        assert [name for name in names if txn.get("records", name) != b"value"] == ["row 010"]
    local.close()


def test_a_compact_copy_has_every_row_and_no_scrap_of_a_deleted_one(tmp_path):
    local = Local(tmp_path / "store")
    secrets = {f"secret {number}": b"FORBIDDEN " * 20 for number in range(200)}
    # Each of the first 20 takes a page of its own, and leaves some of it unused.
    kept = {f"{number:02}": bytes([number]) * (2200 if number < 20 else 900_000) for number in range(40)}
    commit(local, "views", secrets)
    commit(local, "records", kept)
    commit(local, "views", dict.fromkeys(secrets))
    local.copy_compactly()
    local.switch_to_copy()
    with local.read() as txn:
        assert dict(txn.scan("records", "")) == kept
    local.close()
    assert (local.path / "data.mdb").read_bytes().count(b"FORBIDDEN") == 0
