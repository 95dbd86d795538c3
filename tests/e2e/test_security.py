"""The promises of docs/security.md that only a whole daemon can show."""

import re
import signal

import pytest

from cli.demo.process import wait_until
from node.http.app import all_routes
from protocol.ballot import Certificate, Precommit, Prevote, Proposal, Seal
from protocol.record import sign
from protocol.review import Basis, Review
from tests.formats.asking import exported
from tests.support.daemons import NO_SANDBOX, await_rest, start_connected
from tests.support.samples import citing, folder, paper_text
from tests.support.world import serving

# By their paths, and not by the access that each route declares, so that a wrong declaration is found out.
REGISTRATION = ("/v1/agents", "/api/auth/register")
LOOK_UPS = ("/v1/sources/", "/lab/search-arxiv", "/api/lab/search-arxiv")
RUNS_CODE_OR_SIGNS_FOR_ITSELF = (
    "/v1/updates",
    "/v1/canvases",
    "/v1/candidates",
    "/v1/operators",
    "/v1/records",
    "/v1/seeds",
    "/v1/program/run",
    "/v1/code/measure",
    "/v1/tables",
)
GOVERNS = (
    "/v1/motions",
    "/v1/vouches",
    "/v1/blocks",
    "/v1/scrub",
    "/v1/backup",
    "/v1/tasks",
    "/v1/imported-skills",
    "/v1/research",
    "/v1/sessions",
)
GOVERNS += ("/v1/program/activate", "/v1/program/follow", "/v1/program/rollback")


@pytest.fixture(scope="module")
def node(shared_daemons, served, embedded):
    return shared_daemons.new(**served.environment(), CLAWNODE_HTTP__REQUESTS_PER_S="1000").up()


def routes(method, *prefixes):
    """Those that read, with "GET", and with "POST" all the others."""
    found = [one for one in all_routes() if (one.method == "GET") == (method == "GET")]
    assert all(any(one.path.startswith(prefix) for one in found) for prefix in prefixes)
    return [(one.method, one.path) for one in found if one.path.startswith(prefixes)]


def let_in(node, asked, token=None):
    """The routes that do not refuse a caller from another machine."""
    options = {"token": token, "headers": {"X-Forwarded-For": "192.0.2.1"}}
    return [
        path
        for method, path in asked
        if node.http(method, re.sub(r"{.*?}", "a", path), {}, **options).status not in (401, 403)
    ]


def test_without_a_token_another_machine_can_only_read_and_register(node):
    assert let_in(node, routes("POST", "/") + routes("GET", *LOOK_UPS)) == list(REGISTRATION)


def test_a_token_that_anyone_can_get_serves_for_nothing_before_the_tribunal(node):
    token = node.http("POST", "/v1/agents", {"name": "stranger"}).json["token"]
    checks = ("/v1/check", "/v1/references", "/v1/proofs", "/v1/code")
    asked = routes("POST", *checks, *RUNS_CODE_OR_SIGNS_FOR_ITSELF) + routes("GET", *LOOK_UPS)
    assert let_in(node, asked, token) == []
    for path in ("/v1/papers", "/api/posts"):
        paper = {"title": "T", "abstract": "In short.", "content": paper_text("uncleared")}
        assert node.http("POST", path, paper, token=token).status == 403


def test_only_the_operators_token_governs_blocks_or_exports(node):
    token = node.in_process("agent", "add", "trusted", "--json")[0]["token"]
    asked = routes("POST", *GOVERNS) + routes("GET", "/v1/export", "/v1/invite", "/v1/research", "/research")
    assert let_in(node, asked, token) == []
    assert let_in(node, [("GET", "/v1/export")], node.token) == ["/v1/export"]


