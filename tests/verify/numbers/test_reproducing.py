"""The verdict on a bound number, from real runs in the sandbox."""

import json
from fractions import Fraction

import pytest

from protocol.markdown.bound_numbers import Target
from tests.support.analyses import DATA, OPENING, paper_saying, run_paper, script_giving
from tests.support.samples import paper_text
from verify.paper.numbers.observing import Observation
from verify.paper.numbers.printed import read_printed
from verify.paper.numbers.reproducing import Claim, Reproducer
from verify.sandbox.packages import installed_versions
from verify.sandbox.session import RunTooSlow, SandboxError

pytestmark = pytest.mark.usefixtures("embedded")
MEAN = script_giving(mean="statistics.mean(weights)")


def verdicts_of(content, script, files=None, **fields):
    _, found, _ = run_paper(content, {"a.py": script, "data.csv": DATA} | (files or {}), **fields)
    return {one.target.partition("#/")[2]: one.verdict for one in found.results}, found


def test_each_number_gets_its_own_verdict():
    cases = {
        "mean": ("15.02", "statistics.mean(weights)", "reproduced"),
        "count": ("11", "len(weights)", "reproduced"),
        "largest": ("48.5", "max(weights)", "reproduced"),
        "smallest": ("8.0", "min(weights)", "reproduced"),
        "seeded": ("13.4%", "random.Random(1).random()", "reproduced"),
        "bound": ("< .01", "1 / sum(weights)", "reproduced"),
        "typed": ("0.002", "0.002", "asserted"),
        "disguised": ("0.003", "0.003 + sum(weights) * 1e-9", "asserted"),
        "echoed": ("13.5", "weights[6]", "asserted"),
        "echoed_from_the_end": ("15.8", "round(weights[-2], 1)", "asserted"),
        "echoed_as_a_share": ("14.25%", "weights[2] / 100", "asserted"),
        "unseeded": ("0.500000", "random.random()", "unstable"),
        "noisy_but_wrong": ("15.1", "15 + random.random() / 50", "unstable"),
        "one_digit_off": ("15.04", "statistics.mean(weights)", "contradicted"),
        "rounded_count": ("10", "len(weights)", "contradicted"),
        "no_number": ("1.5", "float('nan')", "contradicted"),
        "decimal_comma": ("1,250", "weights[0] / 10", "unchecked"),
        "sign_after_the_link": ("12.5", "weights[0] / 100", "unchecked"),
        "bound_as_text": ("< .001", "'<0.001'", "unchecked"),
        "two_numbers": ("15 ± 3", "15", "unchecked"),
    }
    content = paper_saying(**{name: text for name, (text, _, _) in cases.items()}, absent="2.5")
    verdicts, found = verdicts_of(content, script_giving(**{name: one[1] for name, one in cases.items()}))
    assert verdicts == {name: verdict for name, (_, _, verdict) in cases.items()} | {"absent": "contradicted"}
    assert (found.results[0].got, found.results[1].got) == (pytest.approx(15.0227, abs=1e-4), 11)
    assert "15.04 for r.json#/one_digit_off, and all 12 runs gave 15.02" in found.findings[0].detail
    assert (found.counts.reproduced, found.counts.abstract_reproduced, found.counts.asserted) == (6, 6, 5)


def test_an_honest_paper_takes_three_runs_and_one_value_counts_once():
    content = paper_saying(mean="15.02") + "\nIt was [15](r.json#/mean), or [15.0](./r.json#/mean).\n"
    _, found, trials = run_paper(content, {"a.py": MEAN, "data.csv": DATA})
    assert [one.verdict for one in found.results] == ["reproduced"] * 3 and found.counts.reproduced == 1
    assert [(one.conditions.rounding, one.disturbance) for one in trials] == [
        (0, None),
        (1, None),
        (0, "raise"),
    ]


def test_a_result_that_travels_with_the_paper_is_removed_or_is_only_an_echo():
    stored, content = json.dumps({"mean": 99.5, "others": [1.5, 2.5]}), paper_saying(mean="99.5")
    assert verdicts_of(content, "pass", {"r.json": stored})[0] == {"mean": "contradicted"}
    copying = "open('r.json', 'w').write(open('saved.json').read())"
    verdicts, found = verdicts_of(content, copying, {"saved.json": stored})
    assert verdicts == {"mean": "asserted"} and "a cell of saved.json" in found.results[0].reason


def test_a_stored_result_that_is_rounded_to_one_digit_is_an_echo():
    script = script_giving(p="round(json.load(open('saved.json'))['p'], 2)")
    assert verdicts_of(paper_saying(p="0.03"), script, {"saved.json": '{"p": 0.0312}'})[0] == {
        "p": "asserted"
    }


@pytest.mark.parametrize(
    ("text", "values", "verdict"),
    [
        ("0.13", "0.1249999 0.1249998 0.1249997 0.1249999 0.1249998", "unstable"),
        ("0.13", "0.1239999 0.1239998 0.1239997 0.1239999 0.1239998", "contradicted"),
        ("29", "29.5 28.9 29.1 29.8 29.2", "unstable"),
        ("29", "29.1 29.2 29.0 29.15 29.1", "asserted"),
    ],
)
async def test_noise_that_could_reach_the_edge_of_the_text_is_unstable(text, values, verdict):
    claim = Claim(read_printed(text), Target("r.json"))
    first, *others = (Observation([], {claim.target: Fraction(one)}) for one in values.split())

    async def run(*_):
        return others.pop(0)

    assert (await Reproducer(run, first, {}, is_script=True).rule_on([claim]))[claim].verdict == verdict


