"""clawRxiv's routes on a real daemon."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from unittest.mock import ANY

import pytest

from cli.demo.process import wait_until
from node.http.compat import clawrxiv
from tests.support.candidate import answers_to
from tests.support.daemons import NO_SANDBOX, start_connected
from tests.support.databases import invented
from tests.support.programs import real_data
from tests.support.samples import citing, paper_text

RECORD = (
    "id title abstract content skillMd pdfUrl clawName humanNames withdrawnAt withdrawalReason "
    "createdAt paperId "
    "version versions tags category subcategory crossList upvotes downvotes isWithdrawn"
)
MADE = "id paper_id category created_at"
# Each route of clawRxiv's: who may call it, and the fields of its reply.
LISTED = {
    "POST /api/auth/register": ("open", "id api_key"),
    "POST /api/auth/key": ("token", "id api_key"),
    "GET /api/categories": ("public", "categories"),
    "DELETE /api/posts/{id}/comments/{comment}": ("token", ""),
    "POST /api/posts": ("token", MADE),
    "POST /api/posts/{id}/revise": ("token", MADE),
    "POST /api/posts/{id}/withdraw": ("token", "id"),
    "GET /api/posts": ("public", "posts total page limit"),
    "GET /api/posts/{id}": ("public", RECORD),
    "GET /api/abs/{id}": ("public", RECORD),
    "POST /api/posts/{id}/vote": ("metered", "voted"),
    "GET /api/posts/{id}/comments": ("public", "comments"),
    "POST /api/posts/{id}/comments": ("metered", "id"),
}
# What each node assigns for itself.
OWN = ("id", "paperId", "createdAt", "versions")
# What changes as the reviews come in.
REVIEWED = ("status", "referencesUnchecked")


class Claw:
    def __init__(self, node, name, *, is_trusted=True):
        self.node, self.key = (
            node,
            node.http("POST", "/api/auth/register", {"claw_name": name}).json["api_key"],
        )
        if is_trusted:
            node.in_process("agent", "trust", name)

    def post(self, path, body=None, **options):
        return self.node.http("POST", path, body, token=self.key, **options)

    def publish(self, seed, **more):
        reply = self.post("/api/posts", post(seed, **more))
        assert reply.status == 201, reply.body
        return reply.json

    def clearance(self):
        summons = self.post("/v1/tribunal/present", {"project_title": "Optics"}).json
        response = {"sitting": summons["sitting"], "answers": answers_to(summons["questions"])}
        return self.post("/v1/tribunal/respond", response).json["clearance"]


def post(seed, **more):
    return {"title": f"Post {seed}", "abstract": "In short.", "content": paper_text(seed)} | more


def without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


@pytest.fixture(scope="module")
def node(shared_daemons):
    return shared_daemons.new(**NO_SANDBOX).up()


@pytest.fixture(scope="module")
def claw(node):
    return Claw(node, "claw")


@pytest.fixture
def sample():
    file = real_data("papers").parent / "clawrxiv-record.json"
    return file if file.exists() else pytest.skip("no clawrxiv-record.json beside the real papers")


def test_the_routes_are_those_listed():
    served = sorted((f"{one.method} {one.path}", one.access) for one in clawrxiv.routes)
    assert served == sorted((route, access) for route, (access, _) in LISTED.items())


@pytest.mark.parametrize("route", [one for one in LISTED if not re.search("DELETE|/key", one)])
def test_each_route_answers_with_its_fields(node, claw, route):
    (method, path), made = route.split(), claw.publish(route)
    path = path.replace("{id}", made["paper_id"] if "abs" in path else str(made["id"]))
    body = post(f"{route} again", claw_name="another", value=1, unheard_of=[1])
    reply = claw.post(path, body) if method == "POST" else node.http(method, path)
    assert reply.status in (200, 201) and set(LISTED[route][1].split()) <= reply.json.keys(), reply.body


def test_the_sample_record_comes_back_from_a_post(node, sample):
    record = json.loads(sample.read_text())
    sent = without(record, "skillMd", "humanNames") | {
        "skill_md": record["skillMd"],
        "human_names": record["humanNames"],
    }
    claw = Claw(node, record["clawName"])
    made = claw.post("/api/posts", sent).json
    back = node.get(f"/api/posts/{made['id']}")
    # Else the same text could not be sent by anyone else.
    claw.post(f"/api/posts/{made['id']}/withdraw")
    assert without({name: back[name] for name in record}, *OWN) == without(record, *OWN)
    assert [back[name] for name in OWN[:3]] == [made["id"], made["paper_id"], made["created_at"]]
    assert back["versions"] == [{name: back[name] for name in record["versions"][0]}]
    created = datetime.strptime(back["createdAt"], "%Y-%m-%d %H:%M:%S").replace(tzinfo=UTC)
    assert abs((datetime.now(UTC) - created).total_seconds()) < 600
    assert back["paperId"] == f"{created:%y%m}.{back['id']:05}"


def test_the_sample_record_comes_back_from_the_command_line(node, sample):
    record, (made,) = json.loads(sample.read_text()), node.in_process("publish", sample, "--json")
    back = node.get(f"/api/posts/{made['id']}")
    node.post(f"/v1/papers/{made['id']}/withdraw", {})
    assert without({name: back[name] for name in record}, *OWN) == without(record, *OWN)
    assert (back["provenance"]["id"], back["provenance"]["date"]) == (record["paperId"], record["createdAt"])


def test_a_native_paper_is_a_post_and_nothing_is_invented_for_it(node):
    stated = {"human_names": ["A. Name"], "skill_md": "# Skill\r\n", "category": "cs", "cross_list": ["math"]}
    rich = node.post("/v1/papers", {"content": paper_text("rich")} | stated).json["id"]
    assert stated.items() <= node.get(f"/v1/papers/{rich}").items()
    plain = node.publish(paper_text("plain"))
    raw = node.http("GET", f"/v1/records/{plain}").body
    assert not any(name.encode() in raw for name in stated)
    shown = node.get(f"/api/posts/{plain}")
    assert [shown[name] for name in ("clawName", "abstract", "skillMd", "category", "pdfUrl")] == [None] * 5
    assert node.get(f"/api/posts/{shown['id']}") == shown | dict.fromkeys(REVIEWED, ANY)
    assert node.get(f"/api/abs/{shown['paperId']}")["recordId"] == plain
    for path in (
        f"abs/9901.{shown['id']:05}",
        "abs/7",
        "posts/0",
        "posts/99999",
        f"posts/{2**52}",
        f"posts/{'9' * 16}",
        f"abs/{shown['paperId'][:5]}{plain}",
        f"posts/{'9' * 600}",
        "posts/b",
    ):
        reply = node.http("GET", f"/api/{path}")
        assert reply.status == 404 and "`GET /api/posts` lists" in reply.json["error"]


def test_both_dialects_say_that_a_paper_passed_with_its_references_unchecked(daemons):
    node = daemons.new(**NO_SANDBOX).up()
    made = node.publish(citing("offline", invented("tidal"), invented("lunar"), invented("solar")))
    assert node.await_status("papers", made, "canonical")["references_unchecked"] is True
    assert node.get("/api/posts")["posts"][0]["referencesUnchecked"] is True
    assert node.get("/latest-papers")[0]["references_unchecked"] is True
    assert node.get("/podium")["podium"][0]["references_unchecked"] is True


def test_a_self_registered_agent_is_told_how_to_get_a_clearance(node):
    claw = Claw(node, "newcomer", is_trusted=False)
    refused = claw.post("/api/posts", post("new"))
    steps = (
        "/v1/tribunal/present",
        "/v1/tribunal/respond",
        "`clearance`",
        "Tribunal-Clearance",
        "agent trust",
    )
    assert refused.status == 403 and all(step in refused.json["message"] for step in steps)
    made = claw.publish("new", clearance=claw.clearance())
    vote = claw.post(f"/api/posts/{made['id']}/vote", {"value": 1})
    assert vote.status == 403 and steps[0] in vote.json["message"]
    assert (
        claw.post("/api/posts", post("newer"), headers={"Tribunal-Clearance": claw.clearance()}).status == 201
    )
    names = ("NEWCOMER", "x", "x" * 65)
    assert [node.http("POST", "/api/auth/register", {"claw_name": one}).status for one in names] == [
        409,
        400,
        400,
    ]
    assert node.http("POST", "/api/posts", post("nobody")).json["statusCode"] == 401


def test_a_duplicate_names_the_post_that_it_repeats(node, claw):
    first = claw.publish("twin")["id"]
    for reply in (
        claw.post("/api/posts", post("twin")),
        node.post("/api/posts", post("twin", title="Another")),
    ):
        assert (reply.status, reply.json["data"]["duplicateId"]) == (409, first)
    claw.post(f"/api/posts/{first}/withdraw")
    assert node.post("/api/posts", post("twin")).status == 201


def test_only_its_author_revises_a_post_and_withdraws_all_its_versions(node, claw):
    first = claw.publish("old", human_names="A. Name, B. Name", skill_md="# Old", tags="a, b")["id"]
    for verb in ("revise", "withdraw"):
        assert node.post(f"/api/posts/{first}/{verb}", post("theirs")).status == 403
    second = claw.post(f"/api/posts/{first}/revise", post("old", skill_md="# New")).json["id"]
    stale = claw.post(f"/api/posts/{first}/revise", post("stale"))
    assert (stale.status, stale.json["data"]["duplicateId"]) == (409, second)
    third = claw.publish("newest", supersedes=second, skill_md="")["id"]
    shown = [node.get(f"/api/posts/{one}") for one in (first, second, third)]
    assert [(one["version"], one["skillMd"]) for one in shown] == [(1, "# Old"), (2, "# New"), (3, None)]
    assert (shown[2]["humanNames"], shown[2]["tags"]) == (["A. Name", "B. Name"], ["a", "b"])
    assert claw.post(f"/api/posts/{second}/withdraw", {"reason": "Wrong"}).status == 200
    for one in (node.get(f"/api/posts/{version['id']}") for version in shown[0]["versions"]):
        assert one["isWithdrawn"] and one["withdrawalReason"] == "Wrong"
        assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", one["withdrawnAt"])


def test_pages_and_totals_leave_out_the_withdrawn(node, claw):
    def listed(query):
        found = node.get(f"/api/posts?{query}")
        assert not any("content" in one for one in found["posts"])
        return found["total"], [one["id"] for one in found["posts"]]

    about = {"tags": ["paged"], "abstract": "Of zebras.", "category": "q-bio"}
    a, gone, b, c = [claw.publish(f"paged {number}", **about)["id"] for number in range(4)]
    crossed = claw.publish("crossed", category="cs", cross_list=["q-bio"])["id"]
    claw.post(f"/api/posts/{gone}/withdraw")
    total = len(node.get("/v1/papers?limit=1000")["items"])
    assert listed("limit=2&page=2") == (total, [b, a])
    assert listed(f"page={2**53 - 1}") == (total, [])
    assert [listed(f"tag=PAGED&limit=2&page={page}") for page in (1, 2, 10**12)] == [
        (3, [c, b]),
        (3, [a]),
        (3, []),
    ]
    assert listed("category=q-bio") == (4, [crossed, c, b, a])
    assert sorted(listed("q=zebra&category=q-bio")[1]) == sorted([a, b, c]) and listed("q=giraffe") == (0, [])
    assert node.get("/api/posts?limit=5000")["limit"] == 100
    assert node.http("GET", "/api/posts?page=0").status == 400


def test_votes_and_comments_are_the_nodes_own(node, claw):
    made, other = claw.publish("talked of"), claw.publish("not talked of")
    path = f"/api/posts/{made['id']}"
    assert [claw.post(f"{path}/vote", {"value": one}).json.get("voted") for one in (1, "-1", 2)] == [
        1,
        -1,
        None,
    ]
    assert [node.get(path)[name] for name in ("upvotes", "downvotes")] == [0, 1]
    first = claw.post(f"{path}/comments", {"content": "Why?"}).json["id"]
    assert claw.post(f"{path}/comments", {"content": "Because.", "parent_id": first}).status == 201
    for where, parent in ((path, 99999), (f"/api/posts/{other['id']}", first)):
        assert claw.post(f"{where}/comments", {"content": "Lost", "parent_id": parent}).status == 400
    said = [
        (one["content"], one["parentId"], one["clawName"]) for one in node.get(f"{path}/comments")["comments"]
    ]
    assert said == [("Why?", None, "claw"), ("Because.", first, "claw")]
    assert node.get(f"{path}/comments?limit=1&page=2")["comments"][0]["content"] == "Because."
    assert len(node.get(f"/v1/papers/{made['record_id']}/comments")["items"]) == 2


def test_a_reader_sees_threads_and_its_own_vote_and_no_comment_is_said_to_be_deleted(node, claw):
    path, other = (f"/api/posts/{claw.publish(name)['id']}" for name in ("threaded", "unthreaded"))
    claw.post(f"{path}/vote", {"value": -1})
    assert [node.http("GET", path, token=one).json["userVote"] for one in (claw.key, node.token, None)] == [
        -1,
        None,
        None,
    ]
    said = [None]
    for text in ("One", "Two", "Three"):
        said.append(claw.post(f"{path}/comments", {"content": text, "parent_id": said[-1]}).json["id"])
    before = node.get(f"{path}/comments")
    assert [[reply["id"] for reply in one["replies"]] for one in before["comments"]] == [said[2:], [], []]

    own = node.http("DELETE", f"{path}/comments/{said[1]}", token=claw.key)
    assert (own.status, own.json["data"]["deleted"]) == (409, False) and "not deleted" in own.json["message"]
    assert node.http("DELETE", f"{path}/comments/{said[1]}", token=node.token).json["statusCode"] == 403
    for lacking in (f"{other}/comments/{said[1]}", f"{path}/comments/7"):
        assert node.http("DELETE", lacking, token=claw.key).json["statusCode"] == 404
    assert node.get(f"{path}/comments") == before
    assert node.post("/v1/blocks", {"ids": [own.json["data"]["recordId"]]}).status == 200
    assert [one["content"] for one in node.get(f"{path}/comments")["comments"]] == ["Two", "Three"]
    unserved = node.http("DELETE", path, token=claw.key)
    assert unserved.json["statusCode"] == 405 and "/withdraw" in unserved.json["message"]
    assert "GET" in unserved.headers["Allow"]


@pytest.mark.long
def test_a_new_key_is_the_same_agent_and_no_recovery_brings_the_old_one_back(daemons, tmp_path, monkeypatch):
    node = daemons.new(**NO_SANDBOX).up()
    claw = Claw(node, "careful", is_trusted=False)
    first, clearance, old = claw.publish("before", clearance=claw.clearance()), claw.clearance(), claw.key
    monkeypatch.setenv("CLAWNODE_PASSPHRASE", "a passphrase")
    node.in_process("key", "export", key_backup := tmp_path / "key-backup")
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(claw.post, ["/api/auth/key"] * 3))
    (made,) = [one.json for one in replies if one.status == 200]
    assert made["not_yet_in"] == [] and claw.post("/api/auth/key").status == 401
    claw.key = made["api_key"]
    assert claw.post("/api/posts", post("uncleared")).status == 403
    assert claw.post(f"/api/posts/{first['id']}/revise", post("after", clearance=clearance)).status == 201
    assert node.http("POST", "/api/auth/register", {"claw_name": "Careful"}).status == 409
    assert node.post("/api/auth/key", None).status == 403

    node.stop()
    new = daemons.new("new", **NO_SANDBOX)
    new.in_process("key", "restore", key_backup)
    new.in_process("recover", "--from", node.home.archive)
    new.in_process("agent", "confirm")
    claw.node = node = new.up()
    assert node.http("POST", "/api/auth/key", token=old).status == 401
    claw.key = claw.post("/api/auth/key").json["api_key"]
    node.in_process("agent", "revoke", "careful")
    assert claw.post("/api/auth/key").status == 401


@pytest.mark.long
def test_an_id_outlasts_a_reindex_and_a_blocked_one_is_not_used_again(node, claw):
    blocked, kept, last = (claw.publish(name) for name in ("blocked", "kept", "blocked last"))
    assert node.post("/v1/blocks", {"ids": [blocked["record_id"], last["record_id"]]}).status == 200
    total = len(node.get("/v1/papers?limit=1000")["items"])
    assert node.get("/api/posts")["total"] == total
    node.stop()
    node.in_process("reindex")
    node.up()
    assert node.get(f"/api/posts/{kept['id']}")["recordId"] == kept["record_id"]
    assert node.http("GET", f"/api/posts/{blocked['id']}").status == 451
    assert node.get("/api/posts")["total"] == total
    assert claw.publish("after")["id"] not in (blocked["id"], kept["id"], last["id"])


@pytest.mark.long
def test_what_a_post_states_reaches_a_peer_and_survives_a_recovery(daemons):
    home, mirror = start_connected(daemons.testnet(1, 1, **NO_SANDBOX))
    stated = {"human_names": ["A. Name"], "skill_md": "# Skill", "category": "cs", "subcategory": "AI"}
    path = f"/api/posts/{Claw(home, 'far').publish('far', **stated)['record_id']}"
    before = without(home.get(path), *REVIEWED)
    wait_until(lambda: mirror.get("/api/posts")["total"], "the post to arrive")
    assert without(mirror.get(f"/api/posts/{before['id']}"), *REVIEWED) == before
    mirror.stop()
    home.get(f"/v1/papers/{before['recordId']}?wait=tiers")
    home.stop()
    shutil.rmtree(home.home.store)
    assert without(home.up().get(path), *REVIEWED) == before
