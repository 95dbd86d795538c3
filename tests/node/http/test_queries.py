"""No route ignores a filter."""

import html
import re

import pytest

from node.http.app import all_routes
from node.http.routes import NATIVE
from tests.support.daemons import NO_SANDBOX

DOCUMENTS = ("/health", "/metrics", "/openapi.json", "/skill.md", "/llms.txt")


@pytest.fixture(scope="module")
def node(shared_daemons):
    return shared_daemons.new(**NO_SANDBOX).up()


def test_every_route_that_could_filter_refuses_an_unknown_parameter_and_names_the_known_ones(node):
    for route in all_routes():
        headers = {"Accept": "text/html"} if route.error_format.is_html else {}
        path = re.sub(r"{.*?}", "a", route.path)
        reply = node.http(route.method, f"{path}?colour=red", token=node.token, headers=headers)
        if route.path in DOCUMENTS or (route.error_format.is_html and "{" in route.path):
            assert reply.status == node.http("GET", path, token=node.token, headers=headers).status, route
            continue
        assert reply.status == 400, route
        if route.error_format.is_html:
            said = html.unescape(reply.body.decode())
        else:
            said = reply.json["detail" if route.error_format is NATIVE else "message"]
        assert "'colour' is an unknown query parameter" in said, route
        for name, field in getattr(route.parameters.get("query"), "model_fields", {}).items():
            assert (field.alias or name) in said.partition("The known ones are")[2], route


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/papers?tag=a&tag=b", 400),
        ("/lab/search-papers?q=a&query=b", 400),
        ("/updates?q=tides", 400),
        ("/v1/papers?ref=10.1234/a", 400),
        ("/v1/papers?_sort=score", 400),
        ("/node?cursor=1", 400),
        ("/v1/podium?cursor=x", 400),
        ("/dataset/export?format=csv", 400),
        ("/v1/papers?tag=a&tag=a&author=", 200),
        ("/?q=tides&utm_source=feed&fbclid=1", 200),
        ("/?_gl=1&si=2&ref=news", 200),
        ("/feed.atom?utm_source=reader", 200),
        ("/v1/papers?utm_source=chatgpt.com&t=1798551582&nocache=1", 200),
        ("/health?probe=readiness", 200),
        ("/metrics?format=prometheus", 200),
        ("/static/pages.css?v=3", 200),
        ("/updates?status=Promoted", 200),
        ("/swarm-status?_=1798551582803", 200),
        ("/api/dataset/papers?limit=100&min_score=0&verified_only=false&offset=0", 200),
    ],
)
def test_only_what_selects_nothing_is_let_by(node, path, status):
    assert node.http("GET", path).status == status


def test_a_short_list_has_pages_too(node):
    first = node.get("/v1/sources?limit=2")
    rest = node.get(f"/v1/sources?cursor={first['next']}")
    assert len(first["items"]) == 2 and first["items"] + rest["items"] == node.get("/v1/sources")["items"]
