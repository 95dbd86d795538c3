"""`clawnode research`, against a real node, a scripted model and stand-ins for the sources."""

import json
import re
import signal
import sqlite3
import threading
from datetime import date

import pypdf
import pytest
from aiohttp import web

from cli.agents.research import pipeline
from cli.agents.research.answers import Critique
from cli.agents.research.literature import LiteratureSearch, distinct
from cli.agents.research.novelty import judged
from cli.agents.research.passages import excerpt
from cli.agents.research.report import Novelty
from cli.agents.research.since import parse_since
from cli.agents.runs import markup
from cli.agents.runs.quoting import Quotable
from cli.demo.process import wait_until
from protocol.api.sources import Work
from tests.support.daemons import NO_SANDBOX
from tests.support.laboratory import question_of, schema_of
from tests.support.library import BARLEY, FLEAS, NITRATE, PREPRINT, SHADE, SNAILS, SOURCES, Library, pdf
from tests.support.model import TOKENS, Cut, Fault
from tests.support.programs import llama_server
from tests.support.samples import paper_text

GOAL = "Keep algae out of small ponds"
METHOD = "We counted water fleas in ponds."
SECRET = "Zorblax powder halved the algae in our unpublished trial of six ponds."
HYPOTHESES = {
    "Reed shade lets water fleas graze through July": (9, 9, 8, 3),
    "Barley straw delays a bloom only where nitrate is low": (4, 5, 5, 6),
    "Snails and fleas together clear more than either alone": (7, 9, 9, 2),
    "Cooler water postpones blooms that nitrate would hasten": (3, 3, 3, 3),
    "Straw works by feeding grazers rather than by poisoning algae": (10, 10, 10, 10),
    "Shaded stones carry less growth for snails to remove": (2, 8, 8, 9),
}


def extract(request):
    found = [
        one
        for one in (SHADE, NITRATE, FLEAS, BARLEY, SNAILS, SECRET)
        if one in " ".join(question_of(request).split())
    ]
    return {
        "findings": [
            {"quotation": one.upper(), "kind": "result", "statement": f"{one[:30]}, they report"}
            for one in found
        ],
        "methods": [METHOD, "We made this sentence up."],
    }


def hypothesise(request):
    ids = schema_of(request)["$defs"]["Idea"]["properties"]["findings"]["items"]["enum"] * 7
    return {
        "hypotheses": [
            {
                "findings": ids[place : place + 2],
                "statement": one,
                "rationale": f"Two studies point to {one.split()[-1]}.",
                "query": f"{one.split()[0]} {one.split()[-1]} xyzzy",
            }
            for place, one in enumerate(HYPOTHESES)
        ]
    }


def subject_of(request):
    return re.search("Hypothesis: (.*)", question_of(request))[1]


def critique(request):
    marks = zip(
        ("novelty", "testability", "feasibility", "risk"), HYPOTHESES[subject_of(request)], strict=True
    )
    nearest = schema_of(request)["properties"]["nearest"]["enum"][0]
    remarks = f"Weather may hide what {subject_of(request).split()[0]} does."
    return {"remarks": remarks, "nearest": nearest, "is_known": False} | dict(marks)


def design(request):
    word = subject_of(request).split()[0]
    return {
        "steps": [f"Treat twelve ponds with {word}, chosen by lot", "Measure chlorophyll weekly"],
        "materials": [word],
        "expected_outcomes": [f"Less chlorophyll where {word} is used"],
        "failure_modes": ["A cold summer"],
    }


@pytest.fixture
def answers():
    queries = {"queries": ["What is in ponds AND algae?", "snails", '"Snails"']}
    return {
        "queries": lambda _: queries,
        "findings": extract,
        "hypotheses": hypothesise,
        "remarks": critique,
        "steps": design,
    }


@pytest.fixture(scope="module")
def node(shared_daemons, served):
    node = shared_daemons.new(
        CLAWNODE_SOURCES__CACHE_MB="0", **served.environment(SOURCES), **NO_SANDBOX
    ).up()
    node.own = node.publish(f"{paper_text('stones')}\n{SNAILS}\n", "?wait=verdict")
    # Or it could change its status between two searches.
    node.await_status("papers", node.own, "canonical")
    return node


