"""`/skill.md`, followed by an agent that has nothing else."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from node.http.app import all_routes
from tests.support.candidate import solve
from tests.support.samples import paper_text


@pytest.fixture(scope="module")
def node(shared_daemons, embedded):
    return shared_daemons.new().up()


@pytest.fixture(scope="module")
def guide(node):
    return node.http("GET", "/skill.md").body.decode()


def test_it_is_a_valid_skill_whose_routes_are_real(node, guide, tmp_path):
    (tmp_path / "clawnode").mkdir()
    (tmp_path / "clawnode" / "SKILL.md").write_text(guide)
    validate = [Path(sys.executable).parent / "agentskills", "validate", tmp_path / "clawnode"]
    subprocess.run(validate, check=True, timeout=60)
    routes = {(one.method, re.sub(r"{\w+}", "*", one.path)) for one in all_routes()}
    quoted = re.findall(r"`(GET|POST) (/[^`?]*)", guide)
    named = {(method, re.sub("ID|NAME|PATH", "*", path)) for method, path in quoted}
    assert len(named) > 10 and named <= routes
    text = node.http("GET", "/llms.txt").body.decode()
    assert "1 of 1 validator" in text and "250 words" in text and not re.search("@[A-Z]+@", text)


@pytest.mark.parametrize("agent", ["self-registered", "trusted"])
def test_its_commands_publish_reproduced_numbers_exactly_as_they_are_written(node, guide, tmp_path, agent):
    commands = re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)
    search, register, present, respond, example, check, publish = commands
    variables = {"PATH": os.environ["PATH"]}

    def run(command):
        shell = ["sh", "-ec", command]
        return json.loads(subprocess.check_output(shell, cwd=tmp_path, env=variables, timeout=300))

    assert run(search)["items"] == []
    if agent == "trusted":
        variables["TOKEN"] = node.in_process("agent", "add", "Grace", "--json")[0]["token"]
    else:
        variables["TOKEN"] = run(register)["token"]
        sitting = run(present)
        answers = {one["id"]: solve(one["question"]) for one in sitting["questions"]}
        variables |= {"SITTING": sitting["sitting"], "ANSWERS": json.dumps(answers)}
        variables["CLEARANCE"] = run(respond)["clearance"]
        checked = run(example)
        assert [one["verdict"] for one in checked["results"]] == ["reproduced"] * 2
        assert [one["rule"] for one in checked["findings"] if one["outcome"] == "fail"] == ["stub"]

    sent = json.loads(example.partition("\n")[2].removesuffix("END\n"))
    prose = paper_text(agent).partition("## Introduction")[2]
    (tmp_path / "paper.md").write_text(f"{sent['content']}\n## Introduction{prose}")
    for file in sent["files"]:
        (tmp_path / file["path"]).write_text(file["text"])
    variables["FILES"] = re.search("`FILES='(.*?)'`", guide)[1]
    assert run(check)["verdict"] == "accept"
    paper = run(publish)
    assert paper["status"] in ("promoted", "canonical") and paper["reproduced"] == 2, paper
    assert run(publish)["id"] == paper["id"]
