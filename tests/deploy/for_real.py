"""`make test-deploy`, as root: builds the images, and runs them, compose.yaml and the systemd unit."""

import json
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name

from cli.demo.process import wait_until
from cli.output import Failure
from node.updates.tasks.starter import SERIES
from tests.support.containers import Engine
from tests.support.programs import ROOT, docker_engine, engine_folder, program
from tests.support.samples import paper_text

NODES = ["node0", "node1", "node2", "node3"]
WAIT_S = 180
NEW_SKILL = "skill new /tmp/repair --family forecast --source /tmp/nino.csv --column sst_degC --period 12"
PROPOSE = f"cat >/tmp/nino.csv && clawnode {NEW_SKILL} >/dev/null && clawnode propose /tmp/repair --json"
PUBLISH = "cat >/tmp/paper.md && clawnode publish /tmp/paper.md --json"


@pytest.fixture(scope="module")
def engine():
    with engine_folder() as name:
        # Only the build reaches a package index. All that runs is in a network namespace of its own.
        with docker_engine(Path(name)) as started:
            Engine(*started).build_images(Path(name))
        with docker_engine(Path(name), bridged=True) as started:
            yield Engine(*started)


class Node:
    """A node, as its operator reaches it through a shell."""

    def __init__(self, engine, container, *options):
        self._docker, self._exec = engine.docker, ["exec", "--interactive", *options, container]

    def shell(self, script, text="", check=True):
        return self._docker(*self._exec, "sh", "-c", script, input=text, check=check)

    def answer(self, command):
        return json.loads(self.shell(f"clawnode {command} --json", check=False) or "{}")

    def await_status(self, subject, status):
        wait_until(lambda: self.answer(f"show {subject}").get("status") == status, status, WAIT_S)

    def await_health(self):
        def troubles():
            found = [one for one in self.answer("doctor")["findings"] if one["verdict"] != "ok"]
            # These nodes' keys are not exported, and some have no peer.
            return [one for one in found if one["code"] not in ("no-key-backup", "no-copy-elsewhere")]

        try:
            wait_until(lambda: not troubles(), "doctor to pass every check", WAIT_S)
        except Failure:
            pytest.fail(str(troubles()))

    def promote_an_update(self):
        """It takes a quorum of working sandboxes."""
        self.await_status(json.loads(self.shell(PROPOSE, SERIES["nino"].text))["id"], "promoted")

    def publish(self, seed):
        self.await_status(paper := json.loads(self.shell(PUBLISH, paper_text(seed)))["id"], "canonical")
        return paper


@pytest.fixture
def container(engine):
    yield "solo"
    engine.docker("rm", "--force", "--volumes", "solo")


def test_the_image_runs_a_pinned_node_without_root_and_knows_when_it_hangs(engine, container):
    def await_health(health):
        asked = ["inspect", "--format={{.State.Health.Status}}", container]
        wait_until(lambda: engine.docker(*asked).strip() == health, health, WAIT_S)

    engine.docker("run", "--detach", f"--name={container}", "clawnode")
    await_health("healthy")
    node = Node(engine, container)
    node.await_health()
    rights = dict(line.split(":\t", 1) for line in node.shell("cat /proc/1/status").splitlines())
    assert (set(rights["Uid"].split()), int(rights["CapPrm"], 16)) == ({"7340"}, 0)

    listing = "import importlib.metadata as m; [print(f'{d.name}=={d.version}') for d in m.distributions()]"
    installed = {normal(line) for line in node.shell(f'python3 -c "{listing}"').split()}
    pinned = {normal(line.split()[0]) for line in (ROOT / "constraints.txt").read_text().splitlines()}
    assert [line.partition("==")[0] for line in installed - pinned] == ["clawnode"]

    engine.docker("kill", "--signal=STOP", container)
    await_health("unhealthy")
    engine.docker("kill", "--signal=CONT", container)
    engine.docker("stop", "--time=60", container)
    assert engine.docker("wait", container).strip() == "0"


def normal(requirement):
    name, _, version = requirement.partition("==")
    return f"{canonicalize_name(name)}=={version}"


