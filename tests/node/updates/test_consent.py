"""No table becomes a record unless its owner consents."""

import asyncio
import json
import os
import pty
import random
import select
import struct
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from node.updates.folder import new_folder
from node.updates.tasks.starter import CLASSIFICATION_TABLES, SERIES
from tests.support.damage import readable_in
from tests.support.repairs import RIDGE, Agent, add_task, sunshine
from tests.support.samples import folder

QUESTION = "Publish this data? [y/N]"


@pytest.fixture(scope="module")
def node(shared_daemons):
    return shared_daemons.new().up()


@pytest.fixture(scope="module")
def token(node):
    return node.in_process("agent", "add", "ada", "--json")[0]["token"]


def ward(seed, labels=("relapse", "remission")):
    """Each seed gives other numbers, so that no test finds its data published by another."""
    noise, lines = random.Random(seed), ["patient_id,age,dose,smoker,remark,pulse,outcome"]
    for row in range(240):
        age, dose = noise.randrange(20, 90), noise.uniform(0, 9)
        cells = [70_001 + 7 * row, age, f"{dose:.2f}", noise.choice(["daily", "never"]), f"seen in bay {row}"]
        lines.append(",".join(map(str, [*cells, f"{60 + 9 * dose:.1f}", labels[dose > 4]])))
    return "\n".join(lines) + "\n"


def ward_folder(seed, **options):
    return new_folder("ward", "classification", ward(seed, **options), "outcome")


def written(files, place):
    place.mkdir()
    for name, text in files.items():
        (place / name).write_text(text)
    return place


def authored(node):
    """What requests have published. The count of records would also move with reviews and ballots."""
    return [{one["id"] for one in node.get(f"/v1/{route}")["items"]} for route in ("updates", "motions")]


def says_what_leaves(text):
    named = ["240 rows", "'age'", "'dose'", "'smoker=daily'", "'outcome'", "'relapse'", "public for good"]
    return all(one in text for one in named) and "remark" not in text and "patient_id" not in text


def at_a_terminal(node, typed, *arguments):
    """The exit status, and all that the terminal showed. It types once the question is there."""
    ours, theirs = pty.openpty()
    command, shown = node.command(*map(str, arguments)), b""
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=node.environment
    ) as process:
        os.close(theirs)
        try:
            while select.select([ours], [], [], 240)[0]:
                try:
                    shown += (more := os.read(ours, 4096))
                except OSError:
                    break
                if not more:
                    break
                if typed and QUESTION.encode() in shown:
                    typed = typed[os.write(ours, typed) :]
            return process.wait(30), shown.decode()
        finally:
            process.kill()
            os.close(ours)


async def over_mcp(node, token, tool, **arguments):
    command, *rest = node.command("mcp")
    server = StdioServerParameters(command=command, args=rest, env=os.environ | {"CLAWNODE_TOKEN": token})
    async with Client(server) as client:
        return await client.call_tool(tool, arguments)


def test_no_request_publishes_a_table_unasked(daemons, tmp_path):
    node = daemons.new().up()
    files, records = ward_folder(0), node.status()["records"]
    place = written(files, tmp_path / "ward")
    add_task(node, "ward", ward(0), family="classification", column="outcome", validates=False)
    for path, body in (
        ("motions", {"add_tasks": [files]}),
        ("motions", {"adopt_tasks": ["ward"], "publish_data": False}),
        ("updates", {"files": files}),
        ("updates", {"files": files, "force": True}),
    ):
        reply = node.post(f"/v1/{path}", body)
        assert reply.status == 403, reply.body
        assert says_what_leaves(reply.json["detail"]) and "publish_data: true" in reply.json["detail"]
    for command in (
        ["propose", place, "--force"],
        ["motion", "propose", "--add-task", place],
        ["motion", "propose", "--add-task", "ward"],
    ):
        refusal = node.in_process(*command, status=1)
        assert says_what_leaves(refusal) and "--publish-data" in refusal
    piped = node.cli("propose", place, input="yes\n")
    assert piped.returncode == 1 and "--publish-data" in piped.stderr
    assert node.status()["records"] == records


def test_a_series_is_named_as_its_owner_knows_it(node):
    files = new_folder("sun", "forecast", sunshine(7), "hours")
    reply = node.post("/v1/motions", {"add_tasks": [files, folder()]})
    assert reply.status == 403 and "240 rows of the column 'hours'. Other" in reply.json["detail"]
    add_task(node, "sun", sunshine(7), family="forecast", validates=False)
    assert "of the column 'hours'" in node.post("/v1/motions", {"adopt_tasks": ["sun"]}).json["detail"]


def test_an_identifier_is_in_a_task_or_a_folder_only_if_it_is_named(node, tmp_path):
    (table := tmp_path / "ward.csv").write_text(ward(6))
    options = ["--family", "classification", "--source", table, "--column", "outcome"]
    named = ["--feature", "Patient ID", "--feature", "age"]
    for command in (["task", "add", "plain", "--no-validate"], ["skill", "new", tmp_path / "plain"]):
        said = node.in_process(*command, *options)
        assert "from age, dose," in said and "'patient_id' is left out" in said and "--feature" in said
    node.in_process("task", "add", "named", "--no-validate", *options, *named)
    node.in_process("skill", "new", tmp_path / "named", *options, *named)
    for task in ("named", tmp_path / "named"):
        refusal = node.in_process("motion", "propose", "--add-task", task, status=1)
        assert "the columns 'patient_id', 'age' and 'outcome'" in refusal


