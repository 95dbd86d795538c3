import contextlib
import shutil
import signal
import subprocess

import pytest

from cli.demo.process import wait_until
from node.updates.tasks.starter import starter_collections, starter_suite
from protocol.record import parse
from storage.git.archive import Archive
from storage.local import Batch, Local
from tests.support.daemons import NO_SANDBOX, await_rest, start_connected
from tests.support.damage import flip_in_file
from tests.support.programs import free_port, program
from tests.support.samples import paper_text


def fill(node):
    """Three heights of the ledger, and a rejection."""
    node.publish("# A stub\n")
    for number in range(3):
        node.await_status("papers", node.publish(paper_text(number)), "canonical")
    await_rest([node])
    return node.everything()


def recover(node, source, *flags):
    return node.answer("recover", "--from", source, *flags)


@pytest.fixture(scope="module")
def lost(shared_daemons):
    """A stopped node, and all that it held."""
    node = shared_daemons.new("lost", **NO_SANDBOX).up()
    held = fill(node)
    node.stop()
    return node, held


def promoted(lost):
    return [one for one in lost[1]["subjects"] if one["status"] == "canonical"]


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
    assert node.up().everything() == lost[1]
    assert node.status()["role"] == "mirror"


@pytest.mark.parametrize("without", [["store"], ["store", "network.json"], ["archive.git"]], ids=str)
def test_a_start_rebuilds_the_part_that_is_gone_from_the_other(lost, daemons, without):
    node = copy_of(lost, daemons, *without).up()
    assert node.everything() == lost[1]
    node.await_status("papers", node.publish(paper_text("after"), "?wait=tiers"), "canonical")
    (status,) = await_rest([node])
    assert len(list(Archive(node.home.archive, status["network"]).ids())) == status["records"]


def test_damage_is_reported_by_id_and_the_rest_is_restored(lost, daemons):
    node = copy_of(lost, daemons, "store")
    archive, victim = Archive(node.home.archive, lost[1]["network"]), promoted(lost)[0]["id"]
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
    paper = promoted(lost)[0]
    gone = sorted([paper["id"], promoted(lost)[1]["reviews"][0]["id"]])
    partial.put({record_id: whole.get(record_id) for record_id in whole.ids() if record_id not in gone})
    code, report = recover(daemons.new(), partial.path)
    assert (code, report["missing"]) == (1, gone)
    assert "the entry lists reviews or consents that are not held" in report["unadmitted"].values()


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
    assert node.up().status()["records"] == 1 + len(starter_suite()[1]) + len(starter_collections()[1])


def test_a_clone_with_a_work_tree_and_another_store_are_sources_too(lost, daemons, tmp_path):
    subprocess.run([program("git"), "clone", "-q", lost[0].home.archive, tmp_path / "clone"], check=True)
    for name, source in (("a", tmp_path / "clone"), ("b", lost[0].home.store)):
        code, report = recover(daemons.new(name), source, "--network", lost[1]["network"][:12])
        assert (code, report["restored"]) == (0, lost[1]["records"])


def test_a_source_that_cannot_be_read_is_named_and_the_others_are_used(lost, daemons):
    url = f"http://me:secret@127.0.0.1:{free_port()}/archive.git"
    code, report = recover(daemons.new(), url, "--from", lost[0].home.archive)
    assert (code, report["restored"], "secret" in str(report)) == (1, lost[1]["records"], False)
    assert list(report["unread"]) == [url.replace("me:secret@", "")]


def test_views_of_another_version_are_rebuilt_at_start(lost, daemons):
    node = copy_of(lost, daemons)
    with contextlib.closing(Local(node.home.store)) as local, local.read() as txn:
        batch = Batch(txn)
        batch.put("state", "views", b"0")
        batch.put("views", f"summary/{promoted(lost)[0]['id']}", b"a row as an earlier version wrote it")
        local.commit(batch)
    assert node.up().everything() == lost[1]


def test_the_daemon_finds_and_repairs_a_flipped_bit_by_itself(lost, daemons):
    node = copy_of(lost, daemons)
    flip_in_file(node.home.store, promoted(lost)[0]["id"])
    node.environment["CLAWNODE_STORAGE__SCRUB_INTERVAL_HOURS"] = "0.0005"
    node.up()
    wait_until(lambda: (node.status()["storage"]["scrub"] or {}).get("repaired"), "the repair")
    assert node.answer("scrub")[1]["found"] == 0


@pytest.mark.long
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


@pytest.mark.long
def test_the_operator_can_override_the_hold(daemons):
    *others, rebuilt, absent = daemons.testnet(4, **NO_SANDBOX)
    shutil.rmtree(rebuilt.home.store)
    start_connected([*others, rebuilt])
    paper_id = rebuilt.await_status("papers", others[0].publish(paper_text(1)), "promoted")["id"]
    assert absent.key.did in rebuilt.status()["ledger"]["holding"]
    rebuilt.stop()
    rebuilt.up("--vote-now").await_status("papers", paper_id, "canonical")


@pytest.mark.long
def test_a_lone_validator_that_is_recovered_from_an_old_copy_hears_its_mirror_before_it_votes(
    daemons, tmp_path
):
    validator, mirror = nodes = start_connected(daemons.testnet(1, 1, **NO_SANDBOX))
    assert validator.cli("export", tmp_path / "old").returncode == 0
    sealed = mirror.await_status("papers", validator.publish(paper_text(1)), "canonical")["id"]
    validator.stop()
    mirror.process.send_signal(signal.SIGSTOP)
    for part in (validator.home.store, validator.home.archive):
        shutil.rmtree(part)
    assert validator.cli("recover", "--from", tmp_path / "old").returncode == 0
    later = validator.await_status("papers", validator.up().publish(paper_text(2)), "promoted", "canonical")[
        "id"
    ]
    assert "mirrors" in (validator.status()["ledger"]["holding"] or "")
    mirror.process.send_signal(signal.SIGCONT)
    for node in nodes:
        assert [node.await_status("papers", one, "canonical")["height"] for one in (sealed, later)] == [1, 2]
        assert node.status()["ledger"]["halted"] is None