@pytest.fixture(autouse=True)
def library(served):
    served.seen.clear()
    return Library(served)


def downloads(served):
    return sorted(one.path for one in served.seen if "pdf" in one.path or "XML" in one.path)


def problems(report):
    return {(one["phase"], one["item"]): one["cause"] for one in report["problems"]}


def test_it_goes_from_a_goal_to_ranked_hypotheses_and_plans(lab, node):
    report = lab.report("research", GOAL)

    assert {one["id"]: one["basis"] for one in report["papers"]} == {
        "arXiv:2405.00001": "full text",
        "doi:10.1101/900": "abstract",
        "arXiv:2405.00002": "abstract",
        "doi:10.1234/fleas": "full text",
        f"clawnode:{node.own}": "full text",
    }
    assert [one["query"] for one in report["searches"] if one["source"] == "arxiv"] == [
        "ponds algae",
        "snails",
    ]
    assert (report["goal"], report["papers_reviewed"]) == (GOAL, 5)
    # In the source's own letters, though the model shouted and the PDF broke its lines.
    assert {one["quotation"] for one in report["findings"]} == {SHADE, NITRATE, FLEAS, BARLEY, SNAILS}
    assert [(one["id"], one["score"]) for one in report["top_hypotheses"]] == [
        ("H1", 8.5),
        ("H3", 8.5),
        ("H5", 7.75),
    ]
    assert [one["id"] for one in report["other_hypotheses"]] == ["H6", "H2", "H4"]
    assert all(len(one["papers"]) == 2 for one in report["top_hypotheses"])
    assert [(one["hypothesis"], one["materials"]) for one in report["experiment_plans"]] == [
        ("H1", ["Reed"]),
        ("H3", ["Snails"]),
        ("H5", ["Straw"]),
    ]
    assert problems(report) == {
        ("searching", "doi:10.1234/mag"): "it is retracted, and so left out",
        ("fetching", "arXiv:2405.00002"): "arXiv could not be asked: what it sent is not a readable PDF file",
    }
    assert "5 papers, 3 from the full text" in report["summary"] and "untested" in report["summary"]
    article = next(question_of(one) for one in lab.asked("findings") if "grazers" in question_of(one))
    assert "10^5" in article and "References" not in article


def test_a_reading_serves_the_same_goal_and_model_and_no_other(lab, served, monkeypatch):
    first = lab.report("research", GOAL)
    served.seen.clear()
    assert lab.report("research", GOAL.lower())["findings"] == first["findings"]
    assert len(lab.asked("findings")) == 5
    assert downloads(served) == ["PPR900/fullTextXML", "pdf/2405.00002"]
    stats = lab.report("research", "stats")
    assert (stats["papers"], stats["findings"], stats["full_texts"], stats["finished_runs"]) == (5, 5, 3, 2)
    assert stats["tokens"] == TOKENS * len(lab.model.asked)

    lab.report("research", "Clear water")
    goals = [question_of(one).split("\n")[0] for one in lab.asked("findings")]
    assert goals == [f"Goal: {GOAL}"] * 5 + ["Goal: Clear water"] * 5
    stats = lab.report("research", "stats")
    assert (stats["papers"], stats["findings"], stats["full_texts"], stats["readings"]) == (5, 5, 3, 10)

    monkeypatch.setenv("CLAWNODE_MODEL__NAME", "better")
    served.seen.clear()
    assert lab.report("research", GOAL, "--no-full-text", "--max-papers", 2)["papers_reviewed"] == 2
    assert len(lab.asked("findings")) == 12 and not downloads(served)


