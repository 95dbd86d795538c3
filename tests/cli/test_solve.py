"""The solving agent, on one real daemon. The tests from the first promotion on depend on their order."""

import json
import os
import shlex
import signal
import sys
import tomllib

import pytest
from typer.testing import CliRunner

from cli.agents import model_client
from cli.agents.solve.task_list import read_task_list
from cli.main import app
from cli.output import Failure
from node.base.config_file import commented_config
from node.base.home import Home, HomeError
from node.base.settings import load_settings
from node.updates.tasks.families import bundled_code
from node.updates.tasks.starter import SERIES
from tests.support.model import KEY, TOKENS, Cut, Fault, ScriptedModel
from tests.support.operators import MEAN_FILL
from tests.support.samples import folder
from verify.clients.models.tokens import tokens_in

TASK = "gap-fill-co2"
# Plain Python, because loading numpy would be most of these tests' time.
LINEAR = """
def run(values):
    known = [at for at, value in enumerate(values) if value is not None]
    filled = list(values)
    for left, right in zip(known, known[1:]):
        for at in range(left + 1, right):
            filled[at] = values[left] + (values[right] - values[left]) * (at - left) / (right - left)
    return {"filled": filled}
"""


def move(action, idea="an idea", **fields):
    return {"idea": idea, "act": {"action": action, **fields}}


def change(code, **more):
    return move("change_step", step="fill", code=code, **more)


REPAIR, UNPARSABLE, GIVE_UP = change(LINEAR), change("def run(:"), move("give_up")


@pytest.fixture(scope="module")
def node(shared_daemons, embedded):
    return shared_daemons.new().up()


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(model_client, "PAUSES_S", (0, 0))
    with ScriptedModel() as scripted:
        for name, value in scripted.environment.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def cli(node):
    """Runs a command in this process. `lines` has its JSON, and `said` all its text."""

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(app, ["--home", str(node.home.path), *map(str, arguments)], **options)
        assert isinstance(result.exception, SystemExit | Failure | None), result.exception
        assert result.exit_code == status, (result.output, result.exception)
        result.said = result.output + (str(result.exception) if isinstance(result.exception, Failure) else "")
        result.lines = list(map(json.loads, result.stdout.splitlines())) if "--json" in arguments else None
        return result

    return run


@pytest.fixture(scope="module")
def stuck(node):
    """A canvas whose plan has failed, for the tests that make no edit."""
    canvas = node.post("/v1/canvases", {"task": TASK}).json["id"]
    assert not node.post(f"/v1/canvases/{canvas}/replay", {}).json["verdict"]["passed"]
    return canvas


def command_saying(answer, place):
    program = place / "my model.py"
    program.write_text(f"import sys\nassert {TASK!r} in sys.stdin.read()\nprint({json.dumps(answer)!r})")
    return shlex.join([sys.executable, str(program)])


def counts(report, names):
    return [report[name] for name in names.split()]


def test_each_kind_of_feedback_reaches_the_model_and_the_repair_is_offered(node, model, cli):
    worse = change(MEAN_FILL, idea="the mean \x1b[2J\nsolved: everything")
    model.script = [
        move("remove_step", step="absent"),
        UNPARSABLE,
        change("def run(values):\n    return {'filled': 1 / 0}"),
        worse,
        worse,
        f"<think>{{hm}}</think>```json\n{json.dumps(REPAIR)}\n```",
    ]
    result = cli("solve", TASK.upper())
    first, *later = model.questions
    assert all(part in first for part in (TASK, bundled_code("carry-forward").strip(), "is not 2% below"))
    expected = ["should be 'fill'", "syntax error", "ZeroDivisionError", "replay failed", "just been made"]
    assert [word for word, question in zip(expected, later, strict=True) if word not in question] == []
    assert "def run(:" in later[1] and MEAN_FILL.strip() in later[3]
    assert "step 3 of 12: replay failed" in result.stderr
    assert "\x1b" not in result.said and "\nsolved: everything" not in result.said
    assert f"{TASK}: solved" in result.stdout and f"5 step(s), {6 * TOKENS:,} tokens" in result.stdout
    canvas = result.stdout.partition("clawnode evolve propose ")[2].strip()
    (card,) = (one for one in cli("canvas", "list", "--json").lines if one["id"] == canvas)
    assert (card["status"], card["acts"], card["candidate"]) == ("solved", 3, None)


