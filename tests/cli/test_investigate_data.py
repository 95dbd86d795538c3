"""`clawnode investigate` with --data and --publish. Its scripts load no pandas, so they start quickly."""

import json
import re

import pytest

from cli.agents import publishing
from cli.agents.investigate import data
from cli.output import Failure
from node.updates.tables.sheet import Unreadable
from node.updates.tables.tidy import tidied
from tests.support.analyst import PROSE, analysis, answers_for
from tests.support.daemons import NO_SANDBOX
from tests.support.databases import BIBLIOGRAPHIC
from tests.support.laboratory import question_of
from tests.support.world import make_repository
from verify.paper.copies.overlap import ComparedText, overlap_percent

TOPIC = "What the ponds hold"
LOADING = """\
import csv
rows = list(csv.DictReader(open("data/table1.csv")))
depths = [float(row["depth"]) for row in rows]
mean = sum(depths) / len(depths)
"""
MEAN = LOADING + "results = {'mean': mean, 'typed': 7}"
DEEP = {"The ponds are deeper than 2 m on average": analysis(MEAN, mean=(2, None), typed=(None, None))}
PUBLISH = ("--publish", "--publish-data")


@pytest.fixture(scope="module")
def node(shared_daemons, served, embedded):
    return shared_daemons.new(**served.environment([*BIBLIOGRAPHIC, "oeis"])).up()


@pytest.fixture
def answers():
    return answers_for(DEEP)


@pytest.fixture
def ponds(tmp_path):
    """As a German Excel saves it. The last pond alone is of its kind."""
    beds = [*(["peat", "clay"] * 10)[:19], "Zanzibar"]
    rows = [f"owner{n}@example.org;{bed};{1 + n * n % 23 / 5:.1f}137" for n, bed in enumerate(beds, 1)]
    lines = ["Confidential survey", "", "email;bed;depth", *(re.sub(r"\.(?=\d)", ",", row) for row in rows)]
    (file := tmp_path / "secret-ponds.csv").write_bytes("\r\n".join(lines).encode("utf-16"))
    return file


def papers_on(node):
    return [one["id"] for one in node.get("/v1/papers")["items"]]


def test_only_a_number_that_rests_on_the_data_decides_and_the_model_is_sent_none(lab, ponds, served):
    noise = LOADING + "import random\nrandom.seed(1)\nresults = {'mean': random.random()}"
    undecided = {
        "never opens the data": analysis("results = {'mean': 1 + 2}", mean=(2, None)),
        "may be a constant": analysis(noise, mean=(2, None)),
        "sets no limit": analysis(MEAN, mean=(None, None)),
        "not a finite number": analysis(LOADING + "results = {'mean': float('nan')}", mean=(None, 1)),
        "neither uses nor gives 41": analysis(MEAN, mean=(2, None)),
        "line 6: ValueError": analysis(
            LOADING + "print(rows)\nif len(rows) < 99: raise ValueError(rows[-1]['bed'])", mean=(2, None)
        ),
        "--search-sources": {"kind": "identifier", "source": "oeis", "id": "A000045"},
    }
    misspelt = analysis(MEAN.replace('"depth"', '"Depth"'), mean=(2, None))
    tests = undecided | {"They are deep": misspelt, "They are shallow": analysis(MEAN, mean=(None, 2))}
    lab.answers |= answers_for(tests | {"All agree": None}, {"They are deep": analysis(MEAN, mean=(2, None))})
    served.seen.clear()
    result = lab("investigate", f"What {ponds} holds", "--data", ponds, "--json", "--quiet")
    (report,) = result.lines

    assert [(one["claim"], one["tested"]["observed"]) for one in report["confirmed"] + report["refuted"]] == [
        ("They are deep", "mean is 2.804"),
        ("They are shallow", "mean is 2.804"),
    ]
    *failed, voted = report["untested"]
    assert [one["claim"] for one in failed if one["claim"] in one["tested"]["observed"]] == list(undecided)
    assert "Zanzibar" in failed[5]["tested"]["observed"]
    assert (voted["claim"], voted["consensus"]) == ("All agree", 0.99)
    mending = "\n".join(map(question_of, lab.asked("mended")))
    assert "line 3: KeyError: 'Depth'" in mending and "line 6 with ValueError" in mending
    assert "They are shallow" not in mending

    sent = json.dumps(lab.model.asked)
    assert not re.search(r"Zanzibar|owner\d|Confidential|secret-ponds|2\.80|\d137", sent)
    assert str(ponds.parent) not in sent and not served.seen
    profile = (
        '- "bed": category; ["clay", "peat"]; 1 value not shown\n- "depth": number; somewhere within 1 to 5'
    )
    assert profile in question_of(lab.asked("looks")[0]) and profile in result.stderr
    assert "nothing is remembered" in lab("memory", "search", status=1).said