def test_a_long_paper_is_read_where_it_bears_on_the_goal(lab, monkeypatch, tmp_path):
    filler = "The committee met again and noted the weather. " * 600
    cited = "Smith (2001) Algae in small ponds. Jones (2002) Keep ponds free of algae. " * 200
    (tmp_path / "long.md").write_text(f"# Minutes\n\n{filler}{BARLEY} {filler}\n\n## References\n\n{cited}")
    monkeypatch.setenv("CLAWNODE_MODEL__CONTEXT_TOKENS", "4096")
    lab.answers["queries"] = lambda _: {"queries": ["nothing xyzzy"]}
    report = lab.report("research", GOAL, "--pdf", tmp_path / "long.md")
    assert [one["quotation"] for one in report["findings"]] == [BARLEY]
    assert (report["papers"][0]["title"], report["papers"][0]["is_whole"]) == ("Minutes", False)
    assert question_of(lab.asked("findings")[0]).count("Smith") < 12
    assert excerpt("池" * 5000, "?", 300)[0].startswith("池池")


def test_the_critic_sees_a_search_s_hits_and_the_designer_the_evidence(lab, served, tmp_path):
    lab.answers["hypotheses"] = lambda one: {
        "hypotheses": [
            idea | {"findings": ["F1", "F2", "F3", "F4", "F5"]} for idea in hypothesise(one)["hypotheses"]
        ]
    }
    lab.answers["remarks"] = lambda one: critique(one) | {"is_known": "Reed" in subject_of(one)}
    report = lab.report("research", GOAL, "--out", tmp_path / "a.md")

    best, known = report["top_hypotheses"][0], report["other_hypotheses"][-1]
    assert (best["id"], best["novelty"]["verdict"]) == ("H3", "novel")
    assert (known["id"], known["novelty"]["verdict"], known["score"]) == ("H1", "known", 6.5)
    assert [one["source"] for one in best["novelty"]["searches"]] == ["arxiv", "biorxiv", "pubmed", "node"]
    assert "snails alone xyzzy" in [one.query.get("term") for one in served.seen]
    critic, designer = (
        next(question_of(one) for one in lab.asked(form) if "Snails" in subject_of(one))
        for form in ("remarks", "steps")
    )
    assert f"Nitrate and early blooms\n{NITRATE}" in critic and "(retracted): Magnets" in critic
    for shown in (FLEAS, f"Methods and data: “{METHOD}”", "Weather may hide", "Prior work arXiv:2405.00001"):
        assert shown in designer
    assert "made this sentence up" not in designer
    written = (tmp_path / "a.md").read_text()
    assert "Nearest prior work: “Reeds and the warmth" in written and "for “snails alone xyzzy”" in written


def test_a_search_that_fails_makes_nothing_novel_and_an_empty_one_is_widened(lab, served, library, tmp_path):
    def with_queries(request):
        ideas = hypothesise(request)["hypotheses"]
        ideas[0]["query"], ideas[2]["query"] = "reed shade nothing", "refused"
        return {"hypotheses": ideas}

    lab.answers["hypotheses"] = with_queries
    served.faults["pubmed"] = lambda seen: (
        web.Response(status=400) if seen.query.get("term") == "refused" else library._answer(seen)
    )
    report = lab.report("research", GOAL, "--out", tmp_path / "a.md")
    novelty = {one["id"]: one["novelty"] for one in report["top_hypotheses"]}
    assert (novelty["H3"]["verdict"], novelty["H3"]["cause"]) == (
        "partly_checked",
        "PubMed could not be asked",
    )
    assert "**H3**: Its novelty could not be checked in full: PubMed" in (tmp_path / "a.md").read_text()
    (third,) = (one for one in report["top_hypotheses"] if one["id"] == "H3")
    *marks, risk = HYPOTHESES[third["statement"]]
    assert third["score"] == (sum(marks) + 11 - risk) / 4
    assert {one["query"] for one in novelty["H1"]["searches"]} == {"reed shade nothing", "reed shade"}
    assert novelty["H1"]["verdict"] == "novel" and novelty["H1"]["prior_work"]


def test_a_search_that_fails_where_the_others_find_nothing_checks_nothing():
    searches = [
        LiteratureSearch(source="arxiv", query="a", outcome="could_not_ask"),
        LiteratureSearch(source="pubmed", query="a", outcome="answered"),
    ]
    marks = Critique(remarks="Fine.", is_known=False, novelty=9, testability=5, feasibility=5, risk=5)
    assert judged(Novelty(cause="arXiv could not be asked", searches=searches), marks).verdict == "unchecked"


