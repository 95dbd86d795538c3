"""What makes the store and the archive small, and that it costs no record and hides no blocked byte."""

import contextlib
import hashlib
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.review import Basis, Review
from storage import log, pieces, schema
from storage.compression import FOR_RECORDS, FOR_ROWS
from storage.errors import Incomplete, StoreError
from storage.git import deltas, packs
from storage.git.archive import Archive
from storage.local import Batch, Local
from storage.old_store import OldStore
from tests.support.damage import flipped, readable_in, tamper
from tests.support.programs import program
from tests.support.stack import NETWORK, raws


def noise(size):
    return random.Random(size).randbytes(size).hex()


PAPERS = [NETWORK.paper(noise(size)) for size in (1500, 1600, 1700)]


def write(local, change):
    with local.read() as txn:
        change(batch := Batch(txn))
    local.commit(batch)


@pytest.fixture
def local(tmp_path):
    with contextlib.closing(Local(tmp_path / "store")) as opened:
        write(opened, lambda batch: [log.append(batch, one, own=False) for one in PAPERS])
        yield opened


def test_the_dictionaries_never_change():
    digest = hashlib.sha256(FOR_ROWS.dictionary + FOR_RECORDS.dictionary).hexdigest()
    assert digest == "7d664dbe9a1e29791af882c1c9834157f705370556acfdf823816d1465ff13b1"


def test_pieces_of_any_total_size_come_back(local):
    with local.read() as txn:
        batch, sizes = Batch(txn), range(pieces.PIECE_BYTES - 10, pieces.PIECE_BYTES)
        for size in sizes:
            pieces.write(batch, size, raw := random.Random(size).randbytes(size))
            assert pieces.read(batch, size) == raw
    assert b"" in batch.changes["records"].values()


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("damage", [flipped, lambda row: None], ids=["flipped", "deleted"])
def test_damage_to_any_piece_costs_one_record_until_it_is_repaired(local, number, damage):
    tamper(local, "records", pieces._key(2, number), damage)
    assert dict(OldStore(local).scan()) == raws(PAPERS) | {PAPERS[1].id: None}
    write(local, lambda batch: log.repair(batch, PAPERS[1]))
    assert dict(OldStore(local).scan()) == raws(PAPERS)


def test_a_store_with_a_damaged_log_gives_up_its_records_and_says_if_one_has_no_name(local):
    tamper(local, "log", f"line/{2:016d}", flipped)
    assert dict(OldStore(local).scan()) == raws(PAPERS)
    tamper(local, "records", pieces._key(2, 0), flipped)
    found = {}
    with pytest.raises(Incomplete):
        found.update(OldStore(local).scan())
    assert found == raws(PAPERS[::2])


def test_an_erased_record_leaves_no_piece_in_a_compact_copy_even_past_a_gap(local):
    with local.read() as txn:
        stored = [schema.RECORDS.get(txn, pieces._key(2, number)) for number in range(3)]
    write(local, lambda batch: schema.SUMMARIES.put(batch, "any", b"FORBIDDEN title " * 50))
    traces = [*stored, PAPERS[1].raw, b"FORBIDDEN title " * 50]
    assert [one in readable_in(local.path) for one in traces] == [True] * 5
    tamper(local, "records", pieces._key(2, 1), lambda row: None)
    write(local, lambda batch: (log.erase(batch, PAPERS[1].id), schema.SUMMARIES.delete(batch, "any")))
    local.copy_compactly()
    local.switch_to_copy()
    assert [one in readable_in(local.path) for one in traces] == [False] * 5
    assert dict(OldStore(local).scan()) == raws(PAPERS[::2])


def test_a_store_of_the_first_format_changes_it_with_its_first_commit_and_not_before(tmp_path, monkeypatch):
    with contextlib.closing(Local(tmp_path)) as local:
        write(local, lambda batch: schema.FORMAT.put(batch, b"1"))
    with contextlib.closing(Local(tmp_path)) as local:
        with pytest.raises(StoreError):
            write(local, lambda batch: schema.SUMMARIES.put(batch, "too long a key" * 1000, b""))
        with local.read() as txn:
            assert schema.FORMAT.get(txn) == b"1"
        write(local, lambda batch: log.append(batch, PAPERS[0], own=False))
        with local.read() as txn:
            assert schema.FORMAT.get(txn) == b"2"


@given(st.lists(st.tuples(st.binary(max_size=200), st.sampled_from(["both", "both", "base", "content"]))))
def test_a_delta_gives_the_content_back(parts):
    base, content = (b"".join(one for one, where in parts if where != other) for other in ("content", "base"))
    delta = deltas.between(base, content)
    assert delta is None or deltas.applied(base, delta) == content


def reviews_of(paper):
    review = Review(
        subject=paper.id,
        about=paper.kind,
        basis=Basis(charter=NETWORK.id),
        verdict="accept",
        rules="test/1",
        reasons=[],
        evidence={"text": random.Random(paper.id).randbytes(2000)},
    )
    return [NETWORK.sign(review, validator) for validator in range(4)]


@pytest.mark.parametrize("per_commit", [1, 5])
def test_reviews_and_earlier_trees_become_deltas_that_git_reads_and_a_wreck_gives_up(tmp_path, per_commit):
    archive, papers = (
        Archive(tmp_path / "archive.git", NETWORK.id),
        [NETWORK.paper(str(n)) for n in range(16)],
    )
    records = [record for paper in papers for record in (paper, *reviews_of(paper))]
    for start in range(0, len(records), per_commit):
        archive.put(raws(records[start : start + per_commit]))
    indexes = list(archive.path.glob("objects/pack/*.idx"))
    git = [program("git"), "-C", archive.path]
    subprocess.run([*git, "fsck", "--strict"], check=True)
    listed = subprocess.check_output([*git, "verify-pack", "--verbose", *indexes], text=True).splitlines()
    # A delta's line also has its depth and its base.
    kinds = [words[1] for words in map(str.split, listed) if len(words) == 7]
    assert kinds.count("tree") > 16 and kinds.count("blob") > 16 * 3
    assert dict(archive.scan()) == raws(records)
    for index in indexes:
        index.unlink()
    found = {blob for index in indexes for blob in packs.readable_blobs(index.with_suffix(".pack"))}
    assert found >= {record.raw for record in records}


def test_a_delta_follows_a_long_object_through_many_edits():
    parts = [noise(size).encode() for size in range(500, 550)]
    base, content = b"".join(parts), b"an edit".join(parts)
    delta = deltas.between(base, content)
    assert len(delta) < len(content) // 50 and deltas.applied(base, delta) == content


def test_a_wreck_does_not_give_up_a_file_that_only_looks_like_a_record(tmp_path):
    archive = Archive(tmp_path / "archive.git", NETWORK.id)
    archive.put(raws(PAPERS[:1]))
    forged = flipped(PAPERS[1].raw, len(PAPERS[1].raw) - 1)
    subprocess.run(
        [program("git"), "-C", archive.path, "hash-object", "-w", "--stdin"], input=forged, check=True
    )
    (archive.path / "refs/heads/main").unlink()
    found = {}
    with pytest.raises(Incomplete):
        found.update(archive.scan())
    assert found == raws(PAPERS[:1])