def test_the_paper_can_be_read_first_and_is_published_once(lab, node, ponds, tmp_path, monkeypatch):
    prose = PROSE | {"discussion": PROSE["discussion"] + " The deepest has 99.5 m. See [1](C1.json#/typed)."}
    lab.answers |= answers_for(DEEP | {"They are shallow": analysis(MEAN, mean=(None, 2))}, prose=prose)
    (unread := tmp_path / "unread.csv").write_text("a,b\n1,2\n3,4\n")
    command = ["investigate", TOPIC, "--data", ponds, "--data", unread]
    before, folder = papers_on(node), tmp_path / "paper"
    assert "would publish all of it" in lab(*command, "--out", folder).stderr
    files = {str(one.relative_to(folder)): one.read_text() for one in folder.rglob("*.*")}
    assert sorted(files) == ["C1.py", "analysis.py", "data/table1.csv", "paper.md"]
    assert files["data/table1.csv"].startswith("email,bed,depth\nid1,peat,1.2137\n")
    assert set(re.findall(r"\[(\S+)\]\((\S+?)\)[^`]", files["paper.md"])) == {("2.804", "C1.json#/mean")}
    assert not re.search(r"99\.5|shallow|secret-ponds", files["paper.md"]) and papers_on(node) == before
    assert "is not empty" in lab(*command, "--out", folder, status=1).said

    def lose_the_receipt(*_, **__):
        raise Failure("the power failed")

    with monkeypatch.context() as patch:
        patch.setattr(publishing.Publication, "__init__", lose_the_receipt)
        lab(*command, *PUBLISH, status=1)
    (paper,) = set(papers_on(node)) - set(before)
    lab.model.asked.clear()
    saved = ponds.read_bytes()
    ponds.write_bytes(saved.replace("1,2137".encode("utf-16-le"), "9,2137".encode("utf-16-le")))
    assert "secret-ponds.csv changed after this run began" in lab(*command, *PUBLISH, status=1).said
    ponds.write_bytes(saved)
    assert lab.report(*command, *PUBLISH)["publication"]["id"] == paper and not lab.model.asked
    assert set(papers_on(node)) == {*before, paper}
    assert node.await_status("papers", paper, "promoted", "canonical")["content"] == files["paper.md"]


def test_a_simulation_needs_no_consent_and_its_paper_would_be_no_copy_of_another(lab, node):
    code = "import random\nrandom.seed(1)\nresults = {'a/b': sum(random.random() for _ in range(99)) / 99}"
    prose = {
        "title": "Uniform draws",
        "introduction": "A generator of random numbers is trusted by all who run a simulation, yet "
        "few of its users ever look at what it gives. The simplest property that one can ask for is that "
        "the draws are centred where the theory puts them. We checked this for the generator that ships with "
        "the language, since so much routine work depends on it.",
        "discussion": "The average came out close to the middle of the interval, as it should. It is a weak "
        "check, which a very poor generator could also pass, for it ignores the order of the draws and the "
        "shape of their spread. A fuller study would examine runs, gaps and pairs of neighbours, and would "
        "repeat the exercise from many starting states before it drew a conclusion.",
    }
    lab.answers |= answers_for({"Draws centre on a half": analysis(code, **{"a/b": (0.4, 0.6)})}, prose=prose)
    paper = lab.report("investigate", "Random draws", "--publish")["publication"]["id"]
    content = other = node.await_status("papers", paper, "promoted", "canonical")["content"]
    for part, words in prose.items():
        other = other.replace(words, PROSE[part])
    assert overlap_percent(ComparedText(other), ComparedText(content)) < 75


def test_a_paper_whose_number_is_not_reproduced_is_not_published(lab, node, ponds):
    # It gives its number only while it is the whole analysis.
    code = MEAN + "\nimport os\nif os.path.exists('analysis.py'): raise OSError"
    lab.answers |= answers_for({"They are deep": analysis(code, mean=(2, None))})
    before = papers_on(node)
    publication = lab.report("investigate", TOPIC, "--data", ponds, *PUBLISH, status=1)["publication"]
    assert publication["outcome"] == "not_published" and papers_on(node) == before


def test_without_a_sandbox_nothing_is_decided_mended_or_published(lab, daemons, ponds):
    lab.node = daemons.new(**NO_SANDBOX).up()
    lab.move()
    report = lab.report("investigate", TOPIC, "--data", ponds, *PUBLISH, status=1)
    assert "the node could not run it" in report["untested"][0]["tested"]["observed"]
    assert not lab.asked("mended") and not papers_on(lab.node)


