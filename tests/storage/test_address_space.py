"""LMDB's map, on a machine with little address space, and when it is full."""

import contextlib
import resource
import subprocess
import sys
import threading

import lmdb
import pytest

from storage.errors import StoreError
from storage.local import Batch, Local
from tests.support.daemons import NO_SANDBOX
from tests.support.programs import ROOT
from tests.support.samples import paper_text

LIMIT_BYTES = 8 * 2**30
ROW = bytes(range(256)) * 1024

FILL = """
import resource, sys
from pathlib import Path
import storage.local
from storage.errors import StoreError

storage.local._MAP_BYTES = 2**22
local = storage.local.Local(Path(sys.argv[1]))
def put(key):
    batch = storage.local.Batch(None)
    batch.put("records", key, bytes(2**18))
    local.commit(batch)

taken = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
hard = resource.getrlimit(resource.RLIMIT_AS)[1]
resource.setrlimit(resource.RLIMIT_AS, (taken + 2**24, hard))
try:
    for count in range(1000):
        put(str(count))
except StoreError as error:
    print(error)
with local.read() as snapshot:
    assert len(list(snapshot.record_keys())) == count > 16
resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
put("more")
"""


def put(local, key, value=ROW):
    (batch := Batch(None)).put("records", key, value)
    local.commit(batch)


@pytest.fixture
def small(tmp_path, monkeypatch):
    monkeypatch.setattr("storage.local._MAP_BYTES", len(ROW))
    with contextlib.closing(Local(tmp_path / "store")) as local:
        yield local


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps to RLIMIT_AS")
def test_a_node_runs_blocks_and_recovers_in_8_gib_with_a_store_that_records_a_terabyte(daemons):
    def limited(node):
        command = node.command
        node.command = lambda *words: [
            "sh",
            "-c",
            f'ulimit -v {LIMIT_BYTES // 1024}; exec "$@"',
            "-",
            *command(*words),
        ]
        return node

    node = daemons.new(**NO_SANDBOX).up()
    first = node.publish(paper_text(1))
    node.stop()
    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        with lmdb.open(str(node.home.store), map_size=2**40, max_dbs=8) as env, env.begin(write=True) as txn:
            txn.put(b"brief", b"")
            txn.delete(b"brief")
    limited(node).up().await_status("papers", second := node.publish(paper_text(2)), "canonical")
    assert node.post("/v1/blocks", {"ids": [second]}).json["pending"] == {}
    assert node.get(f"/v1/papers/{first}")
    records = node.status()["records"]
    node.stop()
    status, report = limited(daemons.new("other")).answer("recover", "--from", node.home.store)
    assert (status, report["blocked"]) == (0, 1) and report["restored"] >= records - 1


def test_the_map_grows_under_readers_and_for_a_commit_that_is_larger_than_it(small):
    stop, seen = threading.Event(), []

    def read():
        while not stop.wait(0.001):
            with small.read() as txn:
                seen.append(txn.get("records", "0") == ROW)
        seen.append("stopped")

    put(small, "0")
    (reader := threading.Thread(target=read)).start()
    try:
        for number in range(1, 40):
            put(small, str(number), ROW * (1 + number % 5))
    finally:
        stop.set()
        reader.join()
    assert all(seen) and seen[-1] == "stopped"
    small.copy_compactly()
    small.switch_to_copy()
    with small.read() as txn:
        assert dict(txn.scan("records", "")) == {str(n): ROW * (1 + n % 5) for n in range(40)}


def test_a_read_that_does_not_end_fails_the_write_and_is_not_disturbed(small, monkeypatch):
    monkeypatch.setattr("storage.local._MAX_GROWTH_WAIT_S", 0.01)
    put(small, "first", b"value")
    with small.read() as txn:
        with pytest.raises(StoreError, match="a long read"):
            put(small, "second", ROW * 2)
        assert dict(txn.scan("records", "")) == {"first": b"value"}
    put(small, "second", ROW * 2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps to RLIMIT_AS")
def test_a_map_that_cannot_grow_says_why_and_loses_nothing(tmp_path):
    result = subprocess.run([sys.executable, "-c", FILL, tmp_path], capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    assert "address space" in result.stdout