def test_since_goes_to_each_database_and_is_enforced_on_what_they_send(lab, node, served, monkeypatch):
    report = lab.report("research", GOAL, "--since", "May 2024")
    assert report["since"] == "2024-05-01"
    ids = {"arXiv:2405.00001", "arXiv:2405.00002", "doi:10.1101/900", f"clawnode:{node.own}"}
    assert {one["id"] for one in report["papers"]} == ids
    sent = {one.source: one.query for one in served.seen if "ponds" in str(one.query)}
    assert sent["arxiv"]["search_query"].endswith(") AND submittedDate:[202405010000 TO 209912312359]")
    assert "FIRST_PDATE:[2024-05-01 TO " in sent["europe_pmc"]["query"]
    assert sent["pubmed"].items() >= {"datetype": "pdat", "mindate": "2024/05/01", "maxdate": "3000"}.items()
    assert "doi:10.1234/fleas" in [one["id"] for one in report["top_hypotheses"][0]["novelty"]["prior_work"]]

    later = lab.report("research", GOAL, "--since", "2025-06-01")
    assert len(later["papers"]) == 2 and "dated only 2025" in problems(later)["searching", "doi:10.1101/900"]
    monkeypatch.delitem(PREPRINT, "pubYear")
    later = lab.report("research", GOAL, "--since", "2024-05-02")
    assert len(later["papers"]) == 1 and "no date" in problems(later)["searching", "doi:10.1101/900"]

    lab("research", GOAL, "--since", "2024", "--max-tokens", 1, status=1)
    assert lab("runs", "--json", status=1).lines[0]["again"].endswith("--since 2024-01-01")
    for path in ("arxiv?id=2405.00001&since=2024-01-01", "arxiv?q=a&since=soon"):
        assert node.http("GET", f"/v1/sources/{path}", token=node.token).status == 400


def test_since_is_read_as_people_type_it():
    days = ("2023-09-17", "2023/9/17", "17.09.2023", "9/17/2023", "20230917", "17th of September 2023")
    for typed in (*days, " Sept. 17, 2023", "2023-09-17T10:00Z"):
        assert parse_since(typed) == date(2023, 9, 17)
    assert {parse_since(one) for one in ("2023", "2023-01", "01/2023", "jan 2023")} == {date(2023, 1, 1)}
    for typed, cause in {
        "01/02/2023": "could mean",
        "2999": "future",
        "23": "a year",
        "2023-02-30": "a year",
    }.items():
        with pytest.raises(ValueError, match=cause):
            parse_since(typed)


@pytest.fixture
def drafts(tmp_path):
    (folder := tmp_path / "my drafts" / "new").mkdir(parents=True)
    (folder / "hush.PDF").write_bytes(
        pdf("A trial of a powder in ponds", SECRET, "file:///home/ada/hush.html")
    )
    (folder / "._hush.pdf").write_bytes(b"junk")
    return folder.parent


def test_nothing_of_the_user_s_papers_leaves_without_consent(lab, node, served, drafts):
    def telling(request):
        return {"hypotheses": [one | {"query": "zorblax"} for one in hypothesise(request)["hypotheses"]]}

    lab.answers["hypotheses"] = telling
    command = ["research", "Test a powder", "--pdf", drafts, "--max-papers", 2]
    assert "--share-pdfs" in lab(*command, "--publish", status=2).said and not lab.model.asked
    report = lab.report(*command)
    assert (report["findings"][0]["quotation"], report["papers"][0]["file"]) == (SECRET, "hush.PDF")
    assert "zorblax" not in str([one.query for one in served.seen])
    novelty = report["top_hypotheses"][0]["novelty"]
    assert novelty["verdict"] == "unchecked" and "Zorblax" in novelty["prior_work"][0]["excerpt"]

    shared = lab.report(*command, "--share-pdfs")
    assert shared["top_hypotheses"][0]["novelty"]["verdict"] == "novel"
    assert "zorblax" in str([one.query for one in served.seen])


