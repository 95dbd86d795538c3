"""A validator's home that is copied: to be put back later, or to run beside the original."""

import itertools
import shutil

import pytest

from cli.demo.process import wait_until
from node.base.home import Home
from tests.support.browser import Tab, chromium
from tests.support.daemons import NO_SANDBOX, await_rest, start_all, start_connected
from tests.support.samples import paper_text


def holding(node):
    return node.status()["ledger"]["holding"] or ""


def in_a_browser(node, code):
    """How often the node's page shows that finding."""
    with chromium() as browser:
        page = Tab(browser, node.client.url).open("/node")
        assert page.locator("#health").is_visible()
        return page.locator(f"#health [data-key='{code}']:visible").count()


def copy_of(node, name):
    node.stop()
    return Home(shutil.copytree(node.home.path, node.home.path.with_name(name)))


def put_back(node, snapshot):
    node.stop()
    shutil.rmtree(node.home.path)
    shutil.copytree(snapshot.path, node.home.path)


@pytest.mark.long
def test_a_restored_validator_catches_up_and_a_clone_stops_until_the_operator_says(daemons):
    first, second, third, last = nodes = daemons.testnet(4, **NO_SANDBOX)
    numbers = itertools.count()

    def seal(*among):
        paper = first.publish(paper_text(next(numbers)))
        for node in among:
            node.await_status("papers", paper, "canonical")

    # Three of four, so that every height needs the one that is copied.
    start_connected([first, second, last])
    paper = last.await_status("papers", first.publish(paper_text("early")), "promoted", "canonical")["id"]
    snapshot = copy_of(last, "snapshot")
    last.up().await_status("papers", paper, "canonical")
    seal(first, second, last)
    first.stop()
    second.stop()
    put_back(last, snapshot)
    last.up()
    assert first.key.did in wait_until(lambda: holding(last), "the cause of the wait")
    start_all([first, second])
    seal(first, second, last)
    assert not any(one["ledger"]["double_votes"] for one in await_rest([first, second, last]))
    assert not holding(last)

    ports = {"CLAWNODE_HTTP__PORT": "0", "CLAWNODE_P2P__PORT": "0"}
    clone = daemons.at(copy_of(last, "clone"), **NO_SANDBOX | ports)
    start_all([third, last, clone])
    wait_until(lambda: not holding(last) and not holding(clone), "both copies to catch up")
    seal(first)
    stopped = wait_until(lambda: [one for one in (last, clone) if holding(one)], "a copy to stop")[0]
    assert "key is in use elsewhere" in holding(stopped) and "--vote-now" in stopped.in_process("status")
    assert "key-in-use-elsewhere" in stopped.in_process("status")
    assert in_a_browser(stopped, "key-in-use-elsewhere") == 1

    for copy in (last, clone, third):
        copy.stop()
    status, examined = stopped.answer("doctor")
    assert status == 1 and "key-in-use-elsewhere" in [one["code"] for one in examined["findings"]]
    stopped.up()
    paper = stopped.await_status("papers", first.publish(paper_text("late")), "promoted")["id"]
    assert "key is in use elsewhere" in holding(stopped)
    stopped.stop()
    stopped.up("--vote-now").await_status("papers", paper, "canonical")
    assert in_a_browser(stopped, "key-in-use-elsewhere") == 0
    assert not holding(stopped) and not any(node.status()["ledger"]["halted"] for node in nodes[:2])


@pytest.mark.long
def test_a_lone_validator_that_is_restored_waits_for_its_mirror_but_not_for_ever(daemons):
    validator, mirror = nodes = daemons.testnet(1, 1, **NO_SANDBOX)
    snapshot = copy_of(validator, "snapshot")
    start_connected(nodes)
    sealed = mirror.await_status("papers", validator.publish(paper_text(1)), "canonical")["id"]
    put_back(validator, snapshot)
    later = validator.up().publish(paper_text(2))
    assert [mirror.await_status("papers", one, "canonical")["height"] for one in (sealed, later)] == [1, 2]
    assert not holding(validator)
    for node in nodes:
        node.stop()
    validator.up()
    assert "mirrors" in wait_until(lambda: holding(validator), "the cause of the wait")
    assert validator.await_status("papers", validator.publish(paper_text(3)), "canonical")["height"] == 3
