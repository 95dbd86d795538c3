"""The agents and a judge, on a stand-in for each service, with only its address, name and key set."""

import asyncio
import hashlib
import itertools
import json
import re

import pytest

from cli.agents import model_client
from node.base.settings import load_settings
from tests.cli.test_solve import REPAIR, TASK
from tests.support.endpoints import SERVICES, Service, error, prompt_of, sent_schema
from tests.support.laboratory import Laboratory, question_of
from tests.support.library import BARLEY, NITRATE, SOURCES, Library
from tests.support.model import KEY, ScriptedModel
from tests.support.programs import llama_server
from tests.support.samples import paper_text
from verify.clients.models.budget import DailyBudget
from verify.judges.panel import Panel

GOAL = "Keep algae out of small ponds"
SCRIPT = "import json, shortcut\njson.dump({'mean': shortcut.mean()}, open('out.json', 'w'))\n"
SHORTCUT = (
    "def mean():\n    rows = open('depths.csv').read().split()[1:]\n    return sum(map(float, rows)) / 4\n"
)
_COUNT = itertools.count()


def sense(request):
    def words():
        return f"Ponds {hashlib.sha256(b'%d' % next(_COUNT)).hexdigest().translate(letters)[:12]} clear"

    letters = str.maketrans("0123456789", "ghijklmnop")
    quoted = [one for one in (NITRATE, BARLEY) if one in question_of(request)] or [question_of(request)[-30:]]
    return {"*": words, "quotation": lambda: quoted[0], "looks": list, "act": lambda: REPAIR["act"]}


@pytest.fixture(scope="module")
def judge():
    service = Service(sense)
    with service.server:
        yield service


@pytest.fixture(scope="module")
def node(shared_daemons, served, embedded, judge):
    named = {name.replace("MODEL", "JUDGES__OWN"): value for name, value in judge.server.environment.items()}
    return shared_daemons.new(**served.environment(SOURCES), **named).up()


@pytest.fixture
def lab(node, served, tmp_path, monkeypatch):
    monkeypatch.setattr(model_client, "PAUSES_S", (0, 0))
    Library(served)
    with ScriptedModel() as unused:
        yield Laboratory(node, tmp_path, unused, {})


def use(environment, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)


def judged(lab, content):
    panel = Panel({"one": load_settings(lab.home).model}, DailyBudget("", lambda _: None))
    return asyncio.run(panel.ask_judges(content)).answers[0], panel.budget.spent("one")


@pytest.mark.parametrize("kind", SERVICES)
def test_each_agent_and_a_judge_completes(kind, lab, monkeypatch):
    service = kind(sense)
    with service.server as server:
        use(server.environment, monkeypatch)
        solved = lab.report("solve", TASK)
        assert (solved["outcome"], solved["tokens"]) == ("repaired", service.charged)

        report = lab.report("research", GOAL, "--max-papers", 3)
        assert report["findings"] and report["top_hypotheses"] and report["experiment_plans"]
        assert "the model" not in str(report["problems"])

        report = lab.report("investigate", "How ponds clear")
        assert report["confirmed"] and not report["problems"]

        service.charged, paper = 0, paper_text(1, 5000)
        assert len(paper) > 4 * 8000
        answer, spent = judged(lab, paper)
        assert answer.scores == pytest.approx(dict.fromkeys(answer.scores or [answer.detail], 7))
        assert spent == service.charged
    assert all(request.keys() <= {"model", "messages", "response_format"} for request in server.asked)
    # Each of the four learns the format once. Two questions may do so side by side.
    assert service.refused.count(400) <= 12


def submission(seed):
    content = f"---\nrun: run.py\n---\n{paper_text(seed)}\nThe mean depth is [2.75](out.json#/mean) m.\n"
    files = {
        "run.py": SCRIPT,
        "shortcut.py": SHORTCUT,
        "unused.py": "IDLE = 1",
        "depths.csv": "d\n1\n2\n3\n5\n",
    }
    return {"content": content, "files": [{"path": path, "text": text} for path, text in files.items()]}