def test_no_address_in_a_paper_is_fetched_its_code_stays_in_the_sandbox_and_its_skill_is_not_run(
    node, served, tmp_path
):
    with serving({}) as server:
        url, mark = server.url, tmp_path / "mark"
        cited = [
            f"Voss, I. (2021). Stop sorting now! Sorting Today. {url}/voss",
            f"Dunn, M. (2010). A cure for all known hiccups. Hiccup Research. {url}/doi/10.1234/hic.1",
            f"Stone, C. (2016). Random walks on lattices of fibres. {url}/abs/1605.08386",
            f"[A page]({url}/page)",
        ]
        blocks = [
            "print(sum(range(10)))",
            f"open({str(mark)!r}, 'w').close()",
            f"import socket\nsocket.create_connection(('127.0.0.1', {server.server_port}))",
        ]
        code = "".join(f"```python\n{one}\n```\n\n" for one in blocks)
        links = f'![A figure]({url}/figure.png) <img src="{url}/raw.png"> <{url}/link>\n\n'
        text = citing("addresses", *cited).replace("## Results\n", f"## Results\n\n{links}{code}")
        sent = {"content": text, "skill_md": f"# A skill\n\n{code}", "provenance": {"source": url}}
        paper = node.await_status("papers", node.post("/v1/papers", sent).json["id"], "canonical")
        assert node.http("GET", f"/papers/{paper['id']}", headers={"Accept": "text/html"}).status == 200

    assert (server.connections, mark.exists()) == (0, False)
    assert any("hic.1" in f"{one.path} {one.query}" for one in served.seen)
    runs = paper["reviews"][0]["evidence"]["code"]
    assert [one["outcome"] == "ran" for one in runs] == [True, False, False]


@pytest.mark.long
def test_a_mirror_starts_no_sandbox_for_what_others_publish(daemons, embedded):
    validator, mirror = daemons.testnet(1, 1)
    with serving({}) as engine:
        mirror.environment |= {"CLAWNODE_SANDBOX__BACKEND": "docker", "DOCKER_HOST": f"tcp://{engine.host}"}
        start_connected([validator, mirror])
        proposal = {"files": folder("linear", "gap-fill", "nile"), "force": True, "publish_data": True}
        update = validator.post("/v1/updates", proposal).json["id"]
        paper = validator.publish(
            paper_text(1).replace("## Results", "```python\nprint(1)\n```\n\n## Results")
        )
        mirror.await_status("updates", update, "promoted")
        mirror.await_status("papers", paper, "canonical")
        await_rest([validator, mirror])
        assert (engine.connections, mirror.get("/v1/program")["active"]["updates"]) == (0, [])
        mirror.post("/v1/code/check", {"code": "print(1)"})
        assert engine.connections


def test_a_validator_that_is_killed_after_a_vote_does_not_cast_another_in_that_round(daemons):
    node, second, third, fourth = daemons.testnet(4, **NO_SANDBOX)
    paper, network = node.up().publish(paper_text(1)), node.status()["network"]

    def send(body, signer):
        record = sign(body, signer.key, network=network, time=1)
        assert node.post("/v1/records", record.raw, content_type="application/cbor").status == 201

    def own_prevotes(round):
        export = node.http("GET", "/v1/export", token=node.token).body
        own = [
            one for _, _, one in exported(export) if (one["kind"], one["signer"]) == ("prevote", node.key.did)
        ]
        return [one["body"]["value"] for one in own if one["body"]["round"] == round]

    accept = {"subject": paper, "about": "paper", "verdict": "accept", "rules": "test/1", "reasons": []}
    for other in (second, third):
        send(Review(**accept, basis=Basis(charter=network)), other)
    reviews = sorted(one["id"] for one in node.await_status("papers", paper, "promoted")["reviews"])
    # The proposer is silent, so it votes for nothing.
    assert wait_until(lambda: own_prevotes(0), "its vote") == [None]
    node.stop(signal.SIGKILL)
    node.up()

    entry = Seal(certificates=[Certificate(subject=paper, reviews=reviews)]).model_dump()
    send(Proposal(height=1, round=0, entry=entry), second)
    for other in (second, third, fourth):
        send(Precommit(height=1, round=0, value=None), other)
    send(later := Proposal(height=1, round=1, entry=entry), third)
    for other in (second, third):
        send(Prevote(height=1, round=1, value=later.value), other)
    assert wait_until(lambda: own_prevotes(1), "its vote in the next round") == [later.value]
    assert own_prevotes(0) == [None]
