import contextlib
import signal
import socket
import sys

import psutil
import pytest

from cli.demo.process import wait_until
from node.base.settings import load_settings
from tests.support.analyses import paper_saying, script_giving, submission
from tests.support.daemons import NO_SANDBOX, await_rest, mapped_by, scientific_libraries, start_connected
from tests.support.samples import paper_text


def start_with_workers(daemons):
    node = daemons.new()
    node.launcher = None
    node.up().publish(paper_text(1), "?wait=tiers")
    wait_until(lambda: any(node.status()["sandbox"].values()), "the self-test")
    return node, psutil.Process(node.process.pid).children(recursive=True)


def are_gone(processes):
    def is_gone(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(is_gone, processes))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_daemon(daemons, how):
    node, workers = start_with_workers(daemons)
    assert len(workers) >= 3
    node.process.send_signal(how)
    status = node.process.wait(30)
    wait_until(lambda: are_gone(workers), "the workers to end")
    if how != signal.SIGKILL:
        assert (status, node.home.daemon.exists()) == (0, False)
        assert "Traceback" not in node.log.read_text()
    assert "no node is running" in node.cli("status").stderr


def test_a_killed_worker_is_replaced(daemons):
    node, workers = start_with_workers(daemons)
    for worker in workers:
        if "spawn_main" in " ".join(worker.cmdline()):
            worker.kill()
    paper = node.await_status("papers", node.publish(paper_text(2), "?wait=tiers"), "promoted", "canonical")
    assert [review["verdict"] for review in paper["reviews"]] == ["accept"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_mirror_loads_no_scientific_library_and_its_daemon_nothing_that_it_does_not_use(daemons):
    validator, mirror = start_connected(daemons.testnet(1, 1, **NO_SANDBOX))
    sent = submission(paper_saying(mean="15.02"), "import pandas\n" + script_giving(mean="15.02"))
    paper = validator.post("/v1/papers?wait=verdict", sent).json["id"]
    await_rest([validator, mirror])
    for is_restarted in (False, True):
        if is_restarted:
            mirror.stop()
            mirror.launcher = None
            mirror.up()
            wait_until(lambda: mirror.status()["peers"], "the mirror to connect")
        assert mirror.get(f"/v1/papers/{paper}")["files"]
        daemon = psutil.Process(mirror.process.pid)
        workers = daemon.children(recursive=True)
        assert is_restarted or any("/pygit2/" in mapped_by(one) for one in workers)
        assert scientific_libraries([daemon, *workers]) == []
        unused = ("pygit2", "rapidfuzz", "aioquic", "coincurve", "Crypto")
        assert [name for name in unused if f"/{name}/" in mapped_by(daemon)] == []


def test_a_home_has_one_daemon(daemons):
    node = daemons.new().up()
    for command in (["run"], ["recover", "--from", node.home.archive]):
        second = node.cli(*command)
        assert second.returncode == 1 and "already running" in second.stderr
    assert node.status()["records"]


def test_a_setting_that_is_wrong_or_a_port_in_use_is_named(daemons):
    node = daemons.new("typo")
    node.home.path.mkdir()
    node.home.config.write_text("[sandbox]\nbackand = 'none'\n")
    assert "sandbox.backand" in node.cli("run").stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"port {port}" in daemons.new("http", CLAWNODE_HTTP__PORT=port).cli("run").stderr
        assert "in use" in daemons.new("p2p", CLAWNODE_P2P__PORT=port).up().status()["listen_trouble"]


def test_a_choice_may_be_typed_in_any_case(daemons):
    home = daemons.new().home
    home.path.mkdir()
    home.config.write_text("log = {format = 'JSON', level = 'Debug'}\nsandbox.backend = 'None'\n")
    settings = load_settings(home)
    assert (settings.log.format, settings.log.level, settings.sandbox.backend) == ("json", "debug", "none")
