"""A paper's files between real daemons, and through every tier."""

import shutil

import pytest

from cli.demo.process import wait_until
from storage.bucket import Bucket
from tests.support.daemons import NO_SANDBOX, await_rest, start_connected
from tests.support.damage import readable_in
from tests.support.git_server import everything_in
from tests.support.paper_files import fetch, noise, publish
from tests.support.programs import s3_settings
from tests.support.released import released_testnet

pytestmark = pytest.mark.long

SHARED = noise("shared", 1_300_000)
FORBIDDEN = b"FORBIDDEN" * 1000


def await_file(node, paper, path):
    return wait_until(lambda: (reply := fetch(node, paper, path)).status == 200 and reply.body, path)


def test_files_reach_a_mirror_and_every_tier_and_a_block_removes_them(daemons, bucket, tmp_path):
    peer, node = daemons.testnet(1, 1, **NO_SANDBOX)
    # With no allowance, only the validator's verdict lets the mirror take a paper and its files.
    node.environment |= s3_settings(bucket) | {"CLAWNODE_ALLOWANCES__TRUSTED__MB_PER_DAY": "0"}
    start_connected([peer, node])
    bad = publish(peer, "bad", {"secret": FORBIDDEN, "shared": SHARED})
    assert (await_file(node, bad, "secret"), await_file(node, bad, "shared")) == (FORBIDDEN, SHARED)
    network = await_rest([peer, node])[0]["network"]
    assert FORBIDDEN in everything_in(node.home.archive)

    assert node.post("/v1/blocks", {"ids": [bad]}).json["pending"] == {}
    assert fetch(node, bad, "secret").status == 451
    stored = [readable_in(node.home.store), *(file.read_bytes() for file in node.home.store.rglob("*"))]
    stored += [raw for _, raw in Bucket(bucket, network).scan()]
    for content in (*stored, everything_in(node.home.archive)):
        assert b"FORBIDDEN" not in content and SHARED[:99] not in content

    # The peer signs no new chunk for this one.
    good = publish(peer, "good", {"data/shared": SHARED})
    assert await_file(node, good, "data/shared") == SHARED
    peer.await_status("papers", good, "canonical")
    await_rest([peer, node])
    node.in_process("export", tmp_path / "export")
    invite = peer.cli("invite").stdout.strip()
    node.stop()
    for number, source in enumerate([node.home.archive, "s3", tmp_path / "export", invite]):
        new = daemons.new(f"new{number}", **NO_SANDBOX, **(s3_settings(bucket) if source == "s3" else {}))
        code, report = new.answer("recover", "--from", source)
        assert (code, report["missing"]) == (0, [])
        assert fetch(new.up(), good, "data/shared").body == SHARED
        new.stop()
        shutil.rmtree(new.home.path)


def test_the_release_reviews_and_relays_a_paper_with_files(daemons):
    validator, mirror = released_testnet(daemons, 1, 1, **NO_SANDBOX)
    start_connected([validator, mirror.upgrade()])
    paper = publish(mirror, "relayed", {"data/shared": SHARED})
    validator.await_status("papers", paper, "canonical")
    await_rest([validator, mirror])
    mirror.stop()
    for folder in (mirror.home.store, mirror.home.archive):
        shutil.rmtree(folder)
    assert await_file(mirror.up(), paper, "data/shared") == SHARED
    assert fetch(validator.upgrade().up(), paper, "data/shared").body == SHARED
    validator.publish("# Any new record\n", "?wait=tiers")
    assert SHARED in everything_in(validator.home.archive)