def test_a_stored_task_keeps_its_identifier_and_the_refusal_names_it(node):
    add_task(node, "kept", ward(9), family="regression", column="pulse", features=["patient_id", "age"])
    stored = json.loads((file := node.home.tasks / "kept.json").read_text())
    file.write_text(json.dumps({key: stored[key] for key in ("task", "validates", "notes")}))
    detail = node.post("/v1/motions", {"adopt_tasks": ["kept"]}).json["detail"]
    assert "240 rows of the columns 'patient_id', 'age' and the column to predict" in detail
    node.in_process("task", "remove", "kept")


def test_a_motion_that_cannot_be_made_says_so_before_it_asks(node):
    reply = node.post("/v1/motions", {"add_tasks": [ward_folder(1)], "remove_tasks": ["absent"]})
    assert reply.status == 400 and "no task 'absent'" in reply.json["detail"]


def test_shipped_data_needs_no_consent_though_no_record_holds_it(node):
    penguins, seattle = CLASSIFICATION_TABLES["penguins"].content.decode(), SERIES["seattle"].text
    bundled = [
        new_folder("a", "classification", penguins, "island"),
        new_folder("b", "gap-fill", seattle, "wind_m_s"),
    ]
    extended = new_folder(
        "c", "classification", penguins + "Adelie,Dream,40,18,190,3700,male,2009\n", "island"
    )
    assert node.post("/v1/motions", {"add_tasks": bundled}).status == 201
    assert node.post("/v1/motions", {"add_tasks": [extended]}).status == 403


def test_published_data_needs_no_second_consent_but_its_true_labels_do(node, tmp_path):
    place = written(ward_folder(2, labels=("one", "two")), tmp_path / "coded")
    node.in_process("motion", "propose", "--add-task", place, "--publish-data")
    node.in_process("motion", "propose", "--add-task", place, "--note", "again")
    reply = node.post("/v1/motions", {"add_tasks": [ward_folder(2)]})
    assert reply.status == 403 and "'relapse'" in reply.json["detail"]


def test_at_a_terminal_a_motion_asks_and_only_yes_publishes(node):
    add_task(node, "asked", ward(3), family="classification", column="outcome", validates=False)
    before, command = authored(node), ["motion", "propose", "--add-task", "asked"]
    # Enter alone, and the end of input.
    for typed in (b"\n", b"\x04"):
        status, shown = at_a_terminal(node, typed, *command)
        assert status == 1 and says_what_leaves(shown.partition(QUESTION)[0]) and "Traceback" not in shown
    assert authored(node) == before
    assert at_a_terminal(node, b"y\n", *command)[0] == 0
    assert len(authored(node)[1] - before[1]) == 1


@pytest.mark.long
def test_at_a_terminal_propose_asks_and_only_what_it_named_leaves(node, embedded, tmp_path):
    place, before = written(ward_folder(4), tmp_path / "ward"), authored(node)
    status, shown = at_a_terminal(node, b"n\n", "propose", place)
    assert (
        status == 1 and says_what_leaves(shown) and "error without" not in shown and authored(node) == before
    )

    status, shown = at_a_terminal(node, b"y\n", "propose", place, "--force")
    assert status == 0 and "'patient_id' is left out" in shown
    assert len(authored(node)[0] - before[0]) == 1
    stored = readable_in(node.home.store)
    assert b"smoker=daily" in stored and b"remark" not in stored and b"in bay" not in stored
    assert b"patient_id" not in stored and struct.pack("<d", 70_008) not in stored
    assert node.post("/v1/motions", {"add_tasks": [ward_folder(4)]}).status == 201


@pytest.mark.long
def test_an_agent_consents_for_its_own_folder_and_never_for_the_operators_task(node, token, embedded):
    body = {"files": new_folder("sun", "gap-fill", sunshine(8), "hours"), "force": True}
    assert node.http("POST", "/v1/updates", body, token=token).status == 403
    assert node.http("POST", "/v1/updates", body | {"publish_data": True}, token=token).status == 201

    add_task(node, "pulse", ward(5), family="regression", column="pulse", validates=False)
    agent, before = Agent(node, "pulse", token), authored(node)
    agent.act(RIDGE)
    assert agent.replay()["passed"]
    disclosure = agent.propose()["disclosure"]
    assert "240 rows" in disclosure and "'outcome=relapse'" in disclosure and "'pulse'" in disclosure
    refusal = agent.publish(403, publish_data=True, force=True)["detail"]
    assert disclosure in refusal and "Only this node's operator" in refusal
    told = asyncio.run(over_mcp(node, token, "publish_update", canvas=agent.id))
    assert told.is_error and refusal in told.content[0].text

    command = ["evolve", "publish", agent.id, "--force"]
    status, shown = at_a_terminal(node, b"y\n", *command, "--token", token)
    assert status == 1 and QUESTION not in shown
    assert disclosure in node.in_process(*command, status=1) and authored(node) == before
    status, shown = at_a_terminal(node, b"y\n", *command, "--json")
    assert status == 0 and disclosure in shown
    assert authored(node)[0] - before[0] == {json.loads(shown.splitlines()[-1])["id"]}
