"""Search and events, which both follow the log, on one real daemon."""

import contextlib
import http.client
import json
import time
from urllib.parse import urlencode, urlsplit

import pytest

from cli.demo.process import wait_until
from node.base.clock import now_ms
from node.http.pages.filters import short_id
from node.papers.plain_text import abstract_text, without_markup
from node.papers.search import search
from protocol.paper import Paper
from protocol.record import sign
from tests.support.daemons import NO_SANDBOX
from tests.support.forging import submit
from tests.support.samples import key, paper_text

PAPERS = {
    "Protein folding": {"content": "Lattice models fold. " * 5, "tags": ["Bio Physics"]},
    "Origami": {"content": "Café notes. On folding paper, and on one protein <b>shake</b>."},
    "Lattices": {
        "content": "A model of a lattice. 蛋白质折叠 การพับตัวของโปรตีนเป็นกระบวนการทางกายภาพ",
        "provenance": {"source": "x", "author": "Zoë"},
    },
    "Rivers": {
        "content": """---
authors:
  - name: Émile Sørensen-Name
    affiliation: A place
  - B. Other
keywords: [hydrology]
abstract: We gauge the **spring** floods.
license: MIT
---
<!-- a secret draft -->
![A gauge](data:image/png;base64,AAAA/payload/BBBB)

The **weir** holds [12.5](out.json#level) m<sup>3</sup> of _silt_.

| Site | Depth |
|---|---|
| Ford | 3 |
""",
        "human_names": ["C. Helper"],
    },
}


@pytest.fixture(scope="module")
def node(shared_daemons):
    return shared_daemons.new(**NO_SANDBOX).up()


@pytest.fixture(scope="module")
def ids(node):
    published = {
        title: node.post("/v1/papers", {"title": title} | one).json["id"] for title, one in PAPERS.items()
    }
    wait_until(lambda: not node.get("/v1/papers?q=protein")["unindexed"], "the index")
    return published


def titles(node, **query):
    return [one["title"] for one in node.get(f"/v1/papers?{urlencode(query)}")["items"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"q": "PROTEINS folded"}, ["Protein folding", "Origami"]),
        ({"q": '"lattice models"'}, ["Protein folding"]),
        ({"q": "lattice -protein"}, ["Lattices"]),
        ({"q": "cafe"}, ["Origami"]),
        ({"q": "cafe\u0301"}, ["Origami"]),
        ({"q": "折叠"}, ["Lattices"]),
        ({"q": "叠折"}, []),
        ({"q": "โปรตีน"}, ["Lattices"]),
        ({"q": "content:protein OR (("}, []),
        ({"q": "*"}, []),
        ({"tag": "bio  physics"}, ["Protein folding"]),
        ({"author": "ZOË"}, ["Lattices"]),
        ({"author": "emile sorensen"}, ["Rivers"]),
        ({"author": "RENSEN"}, ["Rivers"]),
        ({"author": "Other, B."}, ["Rivers"]),
        ({"author": "helper"}, ["Rivers"]),
        ({"author": "name b"}, []),
        ({"author": ".*"}, []),
        ({"author": "," * 500}, []),
        ({"author": "é" * 500}, []),
        ({"author": "did:key:z6Mk.*"}, []),
        ({"q": "hydrology floods helper émile"}, ["Rivers"]),
        ({"q": "affiliation"}, []),
        ({"q": "license"}, []),
        ({"q": "secret"}, []),
        ({"q": "payload"}, []),
        ({"q": "protein", "status": "promoted"}, []),
        ({"q": "origami", "until": "2001/2/3"}, []),
        ({"q": "origami", "since": "2001-02-03T04:05+06:00"}, ["Origami"]),
    ],
)
def test_a_search_ranks_and_filters(node, ids, query, expected):
    assert titles(node, **query) == expected


def test_a_day_is_included_whole_and_a_key_is_an_author(node, ids):
    paper = node.get(f"/v1/papers/{ids['Origami']}")
    day = time.strftime("%Y-%m-%d", time.gmtime(paper["time"] / 1000))
    assert "Origami" in titles(node, since=day, until=day, author=paper["author"])
    assert "write a date as" in node.http("GET", "/v1/papers?since=01/02/2024").json["detail"]


def test_a_snippet_is_text_with_its_matches_marked(node, ids):
    (hit,) = node.get("/v1/papers?q=shakes+notes")["items"]
    assert "one protein shake" in hit["snippet"]
    assert [hit["snippet"][start:end] for start, end in hit["marks"]] == ["notes", "shake"]
    assert "Origami" in node.in_process("search", "shake")
    assert "No paper matches" in node.in_process("search", "zebra", status=1)


def test_a_shortened_key_finds_its_papers_and_no_name_passes_for_it(node, ids):
    did = node.get(f"/v1/papers/{ids['Origami']}")["author"]
    shortened = short_id(did)
    borrowed = Paper(title="Borrowed", content="text", author_name=shortened, human_names=[did])
    submit(node, sign(borrowed, key("another"), network=node.status()["network"], time=now_ms()))
    assert titles(node, q="borrowed") == ["Borrowed"]
    for typed in (did, shortened, shortened.upper(), f" did:key:{shortened}… "):
        assert sorted(titles(node, author=typed)) == sorted(PAPERS)


