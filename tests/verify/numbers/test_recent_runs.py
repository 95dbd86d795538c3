import pytest

from protocol.api.checks import CodeResult
from tests.support.analyses import DATA, paper_saying, run_paper, script_giving
from verify.paper.numbers import recent_runs
from verify.paper.numbers.recent_runs import run_for
from verify.sandbox.analysis import Analysis, Conditions, RunResult

FILES = {"a.py": b"code", "data.csv": b"1"}
ANALYSIS = Analysis(60, FILES, script="a.py", outputs=["r.json"])
RAN = [CodeResult(outcome="ran", reason="it ran to its end")]


@pytest.fixture(autouse=True)
def nothing_kept():
    recent_runs._kept.clear()
    yield
    recent_runs._kept.clear()


def counted(monkeypatch, run):
    made = []
    monkeypatch.setattr(recent_runs, "run_analysis", lambda *given: made.append(given) or run(*given))
    return made


def test_a_mended_number_takes_no_new_run_and_a_second_examination_takes_all(monkeypatch, embedded):
    made = counted(monkeypatch, recent_runs.run_analysis)
    files = {"a.py": script_giving(mean="statistics.mean(weights)", top="max(weights)"), "data.csv": DATA}

    def examine(mean):
        made.clear()
        found = run_paper(paper_saying(mean=mean, top="48.5"), files)[1]
        return found.results[0].verdict, len(made)

    assert examine("16.02")[0] == "contradicted"
    assert examine("15.02") == ("reproduced", 0)
    assert examine("15.02") == ("reproduced", 3)


@pytest.mark.parametrize(
    ("analysis", "conditions"),
    [
        (Analysis(60, FILES | {"data.csv": b"2"}, script="a.py", outputs=["r.json"]), Conditions()),
        (Analysis(60, FILES, blocks=["code"], outputs=["r.json"]), Conditions()),
        (Analysis(5, FILES, script="a.py", outputs=["r.json"]), Conditions()),
        (ANALYSIS, Conditions(rounding=2)),
        (ANALYSIS, Conditions(seed_shift=1)),
    ],
)
def test_any_other_change_takes_a_new_run(monkeypatch, analysis, conditions):
    made = counted(monkeypatch, lambda *_: RunResult(RAN, {"r.json": b"1"}))
    run_for("first", ANALYSIS, Conditions(), "auto")
    run_for("second", ANALYSIS, Conditions(), "auto")
    assert len(made) == 1
    run_for("third", analysis, conditions, "auto")
    assert len(made) == 2


@pytest.mark.parametrize(
    "result",
    [
        RunResult([CodeResult(outcome="unchecked", reason="it needs more time")], {"r.json": b"1"}),
        RunResult(RAN, {"r.json": b"1"}, is_unseeded=True),
        RunResult(RAN),
        RunResult(RAN, {"r.json": bytes(recent_runs.MAX_KEPT_BYTES)}),
    ],
)
def test_a_run_that_is_doubtful_or_large_is_not_kept(monkeypatch, result):
    made = counted(monkeypatch, lambda *_: result)
    for text in ("first", "second"):
        assert run_for(text, ANALYSIS, Conditions(), "auto") is result
    assert len(made) == 2
