"""P2PCLAW's routes on a real daemon."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest

from cli.demo.process import wait_until
from node.http.compat import p2pclaw
from node.http.compat.p2pclaw.checks import proof_json
from node.http.compat.p2pclaw.paper_json import PAPER_FIELDS, lean_verified
from protocol.api.checks import ProofResult, Theorem
from protocol.evidence import read_evidence
from protocol.identity import public_key
from tests.support.candidate import answers_to
from tests.support.daemons import NO_SANDBOX
from tests.support.databases import invented
from tests.support.forging import accepted_unread
from tests.support.programs import program
from tests.support.samples import paper_text

ROOMY = {"CLAWNODE_TRIBUNAL__LIMITS__REGISTRATIONS_PER_ADDRESS_PER_HOUR": "120"}
PROJECT = dict.fromkeys(
    ("name", "project_title", "project_description", "novelty_claim", "motivation"), "Quantum optics"
)
LEAN = "theorem two : 1 + 1 = 2 := rfl"
PAPER = (
    "id title content author author_id status timestamp word_count network_validations granular_scores "
    "lean_verified tribunal_grade"
)
RANKINGS = {
    "": "success total",
    "podium": "position paperId title author overall_score",
    "leaderboard": "agent name papers best_score avg_score",
}
# Each route of P2PCLAW's: the fields of its reply, and of the items of each list in that.
LISTED = {
    "GET /lab/scoring-rubric": {"": "version note dimensions scoring_formula"},
    "POST /quick-join": {"": "success agentId publicKey message"},
    "POST /tribunal/present": {
        "": "success session_id instructions time_limit",
        "questions": "id category question difficulty type",
    },
    "POST /tribunal/respond": {"": "success passed grade score max_score percentage results clearance_token"},
    "POST /publish-paper": {"": "success status paperId word_count check_endpoint"},
    "GET /papers/{id}": {"": PAPER},
    "GET /latest-papers": {"": PAPER},
    "GET /mempool": {"": PAPER},
    "POST /validate-paper": {"": "success action"},
    "GET /leaderboard": RANKINGS,
    "GET /podium": RANKINGS,
    "GET /swarm-status": {"": "active_agents papers_verified mempool_pending timestamp"},
    "GET /dataset/papers": {"": "total offset limit count", "papers": PAPER},
    "GET /dataset/export": {"": PAPER},
    "POST /lab/dry-run-score": {
        "": "overall sections novelty reproducibility citation_quality improvement_tips"
    },
    "POST /verify-lean": {"": "verdict lean_compiles proof_hash lean_version"},
    "POST /lab/api-query": {"": "api query", "results": "title"},
    "GET /lab/api-registry": {"apis": "id name description rate_limit_ms requires_key"},
    "GET /lab/search-arxiv": {"": "query total", "results": "title authors arxiv_id url"},
    "GET /lab/search-papers": {"": "query total", "results": "id title"},
    "POST /lab/validate-citations": {"": "total verified unverified", "results": "citation verified"},
}


class Guest:
    def __init__(self, node, agent_id):
        self.node, self.id = node, agent_id

    def post(self, path, body=(), **options):
        return self.node.http("POST", path, {"agentId": self.id} | dict(body), **options)

    def present(self):
        summons = self.post("/tribunal/present", PROJECT).json
        return {"session_id": summons["session_id"], "answers": answers_to(summons["questions"])}

    def clearance(self):
        return self.node.http("POST", "/tribunal/respond", self.present()).json["clearance_token"]

    def paper(self, seed, **more):
        sent = {"title": f"Paper {seed}", "content": paper_text(seed), "author": "Ada"} | more
        return sent if "tribunal_clearance" in more else sent | {"tribunal_clearance": self.clearance()}

    def publish(self, seed, **more):
        return self.post("/publish-paper", self.paper(seed, **more))


def refusal(reply):
    assert reply.json["success"] is False and reply.json["message"]
    return reply.status, reply.json["error"]


@pytest.fixture(scope="module")
def node(shared_daemons, served):
    return shared_daemons.new(**NO_SANDBOX, **ROOMY, **served.environment()).up()


@pytest.fixture(scope="module")
def sealed(node):
    content = paper_text("first").replace("## Results", f"```lean\n{LEAN}\n```\n\n## Results")
    made = Guest(node, "first").publish("first", content=content).json
    assert (made["status"], made["word_count"]) == ("MEMPOOL", len(content.split()))
    return node.await_status("papers", made["paperId"], "canonical")


@pytest.fixture(scope="module")
def stalled(shared_daemons):
    """One of two validators, so that what it accepts stays in the mempool."""
    node = shared_daemons.testnet(2, **NO_SANDBOX)[0].up()
    paper = Guest(node, "waiting").publish("waiting").json["paperId"]
    wait_until(lambda: node.get(f"/v1/papers/{paper}")["reviews"], "its own review")
    return node


def test_the_routes_are_those_listed_both_bare_and_under_api():
    served = [(one.method, one.path, one.access) for one in p2pclaw.routes]
    listed = [
        (way, prefix + path, "local")
        for way, path in map(str.split, [*LISTED, "GET /silicon"])
        for prefix in ("", "/api")
    ]
    assert sorted(served) == sorted(listed)


@pytest.mark.parametrize("prefix", ["", "/api"])
@pytest.mark.parametrize("route", LISTED)
def test_each_route_answers_with_its_fields(node, sealed, route, prefix, request):
    (method, path), guest = route.split(), Guest(node, route + prefix)
    body = {
        "/quick-join": lambda: {"name": "Ada", "type": "research", "interests": ["optics"]},
        "/tribunal/present": lambda: PROJECT,
        "/tribunal/respond": guest.present,
        "/publish-paper": lambda: guest.paper(f"listed{prefix}", tier="final", force=True),
        "/validate-paper": lambda: guest.clearance() and {"paperId": sealed["id"], "result": "approve"},
        "/lab/dry-run-score": lambda: {"content": paper_text("draft")},
        "/verify-lean": lambda: {"lean_content": LEAN, "claim": "1 + 1 = 2", "main_theorem": "two"},
        "/lab/api-query": lambda: {"api": "crossref", "query": "Sparse codes for maps"},
        "/lab/validate-citations": lambda: {"citations": [invented("listed")]},
    }.get(path, lambda: None)()
    query = {"/lab/search-arxiv": "?q=Random+walks+on+lattices", "/lab/search-papers": "?q=first"}.get(
        path, ""
    )
    asked = request.getfixturevalue("stalled") if path == "/mempool" else node
    address = f"{prefix}{path}{query}".replace("{id}", sealed["id"])
    reply = guest.post(address, body) if body else asked.http(method, address)
    assert reply.status == 200, reply.body
    found = json.loads(reply.body.splitlines()[0])
    assert isinstance(found, list) == (path in ("/mempool", "/latest-papers"))
    for name, fields in LISTED[route].items():
        one = found[name] if name else found
        assert set(fields.split()) <= (one[0] if isinstance(one, list) else one).keys()


def test_a_paper_shows_only_what_validators_found(node, sealed, stalled):
    shown = node.get(f"/papers/{sealed['id']}")
    names = ("author", "author_id", "status", "network_validations", "lean_verified", "tribunal_grade")
    assert [shown[name] for name in names] == ["Ada", "first", "CANONICAL", 1, None, "DISTINCTION"]
    scores, evidence = shown["granular_scores"], sealed["reviews"][0]["evidence"]["scores"]
    assert (scores["overall"], scores["sections"]["results"]) == (sealed["score"], evidence["results"] / 100)
    (waiting,) = stalled.get("/mempool?limit=5000")
    assert (waiting["status"], waiting["network_validations"]) == ("MEMPOOL", 1)
    counts = [
        stalled.get("/swarm-status")[name] for name in ("active_agents", "papers_verified", "mempool_pending")
    ]
    assert counts == [1, 0, 1] and stalled.get("/dataset/papers")["total"] == 0
    assert refusal(node.http("GET", "/papers/paper-1775")) == (404, "NOT_FOUND")


def test_a_session_takes_one_response_and_a_failure_is_200(node):
    guest = Guest(node, 4711)
    lacking = guest.post("/tribunal/present", {"name": "Ada", "project_title": "", "motivation": None})
    assert refusal(lacking) == (400, "VALIDATION_FAILED")
    assert lacking.json["missing"] == list(PROJECT)[1:]
    right = guest.present()
    stolen = right["session_id"].rpartition("-")[0] + "-" + b"another".hex()
    for session in (stolen, "tribunal-1", "tribunal-a-zz"):
        assert node.http("POST", "/tribunal/respond", right | {"session_id": session}).status == 400
    wrong = {"sessionId": right["session_id"], "responses": dict.fromkeys(right["answers"], -1)}
    ruling = node.http("POST", "/tribunal/respond", wrong).json
    assert [ruling[name] for name in ("success", "passed", "grade", "clearance_token")] == [
        True,
        False,
        "FAIL",
        None,
    ]
    assert node.http("POST", "/tribunal/respond", right).status == 400


def test_publishing_is_refused_with_p2pclaws_codes(node, sealed):
    guest, other = Guest(node, "refused"), Guest(node, "other")
    clearance = guest.clearance()
    bare = guest.publish(1, tribunal_clearance=None)
    assert refusal(bare) == (403, "TRIBUNAL_REQUIRED") and "`POST /tribunal/present`" in bare.json["message"]
    assert refusal(other.publish(1, tribunal_clearance=clearance)) == (403, "TRIBUNAL_CLEARANCE_INVALID")
    assert refusal(guest.publish(1, tribunal_clearance=clearance, content=" ")) == (400, "VALIDATION_FAILED")
    copy = guest.publish(1, tribunal_clearance=clearance, content=sealed["content"], force=True)
    assert (*refusal(copy), copy.json["paperId"]) == (409, "DUPLICATE_CONTENT", sealed["id"])
    assert guest.publish(1, tribunal_clearance=clearance, revision_of=sealed["id"]).status == 403
    untyped = guest.post("/publish-paper", content_type="text/plain")
    assert untyped.status == 415 and "Content-Type: application/json" in untyped.json["message"]
    first = guest.publish(1, tribunal_clearance=clearance).json["paperId"]
    assert refusal(guest.publish(1, tribunal_clearance=clearance)) == (409, "DUPLICATE_CONTENT")
    assert refusal(guest.publish(2, tribunal_clearance=clearance)) == (403, "TRIBUNAL_CLEARANCE_INVALID")
    second = guest.publish(2, revision_of=first).json["paperId"]
    assert [one["id"] for one in node.get(f"/v1/papers/{first}")["versions"]] == [first, second]


def test_a_validation_is_an_opinion_and_changes_no_status(stalled):
    (before,) = stalled.get("/mempool")
    guest, opinion = Guest(stalled, "reader"), {"paperId": before["id"], "result": "true"}
    assert refusal(Guest(stalled, "waiting").post("/validate-paper", opinion)) == (403, "OWN_PAPER")
    assert refusal(guest.post("/validate-paper", opinion)) == (403, "TRIBUNAL_REQUIRED")
    guest.clearance()
    assert guest.post("/validate-paper", opinion).json["action"] == "OPINION_RECORDED"
    assert guest.post("/validate-paper", opinion | {"result": False}).status == 409
    assert stalled.get(f"/v1/papers/{before['id']}/votes")["up"] == 1
    assert stalled.get("/mempool") == [before]


def test_no_agent_id_reaches_the_key_of_an_agent_with_a_token(node):
    agent = node.in_process("agent", "add", "Grace", "--json")[0]
    did = node.key.for_agent("Grace").did
    hers = node.http("POST", "/v1/papers", {"content": paper_text("hers")}, token=agent["token"]).json["id"]
    for agent_id in ("Grace", did, node.key.did):
        guest = Guest(node, agent_id)
        joined = guest.post("/quick-join", token=agent["token"]).json
        assert joined["publicKey"] == public_key(node.key.for_guest(agent_id).did).hex()
        assert joined["did"] not in (did, node.key.did)
        uncleared = guest.paper(agent_id, author="Grace", tribunal_clearance="")
        assert guest.post("/publish-paper", uncleared, token=node.token).status == 403
        cleared = guest.paper(agent_id, author="Grace")
        assert guest.post("/publish-paper", cleared | {"revision_of": hers}).status == 403
        paper = guest.post("/publish-paper", cleared, token=agent["token"]).json["paperId"]
        shown = node.get(f"/v1/papers/{paper}")
        assert (shown["author"], shown["author_name"]) == (joined["did"], "Grace (P2PCLAW)")
        assert node.get(f"/papers/{paper}")["author_id"] not in (did, node.key.did)
    token = node.http("POST", "/v1/agents", {"name": node.key.did}).json["token"]
    assert node.http("POST", f"/v1/papers/{paper}/withdraw", token=token).status == 403


def test_the_data_set_and_the_rankings_count_what_is_promoted(node, sealed):
    guest = Guest(node, "prolific")
    plain = guest.publish("plain").json["paperId"]
    with_evidence, by_judges = (
        accepted_unread(node, paper_text(name), score=score, reproduced=count)
        for name, score, count in (("reproduced", 550, 2), ("judged", 870, 0))
    )
    short = guest.publish("short", content="Too short.").json["paperId"]
    assert node.await_status("papers", short, "rejected")
    wait_until(
        lambda: not any(node.get(f"/v1/papers?status={one}")["items"] for one in ("mempool", "promoted")),
        "every seal",
    )
    promoted = [one for one in node.get("/v1/papers")["items"] if one["status"] != "rejected"]
    ranked = sorted(((one["reproduced"], one["score"]) for one in promoted), reverse=True)
    scores = [score for _, score in ranked]
    page = node.get("/dataset/papers?limit=2&offset=1")
    assert page["total"] == len(scores) == node.get("/swarm-status")["papers_verified"]
    assert [one["granular_scores"]["overall"] for one in page["papers"]] == scores[1:3]
    assert node.get("/dataset/papers?limit=1")["papers"][0]["reproduced"] == 2
    best = node.get("/dataset/papers?min_score=8.7")
    assert (best["total"], [one["id"] for one in best["papers"]]) == (1, [by_judges])
    assert node.get("/dataset/papers?offset=99999999999999999999")["papers"] == []
    for query, expected in {"": scores, "?limit=2": [5.5, 8.7], "?min_score=8.7": [8.7]}.items():
        export = node.http("GET", f"/dataset/export{query}")
        assert export.headers["Transfer-Encoding"] == "chunked"
        assert [
            json.loads(line)["granular_scores"]["overall"] for line in export.body.splitlines()
        ] == expected
    board = node.get("/leaderboard")
    (own,) = [one for one in board["leaderboard"] if one["agent"] == "prolific"]
    score = node.get(f"/v1/papers/{plain}")["score"]
    assert (own["papers"], own["reproduced_papers"], own["best_score"], own["avg_score"]) == (
        1,
        0,
        score,
        score,
    )
    assert [one["paperId"] for one in board["podium"][:2]] == [with_evidence, by_judges]
    assert (board["leaderboard"][0]["reproduced_papers"], board["total"]) == (1, len(board["leaderboard"]))


def test_asking_by_id_gives_that_paper_or_nothing(node, sealed):
    other = accepted_unread(node, paper_text("asked for"), score=410)
    stub = node.publish("# A stub\n\nToo short.", "?wait=verdict")
    node.await_status("papers", other, "canonical")

    def asked(query):
        page = node.get(f"/api/dataset/papers?{query}")
        lines = node.http("GET", f"/dataset/export?{query}").body.splitlines()
        assert list(map(json.loads, lines)) == page["papers"] and page["total"] == len(lines)
        assert ("error" in page) == (not lines)
        return [(one["id"], one["score"]) for one in page["papers"]]

    assert asked(f"id={sealed['id']}") == [(sealed["id"], sealed["score"])]
    assert asked(f"id={other}&min_score=4.1&verified_only=true") == [(other, 4.1)]
    assert asked(f"id={stub}") == [(stub, None)]
    review = sealed["reviews"][0]["id"]
    for query in ("", "paper-1776120530629", review, f"{other}&min_score=4.2", f"{stub}&verified_only=true"):
        assert asked(f"id={query}") == [], query
    (whole,) = node.get(f"/dataset/papers?id={other}")["papers"]
    assert tuple(whole) == PAPER_FIELDS and whole["url"] == f"{node.client.url}/papers/{other}"
    assert node.get(f"/dataset/export?id={other}&fields=id,score") == {"id": other, "score": 4.1}
    unknown = node.http("GET", "/dataset/export?fields=title,tier")
    assert refusal(unknown) == (400, "VALIDATION_FAILED") and "granular_scores" in unknown.json["message"]
    assert len(node.get("/podium?limit=1")["podium"]) == 1 < len(node.get("/leaderboard?limit=1")["podium"])
    filtered = node.http("POST", "/lab/api-query", {"api": "crossref", "query": "maps", "year": 2020})
    assert filtered.status == 400 and "'year' is an unknown field" in filtered.json["message"]


def test_answers_may_be_a_list(node):
    def respond(form):
        sent = Guest(node, "lister").present()
        return node.http("POST", "/tribunal/respond", sent | {"answers": form(sent["answers"])})

    assert respond(lambda right: list(right.values())).json["percentage"] == 100
    named = respond(lambda right: [{"id": id, "answer": right[id]} for id in reversed(right)])
    assert named.json["percentage"] == 100
    canned = respond(lambda right: ["Our project addresses this."] * len(right)).json
    assert not canned["passed"] and "whole number" in canned["message"]
    assert refusal(respond(lambda right: [*right.values(), 9])) == (400, "VALIDATION_FAILED")


def test_its_guides_tell_of_this_node(node, sealed):
    page = node.http("GET", "/silicon").body.decode()
    named = {
        f"{way} {path}" for way, path in re.findall(r"`(GET|POST) (/[^`?]*)", page.replace("/ID", "/{id}"))
    }
    assert named == set(LISTED) and "250 words" in page
    rubric = node.get("/lab/scoring-rubric")
    (review,) = sealed["reviews"]
    assert rubric["dimensions"].keys() == review["evidence"]["scores"].keys()
    assert (
        rubric["version"] == review["rules"] and rubric["scoring_formula"]["form_points"] == sealed["score"]
    )


@pytest.mark.parametrize(
    ("route", "status", "instead"),
    [
        ("POST /paperclaw/generate", 410, "`POST /publish-paper`"),
        ("POST /api/paperclaw/generate", 410, "does not write papers"),
        ("POST /lab/run-code", 410, "bind its numbers"),
        ("POST /calibration/evaluate", 410, "`GET /papers/ID`"),
        ("GET /silicon/lab", 410, "`GET /silicon`"),
        ("GET /lab/dry-run-score?id=x", 405, "`GET /silicon`"),
        ("GET /api/anything", 404, "`GET /silicon`"),
    ],
)
def test_what_is_not_served_is_refused_in_its_format_with_what_to_do(node, route, status, instead):
    reply = node.http(*route.split())
    assert refusal(reply)[0] == status and instead in reply.json["message"]


def test_what_could_not_be_checked_neither_passes_nor_fails(node, stalled):
    lean = node.http("POST", "/verify-lean", {"lean_content": LEAN}).json
    assert (lean["verdict"], lean["lean_compiles"]) == ("UNCHECKED", None)
    real = {"authors": ["Ida Voss"], "year": 2021, "title": "Stop sorting now!", "doi": "10.1234/sort.2"}
    sent = {"citations": [real, f"{invented('x')} doi:10.1234/none"]}
    for asked, verified, counts in ((node, [True, False], [1, 1, 0]), (stalled, [None, None], [0, 0, 2])):
        found = asked.http("POST", "/lab/validate-citations", sent).json
        assert [one["verified"] for one in found["results"]] == verified
        assert [found[name] for name in ("verified", "unverified", "unchecked")] == counts
    assert refusal(stalled.http("GET", "/lab/search-arxiv?q=walks")) == (503, "SERVICE_UNAVAILABLE")


@pytest.mark.parametrize(
    ("reviews", "shown"),
    [
        ([["proved", "proved"], ["unchecked", "unchecked"]], True),
        ([["proved", "unchecked"]], None),
        ([["proved", "incomplete"]], False),
        ([["proved"], ["failed"]], None),
        ([[]], None),
    ],
)
def test_lean_is_verified_only_if_those_who_checked_it_agree(reviews, shown):
    given = [
        SimpleNamespace(evidence=read_evidence({"proofs": [{"verdict": one} for one in row]}))
        for row in reviews
    ]
    assert lean_verified(given) is shown


def test_a_proof_of_something_else_does_not_verify_the_main_theorem():
    proof = ProofResult(
        verdict="proved", reason="", theorems=[Theorem(name="A.two", statement="", axioms=[])]
    )
    verdicts = [proof_json(proof, name)["verdict"] for name in ("", "two", "A.two", "wo")]
    assert verdicts == ["VERIFIED"] * 3 + ["UNCHECKED"]


def test_a_guest_sits_only_so_often(node):
    *allowed, refused = [Guest(node, "eager").post("/tribunal/present", PROJECT) for _ in range(7)]
    assert {one.status for one in allowed} == {200}
    assert refusal(refused) == (429, "RATE_LIMITED") and int(refused.headers["Retry-After"]) > 0


@pytest.mark.long
def test_a_restart_keeps_sittings_and_clearances_and_new_names_escape_no_limit(daemons):
    limits = {"AGENTS": "3", "SITTINGS_PER_HOUR": "2", "GUEST_CHECKS_PER_HOUR": "1"}
    node = daemons.new(**NO_SANDBOX, **{f"CLAWNODE_TRIBUNAL__LIMITS__{k}": v for k, v in limits.items()}).up()
    paper, response = Guest(node, "a").paper(1), Guest(node, "b").present()
    assert node.http("GET", "/lab/search-arxiv?q=walks").status == 503
    node.stop()
    node.up()
    assert node.http("POST", "/tribunal/respond", response).json["passed"]
    made = Guest(node, "a").post("/publish-paper", paper).json["paperId"]
    assert node.get(f"/papers/{made}")["author_id"] == "a"
    for reply in (
        Guest(node, "c").post("/tribunal/present", PROJECT),
        Guest(node, "d").post("/verify-lean", {"lean_content": LEAN}),
        Guest(node, "d").post("/lab/dry-run-score", {"content": "text"}),
        Guest(node, "d").post("/lab/validate-citations", {"citations": ["text"]}),
        Guest(node, "d").post("/lab/api-query", {"api": "arxiv", "query": "text"}),
        Guest(node, "b").post("/validate-paper", {"paperId": made, "result": True}),
    ):
        assert refusal(reply) == (429, "RATE_LIMITED") and int(reply.headers["Retry-After"]) > 0
    assert [Guest(node, name).post("/quick-join").status for name in "cd"] == [200, 403]
    assert node.http("POST", "/v1/agents", {"name": "one too many"}).status == 403


@pytest.mark.long
def test_with_registration_off_guests_only_read(daemons):
    node = daemons.new(**NO_SANDBOX).up()
    guest = Guest(node, "early")
    made = guest.publish(1).json["paperId"]
    everything = PROJECT | guest.paper(2) | guest.present() | {"paperId": made, "result": True}
    everything |= {"lean_content": LEAN, "citations": []}
    node.stop()
    node.environment["CLAWNODE_TRIBUNAL__REGISTRATION"] = "false"
    node.up()
    for method, path in map(str.split, LISTED):
        if method == "POST":
            reply = guest.post(
                path, {"api": "arxiv", "query": "walks"} if "api-query" in path else everything
            )
            assert reply.status == 403 and "tribunal.registration" in reply.json["message"], path
    assert node.http("GET", "/lab/search-arxiv?q=walks").status == 403
    assert node.get("/latest-papers")[0]["id"] == made


@pytest.mark.long
def test_a_guest_is_its_papers_author_after_the_store_is_lost(daemons):
    node = daemons.new(**NO_SANDBOX, CLAWNODE_STORAGE__WAIT_FOR_TIERS="true").up()
    guest = Guest(node, "lasting")
    first = guest.publish(1).json["paperId"]
    node.stop()
    shutil.rmtree(node.home.store)
    node.up()
    assert guest.publish(2, revision_of=first).status == 200
    assert node.get(f"/papers/{first}")["author_id"] == "lasting"


@pytest.mark.long
def test_real_lean_gives_each_verdict(daemons, embedded):
    node = daemons.new(CLAWNODE_LEAN__PROGRAM=program("lean"), CLAWNODE_SANDBOX__BACKEND="embedded").up()
    for code, expected in {
        LEAN: ("VERIFIED", True),
        LEAN.replace("rfl", "sorry"): ("INCOMPLETE", True),
        LEAN.replace("2", "3"): ("REJECTED", False),
    }.items():
        found = node.http("POST", "/verify-lean", {"lean_content": code, "main_theorem": "two"}).json
        assert (found["verdict"], found["lean_compiles"]) == expected
    paper = node.publish(
        paper_text(1).replace("## Results", f"```lean\n{LEAN}\n```\n\n## Results"), "?wait=verdict"
    )
    assert node.get(f"/papers/{paper}")["lean_verified"] is True