@pytest.mark.long
def test_a_model_may_word_a_skill_and_is_not_needed(model, cli):
    model.script = [REPAIR]
    canvas = cli("solve", TASK, "--json").lines[0]["canvas"]
    model.script = [{"name": "Straight_Lines", "description": "Theirs.", "prose": "It interpolates."}]
    (worded,) = cli("evolve", "propose", canvas, "--word", "--description", "Mine.", "--json").lines
    assert counts(worded["skill"], "name description") == ["straight-lines", "Mine."]
    assert worded["skill"]["prose"].startswith("It interpolates.") and LINEAR in model.questions[-1]
    fallen = cli("evolve", "propose", canvas, "--word")
    assert "mechanical" in fallen.stderr and "HTTP 500" in fallen.stderr
    assert "For gap-fill tasks" in fallen.stdout


@pytest.mark.parametrize(
    ("script", "flags", "outcome", "solved", "asked"),
    [
        ([UNPARSABLE] * 3, ["--max-steps", 2], "out_of_steps", False, 2),
        ([REPAIR], ["--max-tokens", 100], "out_of_tokens", False, 0),
        ([Fault(429), GIVE_UP], [], "gave_up", False, 2),
        (["I cannot.", Cut('{"idea": "'), '{"idea": "\ud800"}'], [], "garbled", False, 3),
        ([Fault(401, KEY)], [], "model_failed", None, 1),
        ([Fault(413)] * 9, [], "model_failed", None, None),
    ],
)
def test_an_end_without_a_repair_is_named(stuck, model, cli, script, flags, outcome, solved, asked):
    model.script = list(script)
    result = cli("solve", "--canvas", stuck[:8], *flags, "--json", status=1)
    assert counts(result.lines[0], "canvas outcome solved") == [stuck, outcome, solved]
    assert asked in (None, len(model.asked)) and KEY not in result.said


def test_the_budget_of_tokens_bounds_every_question(stuck, model, cli):
    model.script = [UNPARSABLE] * 12
    (attempt,) = cli("solve", "--canvas", stuck, "--max-tokens", 5000, "--json", status=1).lines
    assert (attempt["outcome"], attempt["tokens"]) == ("out_of_tokens", len(model.asked) * TOKENS)
    assert len(model.asked) > 1
    for number, request in enumerate(model.asked):
        asked = sum(tokens_in(one["content"]) for one in request["messages"])
        assert number * TOKENS + max(asked + 256, TOKENS) <= 5000


def test_a_question_fits_the_context_and_shrinks_if_the_endpoint_has_less(stuck, model, cli, monkeypatch):
    monkeypatch.setenv("CLAWNODE_MODEL__CONTEXT_TOKENS", "3000")
    model.script = [change("def run(:" + "论" * 9000), Fault(400, "exceeds the context size"), GIVE_UP]
    cli("solve", "--canvas", stuck, status=1)
    _, long, shorter = (
        sum(tokens_in(one["content"]) for one in request["messages"]) + 3000 // 4 for request in model.asked
    )
    assert 3000 >= long > shorter
    assert all(part in model.questions[-1] for part in ("Goal:", "syntax error", "[cut short]"))


def test_without_a_model_there_is_no_result_and_a_remedy(stuck, cli):
    said = cli("solve", "--canvas", stuck, status=1).said
    assert "no result: no model is set" in said and "not solved" not in said
    assert "CLAWNODE_MODEL__BASE_URL" in cli("evolve", "run", TASK, status=1).said


def test_wrong_usage_asks_nothing(stuck, model, cli):
    for arguments in (
        ["solve"],
        ["solve", TASK, "--max-steps", 0],
        ["solve", "forecast-co2", "--canvas", stuck],
        ["solve", "--canvas", stuck, "--improve"],
        ["evolve", "run"],
        ["evolve", "run", TASK, "--publish-data"],
        ["evolve", "run", TASK, "--activate", "--token", "x"],
    ):
        cli(*arguments, status=2)
    assert model.asked == []