def test_what_cannot_be_done_is_refused_before_a_token_is_spent(lab, ponds, tmp_path, monkeypatch):
    def refusal(*options, status=1):
        return lab("investigate", TOPIC, *options, status=status).said

    for option in (("--data", ponds), ("--repo", tmp_path), ("--host", "127.0.0.1:1")):
        assert "Add --publish-data" in refusal(*option, "--publish")
    assert "without --publish" in refusal("--data", ponds, "--publish-data", status=2)
    for name, content, cause in [
        ("a.pdf", "%PDF-", "Save it as CSV"),
        ("a.csv", "", "it is empty"),
        ("b.csv", "x,x\n1,2\n", "two columns are called 'x'"),
        ("c.csv", "day,n\n01/02/2024,1\n03/04/2024,2\n", "line 2: '01/02/2024' could have the day"),
    ]:
        (file := tmp_path / name).write_text(content)
        said = refusal("--data", ponds, "--data", file)
        assert said.startswith(f"{file}: ") and cause in said
    assert "No such file" in refusal("--data", tmp_path / "none.csv")
    monkeypatch.setattr(data, "MAX_DATA_BYTES", ponds.stat().st_size)
    assert "a paper has room for" in refusal("--data", ponds, "--data", file)
    assert not lab.model.asked


def test_tables_are_rewritten_alike_and_can_still_be_joined(node):
    files = {
        "a.csv": "patient_id;seen;share;is well\n7;31.01.2024;1,5%;TRUE\n9;01.02.2024;;FALSE\n",
        "b.json": '[{"patient_id": 9, "at": "2024-01-31T10:30:00+01:00", "town": "Orle\\u0301ans"}]',
    }
    reply = node.post("/v1/tables/read", {"files": [{"path": a, "text": b} for a, b in files.items()]})
    assert [one["csv"] for one in reply.json["tables"]] == [
        "patient_id,seen,share,is well\nid1,2024-01-31,1.5,1\nid2,2024-02-01,,0\n",
        "patient_id,at,town\nid2,2024-01-31T09:30:00,Orl\u00e9ans\n",
    ]
    assert not any(one["span"] or one["labels"] for one in reply.json["tables"][0]["columns"])


PEOPLE = "Bo,Oslo,ill\nCy,Rome,well\nDi,Oslo,well\nEd,Rome,ill\n"


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (f"who,town,state\n{PEOPLE}", "who,town,state"),
        ("smoker,age\nsmoker,31\nnever,45\n", "smoker,age"),
        ("land,2019,2020\nPeru,3,4\nChad,5,7\n", "land,2019,2020"),
        ("patient,remark\nBo,Tall\nCy,Pale\n", "patient,remark"),
        ("who,seen\nBo,2024-01-31\nCy,2024-02-27\n", "who,seen"),
        (f"Ann,Oslo,ill\n{PEOPLE}", None),
        ('[["Ann", "Oslo"], ["Bo", "Oslo"], ["Cy", "Rome"]]', None),
        ("Ann,0,1\nBo,1,1\nCy,0,0\n", None),
        (f"Ann,Lima,ill\n{PEOPLE}", "column 1,column 2,column 3"),
        ("Ann,2024-01-30\nBo,2024-01-31\nCy,2024-02-27\n", "column 1,column 2"),
        ("Ann,61 kg,NA\nBo,72 kg,3\nCy,80 kg,4\n", "column 1,column 2,column 3"),
        ("ann@a.org,Shy\nbo@a.org,Tall\ncy@a.org,Pale\n", "column 1,column 2"),
        ("Ann\nBo\nCy\n", "column 1"),
    ],
)
def test_a_row_of_values_never_becomes_the_names_that_a_model_is_sent(content, names):
    files = {"a.json" if content[0] == "[" else "a.csv": content.encode()}
    if names is None:
        with pytest.raises(Unreadable, match="no header"):
            tidied(files)
    else:
        (table,) = tidied(files)
        assert ",".join(one.name for one in table.columns) == table.csv.partition("\n")[0] == names
        assert ("line 1 is left out" in str(table.notes)) == names.startswith("column")


def test_a_spreadsheet_s_numbers_for_dates_are_described_as_such():
    (table,) = tidied({"a.csv": b"Visit date,salary,day\n45321,45000,1\n45322.5,47000,2\n"})
    assert ["1899-12-30" in one.unit for one in table.columns] == [True, False, False]


def test_what_was_learnt_of_a_repository_is_not_recalled_where_it_could_leave(lab, tmp_path):
    make_repository(repository := tmp_path / "pump")
    lab.answers |= answers_for({"The ponds hold the pump Xanadu": None})
    lab("investigate", TOPIC, "--repo", repository)
    lab.answers |= answers_for({"The ponds hold water": None})

    def recalls(*options, status=0):
        lab.model.asked.clear()
        lab("investigate", TOPIC, *options, status=status)
        return "Xanadu" in json.dumps(lab.model.asked)

    assert not recalls() and not recalls("--repo", repository, *PUBLISH, status=1)
    assert recalls("--repo", repository)