def test_the_user_s_papers_are_enough_and_a_changed_one_is_noticed(lab, daemons, drafts):
    lab.node = daemons.new(**NO_SANDBOX).up()
    lab.move()
    (drafts / "straw.pdf").write_bytes(pdf(BARLEY))
    lab.answers["steps"] = lambda _: Fault(401)
    lab("research", GOAL, "--pdf", drafts, status=1)
    (drafts / "straw.pdf").write_bytes(pdf(FLEAS))
    lab.answers["steps"] = design
    done = lab("research", GOAL, "--pdf", drafts).said
    assert "files have changed" in done and FLEAS in done and SECRET in done and BARLEY not in done
    assert (
        "novelty could not be checked: the public databases are turned off" in done and "is novel" not in done
    )
    assert len(lab.asked("findings")) == 3 and lab.report("runs")["state"] == "done"

    lab.answers["steps"] = lambda one: Fault(500) if "Reed" in subject_of(one) else design(one)
    published = lab.report("research", GOAL, "--pdf", drafts, "--share-pdfs", "--publish")["publication"]
    content = lab.node.await_status("papers", published["id"], "promoted", "canonical")["content"]
    assert SECRET in content and "Designing, H1" in content
    assert not re.search("hush|drafts|/home|HTTP 500", content)


def test_files_that_cannot_be_read_are_all_named_before_anything_is_paid_for(lab, drafts, tmp_path):
    locked = pypdf.PdfWriter(clone_from=drafts / "new" / "hush.PDF")
    locked.encrypt("password", algorithm="RC4-128")
    locked.write(drafts / "locked.pdf")
    (drafts / "scan.pdf").write_bytes(pdf())
    (drafts / "torn.pdf").write_bytes(pdf(BARLEY)[:200])
    with (drafts / "huge.pdf").open("wb") as huge:
        huge.truncate(2**27)
    said = lab("research", GOAL, "--pdf", drafts, "--pdf", tmp_path / "gone.pdf", status=1).said
    causes = {"locked": "encrypted", "scan": "OCR", "torn": "damaged", "huge": "larger", "gone": "no such"}
    assert all(re.search(f"{name}.pdf: .*{cause}", said) for name, cause in causes.items())
    assert not lab.model.asked


def test_a_quotation_that_is_cut_off_in_a_word_is_stored_whole_and_read_back(lab, library):
    long = "Reeds " + "shade ponds and " * 24 + "thermoregulate"
    library.texts["pdf/2405.00001"] = pdf(long)
    cut = {"findings": [{"quotation": long[:400], "kind": "result", "statement": "Reeds cool"}]}
    lab.answers["findings"] = lambda _: cut
    for goal in (GOAL, GOAL.lower()):
        assert lab.report("research", goal, "--max-papers", 1)["findings"][0]["quotation"] == long
    assert not Quotable(f"Reeds shade {'-' * 1000} ponds").find("Reeds shade ponds")


def test_one_bad_download_or_answer_costs_only_that_item(lab, library, served):
    library.texts["pdf/2405.00001"] = 500
    library.texts["PPR900/fullTextXML"] = web.Response(
        status=302, headers={"Location": "http://127.0.0.1:1/"}
    )
    invented = {
        "quotation": "Barley straw killed all algae everywhere.",
        "kind": "result",
        "statement": "It is a cure",
    }

    def careless(request):
        if "Nitrate" in question_of(request):
            return Cut('{"findings": [')
        return {"findings": [*extract(request)["findings"], *[invented] * ("Barley" in question_of(request))]}

    lab.answers["findings"] = careless
    lab.answers["remarks"] = lambda one: Fault(500) if "Reed" in subject_of(one) else critique(one)
    lab.answers["steps"] = lambda one: "No." if "Snails" in subject_of(one) else design(one)
    report = lab.report("research", GOAL)

    assert {one["quotation"] for one in report["findings"]} == {FLEAS, BARLEY, SNAILS}
    assert [one["id"] for one in report["top_hypotheses"]] == ["H3", "H5", "H6"]
    assert report["other_hypotheses"][-1].items() >= {"id": "H1", "score": None, "critique": None}.items()
    assert [one["hypothesis"] for one in report["experiment_plans"]] == ["H5", "H6"]
    found = problems(report)
    assert "HTTP 500" in found["fetching", "arXiv:2405.00001"]
    assert "another site" in found["fetching", "doi:10.1101/900"]
    assert "cut off" in found["reading", "arXiv:2405.00002"]
    assert "1 finding left out" in found["reading", "doi:10.1101/900"]
    assert "HTTP 500" in found["critiquing", "H1"] and "none in the form" in found["designing", "H3"]
    assert any(
        "findings.1.quotation is not in the paper" in question_of(one) for one in lab.asked("findings")
    )


