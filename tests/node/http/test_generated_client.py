"""A client that openapi-python-client makes of `/openapi.json` parses every reply, whole."""

import importlib
import json
import re
import subprocess
import tarfile

import pytest

from node.base.home_files import read_network
from node.base.laboratory import opened
from node.base.runs import Runs
from protocol.paper import Paper
from protocol.record import sign
from protocol.review import Basis, Review
from tests.support.candidate import answers_to
from tests.support.databases import EVERY, invented
from tests.support.library import Library
from tests.support.programs import ROOT, missing
from tests.support.repairs import SEASONS, sunshine
from tests.support.samples import citing, folder, key, paper_text

GENERATOR = ROOT / ".ci" / "tools" / "openapi-client" / "bin" / "openapi-python-client"
REAL = "Voss, I. (2021). Stop sorting now! Sorting Today."
ZEROS = "def run(history, horizon):\n    return {'forecast': [0.0] * horizon}\n"
# One entry of each shape.
SOURCE_IDS = {
    "crossref": "10.1234/sort.2",
    "doi": "10.1234/sort.2",
    "pubchem": "702",
    "uniprot": "P00001",
    "oeis": "A000045",
}


@pytest.fixture(scope="module")
def node(shared_daemons, served, embedded):
    """It begins with what the first release stored, so that replies hold old evidence beside new."""
    with tarfile.open(ROOT / "tests" / "formats" / "format-1.tar.xz") as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(shared_daemons.folder)
    return shared_daemons.new("home", **served.environment(EVERY)).up()


@pytest.fixture(scope="module")
def document(node):
    return node.get("/openapi.json")