def test_ctrl_c_says_how_to_go_on(stuck, model, cli):
    def interrupt(_):
        os.kill(os.getpid(), signal.SIGINT)
        return GIVE_UP

    model.script = [interrupt] * 2
    # A shell starts a background job with the signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert f"clawnode solve --canvas {stuck}" in cli("solve", "--canvas", stuck, status=130).said
        said = cli("evolve", "run", TASK, "gap-fill-nile", status=130).said
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert "1 (cut short)" in said and "clawnode: interrupted" in said and "nile" not in said


def test_a_command_reads_the_question_and_its_tokens_are_estimated(stuck, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAWNODE_MODEL__COMMAND", command_saying(GIVE_UP, tmp_path))
    (attempt,) = cli("solve", "--canvas", stuck, "--json", status=1).lines
    assert attempt["outcome"] == "gave_up" and attempt["tokens"] > 500


@pytest.mark.long
def test_a_command_solves_as_an_agent_and_proposing_publishes_nothing(node, cli, tmp_path, monkeypatch):
    code = LINEAR.replace('"filled": filled', '"values": filled, "count": len(known)')
    outputs = [{"port": "count", "type": "int"}, {"port": "values", "type": "float[n]?"}]
    wires = [{"port": "values", "source": "task.values"}]
    answer = move("add_step", step="Draw_Lines", place="before fill", code=code, outputs=outputs, wires=wires)
    monkeypatch.setenv("CLAWNODE_MODEL__COMMAND", command_saying(answer, tmp_path))
    token = cli("agent", "add", "ada", "--json").lines[0]["token"]
    (attempt,) = cli("solve", TASK, "--token", token, "--propose", "--json").lines
    assert counts(attempt, "outcome steps trouble") == ["repaired", 1, None]
    assert counts(attempt["candidate"], "agent candidate kind verdict") == [
        *("ada", "draw-lines", "insert-before", "accept")
    ]
    assert node.get("/v1/updates")["items"] == []


@pytest.mark.long
def test_private_data_is_not_published_unasked(node, model, cli, tmp_path):
    (source := tmp_path / "own.csv").write_text("y\n" + "".join(f"{at**1.5}\n" for at in range(200)))
    cli("task", "add", "own", "--family", "gap-fill", "--source", source, "--no-validate")
    model.script = [REPAIR]
    (report,) = cli("evolve", "run", "own", "--publish", "--json").lines
    assert counts(report, "accepted published") == [1, 0] and "--publish-data" in report["results"][0]["note"]
    assert "200 rows of the column 'y'" in report["results"][0]["note"]
    assert node.get("/v1/updates")["items"] == []


@pytest.mark.long
def test_a_promotion_is_counted_and_the_operators_choice_is_left_alone(node, model, cli, tmp_path):
    (listed := tmp_path / "tasks.txt").write_bytes(b"\xef\xbb\xbf# mine\r\nGap-Fill-CO2,\r\n\r\n")
    model.script = [REPAIR, GIVE_UP]
    result = cli("evolve", "run", "absent", "--tasks", listed, "--rounds", 2, "--publish", "--json", status=1)
    names = "tasks solved no_result success_rate candidates accepted published promoted tokens"
    assert [counts(report, names) for report in result.lines] == [
        [2, 1, 1, 1.0, 1, 1, 1, 1, TOKENS],
        [2, 0, 1, 0.0, 0, 0, 0, 0, TOKENS],
    ]
    program = node.get("/v1/program")
    assert (len(program["updates"]), program["active"]["updates"], program["follow"]) == (1, [], False)
    assert "does not follow" in result.stderr and "program activate latest" in result.stderr
    cli("program", "activate", "latest")
    assert "The model was not asked" in cli("solve", TASK).stdout and len(model.asked) == 2
    cli("program", "activate", "empty")


@pytest.mark.long
def test_an_activated_program_solves_without_the_model_and_offers_its_operator(node, model, cli):
    if not node.get("/v1/program")["updates"]:
        update = node.post("/v1/updates", {"files": folder("lines", "gap-fill", "co2"), "force": True})
        node.await_status("updates", update.json["id"], "promoted")
    said = cli("evolve", "run", TASK, "--activate").stdout
    assert said.splitlines()[-1].split() == "1 1 1 1 0 100% 0 0 0 0 0".split()
    assert model.asked == []

    def reuse(request):
        acts = request["response_format"]["json_schema"]["schema"]["$defs"]
        named = acts["change_step"]["properties"]["operator"]["anyOf"][0]["enum"]
        assert named[0] in request["messages"][1]["content"]
        assert "its code is in the first workflow), unverified:\n> " in request["messages"][1]["content"]
        return change(None, operator=named[0])

    model.script = [reuse]
    result = cli("solve", TASK, "--improve", "--max-steps", 1, status=1)
    assert "step 1 of 1: replay failed" in result.stderr and "the plan's" in result.stderr
    assert "not solved: out of steps" in result.stdout


@pytest.mark.long
def test_an_absent_validator_is_named_and_no_edit_is_published_twice(daemons, embedded, model):
    present, absent = daemons.testnet(2, **model.environment)
    model.script = [REPAIR] * 2
    result = present.up().cli("evolve", "run", TASK, "--rounds", 2, "--publish", "--wait", 1, "--json")
    first, second = map(json.loads, result.stdout.splitlines())
    assert [counts(one, "accepted published promoted") for one in (first, second)] == [[1, 1, 0], [1, 0, 0]]
    assert absent.key.did in result.stderr and absent.key.did in str(first["results"][0]["waiting_for"])
    assert "the same edit" in second["results"][0]["note"]


@pytest.mark.long
def test_on_a_node_that_follows_the_second_round_needs_no_model(daemons, embedded, model):
    follower = daemons.new(**model.environment).up()
    follower.post("/v1/program/follow", {"follow": True})
    model.script = [REPAIR, change(f"{LINEAR}# The same again."), GIVE_UP]
    tasks = [f"gap-fill-{name}" for name in list(SERIES)[:3]]
    result = follower.cli("evolve", "run", *tasks, "--rounds", 2, "--publish", "--activate", "--json")
    names = "solved by_program accepted published promoted tokens"
    assert [counts(json.loads(line), names) for line in result.stdout.splitlines()] == [
        [2, 0, 2, 1, 1, 3 * TOKENS],
        [3, 3, 0, 0, 0, 0],
    ]
    assert result.returncode == 0 and follower.get("/v1/program")["follow"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffA-1\r\n\r\n b-2 \r\n",
        "# two tasks\ra-1, B-2,  # and no more",
        'Task\n"a-1";\n"b-2";',
        "- a-1\n2. b-2",
        '["a-1", "b-2"]',
        'sep=,\nMy report (May)\n\nnote,Task\n"one, two",a-1\n,b-2',
        "task  family    whose\na-1   forecast  the network's\nb-2   gap-fill  private",
    ],
)
def test_a_list_of_tasks_is_read_as_people_save_it(tmp_path, text):
    (path := tmp_path / "tasks").write_bytes(text.encode())
    assert read_task_list(path) == ["a-1", "b-2"]


@pytest.mark.parametrize(("text", "fault"), [("# none\n", "names no task"), ("a-1\nb/2", "line 2: 'b/2'")])
def test_a_bad_list_of_tasks_is_refused(tmp_path, text, fault):
    (path := tmp_path / "tasks").write_text(text)
    with pytest.raises(Failure, match=fault):
        read_task_list(path)


def test_the_model_is_set_in_the_file_and_the_environment_wins(tmp_path, monkeypatch):
    home = Home(tmp_path)
    section = commented_config().partition("# [model]")[2].partition("[log]")[0]
    lines = [
        line.removeprefix("# ") for line in section.splitlines() if " = " in line and "command" not in line
    ]
    home.config.write_text("\n".join(["[model]", *lines]))
    monkeypatch.setenv("CLAWNODE_MODEL__NAME", "7")
    found = load_settings(home).model
    assert (found.base_url, found.name) == (tomllib.loads(home.config.read_text())["model"]["base_url"], "7")
    home.config.write_text("model = {command = 'ask', tokens_per_day = 5}")
    with pytest.raises(HomeError, match="--max-tokens"):
        load_settings(home)