def test_a_hypothesis_cites_only_findings_that_exist_and_of_two_papers(lab):
    def altered(findings):
        return lambda request: {
            "hypotheses": [one | {"findings": findings} for one in hypothesise(request)["hypotheses"]]
        }

    turns = iter([altered(["F1", "F99"]), altered(["F1"]), hypothesise])
    lab.answers["hypotheses"] = lambda request: next(turns)(request)
    report = lab.report("research", GOAL)

    first, second, third = lab.asked("hypotheses")
    assert schema_of(first)["$defs"]["Idea"]["properties"]["findings"]["items"]["enum"] == [
        "F1",
        "F2",
        "F3",
        "F4",
        "F5",
    ]
    assert "not one of the findings" in question_of(second) and "two papers" in question_of(third)
    assert report["top_hypotheses"][0]["findings"] == ["F1", "F2"]


def test_with_nothing_found_it_says_so_and_publishes_nothing(lab):
    lab.answers["queries"] = lambda _: {"queries": ["nothing xyzzy"]}
    report = lab.report("research", GOAL, "--publish", status=1)
    assert "no paper to read" in report["summary"] and len(lab.model.asked) == 1
    assert report["publication"]["reasons"] == ["it has no hypothesis"]


def test_a_run_killed_at_each_phase_ends_with_the_same_report_and_pays_once(lab, library, tmp_path):
    command = ["research", GOAL, "--parallel", 1, "--out", tmp_path / "report.json"]
    lab(*command)
    whole, paid = json.loads((tmp_path / "report.json").read_text()), lab.answered.copy()
    (tmp_path / "report.json").unlink()
    lab.answered.clear()
    lab.move()
    library.reach = lab.reach

    phases = []
    events = {
        "queries": 0,
        "search": 3,
        "download": 2,
        "findings": 2,
        "hypotheses": 0,
        "remarks": 3,
        "steps": 1,
    }
    for event, passes in events.items():
        lab.kill_at(event, passes, *command)
        run = lab.report("research", "status", status=1)
        assert (run["id"], run["state"], "killed" in run["cause"]) == (1, "failed", True)
        phases.append(run["phase"])
    assert phases == [
        "planning",
        "searching",
        "fetching",
        "reading",
        "hypothesising",
        "critiquing",
        "designing",
    ]
    assert "goes on from designing" in lab(*command).said

    assert json.loads((tmp_path / "report.json").read_text()) | {"date": ""} == whole | {"date": ""}
    assert lab.answered == paid
    run = lab.report("runs")
    assert (run["state"], run["starts"], run["tokens"]) == ("done", 8, TOKENS * paid.total())


