"""Blocks, quotas and full disks, on real daemons."""

import os
import shutil
import subprocess

import pytest

from cli.demo.process import wait_until
from storage.bucket import Bucket
from tests.support.daemons import NO_SANDBOX, await_rest, start_connected
from tests.support.damage import readable_in
from tests.support.git_server import bare_repository, everything_in
from tests.support.programs import missing, s3_settings
from tests.support.samples import paper_text


@pytest.mark.long
def test_a_block_leaves_no_trace_in_any_tier_and_outlasts_sync_and_recovery(daemons, bucket, tmp_path):
    peer, node = daemons.testnet(1, 1, **NO_SANDBOX)
    remote = bare_repository(tmp_path / "remote.git")
    node.environment |= s3_settings(bucket) | {"CLAWNODE_STORAGE__GIT__REMOTE": str(remote)}
    start_connected([peer, node])
    _, spammer = peer.answer("agent", "add", "spammer")

    def spam(number):
        body = {"content": paper_text(f"FORBIDDEN {number}")}
        return peer.http("POST", "/v1/papers", body, token=spammer["token"]).json["id"]

    kept, single, spammed = peer.publish(paper_text(1)), node.publish(paper_text("FORBIDDEN")), spam(1)
    paper, *_ = (node.await_status("papers", one, "canonical") for one in (kept, single, spammed))
    await_rest([peer, node])
    raw = node.http("GET", f"/v1/records/{single}").body
    assert b"FORBIDDEN" in everything_in(remote) and b"FORBIDDEN" in readable_in(node.home.store)
    assert "cannot be blocked" in node.cli("block", paper["reviews"][0]["id"]).stderr
    agent = node.answer("agent", "add", "an agent")[1]["token"]
    assert node.http("POST", "/v1/blocks", {"ids": [kept]}, token=agent).status == 403

    code, blocked = node.answer("block", single[:20], "--author", spammer["did"])
    assert (code, blocked["removed"], blocked["pending"]) == (0, sorted([single, spammed]), {})
    gone = [single, spammed, peer.await_status("papers", spam(2), "canonical")["id"]]
    network = await_rest([peer, node])[0]["network"]
    assert node.answer("block", "--list")[1]["removed"] == sorted(gone)
    assert node.cli("export", tmp_path / "export").returncode == node.answer("scrub")[0] == 0
    files = [readable_in(node.home.store), *(file.read_bytes() for file in node.home.store.rglob("*"))]
    objects = [raw for _, raw in Bucket(bucket, network).scan()]
    for content in (*files, *objects, everything_in(node.home.archive), everything_in(remote, "--all")):
        assert b"FORBIDDEN" not in content
    assert node.post("/v1/records", raw, content_type="application/cbor").status == 451
    assert node.post("/v1/papers", {"content": paper_text("FORBIDDEN")}).status == 451

    node.stop()
    for source in (remote, "s3", tmp_path / "export"):
        for folder in (node.home.store, node.home.archive):
            shutil.rmtree(folder, ignore_errors=True)
        settings = s3_settings(bucket) if source == "s3" else {}
        node = daemons.at(node.home, **settings)
        code, report = node.answer("recover", "--from", source)
        assert (code, report["blocked"]) == (0, 3)
    await_rest([peer, node.up()])
    assert [item["id"] for item in node.get("/v1/papers")["items"]] == [kept]
    assert {
        node.http("GET", f"/v1/{route}/{one}").status for one in gone for route in ("papers", "records")
    } == {451}


def fill(node):
    """Publishes papers that do not compress until one is refused."""
    ids = []
    while (
        reply := node.post(
            "/v1/papers", {"content": f"{paper_text(len(ids))}\n```\n{os.urandom(50_000).hex()}"}
        )
    ).status == 201:
        ids.append(reply.json["id"])
    assert (reply.status, len(ids) > 3) == (507, True), reply.body
    return ids, reply.json["detail"]


@pytest.mark.long
def test_a_quota_stops_new_work_and_leaves_room_for_the_ledger(daemons):
    node, peer = daemons.testnet(1, 1, **NO_SANDBOX)
    node.environment["CLAWNODE_STORAGE__QUOTA_MB"] = "9"
    # Until the charter's data is archived, the quota counts it at more than it will take.
    await_rest([node.up()])
    ids, detail = fill(node)
    assert "storage.quota_mb" in detail
    for paper_id in ids:
        node.await_status("papers", paper_id, "canonical")
    (status,) = await_rest([node])
    on_disk = sum(
        file.stat().st_size for part in (node.home.store, node.home.archive) for file in part.rglob("*.*")
    )
    assert on_disk <= 9 * 2**20 and "quota" in status["storage"]["trouble"]
    assert node.cli("withdraw", ids[0]).returncode == 0

    large = peer.up().publish(f"{paper_text('large')}\n```\n{os.urandom(450_000).hex()}")
    wait_until(
        lambda: any(one["passed_over"] for one in node.status()["sync"]), "the record to be passed over"
    )
    node.stop()
    node.environment["CLAWNODE_STORAGE__QUOTA_MB"] = "100"
    node.up()
    peer.await_status("papers", large, "canonical")


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], capture_output=True
    ).returncode:
        missing("a small disk cannot be mounted: that takes root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.long
def test_a_full_disk_gives_507_and_reads_go_on(small_disk, daemons):
    node = daemons.new("disk/home", **NO_SANDBOX)
    node.log = daemons.folder / "log"
    ids, detail = fill(node.up())
    assert "disk is full" in detail
    papers = [node.await_status("papers", paper_id, "canonical") for paper_id in ids]
    await_rest([node])

    # Another program takes even the room that was kept.
    with pytest.raises(OSError, match="No space"):
        (small_disk / "another's").write_bytes(bytes(40 * 2**20))
    assert node.post("/v1/papers", {"content": paper_text("no room")}).status == 507
    advice = node.cli("doctor").stdout
    assert "disk-full" in advice and "disk-full" in node.in_process("status") and "--repair" not in advice
    assert {
        node.post(f"/v1/papers/{paper_id}/withdraw", {"reason": "x" * 999}).status for paper_id in ids[1:]
    } <= {201, 507}
    assert node.get(f"/v1/papers/{ids[0]}") == papers[0]
    (small_disk / "another's").write_bytes(b"")
    subprocess.run(["mount", "-o", "remount,size=100m", small_disk], check=True)
    node.await_status("papers", node.publish(paper_text("room again")), "canonical")
    await_rest([node])
    wait_until(lambda: node.status()["health"]["state"] == "warning", "the failures to end")
    assert node.answer("scrub")[0] == 0


@pytest.mark.long
def test_a_low_disk_stops_a_strangers_paper_until_there_is_room(small_disk, daemons):
    daemons.folder = small_disk
    subprocess.run(["mount", "-o", "remount,size=72m", small_disk], check=True)
    node, stranger = daemons.testnet(1, 1, **NO_SANDBOX)
    paper = start_connected([node, stranger])[1].publish(paper_text("a stranger's"))
    wait_until(
        lambda: any(one["passed_over"] for one in node.status()["sync"]), "the paper to be passed over"
    )
    node.await_status("papers", node.publish(paper_text("its own")), "canonical")
    assert node.http("GET", f"/v1/papers/{paper}").status == 404
    subprocess.run(["mount", "-o", "remount,size=200m", small_disk], check=True)
    node.await_status("papers", paper, "canonical")