def test_compose_founds_a_network_that_promotes_and_outlives_its_containers(engine):
    nodes = [Node(engine, f"clawnode-{name}-1") for name in NODES]

    def up():
        engine.compose("up", "--no-build", "--wait")
        for node in nodes:
            node.await_health()

    def published(port, path):
        url = f"http://127.0.0.1:{port}{path}"
        return engine.beside(program("curl"), "--silent", "--fail", "--noproxy", "*", url)

    try:
        up()
        paper = nodes[0].publish(1)
        nodes[1].promote_an_update()
        statuses = [json.loads(published(port, "/v1/status")) for port in range(7350, 7354)]
        assert sorted(one["did"] for one in statuses) == sorted(statuses[0]["validators"])
        listeners = [line.split()[3] for line in engine.beside("ss", "-Hltn").splitlines()]
        assert sorted(listeners) == [f"127.0.0.1:{port}" for port in range(7350, 7354)]
        logged = engine.compose("logs", "--no-log-prefix", *NODES).splitlines()
        assert "error" not in {json.loads(line)["level"] for line in logged}, logged

        # The founding service runs again at each `up`, beside running nodes.
        up()
        engine.compose("stop", "node3")
        nodes[2].publish(2)
        engine.compose("down")

        # With no peer up and neither store nor archive, only the bucket can give this back.
        engine.compose("up", "--no-build", "--detach", "minio")
        lose = "rm -r /data/store /data/archive.git && clawnode recover --from s3 --json"
        report = json.loads(
            engine.compose("run", "--rm", "-T", "--entrypoint=sh", "node0", "-c", lose, input="")
        )
        assert report["restored"] >= statuses[0]["records"] and not report["missing"]

        up()
        assert json.loads(published(7353, "/v1/status"))["validators"] == statuses[0]["validators"]
        nodes[0].await_status(paper, "canonical")
        nodes[3].publish(3)
    finally:
        print(engine.compose("logs", "--tail=30"))
        engine.compose("down", "--volumes")


def test_with_the_cluster_profile_two_workers_gate_for_node0(engine, monkeypatch):
    monkeypatch.setenv("COMPOSE_PROFILES", "cluster")
    node = Node(engine, "clawnode-node0-1")
    try:
        engine.compose("up", "--no-build", "--wait")
        wait_until(
            lambda: node.answer("status").get("cluster", {}).get("workers") == 2, "the workers", WAIT_S
        )
        # The quorum then needs node0's review.
        engine.compose("stop", "node3")
        node.promote_an_update()
    finally:
        print(engine.compose("logs", "--tail=30"))
        engine.compose("down", "--volumes")


def test_under_the_unit_the_sandbox_works_and_a_killed_node_comes_back(engine, container):
    # systemd gets a control group and mounts of its own. The kernel's settings stay read-only to it.
    options = ["--user=0", "--network=none", "--cgroupns=private", "--cap-add=SYS_ADMIN", "--tmpfs=/run"]
    # Docker's own filter is off, so that the unit's is the one on trial.
    options += ["--security-opt=seccomp=unconfined", "--env=container=docker", "--no-healthcheck"]
    options += [f"--volume={ROOT}/deploy/clawnode.service:/etc/systemd/system/clawnode.service:ro"]
    boot = "mount -t cgroup2 none /sys/fs/cgroup && exec /usr/lib/systemd/systemd --unit=clawnode.service"
    engine.docker(
        "run", "--detach", f"--name={container}", *options, "--entrypoint=sh", "clawnode", "-c", boot
    )
    root = Node(engine, container)
    node = Node(engine, container, "--user=clawnode", "--env=CLAWNODE_HOME=/var/lib/clawnode")

    def unit(name):
        return root.shell(f"systemctl show clawnode --value --property={name}").strip()

    try:
        node.await_health()
        node.promote_an_update()
        daemon = unit("MainPID")
        rights = dict(line.split(":\t", 1) for line in root.shell(f"cat /proc/{daemon}/status").splitlines())
        assert (rights["Seccomp"], rights["NoNewPrivs"], int(rights["CapBnd"], 16)) == ("2", "1", 0)
        mounts = {
            line.split()[4]: line.split()[5][:2]
            for line in root.shell(f"cat /proc/{daemon}/mountinfo").splitlines()
        }
        assert (mounts["/"], mounts["/var/lib/clawnode"]) == ("ro", "rw")

        paper = node.publish(1)
        root.shell(f"kill -9 {daemon}")
        wait_until(lambda: unit("MainPID") not in ("0", daemon), "systemd to start it again", WAIT_S)
        node.await_status(paper, "canonical")
        assert unit("NRestarts") == "1"
        root.shell("systemctl stop clawnode")
        assert unit("Result") == "success"
        assert "runs others' code in the embedded sandbox" in root.shell("journalctl --unit=clawnode")
    finally:
        print(root.shell("journalctl --lines=40", check=False))
