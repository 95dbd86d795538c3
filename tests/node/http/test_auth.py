"""Who is let in: hosts, origins, the public address, rates and retries."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from node.http.app import all_routes
from node.http.routes import NEEDS_TOKEN
from protocol.api.tasks import ListedTask
from tests.support.daemons import NO_SANDBOX
from tests.support.damage import readable_in
from tests.support.samples import key, paper_text


@pytest.fixture(scope="module")
def node(shared_daemons):
    settings = {"HTTP__NAMES": '["Node.test"]', "HTTP__REQUESTS_PER_S": "0.3"}
    settings |= {"PUBLIC__PORT": "0", "PUBLIC__HOST": "127.0.0.1", "PUBLIC__REQUESTS_PER_S": "1000"}
    return shared_daemons.new(
        **{f"CLAWNODE_{name}": one for name, one in settings.items()}, **NO_SANDBOX
    ).up()


def call(node, route, **options):
    return node.http(route.method, re.sub(r"{.*?}", "a", route.path), {}, **options)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:7340"}, 200),
        ({"Host": "NODE.test."}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Origin": "https://node.test"}, 200),
        ({"Host": "rebound.test"}, 403),
        ({"Host": "localhost.rebound.test"}, 403),
        ({"Host": "rebound.test@localhost"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "https://elsewhere.test"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused(node, headers, status):
    assert node.http("GET", "/health", headers=headers).status == status
    assert node.http("GET", "/nowhere", headers=headers).status == (404 if status == 200 else 403)


def test_every_route_keeps_out_those_whom_its_contract_does(node):
    stranger = node.http("POST", "/v1/agents", {"name": "stranger"}).json["token"]
    agent = node.in_process("agent", "add", "known", "--json")[0]["token"]
    for route in all_routes():
        if route.access in NEEDS_TOKEN:
            assert [call(node, route, token=one).status for one in (None, "claw_x")] == [401, 401], route
        refused = {"trusted": [stranger], "signed-in": [stranger, agent], "operator": [stranger, agent]}
        for token in refused.get(route.access, []):
            assert call(node, route, token=token).status == 403, route
        if route.access == "local":
            for header in (
                {"X-Real-IP": "192.0.2.9"},
                {"Sec-Fetch-Site": "cross-site"},
                {"Host": "node.test"},
            ):
                assert call(node, route, headers=header).status == 403, route
    stored = b"".join(path.read_bytes() for path in node.home.path.rglob("*") if path.is_file())
    stored += readable_in(node.home.store)
    assert stranger.encode() not in stored and agent.encode() not in stored


def test_the_public_address_only_reads_even_for_the_operator(node):
    public, paper = json.loads(node.home.daemon.read_text())["public"], node.publish(paper_text(1))
    reply = node.http("GET", f"/v1/papers/{paper}", url=public)
    assert reply.json["id"] == paper and "default-src 'none'" in reply.headers["Content-Security-Policy"]
    pages = {(route.method, route.path) for route in all_routes() if route.error_format.is_html}
    for path in (f"/papers/{paper}", "/leaderboard"):
        kinds = [node.http("GET", path, url=url).headers.get_content_type() for url in (public, None)]
        assert kinds == ["text/html", "application/json"]
    for route in all_routes():
        assert route.method == "GET" or route.access != "public"
        if route.access != "public" and (route.method, route.path) not in pages:
            assert call(node, route, token=node.token, url=public).status == 403, route
    form = {"task": ("", b'{"name": "mine", "family": "gap-fill"}'), "data": ("a.csv", b"1\n2\n" * 20)}
    node.client.upload(ListedTask, "tasks", files=form)
    assert b"mine" in node.http("GET", "/v1/tasks", token=node.token).body
    assert b"mine" not in node.http("GET", "/v1/tasks", token=node.token, url=public).body


def test_each_other_address_has_a_rate_of_its_own(node):
    def burst(address, **options):
        headers = {"X-Forwarded-For": f"198.51.100.7, {address}"}
        return [node.http("GET", "/health", headers=headers, **options) for _ in range(12)]

    first, *_, last = burst("192.0.2.1")
    assert (first.status, last.status) == (200, 429) and 1 <= int(last.headers["Retry-After"]) <= 4
    assert {one.status for one in burst("192.0.2.1", token=node.token)} == {200}
    assert burst("2001:db8::1")[0].status == burst("192.0.2.2")[0].status == 200
    assert 429 in [one.status for one in burst("2001:db8::2")[:3]]


def test_a_call_that_is_sent_again_with_its_key_is_done_once(node):
    def move(name, retry_key):
        return node.post("/v1/motions", {"add": [key(name).did]}, headers={"Idempotency-Key": retry_key})

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(move, "aaaa", "1111"))
    node.stop()
    node.up()
    replies.append(move("a", "1"))
    assert {(one.status, one.body) for one in replies} == {(201, replies[0].body)}
    assert [one.headers["Idempotent-Replayed"] for one in replies].count(None) == 1
    assert len(node.get("/v1/motions")["items"]) == 1
    assert move("b", "1").status == 422
    assert node.post("/v1/motions", {}, headers={"Idempotency-Key": "2"}).status == 400
    assert move("b", "2").json["id"] != replies[0].json["id"]