def test_a_snippet_has_no_markup_and_its_marks_follow(node, ids):
    (hit,) = node.get("/v1/papers?q=weir+ford")["items"]
    assert "The weir holds 12.5 m3 of silt. Site Depth Ford 3" in hit["snippet"]
    assert [hit["snippet"][start:end] for start, end in hit["marks"]] == ["weir", "Ford"]
    assert node.get("/v1/papers?tag=hydrology")["items"][0]["snippet"] == "We gauge the spring floods."


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("## A *b* __c__ ~~d~~ `e`\n> - **f**g", "A b c d e fg"),
        ("[a [1]](http://x/(y)) [![b](c.png)](d) [e][f][^1]\n\n[f]: http://g", "a [1] b e"),
        ("a | b\n:-|-:\nc | d\n\nP(a | b)", "a b c d P(a | b)"),
        ('<table><tr><td colspan="2">a</td><td>b &amp; c</td></tr></table>', "a b & c"),
        ("```python\nx**2 * y[i][j] + a_b\n```", "x**2 * y[i][j] + a_b"),
        ("$x_{i} < y$ [1][2], a<b and c>d, List<T>", "$x_{i} < y$ [1][2], a<b and c>d, List<T>"),
    ],
)
def test_markup_is_removed_and_what_only_looks_like_it_stays(markdown, text):
    assert without_markup(markdown) == text


@pytest.mark.parametrize("authors", [1, 5000])
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_summary_begins_after_front_matter_of_any_length(authors, start, line_end):
    lines = ["---", "authors:", *["  - A. Name"] * authors, "---", "# Title", "", "The *text*."]
    assert abstract_text(Paper(title="Title", content=start + line_end.join(lines))) == "The text."


def test_new_papers_shift_no_page_and_withdrawn_ones_are_left_out(node):
    def publish(number):
        return node.post("/v1/papers", {"title": f"Yak {number}", "content": "yak", "tags": ["y"]}).json["id"]

    published = [publish(number) for number in range(4)]
    node.post(f"/v1/papers/{published[1]}/withdraw", {})
    first = node.get("/v1/papers?tag=y&limit=2")
    publish(4)
    second = node.get(f"/v1/papers?tag=y&limit=2&cursor={first['next']}")
    assert [one["title"] for one in first["items"] + second["items"]] == ["Yak 3", "Yak 2", "Yak 0"]
    assert second["next"] is None and titles(node, q="yak", status="withdrawn") == ["Yak 1"]


def test_a_large_batch_is_indexed_by_a_worker_and_the_daemon_takes_over_its_files(node, ids):
    node.post("/v1/papers", {"title": "Gnu", "content": f"gnu <!-- {'x' * search._MAX_OWN_BATCH_BYTES} -->"})
    wait_until(lambda: titles(node, q="gnu"), "the large paper to be indexed")
    node.post("/v1/papers", {"title": "Calf", "content": "gnu"})
    wait_until(lambda: len(titles(node, q="gnu")) == 2, "the next paper to be indexed")
    managed = json.loads((node.home.search / ".managed.json").read_text())
    assert {path.name for path in node.home.search.glob("*.term")} <= set(managed)


def test_a_block_leaves_none_of_the_files_that_held_a_papers_words(node, ids):
    paper = node.post("/v1/papers", {"title": "Bad", "content": "plugh"}).json["id"]
    assert titles(node, q="plugh") == ["Bad"]
    files = set(node.home.search.glob("*.term"))
    assert node.post("/v1/blocks", {"ids": [paper]}).json["pending"] == {}
    assert files and not files & set(node.home.search.glob("*.term"))
    assert (titles(node, q="origami"), titles(node, q="plugh")) == (["Origami"], [])


def test_a_damaged_index_is_rebuilt(node, ids):
    node.stop()
    for path in node.home.search.glob("*.term"):
        path.write_bytes(b"damaged")
    node.up()
    wait_until(lambda: node.http("GET", "/v1/papers?q=origami").json.get("items"), "the index to be rebuilt")
    assert titles(node, q="protein") == ["Protein folding", "Origami"]


@contextlib.contextmanager
def listening(node, query="", **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(node.client.url).netloc, timeout=60)) as line:
        line.request("GET", f"/v1/events?{query}", headers=headers)
        response = line.getresponse()

        def events():
            while True:
                fields = iter(response.readline, b"\n")
                event = dict(field.decode().rstrip("\n").partition(": ")[::2] for field in fields)
                if "event" in event:
                    yield event | {"data": json.loads(event["data"])}

        yield events()


def test_events_resume_where_they_stopped_across_a_restart_and_a_reindex(node):
    with listening(node) as events:
        assert next(events)["event"] == "ready"
        paper = node.publish(paper_text("events"))
        first = next(one for one in events if one["data"]["id"] == paper)
    assert (first["event"], first["data"]["status"], first["data"]["kind"]) == ("status", "mempool", "paper")
    node.await_status("papers", paper, "canonical")
    node.stop()
    assert node.cli("reindex").returncode == 0
    with listening(node.up(), f"id={paper[:20]}&ticks=true", **{"Last-Event-ID": first["id"]}) as events:
        assert [next(events)["data"].get("status") for _ in range(3)] == [None, "promoted", "canonical"]
        node.post(f"/v1/papers/{paper}/comments", {"text": "Hello"})
        assert next(events)["event"] == "tick"
    with listening(node, f"id={paper}&after=1-00000000-z") as events:
        assert (next(events)["event"], next(events)["id"]) == ("reset", first["id"])
