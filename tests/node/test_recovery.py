import json
import shutil

import pytest

from cli.demo.process import wait_until
from protocol.record import parse
from storage.archive import Archive
from storage.bucket import Bucket
from tests.support.daemons import await_rest, start_connected
from tests.support.programs import free_port, minio_at, new_bucket, s3_settings
from tests.support.samples import paper_text

NO_SANDBOX = {"CLAWNODE_SANDBOX__BACKEND": "none"}


def everything(node):
    papers = [node.get(f"/v1/papers/{item['id']}") for item in node.get("/v1/papers")["items"]]
    status = node.status()
    return {"papers": papers} | {name: status[name] for name in ("network", "records", "digest", "ledger")}


def fill(node):
    """Three heights of the ledger, and a rejection."""
    node.publish("# A stub\n")
    for number in range(3):
        node.await_status("papers", node.publish(paper_text(number)), "canonical")
    await_rest([node])
    return everything(node)


def recover(node, source, *flags):
    result = node.cli("recover", "--from", source, "--json", *flags)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


@pytest.fixture(scope="module")
def lost(shared_daemons):
    """A stopped node, and all that it held."""
    node = shared_daemons.new("lost", **NO_SANDBOX).up()
    held = fill(node)
    node.stop()
    return node, held


def copy_of(lost, daemons, *without):
    node = daemons.new("copy", **NO_SANDBOX)
    shutil.copytree(lost[0].home.path, node.home.path, ignore=shutil.ignore_patterns(*without))
    return node


@pytest.mark.parametrize("form", ["{}", "file://{}"])
def test_git_alone_fills_a_new_home_and_a_second_run_adds_nothing(lost, daemons, form):
    node, source = daemons.new(), form.format(lost[0].home.archive)
    code, report = recover(node, source)
    assert (code, report["restored"], report["damaged"], report["missing"]) == (0, lost[1]["records"], [], [])
    assert recover(node, source)[1]["restored"] == 0
    assert everything(node.up()) == lost[1]
    assert node.status()["role"] == "mirror"


@pytest.mark.parametrize("without", [["store"], ["store", "network.json"], ["archive.git"]], ids=str)
def test_a_start_rebuilds_the_part_that_is_gone_from_the_other(lost, daemons, without):
    node = copy_of(lost, daemons, *without).up()
    assert everything(node) == lost[1]
    node.await_status("papers", node.publish(paper_text("after"), "?wait=tiers"), "canonical")
    (status,) = await_rest([node])
    assert len(list(Archive(node.home.archive, status["network"]).ids())) == status["records"]


def test_damage_is_reported_by_id_and_the_rest_is_restored(lost, daemons):
    node = copy_of(lost, daemons, "store")
    archive, victim = Archive(node.home.archive, lost[1]["network"]), lost[1]["papers"][0]["id"]
    raw = archive.get(victim)
    archive.put({victim: raw[:-1] + bytes([raw[-1] ^ 1])})
    code, report = recover(node, node.home.archive)
    assert (code, report["damaged"], report["restored"]) == (1, [victim], lost[1]["records"] - 1)
    assert recover(node, lost[0].home.archive) == (
        0,
        report | {"restored": 1, "held": lost[1]["records"] - 1, "damaged": []},
    )


def test_a_record_that_others_cite_is_reported_missing(lost, daemons, tmp_path):
    whole, partial = (
        Archive(path, lost[1]["network"]) for path in (lost[0].home.archive, tmp_path / "partial.git")
    )
    paper = lost[1]["papers"][0]
    gone = sorted([paper["id"], lost[1]["papers"][1]["reviews"][0]["id"]])
    partial.put({record_id: whole.get(record_id) for record_id in whole.ids() if record_id not in gone})
    code, report = recover(daemons.new(), partial.path)
    assert (code, report["missing"]) == (1, gone)
    assert "the entry lists reviews that are not held" in report["unadmitted"].values()


def test_a_source_that_will_not_do_changes_nothing(lost, daemons, tmp_path):
    (node,) = daemons.testnet(1)
    sources = {
        lost[0].home.archive: "use a new --home",
        "s3": "no bucket",
        tmp_path / "absent": "does not exist",
        tmp_path: "git repository",
    }
    for source, cause in sources.items():
        result = node.cli("recover", "--from", source)
        assert result.returncode == 1 and cause in result.stderr
    assert node.up().status()["records"] == 6


def test_s3_alone_brings_a_validator_back_with_its_key(daemons, bucket):
    node = daemons.new(**s3_settings(bucket), **NO_SANDBOX).up()
    held, key = fill(node), node.home.key.read_text()
    node.stop()
    shutil.rmtree(node.home.path)
    code, report = recover(node, "s3")
    assert (code, report["restored"]) == (0, held["records"])
    node.home.key.write_text(key)
    assert everything(node.up()) == held
    node.await_status("papers", node.publish(paper_text("after")), "canonical")


def test_publishing_goes_on_while_s3_is_down_and_the_backlog_drains_after_a_restart(daemons, tmp_path):
    port = free_port()
    with minio_at(tmp_path, port) as endpoint:
        bucket = new_bucket(endpoint)
    node = daemons.new(**s3_settings(bucket), **NO_SANDBOX).up()
    wait_until(lambda: node.status()["tiers"]["s3"]["trouble"], "the cause of the lag")
    late = node.post("/v1/papers?wait=tiers&timeout_s=1", {"content": paper_text(1)})
    assert (late.status, bucket.bucket in late.json["tiers"]["s3"]) == (504, True)
    node.await_status("papers", late.json["id"], "canonical")
    node.stop()
    with minio_at(tmp_path, port):
        (status,) = await_rest([node.up()])
        assert len(list(Bucket(bucket, status["network"]).ids())) == status["records"]


def test_a_rebuilt_validator_sits_out_a_height_when_another_cannot_be_heard(daemons):
    """Seven validators, so that five go on deciding with one down and one holding back."""
    *others, rebuilt, _ = daemons.testnet(7, **NO_SANDBOX)
    shutil.rmtree(rebuilt.home.store)
    start_connected([*others, rebuilt])
    wait_until(
        lambda: "height 1 is decided without it" in (rebuilt.status()["ledger"]["holding"] or ""), "the hold"
    )
    rebuilt.await_status("papers", others[0].publish(paper_text(1)), "canonical")
    wait_until(lambda: rebuilt.status()["ledger"]["holding"] is None, "the hold to end")
    status = await_rest([*others, rebuilt])[0]
    archive = Archive(rebuilt.home.archive, status["network"])
    own = [
        record for record in map(parse, map(archive.get, archive.ids())) if record.signer == rebuilt.key.did
    ]
    assert [record.kind for record in own] == ["review"]
    others.pop().stop()
    rebuilt.await_status("papers", others[0].publish(paper_text(2)), "canonical")


def test_the_operator_can_override_the_hold(daemons):
    *others, rebuilt, absent = daemons.testnet(4, **NO_SANDBOX)
    shutil.rmtree(rebuilt.home.store)
    start_connected([*others, rebuilt])
    paper_id = rebuilt.await_status("papers", others[0].publish(paper_text(1)), "promoted")["id"]
    assert absent.key.did in rebuilt.status()["ledger"]["holding"]
    rebuilt.stop()
    rebuilt.up("--vote-now").await_status("papers", paper_id, "canonical")