@pytest.mark.parametrize(
    ("text", "others", "runs"), [("11", {}, 5), ("10", {}, 12), ("11", {"noise": "0.500000"}, 12)]
)
def test_a_count_from_code_without_a_seed_takes_more_runs(text, others, runs):
    files = {"a.py": script_giving(n="len(weights)", noise="random.random()"), "data.csv": DATA}
    _, found, trials = run_paper(paper_saying(n=text, **others), files)
    assert found.results[0].verdict == ("reproduced" if text == "11" else "contradicted")
    assert sum(one.disturbance is None for one in trials) == runs


def test_an_output_with_too_many_values_is_unchecked_and_suggests_nothing():
    content = paper_saying(mean="16.02").replace("We measured", "We saw 1.5 and")
    verdicts, found = verdicts_of(content, script_giving(mean="1.5", rest="[[]] * 1_100_000"))
    assert verdicts == {"mean": "unchecked"} and "too many values" in found.results[0].reason
    assert not found.suggestions


def test_code_that_refuses_rough_data_is_disturbed_gently():
    strict = MEAN.replace("json.dump", "assert max(weights) == weights[4] and len(weights) == 11\njson.dump")
    assert verdicts_of(paper_saying(mean="15.02"), strict)[0] == {"mean": "reproduced"}


@pytest.mark.parametrize(
    ("script", "fields", "cause"),
    [
        (MEAN + "1 / 0", {}, "ZeroDivisionError"),
        ("import torch\n" + MEAN, {}, "torch"),
        (MEAN + "while True: pass", {"cpu_s": 1}, "CPU"),
        (MEAN + "open('r.json', 'a').write('}')", {}, "cannot be read as JSON"),
        (MEAN, {"runtime": installed_versions() | {"python": "3.7"}}, "the author ran 3.7"),
        (MEAN, {"runtime": None}, "does not say which"),
        (MEAN, {"sandbox": "none"}, "no sandbox"),
    ],
)
def test_what_could_not_be_checked_accuses_nobody(script, fields, cause):
    verdicts, found = verdicts_of(paper_saying(mean="16.02"), script, **fields)
    assert verdicts == {"mean": "unchecked"} and cause in found.results[0].reason
    assert "fail" not in [one.outcome for one in found.findings]


@pytest.mark.parametrize(("fault", "tries"), [(SandboxError, 2), (RunTooSlow, 1)])
def test_only_a_passing_fault_of_the_machine_gets_a_second_try(monkeypatch, fault, tries):
    def fail(*_):
        raise fault("it broke")

    monkeypatch.setattr("verify.paper.numbers.observing.run_for", fail)
    _, found, trials = run_paper(paper_saying(mean="16.02"), {"a.py": MEAN})
    assert (found.results[0].verdict, found.results[0].reason, len(trials)) == (
        "unchecked",
        "it broke",
        tries,
    )


def test_another_version_of_a_package_that_the_run_does_not_load_is_no_excuse():
    runtime = installed_versions() | {"pandas": "1.0"}
    assert verdicts_of(paper_saying(mean="16.02"), MEAN, runtime=runtime)[0] == {"mean": "contradicted"}


def test_without_a_run_the_blocks_are_the_run_and_a_broken_listing_takes_nothing_from_them():
    blocks = [OPENING, MEAN.removeprefix(OPENING), "def sketch(...):"]
    content = paper_saying(front="keywords: [a]", mean="15.02")
    content += "".join(f"\n```python\n{block}\n```\n" for block in blocks) + "\n```r\nx <- 1\n```\n"
    runs, found, _ = run_paper(content, {"data.csv": DATA})
    assert [one.outcome for one in runs.values()] == ["ran", "ran", "failed", "unchecked"]
    assert [one.verdict for one in found.results] == ["reproduced"]


def test_paths_start_from_the_papers_folder():
    content = paper_saying(front="run: ../code/a.py", mean="15.02") + "\nSee [1](../../r.json#/a).\n"
    files = {"code/a.py": MEAN, "text/data.csv": DATA}
    _, found, _ = run_paper(content, files, path="text/paper.md")
    assert [one.verdict for one in found.results] == ["reproduced", "unchecked"]


def test_a_binding_is_suggested_where_exactly_one_output_fits():
    script = script_giving(mean="statistics.mean(weights)", low=0.251, high=0.254, share=0.128)
    content = f"---\nrun: a.py\nabstract: We found 15.02, 0.25, 12.8% and 77.7.\n---\n{paper_text(1)}"
    _, found = verdicts_of(content, script)
    suggested = [(one.text, one.target, one.line) for one in found.suggestions]
    assert suggested == [("15.02", "r.json#/mean", 3), ("12.8%", "r.json#/share", 3)]


@pytest.mark.parametrize(("claim", "lines"), [("max(weights) < 5", [2]), ("max(weights) > 5", [])])
def test_a_false_assertion_is_named(claim, lines):
    _, found = verdicts_of(paper_saying(), f"{OPENING}assert {claim}\n")
    assert found.false_assertions == lines
