"""A validator with a real scheduler and real workers, all with TLS. The tests share them, in this order."""

import json
import os
import signal
import socket
import ssl
from pathlib import Path

import psutil
import pytest

from cli.demo.process import wait_until
from node.base.clock import now_ms
from node.cluster import messages
from protocol.data import Data
from protocol.files import PaperFile
from protocol.paper import Paper
from protocol.record import sign
from tests.support.analyses import DATA, paper_saying, script_giving, submission
from tests.support.cluster import HOST, DaskCluster, await_workers, certify
from tests.support.forging import submit
from tests.support.repairs import add_task, sunshine
from tests.support.samples import folder, key, paper_text

pytestmark = pytest.mark.long

MEAN = script_giving(mean="statistics.mean(weights)")


@pytest.fixture(scope="module")
def dask(tmp_path_factory, embedded):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as started:
        started.start_scheduler()
        started.start_worker()
        started.start_worker("--no-nanny")
        yield started


@pytest.fixture(scope="module")
def node(shared_daemons, dask):
    node = shared_daemons.new("clustered", **dask.settings).up()
    await_workers(node, 2)
    return node


def living_workers(dask):
    return [one for one in dask.started if "worker" in one.process.args and one.process.poll() is None]


def held_until(released, mark="begun"):
    """Code can see whether a path exists."""
    return (
        f"import os\nopen({mark!r}, 'w').close()\nwhile not os.path.exists({str(released)!r}): pass\n{MEAN}"
    )


def publish(node, seed, mean="15.02", script=MEAN):
    sent = submission(paper_saying(seed, mean=mean), f"{script}# {seed}\n") | {"title": "Weights"}
    return node.post("/v1/papers", sent).json["id"]


def reviews_of(node, paper, *statuses):
    reviews = node.await_status("papers", paper, *statuses)["reviews"]
    return [{name: one[name] for name in ("verdict", "score", "reasons", "evidence")} for one in reviews]


def findings_of(node):
    return {one["code"]: one for one in node.status()["health"]["findings"]}


def client_of(node):
    children = psutil.Process(node.process.pid).children()
    [client] = [one for one in children if "node.cluster.client" in one.cmdline()]
    return client


def test_every_port_that_another_machine_could_reach_needs_the_certificate(dask, node, tmp_path):
    def greeting(port, folder):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.load_verify_locations(dask.folder / "cluster.crt")
        if folder:
            context.load_cert_chain(folder / "cluster.crt", folder / "cluster.key")
        try:
            with context.wrap_socket(socket.create_connection((HOST, port), 60)) as connection:
                return connection.recv(1)
        except (ssl.SSLError, ConnectionError):
            return b""

    sockets = [
        one for started in dask.started for part in started.processes() for one in part.net_connections()
    ]
    listening = {one.laddr for one in sockets if one.status == "LISTEN" and one.laddr.ip != "127.0.0.1"}
    # The scheduler, two workers and one's nanny.
    assert [one.ip for one in listening] == [HOST] * 4
    certify(tmp_path)
    for _, port in listening:
        assert [bool(greeting(port, one)) for one in (dask.folder, None, tmp_path)] == [True, False, False]


def test_the_client_is_confined_and_holds_nothing_of_the_daemon(node):
    client = client_of(node)
    for thread in client.threads():
        status = Path(f"/proc/{client.pid}/task/{thread.id}/status").read_text()
        assert "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status
    assert not [name for name in client.environ() if name.startswith(("CLAWNODE_", "AWS_"))]
    held = [os.readlink(one) for one in Path(f"/proc/{client.pid}/fd").iterdir()]
    assert [one for one in held if one.startswith("/")] == ["/dev/null"]
    assert not [
        one.path for one in client.memory_maps() if "numpy" in one.path or node.home.path.name in one.path
    ]
    assert not [one for one in psutil.Process(node.process.pid).memory_maps() if "msgpack" in one.path]
    assert "2 workers ready" in node.in_process("status")


def test_an_update_gets_the_verdict_that_one_machine_gives_with_its_seed(node):
    add_task(node, "sunshine", sunshine(1), family="forecast", period=12)
    update = node.post("/v1/updates", {"files": folder(), "force": True}).json["id"]

    def reason():
        return [one["reason"] for one in node.get(f"/v1/updates/{update}")["waiting_for"]]

    wait_until(lambda: reason() == ["this node is running its code on its cluster"], "the gate")
    [review] = node.get(f"/v1/updates/{update}?wait=verdict&timeout_s=280")["reviews"]
    here = node.post(f"/v1/updates/{update}/repeat", {}).json["gate"]
    assert review["verdict"] == here["verdict"] == "accept"
    assert (review["reasons"], review["evidence"]) == (here["reasons"], here["evidence"])
    assert "sunshine" not in json.dumps(review)