def test_a_second_start_is_refused_and_an_overdue_run_is_taken_up(lab):
    asked, released = threading.Event(), threading.Event()
    lab.answers["hypotheses"] = lambda request: (asked.set(), released.wait(120), hypothesise(request))[-1]
    try:
        lab.start("research", GOAL)
        wait_until(asked.is_set, "the question")
        assert f"as run 1 in process {lab.process.pid}" in lab("research", GOAL.upper(), status=1).said
        assert lab.report("runs")["state"] == "running"
        with sqlite3.connect(lab.home.laboratory) as database:
            database.execute("UPDATE runs SET deadline_ms = 1")
        assert "still running past its deadline" in lab("runs", status=1).said
        lab.process.terminate()
        assert lab.ended() == 1 and lab.report("runs", status=1)["cause"] == "it was interrupted"

        assert "deadline of 1 s" in lab("research", GOAL, "--deadline", 1, status=1).said
        run = lab.report("runs", status=1)
        assert run["state"] == "overdue" and run["again"].endswith(f"research '{GOAL}' --max-papers 10")
        assert signal.alarm(0) == 0
    finally:
        released.set()
    assert lab.report("research", GOAL)["top_hypotheses"] and len(lab.asked("findings")) == 5
    assert lab.report("runs")["state"] == "done"


def test_questions_go_at_once_and_never_past_the_budget(lab):
    together = threading.Barrier(3, timeout=60)
    lab.answers["steps"] = lambda request: (together.wait(), design(request))[-1]
    assert "out of tokens" in lab("research", GOAL, "--max-tokens", 4000, status=1).said
    assert lab.report("runs", status=1)["tokens"] == TOKENS * len(lab.model.asked) <= 4000
    assert len(lab.report("research", GOAL)["experiment_plans"]) == 3 and len(lab.model.asked) == 16


@pytest.mark.parametrize("fault", [Fault(401), Fault(500), "No."], ids=["down", "failing", "garbled"])
def test_a_model_that_fails_throughout_stops_the_run_and_loses_no_item(lab, fault):
    lab.answers["remarks"] = lambda _: fault
    assert "The same command goes on" in lab("research", GOAL, "--max-papers", 2, status=1).said
    lab.answers["remarks"] = critique
    assert lab.report("research", GOAL, "--max-papers", 2)["other_hypotheses"][-1]["critique"]
    assert len(lab.asked("hypotheses")) == 1


def test_a_crash_is_not_put_down_to_a_kill(lab, monkeypatch):
    monkeypatch.setattr(pipeline, "research", None)
    with pytest.raises(TypeError):
        lab("research", GOAL)
    assert "crashed with TypeError" in lab.report("runs", status=1)["cause"]


def test_mistakes_are_named_before_anything_is_paid_for(lab, monkeypatch, tmp_path):
    assert ".json, .md or .html" in lab("research", GOAL, "--out", "report.pdf", status=2).said
    assert "no folder" in lab("research", GOAL, "--out", tmp_path / "absent" / "a.md", status=2).said
    assert "in words" in lab("research", " ? ", status=2).said
    assert "with a token of this node's" in lab("research", GOAL, "--token", "wrong", status=1).said
    for name in lab.model.environment:
        monkeypatch.delenv(name)
    assert "no model is set. Set CLAWNODE_MODEL__BASE_URL" in lab("research", GOAL, status=1).said
    assert "no model is set" in lab("runs", status=1).said and not lab.model.asked
    assert "No runs yet" in lab("runs", "--forget", 1).said

    with sqlite3.connect(lab.home.laboratory) as database:
        database.execute("PRAGMA user_version = 99")
    assert "a later clawnode" in lab("runs", status=1).said
    lab.move()
    lab.home.laboratory.write_bytes(b"junk" * 1000)
    assert "Move it away" in lab("runs", status=1).said


def test_what_a_model_writes_stays_text(lab, tmp_path):
    hostile = "<script>alert(1)</script> ![x](http://a.test/x.png)\n\n# Title\n```python\nboom()\n```\x1b[2J"
    lab.answers["steps"] = lambda request: (
        design(request) | {"materials": [hostile], "steps": ["# one", "- two"]}
    )
    said = lab("research", f"{GOAL} </title><img src=x>", "--out", tmp_path / "a.HTML").said
    page = (tmp_path / "a.HTML").read_text()
    assert not re.search("<script|<img|<a |<pre|\x1b", page) and page.count("<h1>") == 1
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in page and "<table>" in page and "a.HTML" in said
    assert (
        markup.text("see https://a.test/x_y?a=1&b=2 at 4f2a9c1")
        == "see `https://a.test/x_y?a=1&b=2` at 4f2a9c1"
    )
    assert markup.text("“A_B”, or http://a.test:81, then") == "“`A_B`”, or `http://a.test:81`, then"


