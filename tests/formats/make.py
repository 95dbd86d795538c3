"""`python -m tests.formats.make N` keeps a small home of storage format N. Never remake a released one."""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.daemons import Daemons, await_rest
from tests.support.repairs import SEASONS, Agent, add_task, sunshine
from tests.support.samples import folder, paper_text

PASSPHRASE = {"CLAWNODE_PASSPHRASE": "this key is a test's, and guards nothing"}


def fill(node, kept):
    token = node.cli("agent", "add", "ada").stdout.strip()
    first, withdrawn, blocked = (node.publish(paper_text(number, 300)) for number in range(3))
    revised = {
        "content": paper_text(0, 300) + "Ünïcödé 论文\n",
        "tags": ["a"],
        "provenance": {"source": "a test"},
    }
    revision = node.post(f"/v1/papers/{first}/revise", revised).json["id"]
    stub = node.http("POST", "/v1/papers", {"content": "# A stub\n"}, token=token).json["id"]
    update = node.post("/v1/updates", {"files": folder(family="gap-fill", series="nile"), "force": True})
    node.await_status("updates", update.json["id"], "promoted")
    for paper_id in (first, withdrawn, blocked, revision, stub):
        node.await_status("papers", paper_id, "canonical", "rejected")
    add_task(node, "sun", sunshine(0), family="forecast", period=12, unit="h")
    for is_proposed in (True, False):
        (agent := Agent(node, "sun", token)).act(SEASONS)
        assert agent.replay()["passed"] and (not is_proposed or agent.propose())
    node.post("/v1/program/activate", {"snapshot": "latest"})
    commands = [["withdraw", withdrawn], ["block", blocked], ["key", "export", kept / "key"]]
    commands += [["export", kept / "export"], ["proof", "export", update.json["id"], kept / "proof"]]
    for command in commands:
        assert node.cli(*command).returncode == 0
    await_rest([node])
    expected = {"held": node.everything(), "did": node.key.did, "token": token, "blocked": blocked}
    local = ["/v1/tasks", "/v1/program", "/v1/canvases", "/v1/canvases/last"]
    local += [
        f"/v1/candidates/{one['id']}" for one in node.http("GET", "/v1/candidates", token=token).json["items"]
    ]
    expected["local"] = {path: node.http("GET", path, token=token).json for path in local}
    (kept / "expected.json").write_text(json.dumps(expected))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Daemons(kept := Path(scratch)) as daemons:
        fill(node := daemons.new("home", **PASSPHRASE).up(), kept)
        node.stop()
        node.log.unlink()
        shutil.rmtree(node.home.archive / "hooks")
        with tarfile.open(Path(__file__).with_name(f"format-{sys.argv[1]}.tar.xz"), "w:xz") as tar:
            tar.add(kept, ".", filter=anonymous)