def test_two_workers_run_at_once_and_a_killed_one_changes_no_verdict(dask, node, daemons, tmp_path):
    script = held_until(released := tmp_path / "released")
    papers = [publish(node, 1, "15.02", script), publish(node, 2, "16.02", script)]
    workers = living_workers(dask)
    wait_until(lambda: all(one.runs_code_that_wrote("begun") for one in workers), "a run on each worker")
    started = workers[0].processes()
    workers[0].kill()
    released.touch()
    await_workers(node, 1)
    clustered = [reviews_of(node, one, "canonical", "rejected") for one in papers]
    assert [[one["verdict"] for one in reviews] for reviews in clustered] == [["accept"], ["reject"]]
    log = node.log.read_text()
    assert "a run was lost on the worker" in log and "abstain" not in log
    assert not [one for one in started if one.is_running() and one.status() != "zombie"]

    alone = daemons.new().up()
    papers = [publish(alone, 1, "15.02", script), publish(alone, 2, "16.02", script)]
    assert [reviews_of(alone, one, "canonical", "rejected") for one in papers] == clustered


def test_a_strangers_endless_run_holds_up_no_trusted_paper_and_ends_with_the_client(dask, node, tmp_path):
    [worker], content = living_workers(dask), paper_saying(3, mean="15.02")
    files = {
        "a.py": held_until(released := tmp_path / "released", "endless").encode(),
        "data.csv": DATA.encode(),
    }
    paper = Paper(title="Weights", content=content, files=[PaperFile.of(*one) for one in files.items()])
    bodies = [*(Data(chunk=one) for one in files.values()), paper]
    records = [sign(one, key(content), network=node.status()["network"], time=now_ms()) for one in bodies]
    submit(node, records[0], records[2])
    wait_until(lambda: worker.runs_code_that_wrote("endless"), "the stranger's run", 180)
    yielding = [one for one in worker.processes() if one.nice() == 19]
    assert yielding and node.await_status("papers", publish(node, 4), "canonical")["reproduced"] == 1

    client_of(node).kill()
    wait_until(lambda: not yielding[0].is_running(), "the run to be called off")
    released.touch()
    assert reviews_of(node, records[2].id, "canonical")[-1]["verdict"] == "accept"


def test_a_lost_cluster_is_an_abstention_until_a_fit_worker_is_back(dask, node, tmp_path):
    [worker] = living_workers(dask)
    paper = publish(node, 5, script=held_until(released := tmp_path / "released", "last"))
    wait_until(lambda: worker.runs_code_that_wrote("last"), "the run")
    dask.stop()
    released.touch()

    def abstention_for(cause):
        def found():
            reviews = node.get(f"/v1/papers/{paper}")["reviews"]
            assert all(one["verdict"] == "abstain" and HOST not in json.dumps(one) for one in reviews)
            return any(one["reasons"] == [f"the checks could not be run: {cause}"] for one in reviews)

        wait_until(found, cause, 120)

    abstention_for(messages.UNREACHABLE)
    finding = findings_of(node)["cluster-failing"]
    assert finding["state"] == "failing" and HOST in finding["message"]
    assert HOST not in node.http("GET", "/v1/status", headers={"X-Forwarded-For": "192.0.2.1"}).body.decode()
    # Neither a paper without code nor a draft is sent to the cluster.
    node.await_status("papers", node.publish(paper_text(6)), "canonical")
    [checked] = node.post("/v1/check", submission(paper_saying(7, mean="15.02"), MEAN)).json["results"]
    assert checked["verdict"] == "reproduced"

    dask.start_scheduler()
    (other := tmp_path / "networkx-0.1.dist-info").mkdir()
    (other / "METADATA").write_text("Name: networkx\nVersion: 0.1\n")
    outdated = dask.start_worker("--no-nanny", PYTHONPATH=str(tmp_path))
    assert "it has networkx 0.1" in await_workers(node, 0, unfit=1)["trouble"]
    outdated.kill()
    await_workers(node, 0)
    dask.start_worker("--no-nanny", CLAWNODE_SANDBOX__BACKEND="none")
    assert "no sandbox" in await_workers(node, 0, unfit=1)["trouble"]
    abstention_for(messages.NO_WORKERS)

    dask.start_worker("--no-nanny")
    assert node.await_status("papers", paper, "canonical")["reproduced"] == 1
    assert findings_of(node).keys() & {"cluster-failing", "worker-unfit"} == {"worker-unfit"}


def test_a_worker_that_falls_silent_is_lost(dask, node):
    unfit, silent = living_workers(dask)
    unfit.kill()
    silent.signal(signal.SIGSTOP)
    paper = publish(node, 8)
    dask.start_worker("--no-nanny")
    assert [one["verdict"] for one in reviews_of(node, paper, "canonical")] == ["accept"]


def test_doctor_tries_the_cluster_of_a_stopped_node_with_tls_files_in_its_home(dask, node):
    def result():
        [found] = [one for one in node.answer("doctor")[1]["findings"] if one["check"] == "cluster"]
        return found["verdict"], found["detail"]

    living_workers(dask)[0].kill()
    client = client_of(node)
    node.stop(signal.SIGKILL)
    wait_until(lambda: not client.is_running() or client.status() == "zombie", "the client to end")
    node.environment |= {name: Path(file).name for name, file in dask.settings.items() if "TLS" in name}
    certify(node.home.path)
    verdict, detail = result()
    assert verdict == "failed" and "certificate verify failed" in detail
    for name in ("cluster.crt", "cluster.key"):
        (node.home.path / name).write_bytes((dask.folder / name).read_bytes())
    assert result() == ("ok", "1 worker passed the sandbox's self-test")