def test_a_report_is_published_only_if_it_passes_the_node_s_check(lab, node, tmp_path):
    lab.answers["queries"] = lambda _: {"queries": ["ponds xyzzy"]}
    published = lab.report("research", GOAL, "--publish", "--out", tmp_path / "a.md")["publication"]
    paper = node.await_status("papers", published["id"], "promoted", "canonical")
    assert paper["content"] == (tmp_path / "a.md").read_text() and paper["title"].startswith(
        "Untested hypotheses"
    )
    checked = node.post("/v1/check", {"content": paper["content"]}).json
    assert [one["verdict"] for one in checked["references"]].count("verified") >= 2

    lab.answers["queries"] = lambda _: {"queries": ["ponds plugh"]}
    again = lab.report("research", f"{GOAL}!", "--publish", status=1)["publication"]
    assert again["outcome"] == "not_published" and again["reasons"][0].startswith("copy")


@pytest.mark.long
def test_it_completes_against_a_real_llama_server(lab, monkeypatch, tmp_path):
    with llama_server(tmp_path, 4096) as url:
        for name, value in {"BASE_URL": f"{url}/v1", "API_KEY": "test", "TIMEOUT_S": "900"}.items():
            monkeypatch.setenv(f"CLAWNODE_MODEL__{name}", value)
        report = lab.report("research", GOAL, "--max-papers", 3, "--parallel", 1)
    assert report["findings"] and report["top_hypotheses"] and report["experiment_plans"]
    assert not lab.model.asked


def test_a_full_text_is_for_trusted_agents_and_absence_is_told_from_trouble(node, library):
    def text(path, token=node.token):
        return node.http("GET", f"/v1/sources/{path}", token=token)

    assert SHADE[:30] in text("arxiv/text?id=arXiv:2405.00001v2").json["text"]
    assert (
        text("europe_pmc/text?id=101").json["outcome"]
        == text("arxiv/text?id=2405.00009").json["outcome"]
        == "absent"
    )
    library.texts["PMC5/fullTextXML"] = b"<article><front/></article>"
    assert [
        text(one).status for one in ("europe_pmc/text?id=PMC5", "pubmed/text?id=1", "arxiv/text?id=../x")
    ] == [503, 400, 400]
    assert text("arxiv/text?id=2405.00001", None).status == 401


@pytest.mark.parametrize(
    ("quotation", "found"),
    [
        ("the effect was significant", "The e\ufb00ect was signi- \ufb01cant"),
        ("3 degrees in the pond's middle", "-3 degrees in the pond’s middle."),
        ("significant (p < 0.05).", "signi- \ufb01cant (p < 0.05)"),
        ("significant (p > 0.05)", None),
        ("significant (p < 0.5)", None),
        ("the effect was not significant", None),
        ("effect", None),
    ],
)
def test_a_quotation_may_differ_in_typography_alone(quotation, found):
    source = "The e\ufb00ect was signi-\n\ufb01cant (p < 0.05) at -3 degrees in the pond’s middle."
    assert Quotable(source).find(quotation) == found


def test_works_are_one_by_any_id_or_by_title_and_author():
    def work(source, title, author="A Group", **ids):
        return Work(source=source, id=title, title=title, authors=[author], **ids)

    works = [
        work("node", "On ponds"),
        work("arxiv", "On Ponds!", arxiv_id="2405.1"),
        work("pubmed", "On ponds", "Other People", pmid="7"),
        work("europe_pmc", "Ponds revisited", doi="10.1/x"),
        work("pubmed", "Ponds again", doi="10.48550/arxiv.2405.1", pmid="8"),
        work("pubmed", "Ponds at last", doi="10.1/X", pmid="8", retracted=True),
    ]
    assert [(one.source, one.pmid, one.retracted) for one in distinct(works)] == [
        ("arxiv", "8", True),
        ("pubmed", "7", False),
    ]
