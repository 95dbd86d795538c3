"""A question, a test, a paper, and four validators' check."""

import json
from pathlib import Path

import pytest

from cli.demo.process import wait_until
from tests.support.analyst import analysis, answers_for
from tests.support.daemons import start_connected
from tests.support.laboratory import Laboratory, question_of
from tests.support.model import ScriptedModel

pytestmark = pytest.mark.long

NILE = Path(__file__).parents[2] / "cli/demo/example/data/nile.csv"
LOADING = """\
import numpy as np
import pandas as pd

table = pd.read_csv("data/table1.csv", keep_default_na=False, na_values=[""])
flow = table["volume_1e8_m3"]
early, late = flow[table["year"] <= 1898], flow[table["year"] > 1898]
"""
FALL = LOADING + 'results = {"fall": 1 - late.mean() / early.mean(), "early_mean": early.mean()}'
MEMORY = LOADING + 'results = {"correlation": np.corrcoef(flow[1:], flow[:-1])[0, 1]}'
RISE = LOADING + 'results = {"slope": np.polyfit(table["year"], flow, 1)[0]}'


def test_findings_on_real_data_become_a_paper_that_four_validators_reproduce(
    daemons, embedded, tmp_path, monkeypatch
):
    author, *strangers = nodes = start_connected(daemons.testnet(4))
    fall = {"fall": (0.2, None), "early_mean": (None, None)}
    tests = {
        "The mean flow fell by more than 20% after 1898": analysis(FALL.replace("_1e8_m3", ""), **fall),
        "A wet year tends to follow a wet year": analysis(MEMORY, correlation=(0.3, None)),
        "The flow rose over the century": analysis(RISE, slope=(0, None)),
    }
    mends = {next(iter(tests)): analysis(FALL, **fall)}
    with ScriptedModel() as model:
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        lab = Laboratory(author, tmp_path, model, answers_for(tests, mends))
        report = lab.report(
            "investigate", "Did the Nile change", "--data", NILE, "--publish", "--publish-data"
        )
    (mending,) = lab.asked("mended")
    assert "line 5: KeyError: 'volume'" in question_of(mending)
    assert (len(report["confirmed"]), len(report["refuted"])) == (2, 1)

    def reviewed():
        paper = strangers[-1].await_status("papers", report["publication"]["id"], "promoted", "canonical")
        return len(paper["reviews"]) == len(nodes) and paper

    paper = wait_until(reviewed, "every validator's review", 300)
    for review in paper["reviews"]:
        assert review["verdict"] == "accept"
        assert {(one["text"], one["verdict"]) for one in review["evidence"]["results"]} == {
            ("0.2257", "reproduced"),
            ("1098", "reproduced"),
            ("0.5051", "reproduced"),
        }
    assert paper["reproduced"] == 3 and "rose" not in paper["content"]
    assert "It tried 3 claims, of which this paper reports 2 and drops 1." in paper["content"]
    assert "nile.csv" not in json.dumps(paper) and str(NILE.parent) not in json.dumps(paper)
    data = strangers[0].http("GET", f"/v1/papers/{paper['id']}/files/data/table1.csv")
    assert data.body == NILE.read_bytes()