def test_a_judge_sees_what_ran_and_its_doubt_costs_the_verified_points(node, judge, monkeypatch):
    trusting = node.post("/v1/check", submission("honest")).json
    rules, shown = (one["content"] for one in judge.server.asked[-1]["messages"])
    assert [(one["verdict"], one["reason"]) for one in trusting["results"]] == [("reproduced", "")]
    assert "1 reproduced" in rules and "Does the code do what the text says?" in rules
    assert SCRIPT in shown and SHORTCUT in shown and "IDLE" not in shown
    assert re.search(r'NUMBERS\n{"verdict": "reproduced", "text": "2.75"', shown)
    assert trusting["judges"][0]["code_matches_text"] == "yes" and "code-mismatch" not in trusting["flags"]

    doubt = {"code_matches_text": lambda: "no", "code_reason": lambda: "CANARY: it divides by a constant"}
    monkeypatch.setattr(judge, "sense", lambda request: sense(request) | doubt)
    doubting = node.post("/v1/check", submission("doubted")).json
    assert "code-mismatch" in doubting["flags"] and "CANARY" in str(doubting["warnings"])
    assert doubting["scores"]["novelty"] == 6.24 < trusting["scores"]["novelty"]
    assert (doubting["verdict"], doubting["scores"]["results"]) == ("accept", 3)

    asked = len(judge.server.asked)
    paper = node.post("/v1/papers?wait=verdict&timeout_s=120", submission("doubted")).json
    (review,) = paper["reviews"]
    assert review["evidence"]["judges"][0]["code_matches_text"] == "no" and len(judge.server.asked) == asked
    page = node.http("GET", f"/papers/{paper['id']}", headers={"Accept": "text/html"}).body.decode()
    assert "1 said no" in page and "CANARY" not in page + json.dumps(paper)


def test_the_endpoint_s_words_reach_the_operator_and_nobody_else(node, judge, lab, monkeypatch):
    monkeypatch.setattr(judge, "refusal", lambda _: error(400, f"CANARY org \x1b[2J{KEY} is on hold"))
    draft = {"content": paper_text("refused")}
    said = node.post("/v1/check", draft).json["judges"][0]["trouble"]
    assert "CANARY" in said and KEY not in said and "\x1b" not in said
    paper = node.post("/v1/papers?wait=verdict&timeout_s=120", draft).json
    assert "HTTP 400" in json.dumps(paper) and "CANARY" not in json.dumps(paper)

    use(judge.server.environment, monkeypatch)
    for command in (["research", GOAL, "--quiet"], ["solve", TASK]):
        said = lab(*command, status=1).said
        assert "CANARY" in said and KEY not in said and "\x1b" not in said

    # A report can be published.
    def refusal(request):
        is_flagged = BARLEY in prompt_of(request) and "Extract" in sent_schema(request).get("$defs", {})
        return error(400, "CANARY flagged this") if is_flagged else None

    monkeypatch.setattr(judge, "refusal", refusal)
    result = lab("research", GOAL, "--json")
    assert "CANARY" in result.stderr and "HTTP 400" in result.stdout and "CANARY" not in result.stdout


@pytest.mark.long
def test_solve_and_investigate_run_on_a_real_llama_server(lab, monkeypatch, tmp_path):
    """So small a model repairs nothing, and runs on unless it has a cap."""
    with llama_server(tmp_path, 4096) as url:
        given = {"BASE_URL": f"{url}/v1", "API_KEY": "test", "TIMEOUT_S": "900", "MAX_TOKENS": "400"}
        use({f"CLAWNODE_MODEL__{name}": value for name, value in given.items()}, monkeypatch)
        attempt = lab.report("solve", TASK, "--max-steps", 1, status=1)
        assert attempt["outcome"] in ("out_of_steps", "gave_up", "garbled") and attempt["tokens"] > 1000
    monkeypatch.delenv("CLAWNODE_MODEL__MAX_TOKENS")
    # With no cap, only a short context ends the code that it writes.
    with llama_server(tmp_path, 2048) as url:
        monkeypatch.setenv("CLAWNODE_MODEL__BASE_URL", f"{url}/v1")
        report = lab.report("investigate", "How ponds clear", "--max-gaps", 1, "--parallel", 1)
    assert report["overview"] and report["gaps"]