@pytest.fixture(scope="module")
def generated(document, tmp_path_factory):
    if not GENERATOR.exists():
        missing("openapi-python-client is not installed: run `make openapi-client`")
    place = tmp_path_factory.mktemp("generated")
    (place / "openapi.json").write_text(json.dumps(document))
    config = {"post_hooks": [], "content_type_overrides": {"application/cbor": "application/octet-stream"}}
    (place / "config.json").write_text(json.dumps(config))
    flags = "--path openapi.json --config config.json --meta none --output-path clawnode_client"
    made = subprocess.run([GENERATOR, "generate", *flags.split()], cwd=place, capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    # It knows only JSON and forms. Each route that takes Markdown or text takes JSON too.
    warnings = re.findall(r"(?:WARNING|ERROR).*\n+(.*)", made.stdout + made.stderr)
    assert [one for one in warnings if not re.search("Unsupported content.type", one)] == [], made.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(place)
        yield importlib.import_module("clawnode_client")


class Tour:
    """Calls routes, and has the generated client parse each reply."""

    def __init__(self, node, document, generated):
        self.node, self.visited = node, set()
        self.operations = {
            (method.upper(), path): one
            for path, ones in document["paths"].items()
            for method, one in ones.items()
        }
        self.client = generated.AuthenticatedClient(
            node.client.url, node.token, raise_on_unexpected_status=True, httpx_args={"trust_env": False}
        )

    def module(self, method, route):
        operation = self.operations[method, route]
        return importlib.import_module(
            f"clawnode_client.api.{operation['tags'][0]}.{operation['operationId']}"
        )

    def __call__(self, method, route, *parts, body=None, query=None, fails=False, token=None, **content):
        names = iter(parts)
        path = re.sub(r"{\w+}", lambda _: next(names), route)
        headers = content.pop("headers", {}) | ({"Authorization": f"Bearer {token}"} if token else {})
        response = self.client.get_httpx_client().request(
            method, path, json=body, params=query, headers=headers, **content
        )
        assert response.is_error == fails, response.text
        parsed = self.module(method, route)._parse_response(client=self.client, response=response)
        self.visited |= set() if fails else {(method, route)}
        if "json" not in response.headers.get("Content-Type", ""):
            return None
        assert parsed.to_dict() == response.json(), route
        return response.json()

    def get(self, route, *parts, **query):
        return self("GET", route, *parts, query=query)

    def post(self, route, *parts, **body):
        return self("POST", route, *parts, body=body)

    def decide(self, route, *parts, **body):
        return self("POST", route, *parts, body=body, query={"wait": "verdict", "timeout_s": 120})


def visit_papers(tour, served):
    text = (
        citing("toured", REAL) + "\n```python\nprint(6 * 7)\n```\n\n```lean\ntheorem t : 1 = 1 := rfl\n```\n"
    )
    tour.post("/v1/check", content=citing("invented", invented("tidal"), invented("lunar")))
    paper = tour.decide("/v1/papers", content=text)["id"]
    tour.post("/v1/papers", content=text)
    tour.post("/v1/papers/{id}/check", paper, content=text + "\nMore.\n")
    tour.post("/v1/papers/{id}/reproduce", paper)
    cited = tour.decide("/v1/papers", content=(plain := citing("challenged", REAL)))["id"]
    line = plain.partition(REAL)[0].count("\n") + 1
    tour.decide("/v1/papers/{id}/challenges", cited, ground="reference", line=line)
    tour.post("/v1/papers/{id}/comments", cited, text="Which seed?")
    tour.post("/v1/papers/{id}/votes", cited, value=1)
    revision = tour.post("/v1/papers/{id}/revise", cited, content=plain + "\nMore.\n")["id"]
    tour.post("/v1/papers/{id}/withdraw", revision, reason="A mistake")
    for item in tour.get("/v1/papers")["items"]:
        for part in ("", "/comments", "/votes", "/holders"):
            tour.get("/v1/papers/{id}" + part, item["id"])
        for challenge in tour.get("/v1/papers/{id}/challenges", item["id"])["items"]:
            tour.get("/v1/challenges/{id}", challenge["id"])
    assert tour.get("/v1/papers/{id}", revision)["withdrawal"] and tour.get("/v1/papers", q="paper")["items"]
    filed = tour.post("/v1/papers", content=paper_text("filed"), files=[{"path": "a/b.csv", "text": "1\n"}])
    tour.get("/v1/papers/{id}/files/{path}", filed["id"], "a/b.csv")
    tour.get("/v1/proofs/{id}", cited)
    tour.get("/v1/records/{id}", cited)
    tour.post("/v1/references/check", references=[REAL, invented("tidal")])
    tour.post("/v1/code/check", code="print(1)")
    tour.post("/v1/code/measure", code="open('n.json', 'w').write('1')", targets=["n.json#"])
    tour.post("/v1/tables/read", files=[{"path": "a.csv", "text": "a;b\n" + "1,5;x\n" * 5}])
    tour.post("/v1/proofs/check", code="theorem t : 1 = 1 := rfl")
    for source, one in SOURCE_IDS.items():
        assert tour.get("/v1/sources/{name}", source, id=one)["items"]
    Library(served)
    tour.get("/v1/sources/{name}", "arxiv", q="ponds")["items"]
    tour.get("/v1/sources/{name}/text", "arxiv", id="2405.00001")


def visit_faulty_evidence(tour, node):
    """A validator can sign any map as its evidence."""
    network, charter = read_network(node.home).network, tour.get("/v1/charter")["id"]
    for number, evidence in enumerate(
        [{}, {"findings": 7, "scores": [b"\xff"], "tasks": "none", "later": {"a": 1}}]
    ):
        paper = sign(Paper(title="Odd", content=f"# Odd {number}\n"), key("odd"), network=network, time=1)
        review = Review(
            subject=paper.id,
            about="paper",
            basis=Basis(charter=charter),
            verdict="reject",
            rules="paper/99",
            reasons=[],
            evidence=evidence,
        )
        for record in (sign(review, node.key, network=network, time=2), paper):
            tour("POST", "/v1/records", content=record.raw, headers={"Content-Type": "application/cbor"})
        assert tour.get("/v1/papers/{id}", paper.id)["reviews"][0]["rules"] == "paper/99"


def visit_updates(tour):
    form = {"task": ("task.json", json.dumps({"name": "hours", "family": "forecast", "period": 12}))}
    tour("POST", "/v1/tasks", files=form | {"data": ("data.csv", sunshine(1))})
    tour.post("/v1/tasks/{name}/score", "hours", snapshot="latest")
    canvas = tour.post("/v1/canvases", task="hours")["id"]
    tour.post("/v1/canvases/{id}/acts", canvas, **SEASONS)
    tour.post("/v1/canvases/{id}/replay", canvas)
    tour.post("/v1/candidates", canvas=canvas)
    tour.post("/v1/candidates/{id}/gate", canvas)
    tour.decide("/v1/candidates/{id}/publish", canvas, publish_data=True, force=True)
    tour.post("/v1/canvases/{id}/finish", other := tour.post("/v1/canvases", task="hours")["id"])
    for part in ("/v1/canvases/{id}", "/v1/canvases/{id}/render", "/v1/candidates/{id}"):
        tour.get(part, canvas)
    tour("DELETE", "/v1/canvases/{id}", other)
    tour.decide("/v1/updates", files=folder("zeros", series="nile", code=ZEROS), force=True)
    tour.post("/v1/updates/{id}/repeat", tour.get("/v1/updates", status="rejected")["items"][0]["id"])
    for item in tour.get("/v1/updates")["items"]:
        tour.get("/v1/updates/{id}", item["id"])
        tour.get("/v1/updates/{id}/holders", item["id"])
    tour.post("/v1/program/activate", snapshot="latest")
    tour.get("/v1/program/diff", **{"from": "empty", "to": "latest"})
    for skill in tour.get("/v1/skills")["items"]:
        tour.get("/v1/skills/{id}", skill["update"])
    tour.post("/v1/imported-skills", files={"SKILL.md": "---\nname: tides\ndescription: Tides.\n---\n"})
    tour.get("/v1/imported-skills")
    tour.get("/v1/imported-skills/{name}", "tides")
    tour.get("/v1/imported-skills/{name}/file", "tides", path="SKILL.md")
    tour("DELETE", "/v1/imported-skills/{name}", "tides")
    operators = [tour.get("/v1/operators/{name}", one["name"]) for one in tour.get("/v1/operators")["items"]]
    filler = next(one["name"] for one in operators if "linear" in one["name"])
    tour.post("/v1/operators/{name}/run", filler, inputs={"values": [1.0, None, 3.0]})
    form = {"options": ("options.json", "{}"), "data": ("data.csv", sunshine(2))}
    tour("POST", "/v1/operators/{name}/inputs", filler, files=form)
    form = {"options": ("options.json", '{"family": "forecast"}'), "data": ("data.csv", "y\n1\n2\n")}
    tour("POST", "/v1/program/run", files=form)
    tour.post("/v1/program/rollback")
    tour.post("/v1/program/follow", follow=True)
    tour("DELETE", "/v1/tasks/{name}", "crops")
    tour.post("/v1/seeds", families=["gap-fill"])


def visit_governance(tour):
    token = tour.post("/v1/agents", name="tourist")["token"]
    sitting = tour("POST", "/v1/tribunal/present", body={"project_title": "Tides"}, token=token)
    answers = {"sitting": sitting["sitting"], "answers": answers_to(sitting["questions"])}
    tour("POST", "/v1/tribunal/respond", body=answers, token=token)
    motion = tour.post("/v1/motions", policy={"min_words": 9})["id"]
    tour.post("/v1/motions/{id}/answer", motion, verdict="reject")
    for item in tour.get("/v1/motions")["items"]:
        tour.get("/v1/motions/{id}", item["id"])
    tour.post("/v1/vouches", host=key("a host").did)
    tour.post("/v1/blocks", authors=[key("a nuisance").did])
    tour.post("/v1/scrub", repair=False)
    tour("POST", "/v1/backup")


def visit_research(tour, node):
    """The node has no model, so the run stays queued."""
    run = str(tour.post("/v1/research", goal="Tides")["id"])
    for action in ("stop", "resume"):
        tour.post("/v1/research/{id}/" + action, run)
    with opened(node.home) as database:
        Runs(node.home, database).keep_report(int(run), "Tides", {"md": "# Tides", "html": "", "json": "{}"})
    tour.get("/v1/research/{id}/report", run)
    # Those of the first release too.
    assert {
        tour.get("/v1/research/{id}", str(one["id"]))["state"] for one in tour.get("/v1/research")["items"]
    } >= {"done", "queued"}
    tour("DELETE", "/v1/research/{id}", run)
    tour.post("/v1/sessions", **tour.post("/v1/sessions/codes"))
    tour("DELETE", "/v1/sessions")


def test_it_parses_a_reply_of_every_route(node, served, document, generated):
    tour = Tour(node, document, generated)
    visit_papers(tour, served)
    visit_faulty_evidence(tour, node)
    visit_updates(tour)
    visit_governance(tour)
    visit_research(tour, node)
    tour("GET", "/v1/papers/{id}", "nothing", fails=True)
    tour("POST", "/v1/papers", body={"content": 7}, fails=True)
    # A stream has no end.
    endless = {("GET", "/v1/events")}
    for method, route in sorted(tour.operations.keys() - tour.visited - endless):
        if method == "GET" and "{" not in route:
            tour.get(route)
    assert tour.visited == tour.operations.keys() - endless


def test_it_publishes_a_paper_in_one_call(node, document, generated):
    tour, models = Tour(node, document, generated), importlib.import_module("clawnode_client.models")
    body = models.Submission(content=paper_text("generated"))
    wait = models.PostPapersWait.VERDICT
    report = tour.module("POST", "/v1/papers").sync(client=tour.client, body=body, wait=wait)
    assert type(report) is models.PaperReport and report.reviews[0].verdict == "accept"


def test_no_name_is_in_the_document_twice(document):
    schemas = document["components"]["schemas"]
    # pydantic tells namesakes apart by their modules, or by -Input and -Output, and leaves their titles.
    assert {name: one["title"] for name, one in schemas.items() if name != one.get("title", name)} == {}
    assert len({re.sub(r"\W|_", "", name).lower() for name in schemas}) == len(schemas)
    names = [one["operationId"] for ones in document["paths"].values() for one in ones.values()]
    assert len(set(names)) == len(names)
